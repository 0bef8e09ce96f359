"""Small vocabularies, so that selectors and labels meet often."""

import random

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "rack"
OLD_ZONE, REGION = "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/region"
NODES = [f"n{number:02}" for number in range(12)]
ZONES = ["z0", "z1", "z2"]

NODE_LABELS = {
    ZONE: ZONES,
    REGION: ["east", "west"],
    RACK: ["r0", "r1", "r2", "r3", ""],
    "generation": ["1", "2", "10", "1_0", "007", "new"],
}
POD_LABELS = {"app": ["a", "b", "c", "d", "e"], "tier": ["x", "y"], "revision": ["1", "2"]}
NAMESPACE_LABELS = {"team": ["red", "blue"], "stage": ["live"]}
VOLUME_LABELS = {"speed": ["fast", "slow"]}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def some(self, options, most=2):
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def several(self, make, most=2):
        return [make() for _ in range(self.randint(1, most))]

    def maybe(self, probability, **fields):
        return fields if self.chance(probability) else {}

    def labels(self, vocabulary, probability=0.8):
        kept = (key for key in vocabulary if self.chance(probability))
        return {key: self.choice(vocabulary[key]) for key in kept}

    def requirement(self, vocabulary):
        key = self.choice(list(vocabulary))
        operator = self.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = self.some(vocabulary[key]) if operator.endswith("In") else []
        return {"key": key, "operator": operator, "values": values}

    def selector(self, vocabulary):
        if self.chance(0.06):
            return {}
        key = self.choice(list(vocabulary))
        exact = {"matchLabels": {key: self.choice(vocabulary[key])}}
        if self.chance(0.5):
            return exact
        expressions = self.several(lambda: self.requirement(vocabulary))
        return {"matchExpressions": expressions, **self.maybe(0.3, **exact)}

    def node_term(self):
        def requirement():
            if self.chance(0.25):
                operator, bound = self.choice(["Gt", "Lt"]), self.choice(["1", "7", "9"])
                return {"key": "generation", "operator": operator, "values": [bound]}
            return self.requirement(NODE_LABELS)

        operator = self.choice(["In", "NotIn"])
        name = {"key": "metadata.name", "operator": operator, "values": [self.choice(NODES)]}
        return self.maybe(0.85, matchExpressions=self.several(requirement)) | self.maybe(
            0.2, matchFields=[name]
        )
