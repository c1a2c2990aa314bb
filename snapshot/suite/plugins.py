"""`plugins` in `suite.yml`: where a run has each plugin, and the MCP servers that it brings."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from snapshot.base import files, jsonio, limits, shapes
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, as_list, dig
from snapshot.suite import hook_events
from snapshot.suite.composition import Composition, Dialect, Plugin
from snapshot.suite.servers import McpServer, PluginServer

_HOOKS = "hooks/hooks.json"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


class _Layout(NamedTuple):
    manifest: str
    folder: str  # of all plugins, from the home
    needs_manifest: bool
    server_files: tuple[str, ...] = ()
    server_name: str = "{server}"  # as the names of its tools have it


_LAYOUTS = {
    Dialect.CLAUDE: _Layout(
        ".claude-plugin/plugin.json", "plugins", False, (".mcp.json",), "plugin_{plugin}_{server}"
    ),
    Dialect.GEMINI: _Layout("gemini-extension.json", ".gemini/extensions", True),
}
DIALECTS = tuple(_LAYOUTS)
_COMPONENTS = ("hooks", "skills", "commands", "agents", ".mcp.json", "SKILL.md")


def has_manifest(folder: Path, dialect: Dialect | None) -> bool:
    """Whether the folder says that it is a plugin for that agent."""
    return dialect in _LAYOUTS and (folder / _LAYOUTS[dialect].manifest).is_file()


def installed(composition: Composition, root: Path) -> Composition:
    """With its plugins, and their servers among its own. A faulty one is left for `require` to report."""
    for source in composition.plugin_sources:
        with suppress(FormatError):
            composition = _with(composition, source, root)
    return composition


def require(composition: Composition, root: Path) -> None:
    """Raises FormatError for a plugin that cannot be installed."""
    own = {name: one for name, one in composition.mcp_servers.items() if not one.is_as_shipped}
    so_far = replace(composition, plugins=(), mcp_servers=own)
    for source in composition.plugin_sources:
        try:
            so_far = _with(so_far, source, root)
            _require_events(root / source, composition.dialect)
        except FormatError as error:
            named = f"suite.yml: compositions.{composition.name}.plugins names {source}"
            raise FormatError(f"{named}{error.message}", error.hint) from None


def _with(composition: Composition, source: str, root: Path) -> Composition:
    assert composition.dialect is not None
    layout, folder = _LAYOUTS[composition.dialect], root / source
    _require_plugin(folder, layout)
    manifest = _read(folder, layout.manifest)
    name = name if _NAME.fullmatch(name := str(manifest.get("name", ""))) else folder.resolve().name
    if any(one.name == name for one in composition.plugins):
        raise FormatError(f", a second plugin called {name}", "Keep one of the two.")
    plugin = Plugin(source, name, f"{layout.folder}/{name}")
    servers, aliases = dict(composition.mcp_servers), dict(composition.mcp.aliases)
    for file, path, entry in _servers(folder, layout, manifest):
        own = path[-1]
        place = PluginServer(f"{plugin.place}/{file}", path)
        is_another_plugins = own in servers and servers[own].plugin not in (None, place)
        key = f"{name}-{own}" if is_another_plugins else own
        shipped = McpServer(is_as_shipped=True) if key not in servers else servers[key]
        if shipped.is_as_shipped and not isinstance(dig(entry, "command"), str):
            raise FormatError(
                f", whose MCP server {own} has no `command`, and a run has no network",
                f"Put a stub in its place, as in `mcpServers: {{{key}: {{tools: []}}}}`. To really call "
                "it in each replay, give its `url` there.",
            )
        servers[key] = replace(shipped, plugin=place)
        aliases[key] = layout.server_name.format(plugin=name, server=own)
    mcp = replace(composition.mcp, aliases=aliases)
    return replace(composition, plugins=(*composition.plugins, plugin), mcp_servers=servers, mcp=mcp)


def _require_plugin(folder: Path, layout: _Layout) -> None:
    if not folder.is_dir():
        raise FormatError(", which is no folder", "Give the plugin's path from the folder of suite.yml.")
    marks = (layout.manifest, *(() if layout.needs_manifest else _COMPONENTS))
    if not any((folder / mark).exists() for mark in marks):
        inner = (one for depth in ("*", "*/*") for one in sorted(folder.glob(f"{depth}/{layout.manifest}")))
        found = [one.relative_to(folder).as_posix().removesuffix(f"/{layout.manifest}") for one in inner]
        hint = f"Name a plugin inside it, such as {found[0]}." if found else "Name the plugin's own folder."
        raise FormatError(f", which has no {layout.manifest}", hint)


def _require_events(folder: Path, dialect: Dialect | None) -> None:
    """An agent passes over the hooks of an event that it does not know."""
    try:
        events = _read(folder, _HOOKS).get("hooks")
    except FormatError:
        return  # the agent says what is wrong with it
    for event in events if isinstance(events, dict) else ():
        if dialect and (meant := hook_events.meant_by(event, dialect)):
            raise FormatError(f", whose {_HOOKS} has the unknown event {event}", f"Did you mean `{meant}`?")


def _read(folder: Path, name: str) -> JsonObject:
    if not (folder / name).exists():
        return {}
    try:
        value = jsonio.loads(files.read_text(folder / name, name, limits.CONFIG_BYTES))
    except ValueError as error:
        raise FormatError(f", whose {name} is not JSON: {error}", "Correct it there.") from None
    except FormatError as error:
        raise FormatError(f": {error.message}", error.hint) from None
    if not isinstance(value, dict):
        raise FormatError(f", whose {name} is no JSON object", "Correct it there.")
    return value


def _servers(
    folder: Path, layout: _Layout, manifest: JsonObject
) -> Iterator[tuple[str, tuple[str, ...], Json]]:
    """Each with the file that lists it, and its place there. Of two with one name, the later counts."""
    found: dict[str, tuple[str, tuple[str, ...], Json]] = {}
    given = manifest.get("mcpServers")
    for number, one in enumerate([*layout.server_files, *as_list(given)], -len(layout.server_files)):
        if isinstance(one, str) and one.endswith(".json") and files.is_plain_relative(one):
            file, value = posixpath.normpath(one), _read(folder, one)
            path: tuple[str, ...] = ("mcpServers",) * ("mcpServers" in value)
            table = dig(value, *path)
        else:
            file, path, table = layout.manifest, ("mcpServers", *[str(number)] * isinstance(given, list)), one
        entries = table.items() if isinstance(table, dict) else ()
        found |= {name: (file, (*path, name), entry) for name, entry in entries if isinstance(entry, dict)}
    yield from found.values()


def check_key(composition: JsonObject, place: tuple[str | int, ...]) -> Iterator[shapes.Problem]:
    if composition.get("plugins") and composition.get("dialect") not in DIALECTS:
        agent = f"the preset {composition['preset']}" if "preset" in composition else "this agent"
        hint = f"Only the presets {' and '.join(DIALECTS)} can. `copy` puts files where any agent reads them."
        yield shapes.Problem((*place, "plugins"), f"is set, but {agent} cannot take plugins", hint)
