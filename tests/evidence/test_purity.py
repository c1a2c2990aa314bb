"""What follows a run is a function of its case, its trace and the evidence that has been read."""

import copy
import shutil
import sys

import pytest

from snapshot.checks.verdict import check
from snapshot.evidence import comparison
from snapshot.evidence.rendering import render
from snapshot.suite import discover
from snapshot.suite.fixtures import Tree
from snapshot.suite.workspace import WorkspaceEntry
from tests.support import made
from tests.support.seeded import SIDE_CALLS
from tests.support.traces import SYSTEM, case_of, in_a_child, play, side_call

SCRIPT = """
    - prompt: Write it.
    - {text: I will., tool: write, arguments: {path: "{{cwd}}/a", content: A}, answer: allow_once}
    - {tool: launch}
    - Done.
    - prompt: Count.
    - {text: One, hang: true}
"""
EXPECT = "- file: {path: a, matches: A}\n- modelSaw: '{{cwd}}'\n- said: Never\n"
OUTSIDE = ("open", "os.", "glob.", "shutil.", "tempfile.", "socket.", "subprocess.")


def busy_run(sidecars):
    composition = {"sideCalls": SIDE_CALLS, "sidecars": sidecars}
    case = case_of(SCRIPT, EXPECT, composition=composition, workspace={"final": True})
    trace = play(case, system=SYSTEM + " Mind {{braces}}.", side_calls=[side_call()], stderr="{{modelKey}}")
    assert trace.error is None
    return case, trace


@pytest.mark.parametrize("sidecars", ["text", "digest"])
@pytest.mark.parametrize("function", [check, render])
def test_it_gives_the_same_twice_and_leaves_the_trace_as_it_was(function, sidecars):
    case, trace = busy_run(sidecars)
    before = copy.deepcopy((case, trace))

    first = copy.deepcopy(function(case, trace))

    assert (case, trace) == before
    assert function(case, trace) == first


def reaches_outside(function, sidecars):
    """The audit events of one call. A hook cannot be removed, so this is for a child."""
    (case, trace), events = busy_run(sidecars), []
    sys.addaudithook(lambda name, details: name.startswith(OUTSIDE) and events.append(f"{name} {details}"))
    function(case, trace)
    return list(events)


def read_this_file(*_):
    with open(__file__):
        pass


@pytest.mark.parametrize("sidecars", ["text", "digest"])
@pytest.mark.parametrize(("function", "events"), [(check, 0), (render, 0), (read_this_file, 1)])
def test_it_opens_no_file_socket_or_process(function, events, sidecars):
    found = in_a_child(reaches_outside, function, sidecars)

    assert len(found) == events, found


def test_once_the_evidence_is_read_comparing_needs_no_file(project):
    header = {**made.PIN, "childSystemPrompts": [1], "childToolSchemas": [1]}
    project.add("pin", header=header, workspace={"final": True})
    first = made.run(made.role(1, prompts=["Be a child."], tools=[made.OTHER_TOOLS]))
    made.stored(project, pin=first)
    child, files = made.role(1, prompts=["Be small."]), [WorkspaceEntry("new.txt", "text")]
    second = made.run(child, reply="Bye", frames=made.FRAMES[:1], files=files)
    scenario = discover.load_suite(project.suite).scenarios["acp/pin"]
    expected = comparison.read_expected(scenario, second, Tree(project.suite))
    same = comparison.read_expected(scenario, first, Tree(project.suite))

    shutil.rmtree(project.suite)

    kinds = {failure.kind for failure in comparison.differences(scenario, expected, second)}
    assert kinds == {"prompt", "schemas", "log", "transcript", "workspace"}
    assert comparison.differences(scenario, same, first) == []
