"""The script that a log gives, and overrides of it."""

import pytest

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.formats import chunks, script
from snapshot.formats.override import Override
from tests.formats.samples import STOP, chunk_events, deltas, event, reply, session, tool_call, words

A, B = words("a", "b"), words("c")
TEXT = {"type": "text", "text": "So far"}
HANG = {"kind": "hang"}
THROW = {"kind": "throw", "chunks": [], "message": "later", "code": "RATE_LIMIT"}


def streams(*logs, role=0):
    return [entry.chunks for entry in script.derive(list(logs)).roles[role].entries]


def refusal(action):
    with pytest.raises(FormatError) as caught:
        action()
    assert caught.value.hint
    return caught.value.message


@pytest.mark.parametrize("version", [2, 3, 4])
def test_each_message_and_attempt_with_a_stream_is_a_call(version):
    assert streams(session(reply(A, "assistant/attempt"), reply([]), reply(B), version=version)) == [A, B]


@pytest.mark.parametrize("version", [0, 1])
def test_chunk_events_are_grouped_by_finish_whatever_lies_between_them(version):
    events = chunk_events([*A, *B])
    events.insert(2, event("session/title", title="t"))
    assert streams(session(*events, event("assistant/message"), version=version)) == [A, B]


@pytest.mark.parametrize(
    "rest",
    [
        *(
            [event(kind), *chunk_events(B)]
            for kind in ("assistant/message", "step/end", "turn/end", "llm/retry", "llm/retry-started")
        ),
        chunk_events(B, step=2),
        chunk_events(B, turn=2),
        [],
    ],
)
def test_a_group_also_ends_without_a_finish(rest):
    log = session(*chunk_events(A[:2]), *rest, version=0)
    groups = [A[:2], B] if rest else [A[:2]]
    assert [entry.chunks for entry in script.entries(log)] == groups
    assert [[log.events[place]["data"]["chunk"] for place in call] for call in log.chunk_calls()] == groups


@pytest.mark.parametrize(
    ("version", "events"), [(0, chunk_events(A[:2], 2, 3)), (4, [reply(A[:2], turn=2, step=3)])]
)
def test_an_unfinished_call_needs_an_override(version, events):
    assert refusal(lambda: streams(session(*events, version=version))) == (
        "model call 2/3 ended without a finish chunk (a thrown stream); "
        "this scenario needs a replay.override.json sidecar"
    )


def test_a_child_skips_what_it_inherited():
    old = session(*chunk_events([*A, *B]), version=0, parentSession="p", seedLength=len(A))
    marker = event("session/end-seed", inherited=True)
    events = reply(A), marker, reply(A), marker, reply(B), event("session/end-seed")
    new = session(*events, parentSession="p", isSeeded=True)
    assert streams(session(), old, role=1) == streams(session(), new, role=1) == [B]


@pytest.mark.parametrize("version", [0, 4])
def test_a_marked_summary_is_a_call_at_its_position(version):
    usage = {"inputTokens": 3, "outputTokens": 1}
    marked = event("compaction/summary", llmStreamCall=True, rawOutput=[TEXT], usage=usage)
    before, after = ([reply(stream)] if version else chunk_events(stream) for stream in (A, B))
    log = session(*before, marked, event("compaction/summary", rawOutput=[TEXT]), *after, version=version)
    assert streams(log) == [A, [*words("So far")[:-1], {"type": "usage", "usage": usage}, STOP], B]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "compaction/summary marks an LLM stream call without rawOutput"),
        (
            {"rawOutput": [{"type": "text"}]},
            "compaction/summary has malformed output: a block-end chunk must have a string in block.text",
        ),
    ],
)
def test_a_marked_summary_needs_its_output(data, message):
    log = session(event("compaction/summary", llmStreamCall=True, **data))
    assert refusal(lambda: streams(log)) == message


@pytest.mark.parametrize("make", [words, tool_call])
@pytest.mark.parametrize("pieces", [[], ["ol", "d"], ["ne"]])
def test_the_block_end_is_served_as_one_delta_unless_the_deltas_join_to_it(make, pieces):
    edited = [*make(*pieces)[:-2], *make("new")[-2:]]
    assert chunks.reconcile(edited) == make("new")
    assert deltas(chunks.reconcile(make("n", "ew"))) == ["n", "ew"]


def overridden(document, *recorded):
    log = session(*map(reply, recorded))
    parent = Override(jsonio.dumps(document), "o.json").apply(lambda: script.entries(log))
    return script.derive([log, session(reply(B), id="child")], parent)


def patches(*pairs):
    return {"patches": [{"at": at, "entry": entry} for at, entry in pairs]}


def test_an_array_replaces_the_parents_script_and_nothing_is_derived():
    result = overridden([{"kind": "chunks", "chunks": A}], A[:2], B)
    assert [[entry.chunks for entry in role.entries] for role in result.roles] == [[A], [B]]


def test_patches_swap_and_append_in_any_order():
    entries = overridden(patches((2, HANG), (0, THROW)), A, B).roles[0].entries
    assert [entry.kind for entry in entries] == ["throw", "chunks", "hang"]


def test_a_patch_may_replace_an_unfinished_call_but_not_leave_one():
    assert overridden(patches((0, HANG)), A[:2]).roles[0].entries[0].kind == "hang"
    assert "ended without a finish chunk" in refusal(lambda: overridden(patches((1, HANG)), A[:2]))


def test_a_hang_starts_a_text_block_and_names_its_ready_file():
    result = overridden([{**HANG, "readyFile": "a/ready"}])
    assert (result.roles[0].entries[0].chunks, result.ready_files) == (words("partial")[:2], ["a/ready"])


@pytest.mark.parametrize(
    ("fields", "accepted"),
    [
        ({}, False),
        ({"chunks": A[:2]}, True),
        ({"accepted": True}, True),
        ({"chunks": A, "accepted": False}, False),
    ],
)
def test_a_throw_is_accepted_if_it_has_chunks_unless_it_says_otherwise(fields, accepted):
    (entry,) = overridden([{**THROW, **fields}]).roles[0].entries
    assert (entry.message, entry.code, entry.accepted) == ("later", "RATE_LIMIT", accepted)


@pytest.mark.parametrize(
    ("document", "detail"),
    [
        *(
            (document, "document must be a ReplayEntry[] or { patches: [...] }")
            for document in (None, {}, {"patches": {}}, {"patches": [], "more": 1})
        ),
        ({"patches": [7]}, "patch 0 must contain exactly at and entry"),
        ({"patches": [{"at": 0, "entry": HANG, "why": ""}]}, "patch 0 must contain exactly at and entry"),
        *(
            (patches((0, HANG), (at, HANG)), "patch 1 at must be a non-negative safe integer")
            for at in (-1, 0.5, True, "0", 2**53)
        ),
        (patches((0, [])), "patch 0.entry must be an object"),
        ([HANG, "hang"], "entry 1 must be an object"),
        ([{"kind": "stall"}], 'entry 0 has unknown kind "stall"'),
        ([{"kind": ["hang"]}], 'entry 0 has unknown kind ["hang"]'),
        ([{"kind": "chunks"}], "entry 0 has invalid chunks-entry fields"),
        ([{**THROW, "status": 429}], "entry 0 has invalid throw-entry fields"),
        ([{**HANG, "chunks": []}], "entry 0 has invalid hang-entry fields"),
        ([{**THROW, "message": ""}], "entry 0 message must be a non-empty string"),
        ([{**THROW, "code": 429}], "entry 0 code must be a non-empty string"),
        ([{**THROW, "accepted": 1}], "entry 0 accepted must be a boolean"),
        ([{**HANG, "readyFile": ""}], "entry 0 readyFile must be a non-empty string"),
        ([{**HANG, "readyFile": "../a"}], "entry 0 readyFile must be a relative path inside the workspace"),
        ([{**THROW, "chunks": {}}], "entry 0 chunks must be an array"),
        ([{**THROW, "chunks": [STOP, 7]}], "entry 0.chunks[1] must have a known StreamChunk type"),
        (
            patches((0, {**THROW, "chunks": [{"type": "text"}]})),
            "patch 0.entry.chunks[0] must have a known StreamChunk type",
        ),
        (
            [{**THROW, "chunks": [{"type": "finish"}]}],
            "entry 0.chunks[0] cannot be served: a finish chunk must have a string in reason.kind",
        ),
    ],
)
def test_a_malformed_override_is_refused_with_its_place(document, detail):
    assert refusal(lambda: overridden(document)) == f"invalid override o.json: {detail}"


def test_an_override_must_be_json():
    assert refusal(lambda: Override("[", "o.json")).startswith(
        "invalid override o.json: document is not valid JSON"
    )


def test_a_patch_index_must_be_in_range_and_used_once():
    assert refusal(lambda: overridden(patches((1, HANG), (2, HANG)), A)) == (
        "override patch index 2 out of range (derived script has 1 call(s); == length appends): o.json"
    )
    twice = patches((0, HANG), (0, THROW))
    assert refusal(lambda: overridden(twice, A)) == "duplicate override patch index 0: o.json"
