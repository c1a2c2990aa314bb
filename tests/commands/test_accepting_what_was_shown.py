"""An offered command stores only what the page that offered it shows, whenever it is run."""

import random
import re
import shutil

import pytest

from snapshot.base import limits
from tests.support import page_data
from tests.support.traces import SETTINGS, TOOLS

SCRIPT = """
    - prompt: Go.
    - {tool: shell, arguments: {command: make}}
    - Done.
"""
NAMES = "abc"
MARK = re.compile(r"zq\d+")


class Agent:
    """Each place of it may get a mark of its own, so that stored evidence shows which changes it has."""

    def __init__(self, played, seed=0):
        self.played, self.chance, self.marks, self.count = played, random.Random(seed), {}, 0
        self.places = [
            *(("prompt", n) for n in range(30)),
            *(("tool", n) for n in range(len(TOOLS))),
            ("model", 0),
            *((kind, name, n) for name in NAMES for kind in ("result", "file") for n in range(0, 60, 2)),
            *(("update", name, n) for name in NAMES for n in range(30)),
        ]

    def edit(self):
        """Some kinds of place, and of each kind either a few or more than any excerpt holds."""
        for kind in self.chance.sample(["prompt", "tool", "model", "result", "file", "update"], 3):
            own = [place for place in self.places if place[0] == kind]
            for place in self.chance.sample(own, min(len(own), self.chance.choice([1, 3, 80]))):
                self.count += 1
                self.marks[place] = f" zq{self.count}"
        self.play()

    def lines(self, count, *place):
        filler = "Some more words. " * 200
        return [
            f"Line {'x' * n} {filler * (n == 4)}here{self.marks.get((*place, n), '')}." for n in range(count)
        ]

    def play(self):
        tools = [
            {**one, "function": {**one["function"], "description": text}}
            for one, text in zip(TOOLS, self.lines(len(TOOLS), "tool"), strict=True)
        ]
        model = "m" + self.marks.get(("model", 0), "")
        system = "\n\n".join(self.lines(30, "prompt"))
        for name in NAMES:

            def shell(cwd, name=name):
                (cwd / "out.txt").write_text("\n".join(self.lines(60, "file", name)))
                return "\n".join(self.lines(60, "result", name))

            notes = self.lines(30, "update", name)
            updates = [{"sessionUpdate": "session_info_update", "title": text} for text in notes]
            own = {"results": {"shell": shell}, "updates": updates, "settings": {**SETTINGS, "model": model}}
            self.played.change(name, system=system, tools=tools, **own)


@pytest.fixture
def suite(played):
    for name in NAMES:
        played.tell(name, SCRIPT, workspace={"final": True})
    Agent(played).play()
    played.run("refresh").passed()
    return played


def stored(project):
    return set(MARK.findall(b"".join(project.files().values()).decode()))


def offered(ran):
    return [
        (set(MARK.findall(text)), own["accept"]) for text, own in page_data.places(ran) if "accept" in own
    ]


def restorer(project, folder):
    for one in (project.suite, project.out):
        shutil.copytree(one, folder / one.name)

    def restore():
        for one in (project.suite, project.out):
            shutil.rmtree(one)
            shutil.copytree(folder / one.name, one)

    return restore


@pytest.mark.parametrize("seed", range(4))
def test_whatever_an_offered_command_stores_is_on_the_page_that_offered_it(suite, seed, tmp_path_factory):
    agent = Agent(suite, seed)
    agent.edit()
    commands, restore = offered(suite.run("replay")), restorer(suite, tmp_path_factory.mktemp("kept"))
    some = [*commands[-len(NAMES) :][:1], *agent.chance.sample(commands, min(3, len(commands)))]

    for shown, command in some:
        suite.run_printed(command).passed()
        assert stored(suite) <= shown, command
        restore()

    agent.edit()
    suite.run("replay")
    for _, command in some:
        suite.run_printed(command)
    assert stored(suite) <= set().union(*(shown for shown, _ in some))


@pytest.mark.parametrize("seed", [4, 5])
def test_the_commands_of_a_report_work_in_any_order_and_again(suite, seed):
    agent = Agent(suite, seed)
    agent.edit()
    commands = [command for _, command in offered(suite.run("replay"))]
    rows, others = commands[-len(NAMES) :], commands[: -len(NAMES)]
    chosen = [*rows, *rows[:1], *agent.chance.sample(others, min(3, len(others)))]
    agent.chance.shuffle(chosen)

    outputs = [suite.run_printed(command).passed().output for command in chosen]

    assert stored(suite) == {mark.strip() for mark in agent.marks.values()}
    assert not any("stale" in output for output in outputs)
    suite.run("replay", "--strict").passed()
    before = suite.files()
    assert "accepted before" in suite.run_printed(chosen[0]).passed().output
    assert suite.files() == before


def test_a_command_takes_nothing_that_has_come_to_follow_from_its_cause(played):
    played.tell("a", SCRIPT)
    played.run("refresh").passed()
    played.change(tools=TOOLS[1:])
    command = played.run("replay").report["causes"][0]["commands"]["accept"]
    played.change(results={"shell": "There is no tool zq1."})
    assert len(played.run("replay").report["causes"]) == 1

    assert "still fails" in played.run_printed(command).passed().output
    assert stored(played) == set()


def test_a_command_is_refused_once_its_lines_are_others(played):
    played.tell("a", SCRIPT)
    played.change(results={"shell": "verbose = false\nroot = false"})
    played.run("refresh").passed()
    played.change(results={"shell": "verbose = true\nroot = false"})
    command, before = played.run("replay").report["scenarios"][0]["commands"]["accept"], played.files()
    played.change(results={"shell": "verbose = false\nroot = true"})
    played.run("replay")

    ran = played.run_printed(command)

    assert (ran.status, played.files()) == (2, before)
    assert "the last run has no cause" in ran.output


def test_the_terminal_says_where_the_rest_is_before_it_offers_a_command(suite):
    agent = Agent(suite)
    agent.marks = {("prompt", 0): " zq1"}
    agent.play()
    assert "Before you accept" not in suite.run("replay").output

    agent.marks = {("prompt", n): f" zq{n}" for n in range(30)}
    agent.play()
    ran = suite.run("replay")

    address = f"report.html#{ran.report['causes'][0]['id']}"
    assert re.search(rf"Before you accept, read 54 more changed lines in \S+{address}\n  rerun:", ran.output)


def test_a_change_too_large_for_the_page_gets_no_command(suite, monkeypatch):
    monkeypatch.setattr(limits, "CHANGE_BYTES", 500)
    agent = Agent(suite)
    agent.marks = {("file", "a", n): f" zq{n}" for n in range(0, 60, 2)}
    agent.play()

    ran = suite.run("replay")

    assert (offered(ran), "snapshot accept --cause" in ran.output) == ([], False)
    assert "offers no command" in ran.output


def test_after_a_failed_refresh_the_page_has_all_that_accept_would_store(suite):
    agent = Agent(suite)
    agent.marks = {("file", "b", 0): " zq1", ("result", "b", 0): " zq2"}
    agent.play()

    (shown, command), _ = offered(suite.run("refresh"))

    assert (shown, stored(suite)) == ({"zq1", "zq2"}, set())
    suite.run_printed(command).passed()
    assert stored(suite) == shown
    suite.run_printed(command).passed()
