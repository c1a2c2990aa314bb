"""A scenario told in script.yml, from its first refresh to its edits."""

import json

import pytest

from tests.support.project import TEST_AGENT

WRITE = """
    - prompt: Note it.
    - text: I will.
      tool: write
      arguments: {path: "{{cwd}}/todo.txt", content: milk}
      answer: allow_once
    - Noted.
"""
FINAL = {"final": True}
ASKS = "if session and not is_allowed(session, call):"


def told(folder):
    return (folder / "conversation.expected.txt").read_text().partition("\n\n")[2]


def test_a_manifest_and_a_script_are_a_whole_scenario(project):
    folder = project.tell(
        "note", WRITE + '    - prompt: Count.\n    - {text: "One, ", hang: true}\n', workspace=FINAL
    )

    project.run("refresh", "--strict").passed()

    project.run("replay", "--strict").passed()
    frames = [json.loads(line) for line in (folder / "stdout.expected.jsonl").read_text().splitlines()]
    assert [frame["result"]["stopReason"] for frame in frames[2:] if "result" in frame] == [
        "end_turn",
        "cancelled",
    ]
    assert told(folder) == (
        "user\n  Note it.\n\nassistant\n  I will.\n\n"
        "tool: write (permission: allow_once)\n  path: {{cwd}}/todo.txt\n  content: milk\n  | written\n\n"
        "assistant\n  Noted.\n\nturn end: completed\n\n"
        "user\n  Count.\n\nassistant\n  One,\n\nmodel hangs\n\nturn end: aborted\n\n"
        "files\n  added todo.txt\n"
    )


def test_an_edited_word_fails_until_refresh_and_then_all_the_evidence_follows(project):
    project.tell("note", WRITE, workspace=FINAL)
    project.run("refresh").passed()

    project.mutate("milk", "bread", "acp/note/script.yml")

    assert project.run("replay").status == 1
    project.run("refresh", "--strict").passed()
    project.run("replay", "--strict").passed()
    assert [path for path, data in project.files().items() if b"milk" in data] == []
    assert project.files()["acp/note/workspace.expected/todo.txt"] == b"bread"


def test_refresh_still_holds_the_agent_to_its_files_when_only_words_were_edited(project):
    project.tell("note", WRITE, workspace=FINAL)
    project.run("refresh").passed()
    project.mutate("Noted.", "Done.", "acp/note/script.yml")
    project.mutate('arguments["content"].encode()', 'b"corrupt"')

    assert project.run("refresh").failure("note")["kind"] == "workspace"
    assert project.files()["acp/note/workspace.expected/todo.txt"] == b"milk"


def test_the_fixture_is_only_evidence(project):
    folder = project.tell("note", WRITE, workspace=FINAL)
    project.run("refresh").passed()
    before = project.files()
    (folder / "session.v4.jsonl").write_text("<<<<<<< ours\n")

    assert project.run("replay").status == 1
    project.run("refresh").passed()
    assert project.files() == before


@pytest.mark.parametrize("mode", ["replay", "refresh"])
def test_a_permission_that_is_no_longer_asked_fails_and_cannot_be_stored(project, mode):
    project.tell("note", WRITE, workspace=FINAL)
    project.run("refresh").passed()
    project.mutate(ASKS, "if False:")
    before = project.files()

    assert (
        "script.yml:2: write has the answer allow_once, but the agent did not ask" in project.run(mode).output
    )
    assert project.run("accept").status == 1
    assert project.files() == before


def test_an_answer_goes_to_its_own_call(project):
    folder = project.tell(
        "two",
        """
        - prompt: Write both.
        - calls:
            - {tool: write, arguments: {path: a, content: A}}
            - {tool: write, arguments: {path: b, content: B}, answer: allow_once}
        - Done.
        """,
        workspace=FINAL,
    )

    assert "script.yml:3: write asked for permission" in project.run("refresh", "--strict").output
    project.mutate("content: A}", "content: A}, answer: cancelled", "acp/two/script.yml")
    project.run("refresh", "--strict").passed()
    assert [path.name for path in (folder / "workspace.expected").iterdir()] == ["b"]


def test_a_reply_may_not_slip_to_the_next_prompt(project):
    project.tell(
        "slip", "- prompt: A\n- One\n- Two\n- prompt: B\n- {tool: shell, arguments: {command: ':'}}\n"
    )

    ran = project.run("refresh")

    assert ran.status == 1
    assert "script.yml:3" in ran.failure("slip")["message"]


def test_a_missing_reply_names_the_script_and_offers_no_rule_for_the_users_own_call(project):
    project.tell("short", "- prompt: A\n- {tool: shell, arguments: {command: ':'}}\n")

    ran = project.run("refresh")

    assert "acp/short/script.yml" in ran.failure("short")["message"]
    assert "needs a reply after that tool call" in ran.output
    assert [word for word in ("re-record", "sideCalls") if word in ran.output] == []
    assert "passed acp/short" not in " ".join(ran.output.split())


def test_an_error_has_its_own_status_headers_and_body(project):
    project.mutate(
        '''f"the model failed: {error}"''',
        '''f"{error.code} {error.headers['x-why']} {error.read().decode()}"''',
    )
    folder = project.tell(
        "busy",
        "- prompt: A\n- error: {status: 503, headers: {X-Why: load}, body: '<p>Busy'}\n- prompt: B\n- Back.",
    )

    project.run("refresh", "--strict").passed()

    project.run("replay", "--strict").passed()
    assert '"503 load <p>Busy"' in (folder / "stdout.expected.jsonl").read_text()
    assert "Back." in told(folder)


def test_usage_pieces_and_steps_reach_the_agent(project):
    project.mutate('"stream": True', '"stream": True, "stream_options": {"include_usage": True}')
    project.mutate(
        "        delta = choices", "        print(line.decode(), file=sys.stderr)\n        delta = choices"
    )
    folder = project.tell(
        "counted",
        """
        - step: {op: setMode, modeId: plan}
        - prompt: A
        - text: [One, Two]
          usage: {inputTokens: 1234, outputTokens: 56}
        """,
        """- stderr: '"total_tokens": ?1290'""",
    )

    project.run("refresh", "--strict").passed()

    frames = (folder / "stdout.expected.jsonl").read_text()
    assert [word for word in ('"modeId":"plan"', '"text":"One"', '"text":"Two"') if word not in frames] == []


def test_a_headless_scenario_takes_its_task_from_the_script(project):
    project.configure(args={"headless": ["{{task}}"]})
    script = "- prompt: Look in {{cwd}}.\n- {tool: shell, arguments: {command: echo seen}}\n- Done.\n"
    expect = "- modelSaw: 'Look in /'\n- said: Done\n- result: {matches: seen}\n"
    folder = project.tell("task", script, expect, profile="headless")

    project.run("refresh", "--strict").passed()

    project.run("replay", "--strict").passed()
    assert json.loads((folder / "output.expected.json").read_text())["stdout"] == "Done.\n"


CHILD = """    if name == "link":
        parent, child = os.environ["SESSION"], os.environ.setdefault("CHILD", str(uuid.uuid4()))
        os.environ["SESSION"] = child
        said = turn(None, arguments["path"])
        os.environ["SESSION"] = parent
        return said
    if name == "link":
"""


def test_a_child_gets_its_own_replies(project):
    project.configure(sessionHeader="x-session", env={**TEST_AGENT["env"], "SESSION": "the-parent"})
    project.mutate('    if name == "link":\n', CHILD)
    project.mutate('headers = {"auth', 'headers = {"x-session": os.environ["SESSION"], "auth')
    folder = project.tell(
        "asks",
        """
        - prompt: Ask.
        - {tool: link, arguments: {path: What is 2 + 2, target: x}}
        - child: [Four.]
        - It says four.
        """,
    )

    project.run("refresh", "--strict").passed()

    project.run("replay", "--strict").passed()
    assert "  | Four.\n" in told(folder)
    assert "== child 1\n\nuser\n  What is 2 + 2\n\nassistant\n  Four.\n" in told(folder)
