"""The result of a node's host checks, which its agent keeps on the Node for `kubexpu doctor`."""

from typing import Generic, Literal, TypeVar

from msgspec import Struct

CHECKUP = "kubexpu.io/checkup"
CHECKUP_REQUEST = "kubexpu.io/checkup-request"
"""Whoever gives this a new value has the checks run again."""

MOST_BYTES = 16 * 1024
LONGEST_REQUEST = 64

StepT = TypeVar("StepT")


class Checkup(Struct, Generic[StepT], frozen=True, kw_only=True):
    version: Literal[1] = 1
    request: str = ""
    """The last that was answered."""
    steps: list[StepT]


class Examination(Struct, frozen=True, kw_only=True):
    """What the process that runs the checks tells the agent."""

    steps: list[object]
    broken: bool
    files: list[str]
    """Those whose change may change the result."""
