import pytest

from snapshot.base import jsonio
from snapshot.base.errors import FormatError, UsageError
from snapshot.report.conversation import show
from snapshot.transcript import CANONICAL_SESSION_JSONL
from tests.report.runs import call, reply
from tests.report.samples import CONTROLS, HOSTILE, reference_transcript, write_events
from tests.support.traces import VERBS


@pytest.fixture
def shown(capsys):
    def run(path):
        show(path)
        return capsys.readouterr().out

    return run


def write_fixture(path, version, prompt, *events):
    header = {"type": "session", "version": version, "id": "s", "createdAt": 0, "isSeeded": False}
    message = {"content": [{"type": "text", "text": prompt}], "source": {"kind": "user"}}
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(jsonio.lines([header, {"type": "user/message", "data": message}, *events]))


def test_the_canonical_session(tmp_path, shown):
    path = write_events(tmp_path, "acp/a", CANONICAL_SESSION_JSONL)
    text = shown(path)
    assert "thought\n  Yen has no minor unit, so two decimals must be hard-coded somewhere.\n" in text
    assert "tool: edit (200 ms)\n  path: till/price.py\n  old: :.2f\n" in text
    assert (text.count("tool: "), "usage" in text) == (3, False)
    assert text.endswith(
        "error\n  rate limit reached\n\nturn end: error\n\nnote: The host closed the session.\n"
    )
    assert shown(path.parent) == text


def test_the_reference_transcript_repeats_nothing(shown):
    path = reference_transcript()
    text = shown(path)
    records = [jsonio.loads(line) for line in path.read_bytes().splitlines()]
    assert [text.count(record["text"].strip()) for record in records if "text" in record] == [1] * 6
    assert (text.count("tool: "), text.count("note: ")) == (2, 1)
    assert records[5]["arguments"]["command"] not in text
    assert records[6]["arguments"]["command"] in text


def test_unknown_kinds_agent_text_and_a_torn_line(tmp_path, shown):
    records = jsonio.lines([{"kind": "dream", "depth": 3}, {"kind": "text-delta", "text": HOSTILE}])
    text = shown(write_events(tmp_path, "acp/a", records.decode() + '{"kind":"te'))
    assert text.startswith("other: dream\n  depth: 3\n")
    assert text.endswith("note: 1 unreadable line left out, the first at line 3\n")
    assert not set(text) & set(CONTROLS)
    assert "##[" not in text


def test_a_scenario_shows_its_selected_fixtures_or_those_it_borrows(tmp_path, shown):
    write_fixture(tmp_path / "a/session.v3.jsonl", 3, "older")
    write_fixture(tmp_path / "a/session.v4.jsonl", 4, "parent")
    write_fixture(tmp_path / "a/session.1.v4.jsonl", 4, "child")
    (tmp_path / "b").mkdir()
    (tmp_path / "b/snapshot.yml").write_text(
        "version: 1\nprofile: acp\nsession: {source: ../a/session.v4.jsonl}\n"
    )
    expected = "== session.v4.jsonl\n\nuser\n  parent\n\n== session.1.v4.jsonl\n\nuser\n  child\n"
    assert shown(tmp_path / "a") == shown(tmp_path / "b") == expected
    assert shown(tmp_path / "a/session.v3.jsonl") == "user\n  older\n"


def event(kind, **data):
    return {"type": kind, "data": data}


def test_a_log_shows_what_the_agent_added_decided_and_retried(tmp_path, shown):
    asked, answered = call("c", "denied")
    events = [
        event("user/message", content=[{"type": "text", "text": "cwd"}], source={"kind": "plugin"}),
        event("llm/retry", failure={"message": "slow down"}),
        asked,
        *(event("approval/asked", id="a", callId="c"), event("approval/decided", id="a", outcome="rejected")),
        answered,
        *(event("approval/asked", id="b", callId="x"), event("approval/decided", id="b", outcome="rejected")),
        call("x", "of no call")[1],
        event("compaction/summary"),
        event("turn/end", reason={"kind": "error", "error": {"message": "no key"}}),
    ]
    write_fixture(tmp_path / "session.v4.jsonl", 4, "go", *events)
    assert shown(tmp_path / "session.v4.jsonl").split("\n\n") == [
        *("user\n  go", "note: message from plugin: cwd", "note: model call retried: slow down"),
        "tool: write (permission: reject)\n  path: a.txt\n  | denied",
        *("note: permission for the call x: reject", "tool: unknown\n  | of no call"),
        *("note: history compacted", "error\n  no key", "turn end: error\n"),
    ]


def test_an_override_replaces_the_replies_and_drops_their_results(tmp_path, shown):
    write_fixture(tmp_path / "session.v4.jsonl", 4, "go", *call("c", "written"), reply("Done."))
    (tmp_path / "snapshot.yml").write_text("version: 1\nprofile: acp\nreplay: {override: true}\n")
    throw = {"kind": "throw", "chunks": [], "message": "no key", "code": "AUTH"}
    (tmp_path / "replay.override.json").write_bytes(jsonio.encode([throw]))
    assert shown(tmp_path) == "user\n  go\n\nerror: the model failed with AUTH\n  no key\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", b"\nhello", "notes.txt:2: not a transcript record"),
        ("events.jsonl", CANONICAL_SESSION_JSONL.encode("utf-16"), "UTF-16"),
        ("session.v4.jsonl", b"{", "session header contains invalid JSON"),
    ],
    ids=["text", "utf-16", "log"],
)
def test_a_file_that_is_no_conversation(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FormatError, match=message):
        show(tmp_path / name)


@pytest.mark.parametrize(("name", "message"), [("absent", "no such file"), (".", "holds no session fixture")])
def test_a_path_with_nothing_to_show(tmp_path, name, message):
    with pytest.raises(UsageError, match=message):
        show(tmp_path / name)


def test_a_call_that_the_agent_spells_in_its_own_way_has_its_result(played, shown):
    played.configure(tools=VERBS | {"read": {"tool": "shell", "arguments": {"command": "cat {{path}}"}}})
    played.change(results={"shell": "milk"})
    folder = played.tell("one", "- prompt: Go\n- read: a.txt\n- Done.\n", files={"workspace/a.txt": "milk"})
    played.run("refresh").passed()
    assert "tool: read\n  path: a.txt\n  | milk\n" in shown(folder)

    played.mutate("a.txt", "b.txt", "acp/one/script.yml")

    assert "tool: read (no result)" in shown(folder)
