"""Files and texts as people really have them, in place of a story's tidy ones."""

import codecs
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace

from snapshot.base.jsonio import JsonObject
from snapshot.commands.explore.draft import Draft
from snapshot.commands.explore.mishaps import Vary
from snapshot.commands.explore.point import Point, Varied, points
from snapshot.suite.verbs import Act, Verb

# Each means something to a function that replaces text. None makes one fail, which an agent could report.
_SPECIAL = r"costs $& or $1, $$ and $` in C:\new\table \\ \g<0> café"
_EMOJI = "😀"
# 240 kB is past every limit seen on a tool's output, and within those on the size of a file.
_LONG = {"line": _EMOJI * 60_000, "lines": "\n".join([_EMOJI * 400] * 150)}


def _lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def crlf(data: bytes) -> bytes:
    return _lf(data).replace(b"\n", b"\r\n")


def mixed(data: bytes) -> bytes:
    lines = _lf(data).splitlines(keepends=True)
    return b"".join(crlf(line) if number % 2 else line for number, line in enumerate(lines))


def with_bom(data: bytes) -> bytes:
    return codecs.BOM_UTF8 + data.removeprefix(codecs.BOM_UTF8)


def with_latin_1(data: bytes) -> bytes:
    return data + "caf\xe9 au lait\n".encode("latin-1")


def unended(data: bytes) -> bytes:
    return data.rstrip(b"\r\n")


def of_file(verb: Verb, change: Callable[[bytes], bytes | None]) -> Vary:
    """At each such call of a file that the story starts with."""

    def vary(point: Point) -> Iterator[Varied]:
        for index, act in point.acts():
            if act.verb is verb and (data := point.so_far.file(act.path)) and change(data) != data:
                told = point.so_far.with_file(act.path, change(data))
                yield Varied(told, point.at, index, needs_effect=verb is Verb.EDIT)

    return vary


def executable(point: Point) -> Iterator[Varied]:
    seed = point.so_far.seed
    for index, act in point.acts():
        if act.verb is Verb.EDIT and point.so_far.file(act.path) and act.path not in seed.executables:
            told = replace(point.so_far, seed=seed._replace(executables={*seed.executables, act.path}))
            yield Varied(told, point.at, index, needs_effect=True)


def _call(act: Act, original: JsonObject) -> JsonObject:
    said = {
        Verb.READ: act.path,
        Verb.WRITE: {"path": act.path, "content": act.new},
        Verb.EDIT: {"path": act.path, "old": act.old, "new": act.new},
        Verb.SHELL: act.command,
    }
    return {act.verb.value: said[act.verb], **{key: original[key] for key in original.keys() & {"answer"}}}


def _in_new_text(point: Point, text: str) -> Iterator[Varied]:
    for index, act in point.acts():
        if act.verb in (Verb.WRITE, Verb.EDIT) and not index:  # the others of a reply would show no more
            new = f"{text}\n{act.new}"
            reply = point.with_call(index, _call(act._replace(new=new), point.calls[index]))
            yield point.instead(reply)._replace(call=index, needs_effect=True)


def special_characters(point: Point) -> Iterator[Varied]:
    return _in_new_text(point, _SPECIAL)


def trailing_spaces(point: Point) -> Iterator[Varied]:
    return _in_new_text(point, "\tends in two spaces  ")


def spaces_in_name(point: Point) -> Iterator[Varied]:
    for index, act in point.acts():
        if act.path and not index:
            folder, name = posixpath.split(act.path)
            told = _renamed(point, act.path, posixpath.join(folder, f"my new (é) {name}"))
            yield Varied(told, point.at, index, needs_effect=act.verb is not Verb.READ)


def _renamed(point: Point, old: str, new: str) -> Draft:
    told = point.so_far.with_file(old, None).with_file(new, point.so_far.file(old))
    for one in (one for one in points(point.story, point.seed) if one.at < point.turn.stop):
        for index, act in ((index, act) for index, act in one.acts() if act.path == old):
            reply = one.with_call(index, _call(act._replace(path=new), one.calls[index]))
            told = told.spliced(one.at, one.at + 1, reply)
    return told


def long_output(point: Point) -> Iterator[Varied]:
    """Wherever an agent cuts it, one of the two files has the middle of an emoji there."""
    verbs = [act.verb for _, act in point.acts() if act.verb in (Verb.READ, Verb.SHELL)]
    for label, text in _LONG.items() if verbs else ():
        files = {"even.txt": f"{text}\n", "odd.txt": f"a{text}a\n"}
        calls = ({"read": name} if verbs[0] is Verb.READ else {"shell": f"cat {name}"} for name in files)
        varied = point.before(*calls)
        told = varied.draft
        for name, content in files.items():
            told = told.with_file(name, content.encode())
        yield varied._replace(draft=told, label=label)
