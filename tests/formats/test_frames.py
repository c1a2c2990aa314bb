import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from snapshot.cases.case import Case, Hints
from snapshot.cases.trace import Trace
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import Rendering
from snapshot.formats import frames, names
from snapshot.formats.normalise import Normaliser
from snapshot.formats.places import Places
from snapshot.formats.rules import Rules
from snapshot.suite import profiles


def update(kind, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": kind, **fields}}}


def chunk(text, kind="agent_message_chunk", **fields):
    return update(kind, content={"type": "text", "text": text}, **fields)


def normaliser(cwd="/run/cwd", **rules):
    return Normaliser([], Places.of_cwd(cwd), Rules(**rules), ["ses_12345678"])


def transcript(sent, **rules):
    return frames.transcript(sent, normaliser(**rules))


def test_by_default_every_frame_stays_as_it_was_cut():
    sent = [chunk("a"), update("plan"), chunk("b"), chunk("c"), {"method": "_vendor/note", "params": [1]}]
    assert transcript(sent) == sent


def test_omitted_updates_go_before_chunks_are_joined():
    sent = [chunk("in /run/"), update("usage_update"), chunk("cwd/a"), update("plan"), chunk("b")]
    assert transcript(sent, omit_updates=("usage_update",), join_chunks=True) == [
        chunk("in {{cwd}}/a"),
        update("plan"),
        chunk("b"),
    ]


def test_an_update_that_races_with_a_cancel_is_omitted_only_in_that_turn():
    usage, plan = update("usage_update"), update("plan")
    ended, cancelled = ({"result": {"stopReason": why}} for why in ("end_turn", "cancelled"))
    sent = [usage, ended, usage, plan, usage, cancelled, usage, ended, usage]
    left = [usage, ended, plan, cancelled, usage, ended, usage]
    assert transcript(sent, omit_when_cancelled=("usage_update",)) == left


def test_chunks_that_differ_in_more_than_text_stay_apart():
    image = update("agent_message_chunk", content={"type": "image", "data": "AA=="})
    sent = [chunk("a", "agent_thought_chunk"), chunk("b"), chunk("c", _meta=1), image, image, chunk("d")]
    assert transcript(sent, join_chunks=True) == sent
    messages = [chunk("a", messageId="m1"), chunk("b", messageId="m1"), chunk("c", messageId="m2")]
    assert transcript(messages, join_chunks=True) == [
        chunk(t, messageId="{{messageId}}") for t in ("ab", "c")
    ]


def test_requests_and_responses_are_numbered_apart():
    sent = [
        {"id": 7, "result": {}},
        {"id": 7, "method": "ask"},
        {"id": "7", "method": "ask"},
        {"id": 0, "method": "ask"},
        {"id": 9, "result": {}},
        {"id": 7, "result": {}},
        {"id": None, "error": {}},
    ]
    assert [frame["id"] for frame in transcript(sent)] == [1, 1, 2, 3, 2, 1, None]


def test_ids_under_a_compositions_keys_are_numbered_wherever_they_recur():
    sent = [
        update("tool_call", toolCallId="t_17000001", title="ses_12345678 runs t_17000001"),
        update("tool_call", toolCallId="t_17000002", title="after t_17000001"),
    ]
    assert transcript(sent, id_keys={"toolCallId": "id"}) == [
        update("tool_call", toolCallId="{{id:1}}", title="{{sessionId}} runs {{id:1}}"),
        update("tool_call", toolCallId="{{id:2}}", title="after {{id:1}}"),
    ]


def test_clocks_are_zeroed_only_in_the_named_kind_of_frame():
    clocks = {"plan": ("params.update.at",), "response": ("result.ms",)}
    sent = [update("plan", at=5), update("tool_call", at=5), {"id": 1, "result": {"ms": 12}}]
    assert transcript(sent, clock_fields=clocks) == [
        update("plan", at=0),
        sent[1],
        {"id": 1, "result": {"ms": 0}},
    ]
    assert transcript([update("usage_update", used=5, size=9)]) == [
        update("usage_update", used="{{usedTokens}}", size=9)
    ]


def test_the_native_transcript_keeps_backslashes_and_is_made_only_on_windows_where_it_is_pinned(tmp_path):
    sent = [chunk(r"Wrote C:\run\cwd\src\a.txt and a\nb")]
    scenario = SimpleNamespace(profile=profiles.named("acp"))
    [everywhere, native_only] = [kind for kind in KINDS if "stdout" in getattr(kind, "name", "")]
    assert native_only.on_this_host == (os.name == "nt")

    def outputs(windows):
        case = Case(scenario, None, hints=Hints(files=os.listdir(tmp_path)))
        run = Rendering(case, Trace(frames=sent), normaliser(r"C:\run\cwd"), None)
        return everywhere.outputs(run) | replace(native_only, on_this_host=windows).outputs(run)

    portable = {names.STDOUT: [chunk(r"Wrote {{cwd}}/src/a.txt and a\nb")]}
    assert outputs(windows=True) == portable
    (tmp_path / names.WINDOWS_STDOUT).touch()
    assert outputs(windows=False) == portable
    native = [chunk(r"Wrote {{cwd}}\src\a.txt and a\nb")]
    assert outputs(windows=True) == {**portable, names.WINDOWS_STDOUT: native}


def test_a_notification_with_a_malformed_stream_is_compared_as_it_came():
    def sent(cwd):
        event = {"type": "assistant/message", "data": {"stream": [{"type": "text-chunks", "texts": cwd}]}}
        return [{"method": "session/event", "params": {"event": event}}]

    assert frames.notifications(sent("/run/cwd"), normaliser(), "root") == sent("{{cwd}}")


@pytest.mark.parametrize(
    ("fields", "races"),
    [({}, True), ({"status": "in_progress"}, False), ({"rawInput": 2}, False), ({"toolCallId": "d"}, False)],
)
def test_a_request_for_permission_races_only_with_the_update_that_repeats_its_input(fields, races):
    call = {"toolCallId": "c", "rawInput": 1}
    request = {"id": 1, "method": "session/request_permission", "params": {"toolCall": call}}
    told = {
        "method": "session/update",
        "params": {"update": {"sessionUpdate": "tool_call_update", **call, **fields}},
    }

    assert (frames.kept([request, told], Rules()) == frames.kept([told, request], Rules())) == races


def test_the_input_of_a_call_is_moved_ahead_of_its_progress_but_not_of_its_start_or_end():
    start, given = update("tool_call", toolCallId="c"), update("tool_call_update", toolCallId="c", rawInput=1)
    progress, end = (
        update("tool_call_update", toolCallId="c", **more) for more in ({}, {"status": "completed"})
    )

    assert frames.kept([start, progress, progress, given, end], Rules()) == [
        start,
        given,
        progress,
        progress,
        end,
    ]
    assert frames.kept([start, end, given], Rules()) == [start, end, given]
