"""How `details.expected.json` is written, read and done without. What it catches is in test_blind_spots."""

import json

import pytest

from tests.support.project import TEST_AGENT, call, say
from tests.support.seeded import SIDE_CALLS, make_fuller

FILE = "details.expected.json"


def stored(folder):
    return json.loads((folder / FILE).read_bytes())


def test_an_update_that_races_a_cancel_is_omitted_only_from_a_cancelled_turn(project):
    usage = 'update(params["sessionId"], "usage_update", used=1, size=2); '
    project.mutate("cancelled.clear()", f"{usage}cancelled.clear()")
    project.tell("ended", "- prompt: Go\n- Hi\n")
    project.tell(
        "cancelled",
        "- prompt: Go\n- {tool: write, arguments: {path: a, content: b}, answer: pending}\n- Done\n",
    )
    project.configure(omitWhenCancelled=["usage_update"])
    project.run("refresh").passed()

    project.mutate(usage, "")
    ran = project.run("replay")
    assert ran.scenario("cancelled")["status"] == "passed"
    assert ran.failure("ended")["kind"] == "transcript"


def test_refresh_lists_an_agents_faults_as_known_and_only_a_new_one_fails(project):
    project.mutate('else "end_turn"', 'else "done"')
    project.mutate(
        "def serve():\n", 'def serve():\n    print(os.environ["OPENAI_API_KEY"], file=sys.stderr)\n'
    )
    folder = project.add("hello", [say("Hi")])

    listed = project.run("refresh", "--strict").passed().output
    assert "invalid ACP in session/prompt response: result.stopReason must be" in listed
    assert "the run's key shows in stderr (acp/hello)" in listed
    project.run("replay", "--strict").passed()

    project.mutate('"loadSession": True', '"loadSession": "yes"')
    failures = project.run("replay").scenario("hello")["failures"]
    assert [failure["kind"] for failure in failures] == ["protocol", "transcript"]
    project.run("accept").passed()
    assert [one["frame"] for one in stored(folder)["knownViolations"]] == [
        "initialize response",
        "session/prompt response",
    ]
    project.run("replay", "--strict").passed()


def test_a_folder_with_only_the_shared_files_is_compared_on_those_with_a_warning(project):
    folder = project.add("one", [say("Hi")])
    project.run("refresh").passed()
    whole = project.files()
    for name in (FILE, "conversation.expected.txt"):
        (folder / name).unlink()

    project.run("check").passed()
    [warning] = project.run("replay").passed().scenario("one")["warnings"]
    assert f"no {FILE}" in warning

    project.mutate("You are a careful", "You are a bold")
    assert project.run("replay").failure("one")["kind"] == "prompt"
    project.run("accept", "--wording").passed()
    project.run("replay").passed()

    project.mutate("You are a bold", "You are a careful")
    project.run("refresh").passed()
    assert project.files() == whole


def test_the_log_of_a_scenario_with_no_prompt_is_compared(project):
    project.add("pin", [say("Hi")])
    folder = project.add("handshake", [], steps=[])
    project.run("refresh").passed()
    with (folder / "session.v4.jsonl").open("a") as log:
        log.write('{"type":"turn/start","data":{"turn":1}}\n')

    assert project.run("replay").failure("handshake")["kind"] == "log"


def test_secrets_and_facts_of_the_host_stay_out_of_the_requests(project):
    make_fuller(project, passEnv=["TEAM"], maskHeaders=["X-Build-*"])
    more = {"x-vault-token": "hunter2-hunter2", "x-build-number": "17", "x-stainless-os": "Linux"}
    project.mutate('"proj-main"', f'"proj-main", "x-team": os.environ["TEAM"], **{more}')
    folder = project.add("hello", [say("Hi")])

    project.run("refresh", env={"TEAM": "blue-team"}).passed()

    assert stored(folder)["requests"] == [
        {
            "calls": "1",
            "request": "POST /v1/chat/completions",
            "query": {"api-version": "2024-10-21"},
            "headers": {
                **dict.fromkeys(["accept-encoding", "user-agent", "x-build-number"], "{{masked}}"),
                **dict.fromkeys(["x-request-id", "x-stainless-os"], "{{masked}}"),
                "authorization": "Bearer {{modelKey}}",
                "content-type": "application/json",
                "openai-project": "proj-main",
                "x-team": "{{env:TEAM}}",
                "x-vault-token": "{{secret}}",
            },
        }
    ]
    project.run("replay", "--strict", env={"TEAM": "green-team"}).passed()


def test_a_side_call_need_not_be_made_and_its_words_are_digests_where_the_prompts_are(project):
    make_fuller(project, sidecars="digest")
    project.mutate("session in histories or", 'session in histories or os.environ.get("SKIP") or')
    folder = project.add("hello", [say("Hi")])
    project.run("refresh").passed()
    assert "Name this" not in (folder / FILE).read_text()
    written = project.files()[f"acp/hello/{FILE}"]

    project.configure(sideCalls=SIDE_CALLS, sidecars="digest", env={**TEST_AGENT["env"], "SKIP": "1"})
    project.run("replay", "--strict").passed()
    project.run("refresh").passed()
    assert (folder / FILE).read_bytes() == written

    project.configure(sideCalls=SIDE_CALLS, sidecars="digest")
    project.mutate("Name this chat.", "Name this cat.")
    assert "Name this cat." in project.run("replay").failure("hello")["diff"]


def test_ignore_paths_covers_files_beside_the_workspace(project):
    project.configure(ignorePaths=["../*.lock"])
    folder = project.add("hello", [call("shell", command="touch ../$$.lock ../kept"), say("Hi")])

    project.run("refresh").passed()

    assert stored(folder)["strayFiles"] == ["../kept"]
    project.run("replay", "--strict").passed()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "invalid JSON"),
        ("<<<<<<< HEAD\n{}", "invalid JSON"),
        ("[]", "is malformed"),
        ('{"version": 1, "request": []}', "is malformed"),
        ('{"version": 1, "modes": {"a": 755}}', "$.modes"),
        ('{"version": 0}', "version"),
        ('{"version": 3, "later": 1}', "has the unknown version 3"),
    ],
)
def test_a_faulty_file_is_named_and_refresh_replaces_it(project, text, message):
    folder = project.add("hello", [say("Hi")])
    project.run("refresh").passed()
    whole = project.files()
    (folder / FILE).write_text(text)

    failure = project.run("replay").failure("hello")

    assert (failure["kind"], failure["file"]) == ("guard", f"acp/hello/{FILE}")
    assert message in failure["message"]
    project.run("refresh").passed()
    assert project.files() == whole
