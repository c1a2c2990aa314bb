"""Describes a file's shape once, for both its validator and its JSON Schema, and says what is wrong."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from snapshot.base import patterns
from snapshot.base.errors import Fault, FormatError
from snapshot.base.files import is_plain_relative
from snapshot.base.jsonio import SAFE_INTEGER, Json, JsonObject, is_count
from snapshot.base.text import clip, printable
from snapshot.base.yamlio import KeyPath, YamlDocument

KEBAB = "[a-z0-9]+(-[a-z0-9]+)*"


@dataclass(frozen=True)
class Problem:
    place: KeyPath
    demand: str  # follows the value's label, as in "must be a string"
    hint: str = ""
    member: str = ""  # a key of the value, if the line to show is that key's

    def sentence(self, root: str) -> str:
        label = "".join(f"[{step}]" if isinstance(step, int) else f".{clip(step, 60)}" for step in self.place)
        gap = "" if self.demand.startswith(":") else " "
        return printable(f"{root}{label}{gap}{clip(self.demand, 500)}")


class InvalidFile(FormatError):
    """Carries every fault of one file."""

    faults: Sequence[Fault] = ()


def faults_of(error: FormatError) -> Sequence[Fault]:
    alone = Fault(error.message, error.hint, line=error.line)
    return error.faults if isinstance(error, InvalidFile) else [alone]


def refuse(faults: Sequence[Fault]) -> None:
    """Raises InvalidFile if there is any fault."""
    if faults:
        only = faults[0]
        error = InvalidFile(only.message, only.hint) if len(faults) == 1 else InvalidFile(listed(faults))
        error.faults = faults
        raise error


def listed(faults: Iterable[Fault]) -> str:
    """One fault a line, each hint indented below its fault."""
    return "\n".join(fault.message + (f"\n  {fault.hint}" if fault.hint else "") for fault in faults)


def fault_at(document: YamlDocument, place: KeyPath, message: str, hint: str = "") -> Fault:
    line = document.line(place)
    return Fault(f"{document.label}:{line}: {message}", hint, line=line)


def located(document: YamlDocument, root: str, problems: Iterable[Problem]) -> list[Fault]:
    return [fault_at(document, (*p.place, p.member), p.sentence(root), p.hint) for p in problems]


def respelled(document: YamlDocument, only: str = ".*") -> Iterator[Problem]:
    """The values whose spelling would be lost, if it matches `only`."""
    for place, (typed, read) in document.respelled.items():
        if re.fullmatch(only, typed):
            hint = f"If it is text, put it in quotes. Otherwise write {read}."
            yield Problem(place, f"is {clip(typed, 40)}, which would be read as {read}", hint)


def suggestion(word: Json, known: Iterable[str]) -> str:
    """A did-you-mean sentence, or nothing."""
    if not isinstance(word, str) or len(word) > 200:
        return ""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f"Did you mean `{spellings[close[0]]}`?" if close else ""


def spelled(name: str, field: str) -> str:
    """Opens the hint of a message whose wording is fixed, and names what no manifest has."""
    return f"In snapshot.yml, {name} is `{field}`. "


def one_of(options: Sequence[str]) -> str:
    return " or ".join(options) if len(options) < 3 else f"{', '.join(options[:-1])}, or {options[-1]}"


Check: TypeAlias = Callable[[Json, KeyPath], Iterable[Problem]]


@dataclass(frozen=True)
class Shape:
    check: Check
    schema: JsonObject

    def also(self, check: Check, **schema: Json) -> "Shape":
        """Adds a check for values that pass this one. `schema` is as much of it as JSON Schema can say."""
        return Shape(lambda v, at: list(self.check(v, at)) or check(v, at), self.schema | schema)

    def having(self, **schema: Json) -> "Shape":
        """Tells readers of the schema more, and checks no more."""
        return Shape(self.check, self.schema | schema)

    def where(self, test: Callable[[Json], object], demand: str, hint: str = "", **schema: Json) -> "Shape":
        return self.also(lambda v, at: () if test(v) else (Problem(at, demand, hint),), **schema)


@dataclass(frozen=True)
class Field:
    shape: Shape
    description: str
    required: bool = False


def leaf(test: Callable[[Json], object], demand: str, hint: str = "", **schema: Json) -> Shape:
    """A value with one rule. `demand` completes a sentence that starts with the value's label."""

    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        if not test(value):
            needs_quotes = schema.get("type") == "string" and isinstance(value, int | float)
            yield Problem(place, demand, "Put the value in quotes." if needs_quotes else hint)

    return Shape(check, schema)


def matching(pattern: str, demand: str, hint: str = "") -> Shape:
    """Text that fully matches `pattern`, which must mean the same in Python and JavaScript."""
    schema = {"type": "string", "pattern": f"^{pattern}$"}
    return leaf(lambda v: isinstance(v, str) and re.fullmatch(pattern, v), demand, hint, **schema)


def filled(demand: str = "must be a non-empty string", hint: str = "") -> Shape:
    return leaf(lambda v: isinstance(v, str) and v.strip(), demand, hint, type="string", pattern=r"\S")


def choice(options: Sequence[str], demand: str = "") -> Shape:
    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        if value not in options:
            yield Problem(place, demand or f"must be {one_of(options)}", suggestion(value, options))

    return Shape(check, {"enum": list(options)})


def count(minimum: int, demand: str = "") -> Shape:
    demand = demand or f"must be a {'positive' if minimum else 'non-negative'} integer"
    return leaf(lambda v: is_count(v, minimum), demand, type="integer", minimum=minimum, maximum=SAFE_INTEGER)


def exactly(constant: Json, demand: str, hint: str = "") -> Shape:
    return leaf(lambda v: type(v) is type(constant) and v == constant, demand, hint, const=constant)


def listing(member: Shape, demand: str = "must be a list", *, empty: bool = True, hint: str = "") -> Shape:
    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        if not isinstance(value, list) or not (value or empty):
            yield Problem(place, demand, hint)
            return
        for index, entry in enumerate(value):
            yield from member.check(entry, (*place, index))

    return Shape(check, {"type": "array", "items": member.schema} | ({} if empty else {"minItems": 1}))


def distinct(member: Shape, demand: str, hint: str = "", *, empty: bool = True) -> Shape:
    """A list of scalars with no repeats, judged as a whole."""
    members = listing(member, empty=empty)

    def test(value: Json) -> bool:
        return not list(members.check(value, ())) and len(set(value)) == len(value)

    return leaf(test, demand, hint, **members.schema, uniqueItems=True)


def table(key: Shape, member: Shape) -> Shape:
    """A mapping whose keys the user chooses."""

    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        for name, entry in value.items():
            for problem in key.check(name, (*place, name)):
                yield Problem(problem.place, f"has a key that {problem.demand}", problem.hint)
            yield from member.check(entry, (*place, name))

    return MAPPING.also(check, propertyNames=key.schema, additionalProperties=member.schema)


def either(usual: Shape, **others: Shape) -> Shape:
    """`usual`, unless the value is a `string`, `number`, `list` or `mapping` that has a shape of its own."""
    forms = {str: "string", int: "number", list: "list", dict: "mapping"}
    return Shape(
        lambda value, at: others.get(forms.get(type(value), ""), usual).check(value, at),
        {"anyOf": [shape.schema for shape in (usual, *others.values())]},
    )


def exactly_one(*names: str) -> Check:
    def check(value: JsonObject, place: KeyPath) -> Iterator[Problem]:
        if (given := sum(name in value for name in names)) != 1:
            hint = "Keep one. To drop one that a preset gives, set it to null."
            yield Problem(place, f"must have exactly one of {', '.join(names)}", hint if given else "")

    return check


def _compiles(pattern: str, place: KeyPath) -> Iterator[Problem]:
    try:
        patterns.compiled(pattern)
    except ValueError as error:
        yield Problem(place, f"is not a valid pattern: {error}", patterns.IF_INVALID)


_COLON = "If this is text with a colon in it, put the whole text in quotes."


def record(fields: Mapping[str, Field], *whole: Check, **schema: Json) -> Shape:
    """A closed mapping. Unknown keys come first, then `fields` in order, then the checks on the `whole`."""

    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        if unknown := sorted(value.keys() - fields.keys()):
            guesses = " ".join(filter(None, (suggestion(name, fields) for name in unknown[:5])))
            guesses = guesses or _COLON * bool(re.match(r"[A-Z]|.* ", unknown[0]))
            hint = guesses or f"The fields here are {', '.join(fields)}."
            yield Problem(place, f"has unknown field(s): {', '.join(unknown)}", hint, unknown[0])
        for name, field in fields.items():
            if name in value:
                yield from field.shape.check(value[name], (*place, name))
            elif field.required:
                for problem in field.shape.check(None, (*place, name)):
                    yield Problem(problem.place, problem.demand, f"Add `{name}`. {field.description}")
        for check_whole in whole:
            yield from check_whole(value, place)

    properties = {name: {"description": f.description} | f.shape.schema for name, f in fields.items()}
    if required := [name for name, field in fields.items() if field.required]:
        schema["required"] = required
    return MAPPING.also(check, properties=properties, additionalProperties=False, **schema)


MAPPING = leaf(lambda v: isinstance(v, dict), "must be a mapping", type="object")
TEXT = leaf(lambda v: isinstance(v, str), "must be a string", type="string")
BOOLEAN = leaf(lambda v: isinstance(v, bool), "must be true or false", type="boolean")
NAME = matching(
    KEBAB, "must be a lower-kebab-case name", "Use a-z, digits and single hyphens, as in my-name."
)
PATTERN = leaf(
    lambda v: isinstance(v, str) and v,
    "must be a pattern",
    type="string",
    minLength=1,
    title="A regular expression",
).also(_compiles)
PATTERNS = listing(PATTERN)
DOTTED_PATHS = listing(
    matching(r"[^.\s]+(\.[^.\s]+)*", "must be a dotted path", "Write it like data.items.*.time.")
)
CONTENT = leaf(lambda v: v is not None, "must be text or a JSON value")
HEADER_NAME = matching("[A-Za-z0-9_.-]+", "must be an HTTP header name")
HEADER_VALUE = matching("([!-~]([ -~]*[!-~])?)?", "must be one line of ASCII")
VARIABLE = matching("[A-Za-z_][A-Za-z0-9_]*", "must be an environment variable name")
ERROR_STATUS = leaf(
    lambda v: is_count(v, 400) and v <= 599,
    "must be an HTTP status from 400 to 599",
    type="integer",
    minimum=400,
    maximum=599,
)
ARGUMENT = TEXT.where(lambda v: "\0" not in v, "must not contain NUL")
VARIABLES = table(VARIABLE, ARGUMENT)
COMMAND = listing(
    ARGUMENT,
    "must be a non-empty list of strings",
    empty=False,
    hint="No shell splits it, so list each argument: [python3, agent.py].",
).where(lambda v: v[0].strip(), "must start with a program")
RELATIVE_PATH = filled().where(
    is_plain_relative,
    "must be a plain relative path",
    "Leave out `..`, a leading slash and a drive letter.",
    **{"not": {"pattern": r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)"}},
)
