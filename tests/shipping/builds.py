"""A second build to upgrade to, and images unpacked for a look inside."""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from release.image import write_image
from release.packages import SITE_PACKAGES, install_kubexpu
from release.project import REPOSITORY, VERSION, Architecture, run

OTHER_VERSION = f"{VERSION}.post1"


def build_other_image(output, tag=f"localhost/kubexpu:{OTHER_VERSION}"):
    """It reports OTHER_VERSION, and its limiter is other machine code, optimised for size."""
    architecture = Architecture.of_this_host()
    with tempfile.TemporaryDirectory() as scratch:
        install_kubexpu(root := Path(scratch), architecture)
        notes = root / SITE_PACKAGES / f"kubexpu-{VERSION}.dist-info"
        text = (notes / "METADATA").read_text()
        text = text.replace(f"\nVersion: {VERSION}\n", f"\nVersion: {OTHER_VERSION}\n")
        (notes / "METADATA").write_text(text)
        notes.rename(notes.with_name(f"kubexpu-{OTHER_VERSION}.dist-info"))

        objects, native = (
            REPOSITORY / "build/other-limiter",
            root / SITE_PACKAGES / "kubexpu/_native",
        )
        (native / "libkubexpu.so").unlink()
        run(
            "cmake",
            "-GNinja",
            "-DCMAKE_BUILD_TYPE=MinSizeRel",
            REPOSITORY / "native",
            "-B",
            objects,
        )
        run("cmake", "--build", objects, "--target", "kubexpu")
        run("cmake", "--install", objects / "limiter", "--strip", "--prefix", native)
        write_image(output, root, architecture, tag)


def unpack_image(file, root):
    """Returns the image's configuration."""
    root.mkdir(exist_ok=True)
    with tarfile.open(file) as tar:
        (listing,) = json.load(tar.extractfile("manifest.json"))
        for layer in listing["Layers"]:
            content = tar.extractfile(layer).read()
            flags = "-xzf-" if content.startswith(b"\x1f\x8b") else "-xf-"
            subprocess.run(["tar", flags, "-C", root], input=content, check=True)
        return json.load(tar.extractfile(listing["Config"]))
