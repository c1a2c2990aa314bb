"""Saying what happened to a value, by quoting it."""

from collections.abc import Sequence

from snapshot.base import jsonio
from snapshot.base.text import clip, counted
from snapshot.evidence.changes import edits
from snapshot.evidence.changes.edits import ValueEdit
from snapshot.evidence.changes.rewording import HIDDEN
from snapshot.formats.diff import Mismatch

_QUOTED = 48  # characters of each side


def of(subject: str, places: Sequence[Mismatch], whole_lines: bool = False) -> str:
    """The first edit, and how many others there are. With `whole_lines`, a short line is quoted whole."""
    first = places[0]
    if first.is_order:
        return f"{subject} " + ("is in another order" if first.keys or not first.records else "has moved")
    if first.presence:
        if not (first.keys and isinstance(first.keys[-1], int)):
            is_named = first.field in ("", "text", "content") or first.field in subject
            return f"{subject}{'' if is_named else f': {first.field}'} is {first.presence}"
        item = jsonio.dumps(first.actual if first.presence == "new" else first.expected)
        holder = f" of {first.field}" * (first.field not in subject)
        return f"{subject}: an item{holder} is {first.presence}: {clip(item, _QUOTED)}"
    if not edits.texts(first):
        [(old, new, _)] = edits.exact(first)
        return f"{subject}: {clip(old or '', _QUOTED)} is now {clip(new or '', _QUOTED)}"
    lines = list(dict.fromkeys(one for place in places if edits.texts(place) for one in edits.exact(place)))
    if not lines:
        return f"{subject} is the same text in other pieces"
    if edits.is_reordered(lines):
        return f"{subject}: its lines are in another order"
    own = edits.narrowed(lines[0])
    if lines[1:] and all(edits.narrowed(one) == own for one in lines):
        return f"{subject}: {_told(own)} in {len(lines)} lines"
    is_short = all(0 < len((side or "").strip()) <= _QUOTED for side in lines[0][:2])
    quoted = lines[0] if whole_lines and is_short and not _is_blank(own) else own
    rest = sum(max(len((side or "").splitlines()) for side in one[:2]) for one in lines[1:])
    return f"{subject}: {_told(quoted)}" + f", and {counted(rest, 'more line')} changed" * bool(rest)


def _is_blank(edit: ValueEdit) -> bool:
    return "".join(f"{edit.old}".split()) == "".join(f"{edit.new}".split())


def _told(edit: ValueEdit) -> str:
    old, new = edit.old or "", edit.new or ""
    if _is_blank(edit):
        return _of_blanks(old, new)
    old, new = old.strip(), new.strip()
    if HIDDEN in old:
        return f"it now says {_quote(new, 2)}" if new else "text that is stored as a digest is gone"
    if old and new:
        return f"{_quote(old)} is now {_quote(new)}"
    return f"{_quote(new or old, 2)} is {'new' if new else 'gone'}"


def _of_blanks(old: str, new: str) -> str:
    if old.replace("\r\n", "\n") == new.replace("\r\n", "\n"):
        return "a line end is now " + ("CRLF, and was LF" if len(new) > len(old) else "LF, and was CRLF")
    if old.strip("\r\n") == new.strip("\r\n"):
        return f"a line end is {'new' if len(new) > len(old) else 'gone'}"
    return "only its spacing differs"


def _quote(text: str, room: int = 1) -> str:
    return jsonio.dumps(clip(" ".join(text.split()) if "\n" in text else text, _QUOTED * room))
