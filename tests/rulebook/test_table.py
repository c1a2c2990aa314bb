"""The table of rules."""

import re

from snapshot.rulebook import RULES, acp, provider, work
from snapshot.rulebook.rule import Rule
from tests.support.project import ROOT


def declared(*modules):
    return [one for module in modules for one in vars(module).values() if isinstance(one, Rule)]


def test_each_rule_has_an_id_of_its_own_and_says_whom_it_harms_and_where_it_is_from():
    assert list(RULES.values()) == declared(provider, work, acp)
    for rule in RULES.values():
        assert rule.demand.endswith("."), rule.id
        assert rule.harm.endswith("."), rule.id
        assert all(rule.basis(wire).source for wire in rule.wires or [""]), rule.id
        assert bool(rule.wires) != bool(re.match("(acp|edit|mcp|turn)-", rule.id)), rule.id


def test_each_rule_of_an_agents_own_work_has_a_test():
    files = ("test_edits.py", "test_turns.py", "test_mcp_delivery.py", "test_recovery.py")
    files += ("../commands/explore/test_seeded_faults.py",)
    tests = "".join((ROOT / "tests/checks" / name).read_text(encoding="utf-8") for name in files)
    assert [rule.id for rule in declared(work) if not re.search(f'"{rule.id}[" ]', tests)] == []
