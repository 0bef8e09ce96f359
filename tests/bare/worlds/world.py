"""One seed's nodes, running pods and storage, and the pods to try on them."""

import itertools

from bare.worlds.dice import NAMESPACE_LABELS, NODE_LABELS, NODES, OLD_ZONE, ZONES, Dice
from bare.worlds.pods import EFFECTS, EXTENDED, RUNTIME_CLASS, TAINTS, PodMaker
from bare.worlds.storage import KEEP, StorageMaker, thing
from benchmarks._objects import gpus, node

RUNNING_PODS = 48

_numbers = itertools.count()


class World:
    def __init__(self, seed, *, storage):
        self.dice = dice = Dice(seed)
        number = next(_numbers)  # With no controller, a namespace cannot be removed.
        self.namespaces = [f"world-{number}-{letter}" for letter in "abc"]
        self.pods = PodMaker(dice, self.namespaces)
        self.storage = StorageMaker(dice, self.namespaces[0]) if storage else None
        overhead = {"podFixed": {"cpu": "750m", "memory": "1Gi"}}
        self.items = [
            *(
                thing("Namespace", name, metadata={"labels": dice.labels(NAMESPACE_LABELS, 0.7)})
                for name in self.namespaces
            ),
            thing("RuntimeClass", RUNTIME_CLASS, "node.k8s.io/v1", handler="x", overhead=overhead),
            *map(self._node, NODES),
            *map(self._running_pod, range(RUNNING_PODS)),
        ]

    def probe(self, name):
        """Mostly with few constraints, or the first would hide what the others decide."""
        pods, storage = self.pods, self.storage
        chances = {
            pods.resources: 0.2,
            pods.devices: 0.15,
            pods.node_selector: 0.08,
            pods.node_affinity: 0.12,
            pods.tolerations: 0.5,
            pods.host_ports: 0.12,
            pods.affinity: 0.2,
            pods.anti_affinity: 0.15,
            pods.spread: 0.3,
            pods.soft_spread: 0.05,
            storage.bound_claims: 0.18,
            storage.waiting_claims: 0.22,
            storage.broken_claim: 0.04,
            storage.inline_disk: 0.1,
        }
        pod = self._pod(name, chances)
        if self.dice.chance(0.06):
            pod["metadata"]["namespace"] = storage.namespace
            storage.ephemeral_volume(pod)
        return pod

    def pod_with_wishes(self, name):
        """If it does not fit at once it never will, so kube-scheduler tries it only once."""
        pods = self.pods
        chances = {
            pods.node_affinity: 0.2,
            pods.tolerations: 0.6,
            pods.liked_nodes: 0.4,
            pods.liked_pods: 0.4,
            pods.soft_spread: 0.4,
        }
        return self._pod(name, chances)

    def everything(self):
        return [*self.items, *(self.storage.items if self.storage else ())]

    def _pod(self, name, chances, **spec):
        features = [feature for feature, chance in chances.items() if self.dice.chance(chance)]
        pod = self.pods.pod(name, features, **spec)
        if "volumes" in pod["spec"]:
            pod["metadata"]["namespace"] = self.storage.namespace
        return pod

    def _node(self, name):
        dice = self.dice
        amounts = {
            "cpu": dice.choice([4, 6, 8, 12]),
            "memory": dice.choice(["8Gi", "12Gi", "24Gi"]),
            "ephemeral-storage": dice.choice(["8G", "20G"]),
            "pods": dice.choice([3, 110, 110, 110]) if self.storage else 110,
            **dice.maybe(0.7, **{EXTENDED: 4}),
        }
        taints = [
            {"key": key, "value": dice.choice(values), "effect": effect}
            for key, values in TAINTS.items()
            for effect in EFFECTS
            if dice.chance(0.3 if effect == "PreferNoSchedule" else 0.05)
        ]
        labels = dice.labels(NODE_LABELS, 0.85 if dice.chance(0.85) else 0)
        labels |= dice.maybe(0.2, **{OLD_ZONE: dice.choice(ZONES)})
        cordon = dice.maybe(0.1, unschedulable=True)
        cards = gpus(name, dice.choice([4, 8]))
        return node(name, cards, labels=labels, amounts=amounts, taints=taints, **cordon)

    def _running_pod(self, number):
        dice, pods = self.dice, self.pods
        chances = {
            pods.small_resources: 0.6,
            pods.host_ports: 0.2,
            pods.affinity: 0.15,
            pods.anti_affinity: 0.12,
            pods.liked_pods: 0.2,
        }
        if self.storage:
            chances |= {self.storage.bound_claims: 0.25, self.storage.inline_disk: 0.3}
            chances |= {self.storage.waiting_claims: 0.05}
        # Each node gets devices once, since a kubelet would admit no pod beyond its cards.
        own_node = number < len(NODES)
        chances[pods.devices] = 0.7 * own_node
        on = NODES[number] if own_node else dice.choice([*NODES, *NODES, "removed"])
        pod = self._pod(f"running-{number}", chances, nodeName=on)
        pod["metadata"] |= dice.maybe(0.15, finalizers=KEEP)
        return pod | dice.maybe(0.35, status=self._status(pod["spec"]))

    def _status(self, spec):
        """Finished, or in the middle of a resize."""
        dice = self.dice
        if dice.chance(0.2):
            return {"phase": dice.choice(["Succeeded", "Failed"])}

        def state(container):
            limits = container.get("resources", {}).get("limits", {})
            applied, granted = ({"cpu": dice.randint(0, 3), **limits} for _ in range(2))
            sizes = {"resources": {"requests": applied}, "allocatedResources": granted}
            return {"name": container["name"], **dice.maybe(0.8, **sizes)}

        reason = dice.choice(["Infeasible", "Deferred"])
        return {
            "containerStatuses": list(map(state, spec["containers"])),
            "initContainerStatuses": list(map(state, spec.get("initContainers", ()))),
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        }
