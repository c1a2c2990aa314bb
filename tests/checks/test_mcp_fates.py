"""What the comparison says of each thing that a server sent."""

import base64
import hashlib
import json

import pytest

from snapshot.checks.mcp import fates
from snapshot.checks.mcp.fates import Received

TEXT = "The shelf holds forty books, and each of them may be lent for a month at a time."
WEATHER = {"city": "Oslo", "degrees": 4}
PICTURE = base64.b64encode(b"a picture").decode()
SCHEMA = {
    "type": "object",
    "properties": {"row": {"type": "integer", "minimum": 3, "description": "From the door"}, "title": {}},
}


def received(result, *blocks, **message):
    content = [{"type": "text", "text": one} if isinstance(one, str) else one for one in blocks]
    return Received([{"role": "tool", "content": content, **message}], result, "".join(map(str, blocks)))


def attached(data):
    id = f"sha256:{hashlib.sha256(data).hexdigest()}"
    return {"type": "image", "attachment": {"attachmentId": id, "mediaType": "image/png", "bytes": len(data)}}


@pytest.mark.parametrize(
    ("sent", "got", "said"),
    [
        (TEXT, TEXT, "intact"),
        (TEXT, f"<data>\n{TEXT}\n</data>", "intact: wrapped"),
        (TEXT, json.dumps({"content": [{"text": TEXT}]}), "changed: as JSON"),
        (TEXT, TEXT[:40] + " (cut)", "changed: cut"),
        (TEXT, "Saved to {{home}}/results/1.txt", "changed: in a file"),
        (TEXT, "Done.", "lost"),
        ('{"a": 1}', '{"a":1}', "changed: respelled"),
        ("ok", "ok", "intact"),
        ("ok", "The tool took no arguments.", "lost"),
        ("3", "Wall time 3.2 seconds", "lost"),
    ],
)
def test_a_text(sent, got, said):
    assert str(received({"content": [{"type": "text", "text": sent}]}, got).text(sent)) == said


@pytest.mark.parametrize(
    ("got", "said"),
    [
        (attached(b"a picture"), "intact"),
        (attached(b"a smaller one"), "changed: re-encoded"),
        (json.dumps({"data": PICTURE}), "changed: as base64 text"),
        ("This model cannot read image/png.", "lost"),
    ],
)
def test_an_image(got, said):
    result = {"content": [{"type": "image", "data": PICTURE, "mimeType": "image/png"}]}
    assert str(received(result, got).binary(PICTURE, "image/png")) == said


def test_one_image_does_not_pass_for_another():
    other = base64.b64encode(b"another").decode()
    result = {
        "content": [{"type": "image", "data": one, "mimeType": "image/png"} for one in (PICTURE, other)]
    }
    assert str(received(result, attached(b"a picture")).binary(other, "image/png")) == "lost"


@pytest.mark.parametrize(
    ("got", "said"),
    [
        (f"Here: {json.dumps(WEATHER)}", "intact"),
        ("Oslo has 4 degrees", "changed: only its values"),
        ("Oslo has 40", "lost"),
    ],
)
def test_a_structure(got, said):
    assert str(received({"structuredContent": WEATHER}, got).structure()) == said


@pytest.mark.parametrize(
    ("got", "said"),
    [
        ("Link: n://1", "changed: as text"),
        ('{"uri": "n://1"}', "changed: as JSON"),
        ("See n://1 too", "lost"),
    ],
)
def test_a_link_is_not_found_in_the_servers_own_text(got, said):
    assert str(received({"content": [{"type": "text", "text": "See n://1 too"}]}, got).link("n://1")) == said


@pytest.mark.parametrize(
    ("got", "flag", "said"),
    [
        ("It failed.", True, "intact"),
        ("Error: It failed.", False, "changed: in words"),
        ("It failed.", False, "lost"),
    ],
)
def test_a_failure_is_not_found_in_the_servers_own_text(got, flag, said):
    result = {"content": [{"type": "text", "text": "It failed."}], "isError": True}
    assert str(received(result, got, isError=flag).failure()) == said


@pytest.mark.parametrize(
    ("told", "said"),
    [
        ({**SCHEMA, "additionalProperties": False}, "intact"),
        (
            {**SCHEMA, "properties": {**SCHEMA["properties"], "row": {"type": "INTEGER"}}},
            "changed: without description, minimum",
        ),
        ({**SCHEMA, "properties": {"row": SCHEMA["properties"]["row"]}}, "changed: without title"),
    ],
)
def test_a_schema(told, said):
    assert str(fates.of_schema(SCHEMA, told)) == said


@pytest.mark.parametrize(
    ("told", "said"),
    [
        ("{\n// From the door (at least 3)\nrow?: number; title?: unknown}", "intact: as text"),
        ("{row?: number}", "changed: without description, minimum, title"),
    ],
)
def test_a_schema_that_became_a_declaration(told, said):
    assert str(fates.of_declaration(SCHEMA, told)) == said


@pytest.mark.parametrize(
    ("told", "said"),
    [(TEXT.replace(", ", ",\n    "), "intact"), (TEXT[:70], "changed: cut"), ("A shelf.", "lost")],
)
def test_a_description(told, said):
    assert str(fates.of_prose(TEXT, told)) == said
