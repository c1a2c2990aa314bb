"""Each reader's path through the manual, from an empty folder and with the commands as they are printed."""

import re
import shutil

import pytest
import yaml

from tests.commands.scaffold.test_sessions import FILES, SESSIONS, write
from tests.support import manual
from tests.support.manual import follow, read
from tests.support.project import ROOT, Project
from tests.support.recording.upstream import say
from tests.support.shell import needs_node

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


@pytest.mark.agent
@needs_node
def test_the_readmes_first_screen(tmp_path):
    page, installs = re.subn(r"(?m)^python3 -m venv .* pip install -q \.\n", "", read("README.md"))

    assert installs == 1  # which .ci/wheel covers
    follow(page, tmp_path)


@pytest.mark.agent
def test_starting_a_suite(tmp_path):
    follow(read("docs/tutorial.md"), tmp_path)


def test_building_an_agent(tmp_path):
    shutil.copy(ROOT / "examples/own-agent/agent.py", tmp_path)
    changes = read("docs/changes.md", "Read the report", "Accept what you meant")

    for page in read("docs/own-agent.md"), read("docs/explore.md"), changes, read("docs/unstable.md"):
        follow(page, tmp_path)
    follow(read("docs/ci.md"), tmp_path)


@pytest.mark.agent
def test_trying_another_release(tmp_path):
    follow(read("docs/changes.md", "Try another release"), tmp_path)


@pytest.mark.agent
@needs_node
@pytest.mark.parametrize("section", ["An MCP server", "A plugin"])
def test_extending_an_agent(tmp_path, section):
    shutil.copy(ROOT / "examples/mcp-server/server.py", tmp_path)

    follow(read("docs/extensions.md", section), tmp_path)


@pytest.mark.agent
def test_keeping_recorded_sessions(tmp_path, upstream):
    """A local server takes the provider's place, and the session is one that dsh wrote."""
    upstream.follow({"": [say("Bonjour.")]})
    write(tmp_path / "project", FILES)
    shutil.copy(SESSIONS / "dsh.jsonl", tmp_path / "session.jsonl")
    page = re.sub(r"(?m)^snapshot record", rf"\g<0> --upstream {upstream.url}", read("docs/recording.md"))

    follow(page.replace("export DEEPSEEK_API_KEY=your-key\n", ""), tmp_path, DEEPSEEK_API_KEY="a-made-up-key")

    assert len(upstream.calls[""]) == 1  # so --continue paid for nothing


@pytest.mark.agent
@needs_node
def test_each_script_of_the_page_of_scripts_runs_in_the_agent_that_it_names(tmp_path):
    """They are told as one story, which saves most of the agent's starts."""
    project, page = Project(tmp_path, preset="opencode", sidecars="digest"), read("docs/scripts.md")
    examples = [(text, yaml.safe_load(text)) for language, text in manual.blocks(page) if language == "yaml"]
    scripts = [text for text, value in examples if isinstance(value, list) and "prompt" in value[0]]
    [expect] = (text for text, value in examples if isinstance(value, list) and "file" in value[0])
    [header] = (value["header"] for _, value in examples if "header" in value)
    files = {f"workspace/{name}": text for name, text in (FILES | {"orders.csv": "order 12\n"}).items()}
    project.tell(
        "all", "".join(scripts), expect, files=files, workspace={"final": True}, header=header | {"pin": True}
    )

    project.run("refresh", "--strict").passed()


def test_no_other_page_has_commands_to_run():
    followed = {"tutorial", "own-agent", "explore", "changes", "unstable", "ci", "extensions", "recording"}
    with_commands = {name for name in manual.GUIDES if "sh" in dict(manual.blocks(read(name)))}

    assert with_commands == {f"docs/{name}.md" for name in followed}


def test_output_that_is_not_as_shown_is_noticed():
    output = "one 1\ntwo\nthree\n"

    assert manual.lacking("one …\n…\nthree\n", output) == []
    assert manual.lacking("three\ntwo\nthr\n", output) == ["two", "thr"]
