"""Which of a host's files reach a container, on layouts that distributions really use."""

import platform

from kubexpu.vendors.ascend.installation import Installation
from kubexpu.vendors.nvidia import installation as nvidia


def mounts(files):
    return {file.container_path: file.host_path for file in files}


def test_ascend_files_are_given_only_where_the_host_has_them(host, put):
    present = ["/etc/hccn.conf", "/usr/local/Ascend/driver/tools/hccn_tool"]
    for path in present:
        put(path)
    assert mounts(Installation(host).files()) == {path: path for path in present}


def test_an_ascend_driver_installed_elsewhere_appears_in_the_usual_place_too(host, put):
    put("/etc/ascend_install.info", "UserName=HwHiAiUser\nDriver_Install_Path_Param=/opt/npu/\n")
    put("/opt/npu/driver/lib64/common/libc_sec.so")
    put("/opt/npu/driver/version.info", "Version=24.1.rc2.2\n")
    installation = Installation(host)
    files = mounts(installation.files())
    assert files["/usr/local/Ascend/driver/lib64"] == "/opt/npu/driver/lib64"
    assert files["/opt/npu/driver/lib64"] == "/opt/npu/driver/lib64"
    assert installation.library_dirs() == ["/opt/npu/driver/lib64/common", "/opt/npu/driver/lib64"]
    assert installation.version() == "24.1.rc2.2"


def test_the_operators_list_adds_files_with_directories_first(host, put, caplog):
    put("/opt/site/npu.conf")
    put(
        "/etc/ascend-docker-runtime.d/base.list",
        "\ufeff/opt/site/npu.conf\r\n# ours\r\n /opt/site/ \r\n/absent\r\nopt/site\r\n/\r\n",
    )
    assert list(mounts(Installation(host).files())) == ["/opt/site", "/opt/site/npu.conf"]
    assert "'opt/site' is ignored" in caplog.text


def test_nvidia_libraries_are_given_under_every_name_and_only_the_drivers(host, put):
    for name in ("libcuda", "libnvidia-ml"):
        put(f"/usr/lib64/{name}.so.550.107.02")
        put(f"/usr/lib64/{name}.so.1", link_to=f"{name}.so.550.107.02")
    put("/usr/lib64/libcuda.so.535.54.03")
    put("/usr/lib64/libcudart.so.12")
    put("/usr/lib/libcuda.so.550.107.02")  # The 32-bit twin.
    cuda, nvml = "/usr/lib64/libcuda.so.550.107.02", "/usr/lib64/libnvidia-ml.so.550.107.02"
    assert nvidia.installed_version(host) == "550.107.02"
    assert mounts(nvidia.driver_libraries(host, "550.107.02")) == {
        cuda: cuda,
        "/usr/lib64/libcuda.so.1": cuda,
        "/usr/lib64/libcuda.so": cuda,
        nvml: nvml,
        "/usr/lib64/libnvidia-ml.so.1": nvml,
    }


def test_nvidia_libraries_are_followed_through_debians_alternatives(host, put):
    put("/etc/ld.so.conf.d/site.conf", "# libraries\n/opt/lib\n")
    put("/opt/lib/nvidia/current/libcuda.so.535.54.03")
    put("/opt/lib/nvidia/current/libnvidia-gpucomp.so.535.54.03")
    put("/etc/alternatives/cuda", link_to="/opt/lib/nvidia/current/libcuda.so.535.54.03")
    put("/opt/lib/libcuda.so.1", link_to="/etc/alternatives/cuda")
    files = mounts(nvidia.driver_libraries(host, "535.54.03"))
    assert files["/opt/lib/libcuda.so.1"] == "/opt/lib/nvidia/current/libcuda.so.535.54.03"
    assert "/opt/lib/nvidia/current/libnvidia-gpucomp.so.535.54.03" in files


def test_nvidia_programs_sockets_and_the_drivers_own_firmware(host, put):
    present = [
        "/usr/bin/nvidia-smi",
        "/run/nvidia-persistenced/socket",
        "/lib/firmware/nvidia/550.107.02/gsp_ga10x.bin",
    ]
    for path in (*present, "/lib/firmware/nvidia/535.54.03/gsp_ga10x.bin"):
        put(path)
    assert list(mounts(nvidia.other_driver_files(host, "550.107.02"))) == present


def test_nvidia_libraries_also_get_the_names_that_hosts_lack_and_no_image_owns(host, put):
    for name, major in (("libcuda", 1), ("libnvidia-opticalflow", 1), ("libGLX_nvidia", 0)):
        put(f"/usr/lib64/{name}.so.550.107.02")
        put(f"/usr/lib64/{name}.so.{major}", link_to=f"{name}.so.550.107.02")
    files = mounts(nvidia.driver_libraries(host, "550.107.02"))
    assert "/usr/lib64/libGLX_indirect.so.0" not in files
    assert files["/usr/lib64/libnvidia-opticalflow.so"].endswith("opticalflow.so.550.107.02")


def test_nvidia_firmware_is_found_wherever_the_kernel_looks(host, put):
    put("/sys/module/firmware_class/parameters/path", "/opt/firmware/\n")
    places = ["/opt/firmware", "/lib/firmware/updates", f"/lib/firmware/{platform.release()}"]
    present = [f"{place}/nvidia/550.107.02/gsp_ga10x.bin" for place in places]
    for path in present:
        put(path)
    assert list(mounts(nvidia.other_driver_files(host, "550.107.02"))) == present
