"""One scenario in several agents, and the evidence of an extension, through the commands."""

import shutil
from unittest import mock

import pytest
import yaml

from snapshot.agent.mcp.hub import Hub
from snapshot.cases.trace import McpCall, McpTraffic
from tests.support.project import TEST_AGENT
from tests.support.traces import TOOLS

WRITE = "- prompt: Note it.\n- {tool: write, arguments: {path: todo.txt, content: milk}}\n- Noted.\n"
BOTH = {"compositions": ["one", "two"], "answers": "allow", "workspace": {"final": True}}
FIND = {"name": "find", "description": "Find a book by its author.", "inputSchema": {"type": "object"}}
OFFER = {"name": "mcp__shelf__find", "description": FIND["description"], "parameters": FIND["inputSchema"]}
LINK = {"type": "resource_link", "uri": "shelf://1", "name": "first"}


def agents(project, **settings):
    each = {name: {**TEST_AGENT, **settings} for name in ("one", "two")}
    (project.suite / "suite.yml").write_text(yaml.safe_dump({"version": 1, "compositions": each}))


def statuses(ran):
    return {one["key"]: one["status"] for one in ran.report["scenarios"]}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(params=["all", "extension"])
def suite(played, request):
    agents(played, evidence=request.param)
    played.tell("note", WRITE, **BOTH)
    played.run("refresh").passed()
    return played


@pytest.fixture
def extension(played):
    (played.suite / "RULES.md").write_text("Indent with tabs, always.\nNever told to anyone.\n")
    agents(played, evidence="extension", copy={"RULES.md": "RULES.md"})
    played.change(system="You are an agent. Rules: Indent with tabs, always.")
    played.tell("note", WRITE, **BOTH)
    played.run("refresh").passed()
    return played


def test_each_agent_has_its_own_evidence_and_its_own_verdict(suite):
    assert names(suite.suite / "acp/note") == ["script.yml", "snapshot.yml"]
    (suite.suite / "acp/note@two/workspace.expected/todo.txt").write_text("tea")

    ran = suite.run("replay")

    assert statuses(ran) == {"acp/note@one": "passed", "acp/note@two": "failed"}
    assert "scenario  one     two\nacp/note  passed  failed\n" in ran.output
    suite.run("accept").passed()
    suite.run("replay").passed()


def test_a_key_without_an_agent_takes_them_all(suite):
    def listed(*flags):
        return suite.run("list", *flags).output.split()

    both = ["acp/note@one", "acp/note@two"]
    assert [listed("--only", key) for key in ("acp/note", "note", "scenarios/acp/note")] == [both] * 3
    assert listed("--only", "*@two") == listed("--only", "note@two") == both[1:]
    assert sorted(listed("--shard", "1/2") + listed("--shard", "2/2")) == both


def test_nothing_passes_by_omission(suite):
    shutil.move(suite.suite / "acp/note@two", suite.suite / "acp/note@three")

    ran = suite.run("replay")

    assert statuses(ran) == {"acp/note@one": "passed", "acp/note@two": "failed"}
    assert "acp/note@three holds evidence that no scenario is compared with" in ran.output


def test_an_edited_script_fails_check_in_every_agent(suite):
    suite.run("check").passed()
    suite.mutate("milk", "tea", "acp/note/script.yml")

    assert set(statuses(suite.run("check")).values()) == {"failed"}


def test_what_is_written_in_one_agents_folder_is_refused(suite):
    (suite.suite / "acp/note@one/expect.yml").write_text("- said: Never\n")

    assert "acp/note@one/expect.yml is not read" in suite.run("replay").failure("acp/note@one")["message"]


@pytest.mark.parametrize(
    ("limit", "failing"),
    [("only: two", ["two"]), ("except: [two]", ["one"]), ("only: [one, two]", ["one", "two"])],
)
def test_an_expectation_can_be_for_some_agents(extension, limit, failing):
    (extension.suite / "acp/note/expect.yml").write_text(f"- said: Never\n  {limit}\n")

    found = statuses(extension.run("replay"))

    assert [key.partition("@")[2] for key, status in found.items() if status == "failed"] == failing


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ("only: tow", "names tow, which the scenario does not run in"),
        ("except: [one, two]", "leaves no agent"),
        ("only: one\n  except: two", "must not have both"),
    ],
)
def test_an_expectation_that_is_for_no_agent_is_refused(extension, limit, said):
    (extension.suite / "acp/note/expect.yml").write_text(f"- said: Noted\n  {limit}\n")

    assert said in extension.run("check").failure("acp/note@one")["message"]


@pytest.mark.parametrize(
    ("answers", "own", "is_written"),
    [("allow", "", True), ("reject", "", False), ("allow", "reject_once", False)],
)
def test_answers_are_for_what_the_script_does_not_answer(played, answers, own, is_written):
    script = WRITE.replace("}}", f"}}, answer: {own}}}") if own else WRITE
    folder = played.tell("note", script, answers=answers, workspace={"final": True})

    played.run("refresh").passed()

    assert (folder / "workspace.expected/todo.txt").exists() == is_written


def test_a_scenario_that_gains_agents_is_still_held_to_its_files(played):
    agents(played)
    folder = played.tell(
        "note", WRITE.replace("}}", "}, answer: allow_once}"), composition="one", workspace={"final": True}
    )
    played.run("refresh").passed()
    played.mutate("composition: one", "compositions: [one, two]", "acp/note/snapshot.yml")
    assert "is no longer compared" in played.run("replay").failure("acp/note@one")["message"]

    played.change(results={"write": "done"})
    assert played.run("refresh").status == 1
    played.change(results={})
    played.run("refresh").passed()

    assert names(folder) == ["script.yml", "snapshot.yml"]
    played.run("replay").passed()


def test_an_extension_stores_only_what_is_its_authors(extension):
    folder = extension.suite / "acp/note@one"

    assert names(folder) == ["conversation.expected.txt", "workspace.expected"]
    assert (folder / "conversation.expected.txt").read_text().split("\n\n")[1:] == [
        "user\n  Note it.",
        "from RULES.md\n  | Indent with tabs, always.",
        "tool: write\n  path: todo.txt\n  content: milk\n  | written",
        "assistant\n  Noted.",
        "files\n  added todo.txt\n",
    ]
    assert "== two\n\nuser\n  Note it.\n" in extension.run("show", "scenarios/acp/note").output


def test_another_release_that_treats_it_the_same_changes_no_file(extension):
    before, reworded = (
        extension.files(),
        [{**one, "function": {**one["function"], "description": "New."}} for one in TOOLS],
    )
    system = "A new prompt.\nIndent with tabs, always."
    extension.change(system=system, tools=reworded, asks=False, messages=["A reminder.", "{{prompt}}"])

    extension.run("replay").passed()
    extension.run("refresh").passed()

    assert extension.files() == before


@pytest.mark.parametrize(
    "change",
    [{"system": "You are an agent."}, {"results": {"write": "written"}}, {"stop_reason": "refusal"}],
    ids=str,
)
def test_one_that_treats_it_otherwise_fails(extension, change):
    extension.change(**change)

    assert set(statuses(extension.run("replay")).values()) == {"failed"}


def test_rules_hold_for_an_extension(extension):
    schema = {"type": "object", "properties": {"tags": {"type": "array"}}}
    extension.change(tools=[*TOOLS, {"type": "function", "function": {**OFFER, "parameters": schema}}])

    assert [one["rule"] for one in extension.run("replay").report["findings"]] == ["schema-array-items"]


def test_an_extension_needs_a_script(extension):
    extension.add("live", composition="one", recording="live")

    assert "which `evidence: extension` needs" in extension.run("refresh").failure("live")["message"]


def test_every_report_sets_what_was_sent_beside_what_arrived_and_keeps_it_text(played, tmp_path):
    agents(played, evidence="extension", known=[{"rule": "mcp-result-delivered"}])
    said = "```\n::error::<b>\x1b[2J"
    outcome = {"result": {"content": [{"type": "text", "text": said}, LINK]}}
    traffic = McpTraffic(listings=[[FIND]], calls=[McpCall("tools/call", "find", {"arguments": {}}, outcome)])
    tools = [{"type": "function", "function": OFFER}]
    played.change(tools=tools, results={OFFER["name"]: f"Result: {said}"}, trace={"mcp": {"shelf": traffic}})
    played.tell("find", f"- prompt: Go\n- tool: {OFFER['name']}\n- Done.\n", compositions=["one", "two"])
    summary = tmp_path / "summary.md"

    ran = played.run("refresh", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}).passed()

    for text in (ran.output, summary.read_text()):
        rows = [line.split() for line in text.splitlines()]
        assert ["link", "shelf://1", "lost", "lost"] in rows
        assert ["text", "```↵::error::<b>\\x1b[2J", *["intact:", "wrapped"] * 2] in rows
    assert "````text\nscenario" in summary.read_text()
    page = (
        (played.out / "report.html")
        .read_text()
        .partition('<section id="agents">')[2]
        .partition("</section>")[0]
    )
    assert page.count('class="lost"') == 2
    assert "Result: ```\n::error::&lt;b&gt;" in page
    assert "<b>" not in page
    assert {"tool": "shelf/find", "part": "link", "fate": "lost"}.items() <= ran.scenario("acp/find@one")[
        "deliveries"
    ][-1].items()


def test_a_servers_tool_can_be_expected_where_no_request_lists_it(played):
    servers = {"shelf": {"command": ["shelf"]}}
    played.configure(mcpServers=servers, mcp={"through": {"tool": "shell", "call": "{{tool}} {{arguments}}"}})
    played.change(trace={"mcp": {"shelf": McpTraffic(listings=[[FIND]])}})
    played.tell("one", "- prompt: Go\n- Done.\n", "- result: {tool: 'mcp:shelf/find', times: 0}\n")
    with mock.patch.multiple(Hub, start=mock.AsyncMock(), ready=mock.AsyncMock()):
        played.run("refresh").passed()

    played.mutate("shelf/find", "shelf/fnid", "acp/one/expect.yml")

    assert "mcp__shelf__fnid" in played.run("check").failure("one")["message"]
