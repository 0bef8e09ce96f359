"""Books a chip twice on purpose, to show that the auditor would notice."""

from benchmarks._soak import workloads
from benchmarks._soak.auditor.api import PODS
from benchmarks._soak.auditor.verdicts import Rule
from benchmarks._soak.stage import Stage
from benchmarks._soak.workloads import SOFT

EXPECTED = (Rule.PROMISED_ONCE, Rule.HELD_ONCE, Rule.OWN_CHIPS)


async def plant_double_booking(stage: Stage) -> None:
    """Every chip must be held whole. It takes an administrator's rights."""
    # As a faulty scheduler would. Kubelet rejects this pod at once.
    promised = workloads.pod(workloads.whole("planted-promise", SOFT, 1), schedulerName="me")
    stage.wanted.add("planted-promise")
    uid = (await stage.api.call("POST", PODS, promised))["metadata"]["uid"]
    metadata = {"name": "planted-promise", "annotations": workloads.forged(uid, ["Ascend910-0"])}
    binding = {"metadata": metadata, "target": {"name": SOFT}}
    await stage.api.call("POST", f"{PODS}/planted-promise/binding", binding)

    # As a faulty agent would: a container that gets the device nodes of chips that are taken.
    intruder = workloads.pod(workloads.plain("planted-holder", SOFT))
    intruder["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    await stage.create([intruder])
