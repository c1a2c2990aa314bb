"""Whatever promised.yml lists must exist, and the suites that releases have stored must open."""

import json
import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
import yaml

import snapshot
from snapshot import api, transcript
from snapshot.base import cache
from snapshot.base.jsonio import dig
from snapshot.cli import command
from snapshot.cli.tasks import TASKS
from snapshot.formats import log
from snapshot.formats.responses import Response
from snapshot.suite import composition, config, expectations, layers, manifest, script_file, steps
from snapshot.suite.details import Details
from tests.support.project import ROOT
from tests.support.shell import output_of

pytestmark = pytest.mark.usefixtures("warm_workers")

PROMISED = yaml.safe_load(Path(__file__).with_name("promised.yml").read_bytes())
STORED = Path(__file__).with_name("stored")


def missing(label, present):
    return [name for name in PROMISED["names"][label] if name not in present]


def test_commands_and_flags():
    tasks = {task.name: {f.value if f.positional else f.name for f in task.flags} for task in TASKS}
    promised = PROMISED["commands"]

    assert set(promised) == set(tasks)
    assert {name: flags for name in tasks if (flags := set(promised[name]) - tasks[name])} == {}


def test_exit_statuses():
    statuses = [command.EXIT_STATUS["passed"], command.EXIT_STATUS["failed"], command.NOTHING_RAN]

    assert [*statuses, command.EXIT_STATUS["interrupted"]] == [0, 1, 2, 130]


@pytest.mark.parametrize(
    ("label", "present"),
    [
        ("Presets", layers.preset_names()),
        ("Placeholders", composition.PLACEHOLDERS),
        ("Package", dir(snapshot)),
        ("Python API", api.__all__),
        ("Transcript package", dir(transcript)),
        ("suite.yml", config.composition_shape().schema["properties"]),
        ("suite.yml, top level", config.suite_shape().schema["properties"]),
        ("details.expected.json", Details.__struct_encode_fields__),
        ("responses.jsonl", [*Response.__struct_encode_fields__, "body"]),
        ("snapshot.yml", manifest.manifest_shape().schema["properties"]),
        ("input.json", steps.OPS),
        ("script.yml", script_file.FIELDS),
        ("expect.yml", expectations.FIELDS),
        ("events.jsonl", transcript.RECORD_TYPES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_names(label, present):
    assert missing(label, present) == []


def test_nox_sessions():
    listed = output_of(sys.executable, "-m", "nox", "--list", cwd=ROOT)

    assert missing("Nox sessions", re.findall(r"^[*-] (\S+) -> \w", listed, re.MULTILINE)) == []
    assert re.findall(r"^\* (\S+)", listed, re.MULTILINE) == ["replay"]


def test_pytest_options(tmp_path):
    words = sys.executable, "-m", "pytest", "-p", "snapshot.pytest_plugin", "--help"
    helped = output_of(*words, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")

    assert missing("pytest options", re.findall(r"[\w-]+", helped)) == []


def test_the_cache_variable(monkeypatch, tmp_path):
    monkeypatch.setenv(*PROMISED["names"]["Environment"], str(tmp_path))

    assert cache.root() == tmp_path


@pytest.mark.parametrize("version", range(5))
def test_every_generation_opens(version):
    header = {"type": "session", "version": version, "id": "a", "createdAt": 0, "isSeeded": False}

    assert log.parse(json.dumps(header), "log").version == version


SUITES = {
    path.parent.parent.relative_to(STORED).as_posix(): path.parent
    for path in STORED.glob("**/scenarios/suite.yml")
}


def untouchable(suite):
    """What people wrote or paid for."""
    paths = (path for path in suite.rglob("*") if path.is_file())
    is_derived = re.compile(r"session.*\.jsonl|[^/]*\.expected\.(json|jsonl|md|txt)").fullmatch
    return {
        p: p.read_bytes() for p in paths if not is_derived(p.name) or "workspace" in str(p.relative_to(suite))
    }


def paste_known(suite, report):
    [cause] = report.causes
    lines = textwrap.indent(cause.hint.partition("\n")[2], "  ")
    text = (suite / "suite.yml").read_text()
    (suite / "suite.yml").write_text(text.replace("  default:\n", f"  default:\n{lines}\n"))


@pytest.mark.parametrize("name", sorted(SUITES))
def test_a_stored_suite_passes_after_one_refresh_that_leaves_what_people_wrote(tmp_path, name):
    suite, out = shutil.copytree(SUITES[name], tmp_path / "scenarios"), tmp_path / "out"
    if name == "details":  # its agent breaks ACP, which its evidence lists as known
        paste_known(suite, api.refresh(suite=suite, out=out))
    before = untouchable(suite)

    refreshed = api.refresh(suite=suite, out=out)

    assert (refreshed.status, refreshed.stored if name != "history" else []) == ("passed", [])
    assert untouchable(suite) == before
    replayed = api.replay(suite=suite, out=out, strict=True)
    assert (replayed.counts["passed"], replayed.notes) == (len(list(suite.rglob("snapshot.yml"))), [])
    assert api.check(suite=suite, out=out).status == "passed"


def test_every_stored_suite_is_tried():
    assert SUITES.keys() == {".", "confinement", "details", "history", "responses", "scripts", "servers"}


@pytest.mark.parametrize("command", [api.replay, api.check, api.stress])
def test_evidence_in_an_older_form_fails_once_with_the_step(tmp_path, command):
    report = command(suite=SUITES["responses"], out=tmp_path)

    [fault] = report.faults
    assert (report.status, report.causes, report.counts["passed"]) == ("failed", [], 0)
    assert "`snapshot refresh`" in fault.hint


def test_the_first_releases_suite_is_compared_on_its_files_and_the_output_is_as_promised(tmp_path):
    [verdict] = api.replay(suite=SUITES["."], out=tmp_path).scenarios

    assert (verdict.status, len(verdict.warnings)) == ("passed", 1)
    assert missing("Output folder", [path.name + "/" * path.is_dir() for path in tmp_path.iterdir()]) == []
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert (missing("report.json", report), report["version"]) == ([], 1)


def test_a_sliding_history_that_was_stored_in_either_form_sees_another_window(tmp_path):
    suite = shutil.copytree(SUITES["history"], tmp_path / "scenarios")
    api.refresh(suite=suite, out=tmp_path / "now")

    (suite / "agent.py").write_text((suite / "agent.py").read_text().replace("[-6:]", "[-8:]"))

    assert api.replay(suite=suite, out=tmp_path / "now").counts["failed"] == 2


def test_results_of_another_version_are_not_merged_and_are_cleared_by_a_run(tmp_path):
    old = shutil.copytree(STORED / "results", tmp_path / "old")

    merged = api.report(from_=[old], out=tmp_path / "merged")

    assert merged.status == "failed"
    assert "written by another version of agent-snapshot" in merged.faults[0].message
    assert api.replay(suite=SUITES["."], out=old).status == "passed"


def test_the_report_keeps_every_field_that_a_release_gave(tmp_path):
    stored = json.loads((STORED / "causes/report.json").read_bytes())
    suite = shutil.copytree(SUITES["."], tmp_path / "scenarios")
    (suite / "agent.py").write_text((suite / "agent.py").read_text().replace("a careful", "a bold"))

    api.replay(suite=suite, out=tmp_path / "now")

    now = json.loads((tmp_path / "now/report.json").read_bytes())
    for way in ((), ("scenarios", 0), ("causes", 0), ("scenarios", 0, "failures", 0)):
        assert dig(now, *way).keys() >= dig(stored, *way).keys(), way
