"""Strict YAML: one document of JSON values, with the line of every key.

Values are built straight from the parser's events. PyYAML's own constructor would turn `no` into a boolean,
let a repeated key win, and expand aliases without bound.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import yaml

from snapshot.base import files, limits
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import SAFE_INTEGER, Json, dumps
from snapshot.base.memo import ParsedTexts
from snapshot.base.text import clip

KeyPath: TypeAlias = tuple[str | int, ...]  # the keys and indexes that lead to a value

_PARSER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # libyaml is about ten times as fast
_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_QUOTE_PLACEHOLDER = 'Put quotes around a value that holds a placeholder, as in "{{cwd}}/notes".'
# Pasted from a web page, it looks like a space, but joins a key to its value or to its indentation.
_NO_BREAK_SPACE = re.compile("(?:^-?|:)\u00a0")
_PLAIN_SPACE = "Replace the no-break space (U+00A0) with a plain one, or quote the value."
_LINE_END = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
# A `#` that goes on with the sentence, as in `order #12` or `the # sign`.
_CUT_AT_A_HASH = re.compile(r"(?: #(?:[^\s#]| \d)|\b(?:an?|the|with|by|of|to|and|or|is) #)")
# In double quotes, a pattern's `\b` and the `\t` of `C:\temp` are control characters.
UNMEANT_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\b|(?<![\w\\])[C-Z]:\\[aefrtv]|^"[CD]:\\n\w')
_KEYS = re.compile(r"^ *(?:- +)*(?:[\w.-]+: +|[\w.-]+:$)?")
_IN_QUOTES = "Put the whole text in quotes."
_PARSED = ParsedTexts()  # many manifests are alike


@dataclass(frozen=True)
class YamlDocument:
    label: str  # names the file in messages
    value: Json
    lines: dict[KeyPath, int]
    respelled: dict[KeyPath, tuple[str, str]] = field(default_factory=dict)  # as typed, and as read

    def line(self, place: KeyPath) -> int:
        """The line of `place`, or of the nearest value around it that the file spells out."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)


def read(path: Path, label: str) -> YamlDocument:
    return parse(files.read_text(path, label, limits.CONFIG_BYTES), label)


def parse(text: str, label: str) -> YamlDocument:
    """Raises FormatError. An empty file has the value None."""
    return YamlDocument(label, *_PARSED.value(text, lambda: _parsed(text, label)))


def _parsed(text: str, label: str) -> tuple[Json, dict[KeyPath, int], dict[KeyPath, tuple[str, str]]]:
    builder = _Builder(label, _LINE_END.split(text))
    if found := _FORBIDDEN.search(text):
        builder.line = text.count("\n", 0, found.start()) + 1
        builder.refuse(f"character U+{ord(found[0]):04X} is not allowed", "Remove it, or write an escape.")
    try:
        for event in yaml.parse(text, Loader=_PARSER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        lines = text.rstrip("\n").split("\n")
        builder.line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
        problem = ", ".join(filter(None, (error.context, error.problem)))
        pasted = "\u00a0" in "".join(lines[max(0, builder.line - 2) : builder.line])
        builder.refuse(problem, _PLAIN_SPACE if pasted else _syntax_hint(lines[builder.line - 1]))
    except (ValueError, OverflowError) as error:  # an escape that names no character, or a huge integer
        builder.refuse(clip(str(error), 80), "Correct the value, or put it in single quotes.")
    for anchor, builder.line in builder.unused.items():  # noqa: B020
        builder.refuse(f"&{clip(anchor, 60)} is read as an anchor, and not as text", _IN_QUOTES)
    return builder.result, builder.lines, builder.respelled


def _syntax_hint(line: str) -> str:
    if line.startswith(("```", "~~~")):
        return "Remove the lines of the code fence (```) that came with the pasted text."
    if re.search(r"""(?:^|[:,\[-])[^"':,\[]*\{\{""", line[:1000]):
        return _QUOTE_PLACEHOLDER
    if "\t" in line:
        return "Indent with spaces, not tabs."
    value = _KEYS.sub("", line[:1000], count=1)
    if value[:1] not in "\"'[{" and re.search(r":(?: |$)", value):
        return f"A colon in unquoted text is read as the end of a key. {_IN_QUOTES}"
    if value[:1] in ("`", "@", "%", "*", "&", ">", "|", "[") and not value.rstrip().endswith("]"):
        return f"Unquoted text cannot begin with {value[0]}. {_IN_QUOTES}"
    if "\\" in line:
        return "Put a value that holds backslashes in single quotes."
    return "Check the indentation, brackets and quotes on this line and the one before."


def _plain(text: str) -> Json:
    """Only JSON's spellings are numbers, so `010`, `1:30` and dates stay text."""
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text)
    if match is None:
        return text
    if not match[1] and not match[2]:
        return int(text)
    number = float(text)
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() and abs(number) <= SAFE_INTEGER else number


@dataclass
class _Node:
    """A value, and what it costs with its aliases expanded."""

    value: Json
    place: KeyPath = ()
    anchor: str | None = None
    nodes: int = 1
    characters: int = 0
    height: int = 0
    key: str | None = None  # in an open mapping, the key whose value comes next


class _Builder:
    def __init__(self, label: str, source: list[str]) -> None:
        self.source = source
        self.respelled: dict[KeyPath, tuple[str, str]] = {}
        self.unused: dict[str, int] = {}  # the line of each anchor on a text, until an alias names it
        self.label = label
        self.result: Json = None
        self.lines: dict[KeyPath, int] = {}
        self.line = 1
        self.open: list[_Node] = []
        self.anchors: dict[str, _Node] = {}
        self.nodes = 0
        self.characters = 0

    def refuse(self, problem: str, hint: str) -> NoReturn:
        raise FormatError(f"{self.label}:{self.line}: invalid YAML: {problem}", hint) from None

    def take(self, event: Any) -> None:
        self.line = event.start_mark.line + 1
        if getattr(event, "tag", None):
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            self.refuse(f"tag {clip(tag, 60)} is not allowed", "Remove the tag, or quote the whole value.")
        if isinstance(event, yaml.ScalarEvent) and not event.style and _NO_BREAK_SPACE.search(event.value):
            self.refuse("a no-break space stands where a space should", _PLAIN_SPACE)
        if isinstance(event, yaml.CollectionEndEvent):
            self._attach(self.open.pop())
        elif isinstance(event, yaml.NodeEvent):
            is_key = self.open and isinstance(self.open[-1].value, dict) and self.open[-1].key is None
            (self._key if is_key else self._value)(event)
        elif isinstance(event, yaml.DocumentStartEvent) and self.nodes:
            self.refuse("the file holds more than one document", "Remove this `---` line.")

    def _key(self, event: Any) -> None:
        parent = self.open[-1]
        if isinstance(event, yaml.MappingStartEvent):
            self.refuse("an unquoted {{...}} is read as a mapping inside a mapping", _QUOTE_PLACEHOLDER)
        if not isinstance(event, yaml.ScalarEvent):
            self.refuse("a key must be text", "Write the key out, in quotes if it starts with [ or *.")
        if event.value == "<<" and not event.style:
            self.refuse("merge keys (<<) are not supported", "Write the entries out.")
        if not event.style and re.match(r" *[,}]", self._after(event)):
            self.refuse(
                f"the comma before {dumps(clip(event.value, 60))} ends the text before it", _IN_QUOTES
            )
        place = (*parent.place, event.value)
        if event.value in parent.value:
            hint = f"Keep one; the first is on line {self.lines[place]}."
            self.refuse(f"duplicate key {dumps(clip(event.value, 60))}", hint)
        parent.key = event.value
        parent.characters += len(event.value)
        self.lines[place] = self.line

    def _value(self, event: Any) -> None:
        place = self._next_place()
        self.lines.setdefault(place, self.line)
        if isinstance(event, yaml.AliasEvent):
            node = self._aliased(event.anchor or "")
        elif isinstance(event, yaml.ScalarEvent):
            self._require_as_meant(event)
            value = event.value if event.style else _plain(event.value)
            if type(value) in (int, float) and dumps(value) != event.value:
                self.respelled[place] = event.value, dumps(value)
            elif value is None and not event.value and (after := self._after(event).strip()).startswith("#"):
                self.respelled[place] = after, "null"
            node = _Node(value, place, event.anchor, characters=len(event.value))
        else:
            empty: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
            node = _Node(empty, place, event.anchor, height=1)
        self._count(node)
        if isinstance(event, yaml.CollectionStartEvent):
            self.open.append(node)
        else:
            self._attach(node)

    def _after(self, event: Any) -> str:
        """The rest of the line on which it ends."""
        end = event.end_mark
        return "".join(self.source[end.line : end.line + 1])[end.column : end.column + 80]

    def _require_as_meant(self, event: Any) -> None:
        """Refuse valid YAML that says something else than its author can have meant."""
        start, end, after = event.start_mark, event.end_mark, self._after(event)
        if event.anchor:
            self.unused[event.anchor] = self.line
        if event.style == '"' and not event.value.isprintable():
            lines = self.source[start.line : end.line + 1]
            lines[-1] = lines[-1][: end.column]
            if UNMEANT_ESCAPE.search("\n".join(lines)[start.column :]):
                problem = "in double quotes, a backslash and its letter are read as a control character"
                self.refuse(problem, "Use single quotes. For a backspace, write \\x08.")
        if event.style:
            return
        last_word = event.value[-20:]
        is_cut = any(m.end() > len(last_word) for m in _CUT_AT_A_HASH.finditer(last_word + after[:4]))
        if after.startswith(" #") and is_cut:
            self.line = end.line + 1
            hint = f"{_IN_QUOTES} If it is a comment, put it on a line of its own."
            self.refuse(f"{dumps(clip(after.strip(), 40))} is read as a comment", hint)
        for number in range(start.line + 1, end.line + 1):
            if self.source[number].lstrip().startswith("- "):
                self.line = number + 1
                hint = "Line its `-` up with that of the entry above. For text of several lines, write `|`."
                self.refuse("this line is read as more of the text above it", hint)

    def _next_place(self) -> KeyPath:
        if not self.open:
            return ()
        parent = self.open[-1]
        return (*parent.place, len(parent.value) if parent.key is None else parent.key)

    def _aliased(self, anchor: str) -> _Node:
        if anchor not in self.anchors:
            hint = "Quote a value that starts with *. An alias must follow the whole value that it names."
            self.refuse(f"unknown alias *{clip(anchor, 60)}", hint)
        self.unused.pop(anchor, None)
        return self.anchors[anchor]

    def _count(self, node: _Node) -> None:
        self.nodes += node.nodes
        self.characters += node.characters
        if len(self.open) + node.height > limits.NESTING:
            self.refuse(f"nested deeper than the limit of {limits.NESTING} levels", "Flatten the value.")
        if self.nodes > limits.YAML_NODES:
            problem = f"more than the limit of {limits.YAML_NODES} values, with aliases expanded"
            self.refuse(problem, "Use fewer values or aliases.")
        if self.characters > limits.CONFIG_BYTES:
            problem = f"larger than the limit of {limits.size(limits.CONFIG_BYTES)}, with aliases expanded"
            self.refuse(problem, "Use fewer aliases.")

    def _attach(self, node: _Node) -> None:
        if node.anchor:
            self.anchors[node.anchor] = node
        if not self.open:
            self.result = node.value
            return
        parent = self.open[-1]
        parent.nodes += node.nodes
        parent.characters += node.characters
        parent.height = max(parent.height, node.height + 1)
        if parent.key is None:
            parent.value.append(node.value)
        else:
            parent.value[parent.key] = node.value
            parent.key = None
