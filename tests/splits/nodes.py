"""The nodes of these tests' sandbox, and what their chips say of themselves."""

from cluster.conftest import report_of
from cluster.harness import container, eventually, pod

NODES = (("310p", "containerd"), ("910b@24.1.0", "containerd-nocdi"), ("a100", "containerd"))
DUO, OLD_910B, A100 = (f"node-{n}" for n in range(len(NODES)))

MODE = "kubexpu.io/split-mode"
CORES = "huawei.com/npu-core"
PRIVILEGED = {"securityContext": {"privileged": True}}
PROBE = "cardprobe ascend info alloc 100 hold"


def tenant(name, limits, on=DUO, command=PROBE, **more):
    return pod(name, container(limits, command), on=on, **more)


def partitions(sandbox, node=DUO):
    """By chip and slot."""
    accounts = sandbox.accounts(node)
    return {(chip.index, each.slot): each for chip in accounts for each in chip.partitions}


def busy(sandbox, node=DUO):
    """The template of each partition, and how many processes it has."""
    return sorted(
        (each.template, len(each.processes)) for each in partitions(sandbox, node).values()
    )


def modes(sandbox, node):
    (inventory,) = report_of(sandbox.node(node))["inventories"]
    return [_mode(chip) for chip in inventory["chips"]]


def _mode(chip):
    if regime := chip["regime"]:
        return regime["type"] if regime.get("most", 1) else "closed"
    return "soft" if chip["max_slices"] else "closed"


def allocatable(sandbox, node, name):
    return int(sandbox.node(node)["status"]["allocatable"].get(name, 0))


def set_mode(sandbox, node, mode):
    sandbox.label(node, {MODE: mode})
    eventually(lambda: set(modes(sandbox, node)) == {mode}, 45)


def state_of(sandbox, node=DUO):
    return sandbox.layout.node(node) / "var/lib/kubexpu"


def npu_smi(sandbox, arguments):
    libraries = ":".join(f"/usr/local/Ascend/driver/lib64/{each}" for each in ("common", "driver"))
    sandbox.on_node(DUO, f"LD_LIBRARY_PATH={libraries}:/usr/local/dcmi npu-smi {arguments}")
