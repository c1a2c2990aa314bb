"""`session-results.yml`: what each call gave in the session that a script was made from.

A run is held to it until one is stored, so that a wrong workspace does not become the evidence.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from snapshot.base import jsonio, limits, secrets, shapes, yamlio
from snapshot.base.jsonio import Json
from snapshot.base.shapes import TEXT, Field, listing, record
from snapshot.base.text import clip
from snapshot.formats import names
from snapshot.formats.places import Places
from snapshot.formats.tokens import escape
from snapshot.formats.values import Values, forward_slashes
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.story import Reply, Story

TITLE = "# What each call gave in the session. The first refresh must match it, and then removes this file.\n"
_KEPT = 2000  # characters of each result
_SHAPE = listing(record({"call": Field(TEXT, "The call.", True), "result": Field(TEXT, "What it gave.")}))
# What Claude Code adds to a result as it sends it, and a count of Codex's that grows with the folder's name.
_NOT_THE_TOOLS = re.compile(
    r'(?s)\s*<system-reminder>.*?</system-reminder>|"original_token_count": ?\d+,|\nOriginal token count: \d+'
)


class SessionResult(NamedTuple):
    id: str  # of the script's call
    call: str
    result: str
    line: int


def tokenised(places: Places, text: str) -> str:
    """Also after an escaped line end, or before a shell's `&`. A path that stayed would be a real one."""
    text = escape(text)
    for name in (name for name in ("cwd", "home") if name in places.paths):
        path = rf"(?:(?<![\w.}}/\\-])|(?<=\\[nt])){re.escape(places.paths[name][0])}(?![\w-]|\.\w)"
        text = re.sub(path, f"{{{{{name}}}}}", text)
    return places.tokenise(text)


def comparable(text: str, composition: Composition) -> str:
    """With the composition's own tokens, no secret, and a digest for the end of a long result."""
    text = Values(Places(), composition.rules)(_NOT_THE_TOOLS.sub("", text))
    text = secrets.redact(forward_slashes(text)).strip()
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return (
        text if len(text) <= _KEPT else f"{text[:_KEPT]}\n(cut from {len(text)} characters, sha256 {digest})"
    )


def one_line(value: Json, width: int = limits.CONFIG_BYTES) -> str:
    is_plain = isinstance(value, str) and value.isprintable()
    return clip(value if is_plain else jsonio.dumps(value), width)


def labelled(story: Story) -> Iterator[tuple[str, str]]:
    """How the file names each call, and its id. An id would be another call's once the script is edited."""
    blocks = (block for beat in story.beats if isinstance(beat, Reply) for block in beat.entry.calls)
    return ((f"{one['name']} {one_line(one['arguments'], 100)}", one["id"]) for one in blocks)


def read(tree: Tree, key: str, story: Story | None) -> list[SessionResult]:
    """In the script's order, for the calls that it still has."""
    path = f"{key}/{names.SESSION_RESULTS}"
    if story is None or not tree.exists(path):
        return []
    document = yamlio.parse(tree.text(path, limits.CONFIG_BYTES), path)
    shapes.refuse(shapes.located(document, "results", _SHAPE.check(document.value or [], ())))
    left: dict[str, list[int]] = {}
    for at, entry in enumerate(document.value or []):
        left.setdefault(entry["call"], []).append(at)
    pairs = ((id, call, left[call].pop(0)) for call, id in labelled(story) if left.get(call))
    return [
        SessionResult(id, call, document.value[at]["result"], document.line((at,)))
        for id, call, at in pairs
        if "result" in document.value[at]
    ]
