"""`kubexpu run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.model.chips import Vendor
from kubexpu.model.request import Policy, Priority

if TYPE_CHECKING:
    from kubexpu.host.run.share import Share
    from kubexpu.host.run.state import State

_REAL_CARDS = "host"
_PROGRAM_DIRS = ("usr/bin", "usr/local/bin", "usr/local/sbin")


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="CMD", help="The command and its arguments, after --.")
    ],
    simulate: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Use a simulated server, such as 910b or a100."),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Runs with the same directory share the cards."),
    ] = None,
    cards: Annotated[str, typer.Option(metavar="N", help="How many cards.")] = "1",
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Memory on each card, such as 8Gi.")
    ] = None,
    cores: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="Share of each card; without --memory, of that too."),
    ] = None,
    policy: Annotated[
        Policy | None,
        typer.Option(help="The share is a cap (the default), a floor, or neither."),
    ] = None,
    priority: Annotated[
        Priority | None, typer.Option(help="Whose work goes first on a shared card; low if absent.")
    ] = None,
    vendor: Annotated[
        Vendor | None, typer.Option(help="Whose cards, on a host that has both vendors'.")
    ] = None,
) -> None:
    """Run a command in a slice of this host's cards, with no cluster.

    With neither --memory nor --cores the command gets whole cards.

    Example: kubexpu run --memory 8Gi --cores 50 -- python serve.py
    Example: kubexpu run --simulate 910b --memory 8Gi -- npu-smi info
    """
    import logging

    from kubexpu.host.run.command import refuse_nesting
    from kubexpu.host.run.share import parse_share

    logging.basicConfig(format="kubexpu: %(message)s")
    share = parse_share(cards, memory, cores, policy, priority)
    refuse_nesting()
    if simulate is None:
        _run_on_real_cards(command, share, state, vendor)
    _run_on_simulated_cards(command, share, state, vendor, simulate)


def _run_on_real_cards(
    command: list[str], share: "Share", directory: Path | None, vendor: Vendor | None
) -> NoReturn:
    from kubexpu.host.run.command import NoCardsError, choose_driver, run_command
    from kubexpu.host.run.state import State, default_directory

    # A state that was made for simulated cards explains their absence best, so it goes first.
    if directory:
        _check_purpose(directory, State(directory).cards() or _REAL_CARDS, _REAL_CARDS)
    try:
        driver = choose_driver(Path("/"), vendor)
    except NoCardsError as error:
        raise KubexpuError(f"{error}; to try simulated ones, add --simulate 910b") from error
    state = State(directory or default_directory())
    _check_purpose(state.directory, state.dedicate(_REAL_CARDS), _REAL_CARDS)
    run_command(command, share, driver, state)


def _run_on_simulated_cards(
    command: list[str], share: "Share", directory: Path | None, vendor: Vendor | None, model: str
) -> NoReturn:
    from kubexpu.host.run.command import choose_driver, run_command
    from kubexpu.host.run.launch import notify
    from kubexpu.host.run.lifetime import temporary_directory
    from kubexpu.host.run.state import State
    from kubexpu.sandbox import cards

    server = cards.server(model)
    state = State(directory or temporary_directory())
    root, accounts = install_simulated_cards(state, model)
    library_dirs = cards.library_dirs(server, root)
    if server.vendor is Vendor.ASCEND:
        library_dirs.append(cards.install_cann(root, accounts))
    notify(f"the cards are simulated ({model}); nothing here runs on real hardware")
    run_command(
        command,
        share,
        choose_driver(root, vendor),
        state,
        library_dirs=library_dirs,
        program_dirs=[root / name for name in _PROGRAM_DIRS if (root / name).is_dir()],
    )


def install_simulated_cards(state: "State", model: str) -> tuple[Path, Path]:
    """Returns the server's root directory, and that of its chips' accounts."""
    from kubexpu.sandbox import cards

    root, accounts = state.directory / "root", state.directory / "cards"
    made_for = state.dedicate(
        model, lambda: cards.install(cards.server(model), root, accounts, seed=model, plain=True)
    )
    _check_purpose(state.directory, made_for, model)
    return root, accounts


def _check_purpose(directory: Path, made_for: str, wanted: str) -> None:
    if made_for == wanted:
        return
    if made_for == _REAL_CARDS:
        purpose, fix = "this host's real cards", "leave out --simulate"
    else:
        purpose, fix = f"a simulated {made_for}", f"use --simulate {made_for}"
    raise UsageError(f"{directory} was made for {purpose}; {fix}, or another --state")
