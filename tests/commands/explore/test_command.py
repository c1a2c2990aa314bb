import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from snapshot import api
from tests.commands.explore import coping
from tests.commands.explore.coping import findings
from tests.support.project import Project

BOM = "edit-keeps-bom", ""
SOME = "--only", "edit/bom-2", "--only", "edit/crlf-2"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    project = coping.project_with(tmp_path_factory.mktemp("found"), "edit_drops_bom")
    before = project.files()
    ran = project.run("explore", *SOME)
    assert project.files() == before
    return project, ran, ran.report


def test_a_finding_fails_and_is_shrunk_to_what_shows_it(found):
    project, ran, report = found
    [finding] = report["findings"]
    folder = Path(finding["scenario"])
    assert (ran.status, finding["rule"], finding["scenarios"]) == (1, BOM[0], ["edit/bom-2"])
    assert folder == project.out / "findings/edit-keeps-bom"
    assert (folder / "script.yml").read_text() == (
        '- prompt: Add figs to the list.\n- edit: {path: list.txt, old: plums, new: "plums\\nfigs"}\n'
        "- The list has figs.\n"
    )
    assert (folder / "workspace/list.txt").read_bytes().startswith(b"\xef\xbb\xbfapples\n")
    assert finding["message"].startswith("actual/edit/bom-2/script.yml:5: ")
    assert "- edit: " in (project.out / "actual/edit/bom-2/script.yml").read_text().splitlines()[4]
    assert "    - prompt: Add figs to the list.\n" in ran.output
    assert "rerun:  snapshot explore --only edit/bom-2\n" in ran.output
    cases = ElementTree.parse(project.out / "junit.xml").iter("testcase")
    assert {one.get("name"): len(one.findall("failure")) for one in cases} == {
        "edit/bom-2": 1,
        "edit/crlf-2": 0,
    }


def test_its_scenario_is_copied_by_the_offered_command_and_passes_once_the_agent_is_mended(found):
    project, _, report = found
    subprocess.run(report["causes"][0]["commands"]["copy"], shell=True, check=True, cwd=project.folder)
    assert findings(project.run("refresh", "--out", "later")) == [BOM]
    project.configure(**coping.composition())
    project.run("refresh", "--strict", "--out", "later").passed()
    project.run("replay", "--strict", "--out", "later").passed()


def test_a_known_finding_passes_and_has_a_scenario_too(tmp_path):
    project = coping.project_with(tmp_path, "bad_request_silent", known=[{"rule": "turn-failure-told"}])
    [finding] = project.run("explore", "--only", "text/400-1").passed().report["findings"]
    assert finding["known"]
    assert Path(finding["scenario"], "script.yml").is_file()


def test_shards_merge_and_only_the_whole_names_a_known_entry_that_no_longer_occurs(tmp_path):
    stale = [
        {"rule": "turn-no-crash", "subject": "overflow"},
        {"rule": "mcp-result-delivered"},
        {"rule": "edit-keeps-bom"},
    ]
    project = coping.project_with(tmp_path, known=stale, tools={}, **coping.HEADLESS)
    for part in "12":
        assert "`known`" not in project.run("explore", "--shard", f"{part}/2", "--out", part).passed().output
    assert "missing shard 2/2" in project.run("report", "--from", "1").output
    whole = project.run("report", "--from", "1", "--from", "2", "--suite", "scenarios").passed()
    assert "`known` entries of default: turn-no-crash (overflow). If" in whole.output
    assert (
        "not tried: edit/plain, edit-top/plain: suite.yml does not say how the agent spells `edit`"
        in whole.output
    )
    assert "needs ACP, so none was tried for headless" in whole.output
    kinds = {one["kind"] for one in whole.report["scenarios"] if one["status"] == "passed"}
    assert kinds >= {"plain", "400", "429", "500", "overflow", "dropped", "cut-text", "empty", "unknown-tool"}


def test_a_finding_that_a_new_process_does_not_show_is_only_noted(tmp_path):
    project = coping.project_with(tmp_path, "bad_request_silent")
    once = f"not os.path.exists({str(tmp_path / 'seen')!r}) and not os.mkdir({str(tmp_path / 'seen')!r})"
    project.mutate('getattr(error, "status", 0) == 400:', f'getattr(error, "status", 0) == 400 and {once}:')
    ran = project.run("explore", "--only", "text/400-1").passed()
    assert (tmp_path / "seen").exists()
    assert (findings(ran), (project.out / "findings").exists()) == ([], False)
    assert "text/400-1 showed turn-failure-told (refused request), but" in ran.report["notes"][0]


def test_fail_fast_confirms_the_first_finding_and_runs_no_more(tmp_path):
    project = coping.project_with(tmp_path, "bad_request_silent")
    ran = project.run("explore", "--only", "text", "--fail-fast", "--jobs", "1")
    assert Path(ran.report["findings"][0]["scenario"]).is_dir()
    assert [one["status"] for one in ran.report["scenarios"]][:3] == ["passed", "failed", "skipped"]
    again = project.run("explore", "--last-failed")
    assert [one["key"] for one in again.report["scenarios"]] == ["text/400-1"]


def test_what_the_agent_does_not_offer_is_named_and_not_run(project):
    project.configure(tools={"write": coping.TOOLS["write"]})
    ran = project.run("explore", "--only", "write/kill-idle-2-resume")
    assert "write/kill-idle-2-resume: the agent does not offer session/resume" in ran.output
    assert ran.scenario("write/kill-idle-2-resume")["process"] == ""


@pytest.mark.parametrize("only", ["text", "text/500-1"])
def test_an_agent_that_never_reaches_the_model_fails_once_with_the_fix(tmp_path, only):
    project = coping.project_with(tmp_path, env={"OPENAI_API_KEY": "x"})
    ran = project.run("explore", "--only", only)
    assert (ran.status, findings(ran), ran.report["counts"]["passed"]) == (1, [], 0)
    assert ran.output.count("may be ignoring the base URL") == 1


def test_a_scenario_of_ones_own_is_varied_at_each_reply(tmp_path):
    project = coping.project_with(tmp_path, "edit_drops_bom")
    script = """
        - prompt: Fix it.
        - tool: edit
          arguments: {path: "{{cwd}}/src/a.py", old: one, new: two}
          answer: allow_once
        - Fixed.
    """
    project.tell("fix", script, files={"workspace/src/a.py": "one\n", "workspace/other.txt": "x\n"})
    ran = project.run("explore", "--only", "acp/fix", "--kind", "bom", "--kind", "500")
    statuses = {one["key"]: one["status"] for one in ran.report["scenarios"]}
    assert statuses == {"acp/fix/500-1": "passed", "acp/fix/500-2": "passed", "acp/fix/bom-1": "failed"}
    kept = Path(ran.report["findings"][0]["scenario"], "workspace")
    assert [path.name for path in kept.rglob("*.*")] == ["a.py"]


def test_the_next_exploration_removes_only_its_own_findings(found, tmp_path):
    project = coping.project_with(tmp_path)
    shutil.copytree(found[0].out, project.out)
    (project.out / "findings/mine").mkdir()
    report = api.explore(suite=project.suite, out=project.out, only=["text/plain"])
    assert (report.status, report.findings) == ("passed", [])
    assert [path.name for path in (project.out / "findings").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--kind", "crfl"], "crlf"),
        (["--only", "edt"], "selects no scenario, story or variant"),
        (["--only", "text", "--kind", "bom"], "--only text --kind bom selects no variant"),
        (["--composition", "other"], "--composition must"),
        (["--preset", "dhs"], "unknown preset"),
        (["--preset", "dsh", "--suite", "other"], "--preset uses no suite"),
    ],
)
def test_a_mistaken_flag_is_refused(cli, tmp_path, flags, said):
    Project(tmp_path)
    status, output = cli.run("explore", *flags)
    assert (status, said in output) == (2, True), output


def test_with_no_suite_it_names_both_ways_in(cli):
    assert "--preset" in cli.refused("explore")


def test_a_lenient_pin_stores_a_changed_header_undeclared_and_a_new_scenario_keeps_out_of_its_class(tmp_path):
    project = coping.project_with(tmp_path)
    project.mutate("Give absolute paths.", "Room: {self.room}.")
    project.mutate('"stream": True,', '"stream": True, "seed": self.room,')
    script = "- prompt: Hi.\n- error: CONTEXT_WINDOW_EXCEEDED\n- Hello."
    project.tell("full", script, lenient=True, header={"class": "full", "pin": True})
    project.run("refresh", "--strict").passed()
    project.run("replay", "--strict").passed()
    project.mutate("// 8)", "// 4)")
    assert {one["kind"] for one in project.run("replay").scenario("full")["failures"]} >= {"prompt", "header"}
    assert "pins the header class default" in project.run("new", "hi", "--prompt", "A", "--reply", "B").output


def test_a_tool_that_the_agent_does_not_offer_fails_and_is_not_varied(tmp_path):
    tools = coping.TOOLS | {"edit": {**coping.TOOLS["edit"], "tool": "edti"}}

    ran = coping.project_with(tmp_path, tools=tools).run(
        "explore", "--only", "edit/500-1", "--only", "text/500-1"
    )

    assert (ran.status, ran.report["counts"]["passed"]) == (1, 1)
    assert "the story calls edti, which the request does not offer. Did you mean `edit`?" in ran.output
