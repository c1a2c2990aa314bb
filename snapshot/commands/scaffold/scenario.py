"""`new`: one more scenario, ready to record or to refresh."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from snapshot.base import files, jsonio, limits, yamlio
from snapshot.base.errors import UsageError
from snapshot.base.shapes import choice, listed
from snapshot.commands.scaffold import new_files, seed_files
from snapshot.commands.scaffold.flags import NewFlags
from snapshot.commands.scaffold.suite import command, schema_comment, schema_path
from snapshot.evidence import guards, leaks
from snapshot.formats import names
from snapshot.formats.tokens import escape
from snapshot.planning.flags import fitting
from snapshot.suite import discover, profiles, steps, story, workspace
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import GIT, Scenario, Suite


def new(request: NewFlags) -> list[str]:
    """Returns what to tell the user. On any error the suite is as it was."""
    suite = discover.load_suite(request.root)
    if not request.profile:
        chosen = suite.compositions.get(request.composition)
        request = replace(request, profile=next(iter(chosen.profiles if chosen else ()), profiles.DEFAULT))
    _check_flags(request, suite)
    if not request.script:
        _check_turns(request)
    contents, folder = dict(_contents(request, suite)), request.root / request.key
    if os.path.lexists(folder):
        raise UsageError(f"{folder} already exists, and new never overwrites", "Choose another name.")
    source, seed = Path(request.workspace), folder / workspace.SEED
    entries, left_out = seed_files.taken(source, seed) if request.workspace else ([], [])
    places = [(name, data.decode()) for name, data in contents.items()]
    leaks.refuse([*places, *leaks.in_workspace(entries)], suite.compositions[request.composition])
    with new_files.Creation() as creation:
        creation.folder(folder)
        notes = [*seed_files.write(source, seed, entries), *left_out] if request.workspace else []
        for name, data in contents.items():
            creation.file(folder / name, data)
        scenario = _loaded(request)
    wrote = [f"wrote {folder / name}" for name in contents]
    notes += _repository_note(request, scenario)
    return [*wrote, *notes, *_pin_note(scenario), f"next: {_next_command(request, scenario, suite)}"]


def _check_flags(request: NewFlags, suite: Suite) -> None:
    fitting(choice(list(suite.compositions)))("--composition", request.composition)
    if request.script and (request.prompt or request.reply or request.answer):
        raise UsageError("--script takes no --prompt, --reply or --answer", "Put them in the file.")
    if request.reply and request.answer:
        hint = "Write the call and its `answer` in a file, and pass that to --script."
        raise UsageError("--answer is for a tool call, and --reply makes none", hint)
    if request.answer and not request.rules.has_steps:
        raise UsageError("--answer needs --profile acp", "Only an ACP agent asks its client for permission.")


def _check_turns(request: NewFlags) -> None:
    prompts = request.prompt
    if not prompts:
        raise UsageError("new needs --prompt TEXT", "It is what the user asks the agent.")
    if request.reply and len(request.reply) != len(prompts):
        raise UsageError("each --prompt needs one --reply", "For tool calls, use --script FILE.")
    if prompts[1:] and request.rules.takes_task:
        raise UsageError(
            f"a {request.profile} scenario has one prompt", "For several turns, use --profile acp."
        )
    if prompts[1:] and not request.rules.has_steps and not request.authored:
        hint = "Give the replies too, or use --profile acp."
        raise UsageError(f"a live {request.profile} scenario starts with one prompt", hint)


def _contents(request: NewFlags, suite: Suite) -> Iterator[tuple[str, bytes]]:
    schema = partial(schema_path, suite.root, request.key)
    composition = suite.compositions[request.composition]
    peers = [s for s in suite.scenarios.values() if s.composition.name == composition.name]
    header_class = request.class_ or _usual_class(request, composition, peers)
    if request.script:
        yield names.SCRIPT, _script(request, suite)
    elif request.reply:
        turns = zip(request.prompt, request.reply, strict=True)
        told = new_files.entries([one for text, reply in turns for one in ({"prompt": escape(text)}, reply)])
        yield names.SCRIPT, (schema_comment(suite.root, request.key, "script") + told).encode()
    elif request.rules.has_steps:
        prompts = ({"op": "prompt", "text": text} for text in request.prompt)
        script = [{"op": "initialize"}, {"op": "newSession"}, *prompts]
        yield steps.INPUT_FILE, _input(script, request.answer, schema("input"))
    # Last, so that the folder is a scenario only once it is whole.
    manifest = new_files.render(
        MANIFEST_FILE,
        request=request,
        schema=schema("snapshot"),
        header_class=header_class,
        pin=all(peer.manifest.header_class != header_class for peer in peers),
        workspace=["final: true"] + [f"setup: {GIT}"] * request.in_repository,
        task="" if request.authored or request.rules.has_steps else request.prompt[0],
    )
    yield MANIFEST_FILE, manifest


def _script(request: NewFlags, suite: Suite) -> bytes:
    """The author's own text, with its comments."""
    text = files.read_text(Path(request.script), request.script, limits.CONFIG_BYTES)
    story.parse(yamlio.parse(text, request.script), request.rules)
    comment = "" if "yaml-language-server" in text else schema_comment(suite.root, request.key, "script")
    return (comment + text).encode()


def _usual_class(request: NewFlags, composition: Composition, peers: list[Scenario]) -> str:
    """The commonest among its like. An agent's prompt depends on how it is started, and on any repository."""
    profile, taken = request.profile, {peer.manifest.header_class for peer in peers}
    started_alike = [peer for peer in peers if peer.profile.name == profile and not peer.manifest.lenient]
    if not started_alike and not composition.args.get(profiles.DEFAULT):
        started_alike = [peer for peer in peers if peer.manifest.header_class == "default"]
    if alike := [
        one.manifest.header_class for one in started_alike if one.has_repository == request.in_repository
    ]:
        return max(alike, key=lambda name: (name == "default", alike.count(name)))
    place = GIT if request.in_repository else "no-git"
    choices = "default", place if started_alike else profile
    return next((name for name in choices if name not in taken), f"{profile}-{place}")


def _input(script: list[dict[str, str]], answers: Sequence[str], schema: str) -> bytes:
    """One step a line, as people write it."""

    def rows(values: list[dict[str, str]]) -> str:
        pairs = (", ".join(f'"{k}": {jsonio.dumps(v)}' for k, v in value.items()) for value in values)
        return "[\n" + ",\n".join(f"    {{{text}}}" for text in pairs) + "\n  ]"

    members = {
        "$schema": schema and jsonio.dumps(schema),
        "steps": rows(script),
        "permissionAnswers": answers and rows([{"kind": kind} for kind in answers]),
    }
    return ("{\n" + ",\n".join(f'  "{k}": {v}' for k, v in members.items() if v) + "\n}\n").encode()


def _loaded(request: NewFlags) -> Scenario:
    """The new scenario, once it has passed the checks that its first run will make."""
    try:
        suite = discover.load_suite(request.root)
        if request.key not in suite.scenarios:
            raise UsageError("no scenario is looked for in a folder of that name, or behind a link")
        scenario, mode = suite.scenarios[request.key], request.mode
        if faults := guards.check_inputs(suite, scenario, Tree(suite.root), mode):
            raise UsageError(listed(faults))
    except UsageError as error:
        raise UsageError(f"{request.key} was not made: {error.message}", error.hint) from None
    return scenario


def _repository_note(request: NewFlags, scenario: Scenario) -> list[str]:
    if not request.in_repository:
        return []
    makes = (
        "makes a new one, with these files as its one commit"
        if scenario.has_repository
        else "runs your setup"
    )
    return [
        f"note: {request.workspace} is a git repository. Its history is left out; "
        f"`workspace.setup: git` {makes}"
    ]


def _pin_note(scenario: Scenario) -> list[str]:
    return [f"note: it pins the header class {scenario.manifest.header_class}"] * scenario.is_pin


def _next_command(request: NewFlags, scenario: Scenario, suite: Suite) -> str:
    mode, pin = request.mode, scenario.pin
    if scenario.is_pin or (scenario.root / pin.prompt_owner / names.prompt_sidecar()).exists():
        return command(request.root, mode, "--only", scenario.key)
    # The pin has never run, and nothing in its class can be stored before it has.
    live = suite.scenarios[pin.key].manifest.recording == "live"
    first = command(request.root, "record" if live else "refresh", "--only", pin.key)
    return f"{first} && {command(request.root, mode, '--only', scenario.key)}"
