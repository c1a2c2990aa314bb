"""Each kind of change, to the real dsh or to its evidence, fails the replay with a diff that points at it."""

import shutil

import pytest
import yaml

from tests.agent.dsh.shipped import copy_of
from tests.support.project import call, say

pytestmark = pytest.mark.agent

PATCH = {"system-prompt": {"config": {"personaPrefix": "You are a pirate."}}, "tool-todo": {"disabled": True}}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    keys = ("acp/text-turn", "acp/several-turns", "acp/edit-file", "acp/write-file")
    project = copy_of(tmp_path_factory.mktemp("changes"), *keys)
    project.mutate('"text":"42."', '"text":"43."', "acp/several-turns/stdout.expected.jsonl")
    project.mutate('"title":"Create notes', '"title":"Delete notes', "acp/write-file/session.v4.jsonl")
    project.mutate("9090", "9091", "acp/edit-file/workspace.expected/config.ini")
    config = yaml.safe_load((project.suite / "suite.yml").read_text())
    config["compositions"]["patched"] = {"preset": "dsh", "sidecars": "digest", "patch": PATCH}
    skip = shutil.ignore_patterns("system-prompt*", "tool-schemas*")
    folder = shutil.copytree(project.suite / "acp/text-turn", project.suite / "acp/patched", ignore=skip)
    sources = {"systemPromptSource": "text-turn", "toolSchemasSource": "text-turn"}
    header = {"class": "default", "pin": True, **sources}
    manifest = {"version": 1, "profile": "acp", "composition": "patched", "header": header}
    (folder / "snapshot.yml").write_text(yaml.safe_dump(manifest))
    (project.suite / "suite.yml").write_text(yaml.safe_dump(config))
    before = project.files()
    result = project.run("replay", "--fresh")
    assert project.files() == before
    return result


def test_only_the_changed_scenarios_fail(ran):
    assert ran.status == 1
    assert [s["key"] for s in ran.report["scenarios"] if s["status"] == "passed"] == ["acp/text-turn"]


@pytest.mark.parametrize(
    ("name", "kind", "where", "expected", "actual"),
    [
        ("several-turns", "transcript", "agent_message_chunk #2: params.update.content.text", "43.", "42."),
        ("write-file", "log", "session/title #1: data.title", "Delete notes", "Create notes"),
        ("edit-file", "workspace", "config.ini: line 2", "9091", "9090"),
        ("patched", "prompt", "system prompt: paragraph 2", "{{digest:", "You are a pirate."),
    ],
)
def test_the_failure_leads_with_the_change(ran, name, kind, where, expected, actual):
    failure = ran.failure(name)
    assert (failure["kind"], failure["divergence"]["where"]) == (kind, where)
    assert expected in failure["divergence"]["expected"]
    assert actual in failure["divergence"]["actual"]


def test_a_missing_tool_is_named(ran):
    failure = next(f for f in ran.scenario("patched")["failures"] if f["kind"] == "schemas")
    assert (failure["divergence"]["where"], failure["divergence"]["actual"]) == ("tools[todo_write]", None)


def test_a_scenario_may_be_about_the_tool_error_that_it_names(tmp_path):
    project = copy_of(tmp_path, "acp/text-turn")
    folder = project.add(
        "lacks", [call("no_such_tool"), say("Sorry")], allowToolErrors=["SANDBOX_UNAVAILABLE"]
    )
    assert (
        "must not accept UNKNOWN_TOOL" in project.run("refresh", "--only=lacks").failure("lacks")["message"]
    )
    project.mutate("SANDBOX_UNAVAILABLE", "UNKNOWN_TOOL", "acp/lacks/snapshot.yml")

    project.run("refresh", "--only=lacks").passed()

    project.run("replay", "--strict", "--only=lacks").passed()
    assert "UNKNOWN_TOOL" in (folder / "session.v4.jsonl").read_text()
