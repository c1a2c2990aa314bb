import pytest
from msgspec import structs

from snapshot.suite.workspace import WorkspaceEntry
from tests.support.made import (
    OTHER_TOOLS,
    PIN,
    PROMPT,
    TOOLS,
    as_fixture,
    judge,
    role,
    run,
    store,
    stored,
)

TOLD = ["conversation.expected.txt", "details.expected.json"]
RETOLD = [TOLD[0], "session.v4.jsonl"]
NEW_PROMPT = {"prompts": ("Be bold.",)}
SHARING = {"class": "sharing", "pin": True, "systemPromptSource": "pin", "toolSchemasSource": "pin"}
APART = {"prompts": ("Be apart.",), "tools": (OTHER_TOOLS,)}


@pytest.fixture
def suite(project):
    """Two header classes that have nothing in common."""
    for name in ("pin", "a", "b"):
        project.add(name)
    project.add("apart", header={"class": "apart", "pin": True})
    stored(project, pin=run(), a=run(), b=run(), apart=run(**APART))
    return project


def changed(project, before):
    after = project.files()
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def refusal(project, name, mode="refresh", **runs):
    before = project.files()
    results, _ = store(project, mode, **runs)
    assert changed(project, before) == []
    assert results[name].status == "failed"
    assert results[name].failures[0].hint
    return results[name].failures[0]


@pytest.mark.parametrize("bad", [None, run(prompts=("Be odd.",))], ids=["crashed", "diverged"])
def test_a_scenario_that_fails_holds_back_none_that_can_do_without_it(suite, bad):
    before = suite.files()
    new = run(**NEW_PROMPT, reply="Ho")
    results, _ = store(suite, pin=new, a=new, b=bad, apart=run(**APART, reply="Ho"))
    assert [result.status for result in results.values()] == ["passed", "passed", "failed", "passed"]
    assert {path.split("/")[1] for path in changed(suite, before)} == {"pin", "a", "apart"}


def test_a_pin_that_fails_holds_back_only_those_that_need_its_new_files(suite):
    before = suite.files()
    results, _ = store(suite, pin=None, a=run(**NEW_PROMPT, reply="Ho"), b=run(reply="Ho"))
    assert [result.status for result in results.values()] == ["failed", "skipped", "passed"]
    assert results["a"].skip_reason == "not stored: it needs the new files of acp/pin, which failed"
    assert changed(suite, before) == [f"acp/b/{name}" for name in RETOLD]


def test_a_subset_touches_nothing_else(suite):
    before = suite.files()
    _, notes = store(suite, a=run(reply="Ho"))
    assert (changed(suite, before), notes) == ([f"acp/a/{name}" for name in RETOLD], [])


@pytest.mark.parametrize("change", [NEW_PROMPT, {"tools": (OTHER_TOOLS,)}, {"models": ["n"]}])
def test_diverging_from_an_unselected_pin_writes_nothing_and_names_it(suite, change):
    assert "acp/pin" in refusal(suite, "a", a=run(reply="Ho", **change)).message


def test_a_pin_without_evidence_must_be_selected_too(project):
    project.add("pin")
    project.add("a")
    assert "acp/pin pins this class. Select it too" in refusal(project, "a", a=run()).hint


@pytest.mark.parametrize("change", [NEW_PROMPT, {"tools": ([],)}, {"models": ["n"]}])
def test_changing_a_pin_lists_the_stale_scenarios(suite, change):
    _, [note] = store(suite, pin=run(**change), a=run(**change))
    assert note.endswith("may be stale; replay them: acp/b")


def test_pins_that_share_a_sidecar_must_agree(suite):
    suite.add("sharing", header=SHARING)
    written = stored(suite, sharing=run(models=["n"]))["sharing"].written
    assert sorted(written) == [
        f"acp/sharing/{n}" for n in (*TOLD, "session.v4.jsonl", "stdout.expected.jsonl")
    ]
    results, _ = store(suite, pin=run(**NEW_PROMPT), sharing=run())
    [failure] = results["sharing"].failures
    stored(suite, pin=run())
    assert failure.message == (
        "shared snapshot acp/pin/system-prompt.expected.md diverged between acp/pin and acp/sharing"
    )
    assert "acp/pin/system-prompt" in refusal(suite, "sharing", sharing=run(**NEW_PROMPT)).message
    assert "acp/sharing" in store(suite, pin=run(**NEW_PROMPT))[1][0]


def test_two_owners_do_not_come_to_hold_the_same_bytes(suite):
    store(suite, apart=run(tools=([],)))

    assert suite.files()["acp/apart/system-prompt.expected.md"] == b'{"{{sameAs}}":"acp/pin"}\n'


def no_logs():
    actual = run()
    actual.roles.clear()
    return actual


@pytest.mark.parametrize(
    ("header", "actual", "message"),
    [
        ({}, no_logs(), "{} produced no session log to harvest"),
        (
            {},
            run(prompts=(PROMPT, "More.")),
            "{} produced a system prompt count that differs from 1 + expectedPromptChanges",
        ),
        (
            {},
            run(tools=(TOOLS, OTHER_TOOLS)),
            "{} produced a tool-schema count that differs from 1 + expectedHeaderChanges",
        ),
        ({"childToolSchemas": [1]}, run(), "{}: no child session log at index 1 to snapshot schemas from"),
        ({"childSystemPrompts": [1]}, run(), "{}: no child session log at index 1 to snapshot a prompt from"),
        (
            {"childToolSchemas": [1]},
            run(role(1, tools=())),
            "{}: child 1 produced no tool schemas to snapshot",
        ),
        (
            {"childSystemPrompts": [1]},
            run(role(1, prompts=())),
            "{}: child 1 produced no system prompt to snapshot",
        ),
        ({}, run(prompts=(), tools=()), "acp/pin pins its header class, but it never called the model"),
    ],
)
@pytest.mark.parametrize("mode", ["refresh", "record"])
def test_write_back_faults(project, mode, header, actual, message):
    project.add("pin", header=PIN | header)
    assert refusal(project, "pin", mode, pin=actual).message == message.format(mode)


def test_only_a_recording_may_add_a_child_and_none_deletes_one(suite):
    assert refusal(suite, "a", a=run(role(1))).message == "expected 1 session logs (parent + children)"
    written = store(suite, "record", a=run(role(1)))[0]["a"].written
    assert written == ["acp/a/session.1.v4.jsonl", "acp/a/responses.jsonl", f"acp/a/{TOLD[0]}"]
    assert refusal(suite, "a", a=run()).message == "expected 2 session logs (parent + children)"
    assert (
        refusal(suite, "a", "record", a=run()).message == "acp/a/session.1.v4.jsonl is a stale child fixture"
    )


def test_a_new_generation_fails_replay_until_refresh_adds_it_beside_the_old(project):
    project.add("pin")
    stored(project, pin=run(version=3))
    before = project.files()
    [failure] = judge(project, "pin", run())
    assert failure.message == "acp/pin/session.v3.jsonl is session format v3, but the agent writes v4"
    assert "snapshot refresh" in failure.hint
    stored(project, pin=run())
    assert changed(project, before) == ["acp/pin/session.v4.jsonl"]
    assert judge(project, "pin", run()) == []
    assert "session.v4.jsonl is newer" in refusal(project, "pin", pin=run(version=3)).message


def test_a_retained_fixture_stays_and_its_writer_file_is_compared(suite):
    old = as_fixture(role(version=3, reply="Old"))
    suite.add("old", files={"session.v3.jsonl": old}, sessionFormat={"version": 3, "coverage": ["multi-hop"]})
    written = stored(suite, old=run())["old"].written
    assert sorted(written) == [
        f"acp/old/{n}" for n in (*TOLD, "stdout.expected.jsonl", "writer.expected.jsonl")
    ]
    assert judge(suite, "old", run()) == []
    assert judge(suite, "old", run(reply="Old"))[0].message == "writer.expected.jsonl mismatch"


def test_a_borrowed_fixture_is_written_only_by_its_owner(suite):
    def borrowed(**fields):
        outputs = {"output.expected.json": {"stdout": "", "exitStatus": 0}}
        return structs.replace(run(**fields), outputs=outputs)

    suite.add("page", profile="headless", session={"source": "../../acp/a/session.v4.jsonl"})
    written = stored(suite, page=borrowed())["page"].written
    assert sorted(written) == [f"headless/page/{name}" for name in (*TOLD, "output.expected.json")]
    failure = refusal(suite, "page", page=borrowed(reply="Ho"))
    assert failure.message == "session.v4.jsonl mismatch"
    assert "refresh acp/a with it" in failure.hint
    stored(suite, a=run(reply="Ho"), page=borrowed(reply="Ho"))
    assert store(suite, a=run())[1][0].endswith("may be stale; replay them: headless/page")


def test_an_unchanged_run_rewrites_nothing_whatever_its_clocks_and_line_ends(suite):
    suite.mutate('"createdAt":0', '"createdAt":1700000000000', "acp/pin/session.v4.jsonl")
    suite.mutate('"time0":0', '"time0":77', "acp/pin/session.v4.jsonl")
    for path in (suite.suite / "acp/pin").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    before = suite.files()
    assert stored(suite, pin=run())["pin"].written == changed(suite, before) == []


def test_refresh_creates_the_expected_workspace_but_only_record_replaces_it(project):
    project.add("pin", workspace={"final": True})
    stored(
        project,
        pin=run(files=[WorkspaceEntry("a.txt", "text", "one"), WorkspaceEntry("void", "empty-directory")]),
    )
    assert {"acp/pin/workspace.expected/a.txt", "acp/pin/workspace.expected/void/.empty"} <= {
        *project.files()
    }
    assert refusal(project, "pin", pin=run(reply="Ho")).message == "pin: complete final workspace"
    store(project, "record", pin=run())
    assert [path for path in project.files() if "workspace" in path] == ["acp/pin/workspace.expected/.empty"]
    assert refusal(project, "pin", pin=run(files=[WorkspaceEntry("b", "text")])).kind == "workspace"


def test_new_evidence_must_pass_the_guards(suite):
    actual = run()
    actual.roles[0].log.events.append({"type": "tool/result", "data": {"error": {"code": "UNKNOWN_TOOL"}}})
    assert "contains UNKNOWN_TOOL" in refusal(suite, "a", a=actual).message
