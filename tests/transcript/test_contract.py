import json
import subprocess
import sys
import zipfile
from datetime import datetime
from pathlib import Path

import jsonschema
import pytest

from snapshot import transcript
from snapshot.transcript import CANONICAL_SESSION_ID, CANONICAL_SESSION_JSONL, RECORD_TYPES, validate
from snapshot.transcript import CANONICAL_SESSION_RECORDS as RECORDS
from snapshot.transcript.generate import generated
from tests.report.samples import reference_transcript

PACKAGE = Path(transcript.__file__).parent
REPOSITORY = Path(__file__).parents[2]
SCHEMA = jsonschema.Draft202012Validator(transcript.json_schema())
THOUGHT = next(record for record in RECORDS if record["kind"] == "thought")


@pytest.mark.parametrize("path", generated())
def test_generated_files_are_current(path):
    assert (PACKAGE / path).read_bytes() == generated()[path].encode(), "run `invoke fixtures`"


def test_the_canonical_session_is_one_ordered_session_with_every_kind():
    assert {record["kind"] for record in RECORDS} == set(RECORD_TYPES)
    assert {record["sessionId"] for record in RECORDS} == {CANONICAL_SESSION_ID} == {"sess_fixture_canonical"}
    assert [record["seq"] for record in RECORDS] == list(range(1, len(RECORDS) + 1))
    times = [datetime.fromisoformat(record["ts"]) for record in RECORDS]
    assert times == sorted(times)


def test_the_exported_text_parses_back_to_the_list():
    *lines, last = CANONICAL_SESSION_JSONL.split("\n")
    assert ([json.loads(line) for line in lines], last) == (RECORDS, "")
    assert not CANONICAL_SESSION_JSONL.isascii()


def test_the_validator_and_the_schema_accept_the_canonical_session():
    SCHEMA.check_schema(SCHEMA.schema)
    assert [record for record in RECORDS if validate(record) or not SCHEMA.is_valid(record)] == []


def test_the_reference_transcript_has_our_types():
    records = transcript.parse(reference_transcript().read_bytes()).records
    assert [validate(record) for record in records] == [[]] * 15


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        ([], "a record must be an object"),
        ({**THOUGHT, "kind": "dream"}, "unknown kind 'dream'"),
        ({**THOUGHT, "txet": ""}, "thought.txet is not a known field"),
        ({k: v for k, v in THOUGHT.items() if k != "text"}, "thought.text is missing"),
        ({**THOUGHT, "text": None}, "thought.text must be of type string"),
        ({**THOUGHT, "partial": False}, "thought.partial must be True"),
        ({**THOUGHT, "partial": 1}, "thought.partial must be True"),
        ({**THOUGHT, "seq": True}, "thought.seq must be of type integer"),
        ({**THOUGHT, "seq": 0}, "thought.seq must be at least 1"),
        ({**THOUGHT, "ts": "2030-01-01"}, "thought.ts must match"),
        ({**RECORDS[0], "attachments": ["image", 1]}, "user-prompt.attachments[1] must be of type string"),
        ({**RECORDS[-3], "error": {}}, "error.error.message is missing"),
    ],
)
def test_the_validator_and_the_schema_refuse_alike(record, fault):
    [found] = validate(record)
    assert found.startswith(fault)
    assert not SCHEMA.is_valid(record)


def test_mypy_narrows_on_kind(tmp_path):
    api = pytest.importorskip("mypy.api")
    program = """
from typing import assert_type
from snapshot.transcript import ToolCallRecord, TranscriptRecord
def read(record: TranscriptRecord) -> None:
    if record["kind"] == "tool-call":
        assert_type(record, ToolCallRecord)
    elif record["kind"] == "thought":
        record["toolName"]
"""
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {REPOSITORY}\ncache_dir = {tmp_path}\n")
    output, _, _ = api.run(["--config-file", str(tmp_path / "mypy.ini"), "-c", program])
    [error] = [line for line in output.splitlines() if ": error:" in line]
    assert ':8: error: TypedDict "ThoughtRecord" has no key "toolName"' in error


def test_the_small_wheel_works_with_the_standard_library_alone(tmp_path):
    pytest.importorskip("hatchling")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, REPOSITORY / "packaging/transcript"], check=True, capture_output=True)
    [path] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        own = {name for name in wheel.namelist() if ".dist-info/" not in name}
        [metadata] = [wheel.read(name) for name in wheel.namelist() if name.endswith("METADATA")]
    assert b"Requires-Dist" not in metadata
    assert all(name.startswith("snapshot_transcript/") and not name.endswith(".pyc") for name in own)
    assert {f"snapshot_transcript/{name}" for name in (*generated(), "py.typed")} <= own
    program = "import sys; sys.path.insert(0, sys.argv[1]); import snapshot_transcript.generate as g"
    alone = [sys.executable, "-I", "-S", "-c", f"{program}; print(len(g.generated()))", path]
    assert subprocess.run(alone, check=True, capture_output=True, text=True).stdout == "2\n"
