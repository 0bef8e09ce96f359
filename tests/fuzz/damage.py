"""Sound inputs with a few things wrong, which reach further into a reader than noise does."""

import copy
import json

from hypothesis import strategies as st

ODD_TEXTS = [
    *("", " ", "0", "-1", "1.5", "1e99", "9" * 30, "\u00b2", "\u0663", "nan", "true", "all", "\0"),
    *("a,b", "{}", "[]", "null", "$", "(", "\u6607\u817e", "x" * 400, "[" * 2000),
    '{"x":' * 2000,
]
ODD_VALUES = [
    *(None, True, 0, -1, 1, 3, 2**31, 2**63, 10**30, 0.5, 1e300),
    *([], [None], [[]], [{}], [1], ["a"], {}, {"a": None}, {"a": 1}, {"a": {}}, *ODD_TEXTS),
]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4)
    ),
    max_leaves=12,
)
_GONE = object()


def slips(text, words):
    """The text, or the bytes, with up to four pieces replaced by the words."""

    def apply(edits):
        result = text
        for start, length, word in edits:
            result = result[:start] + word + result[start + length :]
        return result

    starts = st.sampled_from(range(len(text) + 1))
    edit = st.tuples(
        starts, st.sampled_from([0, 0, 1, 2, 5, 20]), st.sampled_from([text[:0], *words])
    )
    return st.lists(edit, min_size=1, max_size=4).map(apply)


def misshapen(document, values=ODD_VALUES):
    """The document with up to three values replaced or removed, at any depth."""

    def apply(edits):
        result = json.loads(json.dumps(document))  # Unlike deepcopy, it shares no part.
        # The deepest and the last first, so that each place is still there.
        for number, value in sorted(dict(edits).items(), reverse=True):
            *way, key = places[number]
            holder = result
            for step in way:
                holder = holder[step]
            if value is _GONE:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(value)
        return result

    places = list(_places(document, ()))
    edit = st.tuples(st.sampled_from(range(len(places))), st.sampled_from([_GONE, *values]))
    return st.lists(edit, min_size=1, max_size=3).map(apply)


def _places(value, keys):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*keys, key)
            yield from _places(child, (*keys, key))
