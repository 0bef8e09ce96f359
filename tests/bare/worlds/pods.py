"""Each feature adds one kind of constraint to a pod's spec."""

from bare.worlds.dice import HOST, NAMESPACE_LABELS, NODE_LABELS, POD_LABELS, RACK, ZONE
from benchmarks._objects import GPU
from kubexpu.kube.affinity import PREFERRED, REQUIRED, read_selector
from kubexpu.model.selectors import selects

CORDON = "node.kubernetes.io/unschedulable"
TAINTS = {"team": ["red", "blue"], "spot": [""]}
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
RUNTIME_CLASS = "with-overhead"
EXTENDED = "example.com/widget"


def container(dice, name, scale=1):
    requests = {
        "cpu": f"{dice.randrange(0, 6 * scale) * 250}m",
        "memory": f"{dice.randrange(0, 3 * scale)}Gi",
        "ephemeral-storage": f"{dice.randrange(0, 3 * scale)}G",
    }
    requests = {key: amount for key, amount in requests.items() if dice.chance(0.7)}
    return {"name": name, "image": "none", "resources": {"requests": requests}}


class PodMaker:
    def __init__(self, dice, namespaces):
        self.dice, self.namespaces = dice, namespaces

    def pod(self, name, features, **spec):
        dice = self.dice
        metadata = {
            "name": name,
            "namespace": dice.choices(self.namespaces, [4, 1, 1])[0],
            "labels": dice.labels(POD_LABELS),
        }
        spec |= {"containers": [{"name": "main", "image": "none"}], "affinity": {}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        for feature in features:
            feature(pod["spec"])
        return pod

    def resources(self, spec, scale=2):
        dice = self.dice
        spec["containers"][0] |= container(dice, "main", scale)
        if dice.chance(0.3):
            spec["containers"].append(container(dice, "second"))
        spec["initContainers"] = [
            container(dice, f"init-{number}", scale) | dice.maybe(0.5, restartPolicy="Always")
            for number in range(dice.choice([0, 0, 1, 2, 3]))
        ]
        spec |= dice.maybe(0.25, runtimeClassName=RUNTIME_CLASS)
        if dice.chance(0.2):
            containers = (*spec["containers"], *spec["initContainers"])
            asked = (each["resources"]["requests"].get("cpu", "0m") for each in containers)
            millicores = sum(int(amount[:-1]) for amount in asked) + dice.choice([0, 1000, 2000])
            spec["resources"] = {"requests": {"cpu": f"{millicores}m"}}

    def small_resources(self, spec):
        self.resources(spec, scale=1)

    def devices(self, spec):
        limits = {self.dice.choice([GPU, GPU, EXTENDED]): self.dice.randint(0, 4)}
        spec["containers"].append(
            {"name": "cards", "image": "none", "resources": {"limits": limits}}
        )

    def node_selector(self, spec):
        spec["nodeSelector"] = self.dice.labels(NODE_LABELS, 0.25)

    def node_affinity(self, spec):
        terms = {"nodeSelectorTerms": self.dice.several(self.dice.node_term)}
        spec["affinity"].setdefault("nodeAffinity", {})[REQUIRED] = terms

    def liked_nodes(self, spec):
        dice = self.dice
        terms = dice.several(lambda: {"weight": self._weight(), "preference": dice.node_term()}, 3)
        spec["affinity"].setdefault("nodeAffinity", {})[PREFERRED] = terms

    def tolerations(self, spec):
        dice = self.dice

        def toleration():
            key = dice.choice([*TAINTS, *TAINTS, CORDON, ""])
            match = {"operator": "Exists"}
            if key in TAINTS and dice.chance(0.5):
                match = {"value": dice.choice(TAINTS[key])}
            return {"key": key, **match, **dice.maybe(0.4, effect=dice.choice(EFFECTS))}

        spec.setdefault("tolerations", []).extend(dice.several(toleration, 3))

    def host_ports(self, spec):
        dice = self.dice
        port = {
            "containerPort": 80,
            "hostPort": dice.choice([80, 80, 81]),
            **dice.maybe(0.2, protocol="UDP"),
            **dice.maybe(0.5, hostIP=dice.choice(["0.0.0.0", "127.0.0.1", "127.0.0.2"])),
        }
        dice.choice([spec["containers"][0], *spec.get("initContainers", ())])["ports"] = [port]

    def affinity(self, spec):
        terms = self.dice.several(lambda: self._pod_term(spec), self.dice.choice([1, 2]))
        spec["affinity"].setdefault("podAffinity", {})[REQUIRED] = terms

    def anti_affinity(self, spec):
        terms = self.dice.several(lambda: self._pod_term(spec))
        spec["affinity"].setdefault("podAntiAffinity", {})[REQUIRED] = terms

    def liked_pods(self, spec):
        for kind in self.dice.some(["podAffinity", "podAntiAffinity"]):
            spec["affinity"].setdefault(kind, {})[PREFERRED] = self.dice.several(
                lambda: {"weight": self._weight(), "podAffinityTerm": self._pod_term(spec)}
            )

    def spread(self, spec, when="DoNotSchedule"):
        dice = self.dice
        for key in dice.some([HOST, ZONE, RACK]):
            constraint = {
                "topologyKey": key,
                "whenUnsatisfiable": when,
                "maxSkew": dice.choice([1, 1, 2, 3]),
                **self._selection(["matchLabelKeys"]),
                **dice.maybe(0.3 * (when == "DoNotSchedule"), minDomains=dice.randint(2, 5)),
                **dice.maybe(0.4, nodeAffinityPolicy=dice.choice(["Honor", "Ignore"])),
                **dice.maybe(0.5, nodeTaintsPolicy=dice.choice(["Honor", "Honor", "Ignore"])),
            }
            spec.setdefault("topologySpreadConstraints", []).append(constraint)
            if constraint.get("nodeTaintsPolicy") == "Honor":
                # No controller turns a cordon into a taint here, and kubexpu counts it as one.
                spec.setdefault("tolerations", []).append({"key": CORDON, "operator": "Exists"})
        if dice.chance(0.3):
            self.node_affinity(spec)

    def soft_spread(self, spec):
        self.spread(spec, "ScheduleAnyway")

    def _weight(self):
        return self.dice.choice([1, 2, 7, 50, 100])

    def _pod_term(self, spec):
        dice = self.dice
        namespaces = dice.selector(NAMESPACE_LABELS)
        # In the terms of the pod that it is placing, kube-scheduler 1.34 takes a selector that a
        # namespace without labels would match to match every namespace. kubexpu does not.
        if "nodeName" not in spec and selects(read_selector(namespaces), {}):
            namespaces = {}
        return {
            "topologyKey": dice.choice([HOST, HOST, ZONE, RACK]),
            **self._selection(["matchLabelKeys", "mismatchLabelKeys"]),
            **dice.maybe(0.25, namespaces=dice.some(self.namespaces)),
            **dice.maybe(0.3, namespaceSelector=namespaces),
        }

    def _selection(self, ways_to_add_keys):
        dice = self.dice
        if dice.chance(0.04):
            return {}
        vocabulary = {key: values for key, values in POD_LABELS.items() if key != "revision"}
        own_keys = dice.maybe(0.25, **{dice.choice(ways_to_add_keys): ["revision"]})
        return {"labelSelector": dice.selector(vocabulary), **own_keys}
