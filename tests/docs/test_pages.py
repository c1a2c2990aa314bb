"""What holds of every page: its links lead somewhere, its commands exist, and its YAML is valid."""

import re

import pytest
import yaml

from snapshot.cli.tasks import TASKS
from snapshot.suite import expectations
from snapshot.suite.manifest import manifest_shape
from tests.model.bench import composition
from tests.suite.builder import config_of
from tests.support.manual import PAGES, blocks, read
from tests.support.project import ROOT
from tests.support.traces import VERBS

EXAMPLES = [text for name in PAGES for language, text in blocks(read(name)) if language == "yaml"]
SETTINGS = re.findall(r"\| `(\w+: [^`]+)` \|", read("docs/unstable.md"))
TRACKER = {"tracker": {"tools": [{"name": "search"}]}}


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page)
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        for title in re.findall(r"(?m)^#+ (.+)", prose)
    }


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(name)):
        target = (ROOT / name).parent / file if file else ROOT / name
        if not target.exists() or (anchor and anchor not in anchors(target.read_text("utf-8"))):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_every_page_that_the_source_names_exists():
    texts = (path.read_text("utf-8") for path in (ROOT / "snapshot").rglob("*.py"))
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}

    assert named
    assert named <= set(PAGES)


def test_every_command_and_flag_that_a_page_shows_exists():
    flags = {task.name: {"--help", *(flag.name for flag in task.flags)} for task in TASKS}
    pages = "\n".join(read(name) for name in PAGES if name != "CHANGELOG.md")
    shown = re.findall(r"(?m)(?:^|`)snapshot ([a-z]+)([^`\n#]*)", pages)

    assert len(shown) > 50
    assert [one for one in shown if not set(re.findall(r"--[\w-]+", one[1])) <= flags[one[0]]] == []


def kind_of(value):
    if isinstance(value, list):
        return "expect" if value[0].keys() <= expectations.FIELDS.keys() else "script"
    if "profile" in value or "header" in value:
        return "manifest"
    return "suite" if "compositions" in value else "composition"


@pytest.mark.parametrize("text", EXAMPLES + SETTINGS, ids=lambda text: text.split("\n")[0])
def test_every_yaml_example_is_valid(project, cli, text):
    value = yaml.safe_load(text)
    match kind_of(value):
        case "suite":
            assert all(one.command for one in config_of(text).values())
        case "composition":
            assert composition(**value).command
        case "manifest":
            assert list(manifest_shape().check({"version": 1, "profile": "acp", **value}, ())) == []
        case "expect":
            assert list(expectations.EXPECT.check(value, ())) == []
        case "script":
            servers = TRACKER | {"my-server": {"command": ["server"]}}
            project.configure(sessionHeader="x-session", tools=VERBS, mcpServers=servers)
            assert value[0]["prompt"] in cli.ok("show", project.tell("it", text))
            assert re.findall(r"script\.yml.*", cli.run("check")[1]) == []
