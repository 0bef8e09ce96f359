"""Each known failure, made in a healthy private root."""

import json
import subprocess

import pytest

from doctor.hosts import (
    ASCEND,
    ASCEND_RUNTIME,
    CONFIG,
    KERNEL,
    MODULES,
    NVIDIA_LIBRARIES,
    NVIDIA_RUNTIME,
    containerd_config,
    kinds,
    text_of,
)
from kubexpu.host.doctor.failures import failures
from kubexpu.host.setup.runtime.wrapping import WRAPPER
from kubexpu.sandbox import cards

CASES = []


def case(kinds, model, says):
    """The first of the kinds is the cause, and the others follow from it."""

    def register(damage):
        expected = kinds.split()
        is_repeat = any(each.values[1] == expected for each in CASES)
        name, marks = f"{expected[0]}-{damage.__name__}", [pytest.mark.slow] * is_repeat
        CASES.append(pytest.param(damage, expected, model, says, id=name, marks=marks))
        return damage

    return register


def packages(host, **versions):
    entries = (
        f"Package: {name.replace('_', '-')}\nStatus: install ok installed\nVersion: {version}-1\n"
        for name, version in versions.items()
    )
    host.write("/var/lib/dpkg/status", "\n".join(entries))


def add_nvswitch(host):
    for name, value in {"vendor": "0x10de", "device": "0x1af1", "class": "0x068000"}.items():
        host.write(f"/sys/bus/pci/devices/0000:f0:00.0/{name}", f"{value}\n")


def use_docker(host, **daemon):
    host.remove(host.kubelet)
    host.start_kubelet("unix:///run/cri-dockerd.sock")
    host.program("/usr/bin/dockerd", "echo Docker version 20.10.24")
    host.process("/usr/bin/dockerd")
    host.write("/etc/docker/daemon.json", json.dumps(daemon))


def hccn_tool(host, *arguments):
    libraries = ":".join(map(str, cards.library_dirs(host.server, host.directory)))
    tool = host / f"{ASCEND}/driver/tools/hccn_tool"
    subprocess.run([tool, *arguments], env={"LD_LIBRARY_PATH": libraries}, check=True)


@case("N1", "2080ti", f"Install linux-headers-{KERNEL}")
def a_new_kernel(host):
    host.unload()
    host.remove(MODULES)


@case("N1", "2080ti", "nouveau is loaded")
def nouveau(host):
    host.unload()
    host.write("/proc/modules", "nouveau 4096 1 - Live 0x0\n")


@case("N1", "2080ti", "Sign the module")
def secure_boot(host):
    host.unload()
    variable = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
    host.write(f"/sys/firmware/efi/efivars/{variable}", b"\x06\0\0\0\x01")


@case("N2", "2080ti", "has 470.82.01, and the libraries")
def an_upgrade_without_a_reboot(host):
    banner = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  470.82.01  Wed Oct 27 2021\n"
    host.write("/proc/driver/nvidia/version", banner)


@case("N2", "2080ti", "NVML returned 18")
def nvml_says_so(host):
    source = "int nvmlInitWithFlags(int flags) { return 18; }"
    host.library(f"{NVIDIA_LIBRARIES}/libnvidia-ml.so.1", source)


@case("N3", "2080ti", "/dev/char has no link")
def no_links_for_systemd(host):
    host.use_vendors_stack()
    host.link("/dev/char/1:3", "../null")


@case("N4", "2080ti", "/dev/nvidiactl has the mode 600")
def a_closed_node(host):
    (host / "/dev/nvidiactl").chmod(0o600)


@case("N5", "910b", "the default runtime is nvidia")
def nvidias_runtime_without_a_gpu(host):
    host.program(NVIDIA_RUNTIME)
    host.write(CONFIG, containerd_config("nvidia", cdi=True, nvidia=NVIDIA_RUNTIME))


@case("N6", "2080ti", "libnvidia-ml.so.1 is in none of")
def no_nvml(host):
    host.remove(f"{NVIDIA_LIBRARIES}/libnvidia-ml.so.1")


@case("N6", "2080ti", "has the root /run/nvidia/driver")
def a_wrong_driver_root(host):
    host.write("/etc/nvidia-container-runtime/config.toml", 'root = "/run/nvidia/driver"\n')


@case("N7", "2080ti", "nvidia-container-runtime-hook is not installed")
def docker_without_the_toolkit(host):
    host.close()
    host.remove(host.kubelet, "/var/lib/kubelet")
    host.program("/usr/bin/dockerd", "echo Docker version 20.10.24")
    host.process("/usr/bin/dockerd")


@case("N7", "2080ti", "CDI has no spec")
def a_docker_that_has_cdi_on_by_itself(host):
    docker_without_the_toolkit(host)
    host.program("/usr/bin/dockerd", "echo Docker version 28.5.1")


@case("N8", "2080ti", "that of /etc/containerd/conf.d/mirror.toml replaces it whole")
def an_import_replaces_the_runtimes(host):
    host.use_vendors_stack()
    host.write("/var/lib/kubelet/config.yaml", "cgroupDriver: cgroupfs\n")
    host.write(CONFIG, 'imports = ["/etc/containerd/conf.d/*.toml"]\n' + host.read(CONFIG))
    mirror = 'version = 2\n[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/x"\n'
    host.write("/etc/containerd/conf.d/mirror.toml", mirror)


@case("N9", "2080ti", "nvidia is not the default runtime")
def the_plugin_under_runc(host):
    host.close()
    host.program(NVIDIA_RUNTIME)
    host.write(CONFIG, containerd_config(nvidia=NVIDIA_RUNTIME))
    host.container("nvidia-device-plugin", cgroup="/kubepods/pod1")


@case("N10", "2080ti", f"has {NVIDIA_RUNTIME} for the runtime nvidia")
def a_removed_toolkit(host):
    host.use_vendors_stack()
    host.remove(NVIDIA_RUNTIME)


@case("N12", "2080ti", "mounts /usr/lib64/libcuda.so.470.82.01")
def a_spec_of_an_older_driver(host):
    mount = "  mounts:\n  - hostPath: /usr/lib64/libcuda.so.470.82.01"
    host.write("/etc/cdi/nvidia.yaml", f"kind: nvidia.com/gpu\ncontainerEdits:\n{mount}\n")


@case("N13", "a100", "nv-fabricmanager does not run")
def no_fabric_manager(host):
    add_nvswitch(host)


@case("N13", "a100", "nvidia-fabricmanager-470 is at 470.82.01")
def an_old_fabric_manager(host):
    add_nvswitch(host)
    host.process("/usr/bin/nv-fabricmanager")
    packages(host, nvidia_fabricmanager_470="470.82.01")


@case("N14", "2080ti", "the bus has 4 chips, and the driver 3")
def a_lost_gpu(host):
    cards.inject_fault(host.state, 2, "lost")


@case("N14", "2080ti", "reads as all ones")
def a_dead_function(host):
    next((host / "/sys/bus/pci/devices").iterdir()).joinpath("config").write_bytes(b"\xff" * 64)


@case("N15", "2080ti", "is from a .run installer")
def a_run_file_over_packages(host):
    packages(host, nvidia_driver_535="535.104.05")
    host.program("/usr/bin/nvidia-uninstall")


@case("N16", "2080ti", "libvgpu.so needs glibc's private _dl_sym")
def an_old_interceptor(host):
    host.library("/usr/local/vgpu/libvgpu.so", "void *_dl_sym(); void *f() { return _dl_sym(); }")
    host.write("/usr/local/vgpu/ld.so.preload", "/usr/local/vgpu/libvgpu.so\n")


@case("N17", "2080ti", "libvgpu.so, which is no library")
def a_directory_in_the_librarys_place(host):
    host.write("/usr/local/vgpu/ld.so.preload", "/usr/local/vgpu/libvgpu.so\n")
    (host / "/usr/local/vgpu/libvgpu.so").mkdir()


@case("N18", "910b", "dcmi_init returned -8020")
def an_occupied_chip(host):
    host.library("/usr/local/dcmi/libdcmi.so", "int dcmi_init(void) { return -8020; }")


@case("N19", "910b", "/dev/davinci_manager does not exist")
def unloaded_modules(host):
    host.unload()


@case("N20", "910b", "libc_sec.so is in none of")
def a_missing_library(host):
    host.remove(f"{ASCEND}/driver/lib64/common/libc_sec.so")


@case("N21", "910b", "base.list does not name the driver's lib64")
def an_emptied_mount_list(host):
    host.use_vendors_stack()
    host.write("/etc/ascend-docker-runtime.d/base.list", "/usr/local/dcmi\n")


@case("N22", "910b", "has no libhccl.so")
def half_a_toolkit(host):
    host.write(f"{ASCEND}/ascend-toolkit/latest/lib64/libascendcl.so", "")


@case("N23", "910b", "an id that is not from 0 to 7")
def a_vnpus_id(host):
    host.environment["ASCEND_RT_VISIBLE_DEVICES"] = "100"


@case("N25", "910b", "has davinci3")
def a_container_started_by_hand(host):
    host.container("sleep", devices=["davinci3", "davinci_manager"])


@case("N26", "910b", "build holds no headers")
def no_headers(host):
    host.unload()
    host.remove(MODULES)


@case("N27", "910b", "has drv_vascend, and no mdev")
def no_mdev(host):
    host.unload()
    host.write(f"{MODULES}/modules.dep", "updates/drv_pcie_host.ko:\nupdates/drv_vascend.ko:\n")


@case("N29", "910b", "/usr/local/dcmi has the owner")
def an_open_directory(host):
    (host / "/usr/local/dcmi").chmod(0o777)


@case("N30", "910b", "its -containerMode is docker, and kubelet uses containerd")
def an_exporter_for_docker(host):
    host.container("/usr/local/bin/npu-exporter", "-containerMode=docker", cgroup="/kubepods/1")


@case("N31", "2080ti", "has CRI in disabled_plugins")
def dockers_own_file(host):
    host.write(CONFIG, 'disabled_plugins = ["io.containerd.grpc.v1.cri"]\n' + host.read(CONFIG))


@case("N32", "2080ti", "kubelet uses systemd, and the runtime nvidia uses cgroupfs")
def a_table_without_the_cgroup_driver(host):
    host.use_vendors_stack()
    host.write(CONFIG, containerd_config("nvidia", systemd=False, nvidia=NVIDIA_RUNTIME))


@case("N32", "2080ti", "the runtime nvidia uses cgroupfs")
def a_daemon_json_that_was_overwritten(host):
    host.use_vendors_stack()
    runtimes = {"nvidia": {"path": "nvidia-container-runtime"}}
    use_docker(host, runtimes=runtimes, **{"default-runtime": "nvidia"})


@case("N33", "910b", "kubelet uses the k3s of /var/lib/rancher/k3s/agent/etc/containerd")
def the_wrong_containerds_file(host):
    host.use_vendors_stack()
    host.remove(host.kubelet, "/var/lib/kubelet/config.yaml")
    generated = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
    host.write(generated, containerd_config())
    host.process("containerd", "-c", generated)


@case("N34", "910b", "has the runtime_type io.containerd.runtime.v1.linux")
def the_old_shim_on_containerd_2(host):
    host.use_vendors_stack()
    host.program("/usr/bin/containerd", "echo containerd v2.1.4")
    host.write("/var/lib/kubelet/config.yaml", "cgroupDriver: cgroupfs\n")
    host.write(
        CONFIG,
        'version = 2\n[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\n'
        'runtime_type = "io.containerd.runtime.v1.linux"\n'
        f'[plugins."io.containerd.runtime.v1.linux"]\nruntime = "{ASCEND_RUNTIME}"\n',
    )


@case("N35", "910b", "/var/log/mindx-dl/devicePlugin does not exist")
def no_log_directory(host):
    host.use_vendors_stack()
    host.close()
    (host / "/var/log/pods/kube-system_ascend-device-plugin-daemonset-x_1").mkdir(parents=True)


@case("N36", "910b", "/etc/passwd has HwHiiAUser, and no HwHiAiUser")
def the_guides_spelling(host):
    for path in ("/etc/passwd", "/etc/group"):
        host.write(path, host.read(path).replace("HwHiAiUser", "HwHiiAUser"))


@case("no-card", "910b", "has no such card")
def cards_that_are_not_passed_through(host):
    host.unload()
    host.remove(*(host / "/sys/bus/pci/devices").iterdir())


@case("chip-silent", "910c", "the bus has 16 chips, and the driver 15")
def a_lost_chip(host):
    cards.inject_fault(host.state, 5, "lost")


@case("chip-fault", "910b", "chip 3: 80E01801")
def bad_memory(host):
    cards.inject_fault(host.state, 3, "80E01801")


@case("no-driver", "910b", "kubexpu setup")
def a_bare_server(host):
    host.unload()
    host.remove("/usr/local", "/etc/ascend_install.info", f"{MODULES}/modules.dep")


@case("driver-fails", "910b", "ended with: Aborted")
def a_library_that_crashes(host):
    source = "#include <stdlib.h>\nint dcmi_init(void) { abort(); }"
    host.library("/usr/local/dcmi/libdcmi.so", source)


@case("firmware", "910b", "and the firmware is 7.8.0.2.212")
def firmware_of_a_later_release(host):
    driver = f"{ASCEND}/driver/version.info"
    host.write(driver, host.read(driver) + "compatible_version_fw=[6.4.0,6.4.99],[7.0.0,7.7.99]\n")
    host.write(f"{ASCEND}/firmware/version.info", "Version=7.8.0.2.212\n")


@case("no-address", "910b", "chip 4 has none")
def an_unset_port(host):
    hccn_tool(host, "-i", "4", "-ip", "-s", "address", "0.0.0.0", "netmask", "0.0.0.0")


@case("same-address", "910b", "chip 1 and chip 6 have 192.0.2.9")
def a_copied_address(host):
    for chip in "16":
        hccn_tool(host, "-i", chip, "-ip", "-s", "address", "192.0.2.9", "netmask", "255.0.0.0")


@case("link-down", "910b", "chip 2 is DOWN")
def a_pulled_cable(host):
    cards.inject_fault(host.state, 2, "81078603")


@case("link-down", "910b", "chip 7 is DOWN")
def a_link_that_raises_no_fault(host):
    script = '[ "$2" = 7 ] && echo link status: DOWN || echo link status: UP'
    host.program(f"{ASCEND}/driver/tools/hccn_tool", script)


@case("bad-config", "2080ti", f"{CONFIG}, line 2")
def a_typing_error(host):
    host.write(CONFIG, "version = 2\n[plugins\n")


@case("bad-config", "910b", "ascend.toml is not a valid hardware profile: line 1")
def a_bad_profile(host):
    host.write("/etc/kubexpu/profiles/ascend.toml", "format = \n")


@case("engine-down", "2080ti", "no process of containerd")
def containerd_has_stopped(host):
    host.remove(host.containerd)


@case("no-card-runtime", "910b", "kubexpu's agent runs")
def an_agent_without_cdi(host):
    host.write(CONFIG, containerd_config())


@case("no-card-runtime", "2080ti", "nvidia-gpu.sock names a pod's chips in variables")
def a_vendors_plugin_that_came_after_setup(host):
    host.use_vendors_stack()
    host.program(WRAPPER)
    host.write(CONFIG, containerd_config(runc=WRAPPER))


@case("two-plugins", "2080ti", "it listens at nvidia-gpu.sock")
def a_vendors_plugin_that_came_after_the_agent(host):
    host.write("/etc/kubexpu/trust-environment", "")
    host.listen("nvidia-gpu.sock")


@case("kubelet-down not-offered", "2080ti", "has no process")
def kubelet_has_stopped(host):
    host.remove(host.kubelet)
    host.close()


@case("not-offered", "910b", "no plugin for cards listens")
def the_agent_has_left_its_socket_behind(host):
    host.close()


@pytest.mark.parametrize(("damage", "expected", "model", "says"), CASES)
def test_it_is_found_and_nothing_else(make_host, damage, expected, model, says):
    host = make_host(model).become_node()
    damage(host)
    report = host.examine()
    assert kinds(report) == expected, text_of(report)
    assert says in text_of(report)
    if expected != ["bad-config"]:
        assert report.first_broken.name == failures()[expected[0]].layer


def test_only_three_need_a_log():
    """They lie in an image, which the host cannot see. test_logs.py has them."""
    made = {each.values[1][0] for each in CASES}
    assert {f"N{number}" for number in range(1, 37)} - made == {"N11", "N24", "N28"}
