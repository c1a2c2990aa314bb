import pytest

from snapshot.base.errors import FormatError
from snapshot.formats import names
from snapshot.formats.names import FixtureName


@pytest.mark.parametrize(
    ("name", "role", "generation"),
    [
        ("session.jsonl", 0, 0),
        ("session.v3.jsonl", 0, 3),
        ("session.2.jsonl", 2, 0),
        ("session.10.v12.jsonl", 10, 12),
    ],
)
def test_a_name_gives_role_and_generation_and_back(name, role, generation):
    assert names.parse(name) == (role, generation)
    assert str(FixtureName(role, generation)) == name


@pytest.mark.parametrize(
    "middle", [".0", ".v0", ".01", ".v01", ".V2", "-old", ".v2.1", ".", ".١", ".1\n", "s"]
)
def test_a_name_that_breaks_the_grammar_is_refused(middle):
    with pytest.raises(FormatError) as caught:
        names.parse(f"session{middle}.jsonl")
    assert caught.value.message == f"invalid session fixture name: session{middle}.jsonl"


@pytest.mark.parametrize("name", ["session.json", "session.jsonl.bak", "my-session.jsonl", "input.json"])
def test_other_names_are_ignored(name):
    assert names.parse(name) is None


def test_each_role_is_selected_at_its_numerically_highest_generation():
    files = ["session.2.jsonl", "session.v10.jsonl", "session.v9.jsonl", "session.1.v3.jsonl", "notes.md"]
    selected = names.select([*files, "session.1.jsonl"])
    assert list(map(str, selected)) == ["session.v10.jsonl", "session.1.v3.jsonl", "session.2.jsonl"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["session.v2.jsonl"] * 2, "duplicate session fixture generation: session.v2.jsonl"),
        ([], "missing parent session fixture"),
        (["session.1.jsonl"], "missing parent session fixture"),
        (
            ["session.jsonl", "session.2.v3.jsonl"],
            "session fixture roles must be contiguous: expected index 1, found session.2.v3.jsonl",
        ),
    ],
)
def test_a_faulty_inventory_is_refused(files, message):
    with pytest.raises(FormatError) as caught:
        names.select(files)
    assert caught.value.message == message
