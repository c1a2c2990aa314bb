"""Whole runs of an agent that keeps its own log. How such logs are read is tested in tests/agent."""

import json

from tests.support.ground import FAULTY
from tests.support.project import START

HEADER = {"type": "session", "version": 4, "id": "root", "createdAt": 1, "cwd": "/", "isSeeded": False}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def failed_call(code):
    data = {"message": {"source": {"kind": "tool", "callId": "call_1"}}, "error": {"code": code}}
    return lines(HEADER, {"type": "tool/result", "data": data})


def test_refresh_stores_no_faulty_log(ground):
    logs = {
        "unknown": (failed_call("UNKNOWN_TOOL"), "snapshot scenarios must not accept UNKNOWN_TOOL"),
        "no-sandbox": (failed_call("SANDBOX_UNAVAILABLE"), "must not accept SANDBOX_UNAVAILABLE"),
        "torn": (lines(HEADER) + '{"type":"tu', "session.v4.jsonl ends in the middle of a record"),
        "malformed": (lines(HEADER) + "oops\n", "session.v4.jsonl: session snapshot line 2 contains invalid"),
        "misnamed": (lines({**HEADER, "version": 3}), "declares Session format v4, header declares v3"),
    }
    writes = 'mkdir "$0/a"; printf %s "$LOG" > "$0/a/session.v4.jsonl"; exec "$@"'
    ground.configure(log="dsh", command=["sh", "-c", writes, "{{sessions}}", *FAULTY["command"]])
    for name, (log, _) in logs.items():
        ground.add(name, environment={"LOG": log}, files={"input.json": json.dumps({"steps": START})})
    before = ground.files()

    ran = ground.run("refresh")

    for name, (_, message) in logs.items():
        [failure] = ran.scenario(name)["failures"]
        assert message in failure["message"]
    assert (ran.status, ground.files()) == (1, before)
