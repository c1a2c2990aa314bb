import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshot.base.errors import Fault
from snapshot.base.failure import Failure, FailureKind, Where
from snapshot.report import console, sides, terminal
from snapshot.report.progress import Progress
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode
from tests.report.samples import (
    CONTROLS,
    HOSTILE,
    change,
    difference,
    failed,
    hostile,
    passed,
    report,
    skipped,
    write_requests,
)


def shown(*results, **fields):
    return console.render(terminal.lines(report(*results, **fields), Path("report.html")), colour=False)


def values(expected, actual):
    unstable = change(expected, actual, kind=FailureKind.UNSTABLE)
    return [line[14:] for line in shown(failed("acp/a", unstable)).split("\n")[3:5]]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_terminal(monkeypatch, no_colour):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_colour)
    monkeypatch.setattr(sys, "stdout", Terminal())
    return sys.stdout


def test_a_failure_leads_with_its_title_and_ends_with_the_commands():
    failure = change(hint="Look closely.", file="acp/a/session.v4.jsonl", line=7)
    assert shown(failed("acp/a", failure), passed("acp/b")).split("\n") == [
        "",
        "FAILED acp/a",
        f"  behaviour: A result is now new words  ({failure.changes[0].id})",
        "    - old words",
        "    + new words",
        "  session.v4.jsonl mismatch, in scenarios/acp/a/session.v4.jsonl:7",
        "  hint: Look closely.",
        "  rerun:  snapshot replay --only acp/a",
        f"  accept: snapshot accept --cause {failure.changes[0].id}",
        "",
        "report: report.html",
        "1 passed, 1 failed, 0 skipped",
        "",
    ]


def test_a_long_string_shows_only_the_words_that_changed():
    filler = "Some more words. " * 150
    expected, actual = values(f"{filler}red {filler}one {filler}", f"{filler}blue {filler}two {filler}")
    assert re.findall(r"\[-(.*?)-]", expected) == ["red", "one"]
    assert re.findall(r"{\+(.*?)\+}", actual) == ["blue", "two"]
    assert len(expected) < 250


@pytest.mark.parametrize(
    ("expected", "actual", "lines"),
    [
        ("a b", "a  b", ["a[-·-]b", "a{+··+}b"]),
        ("a b", "a\tb", ["a[-·-]b", "a{+→+}b"]),
        ("a", "a\n", ["a", "a{+↵+}"]),
        ("a\nb", "a\r\nb", ["a↵b", "a{+\\r+}↵b"]),
        ("a b", "a\xa0b", ["a[-·-]b", "a{+\\xa0+}b"]),
        ("ab", "a\u200bb", ["[-ab-]", "{+a\\u200bb+}"]),
        (None, "", ["(nothing)", "(empty)"]),
    ],
)
def test_changes_that_the_eye_would_miss_are_spelled_out(expected, actual, lines):
    assert values(expected, actual) == lines


@given(st.text("ab .\n\\", max_size=30), st.text("ab .\n\\", max_size=30))
def test_the_marked_pieces_add_up_to_each_side(old, new):
    pair = sides.compare(old, new, context=99, changes=99, width=99)
    joined = ["".join(text for text, _ in side).replace("·", " ").replace("↵", "") for side in pair]
    assert joined == [old, new]
    assert any(changed for side in pair for _, changed in side) == (old != new)


def test_a_change_at_the_end_of_a_long_diff_line_is_not_cut_off():
    filler = "word " * 200
    text = shown(failed("acp/a", change(more=[difference(Where("later"), f"{filler}red", f"{filler}blue")])))
    assert "word [-red-]\n    + …" in text


def test_one_change_is_printed_once_however_many_files_and_scenarios_show_it():
    sent = change(kind=FailureKind.TRANSCRIPT, message="stdout mismatch")
    text = shown(*(failed(f"acp/s{n}", change(ordinal=n), sent) for n in range(40)))
    assert (text.count("old words"), "Before you accept" in text) == (1, False)
    assert "  in acp/s0, acp/s1, acp/s2, acp/s3, acp/s4 and 35 more\n" in text


def test_the_report_stays_short_however_many_causes_it_has():
    text = shown(*(failed(f"acp/s{n}", change(actual=f"word{n}")) for n in range(300)))
    assert (text.count("FAILED"), text.count("accept:"), len(text.splitlines()) < 60) == (5, 5, True)
    assert "295 more changes of behaviour, which the page shows:" in text


def test_one_expectation_that_fails_in_several_agents_is_told_once_with_what_each_found():
    def unmet(found):
        return Failure(FailureKind.EXPECTATION, f"expected tea\nfound: {found}", file="a/expect.yml", line=1)

    text = shown(failed("a@x", unmet("milk")), failed("a@y", unmet("milk")), failed("a@z", unmet("water")))
    assert (text.count("FAILED"), text.count("milk"), "a@z: expected tea" in text) == (1, 1, True)


@pytest.mark.parametrize(("count", "others", "rerun_names"), [(6, 1, 6), (6, 0, 0), (13, 1, 0)])
def test_a_rerun_covers_what_accept_takes_of_a_cause(count, others, rerun_names):
    results = [failed(f"acp/s{n}") for n in range(count)] + [failed("acp/z", change(actual="z"))] * others
    assert report(*results).causes[0].commands["rerun"].count("--only") == rerun_names


def test_huge_values_and_diffs_are_bounded():
    old, new = (" ".join(str(n * step) for n in range(100_000)) for step in (3, 7))
    lines = "\n".join(f"line {n}" for n in range(995))
    text = shown(failed("acp/a", change(old, new, more=[difference(None, None, lines)])))
    assert len(text) < 3000
    assert "Before you accept, read 993 more changed lines in report.html#" in text


@pytest.mark.skipif(os.name == "nt", reason="POSIX quoting")
def test_commands_carry_the_flags_and_can_be_pasted():
    text = shown(failed("acp/it's[1]"), suite="my suite", out="out")
    [command] = [line.split(None, 1)[1] for line in text.split("\n") if "rerun:" in line]
    assert shlex.split(command)[2:] == ["--only", "acp/it's[[]1]", "--suite", "my suite", "--out", "out"]


def test_accept_is_not_offered_for_a_run_that_broke():
    text = shown(failed("acp/a", change(), Failure(FailureKind.WARNING, "a process leaked")))
    assert "snapshot accept" not in text
    assert "snapshot replay --only acp/a --strict\n" in text


@pytest.mark.parametrize(
    ("failure", "times"),
    [
        (Failure(FailureKind.AGENT, "exited"), 1),
        (Failure(FailureKind.TIMEOUT, "stalled: no config"), 1),
        (change(), 0),
    ],
)
def test_stderr_is_shown_once_and_only_where_it_helps(failure, times):
    assert shown(failed("acp/a", failure, stderr="no config\n")).count("no config") == times


def test_remarks_and_faults():
    results = passed("acp/a", warnings=["slow"], written=["acp/a/x.json"]), skipped("acp/b")
    faults = [Fault("bad token", "Refresh it.", file="acp/a/s.jsonl", line=4), Fault("no pin", key="acp/c")]
    text = shown(*results, passed("acp/d", status=Status.CACHED), faults=faults, notes=["2 are stale"])
    assert [line for line in text.split("\n") if line] == [
        "scenarios/acp/a/s.jsonl:4: bad token",
        "  hint: Refresh it.",
        "acp/c: no pin",
        "warning: acp/a: slow",
        "skipped: acp/b: needs pwsh",
        "changed: scenarios/acp/a/x.json",
        "note: 2 are stale",
        "report: report.html",
        "1 passed, 0 failed, 1 skipped, 1 cached",
    ]


KEEP = "Rerun with --keep to leave the run's folder in place.\n"


def test_fifty_failures_of_one_cause_point_to_requests_and_to_keep_once(tmp_path):
    results = [failed(f"acp/s{n}", process="fresh") for n in range(50)]
    first, *_ = [write_requests(tmp_path, result.key) for result in results[1:]]  # one called no model
    text = shown(*results, folder=tmp_path)
    assert f"\n  requests to the model: {first}\n  rerun:" in text
    assert (text.count("requests.jsonl"), text.count(KEEP)) == (1, 1)


def test_each_section_points_to_requests_that_no_earlier_one_did(tmp_path):
    crash = Failure(FailureKind.AGENT, "exited")
    paths = [write_requests(tmp_path, key) for key in ("acp/a", "acp/b", "acp/c")]
    results = failed("acp/a", crash, change()), failed("acp/b"), failed("acp/c", change(actual="else"))
    text = shown(*results, folder=tmp_path)
    assert [text.count(str(path)) for path in paths] == [1, 0, 1]


@pytest.mark.parametrize(
    ("result", "mode"),
    [
        (passed("acp/a", process="fresh"), "replay"),
        (failed("acp/a"), "replay"),
        (failed("acp/a", process="fresh"), "accept"),
    ],
    ids=["passed", "no agent started", "no run"],
)
def test_keep_is_mentioned_only_for_a_run_that_failed(result, mode):
    text = shown(result, mode=Mode(mode))
    assert ("--keep" in text, "requests" in text) == (False, False)


def test_every_run_folder_is_printed_in_order(tmp_path):
    folders = [tmp_path / name for name in "zyx"]
    for folder in folders:
        folder.mkdir()
    z, y, x = map(str, folders)
    text = shown(passed("acp/a", run_folders=[z, y]), failed("acp/b", process="fresh", run_folders=[x]))
    assert f"run folder: acp/a: {z}\nrun folder: acp/a: {y}\nrun folder: acp/b: {x}\n" in text
    assert KEEP not in text


def test_a_long_list_of_skips_does_not_bury_its_reason():
    text = shown(*(skipped(f"acp/{name}") for name in "abcdefg"))
    assert "skipped: acp/a, acp/b, acp/c, acp/d, acp/e and 2 more: needs pwsh\n" in text


def test_agent_text_stays_text_and_messages_stay_whole():
    message = "option [allow_once] was not offered [/a/b] " + "word " * 100
    text = shown(hostile(), failed("acp/b", Failure(FailureKind.AGENT, message)))
    assert message in text
    assert not set(text) & set(CONTROLS)
    assert "##[" not in text
    assert not [line for line in text.split("\n") if line.lstrip().startswith("::")]


def test_our_own_marks_cannot_complete_a_workflow_command():
    assert "##[" not in values("x" * 70 + " ##old", "x" * 70 + " ##new")[0]


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_without_no_color(monkeypatch, no_colour, coloured):
    screen = on_terminal(monkeypatch, no_colour)
    console.say([[("text", "red")]])
    assert screen.getvalue() == ("\x1b[31mtext\x1b[0m\n" if coloured else "text\n")


def test_a_stdout_that_is_not_utf8(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", newline=""))
    console.say(console.block("北"))
    assert sys.stdout.buffer.getvalue() == b"\\u5317\n"


def test_a_closed_pipe_changes_nothing():
    reading, writing = os.pipe()
    os.close(reading)
    program = "from snapshot.report import console; console.write('a'); console.write('b' * 99999)"
    done = subprocess.run([sys.executable, "-c", program], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def run_progress():
    with closing(Progress()) as progress:
        progress.planned(3)
        progress.started("acp/a")
        for result in failed("acp/a"), skipped("acp/b"), passed("acp/a"), passed("acp/c"):
            progress.finished(result)
        progress.note(HOSTILE)


def test_progress_when_piped_is_a_line_per_verdict(capsys):
    run_progress()
    text = capsys.readouterr().out
    assert text.split("\n")[:3] == [
        "[1/3] failed acp/a (1.2 s)",
        "[2/3] passed acp/a (1.2 s)",
        "[3/3] passed acp/c (1.2 s)",
    ]
    assert not set(text) & set(CONTROLS)
    assert "\n::" not in text


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_progress_on_a_terminal_is_live(monkeypatch, no_colour, coloured):
    screen = on_terminal(monkeypatch, no_colour)
    run_progress()
    text = screen.getvalue()
    assert "2 passed, 1 skipped" in text
    assert "[/a/b] [allow_once]" in text
    assert "\x1b[2J" not in text
    assert ("\x1b[32m" in text) == coloured


def test_heavy_libraries_are_imported_only_when_used():
    modules = ", ".join(
        f"snapshot.report.{name}" for name in ("publish", "progress", "merge", "conversation")
    )
    program = f"import sys, {modules}; print({{'rich', 'jinja2'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
