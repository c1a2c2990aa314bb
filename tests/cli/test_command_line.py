import shutil
from pathlib import Path

import pytest

from snapshot import __version__
from snapshot.cli import registry
from tests.cli.shell import output_of


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "no task was given"),
        ("repaly", "Did you mean replay?"),
        ("replay --job 2", "Did you mean --jobs?"),
        ("replay --dry", "unknown flag '--dry'"),
        ("--dry replay", "a task must come before --dry"),
        ("replay -e", "unknown flag '-e'"),
        ("--list", "a task must come before --list"),
        ("replay -- x", "unknown flag '--'"),
        ("replay --only", "--only needs a value"),
        ("replay --only=", "--only needs a value"),
        ("replay --only --strict", "write --only=--strict"),
        ("replay --strict=no", "--strict takes no value"),
        ("replay --jobs 1 --jobs 2", "--jobs is given twice"),
        ("replay check", "one task a call"),
        ("replay hello", "write --only hello"),
        ("--version replay", "does not take 'replay'"),
        ("--help nothing", "unknown task 'nothing'"),
        ("show", "show needs PATH"),
        ("new a --prompt Say hi", "quotes"),
        ("replay --jobs auto", "--jobs must be"),
        ("replay --jobs 0", "--jobs must be"),
        ("replay --jobs -1", "--jobs must be"),
        ("replay --timeout nan", "--timeout must be"),
        ("replay --shard 3/2", "--shard must be"),
        ("replay --platform mac", "--platform must be"),
        ("completion csh", "bash, zsh or fish"),
    ],
)
def test_a_faulty_command_line_exits_2_and_does_nothing(cli, line, message):
    assert message in cli.refused(*line.split())


def test_version(cli):
    assert cli.ok("--version") == f"snapshot {__version__}\n"


@pytest.mark.parametrize("task", registry.TASKS, ids=lambda task: task.name)
def test_help_describes_each_task_and_flag(cli, task):
    text = cli.ok(task.name, "--help")

    assert text == cli.ok("--help", task.name)
    assert task.summary.endswith(".")
    assert f"\n  {task.name} " in cli.ok("-h")
    assert all(f"\n  {flag.value if flag.positional else flag.name} " in text for flag in task.flags)
    assert max(map(len, text.splitlines())) <= 110


CASES = {
    "re": "replay record refresh report",
    "replay --f": "--fresh --fail-fast",
    "init --preset ds": "dsh dsh-0.1",
    "init --preset = ds": "dsh dsh-0.1",
    "new a --profile ": "headless sdk acp web",
    "new a --prompt ": "",
    "completion f": "fish",
    "replay --suite o": "other",
    "new a --replies o": "one.yml other",
    "replay --only ": "acp/hello",
    "replay --suite other --only acp/e": "acp/elsewhere",
}


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_tasks_flags_choices_paths_and_keys(cli):
    for suite, name in (("scenarios", "hello"), ("other", "elsewhere")):
        cli.ok("init", "--suite", suite, "--preset", "dsh")
        cli.ok("new", name, "--suite", suite, "--prompt", "Hi")
    Path("one.yml").touch()
    script = [cli.ok("completion", "bash"), "complete -p snapshot >/dev/null || exit 1"]
    for line in CASES:
        words = " ".join(f"'{word}'" for word in line.split(" "))
        script += (
            f"COMP_WORDS=(snapshot {words}); COMP_CWORD={line.count(' ') + 1}; _snapshot",
            'echo "${COMPREPLY[*]}"',
        )

    offered = output_of("bash", "-c", "\n".join(script)).splitlines()

    assert [set(row.split()) for row in offered] == [set(row.split()) for row in CASES.values()]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_every_task_and_flag(cli, shell):
    script = cli.ok("completion", shell)

    for task in registry.TASKS:
        assert task.name in script
        assert all(flag.name[2:] in script for flag in task.flags if not flag.positional)
    if shutil.which(shell):
        output_of(shell, "-n", "-c", script)
