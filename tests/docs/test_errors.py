"""docs/errors.md quotes only messages that the source has."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def source_strings():
    """Every string in the package but its docstrings. A value in an f-string ends one."""
    for path in (ROOT / "snapshot").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        yield from (node.value for node in constants if isinstance(node.value, str))


def test_every_quoted_message_is_in_the_source():
    source = "\0".join(source_strings())
    lines = (ROOT / "docs/errors.md").read_text("utf-8").splitlines()
    cells = [line.split(" | ")[0] for line in lines if line.startswith("| `")]
    quoted = [message for cell in cells for message in re.findall("`([^`]+)`", cell)]
    assert len(quoted) > 200
    assert [message for message in quoted if not all(part in source for part in message.split("…"))] == []
