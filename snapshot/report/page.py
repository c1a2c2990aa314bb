"""`report.html`: one file that needs no network.

The lists are HTML. Details are JSON, drawn when opened. A change is there in full, since the page offers to
accept it. All else is bounded so that the page stays quick.
"""

import base64
import hashlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from snapshot.base import jsonio, limits
from snapshot.base.failure import Differences, Divergence, Failure
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.text import clip, counted, printable, repeated
from snapshot.checks.prompt_cache import CacheUse
from snapshot.evidence.file_changes import WorkspaceChange
from snapshot.report import (
    agents,
    console,
    grid,
    items,
    offers,
    run_sections,
    sides,
    texts,
    upgrade_summary,
)
from snapshot.report.model import Cause, Report, Verdict
from snapshot.results.output import Output
from snapshot.results.result import Status

if TYPE_CHECKING:
    from jinja2 import Template

_ASSETS = Path(__file__).with_name("assets")
_RANK = (Status.FAILED, Status.SKIPPED, Status.PASSED, Status.CACHED)
# Other diffs get this much of the page, and conversations as much again. Failures use it first.
_BUDGET = 6 * limits.MIB
_READ_BYTES = 4 * limits.MIB
_CONVERSATION = 100_000
_TEXT = 4000
_STDERR = 20_000
_LISTED = 100
_TITLE = 200
_CACHED = (
    "It did not run, since it has passed before and nothing that it depends on has changed. To run it, leave "
    "out `--changed`."
)
_NO_ROOM = "Left out to keep this page small; see report.json."


@cache
def template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(text=printable, duration=console.duration, counted=counted, quoted=quote)
    return environment.from_string(_asset("report.html"))


def render(report: Report, out: Path) -> str:
    """`out` is the folder that will hold the page."""
    verdicts = sorted(report.scenarios, key=lambda verdict: _RANK.index(verdict.status))
    style, script = _asset("report.css"), _asset("report.js")
    return template().render(
        report=report,
        made=datetime.now(UTC),
        counts=report.counts,
        verdicts=verdicts,
        upgrade="\n".join([*upgrade_summary.opening(report), *upgrade_summary.conclusion(report)]),
        known=texts.known_texts(report),
        grid=grid.of(report.scenarios),
        agents=agents.of(report.scenarios),
        nothing=agents.NOTHING,
        rows={verdict: index for index, verdict in enumerate(verdicts)},
        signs=grid.SIGNS,
        stored=list(map(texts.stored_text, report.stored)),
        profiles=sorted({verdict.profile for verdict in verdicts} - {""}),
        faults=[(texts.fault_text(report, fault), fault.hint) for fault in report.faults],
        # Without `<`, nothing in the data can end its script element.
        data=jsonio.dumps(collect(report, verdicts, out)).replace("<", "\\u003c"),
        style=style,
        script=script,
        # A second line of defence: the browser runs our script only, and fetches nothing.
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}",
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def collect(report: Report, verdicts: list[Verdict], out: Path) -> JsonObject:
    """Scenarios are in the order of `verdicts`. Tables are shared, and named by their index."""
    collector = _Collector(report)
    places = {verdict: index for index, verdict in enumerate(verdicts)}
    causes = [
        {
            "id": cause.id,
            "failures": collector.parts(cause, cause.verdicts),
            "scenarios": [places[verdict] for verdict in cause.verdicts],
            "obstacles": _safe(_listed(offers.obstacles([cause]))),
            "commands": _commands(cause.commands),
        }
        for cause in report.causes
    ]
    scenarios = [collector.scenario(verdict) | _requests(verdict, out) for verdict in verdicts]
    return {"causes": causes, "scenarios": scenarios, "tables": collector.tables}


def _requests(verdict: Verdict, out: Path) -> JsonObject:
    if (path := verdict.requests) is None:
        return {}
    try:  # a relative link still works where the output folder is downloaded
        link = quote(os.fsencode(Path(os.path.relpath(path, out)).as_posix()))
    except ValueError:  # it is on another drive
        link = path.absolute().as_uri()
    return {"requests": {"path": printable(str(path)), "link": link}}


class _Collector:
    def __init__(self, report: Report) -> None:
        self.tables: list[list[sides.Pair]] = [[("place", [_NO_ROOM], None)]]
        self._report = report
        self._indexes: dict[Divergence | Differences, int] = {}
        self._table_bytes = 0
        self._extra_bytes = 0

    def parts(self, cause: Cause, verdicts: list[Verdict]) -> list[JsonObject]:
        """Each change that these scenarios have in it once, and then each that follows from it."""
        found: dict[object, JsonObject] = {}
        for one in cause.members:
            for failure in (part for verdict in verdicts for part in one.parts.get(verdict, ())):
                if (key := failure.changes[0].id if failure.changes else one) not in found:
                    hint = one.hint if one.topic else failure.hint
                    found[key] = {**self._failure(failure, hint), "follows": one is not cause}
        return list(found.values())

    def _failure(self, failure: Failure, hint: str) -> JsonObject:
        file = failure.file and texts.location(self._report, failure.file, failure.line)
        title = "".join(change.title for change in failure.changes)
        told = {"title": title, "kind": failure.kind, "message": failure.message, "hint": hint, "file": file}
        if failure.changes:
            return {**_safe(told), "divergence": None, "diff": self._table(failure.differences, is_owed=True)}
        rest = sides.beyond_divergence(failure)
        return {**_safe(told), "divergence": self._table(failure.divergence), "diff": self._table(rest)}

    def scenario(self, verdict: Verdict) -> JsonObject:
        facts = {
            "composition": verdict.composition,
            "process": verdict.process,
            "confined": verdict.confined,
            "skipReason": verdict.skip_reason,
            "cached": _CACHED * (verdict.status is Status.CACHED),
            "warnings": _listed(verdict.warnings),
            "written": _listed(verdict.written),
            "promptCache": _cache_lines(verdict.prompt_cache) if verdict.prompt_cache else [],
            "runFolders": verdict.run_folders,
            "timings": list(map(list, verdict.timings.items())),
        }
        causes = self._report.causes_of.get(verdict, ())
        failures = [part for cause in causes for part in self.parts(cause, [verdict])]
        return {
            **_safe(facts),
            "commands": _commands(verdict.commands),
            "failures": failures,
            "causes": [cause.id for cause in causes],
            **self._extras(verdict),
        }

    def _extras(self, verdict: Verdict) -> JsonObject:
        folder = Output(Path(verdict.out)).actual(verdict.key)
        if self._extra_bytes > _BUDGET:
            return {"leftOut": printable(str(folder))} if verdict.actual else {}
        show = printable(offers.command_line(["snapshot", "show", str(folder)]))
        extras = {
            **(_conversations(verdict.actual, show) if verdict.actual else {}),
            "workspace": [self._workspace(change) for change in verdict.workspace_changes[:_LISTED]],
            "moreWorkspace": max(0, len(verdict.workspace_changes) - _LISTED),
            "stderr": printable(verdict.stderr[-_STDERR:].replace("\r\n", "\n")),
        }
        if verdict.actual and _stderr_is_cut(verdict.actual / "stderr.txt", verdict.stderr[-_STDERR:]):
            extras["stderrFile"] = printable(str(folder / "stderr.txt"))
        self._extra_bytes += len(jsonio.encode(extras))
        return extras

    def _workspace(self, one: WorkspaceChange) -> JsonObject:
        return {**_safe({"path": one.path, "change": one.change}), "diff": self._table(one.differences)}

    def _table(self, source: Divergence | Differences | None, is_owed: bool = False) -> int | None:
        if source is None or source == Differences():
            return None
        if source not in self._indexes and (is_owed or self._table_bytes <= _BUDGET):
            rows = (
                sides.of_divergence(source) if isinstance(source, Divergence) else list(sides.of_diff(source))
            )
            self._indexes[source] = len(self.tables)
            self.tables.append(rows)
            self._table_bytes += len(jsonio.encode(rows))
        return self._indexes.get(source, 0)


def _cache_lines(use: CacheUse) -> list[str]:
    shares = repeated(f"{share}%" for share in use.shares)
    ending = f"The prefix breaks: {use.first_break}" if use.first_break else "The prefix holds."
    return [f"Of each later request, the one before could have cached {shares}.", ending]


def _safe(value: Json) -> Json:
    """For what report.json has whole."""

    def shown(text: str, _: str) -> str:
        cut = _cut_from(text := text.replace("\r\n", "\n"))
        return printable(clip(text, _TEXT)) + (
            f" ({counted(cut, 'more character')} in report.json)" * bool(cut)
        )

    return jsonio.map_strings(value, shown)


def _cut_from(text: str) -> int:
    """How many characters `clip` drops. Its ellipsis takes the place of one."""
    return len(text) - _TEXT + 1 if len(text) > _TEXT else 0


def _listed(lines: list[str]) -> list[str]:
    return lines[:_LISTED] + [f"… {len(lines) - _LISTED} more in report.json"] * (len(lines) > _LISTED)


def _stderr_is_cut(path: Path, shown: str) -> bool:
    try:
        return path.stat().st_size > len(shown.encode(errors="replace"))
    except OSError:
        return False


def _commands(offered: dict[str, str]) -> dict[str, str]:
    """Never clipped: half a command would do something else."""
    return {name: printable(command) for name, command in offered.items()}


def _conversations(folder: Path, show: str) -> JsonObject:
    """`show` is the command that prints what is left out."""
    parent, *children = run_sections.read(folder, _READ_BYTES)
    listed = children[:_LISTED]
    # The children have room of their own, so that a long parent hides none of them.
    room = _CONVERSATION // max(1, len(listed))
    return {
        "conversation": list(_items(parent, _CONVERSATION, show)),
        "children": [
            {"title": printable(clip(one.title, _TITLE)), "items": list(_items(one, room, show))}
            for one in listed
        ],
        "moreChildren": _rest(counted(len(children) - _LISTED, "more child conversation"), show)
        if len(children) > _LISTED
        else "",
    }


def _items(section: run_sections.Section, room: int, show: str) -> Iterator[JsonObject]:
    size = shown = 0
    while shown < len(section.items) and size < room:
        item = _item(section.items[shown], show)
        size, shown = size + len(jsonio.encode(item)), shown + 1
        yield item
    if shown < len(section.items) or not section.is_whole:
        rest = counted(len(section.items) - shown, "more item") if section.is_whole else "more"
        yield {**vars(items.note(f"… {rest} in {section.file}")), "rest": f"To read all of it: {show}"}


def _item(item: items.Item, show: str) -> JsonObject:
    own = {name: text.replace("\r\n", "\n") for name, text in vars(item).items() if type(text) is str}
    fields = {**vars(item), **{name: printable(clip(text, _TEXT)) for name, text in own.items()}}
    cut = sum(_cut_from(text) for text in own.values())
    return {**fields, "rest": _rest(counted(cut, "more character"), show)} if cut else fields


def _rest(what: str, show: str) -> str:
    return f"… {what}. To read all of it: {show}"
