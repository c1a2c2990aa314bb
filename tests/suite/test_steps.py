import pytest
from msgspec import to_builtins

from snapshot.base.errors import FormatError
from snapshot.suite.steps import OPS
from tests.suite.builder import START, faults, input_of, messages
from tests.suite.samples import BAD_INPUTS, EVERY_STEP, FULL_INPUT

NEW_SESSION = EVERY_STEP.index({"op": "newSession"})


def test_every_op():
    assert sorted(step["op"] for step in EVERY_STEP) == sorted(OPS)
    script = input_of(FULL_INPUT)
    assert script.permission_answers == ("reject_once", "allow_always")
    for given, step in zip(EVERY_STEP, to_builtins(script.steps), strict=True):
        kept = {key: step[key] for key in given}
        if "waitForFile" in given:
            given = {**given, "waitForFile": {"timeoutMs": 10_000, **given["waitForFile"]}}
        assert kept == given


def test_only_prompts_are_model_turns():
    turns = [step["op"] for step in EVERY_STEP if input_of({"steps": [*START, step]}).has_model_turn]
    assert turns == [
        "prompt",
        "promptContent",
        "promptAndWaitForAgentMessage",
        "promptExpectError",
        "promptAndCancel",
    ]


@pytest.mark.parametrize(("script", "message"), BAD_INPUTS)
def test_rules(script, message):
    assert messages(faults(input_of, script)) == [f"a/input.json: input{message}"]


@pytest.mark.parametrize("step", EVERY_STEP[NEW_SESSION + 1 :], ids=lambda step: step["op"])
def test_steps_that_need_a_session(step):
    script = {"steps": [{"op": "newSessionExpectError"}, step, {"op": "newSession"}]}
    assert messages(faults(input_of, script)) == [
        f"a/input.json: input.steps[1]: {step['op']} before newSession"
    ]


def test_one_error_lists_every_fault_with_its_hint():
    with pytest.raises(FormatError) as caught:
        input_of({"steps": [{"op": "initialise"}, {"op": "cancel"}]})
    assert caught.value.message.splitlines() == [
        'a/input.json: input.steps[0]: unknown input op {"op":"initialise"}',
        "  Did you mean `initialize`?",
        "a/input.json: input.steps[1]: cancel before newSession",
        '  Put {"op": "newSession"} before this step.',
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"steps": [{"op": "cancel", "op": "initialize"}]}', ': input.steps[0] has the duplicate key "op"'),
        (b'{"steps": [\n{"op": "initialize"},\n// later\n]}', ":3: invalid JSON: "),
        (b"", ":1: invalid JSON: "),
        (b'{"steps": NaN}', ":1: invalid JSON: NaN is not a JSON number"),
        (b"[" * 5000 + b"]" * 5000, ":1: invalid JSON: nested deeper than the limit"),
    ],
    ids=["duplicate", "comment", "empty", "nan", "deep"],
)
def test_faulty_json(data, message):
    with pytest.raises(FormatError) as caught:
        input_of(data)
    assert caught.value.message.startswith(f"a/input.json{message}")
