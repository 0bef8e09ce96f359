"""Classes, drivers, volumes and claims in every state that a scheduler can meet."""

import itertools

from bare.worlds.dice import HOST, NODES, OLD_ZONE, RACK, REGION, VOLUME_LABELS, ZONE, ZONES
from kubexpu.kube.storage import (
    BETA_CLASS,
    BIND_COMPLETED,
    NO_PROVISIONER,
    SELECTED_NODE,
)

STORAGE = "storage.k8s.io/v1"
DRIVER, TRACKED, EBS = "disk.example.com", "lvm.example.com", "ebs.csi.aws.com"
EBS_PLUGIN = "kubernetes.io/aws-ebs"
KEEP = ["example.com/keep"]
"""Finalizers: an object that has them is created, deleted, and so stays as being deleted."""
MODES = ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]
CLASSES = {
    "local": NO_PROVISIONER,
    "zonal": DRIVER,
    "tracked": TRACKED,
    "in-tree": EBS_PLUGIN,
    "immediate": DRIVER,
}


def thing(kind, name, version="v1", metadata=None, **fields):
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def storage_class(name, provisioner, mode="WaitForFirstConsumer", **more):
    fields = {"provisioner": provisioner, "volumeBindingMode": mode, **more}
    return thing("StorageClass", name, STORAGE, **fields)


def pinned(**labels):
    rules = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": rules}]}}


class StorageMaker:
    """Its claims are all in one namespace."""

    def __init__(self, dice, namespace):
        self.dice, self.namespace = dice, namespace
        self.items = []
        self._numbers = itertools.count()
        # kube-scheduler picks among volumes of one size by chance, so no two have one.
        self._sizes = iter(dice.sample(range(1000, 9000), 500))
        self._add_classes()
        self._add_drivers()
        for _ in range(36):
            self._volume(dice.choice(["local"] * 5 + ["zonal", "tracked"]), free=True)
        self._bound = [self._bound_claim() for _ in range(26)]
        self._waiting = [self._waiting_claim() for _ in range(30)]
        self._broken = [self._broken_claim(fault) for fault in range(6)] + ["absent"]
        self._add_attachments()

    def bound_claims(self, spec):
        self._mount(spec, self.dice.some(self._bound))

    def waiting_claims(self, spec):
        self._mount(spec, self.dice.some(self._waiting, 3))

    def broken_claim(self, spec):
        self._mount(spec, [self.dice.choice(self._broken)])

    def inline_disk(self, spec):
        dice = self.dice
        name, read_only = dice.choice(["one", "two"]), dice.maybe(0.5, readOnly=True)
        monitors = dice.some(["127.0.0.1:1", "127.0.0.2:1"], 1)
        disks = {
            "gcePersistentDisk": {"pdName": name},
            "awsElasticBlockStore": {"volumeID": f"vol-{name}"},
            "iscsi": {
                "iqn": f"iqn.2001-04.com.example:{name}",
                "targetPortal": "127.0.0.1",
                "lun": 0,
            },
            "rbd": {"image": name, "monitors": monitors},
        }
        kind = dice.choice(list(disks))
        spec.setdefault("volumes", []).append({"name": "inline", kind: disks[kind] | read_only})

    def ephemeral_volume(self, pod):
        """Its claim is missing, is another's, or has an owner whose uid is filled in later."""
        dice, name = self.dice, pod["metadata"]["name"]
        template = {"spec": self._claim_spec(dice.choice(["local", "zonal", "tracked"]))}
        volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
        pod["spec"].setdefault("volumes", []).append(volume)
        if dice.chance(0.85):
            owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "controller": True}
            owned = dice.maybe(0.85, ownerReferences=[owner])
            dice.choice([self._waiting_claim, self._bound_claim])(f"{name}-scratch")
            self.items[-1]["metadata"] |= owned

    def _mount(self, spec, claims):
        volumes = ({"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims)
        spec.setdefault("volumes", []).extend(volumes)

    def _add_classes(self):
        dice = self.dice
        zones = {"key": ZONE, "values": dice.some(ZONES)}
        racks = {"key": RACK, "values": ["r0", "r1"]}
        topologies = [{"matchLabelExpressions": [zones, *dice.choice([[], [racks]])]}]
        topologies += dice.choice([[], [{"matchLabelExpressions": [racks]}]])
        for name, provisioner in CLASSES.items():
            more = {"allowedTopologies": topologies} if name == "zonal" else {}
            mode = "Immediate" if name == "immediate" else "WaitForFirstConsumer"
            self.items.append(storage_class(name, provisioner, mode, **more))

    def _add_drivers(self):
        dice = self.dice
        for name in (DRIVER, TRACKED):
            spec = {"storageCapacity": name == TRACKED}
            self.items.append(thing("CSIDriver", name, STORAGE, spec=spec))
        for node in dice.sample(NODES, 10):
            drivers = [
                {"name": name, "nodeID": node, **dice.maybe(0.8, allocatable=limit)}
                for name in (DRIVER, TRACKED, EBS)
                for limit in [{"count": dice.randint(0, 3)}]
            ]
            self.items.append(thing("CSINode", node, STORAGE, spec={"drivers": drivers}))
        for number in range(12):
            places = [{HOST: dice.choice(NODES)}] * 3 + [{ZONE: dice.choice(ZONES)}]
            fields = {
                "storageClassName": dice.choice(["tracked"] * 4 + ["zonal"]),
                **dice.maybe(0.9, nodeTopology={"matchLabels": dice.choice(places)}),
                **dice.maybe(0.9, capacity=f"{dice.randint(1, 9)}000Mi"),
                **dice.maybe(0.3, maximumVolumeSize=f"{dice.randint(1, 9)}000Mi"),
            }
            metadata = {"namespace": self.namespace}
            self.items.append(
                thing("CSIStorageCapacity", f"c{number}", STORAGE, metadata, **fields)
            )

    def _add_attachments(self):
        dice = self.dice
        volumes = [
            item
            for item in self.items
            if item.get("spec", {}).keys() & {"csi", "awsElasticBlockStore"}
        ]
        for number, volume in enumerate(dice.sample(volumes, min(10, len(volumes)))):
            spec = {
                "attacher": volume["spec"].get("csi", {"driver": EBS})["driver"],
                "nodeName": dice.choice(NODES),
                "source": {"persistentVolumeName": volume["metadata"]["name"]},
            }
            self.items.append(thing("VolumeAttachment", f"a{number}", STORAGE, spec=spec))

    def _volume(self, class_name, free=False, **spec):
        dice, name = self.dice, f"v{next(self._numbers)}"
        source = {"csi": {"driver": CLASSES[class_name], "volumeHandle": name}}
        if class_name == "local":
            source = {"hostPath": {"path": "/none"}}
        elif class_name == "in-tree":
            source = {"awsElasticBlockStore": {"volumeID": f"vol-{name}"}}
        spec = {
            "storageClassName": class_name,
            "capacity": {"storage": f"{next(self._sizes)}Mi"},
            "accessModes": ["ReadWriteOnce", *dice.choice([[], dice.some(MODES[1:])])],
            **dice.maybe(0.08, volumeMode="Block"),
            **source,
            **({} if class_name == "in-tree" else self._affinity(0.95 if free else 0.4)),
            **spec,
        }
        metadata = {"labels": dice.labels(VOLUME_LABELS), **dice.maybe(0.06, finalizers=KEEP)}
        status = dice.maybe(0.92 * free, status={"phase": "Available"})
        self.items.append(thing("PersistentVolume", name, metadata=metadata, spec=spec, **status))
        return self.items[-1]

    def _affinity(self, probability):
        dice = self.dice
        host, zone = {HOST: dice.choice(NODES)}, {ZONE: dice.choice(ZONES)}
        any_terms = {"required": {"nodeSelectorTerms": dice.several(dice.node_term)}}
        options = [pinned(**host), pinned(**zone), pinned(**host, **zone), any_terms]
        return dice.maybe(probability, nodeAffinity=dice.choices(options, [8, 2, 1, 2])[0])

    def _claim_spec(self, class_name):
        size = {"requests": {"storage": f"{self.dice.choice([1, 1, 2, 4, 7])}000Mi"}}
        modes = [self.dice.choices([*MODES, "ReadWriteOncePod"], [12, 1, 1, 1])[0]]
        return {"storageClassName": class_name, "accessModes": modes, "resources": size}

    def _claim(self, name, spec, annotations=None, **metadata):
        name = name or f"claim-{next(self._numbers)}"
        metadata |= {"namespace": self.namespace, "annotations": annotations or {}}
        self.items.append(thing("PersistentVolumeClaim", name, metadata=metadata, spec=spec))
        return name

    def _bound_claim(self, name=None, **metadata):
        dice, name = self.dice, name or f"claim-{next(self._numbers)}"
        class_name = dice.choice(list(CLASSES))
        volume = self._volume(class_name, claimRef={"namespace": self.namespace, "name": name})
        if class_name != "in-tree":
            zones = "__".join(dice.some(ZONES))
            labels = dice.choice([{ZONE: zones}, {OLD_ZONE: zones}, {REGION: "east", ZONE: zones}])
            volume["metadata"]["labels"] |= dice.maybe(0.35, **labels)
        spec = self._claim_spec(class_name) | {"volumeName": volume["metadata"]["name"]}
        spec |= dice.maybe(0.25, accessModes=["ReadWriteOncePod"])
        return self._claim(name, spec, {BIND_COMPLETED: "yes"}, **metadata)

    def _waiting_claim(self, name=None):
        dice, name = self.dice, name or f"claim-{next(self._numbers)}"
        class_name = dice.choice(["local", "local", "local", "zonal", "tracked", "in-tree"])
        spec = self._claim_spec(class_name) | dice.maybe(0.08, volumeMode="Block")
        spec |= dice.maybe(0.2, selector=dice.selector(VOLUME_LABELS))
        spec |= dice.maybe(0.07, volumeAttributesClassName="gold")
        annotations = dice.maybe(0.12, **{SELECTED_NODE: dice.choice(NODES)})
        if dice.chance(0.1):
            annotations[BETA_CLASS] = spec.pop("storageClassName")
        if dice.chance(0.2):
            stale = dice.maybe(0.3, uid="of-an-earlier-claim")
            self._volume(class_name, claimRef={"namespace": self.namespace, "name": name, **stale})
        return self._claim(name, spec, annotations)

    def _broken_claim(self, fault):
        match fault:
            case 0:
                return self._bound_claim(finalizers=KEEP)
            case 1:
                name = self._bound_claim()
                self.items[-1]["status"] = {"phase": "Lost"}
                return name
            case 2:
                spec = self._claim_spec("zonal") | {"volumeName": "absent"}
                return self._claim(None, spec, {BIND_COMPLETED: "yes"})
            case 3:
                return self._claim(None, self._claim_spec("zonal") | {"volumeName": "v0"})
        return self._claim(None, self._claim_spec("immediate" if fault == 4 else "absent"))
