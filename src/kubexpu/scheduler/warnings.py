"""Events for pods and nodes that are wrong in a way that no decision would bring to light."""

from functools import partial

from kubexpu.kube.keys import DEFAULT_SCHEDULER
from kubexpu.model.cluster import Node, Pod
from kubexpu.scheduler.picture import Item
from kubexpu.scheduler.term import Term


def warn_of(term: Term, old: Item | None, new: Item | None) -> None:
    if isinstance(new, Pod) and old is None and (problem := missed_routing(new)):
        term.tell(new, "NotRouted", problem)
    if isinstance(new, Node) and new.invalid and getattr(old, "invalid", None) != new.invalid:
        message = f"The node counts as having no cards: {new.invalid}"
        term.writer.later(partial(term.events.on_node, new.name, "BadReport", message))


def missed_routing(pod: Pod) -> str | None:
    if pod.scheduler != DEFAULT_SCHEDULER or pod.finished:
        return None
    for request in pod.card_requests:
        stuck = pod.node is None and request.limited and not request.time_sliced
        if stuck or not request.resources:
            return (
                f"Container {request.container} asks for cards in a way that only kubexpu can "
                "serve, but its webhook did not see this pod: it was down, or the pod or its "
                "namespace opts out. Create the pod again without the opt-out."
            )
    return None
