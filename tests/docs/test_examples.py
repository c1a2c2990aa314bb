"""Breaking each extension that an example tests, inside the real agents."""

import pytest

from tests.support.project import example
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


def test_a_changed_server_fails_in_each_agent_and_each_change_is_told_once(tmp_path):
    project = example(tmp_path, "mcp-server")
    project.mutate('"required": ["word"]', '"required": []', "server.py")
    project.mutate("for its class", "for its suite", "server.py")

    ran = project.run("replay", "--only", "*@claude", "--only", "*@codex")  # CI replays the others

    assert ran.status == 1, ran.output
    keys = sorted(scenario["key"] for scenario in ran.report["scenarios"])
    assert [sorted(cause["scenarios"]) for cause in ran.report["causes"]] == [keys, keys]
    assert all("glossary/define" in cause["summary"] for cause in ran.report["causes"])
