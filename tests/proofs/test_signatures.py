"""The limiter and the simulation have one author, so only the vendors' headers can judge both."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from pprint import pformat

import pytest
from proofs.builds import compile_native
from proofs.downloads import wheel_headers
from proofs.shapes import differences, open_binary

NVIDIA_NAME = re.compile(r"(cu|nvml)[A-Z]")
ASCEND_NAME = re.compile(r"acl|rts?[A-Z]|dcmi|dsmi")
SECURE_C_NAMES = {"sprintf_s"}

# Huawei publishes these headers only inside CANN and the driver, and in no package.
WITHOUT_HEADER = (
    "dcmi_*",
    "dsmi_*",
    "rt*",  # but for the few in torch-npu's hacl_rt.h
    "aclnn*",
    "aclCreateTensor",
    "aclDestroyTensor",
)
# These read only the start of a structure that the caller made, and declare no more of it.
ONLY_THE_START = {
    "cuGraphAddNode": "points to what takes 136 bytes, not 256",
    "cuGraphInstantiateWithParams": "points to what takes 8 bytes, not 32",
}
# From before CUDA 3.2. cuGetProcAddress refuses them in a slice.
WITH_32_BITS = {
    *("cuArrayCreate", "cuArray3DCreate", "cuCtxCreate", "cuDeviceTotalMem"),
    *("cuMemAlloc", "cuMemAllocPitch", "cuMemFree", "cuMemGetInfo"),
}
# hacl_rt.h has the forms from before CANN added a module id at the end.
OLDER_IN_HEADER = {
    "rtMalloc": ["has 4 parameters, not 3"],
    "rtMallocHost": ["has 3 parameters, not 2"],
}


@pytest.fixture(scope="module")
def binaries():
    """Opens each binary once, and keeps it open: its types are read as they are needed."""
    with ExitStack() as stack:
        opened = {}

        def binary(path):
            if path not in opened:
                opened[path] = stack.enter_context(open_binary(path))
            return opened[path]

        yield binary


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    directory = tmp_path_factory.mktemp("native")
    compile_native(directory / "build", directory / "native", CMAKE_BUILD_TYPE="Debug")
    return directory / "native"


@pytest.fixture(scope="module")
def functions(native, binaries):
    """Every function that we export, or call through a pointer: its file, name and type."""
    limiter = native / "libkubexpu.so"
    found = [
        (path.name, name, function)
        for path in (limiter, *native.glob("simcard/**/*.so*"))
        for name, function in binaries(path).exports()
    ]
    for name, function in binaries(limiter).function_types("typedef"):
        if name.endswith("_type"):  # as IMPORT declares it
            found.append((limiter.name, name.removesuffix("_type"), function))
    for path in native.glob("workload/*"):
        found += [(path.name, *each) for each in binaries(path).function_types("variable")]
    return found


@pytest.fixture(scope="module")
def declared(tmp_path_factory, binaries):
    def declare(source, options, names):
        """Compiles the headers, and returns the types of those of the names that they declare."""
        command = ["cc", "-xc", "-", "-w", *options]
        text = subprocess.check_output([*command, "-E", "-P"], input=source, text=True)
        text = text.replace(" = 0);", ");")  # A default argument, in a header that is otherwise C.
        present = set(names).intersection(re.findall(r"(\w+)\)?\s*\(", text))
        text += "".join(f"__typeof__({name}) *the_{name};\n" for name in present)
        output = tmp_path_factory.mktemp("headers") / "declared.so"
        subprocess.run([*command, "-g", "-shared", "-o", output], input=text, text=True, check=True)
        found = binaries(output).function_types("variable")
        return {name.removeprefix("the_"): function for name, function in found}

    return declare


@pytest.fixture(scope="module")
def cuda_include():
    return wheel_headers("nvidia-cuda-runtime==13.5.76") / "nvidia/cu13/include"


@pytest.fixture(scope="module")
def nvidia_declares(declared, cuda_include):
    nvml = wheel_headers("nvidia-nvml-dev==13.5.79") / "nvidia/cu13/include"
    source = "#include <cuda.h>\n#include <cudaTypedefs.h>\n#include <nvml.h>\n"
    # With these two the headers declare every form under its own symbol, old ones too.
    every_form = ["-D__CUDA_API_VERSION_INTERNAL", "-DNVML_NO_UNVERSIONED_FUNC_DEFS"]
    return lambda names: declared(source, [f"-I{cuda_include}", f"-I{nvml}", *every_form], names)


def compare(functions, header):
    """Returns what differs, by name, and the names that the header lacks."""
    mistakes = {}
    for _, name, function in functions:
        excuse = ONLY_THE_START.get(name.removeprefix("PFN_").partition("_")[0])
        for found in differences(function, header[name]) if name in header else ():
            if not (excuse and found.endswith(excuse)) and found not in mistakes.get(name, ()):
                mistakes.setdefault(name, []).append(found)
    return mistakes, {name for _, name, _ in functions if name not in header}


def test_every_function_belongs_to_a_vendor(functions):
    names = {name for _, name, _ in functions}
    assert {
        n for n in names if not NVIDIA_NAME.match(n) and not ASCEND_NAME.match(n)
    } == SECURE_C_NAMES


def test_nvidia_functions_match_the_headers(functions, nvidia_declares):
    ours = [each for each in functions if NVIDIA_NAME.match(each[1])]
    files = {"libkubexpu.so", "libcuda.so.1", "libnvidia-ml.so.1", "cardprobe", "vectoradd"}
    assert {file for file, _, _ in ours} == files
    mistakes, absent = compare(ours, nvidia_declares(name for _, name, _ in ours))
    assert not mistakes, pformat(mistakes)
    assert absent == {"nvmlInternalGetExportTable"}  # Exported for NVIDIA's own tools.


def test_a_hooked_call_is_hooked_in_every_form(native, binaries, nvidia_declares):
    hooks = {name for name, _ in binaries(native / "libkubexpu.so").exports() if name[:2] == "cu"}
    endings = [f"_v{number}" for number in range(2, 10)]
    forms = nvidia_declares(
        hook.partition("_")[0] + version + stream
        for hook in hooks
        for version in ("", *endings)
        for stream in ("", "_ptsz")
    )
    assert forms.keys() - hooks == WITH_32_BITS


@pytest.mark.slow  # The wheel is 44 MB.
def test_ascend_functions_match_the_headers(functions, declared):
    include = wheel_headers("torch-npu==2.14.0") / "torch_npu/include"
    headers = ("acl/acl.h", "acl/acl_rt_memory_soma.h", "torch_npu/csrc/inductor/mlir/hacl_rt.h")
    # aclrtXImpl has the signature of aclrtX.
    ours = [
        (file, name.removesuffix("Impl"), function)
        for file, name, function in functions
        if ASCEND_NAME.match(name)
    ]
    source = "".join(f"#include <{header}>\n" for header in headers)
    header = declared(source, [f"-I{include}"], (name for _, name, _ in ours))
    mistakes, absent = compare(ours, header)
    assert {"aclrtMalloc", "aclrtLaunchKernel", "rtKernelLaunch"} <= header.keys()
    assert mistakes == OLDER_IN_HEADER
    assert [n for n in absent if not any(fnmatchcase(n, each) for each in WITHOUT_HEADER)] == []


@pytest.mark.parametrize("preload", ["", "libkubexpu.so"])
def test_each_version_is_given_the_form_in_the_typedefs(
    native, binaries, nvidia_declares, cuda_include, preload
):
    """The version numbers in both tables are judged too: a wrong one hands out another form."""
    text = (cuda_include / "cudaTypedefs.h").read_text()
    forms = re.findall(r"\*(PFN_(cu\w+?)_v(\d+)(_pt..)?)\)", text)
    header = nvidia_declares(typedef for typedef, *_ in forms)
    questions = [(name, int(version), 2 if suffix else 1) for _, name, version, suffix in forms]
    answers = subprocess.check_output(
        [sys.executable, "-IS", Path(__file__).with_name("lookups.py")],
        input=json.dumps(questions),
        env={"LD_LIBRARY_PATH": native / "simcard", "LD_PRELOAD": preload and native / preload},
        text=True,
    )
    given = [
        (Path(answer[0]).name, typedef, binaries(Path(answer[0])).by_address[answer[1]])
        for (typedef, *_), answer in zip(forms, json.loads(answers), strict=True)
        if answer
    ]
    assert (preload or "libcuda.so.1", "PFN_cuMemAlloc_v3020") in [each[:2] for each in given]
    mistakes, absent = compare(given, header)
    assert not mistakes, pformat(mistakes)
    assert not absent


PLANTED = """
struct memory { unsigned long long total; unsigned free, used; unsigned long long spare; };
struct process { unsigned pid; unsigned long long bytes; };
int cuMemFree_v2(void *pointer) { return 0; }
int cuMemAlloc_v2(void **pointer, unsigned size) { return 0; }
int cuMemGetInfo_v2(unsigned *free, unsigned long *total) { return 0; }
int cuEventRecord(void *event) { return 0; }
int cuEventElapsedTime(int *milliseconds, void *start, void *end) { return 0; }
int cuMemAllocated(void) { return 0; }
int nvmlDeviceGetMemoryInfo(void *device, struct memory *memory) { return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *list) {
    return 0;
}
"""


def test_planted_mistakes_are_caught(tmp_path, binaries, nvidia_declares):
    library = tmp_path / "planted.so"
    command = ["cc", "-g", "-shared", "-xc", "-", "-o", library]
    subprocess.run(command, input=PLANTED, text=True, check=True)
    planted = [(library.name, *each) for each in binaries(library).exports()]
    mistakes, absent = compare(planted, nvidia_declares(name for _, name, _ in planted))
    assert absent == {"cuMemAllocated"}
    assert mistakes == {
        "cuMemAlloc_v2": ["parameter 2 takes 4 bytes, not 8"],
        "cuMemGetInfo_v2": ["parameter 1 points to what takes 4 bytes, not 8"],
        "cuEventRecord": ["has 1 parameters, not 2"],
        "cuEventElapsedTime": [
            "parameter 1 points to what has int32 at byte 0, where the vendor has none"
        ],
        "nvmlDeviceGetMemoryInfo": [
            "parameter 2 points to what has int32 at byte 8, where the vendor has none"
        ],
        "nvmlDeviceGetComputeRunningProcesses_v3": [
            "parameter 3 points to what takes 16 bytes, not 24"
        ],
    }
