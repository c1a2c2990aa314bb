"""Plans, results and output folders to report on."""

import os
from pathlib import Path

import pytest

from snapshot.evidence.failure import Divergence, Failure
from snapshot.report.aggregate import build
from snapshot.run.output import Output
from snapshot.run.results import Plan, Result

HOSTILE = (
    '</script><img src=x onerror="document.title=1"><b>[/a/b] [allow_once] ]]> &amp; {{7*7}} ``` '
    "\x1b[2J\x00\x07\ud83d\ufffe\u202e\r::error::one\n::add-mask::two\n \t::stop-commands::x a ##[error]three"
)
CONTROLS = "\x1b\x00\x07\ud83d\ufffe\u202e\r"


def plan(keys, **fields):
    base = {"run_id": "r1", "mode": "replay", "suite": "scenarios", "out": ".snapshot", "suite_hash": "h"}
    return Plan(**{**base, "selection": list(keys), "keys": list(keys), "host": "linux", **fields})


def passed(key, **fields):
    base = {"profile": key.partition("/")[0], "status": "passed", "duration_ms": 1200, "run_id": "r1"}
    return Result(key, **{**base, **fields})


def skipped(key, reason="needs pwsh"):
    return passed(key, status="skipped", skip_reason=reason)


def failed(key, *failures, **fields):
    return passed(key, status="failed", failures=list(failures or [change()]), **fields)


def change(expected="old words", actual="new words", ordinal=2, **fields):
    where = f"tool/result #{ordinal}: data.message.content[0].text"
    base = {
        "kind": "log",
        "message": "session.v4.jsonl mismatch",
        "diff": f"@@ {where}\n  context\n- {expected}\n+ {actual}\n",
        "divergence": Divergence(where, expected, actual),
    }
    return Failure(**{**base, **fields})


def hostile(key="acp/hostile"):
    """A result with markup, controls and workflow commands in every text that an agent can reach."""
    differs = Failure("log", HOSTILE, HOSTILE, f"+ {HOSTILE}", Divergence(HOSTILE, "a", HOSTILE), HOSTILE, 3)
    crashed = Failure("agent", "it crashed")
    return failed(key, differs, crashed, stderr=HOSTILE, warnings=[HOSTILE], written=[HOSTILE])


def report(*results, folder=Path("nowhere"), **fields):
    return build(plan([result.key for result in results], **fields), results, Output(folder).actual)


def write_part(folder, results, **fields):
    output = Output(folder)
    output.write_plan(plan([result.key for result in results], **fields))
    for result in results:
        output.write_result(result)
    return folder


def write_events(folder, key, text):
    path = Output(folder).actual(key) / "events.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(text.encode())
    return path


def reference_transcript():
    if not os.environ.get("SNAPSHOT_CORPUS"):
        pytest.skip("SNAPSHOT_CORPUS is not set")
    return Path(os.environ["SNAPSHOT_CORPUS"], "transcript", "canonical-session.jsonl")
