"""The tasks that start a suite and add to it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from invoke.context import Context

from snapshot.base.errors import UsageError
from snapshot.cli.command import Command, command
from snapshot.run.options import Options


def _say(lines: Iterable[str]) -> None:
    from snapshot.report import console

    console.say(row for line in lines for row in console.block(line))


def _require_utf8(flags: dict[str, object]) -> None:
    """Python keeps an argument's stray bytes as surrogates, which no file of a suite may hold."""
    for value in flags.values():
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and any("\ud800" <= character <= "\udfff" for character in text):
                raise UsageError(f"{text!r} is not UTF-8", "Check the encoding of your terminal or script.")


@command(
    own_help={
        "preset": ("PRESET", "A built-in agent, such as dsh."),
        "command": (
            "TEXT",
            "What starts your agent, as typed in this folder. With a preset, your own build.",
        ),
        "noxfile": ("", "Also write noxfile.py."),
        "workflow": ("", "Also write a GitHub Actions workflow."),
        "source": ("URL", "The git URL or wheel that the workflow installs agent-snapshot from."),
    }
)
def init(
    c: Context,
    preset: str = "",
    command: str = "",
    suite: str = "",
    noxfile: bool = False,
    workflow: bool = False,
    source: str = "",
) -> None:
    """Start a suite.

    Writes suite.yml, git's attributes and ignores, and schemas for editors. It never overwrites: in an
    existing suite, leave out --preset and --command to add what is missing.
    """
    _require_utf8(locals())
    if source and not workflow:
        raise UsageError("--source needs --workflow", "Only the workflow installs agent-snapshot.")
    from snapshot.scaffold import suite as starting

    root = Path(suite or Options.suite)
    _say(starting.init(starting.InitFlags(root, preset, command, noxfile, workflow, source)))
    if preset or command:
        _say(["next: " + starting.command(root, "new", "hello", "--prompt", "Say hi", "--reply", "Hi")])


@command(
    own_help={
        "name": ("NAME", "The scenario's name, in lower-kebab-case."),
        "prompt": ("TEXT", "What the user asks. Repeats, for more turns."),
        "reply": ("TEXT", "What the model answers. Give one for each --prompt."),
        "replies": ("FILE", "A YAML list of replies, which may call tools."),
        "profile": ("PROFILE", "How the agent is driven: acp (the default), headless, sdk or web."),
        "composition": ("NAME", "The agent's entry in suite.yml. Default: default."),
        "class_": ("NAME", "The header class. The first scenario of a class becomes its pin."),
        "prompt_source": ("KEY", "For a new class: the pin whose system prompt it shares."),
        "tools_source": ("KEY", "For a new class: the pin whose tools it shares."),
        "workspace": ("DIR", "Copy this folder's files as those that the agent starts with."),
        "final": ("", "Compare the files that the agent leaves."),
        "permission": ("MODE", "Start with read-only, workspace-write or danger-full-access."),
        "answer": ("KIND", "Answer a permission request, as with allow_once or reject_once. Repeats."),
        "platform": ("NAME", "The host that it needs: posix or pwsh."),
    }
)
def new(
    c: Context,
    name: str,
    prompt: Sequence[str] = (),
    reply: Sequence[str] = (),
    replies: str = "",
    suite: str = "",
    profile: str = "acp",
    composition: str = "default",
    class_: str = "",
    prompt_source: str = "",
    tools_source: str = "",
    workspace: str = "",
    final: bool = False,
    permission: str = "",
    answer: Sequence[str] = (),
    platform: str = "",
) -> None:
    """Add a scenario.

    With --reply or --replies it is authored, and `snapshot refresh` writes its evidence with no key.
    Without, it is live, and `snapshot record` asks a real model. A replies file reads:

      - tool: write_file
        arguments: {path: notes.txt, content: Hello}
      - text: I wrote it.
      - prompt: Now delete it.
      - error: {code: AUTH, message: The key was revoked.}
    """
    _require_utf8(given := dict(locals()))
    from snapshot.scaffold import scenario

    same = {flag: value for flag, value in given.items() if flag in scenario.NewFlags.__dataclass_fields__}
    _say(scenario.new(scenario.NewFlags(Path(suite or Options.suite), header_class=class_, **same)))


TASKS: tuple[Command, ...] = (init, new)
