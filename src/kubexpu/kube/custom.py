"""Custom resources are only as well typed as the definition that the cluster happens to have."""

from typing import Annotated, TypeVar

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Json

T = TypeVar("T")

Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]


class Misshapen(KubexpuError):
    pass


def read_custom(item: Json, shape: type[T]) -> T:
    """Raises Misshapen, which names the field. A number may be in quotes."""
    try:
        return msgspec.convert(item, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Misshapen(str(error)) from None
