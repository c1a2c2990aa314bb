"""Small hand-made logs, and shortcuts through the normaliser."""

from snapshot.base import jsonio
from snapshot.formats import chunks, log, normalise
from snapshot.formats.places import Places
from snapshot.formats.rules import Rules

CWD = "/w/run"
NO_RULES = Rules(is_dsh=True)
STOP = {"type": "finish", "reason": {"kind": "stop"}}


def uuid(number):
    return f"{number:08x}-aaaa-4bbb-8ccc-0123456789ab"


def header(version=4, **fields):
    own = {"version": version} if version else {}
    seeded = {"isSeeded": False} if version >= 2 else {}
    return {"type": "session", **own, "id": uuid(0), "createdAt": 5, "cwd": CWD, **seeded, **fields}


def event(kind, **data):
    return {"type": kind, "data": data}


def text_of(*records):
    return jsonio.lines(records).decode()


def session(*events, version=4, **fields):
    """A log that has been through the reader."""
    return log.parse(text_of(header(version, **fields), *events), "log")


def message(text, kind="user", **fields):
    return {"role": "user", "content": [{"type": "text", "text": text}], "source": {"kind": kind}, **fields}


def said(text, kind="user", **fields):
    return event("user/message", **message(text, kind, **fields))


def streamed(block, *pieces):
    """The chunks of a reply of one block, with these deltas."""
    return [
        {"type": "block-start", "index": 0, "blockType": block["type"]},
        *(chunks.delta(0, block, piece) for piece in pieces),
        {"type": "block-end", "index": 0, "block": block},
        STOP,
    ]


def words(*pieces):
    return streamed({"type": "text", "text": "".join(pieces)}, *pieces)


def tool_call(*pieces, call_id="call_1"):
    block = {"type": "tool-call", "id": call_id, "name": "read", "arguments": "".join(pieces)}
    return [*streamed(block, *pieces)[:-1], {"type": "finish", "reason": {"kind": "tool-calls"}}]


def reply(stream, kind="assistant/message", turn=1, step=1):
    return event(kind, turn=turn, step=step, stream=chunks.pack(stream))


def chunk_events(stream, turn=1, step=1):
    """The same in v0 and v1."""
    return [event("assistant/chunk", turn=turn, step=step, chunk=chunk) for chunk in stream]


def deltas(stream):
    return [chunk[chunks.delta_field(chunk)] for chunk in stream if chunk["type"] in chunks.DELTA_TYPES]


def places(cwd=CWD, *aliases):
    return Places({"cwd": (cwd, *aliases)})


def normaliser(*logs, rules=NO_RULES, cwd=CWD):
    return normalise.Normaliser(list(logs), places(cwd), rules)


def stored(*logs, rules=NO_RULES, cwd=CWD):
    return normaliser(*logs, rules=rules, cwd=cwd).stored()


def stored_data(*events, rules=NO_RULES, version=4):
    """The `data` of each event, as a fixture would hold it."""
    return [one["data"] for one in stored(session(*events, version=version), rules=rules)[0].events]


def compare_equal(left, right, rules=NO_RULES):
    return jsonio.same(normalise.comparable([left], rules), normalise.comparable([right], rules))
