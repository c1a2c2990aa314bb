"""A run needs only its `Case`, and its `Trace` holds all that happened."""

import json
import shutil
from dataclasses import replace

import pytest

from snapshot.suite.workspace import Seed, WorkspaceEntry
from tests.support.project import Project, call, say
from tests.support.traces import SETTINGS, TOOLS, Played, case_of, compiled, judged, run_for_real

RUN_IT = "- prompt: Run it.\n- {tool: shell, arguments: {command: bin/greet}}\n- Done.\n"
GREET = "#!/bin/sh\necho hello\n"


def deltas(response):
    events = (line[5:] for line in bytes(response.body).splitlines() if line.startswith(b"data: {"))
    return [choice["delta"] for event in events for choice in json.loads(event)["choices"]]


def test_a_case_made_in_memory_runs_and_its_trace_has_every_request_and_response():
    seed = Seed([WorkspaceEntry("bin/greet", "text", GREET)], {"bin/greet"})
    case = replace(case_of(RUN_IT, "- file: {path: bin/greet, executable: true}"), seed=seed)
    assert not (case.scenario.root / case.scenario.key).exists()

    trace = run_for_real(case)

    assert (trace.error, trace.exit_status, judged(case, trace).failures) == (None, 0, [])
    first, second = trace.calls
    system = trace.places.restore("You are a careful test agent.\n\nYou work in {{cwd}}.")
    opening = [{"role": "system", "content": system}, {"role": "user", "content": "Run it."}]
    assert first.body == {**SETTINGS, "messages": opening, "tools": TOOLS}
    *earlier, asked, result = second.body["messages"]
    assert (earlier, result["content"], second.body["tools"]) == (opening, "hello\n", TOOLS)
    for one in trace.calls:
        assert (one.method, one.target, one.response.status) == ("POST", "/v1/chat/completions", 200)
        assert one.response.body.endswith(b"data: [DONE]\n\n")
    parts = [part["function"] for delta in deltas(first.response) for part in delta.get("tool_calls", ())]
    arguments = "".join(part.get("arguments", "") for part in parts)
    assert (parts[0]["name"], json.loads(arguments)) == ("shell", {"command": "bin/greet"})
    assert asked["tool_calls"][0]["function"]["arguments"] == arguments
    assert "".join(delta.get("content") or "" for delta in deltas(second.response)) == "Done."


@pytest.mark.parametrize("name", ["told", "logged"])
def test_a_compiled_case_runs_without_its_folder(project, name):
    files = {"workspace/bin/greet": GREET, "expect.yml": "- result: {matches: hello}\n- file: bin/greet\n"}
    folders = {
        "told": project.tell("told", RUN_IT, files=files),
        "logged": project.add("logged", [call("shell", command="bin/greet"), say("Done.")], files=files),
    }
    (folders[name] / "workspace/bin/greet").chmod(0o755)
    case = compiled(project, name)
    shutil.rmtree(project.suite / "acp")

    trace = run_for_real(case)

    assert [one.any_result for one in trace.dialogue.calls] == ["hello\n"]
    assert (trace.stop_reasons, judged(case, trace).failures) == (["end_turn"], [])


@pytest.mark.parametrize("name", ["seed-returns", "prompt-task", "initialize"])
@pytest.mark.parametrize(("code", "kind"), [("exit 3", "agent"), ("sleep 600", "timeout")])
def test_a_failing_setup_is_not_blamed_on_the_agent(name, code, kind):
    case = case_of(RUN_IT, composition={"setups": {name: ["sh", "-c", code]}}, workspace={"setup": name})

    [failure] = judged(case, run_for_real(case, timeout=0.1 if kind == "timeout" else 60)).failures

    assert (failure.kind, f"workspace setup {name}" in failure.message) == (kind, True)
    assert "may be ignoring the base URL" not in failure.hint
    assert "protocol on stdio" not in failure.hint


def test_a_played_run_leaves_the_evidence_that_the_test_agent_does(tmp_path):
    """The tests that play their runs rest on this."""
    script = """
        - prompt: Note it.
        - {text: I will., tool: write, arguments: {path: "{{cwd}}/a", content: A}, answer: allow_once}
        - {tool: write, arguments: {path: b, content: B}, answer: reject_once}
        - {tool: shell, arguments: {command: ":"}}
        - Noted.
        - prompt: Count.
        - {text: "One, ", hang: true}
    """
    real, played = Project(tmp_path / "real"), Played(tmp_path / "played")
    for project in (real, played):
        project.tell("told", script, workspace={"final": True})
        project.add("logged", [say("Hi")])
        project.run("refresh", "--strict").passed()

    assert played.files() == real.files()
