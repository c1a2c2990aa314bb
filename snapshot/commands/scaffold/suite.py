"""`init`: the files that start a suite."""

import os
from collections.abc import Iterator
from pathlib import Path

from snapshot.base import files, yamlio
from snapshot.base.errors import FormatError, UsageError
from snapshot.base.jsonio import strings
from snapshot.commands.scaffold import command_line, new_files, scenario, server_entry
from snapshot.commands.scaffold.flags import USUAL_AGENTS, InitFlags, NewFlags
from snapshot.commands.scaffold.new_files import command
from snapshot.evidence import leaks
from snapshot.planning.options import the_presets
from snapshot.suite import config, layers, plugins, schemas
from snapshot.suite.profiles import PROFILES
from snapshot.suite.schemas import SCHEMAS

NOXFILE = Path("noxfile.py")
WORKFLOW = Path(".github", "workflows", "snapshot.yml")

_OWN_FILES: dict[object, list[str]] = {"claude": ["CLAUDE.md", ".claude"], "gemini": ["GEMINI.md", ".gemini"]}
_GIT_FILES = (".gitattributes", ".gitignore")
_EVIDENCE = (*(f"/{profile.name}" for profile in PROFILES), "**/workspace", "**/workspace.expected")


def init(request: InitFlags) -> list[str]:
    """Write each file that is missing. Returns what to tell the user."""
    if request.source and not request.workflow:
        raise UsageError("--source needs --workflow", "Only the workflow installs agent-snapshot.")
    if request.command and (request.server or request.preset[1:]):
        hint = "Start with that agent alone, and add the rest to suite.yml."
        raise UsageError("--command takes one --preset at most, and no --server", hint)
    wanted = dict(_files(request))
    missing = {path: data for path, data in wanted.items() if not os.path.lexists(path)}
    leaks.refuse((str(path), data.decode()) for path, data in missing.items())
    with new_files.Creation() as creation:
        for path, data in missing.items():
            creation.file(path, data)
        first = scenario.new(_listing_tools(request.root)) if request.server else []
    said = [f"wrote {path}" if path in missing else _kept(path, data) for path, data in wanted.items()]
    if request.workflow and not request.source and _repository() / WORKFLOW in missing:
        said.append("note: set SNAPSHOT_SOURCE in the workflow to the git URL or wheel of agent-snapshot")
    is_local_wheel = request.source.endswith(".whl") and "://" not in request.source
    if is_local_wheel and not (_repository() / request.source).is_file():
        said.append(f"note: the workflow needs the wheel at {request.source}, so commit it there")
    if request.names_an_agent and not first:
        said.append("next: " + command(request.root, "new", "hello", "--prompt", "Say hi", "--reply", "Hi"))
    return said + first


def _listing_tools(root: Path) -> NewFlags:
    """It calls no tool, since one may do harm."""
    return NewFlags(root, "tools", ["Which tools do you have?"], ["Those that you gave me."])


def _files(request: InitFlags) -> Iterator[tuple[Path, bytes]]:
    root, suite_file = request.root, b""
    if not os.path.lexists(path := root / config.SUITE_FILE):
        yield path, (suite_file := _suite_file(request))
    elif request.names_an_agent:
        hint = "Add a composition to it, or choose another folder with --suite."
        raise UsageError(f"{path} already exists, and init never overwrites", hint)
    for name in _GIT_FILES:
        yield root / name, new_files.render(name[1:], folders=_EVIDENCE, schemas=SCHEMAS)
    for name, text in schemas.generated().items():
        yield root / SCHEMAS / name, text.encode()
    if request.noxfile:
        yield NOXFILE, new_files.render("noxfile.py", suite=_from(Path(), root))
    if request.workflow:
        place, explores = _from(_repository(), root), _tests_an_agent(suite_file or files.read_bytes(path))
        yield (
            _repository() / WORKFLOW,
            new_files.render("workflow.yml", suite=place, source=request.source, explores=explores),
        )


def _tests_an_agent(suite_file: bytes) -> bool:
    """And not only an extension, whose author has no use for the agents' own bugs on every push."""
    document = yamlio.parse(files.decode(suite_file, config.SUITE_FILE), config.SUITE_FILE)
    return any(one.stores_all for one in config.parse_config(document).values())


def _suite_file(request: InitFlags) -> bytes:
    if not request.names_an_agent:
        hint = f'{the_presets()} For any other agent, give what starts it: --command "python3 agent.py".'
        raise UsageError("init needs --preset, --command or --server", hint)
    launch = command_line.launch(request.command, request.root, "--command") if request.command else None
    here = Path.cwd()
    is_project = here not in (Path.home(), Path(here.anchor)) and not files.is_inside(here, request.root)
    project = _from(Path(os.path.realpath(request.root)), here) if is_project else ""
    presets = list(dict.fromkeys(request.preset))
    if request.server or presets[1:]:
        server = server_entry.of(request.server, request.root) if request.server else {}
        is_local = any("{{suite}}" in text for text in strings(server))
        data = new_files.render(
            "agents.yml",
            presets=presets or USUAL_AGENTS,
            server=new_files.mapping(server).splitlines() if server else [],
            project=project * is_local,
            schemas=SCHEMAS,
        )
    else:
        preset = "".join(presets)
        dialect = layers.preset(preset).get("dialect") if preset and not launch else None
        data = new_files.render(
            "suite.yml",
            preset=preset,
            launch=launch,
            project=project,
            own_files=_OWN_FILES.get(dialect, ["AGENTS.md"]),
            is_plugin=bool(project) and plugins.has_manifest(here, dialect),
            schemas=SCHEMAS,
        )
    try:
        config.parse_config(yamlio.parse(data.decode(), config.SUITE_FILE))
    except FormatError as error:
        raise UsageError(f"these flags would give an invalid {error.message}", error.hint) from None
    return data


def _repository() -> Path:
    """GitHub reads workflows only at the top of a checkout."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return Path(os.path.relpath(top))


def _from(base: Path, root: Path) -> str:
    return Path(os.path.relpath(root, base)).as_posix()


def _kept(path: Path, wanted: bytes) -> str:
    if path.name in _GIT_FILES:
        present = files.read_bytes(path).decode(errors="replace").splitlines()
        rules = [line for line in wanted.decode().splitlines() if line and not line.startswith("#")]
        if lacking := [rule for rule in rules if rule not in present]:
            return "\n  ".join([f"kept {path}; add these lines to it:", *lacking])
    return f"kept {path}, which already exists"
