"""What counts as wording. Anything else must come out as behaviour, even beside a change of wording."""

import pytest

from tests.support.made import FRAMES, PIN, PROMPT, event, judge, run, stored


def message(kind, text):
    return event("user/message", source={"kind": kind}, content=[{"type": "text", "text": text}])


def made(opening=("Mind the gap.",), later=("Mind the gap.",), asked="Go", info=(), schema=(), **fields):
    """One turn, with context that the agent injects before the model's reply and after it."""
    parameters = {
        "type": "object",
        "properties": {
            "path": {"description": "A file."},
            "description": {"type": "string"},
            "mode": {"default": {"description": "fast"}},
            **dict(schema),
        },
    }
    greeting = {"id": 1, "result": {"version": "1.0.0", "apiVersion": "1.0.0", **dict(info)}}
    tools = [{"name": "shell", "description": "Run it.", "parameters": parameters}]
    actual = run(**{"tools": (tools,), "frames": [greeting, FRAMES[1]], **fields})
    events = actual.roles[0].log.events
    events[-1:-1] = [message("plugin", text) for text in later]
    events[2:2] = [message("user", asked), *(message("plugin", text) for text in opening)]
    return actual


@pytest.fixture
def changes(project):
    project.add("pin", header=PIN)
    stored(project, pin=made())

    def of(**fields):
        failures = judge(project, "pin", made(**fields))
        assert all(failure.changes for failure in failures)
        return {(one.nature, one.title) for failure in failures for one in failure.changes}

    assert of() == set()
    return of


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({"prompts": ("Be very careful.",)}, 'The system prompt: "very" is new'),
        ({"schema": {"path": {"description": "A folder."}}}, 'shell\'s description: "file" is now "folder"'),
        ({"opening": ["Mind the step."]}, 'Injected context: "gap" is now "step"'),
        (
            {"opening": ["Mind the step."], "later": ["Mind the step."]},
            'Injected context: "gap" is now "step"',
        ),
        ({"info": {"version": "1.1.0-rc.1"}}, 'A version: "1.0.0" is now "1.1.0-rc.1"'),
    ],
)
def test_prose_for_the_model_and_release_numbers_are_wording(changes, fields, title):
    assert changes(**fields) == {("wording", title)}


@pytest.mark.parametrize(
    "fields",
    [
        {"asked": "Stop"},
        {"opening": []},
        {"opening": [""]},
        {"later": ["The hook refused."]},
        {"info": {"apiVersion": "2.0.0"}},
        {"info": {"version": "unknown"}},
        {"schema": {"description": {"type": "number"}}},
        {"schema": {"mode": {"default": {"description": "slow"}}}},
        {"schema": {"force": {"description": "Overwrite."}}},
        {"models": ["other"]},
        {"reply": "Ho"},
    ],
    ids=str,
)
def test_all_else_is_behaviour_and_a_reworded_prompt_does_not_hide_it(changes, fields):
    alone = changes(**fields)

    assert {nature for nature, _ in alone} == {"behaviour"}
    assert changes(**fields, prompts=(f"{PROMPT} Please.",)) == alone | {
        ("wording", 'The system prompt: "Please." is new')
    }
