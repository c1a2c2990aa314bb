"""How headless, sdk and web take their input from a fixture, and what headless must print."""

import pytest

from snapshot.agent.drivers import headless, turns
from snapshot.agent.dsh import sdk
from snapshot.base.errors import SnapshotError
from snapshot.checks.dsh_output import expected_output
from snapshot.formats import chunks
from snapshot.suite.manifest import Attachment
from tests.agent.drivers.conversations import event, log, run_of, typed

END = event("turn/end")
IMAGE = {"type": "image", "attachment": {"attachmentId": "sha256:ab"}}


def asked(*content):
    return event("user/message", **typed(*content))


def test_the_task_is_taken_as_typed_then_as_logged_then_from_the_manifest():
    queued = event("agent/inbox/spliced", inserted=[typed("two", "blocks"), typed("typed in {{cwd}}")])
    assert headless.task(run_of(fixture=log(asked("logged"), queued), task="x")) == "typed in /work space"
    assert headless.task(run_of(fixture=log(asked("logged")), task="x")) == "logged"
    assert headless.task(run_of(fixture=log(asked("a", IMAGE)), task="x")) == "x"


@pytest.mark.parametrize("read", [headless.task, turns.turns])
def test_a_scenario_without_input_is_refused(read):
    with pytest.raises(SnapshotError, match=r"^demo: no accepted or exceptional task input$"):
        read(run_of(fixture=log(END)))


def test_each_closed_turn_gives_its_first_typed_message():
    context = event("user/message", content=[], source={"kind": "plugin"})
    fixture = log(context, asked("one"), asked("steer"), END, context, END, asked("never closed"))
    assert turns.turns(run_of(fixture=fixture)) == [
        turns.Turn(1, typed("one")["content"]),
        turns.Turn(2, None),
    ]


def test_session_tokens_need_their_session():
    assert turns.filled(run_of(), ["{{session:2}} {{other}}"], ["root", "child"]) == ["child {{other}}"]
    with pytest.raises(SnapshotError, match=r"^demo: session token 2 has not bound$"):
        turns.filled(run_of(), "{{session:2}}", ["root"])


def test_an_image_needs_its_bytes():
    run = run_of(attachments=(Attachment("sha256:ab", "image/png", "AAAA"),))
    assert sdk.sent_block(run, IMAGE) == {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    with pytest.raises(SnapshotError, match=r"^demo: no input bytes for image attachment sha256:ab$"):
        sdk.sent_block(run_of(), IMAGE)


def test_the_route_is_the_fixtures_and_else_the_compositions():
    recorded, default = {"provider": "p", "model": "recorded"}, {"provider": "p", "model": "default"}
    fixture = log(event("request/header", header={"config": recorded}))
    assert sdk.route(run_of(fixture=fixture, route=default)) == recorded
    assert sdk.route(run_of(fixture=fixture, route=default, own_model=True)) == default
    assert sdk.route(run_of(route=default)) == default
    with pytest.raises(SnapshotError, match="names no provider and model"):
        sdk.route(run_of())


def test_what_dsh_must_print_follows_from_its_log():
    content = [
        {"type": kind, "text": text}
        for kind, text in [
            ("reasoning", "a"),
            ("reasoning", "b"),
            ("text", "X"),
            ("reasoning", "c\n"),
            ("text", "Y"),
        ]
    ]
    reply = event(
        "assistant/message", message={"content": content}, stream=chunks.pack(chunks.reply(content))
    )
    reasoning = "dsh: reasoning:\nab\ndsh: reasoning:\nc\n"
    done = event("turn/end", reason={"kind": "completed"})
    failed = event("turn/end", reason={"kind": "error", "error": {"code": "AUTH", "message": "no"}})

    assert expected_output(log(reply, done), False) == {
        "stdout": "XY\n",
        "exitStatus": 0,
        "stderr": reasoning,
    }
    assert expected_output(log(failed), False) == {
        "stdout": "\n",
        "exitStatus": 1,
        "stderr": "dsh: AUTH: no\n",
    }
    assert [expected_output(log(), rejected)["exitStatus"] for rejected in (True, False)] == [0, 1]
