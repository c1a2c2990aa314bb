import shutil
import sys
import tomllib

import pytest

from snapshot import api
from snapshot.planning import selection
from tests.support.project import ROOT, Project, say
from tests.support.project import call as tool
from tests.support.shell import call

PLUGIN = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"]
HELLO = "scenarios/suite.yml::acp/hello"


def refresh(project):
    assert api.refresh(suite=project.suite, out=project.out, jobs=1).status == "passed"


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("plugin"))
    project.add("hello", [say("Hi")], files={"workspace/test_seed.py": "def test_seed(): assert False"})
    project.add("untidy", [tool("shell", command="echo a > a.txt"), say("Done")])
    project.add("shell", [say("Hi")])
    refresh(project)
    project.mutate("profile: acp", "profile: acp\nplatform: pwsh", "acp/shell/snapshot.yml")
    (project.folder / "test_own.py").write_text("def test_own(): pass")
    (project.folder / "pytest.ini").touch()
    return project.folder


@pytest.fixture
def folder(refreshed, tmp_path):
    return shutil.copytree(refreshed, tmp_path / "copy")


def pytest_process(folder, line):
    """With no pwsh on PATH, and no other plugin."""
    command = [sys.executable, "-m", "pytest", "-p", *PLUGIN.values(), "-q", "-rs", *line.split()]
    return call(*command, cwd=folder, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PATH=str(folder))


@pytest.fixture
def pytest_in(capsys):
    """As `pytest_process`, but in this process, unless xdist is asked for."""

    def run(folder, line):
        if "xdist" in line:
            return pytest_process(folder, line)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            patch.setenv("PATH", str(folder))
            patch.delenv("PYTEST_ADDOPTS", raising=False)
            patch.setattr(selection, "lacking", selection.lacking.__wrapped__)  # it remembers another PATH
            patch.setattr(sys, "path", [*sys.path])
            words = ["-p", *PLUGIN.values(), "-p", "no:faulthandler", "--capture=sys", "-q", "-rs"]
            status = pytest.main([*words, *line.split()])
        for name in ("test_own", "conftest"):  # the next copy has its own
            sys.modules.pop(name, None)
        return status, capsys.readouterr().out

    return run


def test_unless_asked_it_collects_and_imports_nothing(folder):
    (folder / "test_own.py").write_text(
        "import sys\n"
        "def test_own():\n"
        "    assert {m for m in sys.modules if m.startswith('snapshot.')} == {'snapshot.pytest_plugin'}\n"
    )

    status, output = pytest_process(folder, "test_own.py scenarios/acp/untidy")

    assert (status, "1 passed" in output) == (0, True), output


def test_under_xdist_scenarios_pass_skip_and_warn_beside_other_tests(folder):
    status, output = pytest_process(folder, "--snapshot-suite scenarios -p xdist.plugin -n 2")

    assert status == 0, output
    assert "3 passed, 1 skipped, 1 warning" in output
    assert "acp/shell: needs PowerShell" in output
    assert "ScenarioWarning: untidy: a changed workspace requires workspace.final" in output


def test_a_failure_reads_as_the_commands_and_its_accept_line_works(folder, pytest_in, cli, monkeypatch):
    agent = folder / "scenarios/agent.py"
    agent.write_text(agent.read_text().replace("careful", "hasty"))

    status, output = pytest_in(folder, "--snapshot-suite scenarios -k hello")

    assert (status, "1 failed, 3 deselected" in output) == (1, True), output
    assert "hasty" in output
    assert "Traceback" not in output
    accept = next(row for row in output.splitlines() if row.startswith("  accept:"))
    program, *words = accept.split()[1:]
    assert program == "snapshot"
    monkeypatch.chdir(folder)
    cli.ok(*words)
    assert "hasty" in (folder / "scenarios/acp/hello/system-prompt.expected.md").read_text()


def test_strict_fails_a_warning_and_the_guards_cover_a_skipped_scenario(folder, pytest_in):
    (folder / "scenarios/acp/shell/stdout.expected.jsonl").unlink()

    status, output = pytest_in(folder, "--snapshot-suite scenarios --snapshot-strict -k not(hello)")

    assert (status, "2 failed, 1 passed" in output) == (1, True), output
    assert "stdout.expected.jsonl is missing" in output


def test_a_fault_of_the_whole_suite_fails_whatever_is_selected(folder, pytest_in):
    (folder / "scenarios/acp/untidy/snapshot.yml").unlink()

    status, output = pytest_in(folder, f"--snapshot-suite scenarios {HELLO}")

    assert (status, "1 failed" in output, "acp/untidy" in output) == (1, True, True), output


def test_a_suite_that_cannot_load_is_a_collection_error(folder, pytest_in):
    status, output = pytest_in(folder, "--snapshot-suite none")

    assert (status, "none: no such suite folder" in output) == (2, True), output


def test_the_ini_option_gives_way_to_paths_and_the_flag_does_not(folder, pytest_in):
    def collected(line):
        status, output = pytest_in(folder, f"--collect-only {line}")
        assert status == 0, output
        return sorted(row for row in output.splitlines() if "::" in row)

    (folder / "pytest.ini").write_text("[pytest]\nsnapshot_suites = scenarios\ntestpaths = test_own.py\n")
    everything = [
        HELLO,
        HELLO.replace("hello", "shell"),
        HELLO.replace("hello", "untidy"),
        "test_own.py::test_own",
    ]

    assert collected("") == everything
    assert collected("test_own.py") == everything[-1:]
    assert collected("test_own.py --snapshot-suite scenarios") == everything
    assert collected("--snapshot-suite scenarios . -m agent_snapshot") == everything[:-1]


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    """Three scenarios on an agent that may be kept, and that counts its starts."""
    project = Project(tmp_path_factory.mktemp("counting"), reuse=True)
    starts = "os.path.dirname(__file__) + '/../starts'"
    project.mutate("def serve():\n", f"def serve():\n    open({starts}, 'ab', 0).write(b'x')\n")
    for name in "abc":
        project.add(name, [say("Hi")])
    refresh(project)
    return project.suite


@pytest.fixture
def sharing(counting, project):
    shutil.copytree(counting, project.suite, dirs_exist_ok=True)
    (project.folder / "pytest.ini").touch()
    return project


@pytest.mark.parametrize(("flags", "starts"), [("", 1), ("-p xdist.plugin -n 2", 1), ("--snapshot-fresh", 3)])
def test_items_share_an_agent(sharing, pytest_in, flags, starts):
    status, output = pytest_in(sharing.folder, f"--snapshot-suite scenarios {flags}")

    assert (status, "3 passed" in output) == (0, True), output
    assert len((sharing.folder / "starts").read_bytes()) == starts


@pytest.mark.parametrize("flags", ["", "-p xdist.plugin -n 2"])
def test_a_fault_that_shows_only_as_the_kept_agent_ends_fails_its_items(sharing, pytest_in, flags):
    assert pytest_in(sharing.folder, f"--snapshot-suite scenarios {flags}")[0] == 0
    sharing.mutate("    os._exit(0)", "    os._exit(3)")

    status, output = pytest_in(sharing.folder, f"--snapshot-suite scenarios {flags}")

    assert (status, "3 failed" in output) == (1, True), output


def test_an_item_that_is_run_twice_really_runs_twice(sharing, pytest_in):
    (sharing.folder / "conftest.py").write_text("def pytest_runtest_call(item):\n    item.runtest()\n")

    status, output = pytest_in(sharing.folder, "--snapshot-suite scenarios -k acp/b")

    assert (status, len((sharing.folder / "starts").read_bytes())) == (0, 2), output
