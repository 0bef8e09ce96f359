"""A namespace's ResourceQuota, as far as it is about cards."""

from kubexpu.model.cluster import Named
from kubexpu.model.meters import Limit
from kubexpu.model.scopes import Scopes
from kubexpu.model.selectors import Requirement


class Quota(Named, frozen=True, kw_only=True):
    limits: tuple[Limit, ...] = ()
    selector: tuple[Requirement, ...] = ()
    """Its `scopes` and its `scopeSelector`."""

    def selects(self, scopes: Scopes) -> bool:
        return all(map(scopes.meet, self.selector))
