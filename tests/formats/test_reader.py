import pytest

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.formats import chunks, log, names
from tests.formats.samples import STOP, chunk_events, event, header, session, text_of, tool_call, words

TURN = event("turn/start", turn=1)
RUN = event("text-chunks", turn=1, step=1, index=0, dt=[4, 2], texts=["a", "b", "c"])


def fault(text, name=None):
    with pytest.raises(FormatError) as caught:
        log.parse(text, name or "log", name and names.parse(name))
    assert caught.value.hint
    return caught.value.message


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("session.jsonl", "\n \r\n", "session fixture is empty"),
        ("session.jsonl", "{\n", "session header contains invalid JSON"),
        ("session.jsonl", "[]\n", "first record must be a Session header"),
        ("session.jsonl", text_of(TURN), "first record must be a Session header"),
        ("session.v2.jsonl", text_of(header(0)), "a versionless projected Session header is format v0"),
        ("session.v2.jsonl", text_of(header(3)), "filename declares Session format v2, header declares v3"),
        ("session.jsonl", text_of(header(1)), "filename declares Session format v0, header declares v1"),
        *(
            (
                "session.v1.jsonl",
                text_of({**header(), "version": version}),
                "Session header version must be a non-negative safe integer",
            )
            for version in (-1, 1.5, "1", True, None, 2**53)
        ),
    ],
)
def test_a_file_must_agree_with_its_name(name, text, message):
    assert fault(text, name) == f"{name}: {message}"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('{"type":', "line 2 contains invalid JSON"),
        ('\n\n{"type":"a","data":NaN}', "line 4 contains invalid JSON"),
        ("7", "line 2 must be a JSON object"),
        (text_of({**TURN, "seq": 0}), "line 2 must contain both seq and time, or neither"),
        (text_of({**TURN, "time": 0}), "line 2 must contain both seq and time, or neither"),
        (text_of({**RUN, "seq0": 0}), "line 2 must contain both seq0 and time0, or neither"),
        (text_of(TURN, {**TURN, "seq": 1, "time": 0}), "line 3 cannot mix projected and complete body rows"),
        (text_of({**TURN, "seq": 0, "time": 0}, RUN), "line 3 cannot mix projected and complete body rows"),
        (
            text_of({**TURN, "seq": 1, "time": 0}),
            "line 2: seq must be 0, counting events from 0 without gaps",
        ),
        ("{}", "line 2: an event must have a string type"),
        (text_of({**TURN, "sourceEventSeqs": 1}), "line 2: sourceEventSeqs must be an array"),
        (
            text_of(TURN, {**TURN, "sourceEventSeqs": [[0, 10**12]]}),
            "line 3: sourceEventSeqs must list earlier events, as numbers or [first, last] pairs",
        ),
        (
            text_of(event("text-chunks", index=0, texts=[])),
            "line 2: text-chunks must hold a non-empty list of strings in texts",
        ),
        (text_of(event("assistant/chunk", chunk={})), "line 2: a chunk must have a known StreamChunk type"),
        (text_of(event("assistant/message")), "line 2: stream must be an array"),
        (
            text_of(event("assistant/attempt", stream=[STOP])),
            "line 2: a stream member must be a chunk or a packed run",
        ),
        (
            text_of(event("assistant/message", stream=[{"type": "text-chunks", "texts": ["a"]}])),
            "line 2: a text-delta chunk must have an integer in index",
        ),
        (
            text_of(event("tool-call-chunks", index=0, id=7, args=["a"])),
            "line 2: a tool-call-delta chunk must have a string in id",
        ),
    ],
)
def test_a_faulty_line_is_named(lines, message):
    assert fault(text_of(header()) + lines) == f"log: session snapshot {message}"


def test_a_log_without_a_name_needs_a_header_too():
    assert fault(text_of(TURN)) == "log: session snapshot must start with a session header"


@pytest.mark.parametrize(
    ("fields", "detail"),
    [
        ({"colour": 1}, "the header has unknown field(s): colour"),
        ({"id": ""}, "the header's id must be a non-empty string"),
        ({"createdAt": "now"}, "the header's createdAt must be a non-negative safe integer"),
        ({"isSeeded": None}, "the header's isSeeded must be a boolean"),
        ({"seedLength": 1}, "the header's seedLength belongs to v0 and v1; later generations have isSeeded"),
    ],
)
def test_the_header_is_a_closed_set(fields, detail):
    assert fault(text_of(header(**fields))) == f"log: session snapshot line 1: {detail}"


def test_a_later_generation_may_add_header_fields():
    assert session(version=5, colour=1).header["colour"] == 1


def test_v0_may_spell_its_version_out():
    assert log.parse(text_of({**header(0), "version": 0}), "log", names.parse("session.jsonl")).version == 0


def test_only_a_line_feed_ends_a_line():
    odd = event("note", text="a\u2028b\x85c\x0bd")
    parsed = log.parse(text_of(header(), odd, TURN).replace("\n", "\r\n\r\n"), "log")
    assert (parsed.events, parsed.lines) == ([odd, TURN], [3, 5])


def test_a_line_is_written_back_as_javascript_would_write_it():
    line = '{"type":"x","data":{"z":"北\\ud83d","a":18446744073709551617,"n":%s},"ignorable":true}\n'
    parsed = log.parse(text_of(header()) + line % "2.0", "log")
    assert text_of(*parsed.events) == line % "2"


def test_the_envelope_is_dropped_and_a_packed_row_takes_a_number_for_each_member():
    complete = session({**RUN, "seq0": 0, "time0": 9}, {**TURN, "seq": 3, "time": 15}, version=0)
    assert complete == session(*chunk_events(words("a", "b", "c")[1:4]), TURN, version=0)
    assert complete.lines == [2, 2, 2, 3]


def test_unknown_fields_of_a_packed_row_stay_evidence():
    row = {**RUN, "data": {**RUN["data"], "signature": "s"}, "ignorable": True}
    last = session(row, version=1).events[-1]
    assert (last["ignorable"], last["data"]["chunk"]["signature"]) == (True, "s")


def test_cited_ranges_are_expanded():
    parsed = session(*[TURN] * 10, {**TURN, "sourceEventSeqs": [[4, 7], 9]})
    assert parsed.events[-1]["sourceEventSeqs"] == [4, 5, 6, 7, 9]


def test_cited_ranges_cannot_expand_without_limit(monkeypatch):
    monkeypatch.setattr(log, "_CITED_IN_RANGES", 5)
    text = text_of(header(), *[TURN] * 3, *[{**TURN, "sourceEventSeqs": [[0, 2]]}] * 2)
    assert fault(text).endswith("line 6: sourceEventSeqs ranges pass the limit of 5 events a log")


def test_a_run_lasts_while_type_index_id_and_name_stay_equal():
    text, call = words("a")[1], tool_call("x")[1]
    others = [{**text, "index": 1}, {**text, "type": "reasoning-delta"}, call, call, {**call, "name": "ls"}]
    packed = chunks.pack([text, text, *others, {**call, "id": ""}, call])
    assert jsonio.dumps(packed[0]) == '{"type":"text-chunks","time0":0,"index":0,"dt":[0],"texts":["a","a"]}'
    assert [(member["type"], member.get("dt")) for member in packed[1:]] == [
        ("text-chunks", []),
        ("reasoning-chunks", []),
        ("tool-call-chunks", [0]),
        ("tool-call-chunks", []),
        ("chunk", None),
        ("tool-call-chunks", []),
    ]
