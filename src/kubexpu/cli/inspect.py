"""`kubexpu inspect`: what a pasted table of a vendor's tool says."""

from pathlib import Path
from typing import Annotated

import typer

from kubexpu.cli.options import JsonOption
from kubexpu.cli.output import print_json, printable
from kubexpu.errors import UsageError


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Saved output; - is standard input.")],
    profile: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a server profile, to a new file."),
    ] = None,
    name: Annotated[str, typer.Option(help="The name of the profile's server.")] = "inspected",
    chip_name: Annotated[
        str | None,
        typer.Option(help="The chips that the profile is for. Default: those in the paste."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Read pasted `npu-smi info` (also -m and -t topo) or `nvidia-smi topo -m`, and draw it.

    Example: nvidia-smi topo -m | kubexpu inspect - --profile nvidia.toml
    """
    import msgspec

    from kubexpu.host.inspect.capture import MOST_MIB, read_capture
    from kubexpu.host.inspect.drawing import draw
    from kubexpu.host.pasted import read_pasted

    capture = read_capture(read_pasted(file, MOST_MIB))
    if profile:
        from kubexpu.host.inspect.profile import write_profile

        _create(profile, write_profile(capture, name, chip_name))
    if as_json:
        print_json(msgspec.to_builtins(capture))
    else:
        print("\n".join(map(printable, draw(capture))))


def _create(path: Path, text: str) -> None:
    """A file of that name may hold an operator's own rows."""
    try:
        with path.open("x") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} exists; name a new file, and copy the row from there") from None
    typer.echo(f"Wrote the profile {printable(str(path))}", err=True)
