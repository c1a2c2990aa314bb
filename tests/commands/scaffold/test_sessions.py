"""`new --from-session`.

The agents of the presets wrote the files in `sessions/`, on scripted replies. A run's folder has become
`/home/dev/calc` there, and a digest stands for each of an agent's own prompts and for other long values.
"""

import json
import random
import shutil
from pathlib import Path

import pytest
import yaml

from snapshot.base import compression, limits
from tests.support.project import Project, example
from tests.support.shell import call, needs_node

SESSIONS = Path(__file__).with_name("sessions")
AGENTS = ("claude", "codex", "gemini", "dsh")
SUITE = {"version": 1, "compositions": {name: {"preset": name, "evidence": "extension"} for name in AGENTS}}
FILES = {
    "calc.sh": "add() { echo $(($1 - $2)); }\n",
    "test.sh": '. ./calc.sh\n[ "$(add 2 2)" = 4 ] && echo PASS || { echo FAIL; exit 1; }\n',
}
MADE = Path("scenarios/acp/bug")
KEY = "sk-ant-api03-" + "Zq3xV8mK1pL0aS7dF4gH9jW2eR5tY6uI" * 3


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture
def new(cli):
    """Returns what it prints, and the script."""
    write(".", {"scenarios/suite.yml": yaml.safe_dump(SUITE)})

    def run(session, *words):
        shutil.rmtree(MADE, ignore_errors=True)
        path = session if Path(session).exists() else SESSIONS / f"{session}.jsonl"
        output = cli.ok("new", "bug", "--from-session", path, *words)
        return output, yaml.safe_load((MADE / "script.yml").read_bytes())

    return run


@pytest.fixture
def refused(cli, new):
    return lambda path, *words: cli.refused("new", "bad", "--from-session", path, *words)


def changed(name, old, new, to="changed.jsonl"):
    text = (SESSIONS / f"{name}.jsonl").read_text()
    assert old in text
    Path(to).write_text(text.replace(old, json.dumps(new)[1:-1]))
    return to


def row_at(output, name):
    """The row that a message names."""
    line = int(output.partition(f"{name}.jsonl:")[2].partition(":")[0])
    return (SESSIONS / f"{name}.jsonl").read_text().splitlines()[line - 1]


@pytest.mark.parametrize("agent", AGENTS)
def test_each_agents_file_gives_the_story_that_was_told(new, agent):
    output, script = new(agent, "--turns", "1-2")

    calls = [{"read": "calc.sh"}, {"shell": "sh test.sh"}]
    assert script[:4] == [
        {"prompt": "Why does the test fail?"},
        {"reasoning": "I should look first.", "text": "Let me look.", "calls": calls},
        "It subtracts.",
        {"prompt": "Fix it, then say where we are."},
    ]
    assert script[5:] == [{"shell": "sh test.sh && pwd"}, "Fixed, in {{cwd}}."]
    assert "really run 4 calls" in output
    assert "  edit calc.sh\n  shell sh test.sh && pwd\n" in output
    manifest = yaml.safe_load((MADE / "snapshot.yml").read_bytes())
    assert (manifest["composition"], manifest["answers"]) == (agent, "allow")
    results = yaml.safe_load((MADE / "session-results.yml").read_bytes())
    assert "FAIL" in results[1]["result"]
    assert "{{cwd}}" in results[3]["result"]
    assert not any(b"/home/dev" in path.read_bytes() for path in MADE.iterdir())


@pytest.mark.parametrize("agent", AGENTS[:3])
def test_an_image_is_carried_over(new, agent):
    text, image = new(agent)[1][-2]["prompt"]
    assert (text["text"], image["mimeType"], image["data"][:5]) == (
        "What colour is this?",
        "image/png",
        "iVBOR",
    )


@pytest.mark.parametrize("agent", ["claude", "dsh"])
def test_a_reply_that_the_user_cut_off_becomes_a_hang(new, agent):
    assert new(agent, "--turns", "3")[1] == [{"prompt": "Count slowly."}, {"text": "One, ", "hang": True}]


@pytest.mark.parametrize("agent", ["claude", "gemini"])
def test_a_rejected_call_is_rejected_again(new, agent):
    script = new(f"{agent}-stopped", "--turns", "1")[1]
    assert script[1] == {"write": {"path": "NOTE", "content": "x\n"}, "answer": "reject_once"}


@pytest.mark.parametrize("agent", AGENTS)
def test_what_is_left_out_is_named_with_its_line_and_a_stopped_call_is_never_run(new, agent):
    output, script = new(f"{agent}-stopped")

    stopped = "write NOTE" if agent == "claude" else "shell sleep 45"
    assert f"note: left out {stopped}, which the user stopped ({SESSIONS}" in output
    assert 'note: left out the prompt "Hi.", which got no reply' in output
    assert ("y\n" if agent == "claude" else "sleep 45") not in str(script).replace("\\n", "\n")
    assert {"hang": True} in script


def test_a_subagent_is_carried_over_if_its_file_is_there(new, refused):
    child = [{"prompt": "What is in calc.sh?"}, {"read": "calc.sh"}, "A sum."]
    assert new("claude-child")[1][2] == {"child": child}

    shutil.copy(SESSIONS / "claude-child.jsonl", "alone.jsonl")
    assert "a subagent whose file, alone/subagents/agent-" in refused("alone.jsonl")


def test_codex_may_write_if_it_could_in_the_session(new):
    assert new("codex-writing")[1][0] == {"step": {"op": "setMode", "modeId": "workspace-write"}}


@pytest.mark.parametrize(
    ("name", "turns", "what", "in_row", "ranges"),
    [
        ("claude-compacted", "1-", "a compaction, before turn 2", "compact_boundary", ["1", "2"]),
        ("claude-compacted", "2-", "a subagent that ran on its own, in turn 3", "agentId", ["2"]),
        ("claude-rewound", "1-", "a rewind, before turn 5", "Leave it as it is", ["1-4", "5-"]),
        ("codex-compacted", "1-", "a compaction, before turn 2", '"compacted"', ["1", "2-"]),
    ],
)
def test_what_no_script_can_say_is_refused_by_name_and_line(new, refused, name, turns, what, in_row, ranges):
    output = refused(SESSIONS / f"{name}.jsonl", "--turns", turns)

    assert what in output
    assert in_row in row_at(output, name)
    for offered in ranges:
        assert f"--turns {offered}" in output
        new(name, "--turns", offered)


@pytest.mark.parametrize(
    ("name", "row", "what"),
    [
        ("gemini", {"$rewindTo": "an-earlier-one"}, "a rewind"),
        ("gemini", {"id": "a", "type": "user", "content": "<state_snapshot>"}, "a compaction"),
        ("codex", {"type": "event_msg", "payload": {"type": "thread_rolled_back"}}, "a rewind"),
        (
            "codex",
            {"type": "response_item", "payload": {"type": "web_search_call"}},
            "a block of the type web_",
        ),
        ("dsh", {"type": "compaction/summary"}, "a compaction"),
        ("dsh", {"type": "subagent/catalog"}, "a subagent"),
        ("claude", {"type": "user", "message": {"content": "<bash-input>ls"}}, "a command that the user ran"),
        ("claude", {"type": "user", "message": {"content": "<task-notification>"}}, "a reply that no prompt"),
    ],
)
def test_such_rows_of_each_agent_are_refused_inside_a_turn(refused, name, row, what):
    lines = (SESSIONS / f"{name}.jsonl").read_text().splitlines()
    at = next(n for n, line in enumerate(lines) if "It subtracts." in line)
    Path("s.jsonl").write_text("\n".join([*lines[:at], json.dumps(row), *lines[at:]]))

    assert f"a script cannot hold {what}" in refused("s.jsonl")


@pytest.mark.parametrize("agent", AGENTS)
def test_unknown_rows_and_ways_of_saving_change_nothing(new, agent):
    first, *rest = (SESSIONS / f"{agent}.jsonl").read_bytes().splitlines()
    noisy = [first, *(line for row in rest for line in (b'{"type": "new-kind", "n": [1]}', b"", row))]
    Path("saved.jsonl").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(noisy))
    Path("s.jsonl.zstd").write_bytes(b"".join(compression.zstd().compress(one + b"\n") for one in noisy))

    assert new(agent)[1] == new("saved.jsonl")[1] == new("s.jsonl.zstd")[1]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("s.jsonl", lambda data: data.decode().encode("utf-16"), "s.jsonl:1: the file is UTF-16"),
        ("s.jsonl", lambda data: data[:-9], "If the agent was still writing it"),
        ("s.jsonl", lambda data: data.replace(b"\n", b"\n[]\n", 1), "s.jsonl:2: the line is no JSON object"),
        ("s.jsonl", lambda _: b"", "is no session file"),
        ("s.jsonl", lambda _: b'{"type": "other"}', "holds no prompt that got a reply"),
        ("s.jsonl", lambda data: data.replace(b'"cwd"', b'"dir"'), "which folder the agent worked in"),
        ("s.zstd", lambda data: data, "s.zstd:1: cannot be read"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(refused, name, change, cause):
    Path(name).write_bytes(change((SESSIONS / "claude.jsonl").read_bytes()))
    assert cause in refused(name)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--turns", "9"], "has only 4 turns"),
        (["--turns", "3-2"], "is no range of turns"),
        (["--turns", "0"], "is no range of turns"),
        (["--prompt", "Hi"], "--from-session takes no"),
        (["--composition", "codex"], "claude"),
        (["--profile", "headless"], "is a second prompt"),
    ],
)
def test_flags_that_do_not_fit_are_refused(refused, words, cause):
    assert cause in refused(SESSIONS / "claude.jsonl", *words)


def test_a_suite_without_that_agent_is_told_what_to_add(refused):
    write(".", {"scenarios/suite.yml": "version: 1\ncompositions: {default: {preset: claude}}"})
    assert "`codex: {preset: codex" in refused(SESSIONS / "codex.jsonl")


def test_a_secret_in_the_story_is_refused_and_one_in_a_result_is_not_written(new, refused):
    output = refused(changed("claude", "It subtracts.", KEY))
    assert "changed.jsonl:31" in output
    assert KEY[20:40] not in output

    new(changed("claude", "FAIL", KEY))
    assert "[secret]" in (MADE / "session-results.yml").read_text()


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("cd /home/dev/calc&&rm -r /home/dev/calc/x|cat", "cd {{cwd}}&&rm -r {{cwd}}/x|cat"),
        ("ls /home/dev/calc2 /home/dev /home/devil", "ls {{home}}/calc2 {{home}} /home/devil"),
        ("echo '{{cwd}}' # 1.10: \t\x1b[0m\n  - é\\n", "echo '{{literal:cwd}}' # 1.10: \t\x1b[0m\n  - é\\n"),
    ],
)
def test_the_old_folders_become_tokens_and_all_else_stays_text(new, command, stored):
    output, script = new(changed("claude", "sh test.sh && pwd", command))
    assert {"shell": stored} in script
    assert "\x1b" not in output


def test_a_session_of_windows_gets_the_same_tokens(new):
    script = new(changed("claude", "/home/dev/calc", "C:\\Users\\dev\\calc"))[1]
    assert "Fixed, in {{cwd}}." in script
    assert "Users" not in str(script)


def test_a_long_result_is_cut_and_a_long_story_is_refused(new, refused, monkeypatch):
    new(changed("claude", "FAIL", "x" * 100_000))
    assert (MADE / "session-results.yml").stat().st_size < 4000

    monkeypatch.setattr(limits, "SCRIPT_PARTS", 6)
    assert "--turns 1, or any later ones, with --turns 2-" in refused(SESSIONS / "claude.jsonl")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_value_of_the_wrong_type_never_gives_a_traceback(cli, new, agent):
    chance, lines = random.Random(agent), (SESSIONS / f"{agent}-stopped.jsonl").read_text().splitlines()

    def spoiled(value):
        if chance.random() < 0.012:
            return chance.choice([None, 1, "", "x", [], [1], [{}], {}, {"type": []}, True])
        if isinstance(value, dict):
            return {key: spoiled(member) for key, member in value.items()}
        return list(map(spoiled, value)) if isinstance(value, list) else value

    for number in range(25):
        rows = ({key: spoiled(value) for key, value in json.loads(line).items()} for line in lines)
        Path("s.jsonl").write_text("\n".join(map(json.dumps, rows)))
        status, output = cli.run("new", f"s{number}", "--from-session", "s.jsonl")
        assert status in (0, 2), output
        shutil.rmtree("scenarios/acp", ignore_errors=True)


@pytest.mark.parametrize("source", [".", "HEAD"])
def test_the_workspace_is_the_project_without_the_suite_and_what_is_under_test(new, source):
    suite = {
        "version": 1,
        "compositions": {"default": {"preset": "claude", "copy": {".claude": "../.claude"}}},
    }
    write(
        ".",
        {"a.txt": "old", ".claude/settings.json": '{"hooks": {}}', "scenarios/suite.yml": json.dumps(suite)},
    )
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
        call("git", *words)
    write(".", {"a.txt": "new"})

    output, _ = new("claude", "--workspace", source)

    held = {path.name: path.read_text() for path in (MADE / "workspace").rglob("*")}
    assert held == {"a.txt": "new" if source == "." else "old"}
    assert "left out what `copy` gives each run: .claude/settings.json" in output
    assert Path("a.txt").read_text() == "new"
    assert not call("git", "diff", "--cached")[1]


def test_a_copy_of_the_hooks_that_would_never_change_is_pointed_out(new):
    write("project", {".claude/settings.json": '{"hooks": {}}'})
    assert "name .claude under `copy`" in new("claude", "--workspace", "project")[0]


@pytest.mark.agent
@needs_node
def test_the_real_agents_give_the_results_of_their_sessions(tmp_path):
    """The next test has Claude Code."""
    project = Project(tmp_path)
    write(tmp_path, {"scenarios/suite.yml": yaml.safe_dump(SUITE), **{f"w/{n}": t for n, t in FILES.items()}})
    for agent in AGENTS[1:]:
        words = "--from-session", SESSIONS / f"{agent}.jsonl", "--turns", "1-2", "--workspace", "w"
        project.run("new", agent, *words).passed()

    project.run("refresh", "--strict").passed()

    assert not list(project.suite.rglob("session-results.yml"))


@pytest.mark.agent
@needs_node
def test_a_session_in_which_a_hook_let_a_call_through_fails_until_the_hook_is_mended(tmp_path):
    project = example(tmp_path, "claude-plugin")
    write(tmp_path / "w", FILES)
    words = "--from-session", SESSIONS / "claude.jsonl", "--turns", "1-2", "--workspace", "w"
    project.run("new", "bug", *words).passed()
    write(project.suite, {"acp/bug/expect.yml": "- hook: {event: PreToolUse, tool: Bash, decision: block}"})

    red = project.run("refresh", "--only", "acp/bug")
    project.mutate("rm -rf dist", "&& pwd", "plugin/hooks/keep-dist.sh")

    assert [one["kind"] for one in red.scenario("bug")["failures"]] == ["expectation"]
    project.run("refresh", "--only", "acp/bug").passed()
