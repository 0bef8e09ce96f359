"""Where a table goes, by what a pod mounts."""

import asyncio
import threading
from unittest.mock import AsyncMock

import pytest
from cluster.harness import ASCEND, container, pod

from kubexpu.agent import tables
from kubexpu.agent.grants import read_local_pod
from kubexpu.agent.table_places import write_below
from kubexpu.kube.gangs import rank_annotation
from kubexpu.model.gangs import Rank
from kubexpu.model.rank_table import TABLE_DIRECTORY as USUAL

HOST, NFS = {"hostPath": {"path": "/data"}}, {"nfs": {"path": "/data"}}
RINGS = {"configMap": {"name": "rings-config-train"}}
SCRATCH = "pods/u/volumes/kubernetes.io~empty-dir/v/"


def local(volume=None, path=USUAL, *, name="v", of=2, owner=("Job", "train"), marks=(), **mount):
    mounts = [{"name": name, "mountPath": path, **mount}] if volume else []
    item = pod(
        "p",
        container({ASCEND: 8}, volumeMounts=mounts),
        volumes=[{"name": name, **volume}] if volume else [],
        labels=dict(marks),
        annotations={"scheduling.k8s.io/group-name": "group"}
        | rank_annotation("u", Rank(number=0, of=of)),
    )
    owners = [{"kind": owner[0], "name": owner[1], "controller": True}]
    item["metadata"] |= {
        "uid": "u",
        "namespace": "n",
        "creationTimestamp": "",
        "ownerReferences": owners,
    }
    return read_local_pod(item)


PLACES = {
    "nothing": (local(), [USUAL], []),
    "a host's directory": (local(HOST, f"{USUAL}/"), [], ["/data/"]),
    "a part of one": (local(HOST, subPath="a"), [], ["/data/a"]),
    "an emptyDir": (local({"emptyDir": {}}), [], [SCRATCH]),
    "by the volume's name": (local(HOST, "/t", name="ranktable"), [USUAL], ["/data/"]),
    "an unrelated volume": (local(HOST, "/t"), [USUAL], []),
    "read-only": (local(HOST, readOnly=True), [USUAL], []),
    "a part that variables name": (local(HOST, subPathExpr="$(X)"), [USUAL], []),
    "NFS": (local(NFS), [USUAL], []),
    "its ConfigMap": (local(RINGS), [], []),
    "its ConfigMap, too small": (local(RINGS, of=1024), [USUAL], []),
    "a table of its own making": (local({"configMap": {"name": "x"}}, of=1024), [], []),
    "a single file": (local(HOST, f"{USUAL}/hccl.json"), [], []),
    "a parent": (local(HOST, "/user"), [USUAL], []),
    "a read-only parent": (local(HOST, "/user", readOnly=True), [], []),
    "Ascend Operator's": (local(HOST, owner=("AscendJob", "train")), [], []),
}


@pytest.mark.parametrize(("found", "mounted", "written"), PLACES.values(), ids=PLACES)
def test_a_pod_that_mounts(found, mounted, written):
    assert found.table.mounts == {"main": tuple(mounted)}
    assert [each.path for each in found.table.directories] == written


CONFIG_MAPS = [
    (local(RINGS), "train", True),
    (local(), "train", False),
    (local(RINGS, owner=("ReplicaSet", "train-5d8f")), "train", True),
    (local(RINGS, owner=("Job", "x"), marks={"volcano.sh/job-name": "train"}), "train", True),
    (local({"configMap": {"name": "rings-config-group"}}), "group", True),
    (local(RINGS, owner=("Job", "train-eval")), "train-eval", False),
    (local(owner=("Job", "x/../../secrets/y")), "group", False),
    (local(RINGS, owner=("AscendJob", "train")), None, False),
]


@pytest.mark.parametrize(("found", "job", "mounted"), CONFIG_MAPS)
def test_only_the_jobs_own_config_map_is_named(found, job, mounted):
    launch = found.pod.launch
    assert (launch.rings_config, launch.mounts_rings_config) == (
        job and f"rings-config-{job}",
        mounted,
    )


@pytest.mark.parametrize("path", ["/link", "/link/inner", "/own/../elsewhere", "/file", "/a\0b"])
def test_no_link_is_followed_on_the_way(tmp_path, path):
    (tmp_path / "elsewhere/inner").mkdir(parents=True)
    (tmp_path / "own").mkdir()
    (tmp_path / "link").symlink_to("elsewhere")
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"Not a directory|has \.\."):
        write_below(tmp_path, path, b"table")
    assert not list(tmp_path.rglob("hccl.json"))


def test_a_link_in_the_tables_place_is_replaced_and_an_open_file_stays_whole(tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "hccl.json").symlink_to("precious")
    write_below(tmp_path, "", b"first")
    with (tmp_path / "hccl.json").open() as reader:
        write_below(tmp_path, "", b"second")
        assert reader.read() == "first"
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {
        "precious": "kept",
        "hccl.json": "second",
    }


def test_a_directory_that_hangs_is_written_to_once_at_a_time(tmp_path, monkeypatch):
    woken, tries = threading.Event(), []

    class Hung:
        def __fspath__(self):
            tries.append(self)
            woken.wait(10)
            return str(tmp_path)

    async def write_thrice():
        keeper, place = tables.TableKeeper(AsyncMock(), None, {}, None, None), (Hung(), "")
        for text in (b"first", b"second", b"third"):
            await keeper._write(local().pod, place, text)

    monkeypatch.setattr(tables, "PATIENCE_SECONDS", 0.1)
    asyncio.run(write_thrice())
    woken.set()
    assert len(tries) == 1
