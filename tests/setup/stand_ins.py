"""Package managers and vendors' installers, as scripts that refuse what the real ones refuse."""

import platform

LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"

# /offered has a line `name version` for each package, and /packages a file for each installed one.
# /dependents names those that any removal would take along.
_INSTALL = rf"""
offered() {{ sed -n "s/^$1 //p" /offered; }}
provide() {{ echo -e "#!/bin/bash\n$2" > /usr/bin/$1; chmod +x /usr/bin/$1; }}
install() {{
    name=${{1%%=*}}; version=$(offered $name)
    [[ $version && ( $1 != *=* || $version-1 == ${{1#*=}} ) ]] || {{ echo "E: no $1"; exit 100; }}
    touch /packages/$name
    case $name in
    linux-headers-*|kernel-devel-*)
        build=/lib/modules/${{name#*-*-}}/build; mkdir -p $build; touch $build/Makefile;;
    gcc|make) provide $name;;
    *cuda-toolkit) provide nvcc;;
    nvidia-fabric*) provide nv-fabricmanager "echo Fabric Manager version is : $version";;
    nvidia-utils-*|libcuda1|nvidia-driver-cuda)
        mkdir -p {LIBRARIES}; touch /packages/nvidia-firmware {LIBRARIES}/libnvidia-ml.so.$version
        ln -sf libnvidia-ml.so.$version {LIBRARIES}/libnvidia-ml.so.1
        provide nvidia-smi "[ -e /proc/driver/nvidia/version ]";;
    esac
}}
[[ $1 == --simulate ]] && exec sed -n "s/.*/Purg & [1]/p" /dependents
verb=$1; shift
for word; do
    [[ $word == -* ]] && continue
    [[ $verb == install ]] && install $word
    [[ $verb == purge || $verb == remove ]] && rm /packages/$word
    [[ $verb == repoquery && $(offered $word) ]] && echo version $(offered $word)
done
exit 0
"""
_LIST = 'for each in /packages/*; do echo "installed ${each##*/}"; done'
_RPM = f"""
[[ $1 == --erase ]] && exec sed -n "s/^/\tgcc is needed by (installed) /p" /dependents
{_LIST}
"""
_APT_CACHE = r"""
[[ $1 == pkgnames ]] && exec grep -o "^$2[^ ]*" /offered
version=$(sed -n "s/^$2 //p" /offered)
[[ $version ]] && echo -e "$2:\n  Installed: (none)\n  Candidate: $version-0ubuntu1"
"""


def distribution(root, name, offered):
    kernel = root.read("/proc/sys/kernel/osrelease")
    basics = dict.fromkeys(("gcc", "make", f"linux-headers-{kernel}", f"kernel-devel-{kernel}"), 1)
    offer(root, basics | offered)
    root.write("/etc/os-release", f'ID="{name}"\n')
    root.write("/packages/bash", "")
    root.write("/dependents", "")
    if name in ("ubuntu", "debian"):
        programs = {"apt-get": _INSTALL, "apt-cache": _APT_CACHE, "dpkg-query": _LIST}
        programs["update-initramfs"] = ""
    else:
        programs = {"dnf": f"[[ $1 == -q ]] && shift\n{_INSTALL}", "rpm": _RPM, "dracut": ""}
    for program, script in programs.items():
        root.program(program, script)


def offer(root, packages):
    root.write("/offered", "".join(f"{name} {version}\n" for name, version in packages.items()))


def installer_name(part, version):
    suffix = f"_linux-{platform.machine()}" if part == "driver" else ""
    return f"Atlas-A3-hdk-npu-{part}_{version}{suffix}.run"


def installer_script(part, version, takes="[7.0.0,7.7.99]", before="", calls="/calls"):
    home = "/usr/local/Ascend"
    info = f"Version={version}\ncompatible_version_fw={takes}"
    if part == "driver":
        needs = """
        grep -q ^HwHiAiUser: /etc/passwd || fail "HwHiAiUser does not exist"
        read yes; read build
        [[ $yes == y && -e $build/Makefile ]] || fail "rebuild ko has something wrong"
        """
    else:
        needs = f'[[ -e {home}/driver/version.info ]] || fail "install the driver first"'
    return f"""#!/bin/bash
fail() {{ echo "[ERROR] $1"; exit 1; }}
if [[ $1 == --noexec ]]; then
    mkdir -p ${{2#*=}}/{part}; echo "{info}" > ${{2#*=}}/{part}/version.info; exit
fi
echo "{part} $*" >> {calls}
[[ -e /fails/{part}$1 ]] && fail "$(cat /fails/{part}$1)"
[[ $1 == --check ]] && exit
[[ $1 == --upgrade && ! -e {home}/{part}/version.info ]] && fail "nothing to upgrade"
{needs}
{before}
mkdir -p {home}/{part}/{{script,lib64}}; echo "{info}" > {home}/{part}/version.info
echo "echo {part} uninstall >> /calls; rm -r {home}/{part}" > {home}/{part}/script/uninstall.sh
"""


def installers(root, driver, firmware, **options):
    """The options that give both files, which like any download are not executable."""
    arguments = []
    for part, version in {"driver": driver, "firmware": firmware}.items():
        path = f"/root/my files/{installer_name(part, version)}"
        arguments += [
            f"--ascend-{part}",
            root.write(path, installer_script(part, version, **options)),
        ]
    return arguments
