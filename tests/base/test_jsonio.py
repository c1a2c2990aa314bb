import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshot.base import jsonio, limits
from tests.model.wires.fuzz import seeded

texts = st.text(st.sampled_from('a0.,]"\\\n\x00\x85\u2028北😀\ud83d\ude00'), max_size=5)
numbers = st.integers(-(2**70), 2**70) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)


@seeded
@given(values, st.booleans())
def test_what_is_written_reads_back_and_is_written_alike(value, indent):
    data = jsonio.encode(value, indent=indent)
    read = jsonio.loads(data)

    assert read == json.loads(data) == json.loads(json.dumps(value))
    assert jsonio.encode(read, indent=indent) == data
    assert jsonio.same(read, value)


@seeded
@given(values, st.integers(0, 200), st.binary(max_size=3))
def test_damaged_text_is_refused_or_read_as_the_standard_library_reads_it(value, at, noise):
    data = jsonio.encode(value)
    at %= len(data)
    data = data[:at] + noise + data[at + 1 :]

    try:
        read = jsonio.loads(data)
    except ValueError:
        return
    assert read == json.loads(data)


@seeded
@given(st.lists(values, max_size=4))
def test_each_record_is_one_line(records):
    found = jsonio.numbered_lines(jsonio.lines(records).decode())

    assert [line for _, line in found] == list(map(jsonio.dumps, records))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("18446744073709551616", "18446744073709551617"),
        ("-9223372036854775809", "-9223372036854775810"),
        ("true", "1"),
        ("[0]", "[false]"),
        ('"\\ud83d"', '"\\ufffd"'),
    ],
)
def test_values_that_look_alike_differ(left, right):
    assert not jsonio.same(jsonio.loads(left), jsonio.loads(right))
    assert jsonio.dumps(jsonio.loads(left)) == left


def test_spelling_and_key_order_are_no_difference():
    assert jsonio.same(jsonio.loads('{"a": 1.0, "b": "\\u5317"}'), {"b": "北", "a": 1})
    assert jsonio.same("\ud83d" + "\ude00", "😀")


@pytest.mark.parametrize("text", ["NaN", "[-Infinity]", "1e400", "", "{} {}", '"\udc80', b'"\xff"'])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        jsonio.loads(text)


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 1010, 1_000_000])
def test_nesting_limit(depth):
    deepest = "[" * limits.NESTING + "]" * limits.NESTING
    assert jsonio.dumps(jsonio.map_strings(jsonio.loads(deepest), max)) == deepest

    with pytest.raises(ValueError, match="nested deeper than the limit of 200 levels"):
        jsonio.loads("[" * depth + "]" * depth)
