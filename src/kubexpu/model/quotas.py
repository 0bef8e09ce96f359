"""A namespace's ResourceQuota, as far as it is about cards."""

from kubexpu.model.cluster import Named
from kubexpu.model.meters import Limit
from kubexpu.model.scopes import Scopes
from kubexpu.model.selectors import Requirement


class Quota(Named, frozen=True, kw_only=True):
    uid: str = ""
    limits: tuple[Limit, ...] = ()
    other_keys: tuple[str, ...] = ()
    selector: tuple[Requirement, ...] = ()
    """Its `scopes` and its `scopeSelector`."""

    def selects(self, scopes: Scopes) -> bool:
        return all(map(scopes.meet, self.selector))


def resource_in(key: str) -> str:
    """A card's request always equals its limit, so either prefix will do, or none."""
    return key.removeprefix("requests.").removeprefix("limits.")
