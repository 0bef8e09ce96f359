import pytest

from kubexpu.errors import KubexpuError
from kubexpu.replay.trace import TraceNode, TracePod, read_nodes, read_pods

NODES = "sn,cpu_milli,memory_mib,gpu,model\nn1,64000,262144,2,T4\nn2,8000,1024,0,\n"
PODS = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos\n"
    "café,12000,16384,1,460,T4|A10|T4,LS\n"
    "b,500,64,0,0,,BE\n"
)
READ = [TracePod("café", 12000, 16384, 1, 460, ("A10", "T4")), TracePod("b", 500, 64, 0, 0)]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "trace.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_nodes_are_read(saved):
    assert read_nodes(saved(NODES)) == [
        TraceNode("n1", 64000, 262144, 2, "T4"),
        TraceNode("n2", 8000, 1024, 0, ""),
    ]


@pytest.mark.parametrize(
    "content",
    [
        PODS,
        PODS.encode("utf-8-sig"),
        PODS.replace(",", "\t").encode("utf-16"),
        PODS.replace("\n", "\r\n"),
        PODS.replace("\n", "\r"),
        PODS.rstrip(),
        "sep=;\n" + PODS.replace(",", ";").replace("460", "460,00"),
        "Pods, as of March\n\n" + PODS + ",,,,,,\n\n",
        PODS.replace(",", " , ").replace("name", "Name").replace("num_gpu", "NUM GPU"),
        PODS.replace("460", "460.0"),
        PODS.replace("12000", "1.2000E+04").replace("500", "5e+02"),
        PODS.replace("T4,LS", "T4\0,LS"),
        PODS + "Total,12500,16448,1,460,,\n",
        "".join('"' + line.replace(",", '","') + '"\n' for line in PODS.splitlines()),
        "".join(",".join(line.split(",")[::-1]) + "\n" for line in PODS.splitlines()),
    ],
)
def test_pods_read_alike_however_they_were_saved(saved, content):
    assert read_pods(saved(content)) == READ


def test_a_node_may_be_named_total(saved):
    assert read_nodes(saved(NODES.replace("n2", "total")))[-1].name == "total"
    assert len(read_nodes(saved(NODES + "Total,72000,263168,2,\n"))) == 2


def test_five_columns_are_enough(saved):
    content = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,2,8,1000\n"
    assert read_pods(saved(content)) == [TracePod("a", 1, 2, 8, 1000)]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_pods, "", ":1: the header lacks the columns name, cpu_milli"),
        (read_pods, PODS.replace("num_gpu", "gpus"), ":1: the header lacks the column num_gpu"),
        (read_pods, PODS.replace("qos", "name"), ":1: the column name is there twice"),
        (read_pods, PODS.replace("500", "lots"), ":3: cpu_milli is 'lots'; it must be a whole"),
        (read_pods, PODS.replace("500", "-5"), ":3: cpu_milli is '-5'"),
        (read_pods, PODS.replace("500", "nan"), ":3: cpu_milli is 'nan'"),
        (read_pods, PODS.replace("500", ""), ":3: cpu_milli is empty"),
        (read_pods, PODS.replace("500", "9" * 5000), ":3: cpu_milli is '999"),
        (read_pods, PODS.replace("460", "0.46"), ":2: gpu_milli is '0.46'"),
        (read_pods, PODS.replace("460", "4.605e2"), ":2: gpu_milli is '4.605e2'"),
        (read_pods, PODS.replace("460", "1001"), ":2: gpu_milli is '1001'; .* from 0 to 1000"),
        (read_pods, PODS.replace("460", "0"), ":2: num_gpu is 1 and gpu_milli is 0"),
        (read_pods, PODS.replace("12000", "12.000"), ":2: cpu_milli is '12.000'; write it without"),
        (read_pods, PODS.replace("12000", "12,000"), ":2: the header has 7 fields, .* has 8"),
        (read_pods, PODS + "\nc,1,1,1,10", ":5: the header has 7 fields, and this row has 5"),
        (read_pods, PODS.replace("b,500", ",500"), ":3: name is empty"),
        (read_pods, PODS.replace("café", '"café'), ":2: this is not valid CSV"),
        (read_pods, PODS.encode("cp1252"), ":2: this is not Unicode text"),
        (read_nodes, PODS, ":1: the header lacks the columns sn, gpu, model"),
        (read_nodes, NODES.replace("n2", "n1"), ":3: the node 'n1' is also on line 2"),
        (read_nodes, NODES.replace(",2,", ",4096,"), ":2: gpu is '4096'; .* from 0 to 128"),
        (read_nodes, NODES.splitlines()[0], ": there are no nodes"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_trace_is_refused_by_file_and_line(saved, read, content, message):
    with pytest.raises(KubexpuError, match=rf"trace\.csv{message}"):
        read(saved(content))
