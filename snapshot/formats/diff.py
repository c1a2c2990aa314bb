"""Finding where two values differ.

Nothing is reported only if the two are equal. Beyond that, the aim is the fewest places that explain it: a
record that was added, dropped or moved is one difference, although it renumbers all that follow.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.failure import Where
from snapshot.base.jsonio import Json, dig
from snapshot.base.text import lines_of
from snapshot.formats.digests import DIGEST
from snapshot.formats.frames import update_kind

_ALIGNED = 4_000_000  # pairs; alignment is quadratic, so past this the two sides are paired in order

# What an inserted or removed record shifts in all that follow it.
_NUMBERING = re.compile(
    rb'(?<=[a-z]):\d+(?=\}\})|"(?:id|turn|step|seq|\w+Seq)":\d+|"\w+Seqs":\[[\d,]*\]|"shadowedRange":\{[^}]*\}'
)


class _Absent:
    """One side has nothing here. JSON's null is a value, so None will not do."""


ABSENT = _Absent()


Key: TypeAlias = str | int


class Mismatch(NamedTuple):
    where: Where
    expected: Json
    actual: Json
    position: int = 0  # of the expected record or line
    keys: tuple[Key, ...] = ()  # the way to it within its record or value; a tool goes by its name
    records: tuple[Json, ...] = ()  # those that it lies in, the expected one first
    is_order: bool = False  # the same things stand in another order
    is_lines: bool = False  # the sides are some lines of a longer text

    @property
    def field(self) -> str:
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "")

    @property
    def presence(self) -> str:
        """`new` or `gone`, if only one side has the value."""
        return "" if self.is_lines else "new" * (self.expected is ABSENT) or "gone" * (self.actual is ABSENT)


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


def paired(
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


def leaves(expected: Json, actual: Json, path: str = "", way: tuple[Key, ...] = ()) -> Iterator[Mismatch]:
    """Each smallest part that differs."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in {**actual, **expected}:
            inner = f"{path}.{key}" if path else key
            yield from leaves(expected.get(key, ABSENT), actual.get(key, ABSENT), inner, (*way, key))
    elif isinstance(expected, list) and isinstance(actual, list):
        names = [name(member) for member in expected], [name(member) for member in actual]
        keys = [jsonio.canonical(m) for m in expected], [jsonio.canonical(m) for m in actual]
        if keys[0] != keys[1] and sorted(keys[0]) == sorted(keys[1]):
            named = all(names[0]) and names[0] != names[1]
            old, new = names if named else (expected, actual)
            yield Mismatch(Where(f"{path}: order"), old, new, keys=way, is_order=True)
            return
        for i, j, equal in paired(*keys, names):
            if not equal:
                step = (names[1][j] or j) if j is not None else (names[0][i or 0] or i or 0)
                yield from leaves(_at(expected, i), _at(actual, j), f"{path}[{step}]", (*way, step))
    elif expected is ABSENT or actual is ABSENT or not jsonio.same(expected, actual):
        yield Mismatch(Where(path), expected, actual, keys=way)


def key_orders(expected: Json, actual: Json, path: str, way: tuple[Key, ...] = ()) -> Iterator[Mismatch]:
    """Objects whose shared keys stand in another order, which `leaves` does not see."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        old, new = [key for key in expected if key in actual], [key for key in actual if key in expected]
        if old != new:
            yield Mismatch(Where(f"{path}: order of keys"), old, new, keys=way, is_order=True)
        for key in old:
            yield from key_orders(expected[key], actual[key], f"{path}.{key}", (*way, key))
    elif isinstance(expected, list) and isinstance(actual, list):
        was, now = ({name(one) or n: one for n, one in enumerate(side)} for side in (expected, actual))
        for step in filter(now.__contains__, was):
            yield from key_orders(was[step], now[step], f"{path}[{step}]", (*way, step))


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


def event_kind(record: Json) -> str:
    return str(record["type"])


def frame_kind(frame: Json) -> str:
    embedded = dig(frame, "params", "event", "type")
    return str(update_kind(frame) or embedded or dig(frame, "method") or "response")


def records(expected: list[Json], actual: list[Json], kind: Callable[[Json], str]) -> list[Mismatch]:
    """The differences between two lists of events or frames, in order. Empty only if they are equal."""
    exact = [jsonio.canonical(r) for r in expected], [jsonio.canonical(r) for r in actual]
    if exact[0] == exact[1]:
        return []
    kinds = [kind(r) for r in expected], [kind(r) for r in actual]
    labels = ordinals(kinds[0]), ordinals(kinds[1])
    shapes = [_NUMBERING.sub(b"", r) for r in exact[0]], [_NUMBERING.sub(b"", r) for r in exact[1]]
    places: list[Mismatch] = []
    shifted, index = False, 0  # `index` is of the next expected record
    pairs = list(paired(*shapes, kinds))
    moves = _moves(pairs, shapes)
    for i, j, equal in pairs:
        label = labels[0][index] if j is None else labels[1][j]
        if (i, j) in moves:
            if move := moves[i, j]:
                old, new = (_rank(side, at) for side, at in zip(labels, move, strict=True))
                where, moved = replace(labels[0][move[0]], path="order"), (expected[move[0]],)
                places.append(Mismatch(where, old, new, index, records=moved, is_order=True))
        elif i is None or j is None:
            sides = _at(expected, i), _at(actual, j)
            places.append(Mismatch(label, *sides, index, records=sides))
        elif exact[0][i] != exact[1][j] and not (equal and shifted):
            found = list(leaves(expected[i], actual[j]))
            real = [p for p in found if not _is_numbering(p)] if shifted else found
            places += (
                p._replace(
                    where=replace(label, path=p.where.path), position=i, records=(expected[i], actual[j])
                )
                for p in real or found
            )
        if not (shifted or equal):  # a change of words alone renumbers nothing, and must hide nothing
            shifted = (
                i is None or j is None or _NUMBERING.findall(exact[0][i]) != _NUMBERING.findall(exact[1][j])
            )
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


def _rank(labels: list[Where], index: int) -> str:
    return f"number {index + 1}, after {labels[index - 1]}" if index else "number 1"


def _is_numbering(place: Mismatch) -> bool:
    key = place.where.path.rpartition(".")[2]
    if re.fullmatch(r"\w+Seqs\[\d+\]", key):
        return True
    if place.expected is ABSENT or place.actual is ABSENT:
        return False
    return shape({key: place.expected}) == shape({key: place.actual})


def ordinals(kinds: list[str]) -> list[Where]:
    seen: Counter[str] = Counter()
    labels = []
    for kind in kinds:
        seen[kind] += 1
        labels.append(Where("", kind, seen[kind]))
    return labels


def text(expected: str, actual: str, where: str) -> list[Mismatch]:
    """The runs of lines that differ. Under `digest` a line is a paragraph."""
    unit = "paragraph" if DIGEST.match(actual) else "line"
    old, new = lines_of(expected), lines_of(actual)
    return [
        Mismatch(
            Where(f"{where}: {unit} {a.start + 1}"), _joined(old, a), _joined(new, b), a.start, is_lines=True
        )
        for a, b, equal in align(old, new)
        if not equal
    ]


def _joined(lines: list[str], span: range) -> Json:
    return "".join(lines[span.start : span.stop]) or ABSENT
