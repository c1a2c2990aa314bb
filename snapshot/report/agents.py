"""The table of scenarios by agents, and of what their servers sent beside what each model got."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from snapshot.base.text import clip, counted, printable
from snapshot.checks.mcp.deliveries import Delivery
from snapshot.checks.mcp.fates import Fate
from snapshot.report.console import STATUS_STYLES, Line
from snapshot.report.model import Verdict

NOTHING = "-"  # the agent did not run the scenario, or the server never got the call
_SENT_WIDTH = 32
_TITLE_WIDTH = 120
_STYLES = {Fate.INTACT: "green", Fate.CHANGED: "yellow", Fate.LOST: "red", Fate.HELD_BACK: "dim"}


class Row(NamedTuple):
    part: str
    sent: str
    cells: list[Delivery | None]  # one for each agent

    @property
    def is_intact(self) -> bool:
        return all(cell is None or cell.fate is Fate.INTACT for cell in self.cells)


class Table(NamedTuple):
    agents: list[str]
    stories: dict[str, list[Verdict | None]]
    parts: dict[str, list[Row]]  # by a title: of a server's offer, or of one call


def of(verdicts: Sequence[Verdict]) -> Table:
    """What a server offers is the same in most scenarios, and then stands once."""

    def agent(verdict: Verdict) -> str:
        return verdict.composition + f" [{verdict.group}]" * bool(verdict.group)

    compared = [one for one in verdicts if one.story and not one.cell]  # a variant has a grid of its own
    agents = list(dict.fromkeys(map(agent, compared)))
    stories: dict[str, list[Verdict | None]] = {}
    offers: dict[str, dict[tuple[str, str], Row]] = {}
    calls: dict[str, dict[tuple[str, str], Row]] = {}
    for verdict in compared:
        column = agents.index(agent(verdict))
        stories.setdefault(verdict.story, [None] * len(agents))[column] = verdict
        for one in verdict.deliveries:
            server, _, tool = one.tool.partition("/")
            if one.call:
                rows, key = calls.setdefault(f"{verdict.story}: {one.tool} {one.call}", {}), (one.part, "")
            else:
                rows, key = (
                    offers.setdefault(f"{server} offers", {}),
                    (f"{tool} {one.part}".strip(), one.sent),
                )
            cells = rows.setdefault(key, Row(key[0], one.sent, [None] * len(agents))).cells
            if (known := cells[column]) is None or known.fate is Fate.INTACT:
                cells[column] = one
    return Table(agents, stories, {title: list(rows.values()) for title, rows in (offers | calls).items()})


def lines(table: Table, most_rows: int) -> Iterator[Line]:
    """Past `most_rows`, the parts that are intact everywhere are left out first."""
    header = [(agent, "bold") for agent in table.agents]
    ran = [
        [
            (story, ""),
            *(
                (one.status.value, STATUS_STYLES.get(one.status, "dim")) if one else (NOTHING, "dim")
                for one in row
            ),
        ]
        for story, row in table.stories.items()
    ]
    if table.agents[1:]:
        yield []
        yield from _aligned([[("scenario", "bold"), *header], *ran])
    total = sum(map(len, table.parts.values()))
    wanted = [
        (t, row) for t, rows in table.parts.items() for row in rows if total <= most_rows or not row.is_intact
    ]
    shown, last = wanted[:most_rows], ""
    grid: list[Line] = [[("part", "bold"), ("the server sent", "bold"), *header]] * bool(shown)
    for title, row in shown:
        grid += [[(clip(title, _TITLE_WIDTH), "cyan")]] * (title != last)
        cells = ((str(one.arrival), _STYLES[one.fate]) if one else (NOTHING, "dim") for one in row.cells)
        grid.append(
            [(f"  {clip(row.part, 2 * _SENT_WIDTH)}", ""), (clip(row.sent, _SENT_WIDTH), "dim"), *cells]
        )
        last = title
    if total:
        yield []
        yield from _aligned(grid)
        rest = f", and {counted(total - len(shown), 'more part')}" * (total > len(shown))
        yield [(f"report.html has the text that each model got{rest}.", "dim")]


def _aligned(grid: list[Line]) -> Iterator[Line]:
    """A row of one cell is a title, which may be as wide as the table."""
    from rich.cells import cell_len  # slow to import

    grid = [
        [(printable(text.replace("\n", "↵").replace("\t", " ")), style) for text, style in row]
        for row in grid
    ]
    full = [row for row in grid if row[1:]]
    widths = [max(cell_len(text) for text, _ in column) + 2 for column in zip(*full, strict=True)]
    for *cells, last in grid:
        padded = zip(cells, widths, strict=False)
        yield [*((text + " " * (width - cell_len(text)), style) for (text, style), width in padded), last]
