"""One declaration gives a key its check, its schema and its reader."""

from collections.abc import Mapping
from typing import Literal

import pytest
from msgspec import Struct, convert

from snapshot.base import shapes
from snapshot.base.keys import NO_DEFAULT, attributes, fields_of, key


class Limit(Struct, frozen=True, rename="camel"):
    most_turns: int = key(3, "How many turns.")


class Settings(Struct, frozen=True, rename="camel"):
    name: str = key(NO_DEFAULT, "Its name.")
    mode: Literal["fast", "slow"] = key("fast", "How it runs.", before="name")
    tags: Mapping[str, tuple[str, ...]] = key({}, "Its tags.")
    host: str = key("", "Where it runs.", at="place.hostName", read=str.lower)
    limit: Limit | None = key(None, "When it stops.")
    line: int = 0


PLACE = shapes.Field(shapes.record(fields_of(Settings, within="place")), "Its place.")
SHAPE = shapes.record(fields_of(Settings, place=PLACE))


def test_the_types_give_the_checks_in_order():
    written = {
        "limit": {"mostTurns": -1},
        "place": {"hostName": 1},
        "tags": {"a": [""]},
        "mode": "slo",
        "line": 1,
    }

    assert [(one.sentence("it"), one.hint) for one in SHAPE.check(written, ())] == [
        ("it has unknown field(s): line", "The fields here are mode, name, tags, place, limit."),
        ("it.mode must be fast or slow", "Did you mean `slow`?"),
        ("it.name must be a non-empty string", "Add `name`. Its name."),
        ("it.tags.a[0] must be a non-empty string", ""),
        ("it.place.hostName must be a non-empty string", "Put the value in quotes."),
        ("it.limit.mostTurns must be a non-negative integer", ""),
    ]


def test_the_schema_has_the_descriptions_and_the_defaults_that_can_be_written():
    properties = SHAPE.schema["properties"]

    assert properties["mode"] == {"description": "How it runs.", "enum": ["fast", "slow"], "default": "fast"}
    assert [name for name, one in properties.items() if "default" in one] == ["mode"]
    assert SHAPE.schema["required"] == ["name"]


def test_a_file_is_read_into_the_attributes():
    written = {"name": "a", "place": {"hostName": "HERE"}, "limit": {}}

    assert convert(attributes(Settings, written), Settings) == Settings("a", "fast", {}, "here", Limit(3))


def test_a_default_is_not_shared_and_a_key_without_one_must_be_given():
    assert Settings("a").tags is not Settings("a").tags
    with pytest.raises(TypeError, match="Its name"):
        Settings()


def test_a_type_with_no_usual_shape_is_refused():
    class Odd(Struct):
        share: float = key(0.5, "A share.")

    with pytest.raises(TypeError, match="its key needs one"):
        fields_of(Odd)
