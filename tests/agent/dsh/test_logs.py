"""Following the logs that an agent keeps itself."""

import json
import os
import sys

import pytest

from snapshot.agent.dsh.logs import AgentLogs
from snapshot.base import limits
from snapshot.base.errors import AgentError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def line(record):
    return json.dumps(record, ensure_ascii=False).replace("\ud83d", "\\ud83d").encode() + b"\n"


def header(name="root", version=4, **more):
    fixed = {"type": "session", "version": version, "createdAt": 1, "cwd": "/", "isSeeded": False}
    return line({**fixed, "id": name, **more})


EVENTS = [{"type": "note", "data": {"text": text}} for text in ("a\u2028b\x85c", "北\ud83d", "last")]
LINES = [header(), *map(line, EVENTS)]
LOG = b"".join(LINES)


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".zstd", zstd.compress)])
def test_a_log_that_grows_a_byte_at_a_time_shows_only_whole_records(tmp_path, suffix, pack):
    logs, counts = AgentLogs(tmp_path), []
    with (tmp_path / f"session.v4.jsonl{suffix}").open("wb", buffering=0) as file:
        for piece in map(pack, LINES):
            for byte in piece[:-1]:
                file.write(bytes([byte]))
                assert sum(len(log.records) for log in logs.logs()) == len(counts)
            with pytest.raises(AgentError, match="ends in the middle of a record"):
                logs.require_whole()
            file.write(piece[-1:])
            counts.append(len(logs.logs()[0].records))
            logs.require_whole()

    assert (counts, logs.logs()[0].events) == ([1, 2, 3, 4], EVENTS)


def test_the_highest_generation_counts_even_if_it_comes_later(tmp_path):
    logs = AgentLogs(tmp_path)
    (tmp_path / "session.v3.jsonl").write_bytes(header(version=3))
    (tmp_path / "session.jsonl").write_bytes(b"never read")
    assert [log.version for log in logs.logs()] == [3]

    (tmp_path / "session.v4.jsonl.zstd").write_bytes(b"".join(map(zstd.compress, LINES)))
    assert [(log.version, log.events) for log in logs.logs()] == [(4, EVENTS)]


def test_children_follow_the_parents_catalog_and_then_their_age(tmp_path):
    contents = [
        header("root", createdAt=9) + line({"type": "subagent/catalog", "data": {"childId": "listed"}})
    ]
    ages = {"young": 3, "listed": 4, "old": 2}
    contents += [header(name, parentSession="root", createdAt=age) for name, age in ages.items()]
    for number, content in enumerate(contents):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "session.v4.jsonl").write_bytes(content)

    assert [log.id for log in AgentLogs(tmp_path).logs()] == ["root", "listed", "old", "young"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.write_bytes(LOG[:-5]), "grew shorter"),
        (lambda path: path.write_bytes(LOG.replace(b"last", b"LAST")), "was rewritten"),
        (lambda path: path.write_bytes(LOG + b"\xff\n"), "line 5 contains invalid JSON"),
        (lambda path: path.write_bytes(LOG + b" " * 1000), "file size limit of 1000 bytes"),
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "not a regular file"),
        (lambda path: path.with_suffix(".jsonl.zstd").write_bytes(LOG), "not valid zstd"),
        (
            lambda path: path.with_suffix(".jsonl.zstd").write_bytes(zstd.compress(b" " * 600) * 2),
            "expands past the size limit of 1000 bytes",
        ),
    ],
)
def test_a_faulty_log_is_refused_by_name_and_stays_refused(tmp_path, monkeypatch, change, message):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    path, logs = tmp_path / "session.v4.jsonl", AgentLogs(tmp_path)
    path.write_bytes(LOG)
    logs.logs()

    change(path)

    for _ in range(2):
        with pytest.raises(AgentError, match=rf"session\.v4\.jsonl.*{message}"):
            logs.logs() and logs.require_whole()
