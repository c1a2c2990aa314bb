"""The rules, and the kinds of variant with which `explore` provokes them."""

from itertools import starmap

from docgen.markdown import table
from snapshot.commands.explore.kinds import KINDS
from snapshot.rulebook import RULES
from snapshot.rulebook.rule import Basis, Rule

_FAMILIES = ("edit", "mcp", "turn", "acp")


def blocks() -> dict[str, str]:
    rules = RULES.values()
    own = {
        family: table(("Rule", "Must hold"), (_row(one) for one in rules if one.id.startswith(f"{family}-")))
        for family in _FAMILIES
    }
    providers = ((*_row(one), ", ".join(starmap(_wire, one.wires.items()))) for one in rules if one.wires)
    kinds = ((f"`{family}`", f"`{one.name}`", one.about) for family, each in KINDS.items() for one in each)
    return own | {
        "provider": table(("Rule", "Must hold", "APIs, with the source and the makers"), providers),
        "kinds": table(("Family", "Kind", "What happens"), kinds),
    }


def _row(rule: Rule) -> tuple[str, str]:
    name = f"`{rule.id}`"
    return f"[{name}]({rule.source})" if rule.source.startswith("https:") else name, rule.demand


def _wire(name: str, basis: Basis) -> str:
    remarks = [maker.label for maker in basis.makers] + ["in doubt"] * basis.is_doubtful
    return f"[{name}]({basis.source})" + f" ({', '.join(remarks)})" * bool(remarks)
