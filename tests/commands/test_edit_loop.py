import json
import shutil

import pytest

from tests.support.project import Project, call, say

TOOL_TEXT = "Run a shell command.", "Start a shell command."


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("loop"))
    project.add("pin", [say("Hi")])
    project.add("talk", [say("Hello")])
    project.add("write", [call("link", path="b", target="a"), say("Done")], workspace={"final": True})
    project.run("refresh").passed()
    return project


@pytest.fixture
def suite(refreshed, project):
    shutil.copytree(refreshed.suite, project.suite, symlinks=True, dirs_exist_ok=True)
    return project


def statuses(ran):
    return {scenario["key"].partition("/")[2]: scenario["status"] for scenario in ran.report["scenarios"]}


def link_of(project):
    return str((project.suite / "acp/write/workspace.expected/b").readlink())


def retarget(project):
    project.mutate('os.symlink(arguments["target"]', 'os.symlink("z"')


def test_one_change_is_one_cause_and_can_be_accepted_in_steps(suite):
    assert suite.run("accept").status == 2
    suite.mutate(*TOOL_TEXT)
    retarget(suite)
    before = suite.files()
    ran = suite.run("replay")
    assert (ran.status, suite.files()) == (1, before)
    causes = [(cause["nature"], len(cause["scenarios"])) for cause in ran.report["causes"]]
    assert causes == [("behaviour", 1), ("wording", 3)]
    assert ran.output.count("Start a shell") == 1

    suite.run("check").passed()
    early = suite.run("accept", "--only", "write")
    assert (early.status, suite.files(), link_of(suite)) == (1, before, "a")
    assert "acp/pin pins this header class" in early.output

    first = suite.run("accept", "--only", "pin").passed()
    assert "changed: scenarios/acp/pin/tool-schemas.expected.json" in first.output
    assert "changed: scenarios/acp/write/workspace.expected\n" in suite.run("accept").passed().output
    assert link_of(suite) == "z"
    assert "nothing to accept" in suite.run("accept").output
    assert suite.run("report", "--from", suite.out, "--out", "merged").status == 1
    suite.run("replay", "--strict").passed()


def test_accept_after_a_failed_refresh_takes_the_scenario_that_failed(suite):
    suite.mutate(*TOOL_TEXT)
    retarget(suite)
    ran = suite.run("refresh")
    assert statuses(ran) == {"pin": "passed", "talk": "passed", "write": "failed"}
    assert link_of(suite) == "a"
    suite.run_printed(ran.scenario("write")["commands"]["accept"]).passed()
    suite.run("replay").passed()


def test_accept_changes_no_workspace_whose_difference_was_never_shown(suite):
    retarget(suite)
    suite.mutate(
        '    history.append({"role": "user"',
        '    os.environ.get("DIE") and os._exit(9)\n    history.append({"role": "user"',
    )
    suite.mutate("profile: acp", "profile: acp\nenvironment: {DIE: '1'}", "acp/pin/snapshot.yml")
    assert statuses(suite.run("refresh", "--only", "pin", "--only", "write"))["write"] == "skipped"
    ran = suite.run("accept", "--only", "write")
    assert (ran.status, link_of(suite)) == (1, "a")
    assert "complete final workspace" in ran.output


def test_accept_refuses_a_crash_and_a_scenario_that_has_changed_since(suite):
    suite.mutate('"loadSession": True', '"loadSession": False')
    suite.mutate('return "linked"', "os._exit(9)")
    assert suite.run("replay").report["counts"]["failed"] == 3
    suite.mutate("Go", "Stop", "acp/talk/input.json")
    (suite.suite / "acp/pin/.DS_Store").write_bytes(b"\0")
    before = suite.files()
    ran = suite.run("accept")
    assert ran.status == 1
    assert [path for path, data in suite.files().items() if before[path] != data] == [
        "acp/pin/stdout.expected.jsonl"
    ]
    assert "acp/write cannot be accepted, since its run did not finish" in ran.output
    assert "acp/talk has changed since it ran" in ran.output


def test_last_failed_remembers_across_runs_and_fail_fast_stops(suite):
    assert suite.run("list", "--last-failed").status == 2
    suite.mutate(*TOOL_TEXT)
    ran = suite.run("replay", "--fail-fast", "--jobs", "1")
    assert (ran.status, statuses(ran)) == (1, {"pin": "failed", "talk": "skipped", "write": "skipped"})
    assert "not run, after --fail-fast" in ran.output
    suite.mutate(*reversed(TOOL_TEXT))
    suite.run("replay", "--only", "talk").passed()
    assert statuses(suite.run("replay", "--last-failed").passed()) == {"pin": "passed"}
    assert suite.run("replay", "--last-failed").status == 2


def test_list_gives_keys_or_json(suite):
    assert suite.run("list", "--only", "*t*e", "--only", "acp/pin").passed().output == "acp/pin\nacp/write\n"
    rows = json.loads(suite.run("list", "--json").output)
    assert [(row["name"], row["pin"]) for row in rows] == [(n, "acp/pin") for n in ("pin", "talk", "write")]


def test_check_gives_every_fault_in_one_pass_without_the_agent(suite):
    suite.configure(install={"pip": "not-installed==1"})
    (suite.suite / "acp/talk/stdout.expected.jsonl").unlink()
    (suite.suite / "acp/talk/replay.override.json").write_text("[]")
    suite.mutate("{{system}}", "Plain text", "acp/write/session.v4.jsonl")
    (suite.suite / "acp/orphan").mkdir()
    (suite.suite / "acp/orphan/input.json").write_text("{}")
    ran = suite.run("check")
    assert ran.status == 1
    for fault in (
        "talk/stdout.expected.jsonl",
        "presence must match",
        "unscrubbed system prompt",
        "acp/orphan",
    ):
        assert fault in ran.output


def test_a_warning_fails_only_under_strict_and_cannot_be_accepted(suite):
    suite.mutate("def serve():\n", 'def serve():\n    open("stray", "w")\n')
    warning = "talk: a changed workspace requires workspace.final"
    assert suite.run("replay", "--only", "talk").passed().scenario("talk")["warnings"] == [warning]
    ran = suite.run("replay", "--only", "talk", "--strict")
    assert (ran.status, ran.failure("talk")["kind"]) == (1, "warning")
    assert ran.output.count(warning) == 1
    assert ran.scenario("talk")["commands"] == {"rerun": "snapshot replay --only acp/talk --strict"}
    assert suite.run("accept").status == 1


def test_what_the_host_lacks_is_skipped_with_the_reason_but_still_guarded(suite):
    suite.mutate("profile: acp", "profile: acp\nplatform: pwsh", "acp/talk/snapshot.yml")
    only, bare = ("--only", "pin", "--only", "talk"), {"PATH": str(suite.folder)}
    ran = suite.run("replay", *only, env=bare).passed()
    assert "skipped: acp/talk: needs PowerShell, and pwsh is not on PATH" in ran.output
    assert suite.run("list", "--platform", "posix").output == "acp/pin\nacp/write\n"
    for flags in (("--platform", "pwsh"), ("--only", "talk")):
        ran = suite.run("replay", *flags, env=bare)
        assert (ran.status, "needs PowerShell" in ran.output) == (2, True)
    (suite.suite / "acp/talk/stdout.expected.jsonl").write_text("not JSON")
    for mode in ("replay", "refresh"):
        assert statuses(suite.run(mode, *only, env=bare)) == {"pin": "passed", "talk": "failed"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replay --only pin --only tlak", "--only tlak selects no scenario"),
        ("replay --shard 4/3", "--shard must be I/N"),
        ("replay --timeout nan", "--timeout must be a positive number"),
        ("replay --out scenarios/out", "lies inside the suite"),
        ("refresh --shard 1/2", "refresh refuses --shard"),
        ("record", "nothing to record: every selected scenario is skipped"),
        ("record --upstream http://127.0.0.1/?key=1", "URL with no credentials or query\n"),
        ("stress --runs 1", "--runs must be a whole number of at least 2"),
    ],
)
def test_when_nothing_can_run_the_status_is_2(refreshed, arguments, message):
    ran = refreshed.run(*arguments.split())
    assert (ran.status, message in ran.output) == (2, True), ran.output
