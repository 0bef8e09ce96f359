"""`top` and the page, on tenants of known load."""

import json
from contextlib import closing

import pytest
from overview.pages import required_browser, visiting
from overview.users import User, gaps_of, top, view_of
from playwright.sync_api import expect

from benchmarks._browser import serving_command
from cluster.harness import IDLE, Namespace, container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B, ASCEND_910C, NODES

AGENT = {"app.kubernetes.io/name": "kubexpu", "app.kubernetes.io/component": "agent"}
BUSY = "cardprobe ascend alloc 6000 busy 600 20000"


def tenants_of(view):
    chips = (chip for node in view["nodes"] for chip in node["chips"])
    return {each["pod"]: (each["use"], chip) for chip in chips for each in chip["tenants"]}


@pytest.mark.slow
def test_the_page_shows_use_faults_and_waiting_pods_as_they_come(sandbox, space, fault):
    space.create(
        pod("busy", container(vnpu(8, 40), BUSY), on=ASCEND_910B),
        pod("lazy", container(vnpu(32, 50), "cardprobe ascend alloc 2000 hold"), on=ASCEND_910B),
    )
    options = f"--kubeconfig={sandbox.layout.kubeconfig}", "--idle-after=5"
    with (
        required_browser() as browser,
        serving_command("dashboard", *options) as (url, server),
        visiting(browser, url) as page,
    ):
        expect(page.locator(".node h3")).to_have_count(len(NODES))
        expect(page.locator(f"[data-key={ASCEND_910C}] .group")).to_have_count(8)
        space.create(pod("huge", container(vnpu(100, 50))))
        fault(A100, "3", "48")
        expect(page.locator("#waiting .change")).to_contain_text("with 60 GiB")
        page.get_by_role("button", name="more reasons").click()
        expect(page.locator("#waiting")).to_contain_text("needs 100 GiB on a chip")
        expect(page.locator("#waiting .badge")).to_have_text("never fits")
        expect(page.locator(f"[data-key={A100}] .chip.bad")).to_contain_text("Xid 48")
        expect(page.locator("#idle pre")).to_contain_text("huawei.com/vnpu-memory.1Gi: 3")
        page.get_by_role("button", name="2 tenants").click()
        expect(page.locator("#detail tbody th")).to_contain_text(["/busy", "/lazy"])

        def is_measured():
            found = tenants_of(view_of(sandbox, f"--node={ASCEND_910B}"))
            (busy, chip), (lazy, _) = found["busy"], found["lazy"]
            assert busy["core_percent"]["used"] == pytest.approx(40, abs=10)
            assert 6000 <= busy["memory_mib"]["used"] < 6700
            assert (lazy["core_percent"]["used"], lazy["memory_mib"]["booked"]) == (0, 32768)
            assert 8000 <= chip["use"]["memory_mib"]["used"] < 9400
            return chip["recent"]

        eventually(is_measured)
        text = top(sandbox).stdout
        assert f"{A100} chip 3: fault Xid 48" in text
        assert f"{space.name}/huge" in text
    assert server.returncode == 0


@pytest.mark.slow
def test_a_tenant_reads_its_use_through_the_agents_pod_and_no_neighbours_name(
    sandbox, space, tmp_path
):
    others, ours = Namespace(sandbox, "default"), Namespace(sandbox, "kubexpu")
    holding = container(vnpu(8, 20), "cardprobe ascend alloc 1000 hold")
    with closing(User(space, tmp_path)) as user:
        try:
            space.create(pod("mine", holding, on=ASCEND_910B))
            others.create(pod("neighbour", holding, on=ASCEND_910B))
            # The sandbox's agents are no pods. This one has the address that theirs would have.
            stand_in = container({}, IDLE)
            ours.create(pod("agent", stand_in, on=ASCEND_910B, labels=AGENT, hostNetwork=True))
            user.allow("list", "pods", space.name)
            for where, name in ((space, "mine"), (others, "neighbour"), (ours, "agent")):
                where.started(name)
            assert gaps_of(view_of(sandbox, user=user))["agents-forbidden"] == [ASCEND_910B]

            user.allow("list", "pods", "kubexpu")
            user.allow("get", "pods/proxy", "kubexpu")

            def is_measured():
                view = view_of(sandbox, user=user)
                use, chip = tenants_of(view)["mine"]
                assert (use["memory_mib"]["used"] or 0) >= 1000
                assert chip["others"]["memory_mib"]["booked"] == 8192
                return view

            assert "neighbour" not in json.dumps(eventually(is_measured))
        finally:
            others.clear()
            sandbox.call("DELETE", f"{ours.path}/pods", fieldSelector="metadata.name=agent")
