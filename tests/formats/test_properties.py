"""Seeded properties. SNAPSHOT_FUZZ_EXAMPLES raises the number of examples."""

import contextlib
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from snapshot.base import jsonio
from snapshot.base.errors import FormatError, ScriptError
from snapshot.evidence.kinds import logs as log_kind
from snapshot.formats import (
    chunks,
    dialogue,
    digests,
    event_records,
    excerpt,
    identities,
    log,
    normalise,
    placeholders,
    script,
)
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.override import Override
from snapshot.formats.rewrite import recut
from snapshot.formats.rules import Rules
from snapshot.formats.script import ScriptEntry
from snapshot.formats.tokens import Literals
from snapshot.formats.values import Values
from snapshot.model import delivery
from snapshot.model.wires import WIRES
from snapshot.report import items
from tests.formats.samples import (
    NO_RULES,
    STOP,
    chunk_events,
    event,
    header,
    message,
    normaliser,
    places,
    reply,
    said,
    session,
    stored,
    text_of,
    tool_call,
    uuid,
    words,
)
from tests.model.wires.fuzz import damaged, junk, seeded

RULES = Rules(id_keys={"jobId": "id"}, scrub={"n": (r"took (\d+)",)}, clock_fields={"job": ("data.at",)})
IDS = [uuid(0), uuid(1), uuid(2), f"goal-{uuid(1)}", uuid(10).upper(), "job-1", "job-12345678"]
SPILL = "/w/run/.spill/session-0123456789ab/0123456789ab-a.txt"
PARTS = [*IDS, "/w/run", "/private/w/run", SPILL, "took 12", "as message ", "{{id:2}}", "{{cwd}}", "a" * 50]

rules = st.sampled_from([NO_RULES, RULES, Rules(digest=True)])
texts = st.lists(st.sampled_from([*PARTS, *' /\\.{}"\n北', "\n\n", "\ud83d"]), max_size=8).map("".join)


@st.composite
def cut(draw, source):
    text = draw(source)
    ends = sorted(draw(st.sets(st.integers(0, len(text)), max_size=8)) | {0, len(text)})
    return [text[start:end] for start, end in pairwise(ends)]


@st.composite
def logs(draw):
    version, events = draw(st.sampled_from([0, 3, 4])), []
    for _ in range(draw(st.integers(0, 3))):
        key = draw(st.sampled_from(["id", "jobId", "commandId", "runId", "text"]))
        stream = draw(st.sampled_from([words, tool_call]))(*draw(cut(texts)))
        events += event("job", at=7, **{key: draw(st.sampled_from(IDS))}), said(draw(texts), "plugin")
        events += [reply(stream)] if version else chunk_events(stream)
    return session(*events, version=version)


@seeded
@given(logs(), rules)
def test_normalising_twice_equals_once(live, rules):
    once = stored(live, rules=rules)
    written = [log.parse(text_of(*once[0].records), "log")]
    assert normalise.tokenised(written, rules) == once
    assert identities.redact(written, rules) == once
    assert normalise.stabilise(once, written, rules) == once


@seeded
@given(logs(), rules)
def test_stored_deltas_still_join_to_their_block(live, rules):
    for entry in script.entries(stored(live, rules=rules)[0]):
        (block,) = chunks.blocks(entry.chunks).values()
        joined = "".join(c[chunks.delta_field(c)] for c in entry.chunks if c["type"] in chunks.DELTA_TYPES)
        assert joined == block[chunks.block_field(block)]


@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["id", "rpcId", "commandId", "runId", "jobId"]),
            st.sampled_from([*IDS, "7", "{{id:1}}", "{{rpc:2}}", "{{session:1}}"]),
        ),
        max_size=10,
    )
)
def test_ids_are_equal_afterwards_exactly_if_they_were_before(pairs):
    notes = [event("note", **{key: value}) for key, value in pairs]
    family = stored(session(*notes[::2]), session(*notes[1::2], id=uuid(2)), rules=RULES)
    before = [uuid(0), uuid(2), *(value for _, value in pairs[::2] + pairs[1::2])]
    after = [one.id for one in family] + [v for one in family for d in one.data("note") for v in d.values()]
    assert len(set(before)) == len(set(after)) == len(set(zip(before, after, strict=True)))


_names = st.sampled_from(["", "a", "b", None])
_optional = {"id": _names, "name": _names, "signature": st.just("s")}
_delta = {"index": st.integers(0, 1)}
any_chunk = st.one_of(
    st.fixed_dictionaries({"type": st.sampled_from(chunks.DELTA_TYPES[:2]), **_delta, "text": texts}),
    st.fixed_dictionaries(
        {"type": st.just("tool-call-delta"), **_delta, "argumentsDelta": texts}, optional=_optional
    ),
    st.sampled_from([STOP, *words()]),
)


@seeded
@given(st.lists(any_chunk, max_size=12))
def test_packing_and_unpacking_loses_nothing(stream):
    packed = session(reply(stream)).events[0]["data"]["stream"]
    assert chunks.unpack(packed) == stream
    assert all(len(run["dt"]) + 1 == len(run[chunks.run_field(run["type"])]) for run in packed if "dt" in run)


_phrases = st.sampled_from(["/w/run", "/w/run/a", uuid(0), f"goal-{uuid(1)}", "word", "{", "}", "北"])


@seeded
@given(
    cut(st.lists(_phrases, max_size=6).map(" ".join)),
    st.sampled_from([words, tool_call]),
    st.sampled_from(["/w/run", "/a/longer folder/x", "C:\\Users\\me\\x"]),
)
def test_filling_a_fixture_and_tokenising_the_run_gives_the_fixture(pieces, make, cwd):
    (fixture,) = stored(session(event("goal", id=f"goal-{uuid(1)}"), reply(make(*pieces))))
    values = {"{{cwd}}": cwd, "{{session:1}}": "another-session", "{{id:1}}": uuid(8)}
    served = placeholders.fill(script.entries(fixture)[0], values).chunks
    live = session(event("goal", id=uuid(8)), reply(served), id="another-session", cwd=cwd)
    assert stored(live, cwd=cwd) == [fixture]


@seeded
@given(cut(texts))
def test_a_new_cut_loses_no_text_and_adds_no_empty_delta(pieces):
    change = Values(places(), RULES)
    result = [piece for piece in recut(pieces, change) if piece is not None]
    assert "".join(result) == change("".join(pieces))
    assert all(result)


@seeded
@given(
    st.sets(st.text("ab]^\\-", min_size=1, max_size=10), max_size=5), st.lists(st.integers(0, 9), max_size=9)
)
def test_literals_replace_from_the_left_and_longest_first(known, picks):
    pool = [*sorted(known), "a", "b"]
    text = rest = "".join(pool[pick % len(pool)] for pick in picks)
    expected = ""
    while rest:
        found = max((one for one in known if rest.startswith(one)), key=len, default="")
        expected, rest = expected + (f"<{found}>" if found else rest[0]), rest[len(found) or 1 :]
    assert Literals({one: f"<{one}>" for one in known}, lambda *_: True).replace(text) == expected


@seeded
@given(st.text("a \r\n\ud83d", max_size=8), st.data())
def test_any_change_in_a_text_changes_its_digest(text, data):
    place = data.draw(st.integers(0, len(text)))
    longer = text[:place] + data.draw(st.sampled_from("a \r\n\ud83d")) + text[place:]
    assert digests.Digester().prose(longer) != digests.Digester().prose(text)


USAGE = {"type": "usage", "usage": {"inputTokens": 1, "outputTokens": 2}}
CALL = [*tool_call('{"a":"/w', '/run"}')[:-1], USAGE, STOP]
FAILED = {"type": "finish", "reason": {"kind": "error", "failure": {"message": "m", "code": "SERVER"}}}
EVENTS = [
    event("agent/inbox/spliced", inserted=[message(f"from {uuid(1)}", "plugin", id=uuid(3))]),
    event("system/message", message=message("Be brief.")),
    said("Go", id=uuid(4)),
    event("request/header", header={"system": "s", "tools": [{"name": "read", "description": "d"}]}),
    event("developer/message", message=message("a" * 100)),
    reply(CALL),
    reply([*words("a", uuid(0))[:3], FAILED], "assistant/attempt"),
    *chunk_events(words("{{fromRequest:a}}")),
    event("tool-call-chunks", turn=1, step=1, index=0, id="c", name="read", dt=[1], args=["/w/", "run"]),
    {**event("tool/result", message=message("ok", "tool"), error={"code": "X"}), "sourceEventSeqs": [0]},
    event("compaction/summary", llmStreamCall=True, rawOutput=[words("a")[2]["block"]], usage=USAGE["usage"]),
    event("session/title", title="t", source={"kind": "provider"}),
    event("session/end-seed", inherited=True),
    event("subagent/catalog", childId=uuid(1), childCreatedAt=3),
    event("subagent/descriptor", label="l"),
    event("approval/asked", id=uuid(5), callId="c"),
    event("feedback/message-put", item={"version": uuid(6)}),
    event("session-log-deepseek/delivery-accepted", sessionFormatVersion=4),
    event("turn/end", reason={"kind": "error", "error": {"message": "m"}}),
]


def serve(entries):
    request = ModelRequest("m", True, None, [], [], {})
    for entry in entries:
        with contextlib.suppress(ScriptError):
            entry = placeholders.fill(entry, dict.fromkeys(placeholders.find(entry), "value"))
        planned = delivery.plan(entry)
        for wire in WIRES:
            assert all(isinstance(frame, bytes) for frame in wire.write_stream(planned.chunks, request))
            if planned.ending == "finish":
                jsonio.encode(wire.write_body(planned.chunks, request))


@seeded
@given(st.data(), st.sampled_from([0, 2, 4]), st.lists(st.sampled_from(EVENTS), max_size=4), rules)
def test_whatever_the_reader_accepts_the_rest_survives(data, version, events, rules):
    whole = session(*events, version=version, id=uuid(1))
    try:
        odd = log.parse(text_of(*data.draw(damaged([header(version), *events]))), "log")
    except FormatError:
        return
    event_records.feed(event_records.Recorder(lambda _: None, lambda: 0.0), odd.events)
    list(items.of_parts(part for _, parts in dialogue.read_events(odd, from_messages=True) for part in parts))
    run = normaliser(odd, whole, rules=rules)
    run.prompts(odd), run.schemas(odd)
    family = run.stored()
    for one in normalise.stabilise(family, [whole, odd], rules):
        log.parse(text_of(*one.records), "log")
    assert log_kind.mismatches([odd], [odd], rules) == [[]]
    for differences in filter(None, log_kind.mismatches([whole], [odd], rules)):
        excerpt.describe(differences)
    placeholders.learn(family[0], odd)
    for roles in (family, family[::-1]):
        with contextlib.suppress(FormatError):
            serve(script.entries(roles[0]))
            serve(script.derive(roles).titles)


@seeded
@given(st.lists(st.sampled_from([*CALL, *words("a", "b"), FAILED]) | any_chunk, max_size=8))
def test_chunks_in_any_order_can_be_served(stream):
    serve([ScriptEntry("chunks", stream), ScriptEntry("throw", stream, "m", "SERVER", accepted=True)])


ENTRIES = [
    {"kind": "chunks", "chunks": CALL},
    {"kind": "throw", "chunks": words("a")[:2], "message": "m", "code": "AUTH", "accepted": True},
    {"kind": "hang", "readyFile": "ready"},
]


@seeded
@given(junk | damaged(ENTRIES) | damaged({"patches": [{"at": n, "entry": e} for n, e in enumerate(ENTRIES)]}))
def test_an_override_is_refused_or_can_be_served(document):
    try:
        entries = Override(jsonio.dumps(document), "o.json").apply(lambda: [ScriptEntry("chunks", CALL)] * 2)
    except FormatError:
        return
    serve(entries)


@seeded
@given(st.data(), st.sampled_from(EVENTS), st.text('{}[]",:\\\n\r\0 1e-\ud83d', max_size=4))
def test_a_cut_or_garbled_file_raises_only_a_format_error(data, one, noise):
    text = text_of(header(), one)
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    with contextlib.suppress(FormatError):
        assert log.parse(text[:start] + noise + text[end:], "log").id
