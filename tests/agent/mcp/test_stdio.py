"""A real server on stdio: what is evidence, and how it may fail."""

import json
import shutil

import pytest

from tests.agent.mcp.servers import CLIENT, DEFINE, GLOSSARY, PYTHON, stored
from tests.support.project import ROOT, known

LOOP = "for line in sys.stdin:"
CALL = '            answer = {"result": define(word)}'


def summaries(ran):
    return [cause["summary"] for cause in ran.report["causes"]]


@pytest.mark.parametrize("profile", ["acp", "headless"])
def test_the_tools_and_each_call_are_stored(suite, profile):
    folder = stored(suite, profile=profile, expect="- mcpCall: {server: glossary, tool: define, times: 1}")

    tools = json.loads((folder / "mcp-tools.expected.json").read_bytes())
    calls = json.loads((folder / "mcp-calls.expected.json").read_bytes())
    assert tools["glossary"]["tools"]["define"]["inputSchema"]["required"] == ["word"]
    [made] = calls["glossary"]["tools/call"]["define"]
    assert made["arguments"] == {"word": "pin"}
    assert made["result"]["content"][0]["text"] == "The scenario that holds a prompt for its class."
    suite.run("replay", "--strict").passed()


@pytest.mark.parametrize("hidden", ["", "1"])
def test_a_changed_schema_is_one_cause_whether_or_not_the_model_is_shown_it(suite, hidden):
    allowed = {"allowCalls": ["mcp__glossary__define"], "environment": {"HIDE_TOOLS": hidden}}
    suite.configure(**CLIENT, mcpServers=GLOSSARY, **known("mcp-tool-offered"))
    suite.tell("one", DEFINE, **allowed)
    stored(suite, "two", **allowed)
    suite.mutate('"required": ["word"]', '"required": []', "server.py")

    ran = suite.run("replay")

    assert ran.status == 1
    [summary] = summaries(ran)
    assert "glossary/define" in summary
    assert ran.failure("two")["kind"] == "mcp"


def test_a_part_of_a_result_that_the_agent_drops_is_evidence_too(suite):
    stored(suite)
    suite.mutate('"isError": word', '"structuredContent": {"n": 1}, "isError": word', "server.py")

    ran = suite.run("replay")

    assert (ran.status, ran.failure("one")["kind"]) == (1, "mcp")
    assert "structuredContent" in ran.output


def test_a_changed_result_is_one_cause_which_can_be_accepted(suite):
    stored(suite)
    suite.mutate("holds a prompt", "lost a prompt", "server.py")

    [summary] = summaries(suite.run("replay"))

    assert summary.startswith("glossary/define's result")
    suite.run("accept").passed()
    suite.run("replay", "--strict").passed()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (LOOP, f"sys.exit('no database')\n{LOOP}", "exited with status 1 before it had listed its tools"),
        (CALL, "            sys.exit('no database')", "exited with status 1 during the call to define"),
        (
            LOOP,
            f"print('no database', file=sys.stderr)\nprint('Ready!', flush=True)\n{LOOP}",
            'printed a line that is no MCP message: "Ready!"',
        ),
        (
            '{"result": {"tools": TOOLS}}',
            '{"error": {"code": 1, "message": "No"}}; print("no database", file=sys.stderr)',
            'answered tools/list with {"code":1,"message":"No"}',
        ),
    ],
    ids=["will-not-start", "dies", "prints-rubbish", "lists-nothing"],
)
def test_a_faulty_server_gives_one_failure_with_its_stderr(suite, old, new, said):
    stored(suite)
    suite.mutate(old, new, "server.py")
    before = suite.files()

    for mode in ("replay", "refresh"):
        [failure] = suite.run(mode).scenario("one")["failures"]
        assert failure["kind"] == "server"
        assert failure["message"] == f"the MCP server glossary {said}\nserver stderr:\nno database"
    assert suite.files() == before


def test_a_missing_program_is_named(suite):
    suite.configure(**CLIENT, mcpServers={"glossary": {"command": ["no-such-server"]}})
    suite.tell("one", DEFINE)

    failure = suite.run("refresh").failure("one")

    assert "will not start: no-such-server is not an executable file" in failure["message"]
    assert "mcpServers.glossary.command" in failure["hint"]


def test_a_silent_server_is_given_up(suite):
    suite.inject("import snapshot.agent.mcp.server; snapshot.agent.mcp.server.START_SECONDS = 1")
    suite.mutate(LOOP, f"import time; time.sleep(600)\n{LOOP}", "server.py")
    suite.tell("one", DEFINE)

    assert "had not listed its tools after 1 s" in suite.run("refresh").failure("one")["message"]


def test_an_agent_that_is_never_told_of_the_servers_fails(suite):
    suite.configure(command=CLIENT["command"], mcpServers=GLOSSARY)
    suite.tell("one", "- prompt: Go\n- Done", profile="headless")

    failure = suite.run("refresh").failure("one")

    assert failure["message"] == "the MCP server glossary was never asked for its tools"
    assert "{{mcpConfig}}" in failure["hint"]


def test_a_server_that_will_not_stop_is_ended_with_its_child(suite):
    child = "import subprocess; subprocess.Popen(['sleep', '600'], start_new_session=True)"
    suite.mutate(LOOP, f"{child}\n{LOOP}", "server.py")
    with (suite.suite / "server.py").open("a") as file:
        file.write("import time; time.sleep(600)\n")

    stored(suite)

    assert suite.leftovers() == []


def test_each_step_that_opens_a_session_hands_the_servers_over_with_their_variables(suite):
    server = {**GLOSSARY["glossary"], "env": {"NOTES": "{{home}}/starts"}}
    suite.configure(**CLIENT, mcpServers={"glossary": server}, **known("acp-load-replays"))
    suite.mutate(LOOP, f"import os; open(os.environ['NOTES'], 'a').write('x')\n{LOOP}", "server.py")
    script = DEFINE + "    - step: loadSession\n    - step: resumeSession\n"

    stored(suite, script=script, expect='- file: {path: "{{home}}/starts", matches: "^xxx$"}')

    suite.mutate("    - step: resumeSession\n".lstrip(), "", "acp/one/script.yml")
    assert 'it holds "xx"' in suite.run("refresh").output


def test_a_scenario_with_servers_has_a_process_of_its_own(suite):
    suite.configure(**CLIENT, mcpServers=GLOSSARY, reuse=True)
    suite.mutate('if __name__ == "', 'open(os.environ["STARTS"], "a").write("x")\nif __name__ == "')
    starts = suite.folder / "starts"
    for name in ("one", "two", "three"):
        suite.tell(name, DEFINE, environment={"STARTS": str(starts)})
    suite.run("refresh").passed()
    starts.unlink()

    suite.run("replay", "--jobs", "1").passed()

    assert starts.read_text() == "xxx"


def test_a_change_to_the_server_counts_for_changed(suite):
    suite.configure(**CLIENT, mcpServers=GLOSSARY, watch=["*agent.py"])
    stored(suite)
    suite.run("replay", "--changed").passed()
    assert "0 passed" in suite.run("replay", "--changed").passed().output

    suite.mutate("holds a prompt", "lost a prompt", "server.py")

    assert suite.run("replay", "--changed").status == 1


def test_what_a_server_says_stays_text(suite):
    shout = ["-c", r"import sys; sys.exit('\x1b[2J<b>\n::error::x')"]
    suite.configure(**CLIENT, mcpServers={"glossary": {"command": [*PYTHON, *shout]}})
    suite.tell("one", DEFINE)

    ran = suite.run("refresh")

    assert "<b>" in ran.output
    assert "\x1b" not in ran.output
    assert "<b>" not in (ran.out / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("expect", "found"),
    [
        ("{server: glossary, tool: define, times: 2}", "1 such call"),
        ("{server: glossary, tool: defin, times: 0}", "glossary lists no such tool, but define"),
        ("{server: glosary}", "suite.yml has no MCP server glosary"),
    ],
)
def test_an_expected_call_is_held_to_the_traffic(suite, expect, found):
    suite.tell("one", DEFINE, f"- mcpCall: {expect}")

    ran = suite.run("refresh")

    assert ran.status != 0
    assert found in ran.output


def test_an_agent_that_reads_one_page_of_tools_is_told_so(suite):
    shutil.copy(ROOT / "benchmarks/paged_server.py", suite.suite / "server.py")
    suite.tell("one", "- prompt: Go\n- Done")

    [failure] = suite.run("refresh").scenario("one")["failures"]

    assert failure["message"].startswith("mcp-tool-offered (next page): the MCP server glossary has another")


def test_what_a_server_writes_to_stderr_is_in_the_output_folder(suite):
    suite.mutate(LOOP, f"print('KeyError: sku', file=sys.stderr, flush=True)\n{LOOP}", "server.py")

    stored(suite)

    assert (suite.out / "actual/acp/one/servers-stderr.txt").read_text() == "== glossary\nKeyError: sku\n"
