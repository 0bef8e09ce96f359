"""Memory that graphs own, which the driver takes only when they are uploaded or launched."""

import pytest
from limiter.harness import MIB, OUT, packed
from limiter.test_cuda import LIMIT, ON_DEVICE, uncharged_mib

ALLOCATION = ("iiii72xQQQQ", 1, 0, ON_DEVICE, 0, 0, 0, 256 * MIB, 0)
ANY_NODE = packed(f"i12x{ALLOCATION[0]}120x", 10, *ALLOCATION[1:])
UPLOAD = packed("Q24x", 2)


def captured(puppet, stream, *sizes_mib):
    """A graph that allocates and frees each size in turn."""
    puppet.must("cuStreamBeginCapture_v2", stream, 0)
    for mib in sizes_mib:
        puppet.must(
            "cuMemFreeAsync", puppet.must("cuMemAllocAsync", OUT, mib * MIB, stream), stream
        )
    return puppet.must("cuStreamEndCapture", stream, OUT)


def instance(puppet, graph):
    executable = puppet.must("cuGraphInstantiateWithFlags", OUT, graph, 0)
    puppet.must("cuGraphDestroy", graph)
    return executable


def test_a_graphs_memory_is_refused_at_capture_and_the_capture_survives(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    stream = puppet.must("cuStreamCreate", OUT, 0)
    puppet.must("cuStreamBeginCapture_v2", stream, 0)
    code, held = puppet.fill("cuMemAllocAsync", OUT, 128 * MIB, stream)
    for each in held:
        puppet.must("cuMemFreeAsync", each, stream)
    graph = puppet.must("cuStreamEndCapture", stream, OUT)
    puppet.must("cuGraphLaunch", puppet.must("cuGraphInstantiateWithFlags", OUT, graph, 0), stream)
    puppet.must("cuStreamSynchronize", stream)

    assert code == 2
    assert LIMIT - 128 < nvidia.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, nvidia) == 0
    puppet.must("cuDeviceGraphMemTrim", 0)
    assert uncharged_mib(puppet, nvidia) == 0


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("cuGraphAddMemAllocNode", (0, 0, packed(*ALLOCATION))),
        ("cuGraphAddNode", (0, 0, ANY_NODE)),
        ("cuGraphAddNode_v2", (0, 0, 0, ANY_NODE)),
        ("cuGraphAddNode_v3", (0, 0, 0, ANY_NODE)),
    ],
)
def test_a_node_past_the_limit_is_refused(nvidia, function, arguments):
    puppet = nvidia.slice(LIMIT).puppet()
    graph = puppet.must("cuGraphCreate", OUT, 0)
    code, nodes = puppet.fill(function, OUT, graph, *arguments)
    assert (code, len(nodes)) == (2, 2)

    puppet.must("cuGraphUpload", instance(puppet, graph), 0)
    assert 512 < nvidia.used_mib() <= LIMIT
    assert uncharged_mib(puppet, nvidia) == 0


def test_graphs_that_reuse_memory_need_only_their_peak(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    stream = puppet.must("cuStreamCreate", OUT, 0)
    graphs = [instance(puppet, captured(puppet, stream, 500, 400, 500)) for _ in range(3)]
    assert uncharged_mib(puppet, nvidia) == 0
    for graph in graphs * 2:
        puppet.must("cuGraphLaunch", graph, stream)
        assert uncharged_mib(puppet, nvidia) == 0

    puppet.fill("cuMemAlloc_v2", OUT, 2 * MIB)
    puppet.must("cuGraphLaunch", graphs[0], stream)
    assert nvidia.peak_mib() == LIMIT


@pytest.mark.parametrize("run", ["cuGraphLaunch", "cuGraphLaunch_ptsz", "cuGraphUpload"])
@pytest.mark.parametrize("before", ["another graph ran", "it ran and was trimmed"])
def test_a_graph_whose_room_has_gone_is_refused_until_there_is_room(nvidia, run, before):
    puppet = nvidia.slice(LIMIT).puppet()
    stream = puppet.must("cuStreamCreate", OUT, 0)
    large, small = (instance(puppet, captured(puppet, stream, mib)) for mib in (512, 1))
    puppet.must("cuGraphLaunch", small if before == "another graph ran" else large, stream)
    puppet.must("cuStreamSynchronize", stream)
    puppet.must("cuDeviceGraphMemTrim", 0)

    in_the_way = puppet.must("cuMemAlloc_v2", OUT, 512 * MIB)
    assert puppet.call(run, large, stream) == [2]
    puppet.must("cuMemFree_v2", in_the_way)
    puppet.must(run, large, stream)
    assert 512 < nvidia.used_mib() <= nvidia.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, nvidia) == 0


def test_an_instantiation_that_uploads_needs_the_room_at_once(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    graph = captured(puppet, puppet.must("cuStreamCreate", OUT, 0), 512)
    in_the_way = puppet.must("cuMemAlloc_v2", OUT, 512 * MIB)
    assert puppet.call("cuGraphInstantiateWithParams", OUT, graph, UPLOAD)[0] == 2
    puppet.must("cuMemFree_v2", in_the_way)
    puppet.must("cuGraphInstantiateWithParams", OUT, graph, UPLOAD)
    assert 512 < nvidia.used_mib() <= nvidia.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, nvidia) == 0


def test_a_parent_needs_the_room_of_the_children_that_were_moved_into_it(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    stream = puppet.must("cuStreamCreate", OUT, 0)
    graph = captured(puppet, stream, 512, 512)
    for _ in range(2):
        child, graph = graph, puppet.must("cuGraphCreate", OUT, 0)
        puppet.must("cuGraphAddNode_v2", OUT, graph, 0, 0, 0, packed("i12xQi228x", 4, child, 1))
    executable = instance(puppet, graph)

    in_the_way = puppet.must("cuMemAlloc_v2", OUT, 512 * MIB)
    assert puppet.call("cuGraphLaunch", executable, stream) == [2]
    puppet.must("cuMemFree_v2", in_the_way)
    puppet.must("cuGraphLaunch", executable, stream)
    assert 512 < nvidia.used_mib() <= nvidia.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, nvidia) == 0
