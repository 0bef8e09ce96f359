"""What a ResourceQuota can select pods by."""

from msgspec import Struct

from kubexpu.model.selectors import Requirement


class Scopes(Struct, frozen=True, kw_only=True, cache_hash=True):
    terminating: bool = False
    """It has a deadline."""
    best_effort: bool = False
    priority_class: str = ""
    cross_namespace_affinity: bool = False

    def meet(self, rule: Requirement) -> bool:
        """The rule's key is a scope's name. One that is not about pods selects none."""
        if rule.key == "PriorityClass":
            return rule.holds({rule.key: self.priority_class} if self.priority_class else {})
        return {
            "Terminating": self.terminating,
            "NotTerminating": not self.terminating,
            "BestEffort": self.best_effort,
            "NotBestEffort": not self.best_effort,
            "CrossNamespacePodAffinity": self.cross_namespace_affinity,
        }.get(rule.key, False)
