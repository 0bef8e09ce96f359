"""Plans a whole node: afresh, as the rest of an earlier plan, or in reverse."""

from typing import get_args

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.engines.docker import stops_containers
from kubexpu.host.engines.finding import kubelets_engine
from kubexpu.host.engines.kubelet import find_kubelet, host_name
from kubexpu.host.pci import cards_on_bus, lent_cards
from kubexpu.host.setup.ascend import add_ascend
from kubexpu.host.setup.journal import Journal
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.nvidia import add_nvidia
from kubexpu.host.setup.request import Manner, Request
from kubexpu.host.setup.runtime.planning import add_runtime, engines_to_set_up
from kubexpu.host.setup.steps import Drain, Plan, Reboot, Reconfigure, Remark, Stage, Step, Uncordon
from kubexpu.model.chips import Vendor

NO_CARDS = "this host's PCI bus has no NVIDIA GPU and no Ascend chip"
NO_ENGINE = "there is no containerd, Docker or CRI-O on this host"

_EMBEDDED_KUBECONFIGS = [
    f"/var/lib/rancher/{name}/agent/kubelet.kubeconfig" for name in ("k3s", "rke2")
]
_FRAME = ("drain", "reboot", "uncordon")


def resumes(journal: Journal, request: Request, manner: Manner) -> bool:
    is_open = any(step.stage in ("prepare", "driver", "reboot") for step in journal.todo)
    return is_open and not journal.undoing and _goes_on(journal, request, manner)


def plan_node(machine: Machine, journal: Journal, request: Request, manner: Manner) -> Plan:
    plan = Plan()
    if resuming := resumes(journal, request, manner):
        # Half an install would look like an upgrade, so the drivers' steps are not planned anew.
        plan.steps = [step for step in journal.todo if step.stage not in ("runtime", "drain")]
        plan.replaces_driver = any(step.stage == "drain" for step in journal.todo)
        plan.notes.append("this goes on with a plan that was begun earlier")
    elif journal.undoing and not (manner.afresh or _only_closes(journal.todo)):
        raise KubexpuError(
            "an undo is under way; finish it with `kubexpu setup undo`, or give --afresh"
        )
    else:
        _add_drivers(plan, machine, request)
        plan.steps += _owed(journal, checks=_goes_on(journal, request, manner))
    if engines := engines_to_set_up(machine):
        add_runtime(plan, machine, engines, manner.cgroup_driver, restart=True)
    else:
        plan.notes.append(f"{NO_ENGINE}; once there is, run `kubexpu setup runtime`")
    has_rebooted = journal.boot not in (None, machine.boot) and resuming
    _settle_uncordon(plan, manner)
    if plan.replaces_driver or (manner.reboot and plan.has("reboot") and not has_rebooted):
        _add_drain(plan, machine, manner)
    plan.steps = _in_order(plan.steps)
    return plan


def plan_runtime(machine: Machine, cgroup_driver: str | None) -> Plan:
    if not (engines := engines_to_set_up(machine)):
        raise KubexpuError(f"{NO_ENGINE}; name its file with --config")
    add_runtime(plan := Plan(), machine, engines, cgroup_driver, restart=True)
    return plan


def plan_runtime_unattended(machine: Machine, cgroup_driver: str | None) -> Plan:
    """Every node of a cluster may run this at once, so it must stop no container."""
    host = machine.files
    if not cards_on_bus(host):
        return Plan(notes=[NO_CARDS])
    engines = engines_to_set_up(machine)
    spared = [each for each in engines if each.running and stops_containers(host, each)]
    if not spared:
        return plan_runtime(machine, cgroup_driver)
    advice = "restarting Docker would stop its containers; run `kubexpu setup runtime` on the node"
    if kubelets_engine(engines, find_kubelet(host)) in spared:
        plan = plan_runtime(machine, cgroup_driver)
        actions = (action for step in plan.steps for action in step.actions)
        if any(isinstance(each, Reconfigure) and each.unit for each in actions):
            raise KubexpuError(f"nothing was changed: {advice}")
        return plan
    others = [each for each in engines if each not in spared]
    add_runtime(plan := Plan(notes=[advice]), machine, others, cgroup_driver, restart=True)
    return plan


def plan_undo(machine: Machine, journal: Journal, manner: Manner) -> Plan:
    """What was done, last thing first, between a drain and a reboot if it touches a driver."""
    frame, pending = Plan(_owed(journal, checks=False)), journal.todo if journal.undoing else []
    _settle_uncordon(frame, manner)
    reverse = [*journal.undo, *(step for step in pending if step.stage not in _FRAME)]
    if any(step.stage == "driver" and _does_something(step) for step in reverse):
        _add_drain(frame, machine, manner)
        frame.add("reboot", "Reboot", Reboot())
    steps = _in_order(frame.steps)
    first = [step for step in steps if step.stage == "drain"]
    return Plan([*first, *reverse, *steps[len(first) :]], frame.notes)


def _add_drivers(plan: Plan, machine: Machine, request: Request) -> None:
    cards = cards_on_bus(machine.files)
    gpus = [card for card in cards if card.vendor is Vendor.NVIDIA]
    if gpus:
        add_nvidia(plan, machine, request, gpus)
    elif request.nvidia_branch or request.cuda or request.fabric_manager:
        raise UsageError("this host's PCI bus has no NVIDIA GPU")
    if len(gpus) < len(cards):
        add_ascend(plan, machine, request)
    elif request.ascend_driver or request.ascend_firmware:
        raise UsageError("this host's PCI bus has no Ascend chip")
    if lent := lent_cards(machine.files):
        addresses = " ".join(card.address for card in lent)
        plan.notes.append(f"these cards are set aside for virtual machines: {addresses}")
    elif not cards:
        plan.notes.append(NO_CARDS)


def _add_drain(plan: Plan, machine: Machine, manner: Manner) -> None:
    host, kubelet = machine.files, find_kubelet(machine.files)
    own = [kubelet.kubeconfig] if kubelet and kubelet.kubeconfig else []
    kubeconfig = manner.kubeconfig or next(iter(host.existing(own + _EMBEDDED_KUBECONFIGS)), None)
    if not manner.drain or not (kubeconfig or (kubelet and kubelet.running)):
        plan.notes.append("the node is not drained; stop whatever uses its cards")
        return
    if kubeconfig is None:
        raise UsageError("kubelet has no kubeconfig to drain with; give --kubeconfig or --no-drain")
    node = manner.node or (kubelet.node_name if kubelet else host_name(host).lower())
    plan.add("drain", f"Drain {node}", Drain(node, kubeconfig, manner.force, manner.drain_seconds))
    _add_uncordon(plan, node, kubeconfig)


def _goes_on(journal: Journal, request: Request, manner: Manner) -> bool:
    return not manner.afresh and request in (journal.request, Request())


def _owed(journal: Journal, *, checks: bool) -> list[Step]:
    """What is left of a plan that is given up: the reboot it needs, and the end of its drain."""
    owed = {"uncordon": True, "reboot": journal.boot is not None, "check": checks}
    return [step for step in journal.todo if owed.get(step.stage)]


def _settle_uncordon(plan: Plan, manner: Manner) -> None:
    """That of an earlier run, whose kubeconfig may be what failed."""
    earlier = [each for step in plan.steps for each in step.actions if isinstance(each, Uncordon)]
    plan.steps = [step for step in plan.steps if step.stage != "uncordon"]
    for action in earlier:
        if manner.drain:
            _add_uncordon(plan, manner.node or action.node, manner.kubeconfig or action.kubeconfig)
        else:
            plan.notes.append(
                f"an earlier run may have cordoned {action.node}; uncordon it by hand"
            )


def _add_uncordon(plan: Plan, node: str, kubeconfig: str) -> None:
    plan.add("uncordon", f"Let pods onto {node} again", Uncordon(node, kubeconfig))


def _only_closes(steps: list[Step]) -> bool:
    return all(step.stage in _FRAME for step in steps)


def _does_something(step: Step) -> bool:
    return not all(isinstance(action, Remark) for action in step.actions)


def _in_order(steps: list[Step]) -> list[Step]:
    stages = get_args(Stage)
    return sorted(dict.fromkeys(steps), key=lambda step: stages.index(step.stage))
