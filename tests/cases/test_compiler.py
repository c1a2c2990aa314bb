"""A scenario's input and its evidence need not lie in one folder."""

from dataclasses import replace

from snapshot.cases.compiler import compile_case
from snapshot.suite import discover


def test_input_comes_from_the_source_and_hints_from_the_evidence(project):
    files = {"workspace/a.txt": "A", "details.expected.json": '{"version": 2, "sideCalls": {"own": []}}'}
    project.tell("one", "- prompt: Go\n- Hi\n", "- said: Hi\n", files=files, compositions=["default"])
    other = project.suite / "acp/one@other"
    other.mkdir()
    (other / "details.expected.json").write_text('{"version": 2, "sideCalls": {"other": []}}')
    scenario = discover.load_suite(project.suite).scenarios["acp/one@default"]

    here, there = compile_case(scenario), compile_case(replace(scenario, key="acp/one@other"))

    assert (here.hints.side_calls, there.hints.side_calls) == ([], ["other"])
    assert [entry.path for entry in there.seed.entries] == ["a.txt"]
    assert [one.written for one in there.expected] == ["said: Hi"]
    assert (there.steps, there.inputs) == (here.steps, here.inputs)
