"""Only other words for the same are wording, whether the old text is stored or only its digest."""

import pytest

from snapshot.evidence.changes import rewording
from snapshot.formats import diff
from snapshot.formats.digests import Digester
from tests.evidence.test_changes import changes  # noqa: F401
from tests.support.project import say
from tests.support.seeded import SIDE_CALLS
from tests.support.traces import SYSTEM, side_call

PROMPT = """You are a careful agent, release 1.2.3. Never delete files.

You work in {{cwd}}. Today is {{date}}.

Skills:
- tidy: Put things in order.
- review: Read a change.

Answer in at most 20 lines.
"""


def objections(old, new, as_digests):
    outlines, run = {}, Digester()
    if as_digests:
        stored = Digester()
        old, new = stored.prose(old) + "\n", run.prose(new) + "\n"
        outlines = {
            rewording.name_of(token): rewording.outline(text) for token, text in stored.passages.items()
        }
    places = diff.text(old, new, "prompt")
    assert places
    return list(filter(None, map(rewording.Judge(places, run.passages, outlines).objection, places)))


@pytest.mark.parametrize("as_digests", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("careful", "cautious"),
        ("Never delete files.", "Do not remove any file, and/or folder."),
        ("1.2.3", "1.3.0"),
        ("You work in {{cwd}}.", "Your folder is {{cwd}}."),
        ("files.\n\nYou", "files.\nYou"),
        ("in order.", "in order. Ask first."),
        ("Skills:", "Be kind.\n\nSkills:"),
        (PROMPT, "\n\n".join(PROMPT.split("\n\n")[at] for at in (2, 0, 1, 3))),
    ],
)
def test_wording(old, new, as_digests):
    assert objections(PROMPT, PROMPT.replace(old, new), as_digests) == []


@pytest.mark.parametrize("as_digests", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (PROMPT, "\n", ""),
        (" Never delete files.", "", ""),
        ("- review: Read a change.\n", "", ""),
        ("\nAnswer in at most 20 lines.\n", "", ""),
        ("{{cwd}}", "", ""),
        ("{{cwd}}", "the folder", "is gone"),
        ("{{cwd}}", "{{literal:cwd}}", "it now holds {{literal:cwd}}"),
        ("{{cwd}}", "${cwd}", "it now holds ${cwd}"),
        ("{{cwd}}", "{{home}}", "it now holds {{home}}"),
        ("{{cwd}}", "{{cwd}}/src", "it now holds /src"),
        ("{{date}}", "undefined", "it now holds undefined"),
        ("{{date}}", "1970-01-01", "it now holds 1970-01-01"),
        ("files.", "files. Notes are in /home/anna/notes.", "it now holds /home/anna/notes"),
        ("files.", "files. It is Monday.", "it now holds Monday"),
        ("files.", "files. TOKEN=abc", "it now holds TOKEN=abc"),
        ("20", "200", "it now holds 200"),
    ],
)
def test_behaviour(old, new, why, as_digests):
    assert why in objections(PROMPT, PROMPT.replace(old, new), as_digests)[0].text


def test_a_digest_with_no_outline_is_behaviour():
    run = Digester()
    places = diff.text(Digester().prose("Be kind."), run.prose("Be nice."), "prompt")

    assert rewording.Judge(places, run.passages, {}).objection(places[0]) is not None


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({"prompts": (" ",)}, 'The system prompt: "Be careful." is gone'),
        ({"prompts": ("Be.",)}, 'The system prompt: "careful" is gone'),
        ({"schema": {"path": {}}}, "shell's description is gone"),
        ({"schema": {"path": {"description": ""}}}, 'shell\'s description: "A file." is gone'),
        ({"opening": ["Mind the gap in {cwd}."]}, "Injected context: it now holds {cwd}"),
    ],
)
def test_it_holds_for_each_kind_of_prose(changes, fields, title):  # noqa: F811
    assert changes(**fields) == {("behaviour", title)}


def test_with_digests_a_member_of_a_class_is_judged_by_its_pins_outlines(played):
    played.configure(sidecars="digest")
    for name in ("pin", "other"):
        played.add(name, [say("Hi")])
    played.run("refresh").passed()

    def natures():
        return {(one["nature"], len(one["scenarios"])) for one in played.run("replay").report["causes"]}

    played.change(system=SYSTEM.replace("careful", "bold"))
    assert natures() == {("wording", 2)}
    played.run("accept", "--wording").passed()
    played.change(system=SYSTEM.replace("careful", "calm"))
    assert natures() == {("wording", 2)}
    played.change(system=SYSTEM.replace("careful", "calm").replace("{{cwd}}", ""))
    assert ("behaviour", 2) in natures()


def test_a_side_call_that_no_longer_quotes_the_user_is_behaviour(played):
    played.configure(sideCalls=SIDE_CALLS)
    played.change(side_calls=[side_call(user="{{prompt}}")])
    played.add("pin", [say("Hi")])
    played.run("refresh").passed()

    played.change(side_calls=[side_call(user="Other words")])

    assert "behaviour" in {cause["nature"] for cause in played.run("replay").report["causes"]}


def test_a_reworded_side_call_is_one_cause_though_it_quotes_each_prompt(played):
    played.configure(sideCalls=SIDE_CALLS)
    played.change(side_calls=[side_call(user="Give a brief name for this: {{prompt}}")])
    played.tell("one", "[prompt: Say hi., Hi.]")
    played.tell("two", "[prompt: Count to two., One two.]")
    played.run("refresh").passed()

    played.change(side_calls=[side_call(user="Give a short name for this: {{prompt}}")])

    [cause] = played.run("replay").report["causes"]
    assert (cause["nature"], sorted(cause["scenarios"])) == ("wording", ["acp/one", "acp/two"])
    played.run("accept", "--cause", cause["id"]).passed()
    played.run("replay").passed()
