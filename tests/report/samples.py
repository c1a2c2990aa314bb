"""Plans, results and output folders to report on."""

import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from snapshot.base.failure import (
    Change,
    Difference,
    Differences,
    Failure,
    FailureKind,
    Row,
    Sign,
    Topic,
    Where,
)
from snapshot.evidence.changes import edits
from snapshot.report import aggregate
from snapshot.results.output import REQUESTS, Output
from snapshot.results.result import Plan, Result, Status
from snapshot.suite.scenario import Mode

HOSTILE = (
    '</script><img src=x onerror="document.title=1"><b>[/a/b] [allow_once] ]]> &amp; {{7*7}} ``` '
    "\x1b[2J\x00\x07\ud83d\ufffe\u202e\r::error::one\n::add-mask::two\n \t::stop-commands::x a ##[error]three"
)
CONTROLS = "\x1b\x00\x07\ud83d\ufffe\u202e\r"


def plan(keys, /, **fields):
    base = {"run_id": "r1", "mode": Mode.REPLAY, "suite": "scenarios", "out": ".snapshot", "suite_hash": "h"}
    return Plan(
        **{
            **base,
            "selection": list(keys),
            "keys": list(keys),
            "host": "linux",
            "profiles": dict.fromkeys(keys, "acp"),
            **fields,
        }
    )


def passed(key, **fields):
    base = {"profile": key.partition("/")[0], "status": Status.PASSED, "duration_ms": 1200, "run_id": "r1"}
    return Result(key, **{**base, **fields})


def skipped(key, reason="needs pwsh"):
    return passed(key, status=Status.SKIPPED, skip_reason=reason)


def failed(key, *failures, **fields):
    own = [
        replace(one, changes=tuple(replace(c, owner=c.owner or key) for c in one.changes))
        for one in failures or [change()]
    ]
    return passed(key, status=Status.FAILED, failures=own, **fields)


def difference(where, expected, actual, *context):
    sides = ((Sign.EXPECTED, expected), (Sign.ACTUAL, actual))
    rows = [Row(sign, line) for sign, text in sides if text is not None for line in text.split("\n")]
    return Difference(where, expected, actual, (*(Row(Sign.SAME, line) for line in context), *rows))


def change(expected="old words", actual="new words", ordinal=2, more=(), **fields):
    """`more` are the differences after the first."""
    first = difference(
        Where("data.message.content[0].text", "tool/result", ordinal), expected, actual, "context"
    )
    base = {
        "kind": FailureKind.LOG,
        "message": "session.v4.jsonl mismatch",
        "differences": Differences((first, *more)),
    }
    failure = Failure(**{**base, **fields})
    exact = edits.digest([one.changed for one in failure.differences.shown])[:8]
    own = Change(
        exact,
        Topic.RESULT,
        f"A result is now {actual}"[:80],
        failure.differences,
        "",
        line=failure.line,
        gist=exact,
    )
    return replace(failure, changes=(own,)) if failure.kind.is_difference else failure


def hostile(key="acp/hostile"):
    """A result with markup, controls and workflow commands in every text that an agent can reach."""
    differs = Failure(
        FailureKind.LOG,
        HOSTILE,
        HOSTILE,
        Differences((difference(Where(HOSTILE), "a", HOSTILE),)),
        HOSTILE,
        3,
    )
    crashed = Failure(FailureKind.AGENT, "it crashed")
    return failed(key, differs, crashed, stderr=HOSTILE, warnings=[HOSTILE], written=[HOSTILE])


def report(*results, folder=Path("nowhere"), **fields):
    planned = plan([result.key for result in results], **fields)
    verdicts = [aggregate.judge(result, planned.out, Output(folder).actual(result.key)) for result in results]
    return aggregate.of_run(planned, verdicts)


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


def write_requests(folder, key):
    path = Output(folder).actual(key) / REQUESTS
    path.parent.mkdir(parents=True)
    path.write_bytes(b'{"model":"m"}\n')
    return path


def reference_transcript():
    if not os.environ.get("SNAPSHOT_CORPUS"):
        pytest.skip("SNAPSHOT_CORPUS is not set")
    return Path(os.environ["SNAPSHOT_CORPUS"], "transcript", "canonical-session.jsonl")
