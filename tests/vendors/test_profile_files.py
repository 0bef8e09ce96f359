"""An operator's profile is read however it was saved, or refused by line."""

import tomllib
from importlib import resources

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from kubexpu.model.chips import Vendor
from kubexpu.vendors.ascend.families import Family
from kubexpu.vendors.faults import FaultTable, Symptom
from kubexpu.vendors.profile_file import ProfileError, ProfileFile
from kubexpu.vendors.profiles import Profile, Row, load_profile
from kubexpu.vendors.toml_lines import lines_of

GOOD = """\
format = 1  # [[server]] in a comment

[[server]]
name = '''
[[server]]'''

[[family]]
name = "ours"
resource = "huawei.com/Ascend910"
reserve_mib = 1024
kinds = [
    "Ascend910",
    "Ascend$chip_name",
]

[[server]]
name = "islands"
when = [
    { family = "910b" },
    { chip_name = '910B\\d', min_chips = 5 },
]
[server.topology]
group_size = 4
counts = [1, 2, 4, 8]
[server.labels]
plain = "x"
"example.com/chip" = "$chip_name"

[[template]]
name = "vir02"
ai_cores = 2
suffix = "2c"

[[fault]]
code = "0x80e20207"
effect = "outage"
"""


def load(host, content, vendor=Vendor.ASCEND):
    content = content.encode() if isinstance(content, str) else content
    shape = Profile[Family if vendor is Vendor.ASCEND else Row]
    return load_profile(host, vendor, shape, ProfileFile("ours.toml", content))


@pytest.mark.parametrize(
    ("good", "bad", "line", "cause"),
    [
        ("format = 1", "format = 2", 1, "format: 2 is not known; write 1"),
        ("format = 1", "", 1, "missing the field `format`"),
        ("[[family]]", "[[family]", 7, "not valid TOML"),
        ("[[family]]", "[family]", 7, "family: expected `array`, got `table`"),
        ("[[template]]", "[[templates]]", 29, "no such field; did you mean template?"),
        ('"ours"', "\u201cours\u201d", 8, "left double quotation mark"),
        ('"outage"', '"outage', 36, "not valid TOML"),
        ('"outage"', '"fatal"', 36, """'fatal' is not known; write "outage" or "network" or"""),
        ("group_size = 4", 'modes = [{ name = "m", split = "all" }]', 23, 'write "even" or'),
        ("= 1024", '= 1024\nmemory = ["HBM"]', 11, 'write "ddr" or "hbm"'),
        ('"islands"', '""', 17, "server.name: expected `str` of length >= 1"),
        (GOOD, "", 1, "missing the field `format`"),
        ("reserve_mib = 1024\n", "", 7, "missing the field `reserve_mib`"),
        ("= 1024", '= "1024"', 10, "family.reserve_mib: expected `int`, got `str`"),
        ("huawei.com/Ascend910", "Ascend910", 9, "is no resource name"),
        ("huawei.com/Ascend910", "huawei.com/vnpu-number", 9, "is taken"),
        ("Ascend$chip_name", "Ascend$name", 13, "only these after a $: chip_name"),
        ("910B\\d", "910B(", 20, "is not a regular expression"),
        ("910B\\d", "9{99999999999999999999}", 20, "is not a regular expression"),
        ("min_chips", "min_chip", 20, "did you mean min_chips?"),
        ("counts", "count", 24, "server.topology.count: there is no such field"),
        ("group_size = 4", "group_size = -4", 23, "topology.group_size: group_size is -4"),
        ("[1, 2, 4, 8]", "[0, 2]", 24, "server.topology.counts"),
        ("group_size = 4", "\naligned = true", 24, "need a group_size"),
        ("group_size = 4", 'modes = [\n{ name = "m", count = [1] }]', 24, "did you mean counts?"),
        ("[1, 2, 4, 8]", "[1,\n2.5]", 25, "expected `int`, got `float`"),
        ('"$chip_name"\n', "true\n", 27, "expected `str`, got `bool`"),
        ('"$chip_name"\n', '"$product"\n', 27, "only these after a $"),
        ("example.com/chip", "example.com/a b", 27, "no label key"),
        ("ai_cores = 2", "ai_cores = 0", 31, "expected `int` >= 1"),
        ('"2c"', '"2 cores"', 32, "the end of a resource name"),
        ('"0x80e20207"', "81078603", 35, "8 hexadecimal digits as text"),
        ("= 1024", "= " + "[" * 5000, 10, "nested more than 16 deep"),
        ("reserve_mib", "a." * 400 + "a", 10, "nested more than 16 deep"),
        ("= 1024", "= " + "1" * 5000, 10, "over 1000 characters"),
        ("[[fault]]", "#" * 200_000, 34, "limit of 128 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_refused_with_its_line(host, good, bad, line, cause):
    assert GOOD.count(good) == 1
    with pytest.raises(ProfileError) as refusal:
        load(host, GOOD.replace(good, bad))
    assert str(refusal.value).startswith(f"ours.toml is not a valid hardware profile: line {line}:")
    assert cause in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_file_from_any_editor_reads_the_same_with_the_same_lines(host, encoding, end):
    saved = GOOD.replace("\n", end)
    assert load(host, saved.encode(encoding)) == load(host, GOOD)
    with pytest.raises(ProfileError, match="line 31:"):
        load(host, saved.replace("ai_cores = 2", "ai_cores = 0").encode(encoding))


def test_text_that_is_not_unicode_is_refused_with_its_line(host):
    with pytest.raises(ProfileError, match=r"line 2: .*save the file as UTF-8"):
        load(host, "format = 1\n# 昇腾\n".encode("gbk"))


def test_the_config_map_comes_before_the_host_and_that_before_the_built_in_rows(host, put):
    put("/etc/kubexpu/profiles/ascend.toml", 'format = 1\n[[server]]\nname = "on-host"')
    names = [row.name for row in load(host, GOOD).server]
    assert names[1:3] == ["islands", "on-host"]
    assert names[-1] == "generic"
    assert load(host, "format = 1").server[0].name == "on-host"


def test_an_operators_verdict_on_a_code_keeps_its_meaning(host):
    diagnosis = FaultTable(load(host, GOOD).fault).diagnose(Symptom("80E20207"))
    assert (diagnosis.effect, diagnosis.meaning) == ("outage", "non-fatal overheating")
    xids = load(host, 'format = 1\nfault = [{ code = 48, effect = "warning" }]', Vendor.NVIDIA)
    assert FaultTable(xids.fault).diagnose(Symptom("Xid 48")).effect == "warning"


@pytest.mark.parametrize("vendor", Vendor)
def test_the_built_in_rows_pass_the_checks_that_an_operators_must(host, vendor):
    built_in = load(host, "format = 1", vendor)
    for entry in resources.files(f"kubexpu.vendors.{vendor}").iterdir():
        if entry.name.endswith(".toml"):
            assert set(load(host, entry.read_bytes(), vendor).fault) == set(built_in.fault)


@given(st.integers(0, len(GOOD)), st.integers(0, 9), st.text("[]{}=,.\"'#\n\\ a1$(", max_size=4))
def test_any_slip_is_read_or_refused_with_a_line_of_the_file(start, length, typed):
    text = GOOD[:start] + typed + GOOD[start + length :]
    try:
        ProfileFile("ours.toml", text.encode()).read(Profile[Family])
    except ProfileError as error:
        assert 1 <= error.line <= text.count("\n") + 1  # noqa: PT017


_names = st.text("ab.#[ \"'=", min_size=1, max_size=3)
_values = st.recursive(
    st.just(1) | st.text("a#]\n\"'\\", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_names, inner, max_size=3),
    max_leaves=10,
)


@given(st.dictionaries(_names, _values, max_size=4))
def test_every_value_of_any_document_has_its_line(document):
    text = tomlkit.dumps(document)

    def places(value, keys):
        yield keys
        if isinstance(value, dict | list):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from places(each, (*keys, key))

    assert set(lines_of(text)) == set(places(tomllib.loads(text), ())) - {()}
