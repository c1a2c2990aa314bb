"""`plugins` in `suite.yml`."""

import json

import pytest

from snapshot.base.errors import FormatError, SnapshotError
from snapshot.evidence.own_words import OwnWords
from snapshot.formats.model_request import ModelRequest
from snapshot.suite import copies, discover
from snapshot.suite.servers import McpTool

MANIFEST = {"p/.claude-plugin/plugin.json": {"name": "guard"}}
SERVER = {"command": "python3", "args": ["server.py"]}


@pytest.fixture
def loaded(tmp_path):
    def load(files, root="s", **composition):
        own = {"preset": "claude", "plugins": ["../p"], **composition}
        for name, value in {**files, f"{root}/suite.yml": {"version": 1, "compositions": {"a": own}}}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(value if isinstance(value, str) else json.dumps(value))
        found = discover.load_suite(tmp_path / root).compositions["a"]
        return found, sorted(place for place, _ in copies.sources(found, tmp_path / root))

    return load


def test_a_plugin_that_holds_its_suite_is_copied_without_it_or_its_litter(loaded):
    others = ["p/hooks/a.py", "p/hooks/__pycache__/a.pyc", "p/.git/HEAD", "p/env/pyvenv.cfg"]

    _, places = loaded(MANIFEST | dict.fromkeys(others, ""), "p/scenarios", plugins=[".."])

    assert places == [
        f"{{{{home}}}}/plugins/guard/{name}" for name in (".claude-plugin/plugin.json", "hooks/a.py")
    ]


def test_its_servers_are_the_compositions_under_the_names_that_the_agent_gives_them(loaded):
    files = {f"{name}/.mcp.json": {"mcpServers": {"words": SERVER}} for name in "pq"}

    found, _ = loaded(MANIFEST | files, plugins=["../p", "../q"])

    names = [found.mcp.name_of(McpTool(server, "define")) for server in found.mcp_servers]
    assert list(found.mcp_servers) == ["words", "q-words"]
    assert names == ["mcp__plugin_guard_words__define", "mcp__plugin_q_words__define"]


def test_a_remote_server_needs_another_in_its_place(loaded):
    files = MANIFEST | {"p/.mcp.json": {"tracker": {"type": "http", "url": "https://example.com/mcp"}}}
    with pytest.raises(FormatError, match="tracker has no `command`"):
        loaded(files)

    found, _ = loaded(files, mcpServers={"tracker": {"tools": []}})

    assert found.mcp_servers["tracker"].plugin.path == ("tracker",)


@pytest.mark.parametrize(
    ("files", "composition", "cause"),
    [
        ({}, {}, "names ../p, which is no folder"),
        ({"p/plugins/one/.claude-plugin/plugin.json": {}}, {}, "such as plugins/one"),
        ({"p/.claude-plugin/plugin.json": "{name}"}, {}, "plugin.json is not JSON"),
        (MANIFEST, {"plugins": ["../p", "../p/"]}, "a second plugin called guard"),
        ({"p/hooks/hooks.json": {"hooks": {"preToolUse": []}}}, {}, "Did you mean `PreToolUse`"),
        (MANIFEST, {"preset": "gemini"}, "has no gemini-extension.json"),
        (MANIFEST, {"preset": "codex"}, "the preset codex cannot take plugins"),
    ],
)
def test_what_cannot_be_installed_is_refused_with_the_cause(loaded, files, composition, cause):
    with pytest.raises(SnapshotError) as caught:
        loaded(files, **composition)
    assert cause in f"{caught.value} {caught.value.hint}"


def test_an_event_that_no_run_shows_is_no_slip(loaded):
    events = dict.fromkeys(["SessionEnd", "Notification", "PreCompact", "StopFailure"], ())
    assert loaded({"p/hooks/hooks.json": {"hooks": events}})[0].plugins


def test_a_file_is_not_credited_with_what_another_file_or_the_agent_said():
    skill = "# Rules\nWrite each rule in a file.\nenabled: true is the default"
    own = OwnWords(
        [("help.md", "## Examples\nAsk for help.\nenabled: true is the default"), ("SKILL.md", skill)], []
    )

    told = own.new_in(ModelRequest("model", True, f"## Examples\nOf the agent's own.\n{skill}", [], [], {}))

    assert told == {"SKILL.md": skill.splitlines()}
