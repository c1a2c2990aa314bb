import copy
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapshot.base import jsonio
from snapshot.base.failure import FailureKind
from snapshot.formats import diff, excerpt

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SNAPSHOT_FUZZ_EXAMPLES", 150)),
)
# Few and alike, so that two sides often differ only in what alignment disregards.
SCALARS = [None, True, False, 0, 1, 1.5, 2**64, 2**64 + 1, "", "1", "\ud83d", "{{id:1}}", "{{id:2}}"]
KEYS = st.sampled_from(["id", "turn", "name", "description", "sourceEventSeqs", ""])
VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def sides(draw):
    members = st.sampled_from(draw(st.lists(VALUES, min_size=1, max_size=3)))
    left = draw(st.lists(members, max_size=5))
    return left, copy.deepcopy(draw(st.permutations(left) | st.lists(members, max_size=5)))


def kind(record):
    return record["type"] if isinstance(record, dict) and "type" in record else type(record).__name__


@pytest.mark.parametrize("aligned", [4_000_000, 0])
@SEEDED
@given(sides())
def test_there_are_no_places_exactly_when_the_sides_are_equal(aligned, pair):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diff, "_ALIGNED", aligned)
        for places in (diff.records(*pair, kind), list(diff.leaves(*pair))):
            assert (not places) == jsonio.same(*pair)
            assert not places or str(excerpt.describe(places))


@SEEDED
@given(st.text("ab\n\r", max_size=8), st.text("ab\n\r", max_size=8))
def test_texts_have_no_places_exactly_when_they_are_equal(old, new):
    assert (not diff.text(old, new, "text")) == (old == new)


@pytest.mark.parametrize(("old", "new"), [(1, True), (0, None), ("1", 1), (2**64, 2**64 + 1), ([], {})])
def test_values_that_look_alike_are_shown_to_differ(old, new):
    divergence = excerpt.describe(list(diff.leaves({"a": old}, {"a": new}))).shown[0]
    assert divergence.expected != divergence.actual


def numbered(texts):
    return [
        {"type": "note", "text": text, "id": f"{{{{message:{n + 1}}}}}", "step": n, "sourceEventSeqs": [n]}
        for n, text in enumerate(texts)
    ]


def test_an_inserted_event_does_not_make_later_ones_differ():
    places = diff.records(numbered("abcde"), numbered("aXbcYe"), kind)
    assert [(str(place.where), place.position) for place in places] == [("note #2", 1), ("note #5: text", 3)]


def test_a_changed_number_shows_when_nothing_explains_it():
    events = numbered("abc")
    events[2]["id"] = events[0]["id"]
    assert [str(place.where) for place in diff.records(numbered("abc"), events, kind)] == ["note #3: id"]


def test_a_moved_event_is_one_place():
    [place] = diff.records(numbered("abcd"), numbered("bcda"), kind)
    assert (str(place.where), *place[1:3]) == ("note #1: order", "number 1", "number 4, after note #3")


def test_a_change_deep_in_a_long_text_stays_in_view():
    old = "word " * 5000
    [found] = excerpt.failures(FailureKind.LOG, "", list(diff.leaves(old + "red", old + "blue", "text")))
    assert found.divergence.actual.endswith("word blue")
    assert len(found.diff) < 5000
