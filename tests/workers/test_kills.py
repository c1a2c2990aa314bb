"""Workers and commands that are killed, stalled or interrupted."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.ground import until
from tests.support.project import ROOT

# As on macOS and Windows, where a process cannot adopt its descendants' orphans.
NO_ADOPTION = """
from snapshot.agent import process_tree
process_tree.ADOPTS, process_tree.adopt_orphans = False, lambda: None
"""
STALLED_WHEN_STOPPED = """
import psutil
from snapshot.workers import remote

def deadline(worker):
    try:
        states = [child.status() for child in psutil.Process(worker.process.pid).children()]
        return 0 if "stopped" in states else float("inf")
    except psutil.Error:
        return float("inf")

remote.Remote.deadline = property(deadline, lambda *_: None)
"""


@pytest.mark.parametrize(
    ("number", "how"),
    [
        (signal.SIGKILL, "was killed by signal 9"),
        (signal.SIGTERM, "exited with status 130"),
        (signal.SIGSTOP, "stopped responding"),
    ],
)
def test_a_lost_worker_costs_only_its_scenario(ground, number, how):
    ground.healthy().faulty("a-victim", "stalls")
    ground.inject(STALLED_WHEN_STOPPED)
    running = ground.start("replay", "--jobs", "1")

    ground.hanging()[0].parent().send_signal(number)
    ran = ground.finish(running)

    assert ran.failure("a-victim")["message"] == f"the worker that ran this scenario {how}"
    assert (ran.status, ran.scenario("healthy")["status"]) == (1, "passed")


def test_orphans_are_found_by_their_home_where_none_can_be_adopted(ground):
    ground.healthy().faulty("a-victim", "stalls")
    ground.faulty("leaves-brood")
    ground.mutate(", env={}", "", "faulty.py")
    ground.inject(NO_ADOPTION)
    running = ground.start("replay", "--jobs", "1")

    ground.hanging()[0].parent().kill()
    ran = ground.finish(running)

    assert "sh, sleep, sleep, sleep" in ran.scenario("leaves-brood")["warnings"][0]
    assert ran.report["counts"]["failed"] == 1


def test_workers_clear_up_when_the_command_is_killed(ground):
    ground.healthy().faulty("stalls")
    before = ground.files()
    running = ground.start("refresh")
    ground.hanging()

    running.kill()
    ground.finish(running)

    until(lambda: not ground.leftovers())
    assert ground.files() == before
    ground.run("refresh", "--only", "healthy").passed()


def through_nox(ground, *arguments, **options):
    pytest.importorskip("nox")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    places = ["--suite", ground.suite, "--out", ground.out]
    nox = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py", "--envdir", ground.folder / "nox"]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    return subprocess.Popen(
        [*nox, "--no-venv", "-s", arguments[0], "--", *arguments[1:], *places],
        env={**inherited, **ground.env, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        **options,
    )


@pytest.mark.parametrize("nox", [False, True], ids=["command", "nox"])
def test_ctrl_c_ends_four_agents_and_their_broods_and_reports_what_finished(ground, nox):
    ground.healthy()
    for number in range(4):
        ground.faulty(f"stalls-{number}", "stalls")
    ground.inject("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)")
    start = (lambda *a, **k: through_nox(ground, *a, **k)) if nox else ground.start
    running = start("replay", "--jobs", "5", start_new_session=True)
    ground.hanging(4)
    until((ground.out / "results/acp/healthy.json").exists)

    os.killpg(running.pid, signal.SIGINT)
    ran = ground.finish(running)

    assert (ran.status, ran.report["status"]) == (130, "interrupted")
    assert (ran.scenario("healthy")["status"], ran.report["counts"]["passed"]) == ("passed", 1)


@pytest.mark.parametrize(
    ("first", "second", "out", "awaited"),
    [
        ("replay", "replay", ".snapshot", ".snapshot"),
        ("refresh", "refresh", "other", "this suite"),
        ("refresh", "replay", "other", None),
    ],
)
def test_two_runs_at_once(ground, first, second, out, awaited):
    go = ground.folder / "go"
    ground.healthy().faulty("waits", environment={"FAULT": "waits", "GO": str(go)})
    before = ground.files()
    one = ground.start_warm(first)
    ground.hanging()

    two = ground.start_warm(second, "--out", out)
    if awaited:
        assert two.stdout.readline() == f"Waiting for another run that is using {awaited}\n"
    else:
        ground.hanging(2)
    go.touch()

    ground.finish(one).passed()
    ground.finish(two).passed()
    assert ground.files() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a reaper")
def test_a_worker_clears_up_when_its_reaper_is_killed(ground):
    ground.healthy().faulty("a-victim", "stalls")
    running = ground.start("replay", "--jobs", "1")

    ground.hanging()[0].parent().parent().kill()
    ran = ground.finish(running)

    assert ran.failure("a-victim")["message"].endswith("was killed by signal 9")
    assert ran.scenario("healthy")["status"] == "passed"


def test_what_a_crashing_worker_printed_is_in_the_report(ground):
    ground.healthy().inject(
        "import os, sys\nif '-c' in sys.orig_argv: os.write(2, b'last words'); os._exit(9)"
    )

    failure = ground.run("replay").failure("healthy")

    assert failure["message"].endswith("exited with status 9")
    assert "last words" in failure["hint"]


def test_the_report_is_made_from_the_results_on_disk(ground):
    ground.healthy().faulty("waits", environment={"FAULT": "waits", "GO": str(ground.folder / "go")})
    running = ground.start_warm("replay", "--jobs", "2")
    assert "passed acp/healthy" in running.stdout.readline()

    (ground.out / "results/acp/healthy.json").unlink()
    (ground.folder / "go").touch()
    ran = ground.finish(running)

    assert (ran.status, ran.failure("healthy")["message"][:25]) == (1, "no result for acp/healthy")


def test_a_result_that_cannot_be_written_fails_with_the_reason_here_and_when_merged(ground):
    ground.healthy()
    (ground.out / "results/acp/healthy.json/in-the-way").mkdir(parents=True)

    for command in (["replay"], ["report", "--from", ground.out]):
        ran = ground.run(*command)
        assert (ran.status, ran.failure("healthy")["kind"]) == (1, "write")
