"""What scripts/image and scripts/archive run. Each prints the path of what it made."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kubexpu.errors import KubexpuError, UsageError
from release.archive import archive_name, build_archive
from release.image import DEFAULT_TAG, build_image, build_root
from release.project import REPOSITORY, VERSION, Architecture

_HERE = Architecture.of_this_host()

Arch = Annotated[Architecture, typer.Option(help="The nodes' architecture.")]
Tag = Annotated[str, typer.Option(metavar="NAME", help="The image's name.")]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="By default, one in dist/.")
]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def image(arch: Arch = _HERE, tag: Tag = DEFAULT_TAG, output: Output = None) -> None:
    """Build the image as a file that containerd and Docker import."""
    output = output or REPOSITORY / f"dist/kubexpu-{VERSION}-image-{arch}.tar"
    build_image(output, arch, tag)
    print(output)


@app.command()
def archive(arch: Arch = _HERE, output: Output = None) -> None:
    """Build kubexpu with its own Python, the image and the chart, for hosts with no network."""
    output = output or REPOSITORY / f"dist/{archive_name(arch)}.tar.gz"
    build_archive(output, arch)
    print(output)


@app.command()
def root(directory: Path, arch: Arch = _HERE) -> None:
    """Put the image's files in a new directory. The Containerfile runs this."""
    directory.mkdir(parents=True)
    build_root(directory, arch)
    print(directory)


try:
    app(prog_name="release")
except (KubexpuError, OSError) as error:
    print(f"release: {error}", file=sys.stderr)
    sys.exit(2 if isinstance(error, UsageError) else 1)
