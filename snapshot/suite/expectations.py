"""`expect.yml`: what a person means a scenario to show. Nothing that could never fail is accepted."""

import re
from collections.abc import Collection, Iterator
from enum import StrEnum

from msgspec import Struct, convert
from msgspec.structs import replace

from snapshot.base import jsonio, limits, patterns, shapes, yamlio
from snapshot.base.errors import Fault, FormatError
from snapshot.base.jsonio import Json, JsonObject, as_list
from snapshot.base.keys import fields_of, key
from snapshot.base.shapes import Field, Problem, Shape, choice, either, filled, listing, record
from snapshot.base.text import clip, printable
from snapshot.base.yamlio import KeyPath
from snapshot.formats import names
from snapshot.formats.hooks import Decision
from snapshot.suite import hook_events, servers, verbs
from snapshot.suite.composition import CWD, HOME, RUN_PATH
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import COMPOSITIONS
from snapshot.suite.scenario import Scenario
from snapshot.suite.verbs import Act

STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled", "error")
_NOTIFICATIONS = (
    *("progress", "message", "cancelled", "resources/updated", "elicitation/complete", "tasks/status"),
    *(f"{kind}/list_changed" for kind in ("tools", "resources", "prompts")),
)
_ANY_TEXT = ("", "x", "7 é\n\t?")
_PLACES = (
    *("cwd", "home", "tmp", "sessions", "suite", "install", "python", "run"),
    *("modelUrl", "modelHost", "modelKey", "webUrl"),
)
_TOKEN = re.compile(r"(\{\{ *([A-Za-z][\w:.~-]*) *\}\})")
_FILLED = re.compile(rf"\{{\{{(?:(?:{'|'.join(_PLACES)})(?::\w+)?|(?:literal|env):.+)\}}\}}")
_ESCAPED = re.compile(r"(?s)\\[^nrsWD]|\[\^?\]?(?:\\.|[^]])*\]")  # and so plain characters
_SLIPS = (
    (
        re.compile(r"\$(?:[\w{/ .]|\((?!\?))"),
        "has {}, but nothing can follow the end of a text",
        "For a dollar sign, write \\$.",
    ),
    (
        re.compile(r"(?<!\\)[^\W_] ?\^"),
        "has {}, but nothing can come before the start of a text",
        "For a caret, write \\^.",
    ),
    (
        re.compile(r"(?s)\A[\u201c\u201e\u2018].*[\u201d\u201c\u2019]\Z"),
        "is in curly quotes, which would be part of it",
        "Use straight ones. To look for curly ones, put the pattern in brackets: (...).",
    ),
    (
        re.compile(r"\A/[^/]+/(?:g?i|gm?|ig)\Z"),
        "has the slashes and flags of a JavaScript pattern",
        "Leave them out. To ignore case, begin it with (?i).",
    ),
)


def _can_miss(pattern: str, place: KeyPath) -> Iterator[Problem]:
    try:
        if all(patterns.search(pattern, text) for text in _ANY_TEXT):
            yield Problem(
                place, "is found in every text", "Write words that must be there, without `*` or `?`."
            )
    except FormatError as error:
        yield Problem(place, f": {error.message}", error.hint)


def _can_match(pattern: str, place: KeyPath) -> Iterator[Problem]:
    """A slip in a pattern that must not be found would never show."""
    outside = _ESCAPED.sub("_", pattern)
    for slip, demand, hint in _SLIPS:
        if not pattern.startswith("(?x") and (found := slip.search(outside)):
            yield Problem(place, demand.format(printable(found[0])), hint)


def _names_known_tokens(pattern: str, place: KeyPath) -> Iterator[Problem]:
    for token, name in _TOKEN.findall(pattern):
        if not _FILLED.fullmatch(token):
            guess = shapes.suggestion(name, _PLACES)
            hint = f"{guess} For those very characters, write {{{{literal:{name}}}}}.".strip()
            yield Problem(place, f"has the token {token}, which stands for nothing in a run", hint)


def _if_unwanted(result: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if result.get("times") == 0:
        yield from _names_known_tokens(result.get("matches", ""), (*place, "matches"))


def _is_one_path(path: str, place: KeyPath) -> Iterator[Problem]:
    if found := re.match(r"(?:~|\$\{?HOME\}?|%USERPROFILE%)(?:/|$)", path):
        hint = f'Write "{HOME}{path[found.end() :]}".'
        yield Problem(place, f"begins with {found[0]}, which no shell is there to expand", hint)
    elif found := re.search(
        r"^\$\{?[A-Z_]+\}?/|\{[^{}]*,[^{}]*\}|^[\s\u201c\u2018]|[\s\u201d]$|[\x00-\x1f]", path
    ):
        hint = "Write the path just as it is, from the workspace or from {{home}}/, and in straight quotes."
        yield Problem(place, f"has {jsonio.dumps(found[0])}, which would be taken as part of the name", hint)


def _file_makes_sense(file: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if file.get("absent") and file.keys() & {"matches", "never", "executable"}:
        yield Problem(place, "is `absent`, so nothing else can hold of it", "Keep one of the two.")


_PATTERN = shapes.PATTERN.also(_can_miss).also(_can_match)
_UNWANTED = _PATTERN.also(_names_known_tokens)
_PATH = RUN_PATH.where(
    lambda v: "{{" not in v.removeprefix(HOME).removeprefix(CWD) and not set(v) & set("*?\\"),
    "must name one file",
    "Write it from the workspace, or from {{home}}/, with forward slashes and no wildcard.",
).also(_is_one_path)


class _Conditions(Struct, frozen=True, kw_only=True, rename="camel"):
    """`Subject` says which of these each expectation takes. The others keep their defaults."""

    matches: str = key("", "A pattern that must be found in it.", _PATTERN)
    never: str = key(
        "",
        "A pattern that must not be found. Unless it has a backslash, it is also tried as plain text.",
        _UNWANTED,
    )
    path: str = key("", "The file, from the workspace or from {{home}}/.", _PATH, required=True)
    absent: bool = key(False, "Nothing is at that path.")
    executable: bool | None = key(None, "Whether its owner may run it. Not checked on Windows.")
    tool: str = key(
        "", "The tool's name, as the model calls it, or a verb, or mcp:SERVER/TOOL.", servers.TOOL_NAME
    )
    is_error: bool | None = key(None, "Whether the agent reports the call as failed.")
    times: int | None = key(None, "Exactly how often, which may be 0. Without it, once is enough.")
    name: str = key("", "A rule under `sideCalls` in suite.yml.", required=True)
    server: str = key("", "The server.", required=True)
    method: str = key("", "Its name in MCP, after `notifications/`.", choice(_NOTIFICATIONS), required=True)
    event: str = key("", "The hook's event as the agent names it, such as PreToolUse.", required=True)
    decision: str = key(
        "",
        "`block` or `deny` is status 2, or that answer in JSON. `none` leaves it to the agent. `error` is "
        "another status, a timeout, or an answer that the agent refused.",
        choice([*map(str, Decision), "deny"]),
    )


_VERBS = {
    name: Field(
        either(field.shape, string=filled()) if name in ("write", "edit") else field.shape,
        f"In place of `tool`: the `{name}` of this {'command' if name == 'shell' else 'file'}.",
    )
    for name, field in verbs.FIELDS.items()
}
_CONDITIONS = fields_of(_Conditions) | _VERBS


def _of(*names: str) -> dict[str, Field]:
    return {name: _CONDITIONS[name] for name in names}


def _some(*names: str) -> Shape:
    hint = f"Give it {shapes.one_of([f'`{name}`' for name in names])}."
    fields = _of(*names, *_VERBS if "tool" in names else ())
    return record(fields, _names_one_call).where(bool, "must not be empty", hint, minProperties=1)


def _names_one_call(fields: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if (named := [name for name in ("tool", *_VERBS) if name in fields])[1:]:
        yield Problem(place, f"must not have both `{named[0]}` and `{named[1]}`", "Keep one.", named[1])


_FILE = record(_of("path", "matches", "never", "absent", "executable"), _file_makes_sense)
_RESULT = _some("tool", "matches", "isError", "times").also(_if_unwanted)
_WORDS = either(_PATTERN, mapping=_some("matches", "never"))
_REASON = choice(STOP_REASONS)
_SIDE_CALL = either(record(_of("name", "times")), string=filled())
_MCP_CALL = record(_of("server") | {"tool": Field(filled(), "Its tool.")} | _of("times"))
_MCP_NOTIFICATION = record(_of("server", "method", "matches", "times")).also(_if_unwanted)
_HOOK = record(_of("event", "decision", "matches", "times", "tool", *_VERBS), _names_one_call).also(
    _if_unwanted
)


class Subject(StrEnum):
    """What an expectation is about: its key, its shape, and the field that a bare value stands for."""

    field: Field
    bare: str

    def __new__(cls, name: str, shape: Shape = shapes.MAPPING, about: str = "", bare: str = "") -> "Subject":
        subject = str.__new__(cls, name)
        subject._value_, subject.field, subject.bare = name, Field(shape, about), bare
        return subject

    FILE = (
        "file",
        either(_FILE, string=_PATH),
        "The file exists at the end, and meets the conditions.",
        "path",
    )
    RESULT = "result", _RESULT, "Some call of the agent or of a subagent has such a result."
    PERMISSION = "permission", _some("tool", "times"), "The agent asks for permission. It needs ACP."
    HOOK = "hook", _HOOK, "A hook runs, and decides so. `matches` is tried on what it says."
    MODEL_SAW = (
        "modelSaw",
        _PATTERN,
        "The pattern is in some request to the model. System prompts, tools and side calls count.",
        "matches",
    )
    MODEL_NEVER_SAW = "modelNeverSaw", _UNWANTED, "The pattern is in no request to the model.", "never"
    SAID = "said", _WORDS, "The agent says it to the user.", "matches"
    STOP_REASON = (
        "stopReason",
        either(_REASON, list=listing(_REASON, "must be a non-empty list", empty=False)),
        "The last prompt ends so. A list gives the end of each prompt.",
        "reasons",
    )
    STDERR = "stderr", _WORDS, "The agent writes it to stderr.", "matches"
    SIDE_CALL = "sideCall", _SIDE_CALL, "The agent makes that side call.", "name"
    MCP_CALL = "mcpCall", _MCP_CALL, "That MCP server gets such a call."
    MCP_NOTIFICATION = "mcpNotification", _MCP_NOTIFICATION, "That MCP server sends such a notification."
    PROMPT_CACHE = (
        "promptCache",
        choice(["holds"]),
        "Each request begins with all of the one before, so that a provider can cache it.",
    )
    RUN = (
        "run",
        shapes.COMMAND,
        (
            "The command exits 0 in the final workspace. It runs last, with the agent's environment, and "
            "cannot change the evidence."
        ),
        "command",
    )


_AGENTS = either(COMPOSITIONS, string=shapes.NAME)
_LIMITS = {
    "only": Field(_AGENTS, "Beside an expectation: the compositions that it is for."),
    "except": Field(_AGENTS, "Beside an expectation: the compositions that it is not for."),
}
FIELDS = {subject.value: subject.field for subject in Subject} | _LIMITS
EXPECT = listing(
    record(FIELDS)
    .where(
        lambda entry: len(entry.keys() - _LIMITS.keys()) == 1,
        "must hold exactly one expectation",
        "Begin each with a `-` of its own, as in `- said: Done`. `only` and `except` take no `-`.",
        oneOf=[{"required": [subject.value]} for subject in Subject],
    )
    .where(
        lambda entry: not entry.keys() >= _LIMITS.keys(),
        "must not have both `only` and `except`",
        "Keep one.",
        maxProperties=2,
    ),
    "must be a non-empty list",
    empty=False,
    hint="Begin each expectation with `-`, as in `- said: Done`. With none, delete the file.",
)


class Expectation(_Conditions, frozen=True, kw_only=True):
    subject: Subject
    file: str
    line: int
    written: str  # the entry, for messages
    reasons: str | tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    namespace: str = ""  # of `tool`, where two servers' tools differ by nothing else
    act: Act | None = None  # in place of `tool`. What it leaves empty may be anything.

    def is_about(self, tool: str, namespace: str) -> bool:
        return self.tool in ("", tool) and self.namespace in ("", namespace)

    @property
    def mcp_tool(self) -> servers.McpTool | None:
        return servers.McpTool(self.server, self.tool) if self.server else servers.named_tool(self.tool)

    @property
    def names_a_tool(self) -> bool:
        """As the model calls it, and not as a server does."""
        return bool(self.tool) and not self.server

    @property
    def needs_own_process(self) -> bool:
        """A kept agent has another scenario's files in its home, and has not said all that it will."""
        late = Subject.STDERR, Subject.SIDE_CALL, Subject.MODEL_NEVER_SAW, Subject.RUN, Subject.HOOK
        return self.subject in late or self.path.startswith(HOME)

    def fault(self, problem: str, hint: str) -> Fault:
        return Fault(printable(f"{self.file}:{self.line}: {problem}"), hint, file=self.file, line=self.line)


def read(tree: Tree, scenario: Scenario) -> list[Expectation]:
    """Empty for a scenario without the file. Raises FormatError, which lists every fault."""
    path = f"{scenario.source}/{names.EXPECT}"
    if not tree.exists(path):
        return []
    document = yamlio.parse(tree.text(path, limits.CONFIG_BYTES), path)
    shapes.refuse(shapes.located(document, "expect", EXPECT.check(document.value, ())))
    agents = scenario.manifest.compositions or (scenario.composition.name,)
    entries = list(enumerate(document.value))
    shapes.refuse(
        shapes.located(document, "expect", (p for n, entry in entries for p in _limits(entry, (n,), agents)))
    )
    found = [
        _expectation(entry, path, document.line((n,)))
        for n, entry in entries
        if _is_for(entry, scenario.composition.name)
    ]
    shapes.refuse([fault for one in found for fault in _out_of_place(one, scenario)])
    conventions = scenario.composition.mcp
    return [
        replace(one, **conventions.call_of(one.mcp_tool)) if one.names_a_tool and one.mcp_tool else one
        for one in found
    ]


def _is_for(entry: JsonObject, agent: str) -> bool:
    return agent in as_list(entry.get("only", agent)) and agent not in as_list(entry.get("except", []))


def _limits(entry: JsonObject, place: KeyPath, agents: tuple[str, ...]) -> Iterator[Problem]:
    """An expectation that is for no agent could never fail."""
    for limit in entry.keys() & _LIMITS.keys():
        if unknown := next((name for name in as_list(entry[limit]) if name not in agents), ""):
            hint = shapes.suggestion(unknown, agents) or f"It runs in {', '.join(agents)}."
            yield Problem((*place, limit), f"names {unknown}, which the scenario does not run in", hint)
        elif not any(_is_for(entry, agent) for agent in agents):
            yield Problem(
                (*place, limit), "leaves no agent to hold the expectation to", "Remove one, or all."
            )


def _expectation(entry: JsonObject, file: str, line: int) -> Expectation:
    [(subject, value)] = (pair for pair in entry.items() if pair[0] not in _LIMITS)
    fields = value if isinstance(value, dict) else {Subject(subject).bare: value}
    written = clip(f"{subject}: {_flow(value)}", 200)
    place = {"subject": subject, "file": file, "line": line, "written": written}
    return convert({**fields, **place, "act": verbs.written(fields)}, Expectation)


def _flow(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_flow(member)}" for name, member in value.items()) + "}"
    return value if isinstance(value, str) else jsonio.dumps(value)


def _is_seeded(scenario: Scenario, name: str) -> bool:
    return (scenario.seed / name).exists()


def _out_of_place(one: Expectation, scenario: Scenario) -> Iterator[Fault]:
    composition = scenario.composition
    rules = [rule.name for rule in composition.side_calls]
    if one.subject is Subject.SIDE_CALL and one.name not in rules:
        hint = shapes.suggestion(one.name, rules) or f"Add it to compositions.{composition.name}.sideCalls."
        yield one.fault(f"suite.yml has no side call {clip(one.name, 80)}", hint)
    elif one.act and one.act.verb not in composition.tools:
        yield one.fault(*verbs.lacking(one.act.verb, composition.name))
    elif one.mcp_tool and (objection := servers.objection(one.mcp_tool, composition.mcp_servers)):
        yield one.fault(*objection)
    elif (
        one.absent
        and (own := one.path.partition("/")[0]) in names.WORKSPACES
        and not _is_seeded(scenario, own)
    ):
        hint = f"Leave out {own}/. If the agent may make such a folder, write ./{one.path}."
        yield one.fault(f"a path is from the workspace, so {clip(one.path, 80)} would always be absent", hint)
    elif one.subject is Subject.PERMISSION and not scenario.profile.has_steps:
        yield one.fault(
            "only an ACP agent asks its client for permission", "Remove it, or use `profile: acp`."
        )
    elif one.subject is Subject.HOOK and (
        objection := hook_events.objection(one.event, one.decision, scenario)
    ):
        # Another release may have other events, and an expectation that needs one fails without it.
        is_sure = composition.is_release or one.times == 0 or composition.dialect not in hook_events.DIALECTS
        yield from [one.fault(*objection)] * is_sure


def unknown_tools(expected: list[Expectation], tools: Collection[str]) -> Iterator[Fault]:
    """`tools` are those that the agent offers, and those that the model calls."""
    for one in (one for one in expected if one.names_a_tool and one.tool not in tools):
        known = f"Its tools are {clip(', '.join(sorted(tools)), 400)}." if tools else "It offers none."
        yield one.fault(
            f"the agent has no tool {clip(one.tool, 80)}", shapes.suggestion(one.tool, tools) or known
        )
