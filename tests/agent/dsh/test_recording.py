"""The path of `nox -s record-posix`: the real agent, the shipped live scenarios, and one variable."""

import shutil

import pytest

from snapshot.suite import discover
from tests.support.project import ROOT, Project, prompt
from tests.support.recording import shapes
from tests.support.recording.studio import KEY, traces
from tests.support.recording.upstream import say

pytestmark = pytest.mark.agent


def copy_of_live_scenarios(project):
    """With their pins, and that of dsh 0.2. Gives the keys of the live ones."""
    suite = discover.load_suite(ROOT / "scenarios")
    live = [scenario for scenario in suite.scenarios.values() if scenario.manifest.recording == "live"]
    for scenario in (*live, suite.scenarios["acp/text-turn"]):
        pin = scenario.pin
        for key in (scenario.key, pin.key, pin.prompt_owner, pin.schemas_owner):
            shutil.copytree(suite.root / key, project.suite / key, dirs_exist_ok=True)
    shutil.copy(suite.root / "suite.yml", project.suite)
    return [scenario.key for scenario in live]


def test_the_shipped_live_scenarios_and_a_new_tool_call_are_recorded(tmp_path, upstream):
    """A recording is stored only after it has replayed, so no further replay is needed."""
    project = Project(tmp_path)
    shipped = copy_of_live_scenarios(project)
    steps = [prompt("Write the-note."), {"op": "waitForTitleAfterTurnEnd"}]
    pin = {"pin": True, "class": "note", "systemPromptSource": "text-turn", "toolSchemasSource": "text-turn"}
    project.add(
        "note", steps=steps, recording="live", composition="titled", header=pin, workspace={"final": True}
    )
    write = shapes.Call({"file_path": "note.txt", "content": "Hi\n"}, "toolu_01A9qZ", "write")
    upstream.follow(
        {
            "": [say("Recorded ", "again.")] * len(shipped),
            "concise title": [say("A ", "note")],
            "the-note": [lambda call: call.answer(call.shaped(call=write)), say("Written.")],
        }
    )
    arguments = "--platform", "posix", "--upstream", upstream.url

    recorded = project.run("record", *arguments, env={"DEEPSEEK_API_KEY": KEY}).passed()

    files = project.files()
    assert shipped
    assert all(b"Recorded again." in files[f"{key}/stdout.expected.jsonl"] for key in shipped)
    assert files["acp/note/workspace.expected/note.txt"] == b"Hi\n"
    assert shapes.SIGNATURE.encode() in files["acp/note/session.v4.jsonl"]
    assert b'"title":"A note"' in files["acp/note/session.v4.jsonl"]
    assert upstream.calls[""][0].headers["authorization"] == f"Bearer {KEY}"
    assert [call.headers["x-api-key"] for call in upstream.calls["the-note"]] == [KEY, KEY]
    assert traces(KEY, recorded, tmp_path) == []
