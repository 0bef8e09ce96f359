import json
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from kubexpu.cli.main import app
from kubexpu.model.dialects import rewrite

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: demo
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: 2
        nvidia.com/gpumem: 3000
"""
HALF = POD.replace("gpu: 2", "gpu: 0.5")
JSON = json.dumps(yaml.safe_load(POD), indent="\t")


def check(*arguments, stdin=None):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], stdin, catch_exceptions=False)


def asked(result):
    fields = ("vendor", "cards", "memory_mib", "core_percent")
    return [tuple(row[field] for field in fields) for row in json.loads(result.stdout)]


def test_json_has_one_object_for_each_container_with_cards():
    result = check("--json", "-", stdin=POD + "  - name: log\n")
    assert (result.exit_code, result.stderr) == (0, "")
    assert json.loads(result.stdout) == [
        {
            "file": "<stdin>",
            "object": "Pod/demo",
            "path": "spec",
            "container": "main",
            "role": "app",
            "vendor": "nvidia",
            "kind": None,
            "cards": 2,
            "memory_mib": 3000,
            "memory_percent": None,
            "core_percent": 0,
            "time_sliced": False,
            "partition": None,
        }
    ]


READABLE = {
    "Notepad's UTF-8": (POD.replace("\n", "\r\n").encode("utf-8-sig"), 1),
    "PowerShell's UTF-16": (JSON.replace("\n", "\r\n").encode("utf-16"), 1),
    "UTF-16 with no mark": (POD.encode("utf-16-be"), 1),
    "empty documents": (f"---\n# nothing\n---\n{POD}---\n{POD}---\n", 2),
    "joined with their marks": (f"\ufeff{POD}\ufeff---\n{POD}", 2),
    "JSON values in a row": (JSON + JSON, 2),
    "JSON values as YAML documents": (f"{JSON}\n---\n{JSON}", 2),
    "JSON's own escapes": (JSON.replace("/", r"\/").replace("demo", r"\ud83d\ude00"), 1),
    "a JSON array": (f"[{JSON}, {JSON}]", 2),
    "a List": (f'{{"kind": "List", "items": [{JSON}]}}', 1),
    "what only looks like a date": (POD.replace("demo", "2024-13-45"), 1),
    "a merge that is overridden": (
        "base: &base {nvidia.com/gpu: 1}\n" + POD.replace("limits:", "limits:\n        <<: *base"),
        1,
    ),
}


@pytest.mark.parametrize("name", READABLE)
def test_files_are_read_however_they_were_saved(name):
    content, pods = READABLE[name]
    result = check("--json", "-", stdin=content)
    assert (result.exit_code, result.stderr) == (0, "")
    assert asked(result) == [("nvidia", 2, 3000, 0)] * pods


def aliases(levels, entry):
    return "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{entry.format(f'*a{n}')}]\n" for n in range(levels)
    )


REFUSED = {
    "half a card": (HALF, ':10: Pod/demo: container "main": nvidia.com/gpu is 0.5, .*; for part'),
    "in a later JSON value": (
        '{"kind": "Service"}\n' + JSON.replace("3000", '"16Gi"'),
        ":15: Pod/demo: .*write 16384",
    ),
    "in a List": (
        yaml.safe_dump({"kind": "List", "items": [{"kind": "Secret"}, yaml.safe_load(HALF)]}),
        ":12: Pod/demo: ",
    ),
    "in the metadata": (
        POD.replace("spec:", "  annotations:\n    gpu-fraction: '0.5'\nspec:"),
        ":6: Pod/demo: KAI's annotation",
    ),
    "no dash": (POD.replace("- name", "  name"), ":6: Pod/demo: containers is not a list"),
    "no container": (POD.replace("containers", "container"), ":10: .* is in no pod's container"),
    "a key twice": (POD + "        nvidia.com/gpu: 1\n", ":12: the key 'nvidia.com/gpu' is given"),
    "a JSON key twice": (JSON.replace("gpumem", "gpu"), ":14: the key 'nvidia.com/gpu' is given"),
    "no separator": (POD + POD, ":12: the key 'apiVersion' .* put `---` between"),
    "a tab": (POD.replace("  name", "\tname"), ":4: .*indented with a tab"),
    "false indentation": (POD.replace("  name", "\xa0\xa0name"), r":4: the line has U\+00A0"),
    "a false space": (POD.replace(": v1", ":\xa0v1"), r":1: the line has U\+00A0"),
    "a fence": (f"```yaml\n{POD}```\n", ":1: .*Markdown fence"),
    "a template": (POD.replace("demo", "{{ .Release.Name }}"), ":4: .*helm template"),
    "broken JSON": (JSON.replace("3000", "3000,"), ":1[45]: not valid JSON"),
    "a comment above JSON": (f"// mine\n{JSON}", ":1: not valid JSON.*no comments"),
    "GBK": (f"{POD}# 显存\n".encode("gbk"), ":12: .*save the file as UTF-8"),
    "a control character": (POD.replace("demo", "\x1b"), r":4: .*U\+001B"),
    "prose": ("Dear reader\n", ":1: this is not a Kubernetes object"),
    "nothing": ("", ": the file holds no objects"),
    "a long number": (POD.replace("3000", "9" * 5000), ":11: .*not a quantity"),
    "a long JSON number": (JSON.replace("3000", "9" * 5000), ":14: .*not a quantity"),
    "too large": ("#" * (8 * 2**20 + 1), ": the file is over 8 MiB"),
    "too deep": ("[" * 100_000, ":1: values are nested over 100 deep"),
    "too deep in JSON": ('{"a":' * 101 + "1" + "}" * 101, ":1: values are nested over 100 deep"),
    "far too deep in JSON": ('{"a":' * 100_000, ":1: values are nested over 100 deep"),
    "too deep through aliases": (aliases(200, "{0}"), ":99: values are nested over 100 deep"),
    "a billion laughs": (aliases(40, "{0}, {0}"), r":\d+: the file holds over 500,000 values"),
    "an endless alias": ("a: &a [*a]", r":1: the alias \*a is inside its own anchor"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_says_where_and_why_and_leaves_the_json_whole(name):
    content, message = REFUSED[name]
    result = check("--json", "-", stdin=content)
    assert (result.exit_code, asked(result)) == (1, [])
    assert re.match(f"<stdin>{message}", result.stderr), result.stderr


def test_one_bad_file_or_document_hides_no_other(tmp_path):
    (tmp_path / "mixed.yaml").write_text(f"{HALF}---\na: 1\na: 2\n---\n{POD}---\n[")
    (tmp_path / "good.json").write_text(JSON)
    result = check("--json", *(tmp_path / name for name in ("absent", "mixed.yaml", "good.json")))
    assert result.exit_code == 2
    assert asked(result) == [("nvidia", 2, 3000, 0)] * 2
    places = [Path(line.split(": ")[0]).name for line in result.stderr.splitlines()]
    assert places[:3] == ["absent", "mixed.yaml:10", "mixed.yaml:14"]
    assert len(places) == 4


def test_naming_no_file_is_wrong_use():
    assert check().exit_code == 2


def test_cards_in_a_custom_resources_own_fields_get_a_note():
    result = check("-", stdin="kind: Model\nspec: {resources: {limits: {nvidia.com/gpu: 1}}}")
    assert result.exit_code == 0
    assert "note: Model: nvidia.com/gpu at spec.resources.limits" in result.stderr


@pytest.mark.parametrize("pod", [POD, HALF])
def test_names_stay_text(pod):
    result = check("-", stdin=pod.replace("main", r'"[/bold]\e[2J\n训练"'))
    assert r"[/bold]\x1b[2J\n训练" in result.output


SAMPLES = {
    "deployment-ascend910c-chip-pair": [("ascend", 2, None, 100)],
    "job-nvidia-whole-card": [("nvidia", 1, None, 100)],
    "leaderworkerset-nvidia-8-per-pod": [("nvidia", 8, None, 100)] * 2,
    "pod-ascend310p-memory-slice": [("ascend", 1, 2000, 0)],
    "pod-ascend310p-static-template": [("ascend", 1, 6144, 25)],
    "pod-nvidia-gpumem-gpucores": [("nvidia", 1, 3000, 30)],
    "pod-nvidia-mig-profile": [("nvidia", 1, 20480, 100)],
    "pod-nvidia-two-cards-memory-percentage": [("nvidia", 2, None, 30)],
    "pod-vnpu-soft-slice": [("ascend", 1, 8192, 0)],
    "podgroup-volcano-vgpu-network-topology": [("nvidia", 1, 3000, 50)],
    "pytorchjob-nvidia-kai-queue": [("nvidia", 1, None, 100)] * 2,
    "volcanojob-ascend910-8-cards": [("ascend", 8, None, 100)],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_outside_samples(shared, name):
    result = check("--json", shared / "samples" / "manifests" / f"{name}.yaml")
    assert (result.exit_code, result.stderr, asked(result)) == (0, "", SAMPLES[name])


PAGE = (Path(__file__).parents[2] / "docs/request/requests.md").read_text()


def examples(heading):
    """The rows of the first table under the heading."""
    table = re.search(r"(^\|.*\n)+", PAGE.split(f"## {heading}\n")[1], re.MULTILINE)[0]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


def amounts(cell):
    return yaml.safe_load(f"{{{cell.replace('`', '')}}}")


def pod_with(cell):
    return {"spec": {"containers": [{"name": "main", "resources": {"limits": amounts(cell)}}]}}


def test_the_pages_first_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pod.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert f"$ kubexpu check pod.yaml\n{check('pod.yaml').stdout}```" in PAGE


@pytest.mark.parametrize("row", examples("Dialects"), ids=lambda row: row[0])
def test_the_pages_dialects(row):
    _, limits, *expected = row
    printed = check("-", stdin=json.dumps(pod_with(limits))).stdout.splitlines()[1]
    cards, memory, cores = re.split(" {2,}", printed)[3:]
    assert [cards.split()[0], memory, cores] == expected


@pytest.mark.parametrize(("limits", "gains", "loses"), examples("What the webhook changes"))
def test_the_pages_rewrites(limits, gains, loses):
    changes = rewrite({}, pod_with(limits)["spec"])
    assert {c.resource: c.amount for c in changes} == amounts(gains) | amounts(loses)


@pytest.mark.parametrize(("limits", "fix"), examples("What is refused"))
def test_the_pages_refusals(limits, fix):
    result = check("-", stdin=json.dumps(pod_with(limits)))
    assert result.exit_code == 1
    assert f"; {fix}" in result.stderr
