"""Every command that a report offers is run as printed, on the example agent with four separate edits."""

import re
import shutil
import subprocess

import pytest

from tests.support import page_data
from tests.support.project import Project, example

# By the text that each edit leaves in the evidence.
EDITS = {
    "tersely": ("Answer briefly", "Answer tersely"),
    "Saved": ('f"Wrote ', 'f"Saved '),
    "Scribble": ('title=f"Write ', 'title=f"Scribble '),
    "MILK": ('arguments["content"].encode()', 'arguments["content"].upper().encode()'),
}
TITLES = [
    ("behaviour", 'notes.txt: "Buy milk." is now "BUY MILK."'),
    ("behaviour", 'write_file\'s result: "Wrote" is now "Saved"'),
    ("behaviour", 'write_file\'s title: "Write" is now "Scribble"'),
    ("wording", 'The system prompt: "briefly" is now "tersely"'),
]
LET_THROUGH = "elif not self.is_allowed(call_id):", "elif self.is_allowed(call_id) is None:"


def own_agent(folder):
    """Without the sandbox and the installed packages, which take most of a start."""
    project = example(folder, "own-agent")
    project.mutate(
        'command: ["{{python}}",', 'confine: off\n    command: ["{{python}}", -I, -S,', "suite.yml"
    )
    # Otherwise a damaged file is a finding, and no change that can be accepted.
    project.mutate(
        "    watch:",
        "    known: [{rule: edit-as-asked}, {rule: turn-refusal-holds}]\n    watch:",
        "suite.yml",
    )
    return project


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    project = own_agent(tmp_path_factory.mktemp("offers"))
    # With it, the corrupted file could not be accepted at all.
    (project.suite / "acp/write-allowed/expect.yml").unlink()
    for old, new in EDITS.values():
        project.mutate(old, new)
    return project, project.run("replay")


def copy_of(failing, folder):
    project = Project(folder)
    shutil.rmtree(project.suite)
    shutil.copytree(failing[0].folder, folder, dirs_exist_ok=True)
    return project


@pytest.fixture
def suite(failing, tmp_path):
    return copy_of(failing, tmp_path)


def edits_in(text):
    return {mark for mark in EDITS if mark in text}


def stored(project):
    return edits_in(b"".join(data for path, data in project.files().items() if path != "agent.py").decode())


def follow(project, commands):
    for name, command in commands:
        ran = project.run_printed(command)
        assert ran.status == {"rerun": 1, "accept": 0}[name], ran.output


def in_terminal(ran):
    """Each section's text, and its commands."""
    sections = re.findall(r"^FAILED .*?^  accept: [^\n]*", ran.output, re.M | re.S)
    return [(text, re.findall(r"^  (rerun|accept): +(.*)$", text, re.M)) for text in sections]


def on_page(ran):
    """The same for each cause and each scenario."""
    return [(text, list(commands.items())) for text, commands in page_data.places(ran)]


def test_each_edit_is_one_cause_and_behaviour_leads(failing):
    ran = failing[1]

    assert [(cause["nature"], cause["summary"]) for cause in ran.report["causes"]] == TITLES
    assert [edits_in(text) for text, _ in in_terminal(ran)] == [
        {"MILK"},
        {"Saved"},
        {"Scribble"},
        {"tersely"},
    ]


@pytest.mark.parametrize("with_rerun", [False, True])
def test_each_command_works_and_stores_just_what_is_shown_beside_it(failing, tmp_path, with_rerun):
    places = [*in_terminal(failing[1]), *on_page(failing[1])]
    assert len(places) == 4 + 4 + 6
    distinct = dict.fromkeys((frozenset(edits_in(text)), tuple(commands)) for text, commands in places)

    for number, (shown, commands) in enumerate(distinct):
        project = copy_of(failing, tmp_path / str(number))
        assert [name for name, _ in commands] == ["rerun", "accept"]
        follow(project, commands if with_rerun else commands[1:])
        assert stored(project) == shown != set(), commands


def test_the_commands_work_in_the_order_printed(failing, suite):
    taken = set()
    for text, commands in in_terminal(failing[1]):
        follow(suite, commands)
        taken |= edits_in(text)
        assert stored(suite) == taken

    suite.run("replay", "--strict").passed()


def test_wording_leaves_every_change_of_behaviour_failing(suite):
    ran = suite.run("accept", "--wording").passed()

    assert stored(suite) == {"tersely"}
    assert f"stored: wording: {TITLES[3][1]}" in ran.output
    assert "skipped: acp/write-allowed: still fails: " in ran.output
    assert [cause["summary"] for cause in suite.run("replay").report["causes"]] == [t for _, t in TITLES[:3]]
    again = suite.run("accept", "--wording")
    assert (again.status, "no wording changed" in again.output) == (2, True)


def test_plain_accept_takes_everything_and_lists_it(suite):
    ran = suite.run("accept").passed()

    assert stored(suite) == set(EDITS)
    assert re.findall(r"^stored: (\w+): (.*) \(", ran.output, re.M) == TITLES


def test_an_unknown_cause_lists_the_real_ones(failing, suite):
    before = suite.files()

    ran = suite.run("accept", "--cause", failing[1].report["causes"][0]["id"], "--cause", "nonesuch")

    assert (ran.status, suite.files()) == (2, before)
    assert all(f"{cause['id']}  {cause['nature']}" in ran.output for cause in failing[1].report["causes"])


def test_a_cause_is_refused_once_its_scenario_is_edited(failing, suite):
    suite.mutate("- Done.", "- Done now.", "acp/write-allowed/script.yml")
    before = suite.files()

    ran = suite.run("accept", "--cause", failing[1].report["causes"][0]["id"])

    assert (ran.status, suite.files()) == (1, before)
    assert "acp/write-allowed has changed since it ran" in ran.output


def test_a_file_with_two_changes_waits_for_both(suite):
    suite.mutate('kind="edit"', 'kind="other"')
    ids = {cause["summary"]: cause["id"] for cause in suite.run("replay").report["causes"]}
    before = suite.files()

    first = suite.run("accept", "--cause", ids[TITLES[2][1]]).passed()

    assert suite.files() == before
    assert "are stored once it is: acp/write-allowed/stdout.expected.jsonl" in first.output
    suite.run("accept", "--cause", ids['write_file\'s kind: "edit" is now "other"']).passed()
    assert stored(suite) == {"Scribble"}


def test_an_approval_does_not_cover_a_later_change_in_the_same_place(suite):
    suite.mutate('kind="edit"', 'kind="other"')
    ids = {cause["summary"]: cause["id"] for cause in suite.run("replay").report["causes"]}
    suite.run("accept", "--cause", ids[TITLES[2][1]]).passed()
    suite.mutate("Scribble", "Scribble all over")
    suite.run("replay")

    suite.run("accept", "--cause", ids['write_file\'s kind: "edit" is now "other"']).passed()

    assert stored(suite) == set()


@pytest.mark.parametrize(
    ("answers", "taken"),
    [
        ("s\nwhat\nd\na\nskip\naccept\n", {"Saved", "tersely"}),
        ("a\nq\n", {"MILK"}),
        ("\n\n", set()),
    ],
)
def test_review_takes_only_what_is_answered_with_accept(suite, answers, taken):
    running = suite.start("accept", "--review", stdin=subprocess.PIPE)
    running.stdin.write(answers)

    ran = suite.finish(running).passed()

    assert stored(suite) == taken
    assert f"Cause 1 of 4, in 1 scenario\n  behaviour: {TITLES[0][1]}" in ran.output
    assert ("@@ tool/result #1" in ran.output) == ("d\n" in answers)


def test_a_denied_write_that_succeeds_comes_first_and_refresh_says_so(tmp_path):
    project = own_agent(tmp_path)
    project.mutate(*LET_THROUGH)
    project.mutate(*EDITS["tersely"])
    guarded = project.run("replay")
    assert [cause["nature"] for cause in guarded.report["causes"] if "accept" in cause["commands"]] == [
        "wording"
    ]
    shutil.rmtree(project.suite / "acp/write-rejected/workspace.expected")
    (project.suite / "acp/write-rejected/expect.yml").unlink()
    (project.suite / "acp/write-rejected/snapshot.yml").write_text("version: 1\nprofile: acp\n")

    causes = project.run("replay").report["causes"]
    refreshed = project.run("refresh").passed()

    title = "write_file was denied, and now succeeds"
    assert [cause["summary"] for cause in causes] == [title, TITLES[3][1]]
    assert f"stored: behaviour: {title} (acp/write-rejected)" in refreshed.output
    assert refreshed.report["stored"][0]["summary"] == title
