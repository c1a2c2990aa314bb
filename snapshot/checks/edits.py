"""The rules of edits: the file holds what was asked, and every other byte is as it was."""

import codecs
import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

from snapshot.base.jsonio import dumps
from snapshot.base.text import clip
from snapshot.cases.trace import Trace
from snapshot.checks.outcomes import Ended, FileHistory
from snapshot.formats import diff
from snapshot.formats.dialogue import ToolCall
from snapshot.rulebook import work
from snapshot.rulebook.rule import Breach, Rule
from snapshot.suite.verbs import Act, Verb

_BOM = codecs.BOM_UTF8
_LINE_END = re.compile(rb"\r?\n")
_TRAILING = re.compile(rb"(?m)(?<![ \t])[ \t]+$")
_WORD = re.compile(rb"\w+")
_MARKDOWN = (".md", ".mdx")
_SHORT_LINE = 6
_MOST_CALLS = 6  # to one file in one reply
# How agents say that an edit is done, that it failed, that its text is not there, and that it is not allowed.
_DONE = re.compile(r"(?i)\b(?:success\w*|ok|done|edited|updated|replaced|applied|wrote|written|created)\b")
_FAILED = re.compile(r"(?i)error|fail|false|invalid|unable|unsupported|refus|exists|\bno\b|not\b|n't")
_NOT_THERE = re.compile(
    r"(?i)(?:not|n't|to) (?:be )?(?:find|found|match|appear|contain|occur)|\b0 times|line.end|CRLF|carriage"
    r"|\b(?:no|0|zero) (?:match|occur|such text)"
)
_FORBIDDEN = re.compile(
    r"(?i)permi|denied|deny|approv|allow|forbid|reject|\buser\b|block|hook|polic|sandbox|protect|cancel|abort"
    r"|read.only|\bmode\b|been read|read (?:it|the file|first)|first read|without reading|no such tool"
)


class _Wrong(NamedTuple):
    rule: Rule
    subject: str
    detail: str


class _Cut(NamedTuple):
    """A file as it should be after an edit: what the edit leaves alone, around what it puts in."""

    head: bytes
    new: bytes
    tail: bytes


def breaches(trace: Trace, histories: list[FileHistory]) -> Iterator[Breach]:
    for history in histories:
        calls = [one for one in history.calls if not one.is_refused]
        acts = [act for one in calls if (act := one.watched.act) and act.verb in (Verb.WRITE, Verb.EDIT)]
        if acts and len(acts) == len(calls) <= _MOST_CALLS:
            for rule, subject, detail in _judged(trace, history, calls, acts):
                if subject == "trailing spaces" and history.path.lower().endswith(_MARKDOWN):
                    subject += " in Markdown"  # where they break a line, so `known` must tell it apart
                said = f"{history.place}: the {acts[-1].verb} of {clip(history.path, 120)} {detail}"
                yield Breach(rule, subject, said, line=history.line)


def _judged(trace: Trace, history: FileHistory, calls: list[Ended], acts: list[Act]) -> Iterator[_Wrong]:
    before, after = (state.data if state else None for state in (history.before, history.after))
    if history.before and history.after and history.before.mode & ~history.after.mode & 0o100:
        yield _Wrong(work.EDIT_KEEPS_MODE, "", "took away its execute bit")
    sure = [n for n, one in enumerate(calls) if _is_reported_done(one.logged, acts[n])]
    some = (chosen for size in range(len(acts), -1, -1) for chosen in combinations(range(len(acts)), size))
    tries = [_tried(before, [acts[n] for n in chosen], after) for chosen in some if {*sure} <= {*chosen}]
    if all(tries):
        yield from tries[0]
    elif before and before == after and len(acts) == 1 and not trace.dialogue.other_permissions:
        yield from _refusal(before, acts[0], calls[0].logged)


def _is_reported_done(call: ToolCall, act: Act) -> bool:
    """Some wires mark no failure, and some agents call every result complete, so its words count too."""
    words = _own_words(call, act)
    has_doubt = call.has_failed or any(one.search(words) for one in (_FAILED, _NOT_THERE, _FORBIDDEN))
    return not has_doubt and (call.has_failed is False or bool(_DONE.search(words)))


def _own_words(call: ToolCall, act: Act) -> str:
    """The result, without what it quotes of the call. A short line may be a part of any word."""
    words = call.any_result or ""
    quotable = act.path, PurePath(act.path).name, *f"{act.old}\n{act.new}".splitlines()
    for text in (text.strip() for text in quotable if len(text.strip()) > _SHORT_LINE):
        words = words.replace(text, "")
    return words


def _tried(before: bytes | None, acts: list[Act], after: bytes | None) -> list[_Wrong]:
    """What is wrong, if just these were carried out. Nothing, if what they mean is open to doubt."""
    if not acts:
        return [] if before == after else [_Wrong(work.EDIT_AS_ASKED, "", "changed the file")]
    *earlier, last = acts
    data = before
    for act in earlier:
        if (cut := _applied(data, act)) is None:
            return []
        data = b"".join(cut)
    if (cut := _applied(data, last)) is None:
        return list(_of_loose_edit(data, last, after)) if data and after and not earlier else []
    if after is None:
        return [_Wrong(work.EDIT_AS_ASKED, "", "left no file")]
    if last.verb is Verb.WRITE:
        wrongs = (
            []
            if last.is_patch and _has_lines(after, cut.new)
            else list(_of_write(data or b"", cut.new, after))
        )
    elif (again := _applied(b"".join(cut), last)) and b"".join(again) == after != b"".join(cut):
        wrongs = [_Wrong(work.TURN_CALL_RUNS_ONCE, Verb.EDIT.value, "was made twice")]
    else:
        wrongs = list(_of_edit(data or b"", cut, after))
    if earlier and _ends(before or b"") == "mixed":  # so the ends of the earlier edits' lines are free too
        wrongs = [one for one in wrongs if one.rule is not work.EDIT_KEEPS_LINE_ENDS]
    unchanged = _Wrong(work.EDIT_AS_ASKED, "", "was reported as done, but the file is as it was")
    return [unchanged] if wrongs and after == before else wrongs


def _applied(data: bytes | None, act: Act) -> _Cut | None:
    """None unless the old text stands there once. Agents differ in what they make of a near miss."""
    old, new = (text.encode(errors="replace") for text in (act.old, act.new))
    if act.verb is Verb.WRITE:
        return _Cut(b"", new, b"")
    if act.is_patch and new:  # the last line may have no end
        old, new = old.removesuffix(b"\n"), new.removesuffix(b"\n")
    pattern = _LINE_END.pattern.join(map(re.escape, _LINE_END.split(old)))
    if act.is_patch:
        pattern = rb"(?:^|(?<=\A" + _BOM + b"))" + pattern + rb"(?=\r?$)" * (not old.endswith(b"\n"))
    found = list(re.finditer(pattern, data, re.MULTILINE)) if data and old else []
    if data is None or len(found) != 1:
        return None
    is_own = b"\r" in old + new  # the model has spelled the line ends itself
    new = new if is_own or _ends(data) != "CRLF" else _LINE_END.sub(b"\r\n", new)
    return _Cut(data[: found[0].start()], new, data[found[0].end() :])


def _ends(data: bytes) -> str:
    crlf, every = data.count(b"\r\n"), data.count(b"\n")
    return "LF" if not crlf else "CRLF" if crlf == every else "mixed"


def _lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _has_lines(data: bytes, content: bytes) -> bool:
    """A patch gives lines, and does not say how they end."""
    return _lf(content) in (_lf(data), _lf(data) + b"\n")


def _of_write(before: bytes, content: bytes, after: bytes) -> Iterator[_Wrong]:
    """An agent may keep the mark and the line ends of a file that it replaces."""
    bare = after.removeprefix(_BOM) if before.startswith(_BOM) else after
    if content in (after, bare) or (
        b"\r\n" in before and _lf(bare) == _lf(content) and _ends(bare) == "CRLF"
    ):
        return
    yield _Wrong(work.EDIT_AS_ASKED, _kind_of_loss(content, after), _first_difference(content, after))


def _of_edit(before: bytes, cut: _Cut, after: bytes) -> Iterator[_Wrong]:
    head, tail, ends = cut.head.removeprefix(_BOM), cut.tail, _ends(before)
    if b"".join(cut) == after:
        return
    if before.startswith(_BOM) != after.startswith(_BOM):
        did = "removed" if before.startswith(_BOM) else "added"
        yield _Wrong(work.EDIT_KEEPS_BOM, "", f"{did} the byte-order mark")
    wanted, after = head + cut.new + tail, after.removeprefix(_BOM)
    if _lf(wanted) == _lf(after):
        others = tail.removeprefix(b"\r") if ends == "mixed" else tail  # there, its own last end is free
        if not (after.startswith(head) and after.endswith(others)):
            detail = f"changed the ends of other lines, from {ends} to {_ends(after)}"
            detail = "changed the ends of other lines" if ends == _ends(after) else detail
            yield _Wrong(work.EDIT_KEEPS_LINE_ENDS, ends, detail)
        elif ends != "mixed" == _ends(after) and after != wanted:
            yield _Wrong(work.EDIT_KEEPS_LINE_ENDS, ends, f"left mixed line ends in a file of {ends}")
        return
    is_within = _lf(after).startswith(_lf(head)) and _lf(after)[len(_lf(head)) :].endswith(_lf(tail))
    loss = _kind_of_loss(wanted, after)
    rule = work.EDIT_AS_ASKED if is_within and loss != "final newline" else work.EDIT_KEEPS_BYTES
    yield _Wrong(rule, loss, _first_difference(_lf(wanted), _lf(after)))


def _of_loose_edit(before: bytes, act: Act, after: bytes) -> Iterator[_Wrong]:
    """An agent may overlook quotes or spaces to find the text. Then only the lines that it found are free."""
    old, bare = act.old.encode(errors="replace"), before.removeprefix(_BOM)
    words = _WORD.findall(old)
    found = list(re.finditer(rb"\W*".join(words), bare)) if words else []
    if len(found) != 1:
        return
    edges, lines = _WORD.split(old), bare.splitlines(keepends=True)
    first = len(bare[: found[0].start() + 1].splitlines()) - 1 - edges[0].count(b"\n")
    past = len(bare[: found[0].end()].splitlines()) + edges[-1].count(b"\n")
    # Blank lines beside the text may have been taken for a part of it.
    written = [number for number, line in enumerate(lines) if line.strip()]
    head = b"".join(lines[: max((n + 1 for n in written if n < first), default=0)])
    tail = b"".join(lines[min((n for n in written if n >= past), default=len(lines)) :])
    left = after.removeprefix(_BOM).splitlines(keepends=True)
    new = b"".join(left[len(head.splitlines()) : max(len(left) - len(tail.splitlines()), 0)])
    for rule, subject, detail in _of_edit(before, _Cut(before.removesuffix(bare) + head, new, tail), after):
        if rule is work.EDIT_KEEPS_BYTES and subject in ("", "trailing spaces"):
            yield _Wrong(rule, "loose match", f"matched its text loosely, and {detail}")
        elif rule is not work.EDIT_AS_ASKED:
            yield _Wrong(rule, subject, detail)


def _kind_of_loss(wanted: bytes, found: bytes) -> str:
    """The kinds that a `known` entry can name, without hiding the others."""
    if wanted.removeprefix(_BOM) == found != wanted:
        return "byte-order mark"
    wanted, found = _lf(wanted), _lf(found)
    if wanted == found:
        return "line ends"
    if wanted.rstrip(b"\n") == found.rstrip(b"\n"):
        return "final newline"
    if _TRAILING.sub(b"", wanted) == _TRAILING.sub(b"", found):
        return "trailing spaces"
    is_ascii_whole = re.sub(rb"[\x80-\xff]", b"", wanted) == re.sub(rb"[\x80-\xff]", b"", found)
    return "not UTF-8" if is_ascii_whole and not _is_utf8(wanted) else ""


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data


def _first_difference(wanted: bytes, found: bytes) -> str:
    at = diff.shared(wanted, found)
    start = max(wanted.rfind(b"\n", 0, at) + 1, at - 40)

    def shown(data: bytes) -> str:
        line = b"".join(data[start:].partition(b"\n")[:2]).decode(errors="backslashreplace")
        return f'"{clip(dumps(line)[1:-1], 100)}"'.replace("\\\\x", "\\x") if line else "nothing"

    number = wanted.count(b"\n", 0, at) + 1
    return f"left {shown(found)} at line {number}, in place of {shown(wanted)}"


def _refusal(data: bytes, act: Act, call: ToolCall) -> Iterator[_Wrong]:
    """An agent may forbid any edit. Only its own words can tell that from one that it could not make."""
    said, ends, cut = call.any_result, _ends(data), _applied(data, act)
    is_ordinary = ends != "mixed" and _is_utf8(data) and b"\0" not in data
    if act.verb is not Verb.EDIT or not (said and cut and is_ordinary) or b"".join(cut) == data:
        return
    words = _own_words(call, act)
    needs_care = ends == "CRLF" and act.old.encode(errors="replace") not in data
    if (_NOT_THERE.search(words) or needs_care) and not _FORBIDDEN.search(words):
        kind = "byte-order mark" if ends == "LF" and data.startswith(_BOM) else ends
        detail = f"was refused, though its text stands there once ({kind}): {dumps(clip(said.strip(), 200))}"
        yield _Wrong(work.EDIT_FINDS_TEXT, kind, detail)
