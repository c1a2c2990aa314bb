"""Four calls that every coding agent has, and a composition's templates for them.

A template is filled to make a call of a script. It is also read backwards, so that the rules know what any
call asked for, whether a verb, a `tool` or a live model made it.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from snapshot.base import jsonio, shapes
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.keys import NO_DEFAULT, fields_of, key
from snapshot.base.shapes import TEXT, Field, Problem, Shape, filled, record
from snapshot.base.yamlio import KeyPath
from snapshot.formats import patches
from snapshot.formats.patches import Patch

_SLOT = re.compile(r"\{\{(path|content|old|new|command|patch)(:json)?\}\}")
_ANY_SLOT = re.compile(r"\{\{(?!cwd\}\})[\w:]+\}\}")
_ABSOLUTE = re.compile(r"\{\{|/|[A-Za-z]:[/\\]")


class Verb(StrEnum):
    READ = auto()
    WRITE = auto()
    EDIT = auto()
    SHELL = auto()


# The sets of placeholders that a template may have.
_FORMS = {
    Verb.READ: (("path",), ("command",)),
    Verb.WRITE: (("path", "content"), ("patch",)),
    Verb.EDIT: (("path", "old", "new"), ("patch",)),
    Verb.SHELL: (("command",),),
}


class Act(NamedTuple):
    """What a call asks for, in no agent's words."""

    verb: Verb
    path: str = ""
    old: str = ""
    new: str = ""  # of a write, the whole content
    command: str = ""
    is_patch: bool = False  # so that `old` and `new` are whole lines


class Template(Struct, frozen=True, rename="camel"):
    tool: str = key(NO_DEFAULT, "The agent's tool.")
    arguments: JsonObject | None = key(None, "Its arguments, with placeholders.")
    input: str = key("", "For a free-form tool: its text, with placeholders.")

    @property
    def is_patch(self) -> bool:
        return any("{{patch" in text for text in jsonio.strings([self.input, self.arguments]))

    def call(self, act: Act, text: str = "") -> JsonObject:
        """The keys of `script.yml` that say the same. `text` is the file's, which a patch must quote."""
        path = act.path if _ABSOLUTE.match(act.path) else "{{cwd}}/" + act.path
        is_edit = act.verb is Verb.EDIT
        values = {
            "path": path,
            "content": act.new,
            "old": act.old,
            "new": act.new,
            "command": act.command or shlex.join(["cat", path]),
            "patch": str(
                patches.of_edit(path, act.old, act.new, text) if is_edit else Patch(path, None, act.new)
            ),
        }

        def fill(template: str, _: str) -> str:
            return _SLOT.sub(lambda m: jsonio.dumps(values[m[1]]) if m[2] else values[m[1]], template)

        form = {"input": self.input} if self.input else {"arguments": self.arguments}
        return {"tool": self.tool, **jsonio.map_strings(form, fill)}

    def act(self, verb: Verb, tool: str, arguments: str) -> Act | None:
        """None unless the call has this form, and asks for nothing more."""
        if tool != self.tool:
            return None
        values: dict[str, str] = {}
        with suppress(ValueError):
            if _fits(
                self.input or self.arguments, arguments if self.input else jsonio.loads(arguments), values
            ):
                return _of_values(verb, values)
        return None


def _fits(template: Json, given: Json, values: dict[str, str]) -> bool:
    if not any(map(_SLOT.search, jsonio.strings(template))):
        return isinstance(template, str) or given == template or not (given or template)  # text is a caption
    if isinstance(template, dict) and isinstance(given, dict):
        # Another argument that is switched on, such as `replace_all`, may change what the call means.
        is_plain = not any(value is True for name, value in given.items() if name not in template)
        return is_plain and all(_fits(member, given.get(name), values) for name, member in template.items())
    if isinstance(template, list) and isinstance(given, list) and len(template) == len(given):
        return all(_fits(*pair, values) for pair in zip(template, given, strict=True))
    if not (isinstance(template, str) and isinstance(given, str)):
        return False
    match = re.fullmatch("(.*?)".join(map(re.escape, _SLOT.split(template)[::3])), given, re.DOTALL)
    for (name, is_json), text in zip(_SLOT.findall(template), match.groups() if match else (), strict=False):
        values[name] = jsonio.loads(text) if is_json else text
    return bool(match) and all(isinstance(value, str) for value in values.values())


def _of_values(verb: Verb, values: dict[str, str]) -> Act | None:
    if "patch" in values:
        patch = patches.parse(values["patch"])
        if patch is None or (patch.old is None) != (verb is Verb.WRITE):
            return None
        return Act(verb, patch.path, patch.old or "", patch.new, is_patch=True)
    if verb is Verb.READ and "command" in values:
        words = shlex.split(values["command"])
        return Act(verb, words[1]) if len(words) == 2 and words[0] == "cat" else None
    new = values.get("new", values.get("content", ""))
    return Act(verb, values.get("path", ""), values.get("old", ""), new, values.get("command", ""))


def act_of(tools: Mapping[Verb, Template], tool: str, arguments: str) -> Act | None:
    acts = (tools[verb].act(verb, tool, arguments) for verb in Verb if verb in tools)
    return next(filter(None, acts), None)


def _template(verb: Verb) -> Shape:
    def check(template: JsonObject, place: KeyPath) -> Iterator[Problem]:
        texts = list(jsonio.strings([template.get("arguments"), template.get("input")]))
        used = {slot[2:-2].removesuffix(":json") for text in texts for slot in _ANY_SLOT.findall(text)}
        forms = ", or else ".join(" and ".join(f"{{{{{name}}}}}" for name in form) for form in _FORMS[verb])
        if ("arguments" in template) == ("input" in template):
            hint = "A function takes `arguments`, and a free-form tool `input`."
            yield Problem(place, "must have exactly one of arguments, input", hint)
        elif used not in map(set, _FORMS[verb]):
            yield Problem(place, f"must use {forms}, and no other placeholder", "Put each in quotes.")

    return record(fields_of(Template), check)


def tools_shape() -> Shape:
    return record({verb.value: Field(_template(verb), f"The agent's call for `{verb}`.") for verb in Verb})


_FILE = shapes.matching(r"[^\x00\n]*\S[^\x00\n]*", "must be the path of a file")
_PATH = Field(_FILE, "The file, from the workspace.", True)
_TEXT_TO_FIND = TEXT.where(bool, "must not be empty", "To make a file, use `write`.", minLength=1)
# As `script.yml` has them.
FIELDS = {
    Verb.READ.value: Field(_FILE, "The model reads this file."),
    Verb.WRITE.value: Field(
        record({"path": _PATH, "content": Field(TEXT, "All of its text.", True)}), "The model writes a file."
    ),
    Verb.EDIT.value: Field(
        record(
            {
                "path": _PATH,
                "old": Field(
                    _TEXT_TO_FIND,
                    "Text that stands in it once. For an agent that edits by patch, give whole lines if "
                    "a command has changed the file.",
                    True,
                ),
                "new": Field(TEXT, "What takes its place.", True),
            }
        ),
        "The model replaces a text in a file.",
    ),
    Verb.SHELL.value: Field(filled(), "The model runs this command."),
}


def written(entry: JsonObject) -> Act | None:
    """Of a valid call of `script.yml` or `expect.yml`, if it is written with a verb."""
    match entry:
        case {"read": path}:
            return Act(Verb.READ, path)
        case {"write": {"path": path, "content": content}}:
            return Act(Verb.WRITE, path, new=content)
        case {"edit": {"path": path, "old": old, "new": new}}:
            return Act(Verb.EDIT, path, old, new)
        case {"write": path}:
            return Act(Verb.WRITE, path)
        case {"edit": path}:
            return Act(Verb.EDIT, path)
        case {"shell": command}:
            return Act(Verb.SHELL, command=command)
    return None


def lacking(verb: Verb, composition: str) -> tuple[str, str]:
    """The problem, and its fix."""
    arguments = ", ".join(f'{name}: "{{{{{name}}}}}"' for name in _FORMS[verb][0])
    return (
        f"suite.yml does not say how the agent spells `{verb}`",
        f"Add this to compositions.{composition}, with the agent's own names: "
        f"tools: {{{verb}: {{tool: NAME, arguments: {{{arguments}}}}}}}",
    )
