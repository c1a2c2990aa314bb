"""Giving every preset a server that uses each feature of MCP, and the tables of what arrives."""

from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks import agents, feature_server
from docgen import markdown
from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.suite import config, discover

# Each row's title, with the tool and the part that show it.
_RESULTS = {
    "Text": ("text", "text"),
    "200 kB of text": ("long_text", "text"),
    "An image": ("image", "image"),
    "Audio": ("audio", "audio"),
    "A resource link": ("link", "link"),
    "A text resource": ("text_resource", "resource"),
    "A binary resource": ("binary_resource", "resource"),
    "Structured content alone": ("structure", "structure"),
    "Structured content beside text": ("structure_and_text", "structure"),
    "Text beside structured content": ("structure_and_text", "text"),
    "`isError`": ("failure", "isError"),
    "A JSON-RPC error's message": ("protocol_error", "message"),
}
_OFFERS = {
    "Instructions": ("", "instructions"),
    "A description of 5 kB": ("long_description", "description"),
    "A schema with limits and `$ref`": ("constraints", "parameters"),
    "A tool on a second page": ("second_page", "description"),
    "A tool added during the turn": ("added_later", "description"),
}
_CLIENT: dict[str, Callable[[JsonObject], str | bool]] = {
    "Revision": lambda seen: seen["revision"],
    "Lists resources": lambda seen: "resources/list" in seen["methods"],
    "Lists prompts": lambda seen: "prompts/list" in seen["methods"],
    "Asks for progress": lambda seen: seen["progress"],
    "Offers roots": lambda seen: "roots" in seen["capabilities"],
    "Offers sampling": lambda seen: "sampling" in seen["capabilities"],
    "Offers elicitation": lambda seen: "elicitation" in seen["capabilities"],
}


def refreshed(root: Path, preset: str) -> JsonObject:
    """The report on a new suite that calls every tool."""
    (folder := root / "features").mkdir(parents=True)
    servers = {"shelf": {"command": ["{{python}}", feature_server.__file__]}}
    agent = {"preset": preset, "evidence": "extension", "mcpServers": servers}
    (root / "suite.yml").write_text(jsonio.pretty({"version": 1, "compositions": {"default": agent}}))
    profile = next(iter(discover.load_suite(root).compositions["default"].profiles), "acp")
    manifest = {"version": 1, "profile": profile} | ({"answers": "allow"} if profile == "acp" else {})
    (folder / "snapshot.yml").write_text(jsonio.pretty(manifest))
    calls = ({"tool": f"mcp:shelf/{name}"} for name in (*feature_server.ANSWERS, feature_server.REPORT))
    (folder / "script.yml").write_text(jsonio.pretty([{"prompt": "Try each tool."}, *calls, "Done."]))
    return agents.report_of("refresh", root / ".out", "--suite", str(root))


def tables(reports: Mapping[str, JsonObject]) -> str:
    got = {name: report["scenarios"][0].get("deliveries", []) for name, report in reports.items()}

    def table(title: str, rows: Mapping[str, list[str]]) -> str:
        return markdown.table((title, *got), ((name, *cells) for name, cells in rows.items()))

    def fates(rows: Mapping[str, tuple[str, str]]) -> dict[str, list[str]]:
        return {name: [_fate(one, *place) for one in got.values()] for name, place in rows.items()}

    seen = [jsonio.loads(_part(one, feature_server.REPORT, "text")["sent"]) for one in got.values()]
    words: dict[str | bool, str] = {True: "yes", False: "no"}
    client = {name: [words.get(said, str(said)) for said in map(ask, seen)] for name, ask in _CLIENT.items()}
    releases = {"Package": [f"`{config.preset_installs()[name].spec}`" for name in got]}
    parts = {"A result": fates(_RESULTS), "The tools": fates(_OFFERS), "The client": releases | client}
    return "\n".join(table(*pair) for pair in parts.items())


def _part(deliveries: list[JsonObject], tool: str, part: str) -> JsonObject:
    name = f"shelf/{tool}".rstrip("/")
    return next((one for one in deliveries if (one["tool"], one["part"]) == (name, part)), {})


def _fate(deliveries: list[JsonObject], tool: str, part: str) -> str:
    one = _part(deliveries, tool, part)
    return ": ".join(filter(None, (one["fate"], one["how"]))) if one else "never asked for"
