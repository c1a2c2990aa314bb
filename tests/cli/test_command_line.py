import shutil

import pytest

from snapshot import __version__
from snapshot.cli.tasks import TASKS
from tests.support.shell import output_of


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Missing command"),
        ("repaly", "Did you mean 'replay'?"),
        ("replay --job 2", "'--jobs'"),
        ("replay --dry", "No such option '--dry'"),
        ("--dry replay", "No such option '--dry'"),
        ("replay -e", "No such option '-e'"),
        ("--list", "No such option '--list'"),
        ("replay -- x", "does not take 'x'"),
        ("replay --only", "'--only' requires an argument"),
        ("replay --only=", "--only needs a value"),
        ("replay --only --strict", "write --only=--strict"),
        ("replay --out --strict", "write --out=--strict"),
        ("refresh --shard 1/2", "refresh refuses --shard"),
        ("replay --strict=no", "'--strict' does not take a value"),
        ("replay --jobs 1 --jobs 2", "--jobs is given twice"),
        ("replay check", "one task a call"),
        ("replay hello", "write --only hello"),
        ("--version replay", "does not take 'replay'"),
        ("--help nothing", "No such command 'nothing'"),
        ("show", "Missing argument 'PATH'"),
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


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_help_describes_each_task_and_flag(cli, task):
    text = cli.ok(task.name, "--help")

    assert text == cli.ok("--help", task.name)
    assert task.description.partition("\n")[0].endswith(".")
    assert f"\n  {task.name} " in cli.ok("-h")
    shown = [one for one in task.flags if f"\n  {f'{one.value}:' if one.positional else one.name} " in text]
    assert shown == [one for one in task.flags if one.help]
    assert max(map(len, text.splitlines())) <= 110


CASES = {
    "re": "replay record refresh report",
    "replay --f": "--fresh --fail-fast",
    "init --preset ds": "dsh dsh-0.1",
    "new a --profile ": "headless sdk acp web",
    "new a --prompt ": "",
    "completion f": "fish",
    "replay --only ": "acp/hello",
    "replay --suite other --only acp/e": "acp/elsewhere",
}


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_tasks_flags_choices_and_keys(cli):
    for suite, name in (("scenarios", "hello"), ("other", "elsewhere")):
        cli.ok("init", "--suite", suite, "--preset", "dsh")
        cli.ok("new", name, "--suite", suite, "--prompt", "Hi")
    script = [cli.ok("completion", "bash"), "complete -p snapshot >/dev/null || exit 1"]
    for line in CASES:
        words = " ".join(f"'{word}'" for word in line.split(" "))
        script += (
            f"COMPREPLY=(); COMP_WORDS=(snapshot {words}); COMP_CWORD={line.count(' ') + 1}",
            "_snapshot_completion snapshot",
            'echo "${COMPREPLY[*]}"',
        )

    offered = output_of("bash", "-c", "\n".join(script)).splitlines()

    assert [set(row.split()) for row in offered] == [set(row.split()) for row in CASES.values()]


@pytest.mark.parametrize(("line", "kind"), [("replay --suite o", "dir"), ("new a --script o", "file")])
def test_paths_are_left_to_the_shell(line, kind):
    asked = {"_SNAPSHOT_COMPLETE": "bash_complete", "COMP_WORDS": f"snapshot {line}"}

    assert output_of("snapshot", **asked, COMP_CWORD=str(line.count(" ") + 1)) == f"{kind},o\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_ask_the_command(cli, shell):
    script = cli.ok("completion", shell)

    assert f"_SNAPSHOT_COMPLETE={shell}_complete" in script
    if shutil.which(shell):
        output_of(shell, "-n", "-c", script)
