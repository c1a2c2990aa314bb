import json
import re
from xml.etree import ElementTree

import pytest

from snapshot.base import limits
from snapshot.base.errors import Fault
from snapshot.base.failure import Differences, Where
from snapshot.report import github, page, sides
from snapshot.report.publish import announce, write_files
from snapshot.transcript import CANONICAL_SESSION_JSONL
from tests.report.samples import (
    CONTROLS,
    change,
    difference,
    failed,
    hostile,
    passed,
    report,
    skipped,
    write_events,
)


@pytest.fixture(autouse=True)
def outside_a_workflow(monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)


def publish(found, out):
    write_files(found, out)
    announce(found, out)


def test_report_json(tmp_path, capsys):
    result = failed("acp/a", change(hint="Look."), process="kept", timings={"launch": 900}, written=["f"])
    result.run_folders = [str(tmp_path)]
    publish(report(result, skipped("sdk/b")), tmp_path)
    data = json.loads((tmp_path / "report.json").read_bytes())
    assert (data["version"], data["mode"], data["status"]) == (1, "replay", "failed")
    assert data["counts"] == {"passed": 0, "failed": 1, "skipped": 1, "cached": 0}
    first, second = data["scenarios"]
    wanted = {"key": "acp/a", "profile": "acp", "durationMs": 1200, "warnings": [], "process": "kept"}
    assert first | wanted | {"timings": {"launch": 900}, "written": ["f"]} == first
    assert (
        first["failures"][0] | {"kind": "log", "hint": "Look.", "diff": change().diff} == first["failures"][0]
    )
    assert second["skipReason"] == "needs pwsh"
    assert (first["runFolders"], second["runFolders"]) == ([str(tmp_path)], [])
    assert data["causes"][0]["scenarios"] == ["acp/a"]
    output = capsys.readouterr().out
    assert output.endswith("\n0 passed, 1 failed, 1 skipped\n")
    assert "::error" not in output


def test_junit_counts_scenarios_and_faults(tmp_path):
    publish(report(passed("acp/a"), failed("acp/b"), skipped("sdk/c"), faults=[Fault("orphan")]), tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "skipped", "time")] == ["4", "2", "1", "3.600"]
    assert [suite.get("name") for suite in root] == ["acp", "sdk", "suite"]
    text = root.find(".//testcase[@name='acp/b']/failure").text
    assert text.startswith(
        "behaviour: A result is now new words\ntool/result #2: data.message.content[0].text\n"
    )
    assert re.search(r"snapshot accept --cause \w+ --only acp/b$", text)
    assert root.find(".//skipped").get("message") == "needs pwsh"


def test_junit_of_an_interrupted_run_is_not_green(tmp_path):
    publish(report(passed("acp/a"), interrupted=True), tmp_path)
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"


def test_agent_text_stays_text_in_every_file(tmp_path):
    publish(report(hostile()), tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert root.find(".//img") is None
    assert "<b>[/a/b] [allow_once] ]]> &amp; {{7*7}} ``` \\x1b[2J\\x00" in root.find(".//system-err").text
    page = (tmp_path / "report.html").read_bytes().decode()
    assert ("<img" in page, page.count("</script>"), set(page) & set(CONTROLS)) == (False, 2, set())
    assert json.loads((tmp_path / "report.json").read_bytes())["scenarios"][0]["stderr"] == hostile().stderr


def test_under_github_actions(tmp_path, monkeypatch, capsys):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier step\n")
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    differs = failed("acp/a", change("50%", "60%", file="acp/a,b/session.v4.jsonl", line=7))
    publish(report(differs, hostile()), tmp_path)
    output = capsys.readouterr().out
    issued = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert [line.split()[0] for line in issued] == ["::error"] * 3
    assert issued[2].startswith(
        "::error file=sub/scenarios/acp/a%2Cb/session.v4.jsonl,line=7,title=acp/a::behaviour"
    )
    assert "%0A  expected: 50%25%0A" in issued[2]
    assert "##[" not in output
    assert output.endswith("0 passed, 2 failed, 0 skipped\n")
    text = summary.read_text(encoding="utf-8")
    assert text.startswith("earlier step\n## snapshot replay: failed\n\n0 passed, 2 failed, 0 skipped\n")
    assert "<img" not in "".join(text.split("````")[::2])


def test_the_job_summary_stays_under_githubs_limit():
    results = [
        failed(
            f"acp/s{n}", change(actual=str(n), more=[difference(Where("x"), None, ("北" * 99 + "\n") * 40)])
        )
        for n in range(150)
    ]
    text = github.summary(report(*results))
    assert len(text.encode()) < limits.MIB
    assert text.endswith("The rest is in `report.html`.\n\n")


def test_a_diff_becomes_two_sides_with_marks():
    edited = Differences((difference(Where("here"), "a red car", "a blue car\nextra", "same"),))
    assert list(sides.of_diff(edited)) == [
        ("place", ["here"], None),
        ("same", ["same"], None),
        ("change", ["a ", "red", " car"], ["a ", "blue", " car"]),
        ("change", None, ["extra"]),
    ]


def test_the_page_shares_equal_diffs_and_has_only_changes_past_its_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_BUDGET", 1000)
    results = [failed("acp/a"), failed("acp/b"), *(failed(f"acp/{n}", change(actual=n * 900)) for n in "cd")]
    write_events(tmp_path, "acp/a", CANONICAL_SESSION_JSONL * 200)
    found = report(*results, folder=tmp_path)
    first, second, _, last = page.collect(found, found.scenarios, tmp_path)["scenarios"]
    assert first["failures"][0]["diff"] == second["failures"][0]["diff"] != last["failures"][0]["diff"] != 0
    assert first["conversation"][-1]["title"].endswith("more items in events.jsonl")
    assert "conversation" not in second
    assert second["leftOut"].endswith("b")


def test_there_are_no_more_annotations_than_github_keeps(capsys):
    many = [failed(f"acp/a{n}", change(actual="same", file=f"acp/a{n}/log")) for n in range(30)]
    github.publish(report(*many, failed("acp/z", change(actual="rare", file="acp/z/log"))))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10
    assert "acp/z/log" in lines[1]
