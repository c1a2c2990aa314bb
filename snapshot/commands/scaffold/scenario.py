"""`new`: one more scenario, ready to record or to refresh."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from snapshot.base import files, jsonio, limits, yamlio
from snapshot.base.errors import UsageError
from snapshot.base.shapes import choice, listed
from snapshot.commands.scaffold import new_files, seed_files
from snapshot.commands.scaffold.flags import ALL_TURNS, NewFlags
from snapshot.commands.scaffold.new_files import command, schema_comment, schema_path
from snapshot.commands.scaffold.sessions import scenario_files
from snapshot.evidence import guards, leaks
from snapshot.formats import names
from snapshot.formats.tokens import escape
from snapshot.planning.flags import fitting
from snapshot.suite import discover, profiles, steps, story, workspace
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import GIT, Scenario, Suite

_NO_FILES = (
    "note: the agent starts with no files. --workspace names a folder or a git revision to take them from"
)


def new(request: NewFlags) -> list[str]:
    """Returns what to tell the user. On any error the suite is as it was."""
    suite = discover.load_suite(request.root)
    agents = _agents(request, suite)
    request = replace(request, profile=request.profile or _shared_profile(agents))
    _check_flags(request)
    told: list[str] = []
    if request.from_session:
        session = scenario_files.convert(
            Path(request.from_session), request.turns or ALL_TURNS, agents[0], request.rules
        )
        own = {names.SCRIPT: schema_comment(suite.root, request.key, "script") + session.script}
        own |= {names.SESSION_RESULTS: session.results} if session.results else {}
        told = session.told + [_NO_FILES] * bool(session.results and not request.workspace)
    else:
        own = dict(_story(request, suite))
    contents = {name: text.encode() for name, text in own.items()}
    # Last, so that the folder is a scenario only once it is whole.
    contents[MANIFEST_FILE], folder = _manifest(request, suite, agents), request.root / request.key
    if os.path.lexists(folder):
        raise UsageError(f"{folder} already exists, and new never overwrites", "Choose another name.")
    with seed_files.source_of(request) as source, new_files.Creation() as creation:
        entries, left_out = seed_files.taken(source, request, agents) if request.workspace else ([], [])
        places = [(name, data.decode()) for name, data in contents.items()]
        for agent in agents:
            leaks.refuse([*places, *leaks.in_workspace(entries)], agent)
        creation.folder(folder)
        notes = (
            [*seed_files.write(source, folder / workspace.SEED, entries), *left_out]
            if request.workspace
            else []
        )
        for name, data in contents.items():
            creation.file(folder / name, data)
        made = _loaded(request)
    wrote = [f"wrote {folder / name}" for name in contents]
    notes += _repository_note(request, made[0])
    return [*wrote, *notes, *_pin_note(made), *told, f"next: {_next_command(request, made, suite)}"]


def _agents(request: NewFlags, suite: Suite) -> list[Composition]:
    known = list(suite.compositions)
    if request.from_session:
        known = _of_its_agent(request, suite)
        if other := next(
            (one for one in request.composition if one in suite.compositions and one not in known), ""
        ):
            hint = f"Only its own agent has the tools that it calls, so use --composition {known[0]}."
            raise UsageError(f"{request.from_session} is no session of the agent of {other}", hint)
    given = request.composition or (["default"] if "default" in known else known)
    chosen = [
        suite.compositions[fitting(choice(known))("--composition", one)] for one in dict.fromkeys(given)
    ]
    if request.from_session and chosen[1:]:
        raise UsageError(
            "--from-session is for one composition", f"Name one, as in --composition {known[0]}."
        )
    return chosen


def _of_its_agent(request: NewFlags, suite: Suite) -> list[str]:
    dialect = scenario_files.dialect_of(Path(request.from_session))
    if found := [name for name, one in suite.compositions.items() if one.dialect is dialect]:
        return found
    raise UsageError(
        f"{request.from_session} is a session of {dialect}, which no composition of this suite runs",
        f"Add one to suite.yml, as in `{dialect}: {{preset: {dialect}, evidence: extension}}`.",
    )


def _shared_profile(agents: list[Composition]) -> str:
    offered = {one.name: one.offered_profiles for one in agents}
    if shared := [name for name in offered[agents[0].name] if all(name in one for one in offered.values())]:
        return shared[0]
    each = "; ".join(f"{agent} has {', '.join(names)}" for agent, names in offered.items())
    raise UsageError(f"these agents have no profile in common: {each}", "Name fewer of them.")


def _check_flags(request: NewFlags) -> None:
    if request.from_session and (request.script or request.prompt or request.reply or request.answer):
        hint = "Edit the script once it is written."
        raise UsageError("--from-session takes no --script, --prompt, --reply or --answer", hint)
    if request.turns and not request.from_session:
        raise UsageError("--turns needs --from-session", "It chooses among the turns of a session.")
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


def _story(request: NewFlags, suite: Suite) -> Iterator[tuple[str, str]]:
    if request.script:
        yield names.SCRIPT, _script(request, suite)
        return
    _check_turns(request)
    if request.reply:
        turns = zip(request.prompt, request.reply, strict=True)
        told = new_files.entries([one for text, reply in turns for one in ({"prompt": escape(text)}, reply)])
        yield names.SCRIPT, schema_comment(suite.root, request.key, "script") + told
    elif request.rules.has_steps:
        prompts = ({"op": "prompt", "text": text} for text in request.prompt)
        script = [{"op": "initialize"}, {"op": "newSession"}, *prompts]
        yield steps.INPUT_FILE, _input(script, request.answer, schema_path(suite.root, request.key, "input"))


def _manifest(request: NewFlags, suite: Suite, agents: list[Composition]) -> bytes:
    header_class, is_pin = _header(request, suite, [agent for agent in agents if agent.stores_all])
    return new_files.render(
        MANIFEST_FILE,
        request=request,
        schema=schema_path(suite.root, request.key, "snapshot"),
        header_class=header_class,
        pin=is_pin,
        agents=[agent.name for agent in agents],
        allows=request.rules.has_steps
        and bool(agents[1:] or request.from_session or not agents[0].stores_all),
        workspace=["final: true"] + [f"setup: {GIT}"] * request.in_repository,
        task="" if request.authored or request.rules.has_steps else request.prompt[0],
    )


def _script(request: NewFlags, suite: Suite) -> str:
    """The author's own text, with its comments."""
    text = files.read_text(Path(request.script), request.script, limits.CONFIG_BYTES)
    story.parse(yamlio.parse(text, request.script), request.rules)
    comment = "" if "yaml-language-server" in text else schema_comment(suite.root, request.key, "script")
    return comment + text


def _header(request: NewFlags, suite: Suite, agents: list[Composition]) -> tuple[str, bool]:
    """Its class, and whether it is the pin. One manifest says that for all, so they must agree."""
    found = set()
    for agent in agents:
        peers = [one for one in suite.scenarios.values() if one.composition.name == agent.name]
        name = request.class_ or _usual_class(request, agent, peers)
        found.add((name, all(peer.manifest.header_class != name for peer in peers)))
    return (request.class_ or request.name, True) if len(found) > 1 else next(iter(found), ("", False))


def _usual_class(request: NewFlags, composition: Composition, peers: list[Scenario]) -> str:
    """The commonest among its like. An agent's prompt depends on how it is started, and on any repository."""
    profile, taken = request.profile, {peer.manifest.header_class for peer in peers}
    started_alike = [peer for peer in peers if peer.profile.name == profile and not peer.manifest.lenient]
    # The suite's own arguments for a profile seldom change a prompt, but a preset's start another program.
    is_other_program = composition.is_release and profile in composition.args
    if not started_alike and not composition.args.get(profiles.DEFAULT) and not is_other_program:
        started_alike = [peer for peer in peers if peer.manifest.header_class == "default"]
    if alike := [
        one.manifest.header_class for one in started_alike if one.has_repository == request.in_repository
    ]:
        return max(alike, key=lambda name: (name == "default", alike.count(name)))
    place = GIT if request.in_repository else "no-git"
    choices = "default", place if started_alike else profile
    return next((name for name in choices if name not in taken), f"{profile}-{place}")


def _input(script: list[dict[str, str]], answers: Sequence[str], schema: str) -> str:
    """One step a line, as people write it."""

    def rows(values: list[dict[str, str]]) -> str:
        pairs = (", ".join(f'"{k}": {jsonio.dumps(v)}' for k, v in value.items()) for value in values)
        return "[\n" + ",\n".join(f"    {{{text}}}" for text in pairs) + "\n  ]"

    members = {
        "$schema": schema and jsonio.dumps(schema),
        "steps": rows(script),
        "permissionAnswers": answers and rows([{"kind": kind} for kind in answers]),
    }
    return "{\n" + ",\n".join(f'  "{k}": {v}' for k, v in members.items() if v) + "\n}\n"


def _loaded(request: NewFlags) -> list[Scenario]:
    """The new scenario in each agent, once it has passed the checks that its first run will make."""
    try:
        suite = discover.load_suite(request.root)
        made = [one for one in suite.scenarios.values() if one.source == request.key]
        if not made:
            raise UsageError(
                "no scenario is looked for in a folder of that name, or behind a link", "Choose another name."
            )
        for scenario in made:
            if faults := guards.check_inputs(suite, scenario, Tree(suite.root), request.mode):
                raise UsageError(listed(faults))
    except UsageError as error:
        raise UsageError(f"{request.key} was not made: {error.message}", error.hint) from None
    return made


def _repository_note(request: NewFlags, scenario: Scenario) -> list[str]:
    if not request.in_repository:
        return []
    makes = (
        "makes a new one, with these files as its one commit"
        if scenario.has_repository
        else "runs your setup"
    )
    return [
        f"note: {request.workspace} is a git {'revision' if request.is_revision else 'repository'}. "
        "Its history is left out; "
        f"`workspace.setup: git` {makes}"
    ]


def _pin_note(made: list[Scenario]) -> list[str]:
    meaning = "so it stores the agent's prompt and tools for later scenarios too"
    return [
        f"note: it pins the header class {one.manifest.header_class}, {meaning}" for one in made if one.is_pin
    ][:1]


def _next_command(request: NewFlags, made: list[Scenario], suite: Suite) -> str:
    """A pin that has never run comes first, since nothing in its class can be stored before it has."""
    members = (one for one in made if one.pin.key != one.key)
    unrun = (
        one for one in members if not (one.root / one.pin.prompt_owner / names.prompt_sidecar()).exists()
    )
    pins = (suite.scenarios[one.pin.key] for one in unrun)
    first = {pin.source: "record" if pin.manifest.recording == "live" else "refresh" for pin in pins}
    runs = first | {request.key: request.mode}
    return " && ".join(command(request.root, mode, "--only", key) for key, mode in runs.items())
