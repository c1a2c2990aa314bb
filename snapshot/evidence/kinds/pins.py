"""Request headers, prompts and tool schemas, which a whole class of scenarios shares through its pin.

Only the pin's parent session may see any of them change, and only as often as its manifest declares. Every
other session is held to the pin's first, unless it is a child that has a sidecar of its own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.failure import FailureKind, Topic, Where
from snapshot.base.jsonio import Json, JsonObject, map_strings
from snapshot.base.shapes import spelled
from snapshot.base.text import clip
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.evidence.changes import edits, meaning
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch
from snapshot.evidence.kinds.kind import Files, Kind, Writing, in_log
from snapshot.formats import diff, dsh, excerpt, names, sidecars
from snapshot.formats.diff import Mismatch
from snapshot.formats.tokens import NUMBERED
from snapshot.formats.values import forward_slashes
from snapshot.formats.varying import hash_patterns
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import pins
from snapshot.suite.scenario import Mode, Scenario

_PROMPT, _HEADER, _SCHEMAS = FailureKind.PROMPT, FailureKind.HEADER, FailureKind.SCHEMAS
_OF_A_CHILD = {
    _PROMPT: ("instructions", "childSystemPrompts"),
    _HEADER: ("settings", "childSettings"),
    _SCHEMAS: ("tools", "childToolSchemas"),
}
_COUNTED = {"promptChanges": "The number of system prompts", "changes": "The number of header changes"}
_CLASS_SIDECARS = (names.prompt_sidecar(), names.schemas_sidecar())


class _Expected(NamedTuple):
    pinned: fixtures.Pinned
    texts: dict[str, str]  # by path: the class's tool schemas, and the scenario's sidecars for children


class Pins(Kind[_Expected]):
    families = pins.FAMILIES
    guards = (pins.pinning_fixture, pins.class_sidecars, pins.child_sidecars)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> _Expected | None:
        if not any(role.schemas or role.prompts for role in actual.roles):
            return None
        manifest, roles = scenario.manifest, len(actual.roles)
        own = [names.prompt_sidecar(role) for role in manifest.child_system_prompts if role < roles]
        own += [names.schemas_sidecar(role) for role in manifest.child_tool_schemas if role < roles]
        paths = [
            f"{scenario.pin.schemas_owner}/{names.schemas_sidecar()}",
            *(f"{scenario.key}/{n}" for n in own),
        ]
        return _Expected(
            fixtures.read_pinned(tree, scenario.pin), {path: fixtures.sidecar(tree, path) for path in paths}
        )

    def compare(self, scenario: Scenario, expected: _Expected, actual: Actual) -> list[FileMismatch]:
        """One finding for each role and file. A place that differs in every request is told once."""
        found: dict[tuple[int, FailureKind, str], FileMismatch] = {}
        told: set[object] = set()
        for number, role in enumerate(actual.roles):
            check = _RoleCheck(scenario, actual, *expected, number, role)
            for step in chain.from_iterable(chain(check.prompts(), check.headers())):
                places = {(number, one.place.where, tuple(edits.exact(one.place))): one for one in step.seen}
                key = number, step.failure.kind, step.failure.file
                if new := [one for place, one in places.items() if place not in told]:
                    found.setdefault(key, step._replace(seen=[])).seen.extend(new)
                told.update(places)
        return list(found.values())

    compare_retold = compare

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        texts = _child_sidecars(scenario, actual, writing.mode)
        texts |= _class_sidecars(scenario, actual, writing.mode) if scenario.is_pin else {}
        return {path: text.encode() for path, text in texts.items()}


@dataclass
class _RoleCheck:
    scenario: Scenario
    actual: Actual
    pinned: fixtures.Pinned
    texts: dict[str, str]
    number: int
    role: RoleEvidence
    position: int = 0  # of the event that is being checked

    def _reach(self, kind: str, index: int) -> None:
        positions = [i for i, event in enumerate(self.role.log.events) if event["type"] == kind]
        self.position = positions[min(index, len(positions) - 1)] if positions else 0

    @property
    def _is_pin(self) -> bool:
        return self.scenario.is_pin and self.number == 0

    def _owns(self, file: str) -> bool:
        return file.rpartition("/")[0] == self.scenario.key and not file.endswith(_CLASS_SIDECARS)

    def _hint(self, kind: FailureKind, file: str) -> str:
        """For a file that is another scenario's."""
        owner = file.rpartition("/")[0]
        if self._is_pin and owner not in ("", self.scenario.key):
            return (
                f"{owner} holds this file. If only this pin has changed, drop the source from its manifest."
            )
        if self._is_pin or self._owns(file):
            return ""
        if self.number:
            what, key = _OF_A_CHILD[kind]
            return (
                f"If this subagent is meant to have {what} of its own, add `{key}: [{self.number}]` under "
                f"`header` in {self.scenario.source}/snapshot.yml. Otherwise it is held to those of "
                f"{self.scenario.pin.key}, so accept or refresh the two together."
            )
        return (
            f"{self.scenario.pin.key} pins this header class. If it changed alike, accept or refresh the two "
            "together; if not, give this scenario a class of its own. "
            "If a value differs for each prompt, `snapshot stress --fix` writes the `scrub` line for it."
        )

    def _fail(
        self,
        kind: FailureKind,
        message: str,
        places: list[Mismatch],
        means: Callable[[Mismatch], meaning.Meaning],
        *,
        file: str = "",
        owner: str = "",
        hint: str = "",
    ) -> list[FileMismatch]:
        if not places:
            return []
        hint = next(iter(self.actual.misrouted), hint) or self._hint(kind, file)
        lines = [places[0].position + 1] if file.endswith(".md") else []
        message = f"session {self.role.log.id}: {message}"
        [failure] = excerpt.failures(
            kind, message, places, file, passages=self.actual.passages, lines=lines, hint=hint
        )
        owner = owner or file.rpartition("/")[0]
        seen = [
            ExplainedMismatch(place, means(place), owner, (file,) if file else (), failure.line)
            for place in places
        ]
        return [FileMismatch(in_log(self.actual.logs, self.number, self.position), failure, seen)]

    def _broken(self, kind: FailureKind, message: str, place: Mismatch) -> list[FileMismatch]:
        return self._fail(kind, message, [place], lambda _: meaning.told(Topic.OTHER, message))

    def _count(
        self, kind: FailureKind, message: str, expected: int, found: int, field: str
    ) -> list[FileMismatch]:
        is_open = self._is_pin and self.scenario.pin.is_open
        declared = f"Only a pin may see such a change, and it declares how many in `header.{field}`."
        hint = "" if is_open else declared
        if kind is _PROMPT and found > expected:
            hint = _between_prompts(self.role.prompts, self.actual, hint)
        means = meaning.Meaning(Topic.OTHER, _COUNTED[field])
        return self._fail(
            kind,
            message,
            list(diff.leaves(expected, found, message)),
            lambda _: means,
            hint=hint,
        )

    def prompts(self) -> Iterator[list[FileMismatch]]:
        log, prompts, pin = self.role.log, self.role.prompts, self.scenario.pin
        changes = len(self.pinned.prompts) - 1 if self._is_pin else 0
        if not sidecars.prompt_comes_first(log):
            place = Mismatch(Where("first of the two"), "system/message", "request/header")
            yield self._broken(_PROMPT, "a system/message must precede the first request/header", place)
        file = origin = f"{pin.prompt_owner}/{names.prompt_sidecar()}"
        expected = self.pinned.prompts
        if self.number in self.scenario.manifest.child_system_prompts:
            origin = names.prompt_sidecar(self.number)
            file = f"{self.scenario.key}/{origin}"
            expected = [self.texts[file]]
        means = meaning.of_prompt(self.number * self._owns(file))
        for index, prompt in enumerate(prompts[: 1 + changes]):
            self._reach("system/message", index)
            where = f"system prompt change {index}" if index else "system prompt"
            subject = "changed system prompts" if changes else f"system prompt #{index + 1}"
            places = diff.text(expected[index], sidecars.section(prompt), where)
            yield self._fail(_PROMPT, f"{subject} diverged from {origin}", places, lambda _: means, file=file)
        if self.role.schemas:
            self._reach("system/message", 1 + changes)
            yield self._count(_PROMPT, "system/message count", 1 + changes, len(prompts), "promptChanges")

    def headers(self) -> Iterator[list[FileMismatch]]:
        pin, requests = self.scenario.pin, sidecars.requests(self.role.log)
        changes, self.position = len(self.pinned.headers) - 1 if self._is_pin else 0, 0
        if not all(isinstance(tools, list) for tools in self.role.schemas):
            place = Mismatch(Where("request/header: tools"), "an array", diff.ABSENT)
            yield self._broken(_HEADER, "every request/header must carry an array-valued tools field", place)
            return
        file, sets = f"{pin.schemas_owner}/{names.schemas_sidecar()}", self.pinned.schemas
        if self.number in self.scenario.manifest.child_tool_schemas:
            name = names.schemas_sidecar(self.number)
            file = f"{self.scenario.key}/{name}"
            sets = sidecars.read_schemas(self.texts[file], file)
            yield self._count(
                _SCHEMAS, f"{name} has an unexpected tool-schema count", 1, len(sets), "changes"
            )
        seen, same_tools = 0, True
        means, of_tools = meaning.of_request, partial(meaning.of_tools, role=self.number * self._owns(file))
        for index, (request, tools) in enumerate(zip(requests, self.role.schemas, strict=True), 1):
            self._reach("request/header", index - 1)
            is_own = self._is_pin and pin.is_open and index > 1  # so that of a resumed session is pinned too
            seen += request.get("reason") != "series" if is_own else request.get("reason") == "change"
            # A change too many is shown against the last header that was expected.
            which = min(seen, changes)
            message = f"request/header #{index} diverged from the pinned ({pin.key}) header"
            if seen > changes:
                message = "changed request/header count"
            settings = self._settings(self.pinned.headers[which]), self._settings(request.get("header"))
            yield self._fail(
                _HEADER, message, list(diff.leaves(*settings, "header")), means, owner=pin.fixture_owner
            )
            if 0 < seen <= changes:
                message = f"changed tool schemas diverged from {file}"
            old = sets[min(which, len(sets) - 1)]
            places = list(diff.leaves(old, tools, "tools"))
            if places and self._is_pin:  # or it would be stored with them, unseen
                places += diff.key_orders(old, tools, "tools")
            same_tools = same_tools and not places
            yield self._fail(_SCHEMAS, message, places, of_tools, file=file)
        yield self._count(_HEADER, "changed request/header count", changes, seen, "changes")
        if self._is_pin and requests and same_tools and seen == changes:
            # Key order is all that can still differ, and a model does see it.
            places = diff.text(self.texts[file], sidecars.write_schemas(self.role.schema_sets), "tools")
            order = meaning.told(Topic.TOOL, "The keys of the tool schemas are in another order")
            message = f"changed tool schemas diverged from {file}"
            yield self._fail(_SCHEMAS, message, places, lambda _: order, file=file)

    def _settings(self, header: Json) -> JsonObject:
        # What is left out here is still compared in the role's own log; so is the number in each token.
        if self.number in self.scenario.manifest.child_settings:
            return {}
        left_out = ("tools", *(dsh.CHILD_SETTINGS if self.number else ()))
        kept = {k: v for k, v in header.items() if k not in left_out} if isinstance(header, dict) else {}
        return dict(map_strings(kept, lambda text, key: NUMBERED.sub(r"{{\1}}", forward_slashes(text, key))))


def _child_sidecars(scenario: Scenario, actual: Actual, mode: Mode) -> dict[str, str]:
    hint = "Correct the child's number under `header` in snapshot.yml."

    def child(number: int, what: str) -> RoleEvidence:
        if number >= len(actual.roles):
            raise FormatError(f"{mode}: no child session log at index {number} to snapshot {what} from", hint)
        return actual.roles[number]

    texts: dict[str, str] = {}
    for number in scenario.manifest.child_tool_schemas:
        if not any(sets := child(number, "schemas").schema_sets):
            raise FormatError(f"{mode}: child {number} produced no tool schemas to snapshot", hint)
        texts[names.schemas_sidecar(number)] = sidecars.write_schemas(sets)
    for number in scenario.manifest.child_system_prompts:
        if not any(prompts := child(number, "a prompt").prompts):
            raise FormatError(f"{mode}: child {number} produced no system prompt to snapshot", hint)
        texts[names.prompt_sidecar(number)] = sidecars.write_prompts(prompts[:1])
    return {f"{scenario.key}/{name}": text for name, text in texts.items()}


def _between_prompts(prompts: list[str], actual: Actual, otherwise: str) -> str:
    """How a session's system prompts differ. A hash in each is no change to declare."""
    texts = [actual.revealed(prompt) for prompt in prompts]
    lines = [pair for old, new in pairwise(texts) for pair in edits.changed_lines(old, new)]
    if not lines:
        return otherwise
    old, new = (jsonio.dumps(clip(side.strip(), 200)) for side in lines[0])
    told = f"The first system prompt has {old}, where a later one has {new}."
    found = hash_patterns(list(dict.fromkeys(side.rstrip("\n") for pair in lines for side in pair)))
    scrub = f"scrub: {{hash: [{', '.join(map(jsonio.dumps, found))}]}}"
    fix = f"That looks like a hash of each request. If so, give the composition this in suite.yml:\n  {scrub}"
    return f"{told} {fix if found else otherwise}".strip()


def _if_meant(actual: Actual, key: str, name: str, field: str, found: int) -> str:
    """A side call brings its own prompt and tools, and declaring those as changes would only hide it."""
    fix = f"If that is meant, set `header.{field}: {found}` in {key}/snapshot.yml."
    fix = spelled(name, f"header.{field}") + fix
    if actual.misrouted or field != "promptChanges":
        return next(iter(actual.misrouted), fix)
    return _between_prompts(actual.roles[0].prompts, actual, fix)


def _class_sidecars(scenario: Scenario, actual: Actual, mode: Mode) -> dict[str, str]:
    """A pin's two sidecars, by their paths in the suite, whoever owns them."""
    pin = scenario.pin
    if not (actual.roles and actual.roles[0].schemas):
        raise FormatError(
            f"{pin.key} pins its header class, but it never called the model",
            "Move `pin: true` to a scenario that has a prompt.",
        )
    parent = actual.roles[0]
    prompts, sets = parent.prompts, parent.schema_sets
    if not pin.is_open and len(prompts) != 1 + (
        pin.prompt_changes if parent.log.version >= 3 else pin.changes
    ):
        raise FormatError(
            f"{mode} produced a system prompt count that differs from 1 + expectedPromptChanges",
            _if_meant(actual, scenario.source, "expectedPromptChanges", "promptChanges", len(prompts) - 1),
        )
    if not pin.is_open and len(sets) != 1 + pin.changes:
        raise FormatError(
            f"{mode} produced a tool-schema count that differs from 1 + expectedHeaderChanges",
            _if_meant(actual, scenario.source, "expectedHeaderChanges", "changes", len(sets) - 1),
        )
    return {
        f"{pin.prompt_owner}/{names.prompt_sidecar()}": sidecars.write_prompts(prompts, parent.log.version),
        f"{pin.schemas_owner}/{names.schemas_sidecar()}": sidecars.write_schemas([s or [] for s in sets]),
    }
