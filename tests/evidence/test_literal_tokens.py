"""Text that only looks like a token."""

from tests.support.project import call, say
from tests.support.traces import SYSTEM

TEMPLATE = "{{home}} {{session:3}} {{env}} {{literal:cwd}}"


def escaped(text):
    return text.replace("{{", "{{literal:")


def test_text_that_looks_like_a_token_is_text_in_a_reply_a_file_and_the_prompt(played):
    played.change(system=SYSTEM.replace("careful test", "careful {{env}}"))
    played.change(results={"shell": lambda cwd: (cwd / "page.txt").read_text()})
    replies = [
        call("write", path="page.txt", content=escaped(TEMPLATE)),
        call("shell", "call_2", command="cat page.txt"),
        say(escaped(TEMPLATE)),
    ]
    folder = played.add("template", replies, answers=["allow_once"], workspace={"final": True})

    played.run("refresh").passed()
    written = played.files()
    played.run("replay", "--strict").passed()
    played.run("refresh").passed()

    assert played.files() == written
    assert (folder / "workspace.expected/page.txt").read_text() == TEMPLATE
    assert "careful {{literal:env}} agent" in (folder / "system-prompt.expected.md").read_text()


def test_a_token_that_would_put_this_runs_path_in_a_stored_file_is_refused_with_the_escape(played):
    replies = [call("write", path="page.txt", content="{{home}}"), say("Done")]
    played.add("template", replies, answers=["allow_once"], workspace={"final": True})

    failure = played.run("refresh").failure("template")

    assert "page.txt holds this run's own path or key" in failure["message"]
    assert "{{literal:home}}" in failure["hint"]
