"""Faults that change neither the words of a conversation nor its files."""

import pytest

from tests.support.project import Project
from tests.support.seeded import replay_copies

CHUNK = 'update(session, "agent_message_chunk", content='
ENDED = "        history.append(reply)\n"
USAGE = '        update(session, "usage_update", used=10 * len(history), size=1000)\n'
SAVE = """def serve():
    os.makedirs(at := os.path.expandvars("%s"), exist_ok=True)
    print(os.environ, file=open(at + "/a", "w"))
"""
FAULTS = {
    "used-is-0": ("used=10 * len(history)", "used=0", "usedTokens"),
    "used-stands-still": ("used=10 * len(history)", "used=30", "usedTokens"),
    "id-for-each-chunk": (
        "messageId=str(len(history))",
        "messageId=str(uuid.uuid4())",
        "agent_message_chunk",
    ),
    "only-the-last-piece": ('text += delta["content"]', 'text = delta["content"]', "assistant/message"),
    "key-in-home": ("def serve():\n", SAVE % "$HOME/.config/agent", "key shows in {{home}}/.config/agent"),
    "key-in-tmp": ("def serve():\n", SAVE % "$TMPDIR/x", "key shows in {{tmp}}"),
    "stream-left-open": (
        "response.fp.raw._sock.shutdown(socket.SHUT_RDWR)",
        "pass",
        "stays open after a cancel",
    ),
}


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("quiet"), home={".agent.json": {"key": "{{modelKey}}"}})
    project.mutate(CHUNK, CHUNK.replace("content=", "messageId=str(len(history)), content="))
    project.mutate(ENDED, ENDED + USAGE)
    one = project.tell("one", "- prompt: Go\n- Done.\n- prompt: More\n- {text: Well, hang: true}\n")
    assert "known" not in project.run("refresh", "--strict").passed().output
    assert (one / "stdout.expected.jsonl").read_text().count('"text":"Done."') == 1
    return replay_copies(
        project, "acp/one", {"control": (one,), **{n: (one, f[:2]) for n, f in FAULTS.items()}}
    )


@pytest.mark.parametrize("name", FAULTS)
def test_each_fails_by_name(replayed, name):
    failure = replayed.failure(name)

    assert FAULTS[name][2] in f"{failure['message']}\n{failure['diff']}"
    assert replayed.scenario("control")["status"] == "passed"


def test_a_kept_agent_is_judged_by_where_its_key_is_once_it_has_exited(project):
    tidy = '    os.remove(os.path.expanduser("~/.agent/a"))\n'
    project.configure(reuse=True)
    project.mutate("def serve():\n", SAVE % "$HOME/.agent")
    project.mutate("    os._exit(0)", tidy + "    os._exit(0)")
    for name in ("one", "two"):
        project.tell(name, "- prompt: Go\n- Hi\n")
    project.run("refresh", "--strict").passed()
    assert project.run("replay", "--strict", "--jobs", "1").passed().scenario("two")["process"] == "kept"

    project.mutate(tidy, "")

    assert "key shows in {{home}}/.agent" in project.run("replay", "--jobs", "1").failure("two")["message"]
