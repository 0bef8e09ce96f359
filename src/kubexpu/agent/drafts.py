"""Clears away the files that an agent was writing when it was killed."""

from contextlib import suppress

from kubexpu.agent.settings import Settings
from kubexpu.files import DRAFT_PREFIX

ALSO_WRITTEN_BY_SETUP = ("bin", "setup")
"""It may be running now."""


def remove_all_drafts(settings: Settings) -> None:
    """Call it before this agent writes anything."""
    state = settings.state_dir
    own = (
        draft
        for draft in state.rglob(".*.tmp")
        if draft.relative_to(state).parts[0] not in ALSO_WRITTEN_BY_SETUP
    )
    for draft in [*own, *settings.cdi_dir.glob(f"{DRAFT_PREFIX}*.tmp")]:
        with suppress(OSError):  # A disk that has turned read-only must not keep the agent down.
            draft.unlink()
