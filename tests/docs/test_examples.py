"""Breaking each extension that an example tests, inside the real agents."""

import json

import pytest

from tests.support.project import Project, example
from tests.support.shell import needs_node

pytestmark = [pytest.mark.agent, needs_node]


@pytest.mark.parametrize(
    ("key", "path", "old", "new", "cause"),
    [
        ("acp/hook", ".claude/hooks/guard-locks.sh", "exit 2", "exit 0", "Lock files are generated"),
        (
            "acp/skill",
            ".claude/skills/release-notes/SKILL.md",
            "changes first",
            "changes last",
            "Put breaking",
        ),
        ("acp/instructions", "CLAUDE.md", "with tabs", "with spaces", "Indent with tabs"),
    ],
    ids=["hook", "skill", "instructions"],
)
def test_a_broken_extension_of_claude_code_fails_with_the_cause(tmp_path, key, path, old, new, cause):
    project = example(tmp_path, "claude-extension")
    project.mutate(old, new, f"project/{path}")

    ran = project.run("replay", "--only", key)

    assert ran.status == 1, ran.output
    assert ran.failure(key)["kind"] == "expectation"
    assert cause in ran.failure(key)["message"]


@pytest.mark.parametrize(
    ("key", "path", "old", "new", "kind", "cause"),
    [
        ("acp/hook", "hooks/keep-dist.sh", "if grep", "fi grep", "extension", "plugin/hooks/keep-dist.sh: "),
        ("acp/hook", "hooks/hooks.json", '"hooks": {', '"hooks": ', "extension", "plugin/hooks/hooks.json"),
    ],
    ids=["a crash with the status of a block", "hooks.json"],
)
def test_a_broken_plugin_is_explained_briefly(tmp_path, key, path, old, new, kind, cause):
    project = example(tmp_path, "claude-plugin")
    project.mutate(old, new, f"plugin/{path}")

    ran = project.run("replay", "--only", key)

    assert [one["kind"] for one in ran.scenario(key)["failures"]] == [kind], ran.output
    assert cause in ran.output
    assert len(ran.output.splitlines()) < 25


def test_a_subagent_of_a_plugin_that_gets_other_tools_or_another_model_fails(tmp_path):
    project = example(tmp_path, "claude-plugin")
    project.mutate("tools: Read, Grep", "tools: Bash\nmodel: haiku", "plugin/agents/proofreader.md")

    ran = project.run("replay", "--only", "acp/command")

    assert ran.status == 1, ran.output
    assert "What a subagent is given" in ran.output
    told = (project.out / "actual/acp/command/conversation.expected.txt").read_text()
    assert "== child 1\n  tools: Bash\n  model: claude-haiku" in told


def test_an_extension_of_gemini_cli_is_installed_and_its_hooks_are_seen(tmp_path):
    project = Project(tmp_path, preset="gemini", evidence="extension", plugins=["guard"])
    hooks = {"BeforeTool": "echo Not here. >&2; exit 2", "AfterAgent": "echo Out of order. >&2; exit 3"}
    listed = {event: [{"hooks": [{"type": "command", "command": one}]}] for event, one in hooks.items()}
    (project.suite / "guard/hooks").mkdir(parents=True)
    (project.suite / "guard/gemini-extension.json").write_text('{"name": "guard", "version": "1.0.0"}')
    (project.suite / "guard/hooks/hooks.json").write_text(json.dumps({"hooks": listed}))
    project.tell("one", "[prompt: Go., read: a.txt, Done.]", profile="headless", header=None)

    ran = project.run("refresh")

    [failure] = ran.scenario("one")["failures"]
    assert "the AfterAgent hook exited with status 3" in failure["message"], ran.output
    told = (project.out / "actual/headless/one/conversation.expected.txt").read_text()
    assert "hook: BeforeTool (block, exit 2)\n  stderr: Not here." in told


def test_a_changed_server_fails_in_each_agent_and_each_change_is_told_once(tmp_path):
    project = example(tmp_path, "mcp-server")
    project.mutate('"required": ["word"]', '"required": []', "server.py")
    project.mutate("for its class", "for its suite", "server.py")

    ran = project.run("replay", "--only", "*@claude", "--only", "*@codex")  # CI replays the others

    assert ran.status == 1, ran.output
    keys = sorted(scenario["key"] for scenario in ran.report["scenarios"])
    assert [sorted(cause["scenarios"]) for cause in ran.report["causes"]] == [keys, keys]
    assert all("glossary/define" in cause["summary"] for cause in ran.report["causes"])
