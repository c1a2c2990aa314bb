"""Whatever docs/compatibility.md lists must exist. The code may have more."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import snapshot
from snapshot import api, transcript
from snapshot.base import cache
from snapshot.cli import command
from snapshot.cli.tasks import TASKS
from snapshot.evidence.details import Details
from snapshot.profiles import PROFILES
from snapshot.scaffold import replies
from snapshot.session import log
from snapshot.session.responses import Response
from snapshot.suite import composition, config, expectations, layers, manifest, script_file, steps
from tests.support.project import ROOT
from tests.support.shell import output_of

PAGE = (ROOT / "docs/compatibility.md").read_text(encoding="utf-8")
STORED = Path(__file__).with_name("stored")


def rows(title):
    """The names in each row of a section's table, by its first cell."""
    section = PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]
    lines = [line.strip("| ").split("|", 1) for line in section.splitlines() if line.startswith("|")][2:]
    return {re.sub(r"\(.*|[`\[\]]", "", first).strip(): re.findall("`(.+?)`", rest) for first, rest in lines}


def missing(label, present):
    promised = (rows("Names") | rows("File formats"))[label]
    assert promised
    return [name for name in promised if name not in present]


def test_commands_and_flags():
    tasks = {task.name: {f.value if f.positional else f.name for f in task.flags} for task in TASKS}
    promised = rows("Commands")

    assert set(promised) == set(tasks)
    assert {name: flags for name in tasks if (flags := set(promised[name]) - tasks[name])} == {}


def test_exit_statuses():
    statuses = [command.EXIT_STATUS["passed"], command.EXIT_STATUS["failed"], command.NOTHING_RAN]

    assert list(map(int, rows("Exit status"))) == [*statuses, command.EXIT_STATUS["interrupted"]]


@pytest.mark.parametrize(
    ("label", "present"),
    [
        ("Presets", layers.preset_names()),
        ("Placeholders", composition.PLACEHOLDERS),
        ("Package", dir(snapshot)),
        ("Python API", api.__all__),
        ("Transcript package", dir(transcript)),
        ("suite.yml", config.FIELDS),
        ("suite.yml, top level", config.suite_shape(PROFILES).schema["properties"]),
        ("details.expected.json", Details.__struct_encode_fields__),
        ("responses.jsonl", [*Response.__struct_encode_fields__, "body"]),
        ("snapshot.yml", manifest.manifest_shape(PROFILES).schema["properties"]),
        ("input.json", steps.OPS),
        ("script.yml", script_file.FIELDS),
        ("expect.yml", expectations.FIELDS),
        ("Replies file", replies.FIELDS),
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
    monkeypatch.setenv(*rows("Names")["Environment"], str(tmp_path))

    assert cache.root() == tmp_path


@pytest.mark.parametrize("version", range(5))
def test_every_generation_opens(version):
    header = {"type": "session", "version": version, "id": "a", "createdAt": 0, "isSeeded": False}

    assert log.parse(json.dumps(header), "log").version == version


def test_the_first_releases_suite_replays_and_its_results_merge(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "stored")

    output_of("snapshot", "replay", "--strict", "--jobs", "1", "--out", "now", cwd=folder)
    output_of("snapshot", "report", "--from", "results", "--out", "merged", cwd=folder)

    written = [path.name + "/" * path.is_dir() for path in (folder / "now").iterdir()]
    assert missing("Output folder", written) == []
    for out in ("now", "merged"):
        report = json.loads((folder / out / "report.json").read_bytes())
        assert missing("report.json", report) == []
        assert (report["version"], report["counts"]["passed"]) == (1, 1)


def test_a_stored_suite_with_details_replays_and_its_results_merge(tmp_path):
    now = api.replay(suite=STORED / "details/scenarios", out=tmp_path / "now", strict=True)
    merged = api.report(from_=[STORED / "details/results"], out=tmp_path / "merged")

    assert now.status == "passed"
    assert ["conversation.expected.txt" in note for note in now.notes] == [True]
    kinds = {failure.kind for verdict in merged.scenarios for failure in verdict.failures}
    assert kinds >= {"protocol", "leak", "request", "files"}


def test_a_stored_suite_with_scripts_passes_and_its_results_merge(tmp_path):
    suite = STORED / "scripts/scenarios"

    now = api.replay(suite=suite, out=tmp_path / "now", strict=True)
    merged = api.report(from_=[STORED / "scripts/results"], out=tmp_path / "merged")

    assert (now.status, now.notes, api.check(suite=suite, out=tmp_path / "now").status) == (
        "passed",
        [],
        "passed",
    )
    kinds = {failure.kind for verdict in merged.scenarios for failure in verdict.failures}
    assert kinds == {"expectation", "conversation"}


def test_a_stored_suite_with_whole_responses_passes_and_its_results_merge(tmp_path):
    suite = STORED / "responses/scenarios"

    now = api.replay(suite=suite, out=tmp_path / "now", strict=True)
    merged = api.report(from_=[STORED / "responses/results"], out=tmp_path / "merged")

    assert (now.status, now.notes, now.counts["passed"]) == ("passed", [], 4)
    assert api.check(suite=suite, out=tmp_path / "now").status == "passed"
    assert [verdict.spent.reused for verdict in merged.scenarios] == [1]


def test_a_stored_suite_with_mcp_servers_passes_and_its_results_merge(tmp_path):
    now = api.replay(suite=STORED / "servers/scenarios", out=tmp_path / "now", strict=True)
    merged = api.report(from_=[STORED / "servers/results"], out=tmp_path / "merged")

    assert (now.status, now.notes, now.counts["passed"]) == ("passed", [], 2)
    assert {failure.kind for verdict in merged.scenarios for failure in verdict.failures} >= {"mcp", "server"}


def test_a_stored_suite_that_is_confined_passes_and_its_results_merge(tmp_path):
    now = api.replay(suite=STORED / "confinement/scenarios", out=tmp_path / "now", strict=True)
    [merged] = api.report(from_=[STORED / "confinement/results"], out=tmp_path / "merged").scenarios

    assert (now.status, now.scenarios[0].confinement in ("on", "unavailable")) == ("passed", True)
    assert (merged.confinement, merged.allowed.read, merged.allowed.ports) == ("on", ("/usr",), (5432,))


def test_both_stored_forms_of_a_sliding_history_pass_and_see_another_window(tmp_path):
    suite = shutil.copytree(STORED / "history/scenarios", tmp_path / "scenarios")
    assert api.replay(suite=suite, out=tmp_path / "now", strict=True).counts["passed"] == 2

    (suite / "agent.py").write_text((suite / "agent.py").read_text().replace("[-6:]", "[-8:]"))
    assert api.replay(suite=suite, out=tmp_path / "now").counts["failed"] == 2


@pytest.mark.parametrize("form", ["text-differences", "structured-differences"])
def test_stored_failures_merge_to_the_report_that_their_release_gave(tmp_path, form):
    stored = json.loads((STORED / form / "report.json").read_bytes())

    merged = api.report(from_=[STORED / form], out=tmp_path)

    now = json.loads((tmp_path / "report.json").read_bytes())
    for scenario in (*stored["scenarios"], *now["scenarios"]):
        del scenario["commands"]  # they name the folder
    assert now["scenarios"] == stored["scenarios"]
    added = ("id", "nature", "commands")
    assert [{k: v for k, v in cause.items() if k not in added} for cause in now["causes"]] == stored["causes"]
    assert any(failure["diff"] for scenario in stored["scenarios"] for failure in scenario["failures"])
    assert [verdict.key for verdict in merged.held_back] == ["acp/held"]


@pytest.mark.parametrize("form", ["causes", "upgrade"])
def test_stored_changes_keep_their_ids_and_their_nature(tmp_path, form):
    stored = json.loads((STORED / form / "report.json").read_bytes())

    api.report(from_=[STORED / form], out=tmp_path)

    now = json.loads((tmp_path / "report.json").read_bytes())
    for entry in (*stored["scenarios"], *stored["causes"], *now["scenarios"], *now["causes"]):
        entry["commands"] = list(entry["commands"])  # their text names the folder
    assert [cause["nature"] for cause in now["causes"]] == ["behaviour", "behaviour", "wording"]
    for field in stored.keys() - {"suite", "durationMs"}:
        assert now[field] == stored[field], field
