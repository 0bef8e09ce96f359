"""The agents' answers, as `top` and the dashboard read them."""

import asyncio
import json
import ssl

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from overview.scenes import two_teams

from benchmarks._objects import gpu_slice
from fuzz.damage import ODD_VALUES, misshapen, slips
from fuzz.test_replies import BOTTOMLESS, WORDS
from kubexpu.agent.metrics.history import History
from kubexpu.kube.api import Api
from kubexpu.kube.credentials import Credentials
from kubexpu.model.readings import Recent, Window
from kubexpu.overview import terminal
from kubexpu.overview.agents import LARGEST_ANSWER_BYTES, LONGEST_DETAIL, Agents, read_answer
from kubexpu.overview.facts import Silence
from kubexpu.overview.sheet import Wish, cut_sheet


def two_nodes():
    scene = two_teams()
    scene.node("n1")
    scene.pod("red/small", gpu_slice(20480, 30), "n1", [0])
    scene.measure("red/small", 0, 2048, 10)
    return scene


def filled(value):
    """With each field that an agent may leave out, and one item of each list."""
    if isinstance(value, msgspec.Struct):
        return {name: filled(each) for name, each in msgspec.structs.asdict(value).items()}
    return [*map(filled, value[:1])] if isinstance(value, tuple) else value


SOUND = filled(two_nodes().readings["n1"])
SOUND["chips"][0] |= {"vendor": "ascend", "fault": {"code": "lost", "meaning": "gone"}}
SOUND["chips"][0]["telemetry"]["memory_total_bytes"] = 2**37


def test_one_nodes_answer_spoils_no_other_node_and_no_total(fuzz):
    scene, ways = two_nodes(), ({}, {"only": ("red",), "with_nodes": False})
    before = [scene.view(**way) for way in ways]
    numbers = [-(2**40), 2**50, 10**400, -1e308, 1e308, 1e6]
    shapes = misshapen(SOUND, ODD_VALUES) | misshapen(SOUND, numbers)
    answers = shapes.map(json.dumps).map(str.encode) | slips(json.dumps(SOUND).encode(), WORDS)

    @fuzz(answers, examples=20)
    def _(answer):
        scene.readings["n1"] = read_answer(answer)
        for way, sound in zip(ways, before, strict=True):
            view = scene.view(**way)
            assert view.nodes[0] == sound.nodes[0]
            total, own = view.totals.use, view.nodes[0].use
            if not way:
                assert total.memory_mib.used >= own.memory_mib.used
                assert total.core_percent.used >= own.core_percent.used
            lines = *terminal.heading(view), *terminal.by_chip(view), *terminal.sections(view, 9)
            assert any(line.text.startswith("n0 ") for line in lines)
            assert json.loads(msgspec.json.encode(cut_sheet(view, Wish(), (), False)))


def test_an_absurd_sample_is_a_gap_and_not_the_days_peak():
    history = History()
    for now, (memory, compute) in enumerate([(2**20, 0.5), (2**84, 2**32 / 100), (-1, -1)]):
        history.add(now, 1, memory, compute)
    assert history.recent(3) == Recent(compute_percent=(50, None, None), memory_mib=(1, None, None))
    assert msgspec.convert(msgspec.to_builtins(history.window()), Window).memory_peak_bytes == 2**20


def with_figure(name, value):
    return json.dumps(SOUND | {"chips": [SOUND["chips"][0] | {"telemetry": {name: value}}]})


BAD_ANSWERS = {
    "vast ratio": (with_figure("utilization_ratio", 1e308), "utilization_ratio"),
    "vast size": (with_figure("memory_used_bytes", 10**400), "memory_used_bytes"),
    "negative": (with_figure("memory_used_bytes", -1), "memory_used_bytes"),
    "long word": (json.dumps(SOUND).replace("ascend", "x" * 9999), "Invalid enum value"),
    "deep": (BOTTOMLESS.decode(), "nested"),
    "large": (json.dumps(SOUND) + " " * LARGEST_ANSWER_BYTES, "larger than 8 MiB"),
    "a page": ("<html>", "not an agent's"),
}


@pytest.fixture(scope="module")
def heard():
    """By node, from a server that passes each answer on as it is."""
    bodies = {name: body for name, (body, _) in BAD_ANSWERS.items()} | {"sound": json.dumps(SOUND)}

    async def answer(request):
        return web.Response(text=bodies[request.path.split("/")[4].partition(":")[0]])

    async def nobody():
        return None

    async def ask():
        async with RawTestServer(answer) as server, aiohttp.ClientSession() as session:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            address = f"http://127.0.0.1:{server.port}"
            api = Api(session, Credentials(server=address, tls=tls, authorization=nobody))
            agents = Agents(api, "kubexpu", 9400)
            await agents.read(bodies, 30)
            return agents.readings()

    return asyncio.run(ask())


@pytest.mark.parametrize("node", BAD_ANSWERS)
def test_a_bad_answer_is_a_silence_that_names_its_cause(heard, node):
    assert heard["sound"].chips[0].tenants[0].pod == "small"
    assert isinstance(heard[node], Silence)
    assert BAD_ANSWERS[node][1] in heard[node].detail
    assert len(heard[node].detail) <= LONGEST_DETAIL
