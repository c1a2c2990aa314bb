import glob
import re
import signal
import time

import pytest
import yaml

from snapshot.base import patterns
from snapshot.formats import varying
from tests.support.project import TEST_AGENT, Project, call, known, say

# The agent counts its runs in a file, so that what varies does so for certain.
COUNTER = """
import time
FLAKE = os.environ.get("FLAKE", "")
RUN = 0
if FLAKE:
    with open(os.path.join(os.path.dirname(__file__), "..", FLAKE + ".count"), "ab", 0) as counter:
        RUN = counter.write(os.getcwd().encode() + b"\\n")  # every run's folder has the same length
        RUN = counter.tell() // RUN
if FLAKE == "crash" and RUN == 3:
    sys.exit("out of luck")
if FLAKE == "request":
    SETTINGS["user"] = uuid.uuid4().hex
if FLAKE == "file":
    open(f"cache-{uuid.uuid4().hex}.tmp", "w").close()
    open("pid", "w").write(str(RUN))


def flake(session):
    if FLAKE == "id":
        update(session, "plan", traceId=(trace := "tr_" + uuid.uuid4().hex), note=f"see {trace}")
    if FLAKE == "clock":
        update(session, "plan", took=time.time_ns(), startedAt=f"at second {RUN}", steps=3)
    if FLAKE == "order":
        for kind in ["available_commands_update", "tool_call"][:: 1 if RUN % 2 else -1]:
            update(session, kind)
    if FLAKE == "race":
        for name in "ab"[:: 1 if RUN % 2 else -1]:
            update(session, "tool_call", title=name)
    if FLAKE == "chunks":
        for text in ("abcdefgh"[:RUN], "abcdefgh"[RUN:]):
            update(session, "agent_thought_chunk", content={"type": "text", "text": text})


def turn(session, text):
    flake(session)
"""
SETTLED = ["id", "clock", "order", "chunks", "request", "file", "text"]


@pytest.fixture(scope="module")
def flaky(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stress"), ignorePaths=["*.log"], **known("acp-shape"))
    project.mutate("def turn(session, text):\n", COUNTER)
    project.add("steady", [say("北 is north")])
    project.add("changed", [say("Hi")])
    for name in ("id", "clock", "order", "race", "chunks", "crash"):
        project.add(name, [say("Hi")], environment={"FLAKE": name})
    project.add("file", [say("Hi")], environment={"FLAKE": "file"}, workspace={"final": True})
    shared = {"class": "own", "pin": True, "systemPromptSource": "steady", "toolSchemasSource": "steady"}
    project.add("request", [say("Hi")], environment={"FLAKE": "request"}, header=shared)
    project.add("text", [call("shell", command="echo 3 tests; echo ran as job $$ today"), say("Hi")])
    project.run("refresh", "--only", "steady", "--only", "changed").passed()
    project.mutate("Hi", "Ho", "acp/changed/stdout.expected.jsonl")
    before = project.files()
    ran = project.run("stress", "--runs", "3", "--seed", "7", "--out", "first")
    ran.out = project.folder / "first"
    assert project.files() == before
    return project, ran


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("id", "stdout.expected.jsonl: a value varies at plan #1: params.update.traceId"),
        ("clock", "stdout.expected.jsonl: a value varies at plan #1: params.update.took"),
        ("order", "stdout.expected.jsonl: the order varies at available_commands_update #1"),
        ("race", "stdout.expected.jsonl: the order varies at tool_call #1"),
        ("chunks", "stdout.expected.jsonl: the same text is cut into different chunks"),
        ("request", "session.v4.jsonl: a value varies at request/header #1: data.header.config.user"),
        ("file", "workspace.expected: what is there varies at cache-"),
        ("text", "session.v4.jsonl: a value varies at tool/result #1: data.message.content[0].text, line 2"),
        ("crash", "fails in 1 of 3 runs ("),
    ],
)
def test_what_varies_is_named(flaky, name, message):
    failure = flaky[1].failure(name)
    assert failure["kind"] == "unstable"
    assert failure["message"].startswith(message)


def test_the_report_shows_the_values_and_how_to_repeat_the_run(flaky):
    ran = flaky[1]
    assert ran.status == 1
    assert len(set(re.findall(r"run [123]: ran as job (\d+) today", ran.output))) == 3
    assert "snapshot stress --only acp/text --out first --runs 3 --seed 7" in ran.output
    assert "No setting sorts this" in ran.failure("race")["hint"]
    assert ran.scenario("steady")["status"] == "passed"
    assert {s["process"] for s in ran.report["scenarios"]} == {"fresh"}
    assert "out of luck" in ran.failure("crash")["message"]
    assert not list(ran.out.glob(".stress*"))
    assert all((ran.out / name).exists() for name in ("report.html", "junit.xml"))


def test_a_stable_scenario_that_differs_from_its_evidence_fails_as_in_replay(flaky):
    assert [f["message"] for f in flaky[1].scenario("changed")["failures"]] == [
        "stdout.expected.jsonl mismatch"
    ]


def test_the_printed_lines_are_narrow_and_settle_it(flaky):
    project, ran = flaky
    lines = re.search(r"^compositions:\n(?: .*\n)+", ran.output, re.MULTILINE)[0]
    assert yaml.safe_load(lines)["compositions"]["default"] == {
        "idKeys": {"traceId": "id"},
        "clockFields": {"plan": ["params.update.took", "params.update.startedAt"]},
        "omitUpdates": ["available_commands_update"],
        "joinChunks": True,
        "maskRequest": ["user"],
        "ignorePaths": ["*.log", "cache-*.tmp", "pid"],
        "scrub": {"varying": ["(?m)^ran as job ([0-9]+) today$"]},
    }
    own = "".join(
        f"    {key}: {yaml.safe_dump(v, default_flow_style=True, width=999)}"
        for key, v in (TEST_AGENT | known("acp-shape")).items()
    )
    (project.suite / "suite.yml").write_text(f"version: 1\n{lines}{own}")
    only = [f"--only={name}" for name in SETTLED]
    project.run("refresh", *only).passed()
    assert "note:" not in project.run("stress", "--runs", "2", "--seed", "7", *only).passed().output
    # Three runs, two of a refresh, and two more. The seed alone named the folder of each second run.
    folders = [path.split("/")[-2] for path in (project.folder / "id.count").read_text().split()]
    assert (len(folders), len(set(folders))) == (7, 6)


def test_an_interrupt_passes_nothing_that_had_runs_to_go(project):
    project.add("steady", [say("Hi")])
    project.run("refresh").passed()
    process = project.start("stress", "--runs", "100000")
    while process.poll() is None and not glob.glob(".stress-*/*", root_dir=project.out):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    ran = project.finish(process)
    assert (ran.status, ran.scenario("steady")["status"]) == (130, "skipped")
    assert not list(project.out.glob(".stress*"))


@pytest.mark.parametrize(
    ("seen", "later", "untouched"),
    [
        (["at 2026-12-25T06:57:04Z.", "at 2026-12-25T06:57:09Z."], "at 2027-01-01T00:00:00Z.", "at 12."),
        (["took 9ms, 3 files", "took 12ms, 3 files"], "took 1042ms, 3 files", "3 files"),
        (["took 1 s", "took 1.25 s"], "took 0.5 s", "took a s"),
        (["id 0a1b2c3d", "id ffe1d2c3"], "id 12345678", "id 123"),
        (["{{cwd}}/a 1 2", "{{cwd}}/a 3 4"], "{{cwd}}/a 5 6", "b 5"),
    ],
)
def test_a_pattern_covers_later_values_and_little_else(seen, later, untouched):
    def scrubbed(text):
        for pattern in varying.scrub_patterns(seen):
            text = patterns.replace(text, patterns.spans(pattern, text), lambda _: "{{varying}}")
        return text

    assert scrubbed(later) == scrubbed(seen[0]) != seen[0]
    assert scrubbed(untouched) == untouched


def test_no_pattern_is_offered_for_texts_that_have_nothing_in_common():
    assert varying.scrub_patterns(["all is well", "it failed"]) == []
