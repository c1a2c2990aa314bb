"""Prompts, clocks, comparison, stdout, digests, sidecars, and refreshing without churn."""

import pytest

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.formats import digests, frames, normalise, sidecars
from snapshot.formats.log import Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.places import Places
from snapshot.formats.rules import Rules
from tests.formats.samples import (
    NO_RULES,
    compare_equal,
    event,
    message,
    normaliser,
    reply,
    said,
    session,
    stored,
    stored_data,
    text_of,
    uuid,
    words,
)

TOOLS = [{"name": "read", "description": "Reads.", "parameters": {"description": {"type": "string"}}}]
DIGEST = Rules(digest=True)
PASSAGE = "A long passage that the agent wrote. " * 3


def system(*texts):
    return event("system/message", message={"content": [{"type": "text", "text": text} for text in texts]})


def request(reason="initial", **fields):
    return event("request/header", header=fields, reason=reason)


def timed(time):
    """A reply whose stream has these clocks."""
    one = reply(words("a", "b"))
    for member in one["data"]["stream"]:
        member.update({"time": time} if "time" in member else {"time0": time, "dt": [time]})
    return one


def test_the_first_block_of_each_prompt_becomes_a_token():
    assert stored_data(system("Be brief.", "More."), system()) == [
        system("{{system}}", "More.")["data"],
        system()["data"],
    ]


@pytest.mark.parametrize(("version", "kept"), [(0, "{{system}}"), (2, "{{system}}"), (3, "Be brief.")])
def test_a_headers_prompt_becomes_a_token_only_where_it_belongs(version, kept):
    full, bare = stored_data(request(system="Be brief.", tools=TOOLS), request(), version=version)
    assert (full["header"], bare["header"]) == ({"system": kept, "tools": "{{tools}}"}, {})


def test_tool_names_stay_beside_a_developer_message():
    once = stored(session(request(tools=TOOLS), event("developer/message")))
    assert once[0].events[0] == request(tools=["read"])
    assert stored(*once) == once


def test_prompts_and_schemas_are_normalised_in_plain_mode():
    log = session(system(f"In /w/run\\a as {uuid(0)}, {uuid(9)}"), system(), request(tools=[{"x": "/w/run"}]))
    assert normaliser(log).prompts(log) == ["In {{cwd}}/a as {{sessionId}}, " + uuid(9), ""]
    assert normaliser(log).schemas(log) == [[{"x": "{{cwd}}"}]]


def test_before_v3_the_prompts_are_those_of_the_pinned_headers():
    log = session(
        request(system="a"), request("series", system="a"), request("change", system="b"), version=2
    )
    assert normaliser(log).prompts(log) == ["a", "b"]


@pytest.mark.parametrize(
    "make",
    [
        timed,
        lambda time: {**timed(time), "type": "assistant/attempt"},
        lambda time: event("hook/result", durationMs=time),
        lambda time: event("goal/change", createdAt=time, updatedAt=time),
        lambda time: event("feedback/message-put", item={"createdAt": time, "updatedAt": time}),
        lambda time: event("subagent/catalog", childId="gone", childCreatedAt=time),
    ],
)
def test_clocks_are_set_to_zero(make):
    assert stored(session(make(17)))[0].events == [make(0)]


def test_other_numbers_are_evidence_and_absent_clocks_stay_absent():
    events = [
        event("llm/retry", delayMs=17),
        event("tool/result", durationMs=17, createdAt=17, time=17),
        event("goal/change", goal={"createdAt": 17}),
        event("hook/result"),
    ]
    assert stored(session(*events))[0].events == events


def test_a_composition_adds_clock_fields():
    rules = Rules(clock_fields={"job": ("data.runs.*.at",), "*": ("data.stamp",)})
    events = event("job", runs=[{"at": 1}, {"n": 2}]), event("note", runs=[{"at": 1}], stamp="noon")
    assert stored_data(*events, rules=rules) == [
        {"runs": [{"at": 0}, {"n": 2}]},
        {"runs": [{"at": 1}], "stamp": 0},
    ]


def family(parent_time, child_time):
    catalog = event("subagent/catalog", childId=uuid(1), childCreatedAt=1)
    return stored(session(catalog, createdAt=parent_time), session(id=uuid(1), createdAt=child_time))


def test_a_fixture_keeps_creation_times_and_the_catalog_agrees_with_the_child():
    parent, child = family(5, 9)
    assert (parent.header["createdAt"], child.header["createdAt"]) == (5, 9)
    assert parent.events[0]["data"]["childCreatedAt"] == 9
    assert normalise.comparable(family(5, 9), NO_RULES) == normalise.comparable(family(6, 7), NO_RULES)


def test_a_v0_fixture_has_no_version():
    log = session(version=0)
    log.header["version"] = 0
    assert "version" not in stored(log)[0].header


def test_a_fixture_keeps_backslashes_and_a_comparison_does_not():
    assert stored_data(event("note", text="/w/run\\a")) == [{"text": "{{cwd}}\\a"}]
    windows = session(event("note", text="C:\\run\\a"), cwd="C:\\run")
    assert compare_equal(windows, session(event("note", text="/w/run/a")))


def test_key_order_does_not_count_but_types_and_event_order_do():
    log = session(event("a", x=1, y=2), event("b"))
    assert compare_equal(log, session(event("a", y=2, x=1), event("b")))
    assert not compare_equal(log, session(event("a", x=True, y=2), event("b")))
    assert not compare_equal(log, session(event("b"), event("a", x=1, y=2)))


@pytest.mark.parametrize(("value", "compared"), [(1, "{{sourceSessionFormatVersion}}"), (0, 0), (True, True)])
def test_a_logs_own_format_version_is_a_token_only_when_comparing(value, compared):
    log = session(event("session-log-deepseek/delivery-accepted", sessionFormatVersion=value), version=1)
    ((header, delivered),) = normalise.comparable([log], NO_RULES)
    assert "version" not in header
    assert delivered["data"] == {"sessionFormatVersion": compared}
    assert stored(log)[0].events == log.events


def transcript(*sent, native=False, rules=NO_RULES):
    run = normalise.Normaliser(
        [session(id="logged-id")], normalise.Places.of_cwd("/w/run"), rules, ["new-id-1"]
    )
    return frames.transcript(list(sent), run, native)


def test_frame_ids_count_from_one_for_responses_and_requests_apart():
    sent = [{"id": 7}, {"id": 7, "method": "ask"}, {"id": "7"}, {"id": None}, {"id": 7, "result": {"id": 7}}]
    assert transcript(*sent) == [
        {"id": 1},
        {"id": 1, "method": "ask"},
        {"id": 2},
        {"id": None},
        {"id": 1, "result": {"id": 7}},
    ]


def test_frames_are_normalised_in_plain_mode():
    update = {"sessionUpdate": "usage_update", "used": 12, "size": 64, "messageId": "m"}
    text = f"new-id-1 logged-id {uuid(9).upper()} /w/run\\a"
    assert transcript({"update": update, "used": 12, "text": text}) == [
        {
            "update": {**update, "used": "{{usedTokens}}", "messageId": "{{messageId}}"},
            "used": 12,
            "text": "{{sessionId}} {{sessionId}} {{sessionId}} {{cwd}}/a",
        }
    ]


def test_the_native_transcript_keeps_its_separators():
    assert transcript({"path": "/w/run\\a"}, native=True) == [{"path": "{{cwd}}\\a"}]


def test_a_log_keeps_the_message_ids_that_stdout_loses():
    assert stored_data(event("note", messageId="m")) == [{"messageId": "m"}]


def test_a_compositions_ids_are_numbered_in_frames_too():
    sent = {"jobId": "k3x9", "text": "started k3x9"}
    assert transcript(sent, rules=Rules(id_keys={"jobId": "id"})) == [
        {"jobId": "{{id:1}}", "text": "started {{id:1}}"}
    ]


def test_frames_are_merged_or_dropped_only_if_the_composition_asks():
    def update(kind, text):
        return {"params": {"update": {"sessionUpdate": kind, "content": {"text": text}}}}

    sent = [update("agent_message_chunk", "a"), update("plan", ""), update("agent_message_chunk", "b")]
    assert transcript(*sent, sent[-1]) == [*sent, sent[-1]]
    rules = Rules(omit_updates=("plan",), join_chunks=True)
    assert transcript(*sent, rules=rules) == [update("agent_message_chunk", "ab")]


def test_a_prompt_has_one_digest_a_paragraph_and_only_a_changed_one_changes():
    digester = digests.Digester()
    text = "One.\n\n\nTwo\nlines.\n\nThree.\n"
    before, after = digester.prose(text), digester.prose(text.replace("Two", "2"))
    assert [a == b for a, b in zip(before.split("\n"), after.split("\n"), strict=True)] == [True, False, True]
    assert digester.prose(before) == before
    assert digests.reveal(before, digester.passages) == text


def test_digests_are_of_normalised_text_and_markers_stay_literal():
    def sidecar(cwd):
        log = session(system(f"In {cwd}."), system("Later."))
        return sidecars.write_prompts(normaliser(log, rules=DIGEST, cwd=cwd).prompts(log))

    assert sidecar("/w/run") == sidecar("/w/other")
    assert digests.DIGEST.sub("#", sidecar("/w/run")) == "#\n\n<!-- system/message change 1 -->\n\n#\n"


def test_only_descriptions_are_hashed_in_schemas():
    log = session(request(tools=TOOLS))
    ((tool,),) = normaliser(log, rules=DIGEST).schemas(log)
    assert digests.DIGEST.fullmatch(tool["description"])
    assert {**tool, "description": "Reads."} == TOOLS[0]


def test_long_context_is_hashed_but_not_what_a_person_or_a_tool_said():
    rules = Rules(digest=True, prompt_fields={"title/request": ("data.system",)})
    kept = [said(PASSAGE), said("Short.", "plugin"), event("tool/result", message=message(PASSAGE, "tool"))]
    hashed = [
        said(PASSAGE, "plugin"),
        event("developer/message", message=message(PASSAGE, "plugin")),
        event("agent/inbox/spliced", inserted=[message(PASSAGE, "plugin")]),
        event("title/request", system=PASSAGE),
    ]
    (log,) = stored(session(*kept, *hashed), rules=rules)
    digest = digests.Digester().prose(PASSAGE)
    assert text_of(*log.events) == text_of(*kept) + text_of(*hashed).replace(PASSAGE, digest)
    assert not compare_equal(session(hashed[0]), session(said(PASSAGE + " ", "plugin")), rules)


def test_a_childs_task_stays_readable_and_what_the_agent_adds_to_it_does_not():
    task = said(PASSAGE)
    task["data"]["content"] *= 2
    (log,) = stored(session(task, parentSession="p"), rules=DIGEST)
    first, added = (block["text"] for block in log.events[0]["data"]["content"])
    assert first == PASSAGE
    assert digests.DIGEST.fullmatch(added)


@pytest.mark.parametrize(("version", "name"), [(4, "system/message"), (2, "request/header")])
def test_the_prompt_sidecar(version, name):
    text = sidecars.write_prompts(["a", "b\n", ""], version)
    assert text == f"a\n\n<!-- {name} change 1 -->\n\nb\n\n<!-- {name} change 2 -->\n\n\n"
    assert sidecars.read_prompts(text) == ["a\n", "b\n", "\n"]


@pytest.mark.parametrize("prompt", ["a\r\nb", "\ufeffa\0", "\ud83d", "a\n@\n\nb", "a\n@", "a\n@\n\n@\n\nb"])
def test_a_prompt_cannot_break_its_sidecar(prompt):
    prompt = prompt.replace("@", "<!-- system/message change 1 -->")
    text = sidecars.write_prompts([prompt, "next"]).encode().decode("utf-8-sig").replace("\r\n", "\n")
    assert sidecars.read_prompts(text) == [sidecars.section(prompt), "next\n"]


def test_the_schema_sidecar():
    text = sidecars.write_schemas([[{"name": "北", "parameters": {}}], []])
    tool = '    {\n      "name": "北",\n      "parameters": {}\n    }'
    assert text == f'{{\n  "initial": [\n{tool}\n  ],\n  "changes": [\n    []\n  ]\n}}\n'
    assert sidecars.read_schemas(text, "f") == [[{"name": "北", "parameters": {}}], []]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{", "invalid JSON"),
        ("[]", "tool-schema snapshot must be an object"),
        ('{"initial":[]}', "tool-schema snapshot must carry array-valued initial and changes fields"),
        ('{"initial":[],"changes":[{}]}', "tool-schema snapshot must carry array-valued initial and changes"),
    ],
)
def test_a_faulty_schema_sidecar(text, fault):
    with pytest.raises(FormatError, match=f"^f: {fault}"):
        sidecars.read_schemas(text, "f")


def fixture(*events):
    return session(*events, id="{{session:1}}", cwd="{{cwd}}")


def refreshed(old, *events):
    (new,) = normalise.stabilise(stored(session(*events, createdAt=99)), [old], NO_RULES)
    return jsonio.lines(new.records)


def test_refresh_keeps_old_clocks_separators_and_key_order():
    old = fixture(
        timed(7), event("hook/result", durationMs=3, a=1), event("note", text="{{cwd}}/a", path="b/c")
    )
    live = timed(8), event("hook/result", a=1, durationMs=4), event("note", text="/w/run\\a", path="b\\c")
    assert refreshed(old, *live) == jsonio.lines(old.records)


def test_refresh_takes_whatever_really_changed_from_the_new_run():
    old = fixture(event("hook/result", durationMs=3, text="a\\b", flag=1, list=[1], gone=1))
    changed = {"text": "a/b", "flag": True, "list": [1, 2], "added": 1}
    expected = fixture(event("hook/result", durationMs=3, **changed))
    assert refreshed(old, event("hook/result", durationMs=4, **changed)) == jsonio.lines(expected.records)


def test_a_new_title_does_not_break_the_alignment_but_another_event_does():
    title, old = event("session/title"), fixture(event("session/title"), timed(7))
    assert refreshed(old, title, title, timed(8)) == jsonio.lines(fixture(title, title, timed(7)).records)
    assert refreshed(old, title, timed(8), event("x")) == jsonio.lines(
        fixture(title, timed(0), event("x")).records
    )


def test_refresh_keeps_the_creation_times_of_a_family():
    assert normalise.stabilise(family(50, 90), family(5, 9), NO_RULES) == family(5, 9)


@pytest.mark.parametrize("session", ["0f8fad5b-d9cb-469f-a165-70867728950e", "session-of-today"])
def test_tools_that_an_earlier_run_had_still_lose_this_runs_ids(session):
    tools = [{"name": "note", "description": f"Writes to /w/run/{session}."}]

    def stored(own):
        events = [{"type": "request/header", "data": {"header": {"tools": tools}}}]
        live = Log({"type": "session", "id": own}, events)
        normaliser = Normaliser([live], Places.of_run({"cwd": ("/w/run",)}, {}), Rules(digest=True))
        return normaliser.digester.passages[normaliser.schemas(live)[0][0]["description"]]

    assert [stored(own) for own in ("another", session, "another")] == [
        f"Writes to {{{{cwd}}}}/{shown}." for shown in (session, "{{sessionId}}", session)
    ]
