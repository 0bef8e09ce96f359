"""How each kind of block in the manual is checked. A checker raises if its example is wrong."""

import functools
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import jsonschema
import yaml
from surface.typed import commands_in, our_arguments, parse

from kubexpu.agent.mig.layouts import Layouts
from kubexpu.host.run.share import parse_share
from kubexpu.kube.checking import Accepted, check_file
from kubexpu.limiter import CardLimit, write_slice
from kubexpu.model.chips import Vendor
from kubexpu.monitoring.parts import Part
from kubexpu.sandbox import cards
from kubexpu.vendors.ascend.families import Family
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Profile, load_profile
from tools import values
from tools.source import PACKAGE, ROOT

_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?(.*)\n((?s:.*?))^\1$", re.MULTILINE)
_IN_THE_TREE = re.compile(r"(\./)?(charts|deploy|examples|scripts|tests)/[\w./-]*")
_A_JOB = {
    "completionMode": "Indexed",
    **dict.fromkeys(("completions", "parallelism"), 2),
    "template": {"spec": {"containers": [{"name": "main", "image": "app"}]}},
}


def shell(text):
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    for _, _, body in _HERE_DOCUMENT.findall(text):
        yaml_block(body)
    for words in commands_in(_HERE_DOCUMENT.sub(r"\2", text)):
        for path in filter(_IN_THE_TREE.fullmatch, words):
            assert (ROOT / path).exists(), f"there is no {path}"
        if (arguments := our_arguments(words)) is not None:
            _kubexpu(*parse(arguments))
        elif words[0].startswith("scripts/"):
            _script(*words)
        elif words[0] == "helm":
            _helm(words)


def _kubexpu(path, given):
    """The values that a command checks only once it runs."""
    models = given.get("nodes") if path == "kubexpu sandbox up" else given.get("simulate")
    for model in models.split(",") if models else ():
        cards.server(model)
    if path == "kubexpu run" and given:
        parse_share(*(given[name] for name in ("cards", "memory", "cores", "policy", "priority")))
    if path == "kubexpu monitoring" and given:
        Part(given["part"])


def _script(script, *arguments):
    assert os.access(ROOT / script, os.X_OK)
    source = (ROOT / script).read_text()
    modules = re.findall(r"-m \"?([\w.]+)", source)
    if script == "scripts/bench":
        modules = [f"benchmarks.{arguments[0]}"]
        assert (ROOT / f"benchmarks/{arguments[0]}.py").exists(), "there is no such benchmark"
    elif script == "scripts/demo":
        parse(["demo", *arguments])
        return
    elif script == "scripts/test":  # The rest is pytest's.
        return
    for path in (ROOT / each.replace(".", "/") for each in modules):
        files = (path.with_suffix(".py"), *path.glob("*.py"))
        source += "".join(each.read_text() for each in files if each.exists())
    for flag in (each.partition("=")[0] for each in arguments if each.startswith("--")):
        assert re.search(rf"{flag}\b", source), f"{script} takes no {flag}"


def _helm(words):
    line = " ".join(words)
    for kind, settings in re.findall(r"--set(-\w+)?[ =](\S+)", line):
        pairs = [settings] if kind == "-json" else re.split(r",(?=[\w.\\/\[\]-]+=)", settings)
        for key, _, text in (each.partition("=") for each in pairs):
            listed = re.sub(r"^\{(.*)\}$", r"[\1]", text) if not kind else text
            value = text if kind in ("-string", "-file") or not text else yaml.safe_load(listed)
            for name in reversed(re.split(r"(?<!\\)\.", key)):
                name, indexed, _ = name.replace("\\", "").partition("[")
                value = {name: [value] if indexed else value}
            _chart_values(value, typed="$" not in text)


def _chart_values(given, typed=True):
    for error in jsonschema.Draft7Validator(values.schema()).iter_errors(given):
        if error.validator == "required":  # Helm adds the defaults first.
            continue
        assert not typed and error.validator != "additionalProperties", error.message  # noqa: PT018
    for text in given.get("profiles", {}).values():
        if "\n" in text:
            toml_block(text)


def console(text):
    commands = re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.MULTILINE)
    assert commands, "a console block shows what was typed, after a $"
    shell("\n".join(commands))
    if printed := re.sub(r"^\$ (.*\\\n)*.*\n", "", text, flags=re.MULTILINE).strip():
        _assert_worded_as_in_the_source(printed)


def yaml_block(text):
    for document in yaml.safe_load_all(text):
        if "mig-configs" in document:
            Layouts({"example": text.encode()})
        elif "kind" in document or "spec" in document:
            _manifest(document)
        else:
            _chart_values(document)


def _manifest(document):
    """A page may show only the fields that it is about: of a Job, or else of a PodGroup."""
    if document.get("kind") == "Job" and "apiVersion" not in document:
        document = {"apiVersion": "batch/v1", "spec": _A_JOB} | document
    document = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup"} | document
    for each in check_file(io.BytesIO(json.dumps(document).encode())):
        assert isinstance(each, Accepted) or not each.refused, each.message
    for definition in yaml.safe_load((PACKAGE / "kube/definitions.yaml").read_text()):
        spec, (version,) = definition["spec"], definition["spec"]["versions"]
        kind = (f"{spec['group']}/{version['name']}", spec["names"]["kind"])
        if kind == (document["apiVersion"], document["kind"]):
            schema = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
            jsonschema.validate(document["spec"], schema | {"additionalProperties": False})


def toml_block(text):
    """A profile, or some rows of one; or else a runtime's configuration."""
    if not tomllib.loads(text).keys() & {"format", "family", "server", "template", "fault"}:
        assert tomllib.loads(text).keys() & {"plugins", "version", "crio"}, "whose file is it?"
        return
    heading = "" if "format" in tomllib.loads(text) else "format = 1\n"
    heading += '[[server]]\nname = "example"\n' if text.startswith("[server.") else ""
    file = ProfileFile("the example", (heading + text).encode())
    load_profile(HostFiles(ROOT / "docs"), Vendor.ASCEND, Profile[Family], file)


def json_block(text):
    if isinstance(document := json.loads(text), dict) and "kind" in document:
        _manifest(document)


def python(text):
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run([sys.executable, "-c", text], cwd=directory, check=True)


def plain(text):
    """What a program prints or writes, or the simulated tools' synopsis."""
    if text.startswith("kubexpu-limits"):
        _limits(text)
    elif text.startswith("npu-smi"):
        tools = "".join(path.read_text() for path in (ROOT / "native/simcard").rglob("*.c"))
        words = re.findall(r"(?<![\w-])-{0,2}[a-zL][\w-]*", text)
        assert [each for each in words if each not in tools] == []
    else:
        _assert_worded_as_in_the_source(text)


def _limits(text):
    fields = dict(re.findall(r"(\w+)[ =]([\w-]+)(?=\s)", text.replace("card ", "")))
    figures = {name: int(fields[name]) for name in ("index", "memory_mib", "core_percent")}
    with tempfile.TemporaryDirectory() as parent:
        (directory := Path(parent, fields["tenant"])).mkdir()
        write_slice(
            directory, Vendor(fields["vendor"]), [CardLimit(uuid=fields["uuid"], **figures)]
        )
        assert (directory / "limits").read_text() == text


def _words(text):
    return re.findall(r"[a-z]+", text.lower())


@functools.cache
def _phrases():
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.toml"), *(ROOT / "charts").rglob("*.txt")]
    files += [*(ROOT / "native/runtime").glob("*.c"), *(ROOT / "release").glob("*.py")]
    return f" {' '.join(_words(' '.join(path.read_text() for path in files)))} "


def _assert_worded_as_in_the_source(text):
    """Names and figures vary, so each run of six plain words must have three that the code has."""
    for run in re.findall(r"(?:\b[A-Za-z]+,? ){5,}[a-z]+\b", text):
        words = _words(run)
        triples = (" ".join(words[start : start + 3]) for start in range(len(words) - 2))
        assert any(f" {each} " in _phrases() for each in triples), f"nothing prints '{run}'"


CHECKERS = {
    **dict.fromkeys(("sh", "bash"), shell),
    **dict.fromkeys(("", "text"), plain),
    "console": console,
    "yaml": yaml_block,
    "toml": toml_block,
    "json": json_block,
    "python": python,
}
