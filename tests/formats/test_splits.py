"""Ids and paths that are split over deltas, on the way into a fixture and out of it."""

import pytest

from snapshot.formats import chunks, placeholders, script
from snapshot.formats.rewrite import recut
from snapshot.formats.rules import Rules
from snapshot.formats.script import ScriptEntry
from tests.formats.samples import (
    NO_RULES,
    chunk_events,
    compare_equal,
    deltas,
    event,
    reply,
    session,
    stored,
    tool_call,
    uuid,
    words,
)

ID = uuid(0)


def stored_stream(stream, version=4, **options):
    events = [reply(stream)] if version >= 2 else chunk_events(stream)
    (log,) = stored(session(*events, version=version), **options)
    return script.entries(log)[0].chunks


@pytest.mark.parametrize("make", [words, tool_call])
@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["see ", "/w/run", "/a"], ["see ", "{{cwd}}", "/a"]),
        (["a", " /w", "/r", "un/a", "b"], ["a", " {{cwd}}/a", "b"]),
        (["id ", *ID, "!"], ["id ", "{{session:1}}", "!"]),
        (["/w/run", "2 /w/", "run"], ["/w/run", "2 {{cwd}}"]),
        (["x", "/w/run /w/run", " a", " b"], ["x", "/w/run {{cwd}}", " a", " b"]),
        (["", "/w/run", ""], ["", "{{cwd}}", ""]),
    ],
)
def test_only_the_cuts_inside_a_value_are_dropped(make, pieces, expected):
    assert stored_stream(make(*pieces)) == make(*expected)


def test_cuts_survive_a_scrub_pattern_that_needs_the_words_before_it():
    rules = Rules(scrub={"n": (r"took (\d+)",)})
    stream = words("it took ", "12", " ms", " and", " took ", "3", "4")
    assert deltas(stored_stream(stream, rules=rules)) == [
        "it took ",
        "{{n}}",
        " ms",
        " and",
        " took ",
        "{{n}}",
    ]


def test_interleaved_blocks_are_joined_apart():
    first, second = words("/w/", "run")[1:3], [{**delta, "index": 1} for delta in words("/w/", "x")[1:3]]
    stream = stored_stream([first[0], second[0], first[1], second[1]])
    assert [(delta["index"], delta["text"]) for delta in stream] == [(1, "/w/"), (0, "{{cwd}}"), (1, "x")]


def test_a_dropped_delta_hands_on_the_tools_name():
    stream = tool_call("/w/", "run")
    del stream[2]["name"]
    assert stored_stream(stream) == tool_call("{{cwd}}")


def test_the_agents_packing_is_kept_where_no_delta_changes():
    loose = [{"type": "chunk", "time": 0, "chunk": chunk} for chunk in tool_call("a", "b", call_id=uuid(1))]
    (log,) = stored(session(event("assistant/message", stream=loose)))
    assert [member["chunk"] for member in log.events[0]["data"]["stream"]] == tool_call(
        "a", "b", call_id="{{id:1}}"
    )


def test_unknown_fields_of_a_delta_survive_a_new_cut():
    stream = words("/w/run", "/a")
    stream[1]["signature"] = "s"
    assert stored_stream(stream)[1] == {**words("{{cwd}}")[1], "signature": "s"}


@pytest.mark.parametrize("version", [0, 1])
def test_chunk_events_are_joined_too_and_keep_their_positions(version):
    stream = stored_stream(words("in /w", "/r", "un ", ID[:9], ID[9:]), version)
    assert stream == words("", "", "in {{cwd}} ", "", "{{session:1}}")


def test_chunk_events_of_different_calls_are_not_joined():
    log = session(*chunk_events(words("/w/")), *chunk_events(words("run")), version=0)
    assert stored(log)[0].events == log.events


def test_delta_boundaries_are_evidence():
    assert not compare_equal(session(reply(words("/w/run ", "ab"))), session(reply(words("/w/run a", "b"))))


def test_cuts_are_kept_where_only_separators_differ():
    windows, posix = (session(reply(words("{{cwd}}", f"{slash}a", f"{slash}b", " c"))) for slash in "\\/")
    assert compare_equal(windows, posix)


@pytest.mark.parametrize("cwd", ["/w/run", "/a/much/longer/folder", "C:\\run"])
def test_a_split_token_is_filled_with_the_same_cut_whatever_its_value(cwd):
    filled = placeholders.fill(ScriptEntry("chunks", words("in {", "{cw", "d}}/a", " b")), {"{{cwd}}": cwd})
    assert filled.chunks == words(f"in {cwd}/a", " b")


def test_a_windows_path_is_escaped_in_arguments_and_found_there_again():
    fixture = tool_call('{"path":"', "{{cwd}}", '\\\\a"}')
    live = placeholders.fill(ScriptEntry("chunks", fixture), {"{{cwd}}": "C:\\run"}).chunks
    assert chunks.blocks(live)[0]["arguments"] == r'{"path":"C:\\run\\a"}'
    assert stored_stream(live, cwd="C:\\run", rules=NO_RULES) == fixture


@pytest.mark.parametrize("start", ["took 7 ", "took" + " " * 300 + "7 "])
def test_the_text_handed_to_a_rule_grows_in_step_with_the_block(start):
    def work(count):
        seen = []

        def change(text):
            seen.append(len(text))
            return text.replace(start, start.replace("7", "{{n}}"))

        pieces = [*start, *["word "] * count]
        assert "".join(filter(None, recut(pieces, change))) == change("".join(pieces))
        return sum(seen)

    assert work(4000) <= 2 * work(2000)
