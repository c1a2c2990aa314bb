"""The tables of tasks and flags in docs/commands.md, of rules in docs/rules.md, and of kinds of variant."""

import re
from collections.abc import Iterable, Iterator
from itertools import starmap

from snapshot.cli.tasks import TASKS
from snapshot.commands.explore.kinds import KINDS
from snapshot.rulebook import RULES
from snapshot.rulebook.rule import Basis, Rule

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_CODE = re.compile(r"--[a-z-]+|\b\w+\.(?:yml|py|jsonl)|\.snapshot")


def commands_page(page: str) -> str:
    """The text of that page, with each of its marked blocks made anew."""
    tables = {
        "tasks": _table([("Task", "Does"), ("---",) * 2, *_tasks()]),
        "flags": _table([("Flag", "For", "Meaning"), ("---",) * 3, *_flags()]),
    }
    return _filled(page, tables)


def explore_page(page: str) -> str:
    rows = [(f"`{family}`", f"`{one.name}`", one.about) for family, kinds in KINDS.items() for one in kinds]
    return _filled(page, {"kinds": _table([("Family", "Kind", "What happens"), ("---",) * 3, *rows])})


def rules_page(page: str) -> str:
    own = [one for one in RULES.values() if not one.wires]
    tables = {
        family: _table(
            [("Rule", "Must hold"), ("---",) * 2, *(_rule(one) for one in own if one.id.startswith(family))]
        )
        for family in ("edit", "mcp", "turn", "acp")
    }
    provider = [
        (*_rule(one), ", ".join(starmap(_wire, one.wires.items()))) for one in RULES.values() if one.wires
    ]
    return _filled(
        page,
        tables
        | {
            "provider": _table(
                [("Rule", "Must hold", "Wires, with the source and the makers"), ("---",) * 3, *provider]
            )
        },
    )


def _rule(rule: Rule) -> tuple[str, str]:
    return f"[`{rule.id}`]({rule.source})" if rule.source.startswith(
        "https:"
    ) else f"`{rule.id}`", rule.demand


def _wire(name: str, basis: Basis) -> str:
    remarks = [maker.label for maker in basis.makers] + ["in doubt"] * basis.is_doubtful
    return f"[{name}]({basis.source})" + f" ({', '.join(remarks)})" * bool(remarks)


def _filled(page: str, tables: dict[str, str]) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}\n{tables[block[2]]}\n{block[3]}", page)


def _tasks() -> Iterator[tuple[str, ...]]:
    for task in TASKS:
        usage = " ".join([task.name, *(flag.value for flag in task.flags if flag.positional)])
        yield f"`{usage}`", _marked_up(task.summary)


def _flags() -> Iterator[tuple[str, ...]]:
    """A flag has one row for each meaning."""
    takers: dict[tuple[str, str], list[str]] = {}
    for task in TASKS:
        for flag in (flag for flag in task.flags if not flag.positional):
            takers.setdefault((f"{flag.name} {flag.value}".strip(), flag.help), []).append(f"`{task.name}`")
    for (usage, meaning), tasks in sorted(takers.items(), key=lambda row: (row[0][0], -len(row[1]))):
        yield f"`{usage}`", ", ".join(tasks), _marked_up(meaning)


def _marked_up(text: str) -> str:
    return _CODE.sub(r"`\g<0>`", text)


def _table(rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
