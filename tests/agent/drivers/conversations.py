"""A stand-in for a `DriverContext`, over logs made by hand."""

from types import SimpleNamespace

from snapshot.cases.case import Case
from snapshot.formats.log import Log
from snapshot.formats.places import Places
from snapshot.suite.manifest import Manifest


def event(kind, **data):
    return {"type": kind, "data": data}


def typed(*content):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    return {"role": "user", "content": blocks, "source": {"kind": "user"}}


def log(*events, session="live"):
    return Log({"type": "session", "version": 4, "id": session, "createdAt": 0}, list(events))


def run_of(*logs, fixture=None, cwd=None, route=None, own_model=False, **manifest):
    composition = SimpleNamespace(route=route or {}, own_model=own_model)
    scenario = SimpleNamespace(name="demo", manifest=Manifest("sdk", **manifest), composition=composition)
    return SimpleNamespace(
        scenario=scenario,
        case=Case(scenario, None, fixture=fixture),
        wire=None,
        sessions=["live"],
        logs=lambda: list(logs),
        source=SimpleNamespace(log_of=lambda role: next(iter(logs[role:]), None)),
        agent=SimpleNamespace(
            folder=SimpleNamespace(cwd=cwd), places=lambda: Places({"cwd": ("/work space",)})
        ),
    )
