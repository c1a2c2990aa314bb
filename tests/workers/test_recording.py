"""A tool call recorded on every wire, streamed and not, and then replayed without a key."""

from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.recording import shapes
from tests.support.recording.studio import KEY, KEYLESS, Studio, traces
from tests.support.recording.upstream import run, say

CASES = [f"{wire}-{mode}" for wire in shapes.WIRES for mode in ("stream", "whole")]
ANSWER = ("It says ", "北\u2028", "and\x85more.")


@pytest.fixture(scope="module")
def studio(tmp_path_factory, upstream):
    studio = Studio(tmp_path_factory.mktemp("wires"), upstream)
    for case in CASES:
        seed = {"workspace/note.txt": "from the seed\n"}
        studio.live(case, case.replace("-", " "), files=seed, workspace={"final": True})
    plan = [run("cat note.txt | tee copy.txt"), say(*ANSWER)]
    studio.recorded = studio.record(dict.fromkeys(CASES, plan)).passed()
    return studio


@pytest.mark.parametrize("case", CASES)
def test_a_tool_call_is_recorded(studio, case):
    (call,), (result,) = studio.events(case, "tool/call"), studio.events(case, "tool/result")
    _, second = studio.upstream.calls[case]

    assert call["name"] == "shell"
    assert call["callId"] == "call_7Qm" or "gemini" in case
    assert result["message"]["content"][0]["text"] == "from the seed\n"
    assert "from the seed" in second.text
    assert studio.printed(case) == "".join(ANSWER) + "\n"
    assert studio.files()[f"headless/{case}/workspace.expected/copy.txt"] == b"from the seed\n"
    if "chat" not in case:
        assert shapes.SIGNATURE in second.text
        assert shapes.SIGNATURE in str(studio.events(case, "assistant/message")[0])


@pytest.mark.parametrize("case", CASES)
def test_the_upstream_gets_the_live_key_where_the_agent_put_its_own(studio, case):
    call = studio.upstream.calls[case][0]
    offered = {
        "messages": call.headers["x-api-key"],
        "gemini": parse_qs(urlsplit(call.path).query).get("key", [""])[0],
    }.get(case.partition("-")[0], call.headers.get("authorization", "").removeprefix("Bearer "))

    assert offered == KEY
    assert call.headers["accept-encoding"] == "identity"


def test_the_key_reaches_no_file_no_terminal_and_no_agent(studio):
    assert len(list(studio.notes.glob("*.environment"))) == len(CASES)
    assert traces(KEY, studio.recorded, studio.folder, studio.notes) == []


def test_the_recordings_replay_and_refresh_unchanged_without_a_key(studio):
    written = studio.files()

    replayed = studio.run("replay", "--strict", "--out", "replayed", env=KEYLESS).passed()
    assert f"{len(CASES)} passed" in replayed.output
    studio.run("refresh", "--out", "refreshed", env=KEYLESS).passed()
    assert studio.files() == written
