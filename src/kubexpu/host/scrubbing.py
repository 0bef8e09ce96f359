"""The last guard on text that leaves a host. The first is that only chosen facts are gathered."""

import re

_HIDDEN = "<hidden>"
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)[^/\s]{1,500}(?=@)",
        r"(https?://[^\s?\"]{1,500}\?)[^\s\"]+",
        r"(\b(?:bearer|basic) )[\w.+/=-]{12,}",
        r"((?:token|password|passwd|secret|api[_-]?key|\bauth|authorization)"
        r"[\"']?\s{0,20}[=:]\s{0,20})"
        r"""(?:["']{3}.*|\[[^\]]*\]?|"(?:\\.|[^"\\])*"?|'[^']*'?|[^\s"',]+)""",
        r"()\beyJ[\w-]{8,}(?:\.[\w-]+)*",
        r"(?s)()-----BEGIN .*",
    )
]


def scrub(value: object) -> object:
    """Of JSON's types."""
    if isinstance(value, dict):
        return {key: scrub(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [scrub(each) for each in value]
    return hide_secrets(value) if isinstance(value, str) else value


def hide_secrets(text: str) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{_HIDDEN}", text)
    return text
