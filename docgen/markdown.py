"""Tables, and the marked blocks of a reference page that hold them. The rest of a page is written by hand."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

REFERENCE = Path(__file__).parents[1] / "docs/reference"

_CODE = re.compile(
    r"(`[^`]*`)|--[a-z][a-z-]*|\S*\{\{\w[\w:]*\}\}/?|[\w.]*\w\.(?:yml|py|jsonl?)\b|workspace\.expected/"
    r"|\B\.(?:snapshot|git|npmrc)\b|mcp:SERVER/TOOL|KEY@NAME"
)


def filled(page: str, **blocks: str) -> str:
    """The text of that page, with these blocks made anew."""
    text = (REFERENCE / page).read_text("utf-8")
    for name, block in blocks.items():
        before, start, rest = text.partition(f"<!-- generated: {name} -->\n")
        _, end, after = rest.partition("<!-- end -->")
        if not end:
            raise LookupError(f"{page} has no block called {name}")
        text = f"{before}{start}\n{block}\n{end}{after}"
    return text


def rewrite(page: str, **blocks: str) -> None:
    (REFERENCE / page).write_bytes(filled(page, **blocks).encode())


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ([cell.replace("|", "\\|") for cell in row] for row in (head, ["---"] * len(head), *rows))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def marked_up(text: str) -> str:
    """A declaration's text is also shown in terminals and editors, so its flags and files have no marks."""
    return _CODE.sub(lambda found: found[1] or f"`{found[0]}`", text)


def names(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)
