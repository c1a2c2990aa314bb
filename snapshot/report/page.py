"""`report.html`: one file that needs no network. The lists are HTML; details are JSON, drawn when opened."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from snapshot.base import jsonio
from snapshot.base.text import counted, printable
from snapshot.report import console, details, terminal
from snapshot.report.model import Report
from snapshot.results.result import Status

if TYPE_CHECKING:
    from jinja2 import Template

_ASSETS = Path(__file__).with_name("assets")
_RANK = (Status.FAILED, Status.SKIPPED, Status.PASSED, Status.CACHED)


@cache
def template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(text=printable, duration=console.duration, counted=counted)
    return environment.from_string(_asset("report.html"))


def render(report: Report) -> str:
    verdicts = sorted(report.scenarios, key=lambda verdict: _RANK.index(verdict.status))
    style, script = _asset("report.css"), _asset("report.js")
    return template().render(
        report=report,
        counts=report.counts,
        verdicts=verdicts,
        profiles=sorted({verdict.profile for verdict in verdicts} - {""}),
        faults=[(terminal.fault_text(report, fault), fault.hint) for fault in report.faults],
        # Without `<`, nothing in the data can end its script element.
        data=jsonio.dumps(details.collect(report, verdicts)).replace("<", "\\u003c"),
        style=style,
        script=script,
        # A second line of defence: the browser runs our script only, and fetches nothing.
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}",
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
