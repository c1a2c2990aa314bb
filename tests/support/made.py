"""Runs made by hand, to judge and store without an agent."""

from snapshot.base import jsonio
from snapshot.commands import storage
from snapshot.evidence import comparison
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.formats import chunks
from snapshot.formats.log import Log
from snapshot.results import output
from snapshot.results.result import Result, Status
from snapshot.suite import discover
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode
from tests.support.project import say

PROMPT = "Be careful."
TOOLS = [{"name": "shell", "description": "Run it.", "parameters": {"type": "object"}}]
OTHER_TOOLS = [{**TOOLS[0], "description": "Walk it."}]
PIN = {"class": "default", "pin": True}
FRAMES = [{"id": 1, "result": {"protocolVersion": 1}}, {"id": 2, "result": {"stopReason": "end_turn"}}]


def event(kind, **data):
    return {"type": kind, "data": data}


def role(number=0, *, version=4, prompts=(PROMPT,), tools=(TOOLS,), models=None, reply="Hi", reason="change"):
    """A turn for each prompt or tool set, whichever are more."""
    header = {
        "type": "session",
        "version": version,
        "id": f"{{{{session:{number + 1}}}}}",
        "createdAt": number,
    }
    header |= {"cwd": "{{cwd}}", **({"parentSession": "{{session:1}}"} if number else {}), "isSeeded": False}
    events = []
    for turn in range(max(len(prompts), len(tools))):
        events.append(event("turn/start", turn=turn + 1))
        if turn < len(prompts):
            events.append(
                event("system/message", message={"content": [{"type": "text", "text": "{{system}}"}]})
            )
        if turn < len(tools):
            request = {"config": {"model": models[turn] if models else "m"}, "tools": "{{tools}}"}
            events.append(event("request/header", header=request, reason=reason if turn else "initial"))
        events.append(event("assistant/message", stream=chunks.pack(say(reply))))
        events.append(event("turn/end", turn=turn + 1, reason={"kind": "completed"}))
    return RoleEvidence(Log(header, events), list(prompts), list(tools))


def run(*children, frames=FRAMES, files=(), **parent):
    return Actual(
        [role(**parent), *children], outputs={"stdout.expected.jsonl": frames}, workspace=list(files)
    )


def as_fixture(one):
    return jsonio.lines(one.log.records)


def store(project, mode="refresh", **runs):
    """Each run is named after its scenario; None stands for one that crashed. Gives results and notes."""
    suite, out = discover.load_suite(project.suite), output.Output(project.out)
    keys = {scenario.name: key for key, scenario in suite.scenarios.items()}
    results = {
        keys[name]: Result(keys[name], "acp", Status.PASSED if runs[name] else Status.FAILED) for name in runs
    }
    for name in filter(runs.get, runs):
        out.write_actual(keys[name], {output.ACTUAL: output.encode(runs[name])})
    notes = storage.store_all(suite, results, out, Mode(mode), list(results) if mode == "record" else ())
    return {name: results[keys[name]] for name in runs}, notes


def stored(project, **runs):
    results, _ = store(project, **runs)
    assert all(result.status == "passed" for result in results.values()), results
    return results


def judge(project, name, actual):
    suite = discover.load_suite(project.suite)
    [scenario] = [scenario for scenario in suite.scenarios.values() if scenario.name == name]
    return comparison.differences(
        scenario, comparison.read_expected(scenario, actual, Tree(suite.root)), actual
    )
