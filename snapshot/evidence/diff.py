"""Finding where two values differ, as paths and short line diffs that a person can read."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, dig
from snapshot.base.text import clip, counted
from snapshot.evidence.failure import Divergence
from snapshot.session.digests import DIGEST, reveal

_PLACES_SHOWN = 12
_LINES_SHOWN = 40  # for one place
_WIDTH = 2000
_ALIGNED = 4_000_000  # pairs; alignment is quadratic, so past this the two sides are paired in order

# What an inserted or removed record shifts in all that follow it.
_NUMBERING = re.compile(
    rb'(?<=[a-z]):\d+(?=\}\})|"(?:id|turn|step|seq|\w+Seq)":\d+|"\w+Seqs":\[[\d,]*\]|"shadowedRange":\{[^}]*\}'
)


class _Absent:
    """One side has nothing here. JSON's null is a value, so None will not do."""


ABSENT = _Absent()


class Place(NamedTuple):
    where: str
    expected: Json
    actual: Json
    position: int = 0  # of the expected record or line


class Difference(NamedTuple):
    divergence: Divergence
    diff: str
    position: int


def align(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[range, range, bool]]:
    """Matching spans of the two sides, each marked equal or not."""
    head = shared(left, right)
    tail = shared(left[head:][::-1], right[head:][::-1])
    a, b = left[head : len(left) - tail], right[head : len(right) - tail]
    yield range(head), range(head), True
    if len(a) * len(b) > _ALIGNED:
        for i in range(head, head + max(len(a), len(b))):
            x, y = range(i, min(i + 1, head + len(a))), range(i, min(i + 1, head + len(b)))
            yield x, y, bool(x and y) and left[i] == right[i]
    else:
        for tag, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
            yield range(head + i, head + j), range(head + k, head + m), tag == "equal"
    yield range(len(left) - tail, len(left)), range(len(right) - tail, len(right)), True


def shared(left: Sequence[Hashable], right: Sequence[Hashable]) -> int:
    """The length of the start that they have in common."""
    unequal = (i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(unequal, min(len(left), len(right)))


def _pair(
    left: Sequence[Hashable], right: Sequence[Hashable], kinds: tuple[list[str], list[str]]
) -> Iterator[tuple[int | None, int | None, bool]]:
    """Index pairs, marked equal or not. Unequal members are paired only with their own kind."""
    for a, b, equal in align(left, right):
        if equal:
            yield from ((i, j, True) for i, j in zip(a, b, strict=True))
            continue
        for x, y, alike in align([kinds[0][i] for i in a], [kinds[1][j] for j in b]):
            if alike:
                yield from ((a[i], b[j], False) for i, j in zip(x, y, strict=True))
            else:
                yield from ((a[i], None, False) for i in x)
                yield from ((None, b[j], False) for j in y)


def leaves(expected: Json, actual: Json, path: str = "") -> Iterator[Place]:
    """Each smallest part that differs."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in {**actual, **expected}:
            inner = f"{path}.{key}" if path else key
            yield from leaves(expected.get(key, ABSENT), actual.get(key, ABSENT), inner)
    elif isinstance(expected, list) and isinstance(actual, list):
        names = [name(member) for member in expected], [name(member) for member in actual]
        keys = [jsonio.canonical(m) for m in expected], [jsonio.canonical(m) for m in actual]
        if keys[0] != keys[1] and sorted(keys[0]) == sorted(keys[1]):
            named = all(names[0]) and names[0] != names[1]
            yield Place(f"{path}: order", names[0] if named else expected, names[1] if named else actual)
            return
        for i, j, equal in _pair(*keys, names):
            if not equal:
                step = (names[1][j] or j) if j is not None else (names[0][i or 0] or i)
                yield from leaves(_at(expected, i), _at(actual, j), f"{path}[{step}]")
    elif expected is ABSENT or actual is ABSENT or not jsonio.same(expected, actual):
        yield Place(path, expected, actual)


def name(member: Json) -> str:
    """A tool is known by its name; its position tells a reader nothing."""
    found = dig(member, "name")
    is_tool = isinstance(found, str) and "type" not in member and {"description", "parameters"} & {*member}
    return str(found) if is_tool else ""


def _at(members: list[Json], index: int | None) -> Json:
    return ABSENT if index is None else members[index]


def shape(record: Json) -> bytes:
    """Equal for records that differ only in numbers which depend on what came before them."""
    return _NUMBERING.sub(b"", jsonio.canonical(record))


def records(expected: list[Json], actual: list[Json], kind: Callable[[Json], str]) -> list[Place]:
    """The differences between two lists of events or frames, in order. Empty only if they are equal."""
    exact = [jsonio.canonical(r) for r in expected], [jsonio.canonical(r) for r in actual]
    if exact[0] == exact[1]:
        return []
    kinds = [kind(r) for r in expected], [kind(r) for r in actual]
    labels = ordinals(kinds[0]), ordinals(kinds[1])
    shapes = [_NUMBERING.sub(b"", r) for r in exact[0]], [_NUMBERING.sub(b"", r) for r in exact[1]]
    places: list[Place] = []
    shifted, index = False, 0  # `index` is of the next expected record
    pairs = list(_pair(*shapes, kinds))
    moves = _moves(pairs, shapes)
    for i, j, equal in pairs:
        label = labels[0][index] if j is None else labels[1][j]
        if (i, j) in moves:
            if move := moves[i, j]:
                old, new = (_rank(side, at) for side, at in zip(labels, move, strict=True))
                places.append(Place(f"{labels[0][move[0]]}: order", old, new, index))
        elif i is None or j is None:
            places.append(Place(label, _at(expected, i), _at(actual, j), index))
        elif exact[0][i] != exact[1][j] and not (equal and shifted):
            found = list(leaves(expected[i], actual[j]))
            real = [p for p in found if not _is_numbering(p)] if shifted else found
            places += (Place(f"{label}: {p.where}".removesuffix(": "), *p[1:3], i) for p in real or found)
        shifted = shifted or (not equal and bool(places))
        index += i is not None
    return places


def _moves(
    pairs: list[tuple[int | None, int | None, bool]], shapes: tuple[list[bytes], list[bytes]]
) -> dict[tuple[int | None, int | None], tuple[int, int] | None]:
    """A record that is missing here and extra there has moved. The earlier pair gets both its positions."""
    missing: dict[bytes, list[tuple[int, int]]] = {}
    for order, (i, j, _) in reversed(list(enumerate(pairs))):
        if i is not None and j is None:
            missing.setdefault(shapes[0][i], []).append((order, i))
    moves: dict[tuple[int | None, int | None], tuple[int, int] | None] = {}
    for order, (i, j, _) in enumerate(pairs):
        if i is None and j is not None and missing.get(shapes[1][j]):
            other, old = missing[shapes[1][j]].pop()
            moves[old, None] = moves[None, j] = None
            moves[(old, None) if other < order else (None, j)] = old, j
    return moves


def _rank(labels: list[str], index: int) -> str:
    return f"number {index + 1}, after {labels[index - 1]}" if index else "number 1"


def _is_numbering(place: Place) -> bool:
    key = place.where.rpartition(".")[2]
    if re.fullmatch(r"\w+Seqs\[\d+\]", key):
        return True
    if place.expected is ABSENT or place.actual is ABSENT:
        return False
    return shape({key: place.expected}) == shape({key: place.actual})


def ordinals(kinds: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for kind in kinds:
        seen[kind] += 1
        labels.append(f"{kind} #{seen[kind]}")
    return labels


def text(expected: str, actual: str, where: str) -> list[Place]:
    """The runs of lines that differ. Under `digest` a line is a paragraph."""
    unit = "paragraph" if DIGEST.match(actual) else "line"
    old, new = _lines(expected), _lines(actual)
    return [
        Place(
            f"{where}: {unit} {a.start + 1}",
            "".join(old[a.start : a.stop]) or ABSENT,
            "".join(new[b.start : b.stop]) or ABSENT,
            a.start,
        )
        for a, b, equal in align(old, new)
        if not equal
    ]


def _lines(value: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", value)


def describe(places: list[Place], passages: Mapping[str, str] | None = None) -> Difference:
    """`places` must not be empty. `passages` holds the live text behind digests."""
    shown = [(place.where, *_sides(place, passages or {})) for place in places[:_PLACES_SHOWN]]
    lines = [line for where, old, new in shown for line in (f"@@ {where}", *_changes(old, new))]
    if len(places) > _PLACES_SHOWN:
        lines.append(f"@@ and {counted(len(places) - _PLACES_SHOWN, 'more place')}")
    where, old, new = shown[0]
    return Difference(Divergence(where, *_window(old, new)), "\n".join(lines), places[0].position)


def _sides(place: Place, passages: Mapping[str, str]) -> tuple[str | None, str | None]:
    sides = place.expected, place.actual
    # Strings go unquoted, unless that would make "1" look like 1.
    bare = all(side is ABSENT or isinstance(side, str) for side in sides)
    old, new = (None if s is ABSENT else s if bare else jsonio.dumps(s) for s in sides)
    revealed = old and reveal(old, passages), new and reveal(new, passages)
    # A suite that has just switched to digests stores as text what the run gives as hashes.
    return (old, new) if revealed[0] == revealed[1] else revealed


def _window(old: str | None, new: str | None) -> tuple[str | None, str | None]:
    """The part of two long texts around their first difference."""
    start = max(0, shared(old or "", new or "") - _WIDTH // 4)
    if start == 0 or max(len(old or ""), len(new or "")) <= _WIDTH:
        return old and clip(old, _WIDTH), new and clip(new, _WIDTH)
    return old and clip("…" + old[start:], _WIDTH), new and clip("…" + new[start:], _WIDTH)


def _changes(old: str | None, new: str | None) -> list[str]:
    ended = all(side is None or side.endswith("\n") for side in (old, new))
    left, right = ([] if s is None else (s[:-1] if ended else s).split("\n") for s in (old, new))
    lines = list(islice(_marked(left, right), _LINES_SHOWN + 1))
    return lines if len(lines) <= _LINES_SHOWN else [*lines[:-1], "  …"]


def _marked(left: list[str], right: list[str]) -> Iterator[str]:
    for a, b, equal in align(left, right):
        if equal:
            kept = [left[i] for i in a] if len(a) <= 3 else [left[a[0]], "…", left[a[-1]]]
            yield from (f"  {clip(line, 200)}" for line in kept)
            continue
        half = _LINES_SHOWN // 2 if a and b else _LINES_SHOWN + 1
        pairs = [_window(*p) for p in zip_longest([left[i] for i in a[:half]], [right[j] for j in b[:half]])]
        yield from (f"- {line}" for line, _ in pairs if line is not None)
        yield from (f"+ {line}" for _, line in pairs if line is not None)
        if max(len(a), len(b)) > half:
            yield "  …"
