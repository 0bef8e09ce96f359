"""The root of the exception tree."""


class KubexpuError(Exception):
    """A failure whose message is written for the user: the cause and, where known, the fix."""


class UsageError(KubexpuError):
    """The command was called wrongly, as opposed to a finding or a refusal."""
