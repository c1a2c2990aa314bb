"""Junk raises only our own errors. SNAPSHOT_FUZZ_EXAMPLES raises the number of examples."""

import json
import os

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from snapshot.base import jsonio, yamlio
from snapshot.base.errors import FormatError
from snapshot.suite import layers, schemas
from tests.suite.builder import FIXTURE, Builder, config_of, input_of, manifest_of, reply, request, turn
from tests.suite.samples import FULL_INPUT, FULL_MANIFEST, FULL_SUITE

seeded = settings(
    max_examples=int(os.environ.get("SNAPSHOT_FUZZ_EXAMPLES", "40")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

WORDS = st.sampled_from(
    [
        "",
        "preset",
        "command",
        "op",
        "type",
        "session",
        "prompt",
        "{{task}}",
        "../a",
        "a\0",
        *layers.preset_names(),
    ]
)
SYNTAX = st.sampled_from(
    [*"{}[]():,&*!|>'\"\\%@#?-\t\n\r +^$", "\ufeff", "\u2028", "&a ", "*a", "---", "(?", "\\U"]
)
TEXT = WORDS | st.text(max_size=8) | st.lists(SYNTAX, max_size=6).map("".join)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
FILES = {
    "snapshot": (manifest_of, FULL_MANIFEST),
    "suite": (config_of, FULL_SUITE),
    "input": (lambda text: input_of(text.encode()), json.dumps(FULL_INPUT)),
}
SCHEMAS = {
    name.split(".")[0]: Draft7Validator(json.loads(text)) for name, text in schemas.generated().items()
}


def slots(value):
    if isinstance(value, dict | list):
        for step in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, step
            yield from slots(value[step])


def damage(data, value):
    """Replaces, removes or adds a few members, anywhere in `value`."""
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(slots(value))
        if not places:
            return
        holder, step = places[data.draw(st.integers(0, len(places) - 1))]
        action = data.draw(st.sampled_from(["replace", "remove", "add"]))
        if action == "remove":
            del holder[step]
        else:
            holder[data.draw(TEXT) if action == "add" and isinstance(holder, dict) else step] = data.draw(
                JUNK
            )


def accepts(parse, text):
    try:
        parse(text)
    except FormatError as error:
        assert error.message.startswith(("snapshot.yml:", "suite.yml:", "a/input.json:"))  # noqa: PT017
        return False
    return True


@seeded
@given(st.data())
def test_damaged_values_are_refused_by_name_or_pass_the_schema_too(data):
    for kind, (parse, text) in FILES.items():
        value = yamlio.parse(text, kind).value
        if kind == "suite" and data.draw(st.booleans()):
            value["compositions"]["default"]["preset"] = data.draw(WORDS)
        damage(data, value)
        if accepts(parse, json.dumps(value, ensure_ascii=False)):
            assert not list(SCHEMAS[kind].iter_errors(value))


@seeded
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), TEXT), min_size=1, max_size=4))
def test_damaged_text_is_refused_by_name(edits):
    for parse, text in FILES.values():
        for share, removed, inserted in edits:
            at = int(share * len(text))
            text = text[:at] + inserted + text[at + removed :]
        accepts(parse, text)


@seeded
@given(JUNK)
def test_json_is_read_as_json(value):
    text = json.dumps(value)
    # JSON spells a character past U+FFFF as two escapes, which YAML does not join.
    assume("\\ud" not in text)
    assert jsonio.same(yamlio.parse(text, "f").value, value)


@seeded
@given(st.data())
def test_guards_report_damaged_fixtures_and_never_raise(tmp_path, data):
    suite = Builder(tmp_path)
    result = {"type": "tool/result", "data": {"error": {"code": "UNKNOWN_TOOL"}, "id": "{{id:1}}"}}
    delta = reply({"type": "text-delta", "index": 0, "text": "a"})
    records = [json.loads(line) for line in turn(result, request("change"), delta).split()]
    damage(data, records)
    staged = {f"acp/pin/{FIXTURE}": jsonio.lines(records)}
    assert {fault.key for fault in suite.check(staged)} <= {"acp/pin"}
