"""The tasks. Each imports what it needs when it runs, so that `--help` and completion stay quick."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from snapshot import api
from snapshot.base import jsonio
from snapshot.base.errors import UsageError
from snapshot.cli import shell_completion
from snapshot.cli.command import command
from snapshot.commands.scaffold.flags import InitFlags, NewFlags
from snapshot.planning import flags, options
from snapshot.planning.flags import UNLISTED, Flag
from snapshot.planning.options import FLAGS, Options
from snapshot.report import console
from snapshot.report.model import Report, RunStatus
from snapshot.report.progress import Progress
from snapshot.suite.scenario import Mode


def _flags(keywords: type, **helps: str) -> list[Flag]:
    """Those of a function of the API. `helps` is for one that means something else in this task."""
    taken = (flag for name, flag in FLAGS.items() if name in keywords.__annotations__)
    return [flag._replace(help=helps.get(flag.parameter, flag.help)) for flag in taken]


def _run(function: Callable[..., Report], given: dict[str, Any]) -> RunStatus:
    try:
        with closing(Progress(stores=function in (api.record, api.refresh))) as progress:
            found = function(**given, observer=progress)
    except api.Interrupted as interrupted:
        found = interrupted.report
    return _announce(found, given)


def _announce(found: Report, given: dict[str, Any]) -> RunStatus:
    from snapshot.report import publish

    publish.announce(found, None if found.mode is Mode.ACCEPT else Path(given.get("out", Options.out)))
    return found.status


def _say(lines: Iterable[str]) -> None:
    console.say(row for line in lines for row in console.block(line))


def _require_utf8(*values: object) -> None:
    """Python keeps an argument's stray bytes as surrogates, which no file of a suite may hold."""
    for text in jsonio.strings(list(values)):
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise UsageError(f"{text!r} is not UTF-8", "Check the encoding of your terminal or script.")


@command(*flags.declared(InitFlags).values(), FLAGS["suite"])
def init(suite: str = Options.suite, **given: Any) -> None:
    """Start a suite.

    Writes suite.yml, git's attributes and ignores, and schemas for editors. In a plugin's folder, the suite
    installs that plugin. With --server, it gets a scenario that shows what each agent's model is told of the
    server's tools. It never overwrites: in an existing suite, leave out --preset, --command and --server to
    add what is missing.
    """
    from snapshot.commands.scaffold import suite as starting

    _require_utf8(suite, given)
    _say(starting.init(InitFlags(Path(suite), **flags.read(InitFlags, given))))


@command(*flags.declared(NewFlags).values(), FLAGS["suite"])
def new(suite: str = Options.suite, **given: Any) -> None:
    """Add a scenario.

    With --script, --reply or --from-session it is authored, and `snapshot refresh` writes its
    evidence with no key. Without, it is live, and `snapshot record` asks a real model. A script reads:

      - prompt: Write a note.
      - tool: write_file
        arguments: {path: notes.txt, content: Hello}
        answer: allow_once
      - text: I wrote it.
      - prompt: Now delete it.
      - error: {code: AUTH, message: The key was revoked.}
    """
    from snapshot.commands.scaffold import scenario

    _require_utf8(suite, given)
    _say(scenario.new(NewFlags(Path(suite), **flags.read(NewFlags, given))))


@command(
    FLAGS["suite"],
    FLAGS["only"],
    Flag("plain", "", "Write each reply in one piece, and not as it was streamed. Refresh afterwards."),
)
def script(suite: str = Options.suite, only: Sequence[str] = (), plain: bool = False) -> None:
    """Convert authored scenarios to script.yml.

    The script takes the place of input.json and replay.override.json, and serves the same replies. The
    command says if a refresh must follow. To convert a live recording, first mark it `recording: authored`.
    """
    from snapshot.commands.scaffold import conversion

    _say(conversion.convert(Path(suite), only, plain, lambda text: _say([text])))


@command(
    *_flags(options.ReplayKeywords),
    Flag("watch", "", "Keep the agents running, and replay what each saved file affects, until Ctrl-C."),
)
def replay(watch: bool = False, **given: Any) -> RunStatus:
    """Run the agent against the recorded model, and compare with the evidence.

    Needs no key, and writes only under --out.
    """
    if watch:
        from snapshot.commands import watch_mode

        watch_mode.watch(Options.of(Mode.REPLAY, **given))
    return _run(api.replay, given)


@command(*_flags(options.RecordKeywords, shard=UNLISTED, fresh=UNLISTED))
def record(**given: Any) -> RunStatus:
    """Record the live scenarios from a real model.

    Needs the provider's key. A recording is stored only if it replays and holds no secret.
    """
    return _run(api.record, given)


@command(*_flags(options.RefreshKeywords, shard=UNLISTED))
def refresh(**given: Any) -> RunStatus:
    """Run the agent against the recorded model, and rewrite the evidence.

    Needs no key. An existing workspace.expected/ is compared, and rewritten only if the tool calls in
    script.yml have been edited; accept changes it too.
    """
    return _run(api.refresh, given)


@command(*_flags(options.StressKeywords))
def stress(**given: Any) -> RunStatus:
    """Repeat scenarios under varied timing and surroundings, and name what is unstable.

    Prints the suite.yml lines that would settle each varying value, and what each hides. Without --fix, it
    writes only under --out.
    """
    return _run(api.stress, given)


@command(
    *_flags(
        options.ExploreKeywords,
        composition="Explore only this agent of suite.yml. Default: each.",
        only="Vary this scenario of yours, or select a built-in story or a variant. Repeats.",
        jobs="Worker processes. Default: four more than the usable cores.",
    )
)
def explore(**given: Any) -> RunStatus:
    """Find an agent's bugs with no test written.

    Tells the agent a few short stories, and varies each at every point: the provider fails, the model errs,
    the user cancels, the process is killed, the files are odd. Needs no key, and writes only under --out,
    where each finding gets a small scenario that shows it.
    """
    return _run(api.explore, given)


@command(*_flags(options.UpgradeKeywords))
def upgrade(**given: Any) -> RunStatus:
    """Replay the suite on another release of its agent, and say what changed.

    Exits 0 if only wording did. Writes nothing to the suite, and ends with the line to put in suite.yml.
    """
    return _run(api.upgrade, given)


@command(*_flags(options.CheckKeywords))
def check(**given: Any) -> RunStatus:
    """Make every check that needs no run, and no agent.

    Reports all faults at once, such as a misspelt key, or evidence that is missing or older than its script.
    """
    return _run(api.check, given)


@command(
    *(FLAGS[name] for name in ("suite", "out", "only", "platform", "shard", "last_failed")),
    Flag("json", "", "Print JSON, with each scenario's profile, composition, platform, class and pin."),
)
def list_(json: bool = False, **given: Any) -> None:
    """Print the keys of the selected scenarios."""
    from snapshot.commands import inspection

    rows = inspection.listing(Options.of(Mode.REPLAY, **given))
    if json:
        console.write(jsonio.pretty(rows))
    else:
        _say(row["key"] for row in rows)


@command(*_flags(options.AcceptKeywords))
def accept(**given: Any) -> RunStatus:
    """Store the last run's actual output as the new evidence.

    Takes the scenarios that failed by differing, workspace.expected/ included. If causes are chosen, it
    stores only the files in which every difference is accepted. With nothing else to take, it stores any
    finished recording that is waiting, which runs that scenario's agent.
    """
    return _run(api.accept, given)


@command(*_flags(options.ReportKeywords, suite="Also fail if no part ran some scenario of this suite."))
def report(**given: Any) -> RunStatus:
    """Merge the output folders of shards and platforms into one report.

    Fails if a shard or a result is missing, repeated, cut short or from another run. Every part must come
    from this version of agent-snapshot.
    """
    return _announce(api.report(**given), given)


@command(
    Flag(
        "path",
        "PATH",
        "A scenario's folder, a run's under actual/, a log or an events.jsonl.",
        positional=True,
    )
)
def show(path: str) -> None:
    """Print a scenario or an events.jsonl as a conversation."""
    from snapshot.report import conversation

    conversation.show(Path(path))


@command(
    Flag("shell", "SHELL", "bash, zsh or fish.", positional=True, choices=lambda: shell_completion.SHELLS)
)
def completion(shell: str) -> None:
    """Print a script that completes tasks, flags and scenario keys.

    Load it from your shell's start-up file:

      bash   eval "$(snapshot completion bash)"
      zsh    eval "$(snapshot completion zsh)"     (after compinit)
      fish   snapshot completion fish | source
    """
    console.write(shell_completion.script(shell))


TASKS = (
    *(explore, init, new, refresh, record, replay, accept, upgrade, stress),
    *(check, list_, show, report, script, completion),
)
