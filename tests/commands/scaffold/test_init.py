import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from snapshot.agent import registry
from snapshot.commands.scaffold import command_line
from snapshot.suite import discover, layers
from tests.support.shell import output_of, tree


def composition(root="scenarios"):
    return discover.load_suite(Path(root)).compositions["default"]


@pytest.mark.parametrize("preset", layers.preset_names())
def test_a_preset_is_stored_as_digests_and_a_new_scenario_has_a_script(cli, preset):
    assert "next: snapshot new hello" in cli.ok("init", "--preset", preset)
    cli.ok("new", "hello", "--prompt", "Say hi", "--reply", "Hi")

    assert composition().rules.digest
    [folder] = Path("scenarios").glob("*/hello")
    assert sorted(path.name for path in folder.iterdir()) == ["script.yml", "snapshot.yml"]


def test_each_file_names_a_schema_inside_the_suite(cli, tmp_path):
    cli.ok("init", "--preset", "dsh", "--noxfile", "--workflow")
    cli.ok("new", "hello", "--prompt", "Say hi")

    for name in ("suite.yml", "acp/hello/snapshot.yml", "acp/hello/input.json"):
        path = Path("scenarios", name)
        named = re.search(r'\$schema(?:=|": ")([^"\n]+)', path.read_text())[1]
        assert json.loads((path.parent / named).read_text())["title"].startswith(path.name)
    assert not any(data and os.fsencode(tmp_path) in data for data in tree().values())


@pytest.mark.parametrize(
    ("typed", "command", "env"),
    [
        ("node agent.js run", "node @agent.js run", {}),
        ("./run/agent --config=run/a.toml", "@run/agent --config=@run/a.toml", {}),
        ("agent.js --model openai/gpt ./later", "@agent.js --model openai/gpt @later", {}),
        ("node .", "node @", {}),
        ("python3 -m run.main", "python3 -m run.main", {"PYTHONPATH": "{{suite}}/../.."}),
        ("MODE=no /usr/bin/env no 010 #x é", "/usr/bin/env no 010 #x é", {"MODE": "no"}),
        ("node tests/suite/inner.js", "node {{suite}}/inner.js", {}),
    ],
)
def test_paths_in_a_command_start_from_the_suite(cli, typed, command, env):
    for name in ("agent.js", "run/agent", "run/a.toml", "tests/suite/inner.js"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()

    assert "--suite tests/suite" in cli.ok("init", "--suite", "tests/suite", "--command", typed)

    made = composition("tests/suite")
    assert list(made.command) == [
        word.replace("@", "{{suite}}/../../").rstrip("/") for word in command.split()
    ]
    assert {name: value for name, value in made.env.items() if "{{model" not in value} == env


def test_a_variable_in_the_command_may_not_repeat_the_models_address(cli):
    assert "OPENAI_BASE_URL" in cli.refused("init", "--command", "OPENAI_BASE_URL=x agent")


def test_a_command_beside_a_preset_is_the_users_own_build(cli):
    cli.ok("init", "--preset", "dsh", "--command", "DEBUG=1 './my dsh'")

    made = composition()
    assert (made.command, made.install, made.log) == (("{{suite}}/../my dsh",), None, "dsh")
    assert made.env["DEBUG"] == "1"


def test_backslashes_stay_on_windows():
    assert command_line.split(r'py "my dir\a.py" b\c', "--command", windows=True) == [
        "py",
        r"my dir\a.py",
        r"b\c",
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--preset, --command or --server"),
        (["--preset", "dhs-0.1"], "Did you mean `dsh-0.1`?"),
        (["--command", "agent 'open"], "Close every quote"),
        (["--command", "build && agent"], "no shell runs it"),
        (["--command", "A=1"], "names no program"),
        (["--command", "agent {{nothing}}"], "unknown placeholder"),
        (["--preset", "dsh", "--source", "x"], "--source needs --workflow"),
    ],
)
def test_faulty_flags_write_nothing(cli, words, message):
    assert message in cli.refused("init", *words)


def test_a_failed_write_leaves_nothing(cli):
    Path(".git").mkdir()
    Path(".github").write_text("in the way")

    assert ".github" in cli.refused("init", "--preset", "dsh", "--workflow")


def test_what_exists_is_kept_and_what_is_missing_is_added(cli):
    Path("scenarios").mkdir()
    Path("scenarios/.gitignore").write_text("!/suite.yml\n")
    Path("noxfile.py").write_text("mine")

    said = cli.ok("init", "--preset", "dsh", "--noxfile")

    assert "kept noxfile.py" in said
    assert "\n  !**/workspace/**\n" in said
    assert "!/suite.yml" not in said
    assert (Path("noxfile.py").read_text(), Path("scenarios/.gitignore").read_text()) == (
        "mine",
        "!/suite.yml\n",
    )
    assert "already exists" in cli.refused("init", "--preset", "dsh")
    shutil.rmtree("scenarios/.schemas")
    assert cli.ok("init").count("wrote") == 5


def test_the_workflow_goes_to_the_top_of_the_checkout(cli, monkeypatch):
    Path(".git").mkdir()
    Path("app").mkdir()
    monkeypatch.chdir("app")

    cli.ok("init", "--preset", "dsh", "--workflow", "--source", "vendor/a.whl")

    text = Path("../.github/workflows/snapshot.yml").read_text()
    assert "SUITE: app/scenarios\n" in text
    assert "SNAPSHOT_SOURCE: vendor/a.whl\n" in text


def test_the_noxfile_passes_its_suite_and_arguments_on(cli):
    cli.ok("init", "--preset", "dsh", "--suite", "my suite", "--noxfile")

    said = output_of(sys.executable, "-m", "nox", "--", "--help")

    assert "snapshot replay --suite 'my suite' --help" in said
    assert "Usage: snapshot replay" in said


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_clone_has_every_byte_despite_the_users_git_rules_and_no_output(cli):
    Path(".gitignore").write_text("*.log\n*.jsonl\nbuild/\n.*\n!.git*\n!.snapshot\nworkspace*\n/seed\n")
    Path(".gitattributes").write_text("* text eol=crlf ident\n")
    Path("seed/build").mkdir(parents=True)
    Path("seed/build/a.log").write_bytes(b"a\r\nb\n$Id$\n")
    Path("seed/.env").write_bytes(b"A=1\n")
    cli.ok("init", "--preset", "dsh")
    cli.ok("new", "build", "--prompt", "Go", "--reply", "Done", "--workspace", "seed")
    Path("scenarios/acp/build/session.v4.jsonl").write_text("{}\n")
    cli.run("check")
    assert Path(".snapshot/report.json").exists()

    output_of("git", "init")
    output_of("git", "add", ".")
    output_of("git", "checkout-index", "--all", "--prefix=clone/")

    found = tree()
    evidence = [path for path, data in found.items() if data and path.is_relative_to("scenarios/acp")]
    assert len(evidence) == 5
    assert [found.get("clone" / path) for path in evidence] == [found[path] for path in evidence]
    assert Path("clone/scenarios/.schemas/suite.schema.json").exists()
    assert not Path("clone/.snapshot").exists()


def test_a_server_goes_to_four_agents_with_a_scenario_that_calls_no_tool(cli):
    Path("server.js").touch()

    assert cli.ok("init", "--server", "LOG=1 node server.js").endswith("snapshot refresh --only acp/tools\n")
    cli.ok(
        "new", "pair", "--prompt", "Hi", "--reply", "Hi", "--composition", "codex", "--composition", "gemini"
    )

    suite = discover.load_suite(Path("scenarios"))
    tools = [f"acp/tools@{name}" for name in ("claude", "codex", "gemini", "opencode")]
    assert list(suite.scenarios) == ["acp/pair@codex", "acp/pair@gemini", *tools]
    for one in suite.scenarios.values():
        server = one.composition.mcp_servers["my-server"]
        assert (server.command, server.env) == (("node", "{{suite}}/../server.js"), {"LOG": "1"})
        assert (one.composition.evidence, one.composition.allow.read) == ("extension", ("..",))
        assert one.manifest.answers == "allow"
    assert "tool:" not in Path("scenarios/acp/tools/script.yml").read_text()
    assert "header" not in Path("scenarios/acp/tools/snapshot.yml").read_text()


@pytest.mark.parametrize(
    ("typed", "spec", "command"),
    [
        ("npx -y @made/up stdio", "@made/up@1.2.3", ("its-program", "stdio")),
        ("npx -p made-up@1 other", "made-up@1.2.3", ("other",)),
        ("uvx made-up --quiet", "made-up==4.5", ("made-up", "--quiet")),
        ("uvx --from made-up[cli]==2.0 other", "made-up[cli]==2.0", ("other",)),
    ],
)
def test_a_package_that_a_runner_would_fetch_is_pinned(cli, monkeypatch, typed, spec, command):
    listing = {
        "npm": '{"version": "1.2.3", "bin": {"its-program": "a.js"}}',
        "pip": "Available versions: 5.0rc1, 4.5, 2.0",
    }
    monkeypatch.setattr(registry, "_ask", lambda _, one: listing[one.tool])
    monkeypatch.setattr(registry.install, "npm", lambda: "npm")

    cli.ok("init", "--server", typed, "--preset", "pi")

    server = (
        discover.load_suite(Path("scenarios"))
        .scenarios["headless/tools"]
        .composition.mcp_servers["my-server"]
    )
    assert (server.install.spec, server.command) == (spec, command)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--server", "npx github:made/up"], "a run has no network to fetch from"),
        (["--server", "node a.js | tee log"], "--server holds '|'"),
        (["--server", "node a.js", "--command", "agent"], "--command takes one --preset at most"),
        (["--server", "node a.js", "--preset", "pi", "--preset", "cline"], "no profile in common"),
    ],
)
def test_a_server_that_cannot_be_set_up_writes_nothing(cli, words, said):
    assert said in cli.refused("init", *words)


def test_with_several_presets_a_scenario_is_in_one_class_in_all_of_them(cli):
    cli.ok("init", "--preset", "dsh", "--preset", "gemini")
    cli.ok("new", "first", "--prompt", "Hi", "--reply", "Hi", "--composition", "dsh")
    cli.ok("new", "both", "--prompt", "Hi", "--reply", "Hi")

    pins = {key: one.pin.key for key, one in discover.load_suite(Path("scenarios")).scenarios.items()}

    assert pins == {key: key for key in ("acp/both@dsh", "acp/both@gemini", "acp/first")}


@pytest.mark.parametrize(
    ("preset", "manifest", "plugins"),
    [
        ("claude", ".claude-plugin/plugin.json", ["mine"]),
        ("gemini", "gemini-extension.json", ["mine"]),
        ("gemini", ".claude-plugin/plugin.json", []),
        ("dsh", "gemini-extension.json", []),
    ],
)
def test_in_a_plugins_folder_the_suite_installs_it_if_the_agent_can(cli, preset, manifest, plugins):
    Path(manifest).parent.mkdir(exist_ok=True)
    Path(manifest).write_text('{"name": "mine"}')

    cli.ok("init", "--preset", preset, "--suite", "tests/agent")

    assert [one.name for one in composition("tests/agent").plugins] == plugins
    assert composition("tests/agent").stores_all == (not plugins)


def test_refresh_renews_stale_schemas_and_follows_no_link(played):
    played.tell("one", "[prompt: Hi., Hello.]")
    played.run("init").passed()
    folder, outside = played.suite / ".schemas", played.folder / "outside"
    stale, windows, linked = (folder / f"{name}.schema.json" for name in ("suite", "script", "expect"))
    current, with_crlf = stale.read_bytes(), windows.read_bytes().replace(b"\n", b"\r\n")
    stale.write_text("{}")
    windows.write_bytes(with_crlf)
    outside.write_text("mine")
    linked.unlink()
    linked.symlink_to(outside)

    played.run("refresh").passed()

    assert (stale.read_bytes(), windows.read_bytes(), linked.read_text()) == (current, with_crlf, "mine")


@pytest.mark.parametrize(("flags", "explores"), [(["--preset", "dsh"], True), (["--server", "sh"], False)])
def test_the_workflow_explores_an_agent_but_not_the_agents_of_an_extension(cli, flags, explores):
    Path(".git").mkdir()

    said = cli.ok("init", *flags, "--workflow", "--source", "vendor/a.whl")

    jobs = yaml.safe_load(Path(".github/workflows/snapshot.yml").read_bytes())["jobs"]
    assert list(jobs) == ["replay", "report", *["explore"] * explores]
    assert "note: the workflow needs the wheel at vendor/a.whl" in said
