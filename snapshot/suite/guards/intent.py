"""The two files that only a person writes: `script.yml` and `expect.yml`."""

import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from snapshot.base.errors import FormatError
from snapshot.base.jsonio import dig, objects
from snapshot.base.patterns import is_among
from snapshot.formats import dialogue, names, sidecars
from snapshot.suite import expectations, fixtures
from snapshot.suite.discover import BACKUP_SUFFIXES
from snapshot.suite.guards.folder import Folder, whole
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.servers import McpTool
from snapshot.suite.steps import INPUT_FILE
from snapshot.suite.story import Reply

_YAML = re.compile(r"(.*?)\.(?:ya?ml?|ylm)(?:\.(?:ya?ml|txt))?", re.IGNORECASE)
_OTHER_SUFFIX = re.compile(r"(script|expect)(?:\.txt|\.json)?", re.IGNORECASE)
_STEMS = {"script": names.SCRIPT} | dict.fromkeys(("expect", "expectations", "assertions"), names.EXPECT)


def spelled_right(folder: Folder) -> None:
    """One that nothing reads would let its scenario pass unchecked."""
    source = folder.scenario.source
    for name in folder.tree.names(source):
        meant = _meant(name, folder.tree.root / source)
        if meant not in ("", name) and not is_among(name, folder.suite.other_files):
            fix = f"Move its content to {meant}" if meant in folder.names else f"Rename it to {meant}"
            hint = f"{fix}. If it is another tool's, list its name under `otherFiles` in suite.yml."
            folder.report(f"{source}/{name} is not read", hint, f"{source}/{name}")


def _meant(name: str, parent: Path) -> str:
    if name.endswith(BACKUP_SUFFIXES) or name == MANIFEST_FILE:
        return ""
    if (parent / name).is_dir():
        is_scenario = (parent / name / MANIFEST_FILE).exists()
        return "" if is_scenario else "".join(get_close_matches(name.lower(), names.WORKSPACES, 1, 0.85))
    if not (match := _YAML.fullmatch(name) or _OTHER_SUFFIX.fullmatch(name)):
        return ""
    stem = match[1].lower().lstrip(".")
    close = [one for one in _STEMS if stem.startswith(one)] or get_close_matches(stem, _STEMS, 1, 0.66)
    return _STEMS[close[0]] if close else ""


def script_stands_alone(folder: Folder) -> None:
    if not folder.is_scripted:
        return
    manifest, path = folder.manifest, folder.path(names.SCRIPT)
    if rivals := [name for name in (INPUT_FILE, names.OVERRIDE, names.RESPONSES) if name in folder.names]:
        hint = f"Keep one form. To convert the older, delete {names.SCRIPT} and run `snapshot script`."
        folder.report(
            f"{folder.scenario.source} has both {names.SCRIPT} and {' and '.join(rivals)}", hint, path
        )
    for clashes, field in (
        (manifest.recording == "live", "recording: live"),
        (manifest.override and not rivals, "replay"),
        (manifest.task is not None, "input.task"),
        (folder.scenario.borrows, "session"),
        (folder.scenario.retained, "sessionFormat"),
    ):
        if clashes:
            message = f"{path} gives the prompts and the replies, so {MANIFEST_FILE} cannot have `{field}`"
            folder.report(message, f"Remove that, or delete {names.SCRIPT}.")


def extension_is_scripted(folder: Folder) -> None:
    """Its evidence has no log, which is where any other scenario keeps the model's replies."""
    composition = folder.scenario.composition
    if not (composition.stores_all or folder.is_scripted):
        message = f"{folder.key} has no {names.SCRIPT}, which `evidence: extension` needs"
        hint = f"Write one. To record a live model, use a composition other than {composition.name}."
        folder.report(message, hint)


def children_can_be_told(folder: Folder) -> None:
    composition = folder.scenario.composition
    beats = folder.story.beats if folder.story and not composition.session_headers else ()
    if line := next((beat.entry.line for beat in beats if isinstance(beat, Reply) and beat.role), 0):
        path = folder.path(names.SCRIPT)
        hint = "Set `sessionHeader` in suite.yml. If the agent sends none, list the replies as the parent's."
        folder.report(f"{path}:{line}: nothing tells a child's calls from its parent's", hint, path, line)


def expectations_parse(folder: Folder) -> None:
    folder.expectations  # noqa: B018


def expected_tools_exist(folder: Folder) -> None:
    """A run checks this too, against the tools of today's agent."""
    logs = whole(folder.logs)
    if not (logs and any(one.tool for one in folder.expectations)):
        return
    tools = {part.name for log in logs for part in dialogue.read(log) if isinstance(part, dialogue.ToolCall)}
    paths = [f"{folder.scenario.pin.schemas_owner}/{names.schemas_sidecar()}"]
    paths += [folder.path(names.schemas_sidecar(role)) for role in folder.manifest.child_tool_schemas]
    with suppress(FormatError):  # the sidecars have guards of their own
        for path in paths:
            sets = sidecars.read_schemas(fixtures.sidecar(folder.tree, path), path)
            tools |= {str(dig(tool, "name")) for one in sets for tool in objects(one)}
        tools |= _unshown_tools(folder)
        for fault in expectations.unknown_tools(
            folder.expectations, {*tools, *folder.scenario.composition.tools}
        ):
            folder.report(fault.message, fault.hint, fault.file, fault.line)


def _unshown_tools(folder: Folder) -> set[str]:
    """The servers' tools that a model can call though no request lists them."""
    composition = folder.scenario.composition
    if composition.mcp.lists_tools or not composition.mcp_servers:
        return set()
    offers = fixtures.read_json(folder.tree, f"{folder.scenario.pin.key}/{names.MCP_TOOLS}")
    listed = ((server, dig(offers, server, "tools")) for server in composition.mcp_servers)
    named = (McpTool(server, name) for server, tools in listed for one in objects([tools]) for name in one)
    return set(map(composition.mcp.name_of, named))
