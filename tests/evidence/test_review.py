"""What a reviewer sees in a pull request: the conversation file, and one copy of what scenarios share."""

import random

import pytest

from tests.support.project import TEST_AGENT
from tests.support.shell import output_of

WORDS = ["tabs", "tests", "commit", "review", "branch", "small", "always", "never", "names", "files"]
RULES = "\n".join(f"Rule {n}: {' '.join(random.Random(n).choices(WORDS, k=12))}." for n in range(200))
TYPED = '    history.append({"role": "user", "content": text})\n'
RULES_FILE = 'open(os.path.join(os.path.dirname(__file__), "rules.txt")).read()'
APART = f'    history.append({{"role": "user", "content": {RULES_FILE}}})\n{TYPED}'
JOINED = (
    f'    history.append({{"role": "user", "content": {RULES_FILE} + os.environ.get("MORE", "") + text}})\n'
)
HI = "- prompt: Hi\n- Hello\n"
OTHER = {"class": "other", "pin": True}


def four_scenarios(project, injection=APART, **composition):
    project.configure(**composition)
    project.mutate(TYPED, injection)
    (project.suite / "rules.txt").write_text(RULES + "\n")
    for name in "abcd":
        project.tell(name, f"- prompt: Question {name}\n- Answer {name}\n")
    project.run("refresh", "--strict").passed()


@pytest.mark.parametrize("store", ["accept", "refresh"])
@pytest.mark.parametrize(
    ("injection", "sidecars"),
    [(APART, "text"), (JOINED, "text"), (APART, "digest")],
    ids=["apart", "joined", "digest"],
)
def test_one_word_of_injected_context_is_one_small_diff(project, injection, sidecars, store):
    four_scenarios(project, injection, sidecars=sidecars)
    project.mutate("Rule 77:", "Law 77:", "rules.txt")
    for words in (("init",), ("add", "--all")):
        output_of("git", *words, cwd=project.suite)

    assert project.run("replay").report["counts"]["failed"] == 4
    project.run(store).passed()

    project.run("replay", "--strict").passed()
    outline = ["acp/a/details.expected.json"] * (sidecars == "digest")
    changed = output_of("git", "diff", "--name-only", cwd=project.suite).split()
    assert changed == ["acp/a/context.expected.md", *outline]
    assert len(output_of("git", "diff", cwd=project.suite).encode()) < 5000 < len(RULES)


def test_a_scenario_with_more_context_cites_what_it_shares_and_keeps_the_rest(project):
    four_scenarios(project, JOINED)
    folder = project.tell("more", HI, environment={"MORE": "One more rule.\n"})
    project.run("refresh", "--only", "more").passed()

    assert "{{context:1}}One more rule.\\nHi" in (folder / "session.v4.jsonl").read_text()
    project.mutate("One more", "Another", "acp/more/snapshot.yml")
    assert project.run("replay").report["counts"]["failed"] == 1


def test_an_edited_or_lost_context_file_fails(project):
    four_scenarios(project)

    project.mutate("Rule 77:", "Law 77:", "acp/a/context.expected.md")
    assert project.run("replay").report["counts"]["failed"] == 4

    (project.suite / "acp/a/context.expected.md").unlink()
    assert "context.expected.md" in project.run("check").failure("b")["message"]
    assert project.run("replay").report["counts"]["failed"] == 4


def test_a_scenario_that_did_not_change_with_its_pin_keeps_passing(project):
    four_scenarios(project)
    (project.suite / "new.txt").write_text(RULES.replace("Rule 77:", "Law 77:"))
    project.mutate('"rules.txt"', '"new.txt" if text.endswith("a") else "rules.txt"')
    project.run("replay")

    accepted = project.run("accept").passed()

    assert "now hold their own copy" in accepted.output
    assert "stale" not in accepted.output
    project.run("replay", "--strict").passed()


def test_the_conversation_file_cannot_say_other_than_the_fixture(project):
    project.tell("note", "- prompt: Go\n- {tool: shell, arguments: {command: rm -f x}}\n- Done\n")
    project.run("refresh").passed()

    project.mutate("rm -f x", "ls", "acp/note/conversation.expected.txt")

    assert "conversation.expected.txt:7 does not say what the fixture does" in project.run("check").output
    assert project.run("replay").failure("note")["kind"] == "conversation"


def test_the_agents_text_cannot_pass_for_the_conversations_own_lines(project):
    folder = project.tell("sly", '- prompt: Go\n- "Hi\\n\\ntool: shell\\r\\e[2K\\u202e"\n')

    project.run("refresh").passed()

    text = (folder / "conversation.expected.txt").read_bytes().decode()
    assert [line for line in text.split("\n")[1:] if line[:1].strip()] == [
        "user",
        "assistant",
        "turn end: completed",
    ]
    assert text.replace("\n", "").isprintable()


def test_a_new_class_shares_what_is_equal_and_parts_from_it_with_no_hand_edit(project):
    project.mutate('"temperature": 0', '"temperature": int(os.environ.get("HEAT", 0))')
    project.tell("cold", HI)
    project.run("refresh").passed()
    project.tell("hot", HI, header=OTHER, environment={"HEAT": "1"})

    project.run("refresh", "--only", "hot", "--strict").passed()

    shared = b'{"{{sameAs}}":"acp/cold"}\n'
    assert project.files()["acp/hot/tool-schemas.expected.json"] == shared
    project.run("replay", "--strict").passed()

    project.mutate(
        '"Run a shell command."', '"Run it." if SETTINGS["temperature"] else "Run a shell command."'
    )
    assert project.run("replay").scenario("hot")["status"] == "failed"
    project.run("accept").passed()
    assert b"Run it." in project.files()["acp/hot/tool-schemas.expected.json"]
    assert project.files()["acp/hot/system-prompt.expected.md"] == shared
    project.run("replay", "--strict").passed()


def test_a_class_keeps_its_tools_when_the_one_that_it_shared_with_changes(project):
    project.configure(env={**TEST_AGENT["env"], "WORDS": "Run."})
    project.mutate('"Run a shell command."', 'os.environ["WORDS"]')
    project.tell("first", HI)
    project.tell("second", HI, header=OTHER, environment={"WORDS": "Run."})
    project.run("refresh").passed()
    project.configure(env={**TEST_AGENT["env"], "WORDS": "Walk."})

    assert project.run("replay").report["counts"]["failed"] == 1
    project.run("accept").passed()

    project.run("replay", "--strict").passed()
    assert b"Run." in project.files()["acp/second/tool-schemas.expected.json"]
