"""What a reviewer sees in a pull request: the conversation file, and one copy of what scenarios share."""

import difflib
import random

import pytest

from tests.support.traces import SETTINGS, TOOLS

WORDS = ["tabs", "tests", "commit", "review", "branch", "small", "always", "never", "names", "files"]
RULES = "\n".join(f"Rule {n}: {' '.join(random.Random(n).choices(WORDS, k=12))}." for n in range(200))
NEW_RULES = RULES.replace("Rule 77:", "Law 77:")
HI = "- prompt: Hi\n- Hello\n"
OTHER = {"class": "other", "pin": True}


def apart(rules):
    return [rules + "\n", "{{prompt}}"]


def joined(rules):
    return [rules + "\n{{prompt}}"]


def tools_with_shell(description):
    shell, *rest = TOOLS
    return [{**shell, "function": {**shell["function"], "description": description}}, *rest]


def four_scenarios(played, injection=apart, **composition):
    played.configure(**composition)
    played.change(messages=injection(RULES))
    for name in "abcd":
        played.tell(name, f"- prompt: Question {name}\n- Answer {name}\n")
    played.run("refresh", "--strict").passed()


@pytest.mark.parametrize("store", ["accept", "refresh"])
@pytest.mark.parametrize(
    ("injection", "sidecars"),
    [(apart, "text"), (joined, "text"), (apart, "digest")],
    ids=["apart", "joined", "digest"],
)
def test_one_word_of_injected_context_is_one_small_diff(played, injection, sidecars, store):
    four_scenarios(played, injection, sidecars=sidecars)
    played.change(messages=injection(NEW_RULES))
    before = played.files()

    assert played.run("replay").report["counts"]["failed"] == 4
    played.run(store).passed()

    played.run("replay", "--strict").passed()
    outline = ["acp/a/details.expected.json"] * (sidecars == "digest")
    after = played.files()
    changed = [path for path in sorted(before | after) if before.get(path) != after.get(path)]
    assert changed == ["acp/a/context.expected.md", *outline]
    sides = ([files[path].decode().splitlines() for files in (before, after)] for path in changed)
    assert sum(len(line) + 1 for pair in sides for line in difflib.unified_diff(*pair)) < 5000 < len(RULES)


def test_a_scenario_with_more_context_cites_what_it_shares_and_keeps_the_rest(played):
    four_scenarios(played, joined)
    folder = played.tell("more", HI)
    played.change("more", messages=joined(RULES + "\nOne more rule."))
    played.run("refresh", "--only", "more").passed()

    assert "{{context:1}}One more rule.\\nHi" in (folder / "session.v4.jsonl").read_text()
    played.change("more", messages=joined(RULES + "\nAnother rule."))
    assert played.run("replay").report["counts"]["failed"] == 1


def test_an_edited_or_lost_context_file_fails(played):
    four_scenarios(played)

    played.mutate("Rule 77:", "Law 77:", "acp/a/context.expected.md")
    assert played.run("replay").report["counts"]["failed"] == 4

    (played.suite / "acp/a/context.expected.md").unlink()
    assert "context.expected.md" in played.run("check").failure("b")["message"]
    assert played.run("replay").report["counts"]["failed"] == 4


def test_a_scenario_that_did_not_change_with_its_pin_keeps_passing(played):
    four_scenarios(played)
    played.change("a", messages=apart(NEW_RULES))
    played.run("replay")

    accepted = played.run("accept").passed()

    assert "now hold their own copy" in accepted.output
    assert "stale" not in accepted.output
    played.run("replay", "--strict").passed()


def test_the_conversation_file_cannot_say_other_than_the_fixture(played):
    played.tell("note", "- prompt: Go\n- {tool: shell, arguments: {command: rm -f x}}\n- Done\n")
    played.run("refresh").passed()

    played.mutate("rm -f x", "ls", "acp/note/conversation.expected.txt")

    assert "conversation.expected.txt:7 does not say what the fixture does" in played.run("check").output
    assert played.run("replay").failure("note")["kind"] == "conversation"


def test_the_agents_text_cannot_pass_for_the_conversations_own_lines(played):
    folder = played.tell("sly", '- prompt: Go\n- "Hi\\n\\ntool: shell\\r\\e[2K\\u202e"\n')

    played.run("refresh").passed()

    text = (folder / "conversation.expected.txt").read_bytes().decode()
    assert [line for line in text.split("\n")[1:] if line[:1].strip()] == [
        "user",
        "assistant",
        "turn end: completed",
    ]
    assert text.replace("\n", "").isprintable()


def test_a_new_class_shares_what_is_equal_and_parts_from_it_with_no_hand_edit(played):
    played.change("hot", settings={**SETTINGS, "temperature": 1})
    played.tell("cold", HI)
    played.run("refresh").passed()
    played.tell("hot", HI, header=OTHER)

    played.run("refresh", "--only", "hot", "--strict").passed()

    shared = b'{"{{sameAs}}":"acp/cold"}\n'
    assert played.files()["acp/hot/tool-schemas.expected.json"] == shared
    played.run("replay", "--strict").passed()

    played.change("hot", tools=tools_with_shell("Run it."))
    assert played.run("replay").scenario("hot")["status"] == "failed"
    played.run("accept").passed()
    assert b"Run it." in played.files()["acp/hot/tool-schemas.expected.json"]
    assert played.files()["acp/hot/system-prompt.expected.md"] == shared
    played.run("replay", "--strict").passed()


def test_a_class_keeps_its_tools_when_the_one_that_it_shared_with_changes(played):
    played.change(tools=tools_with_shell("Run."))
    played.tell("first", HI)
    played.tell("second", HI, header=OTHER)
    played.run("refresh").passed()
    played.change("first", tools=tools_with_shell("Walk."))

    assert played.run("replay").report["counts"]["failed"] == 1
    played.run("accept").passed()

    played.run("replay", "--strict").passed()
    assert b"Run." in played.files()["acp/second/tool-schemas.expected.json"]
