import pytest

from snapshot.transcript import (
    CANONICAL_SESSION_JSONL,
    CANONICAL_SESSION_RECORDS,
    Call,
    Message,
    Other,
    fold,
    parse,
)


def text(value, kind="text-delta", **fields):
    return {"kind": kind, "text": value, **fields}


def test_reads_a_bom_crlf_and_blank_lines():
    saved = "\ufeff" + CANONICAL_SESSION_JSONL.replace("\n", "\r\n \r\n")
    parsed = parse(saved.encode())
    assert (parsed.records, parsed.unreadable) == (CANONICAL_SESSION_RECORDS, [])


def test_a_last_line_torn_at_any_byte_costs_only_that_line():
    first, second = CANONICAL_SESSION_JSONL.encode().split(b"\n")[:2]
    for length in range(1, len(first)):
        parsed = parse(second + b"\n" + first[:length])
        assert (parsed.records, parsed.unreadable) == ([CANONICAL_SESSION_RECORDS[1]], [2])


def test_only_a_line_feed_ends_a_record():
    assert parse('{"kind":"notice","text":"a\u2028b\x85c"}').records == [text("a\u2028b\x85c", "notice")]


def test_lines_that_are_not_records_are_listed():
    assert parse('1\n{"kind":2}\n' + "[" * 100_000).unreadable == [1, 2, 3]


def test_folds_the_canonical_session():
    entries = fold(CANONICAL_SESSION_RECORDS)
    assert [entry.text for entry in entries if isinstance(entry, Message)][1:3] == [
        "Yen has no minor unit, so two decimals must be hard-coded somewhere.\n",
        "Let me look at how prices are formatted.\n",
    ]
    edit, check, request = [entry for entry in entries if isinstance(entry, Call)]
    assert (edit.name, edit.arguments["old"], edit.duration_ms) == ("edit", ":.2f", 200)
    assert edit.result == {"output": "1 replacement in till/price.py"}
    assert (edit.is_error, check.is_error, request.decision) == (False, True, "allow")
    assert request.pr_url.endswith("/pull/58")
    assert [entry.kind for entry in entries if isinstance(entry, Other)] == ["plan", "error", "notice"]


@pytest.mark.parametrize(
    "records",
    [
        [text("on", partial=True), text("e t", partial=True), text("wo\n"), text("one two\n")],
        [text("on", partial=True), text("one t", partial=True), text("one two\n"), text("one two\n")],
        [text("one two\n"), {"kind": "usage_snapshot"}, text("one", partial=True), text(" two\n")],
    ],
)
def test_partial_text_is_continued_or_repeated(records):
    assert fold(records) == [Message("", "assistant", "one two\none two\n")]


def test_a_thought_and_a_reply_that_interleave_stay_whole():
    records = [text("a\n", "thought"), text("c\n"), text("b", "thought"), text("d")]
    assert [entry.text for entry in fold(records)] == ["a\nb", "c\nd"]


def test_sessions_do_not_share_text_or_calls():
    call = {"kind": "tool-call", "toolCallId": "c", "toolName": "ls"}
    result = {"kind": "tool-result", "toolCallId": "c", "result": 1}
    records = [{**record, "sessionId": name} for record in (text("x"), call) for name in "ab"]
    entries = fold([*records, {**result, "sessionId": "a"}])
    assert [getattr(entry, "finished", None) for entry in entries] == [None, None, True, False]


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "from-the-future", "depth": [1]},
        {"kind": "thought", "text": 5},
        {"kind": "tool-call", "toolCallId": []},
        {"kind": "tool-call-record", "tool": "ls"},
        {"kind": "permission-resolved", "toolCallId": "never-announced"},
    ],
)
def test_what_is_unknown_or_out_of_place_is_kept_as_other(fields):
    rest = {name: value for name, value in fields.items() if name != "kind"}
    assert fold([{"seq": 1, "sessionId": "s", **fields}]) == [Other("s", fields["kind"], rest)]
