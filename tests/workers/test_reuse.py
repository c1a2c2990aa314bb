"""Scenario `b` misbehaves in one way, between `a` and `c` on the same process."""

import shutil
from dataclasses import replace

import pytest
import yaml

from snapshot.suite import discover
from snapshot.workers.job import Job
from snapshot.workers.pool import START_MS, Schedule, Work
from snapshot.workers.reuse_policy import SESSIONS_A_PROCESS
from tests.support.project import TEST_AGENT, Project, prompt, say

# Each fault is switched on by a variable, so one replay has a process for each.
FAULTS = """
import time
FAULT = os.environ["FAULT"] if os.path.exists(os.path.join(os.path.dirname(__file__), "..", "armed")) else ""
heard = {}


def during(session, text):
    heard[session] = text
    if FAULT == "state" and text == "b" and len(heard) > 1:
        update(session, "plan", entries=[])
    if text == "b" and FAULT == "differs":
        update(session, "plan", entries=[])
    if text == "b" and FAULT == "hang":
        time.sleep(600)
    if text == "b" and FAULT == "child":
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], stdout=subprocess.DEVNULL)


def afterwards(exiting):
    # What b leaves comes out when the agent next wakes: in c on a kept process, and at its exit on a new one.
    session = next((session for session, text in heard.items() if text == "b"), None)
    if session and exiting and FAULT == "exit":
        os._exit(3)
    if session and exiting and FAULT == "file":
        open("left", "w").close()
    if session and session not in histories and FAULT in ("late", "stray"):
        heard[session] = ""
        update(session, "plan", entries=[]) if FAULT == "late" else print("hello", flush=True)


def turn(session, text):
    afterwards(False)
    during(session, text)
"""
NAMES = ("none", "differs", "state", "late", "stray", "child", "exit", "file")


@pytest.fixture(scope="module")
def armed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reuse"), reuse=True, env={**TEST_AGENT["env"], "FAULT": ""})
    project.mutate("def turn(session, text):\n", FAULTS)
    project.mutate("    os._exit(0)", "    afterwards(True)\n    os._exit(0)")
    project.add("pin", [say("Hi")])
    originals = [project.add(name, [say("Hi")], [prompt(name)]) for name in "abc"]
    project.run("refresh").passed()
    for source in originals:
        for fault in (*NAMES, "hang"):
            folder = shutil.copytree(source, source.with_name(f"{fault}-{source.name}"))
            manifest = {"version": 1, "profile": "acp", "environment": {"FAULT": fault}}
            (folder / "snapshot.yml").write_text(yaml.safe_dump(manifest))
    (project.folder / "armed").touch()
    return project


def replay(project, out, *flags):
    ran = project.run("replay", "--out", out, *flags)
    ran.out = project.folder / out
    return ran


@pytest.fixture(scope="module")
def kept(armed):
    """With a worker for each fault, so that how one fares has no bearing on the next."""
    return replay(armed, "kept", f"--jobs={len(NAMES)}", *(f"--only={name}-*" for name in NAMES))


@pytest.fixture(scope="module")
def fresh(armed):
    return replay(armed, "fresh", "--fresh", *(f"--only={name}-b" for name in NAMES))


def trio(ran, fault, field):
    return [ran.scenario(f"{fault}-{name}")[field] for name in "abc"]


@pytest.mark.parametrize("fault", NAMES)
def test_kept_and_fresh_give_the_same_verdict(kept, fresh, fault):
    alone = fresh.scenario(f"{fault}-b")
    assert alone["process"] == "fresh"
    assert alone["status"] == ("failed" if fault in ("differs", "exit") else "passed")
    assert trio(kept, fault, "status") == ["passed", alone["status"], "passed"]
    shared = kept.scenario(f"{fault}-b")
    assert [(f["kind"], f["diff"]) for f in shared["failures"]] == [
        (f["kind"], f["diff"]) for f in alone["failures"]
    ]
    assert {*shared["warnings"]} >= {*alone["warnings"]}


@pytest.mark.parametrize(
    ("fault", "processes"),
    [
        ("none", ["fresh", "kept", "kept"]),
        ("differs", ["fresh", "rerun", "fresh"]),
        ("child", ["fresh", "rerun", "fresh"]),
        ("late", ["fresh", "rerun", "kept"]),
        ("stray", ["fresh", "rerun", "rerun"]),
        ("exit", ["rerun", "rerun", "rerun"]),
        ("file", ["rerun", "rerun", "rerun"]),
    ],
)
def test_a_process_is_retired_after_trouble_and_the_report_says_how_each_ran(kept, fault, processes):
    assert trio(kept, fault, "process") == processes


def test_a_late_frame_is_laid_at_the_scenario_whose_session_it_names(kept):
    assert "after the reply to session/close" in kept.scenario("late-b")["warnings"][0]
    assert kept.scenario("late-c")["warnings"] == []


def test_failing_only_on_a_kept_process_is_a_warning(kept):
    warning = "passed on a new agent process, but failed on a kept one: stdout.expected.jsonl mismatch"
    assert trio(kept, "state", "warnings") == [[], [warning], []]


def test_a_process_that_hangs_is_not_used_again(armed):
    ran = replay(armed, "hang", "--only", "hang-[bc]", "--timeout", "5", "--jobs", "1")
    assert ran.failure("hang-b")["kind"] == "timeout"
    assert ran.scenario("hang-c")["process"] == "fresh"


def test_a_process_is_replaced_once_it_has_served_its_share(tmp_path):
    project = Project(tmp_path, reuse=True)
    project.add("pin", [say("Hi")])
    source = project.add("plain", [say("Hi")])
    project.run("refresh").passed()
    names = [f"copy-{number:03}" for number in range(SESSIONS_A_PROCESS + 2)]
    for name in names:
        shutil.copytree(source, source.with_name(name))
    ran = project.run("replay", "--only", "copy-*", "--jobs", "1", "--strict")
    ran.passed()
    processes = [ran.scenario(name)["process"] for name in names]
    assert processes == ["fresh", *["kept"] * (SESSIONS_A_PROCESS - 1), "fresh", "kept"]


def started(armed, costs, workers=4, reuses=True):
    """How many agents are started at once for scenarios that cost this much."""
    scenario = discover.load_suite(armed.suite).scenarios["acp/a"]
    job = Job(scenario, "replay", armed.out, "", timeout=1, reuses=reuses)
    schedule, groups = Schedule(Work(replace(job, run_id=str(cost)), cost) for cost in costs), []
    while len(groups) < workers and (taken := schedule.take("", [group for group, _ in groups])):
        groups.append(taken)
    return [int(job.run_id) for _, job in groups]


def test_an_agent_is_started_only_if_the_work_repays_it_and_the_longest_goes_first(armed):
    assert started(armed, [100, 300, 200]) == [300]
    assert len(started(armed, [START_MS // 10] * 15)) == 2
    assert len(started(armed, [START_MS // 10] * 150)) == 4
    assert started(armed, [100, 300, 200], reuses=False) == [300, 200, 100]


@pytest.fixture
def stored(tmp_path):
    project = Project(tmp_path, reuse=True)
    for name in "abc":
        project.add(name, [say("Hi")], [prompt(name)])
    project.run("refresh").passed()
    return project


def refreshed(project, *flags):
    (project.out / "history.json").unlink()  # it would choose the order
    ran = project.run("refresh", "--jobs", "1", *flags).passed()
    return [ran.scenario(name)["process"] for name in "abc"]


def test_refresh_confirms_unchanged_evidence_on_a_kept_process(stored):
    before = stored.files()
    assert refreshed(stored) == ["fresh", "kept", "kept"]
    assert refreshed(stored, "--fresh") == ["fresh"] * 3
    assert stored.files() == before


@pytest.mark.parametrize(
    ("when", "processes"),
    [
        ('text == "b"', ["fresh", "rerun", "kept"]),
        ("len(turns) > 1", ["fresh", "rerun", "rerun"]),
        ("len(turns) == 1", ["rerun", "rerun", "rerun"]),
    ],
)
def test_refresh_stores_only_what_a_new_process_gives(stored, when, processes):
    start = "def turn(session, text):\n"
    fault = f'    turns.append(text)\n    if {when}:\n        update(session, "plan", entries=[])\n'
    stored.mutate(start, f"turns = []\n{start}{fault}")
    assert refreshed(stored) == processes
    after = stored.files()
    refreshed(stored, "--fresh")
    assert stored.files() == after


def test_answers_cancels_errors_and_setups_share_a_process(tmp_path):
    project = Project(tmp_path, reuse=True, setups={"made": ["{{python}}", "-c", "open('made', 'w')"]})
    write = "- prompt: Go\n- tool: write\n  arguments: {path: a, content: b}\n  answer: %s\n- text: Done"
    project.tell("a", "- prompt: Go\n- text: Hi")
    project.tell("allow", write % "allow_once", workspace={"final": True})
    project.tell("cancel", "- prompt: Go\n- hang: true\n  cancel: true")
    project.tell("error", "- prompt: Go\n- error: {code: AUTH, message: No}")
    project.tell("reject", write % "reject_once")
    for name in ("setup-1", "setup-2"):
        project.tell(name, "- prompt: Go\n- text: Hi", workspace={"setup": "made"})
    project.run("refresh").passed()
    (project.out / "history.json").unlink()
    ran = project.run("replay", "--jobs", "1", "--strict").passed()
    assert [one["key"] for one in ran.report["scenarios"] if one["process"] != "kept"] == [
        "acp/a",
        "acp/setup-1",
    ]


def test_an_agent_need_not_close_sessions_and_its_evidence_is_the_same_with_and_without_reuse(stored):
    stored.mutate('{"close": {}}', "{}")
    stored.run("refresh").passed()
    kept = stored.files()
    assert refreshed(stored) == ["fresh", "kept", "kept"]

    stored.configure(reuse="auto")

    assert refreshed(stored) == ["fresh"] * 3
    assert {path for path, data in stored.files().items() if kept[path] != data} == {"suite.yml"}
    assert "write `reuse: true`" in stored.run("replay", "--strict").passed().report["notes"][0]


@pytest.mark.parametrize(("globs", "status"), [([], "passed"), ([".*"], "failed")])
def test_a_seeded_file_that_is_read_only_at_the_start_needs_a_new_process(stored, globs, status):
    stored.configure(reuse=True, readAtStart=globs)
    stored.mutate("histories = {}\n", 'histories = {}\nSYSTEM += "!" * os.path.exists(".settings")\n')
    (stored.suite / "acp/b/workspace").mkdir()
    (stored.suite / "acp/b/workspace/.settings").touch()
    (stored.out / "history.json").unlink()
    assert stored.run("replay", "--jobs", "1").scenario("b")["status"] == status
