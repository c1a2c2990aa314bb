"""Checking a run's request headers, prompts and tool schemas against its class's pin."""

from collections.abc import Iterator
from dataclasses import dataclass

from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.dsh import dialect
from snapshot.evidence import diff, moments
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.evidence.diff import Place
from snapshot.evidence.failure import Failure
from snapshot.evidence.mismatch import HINT, mismatch
from snapshot.evidence.moments import Timed
from snapshot.session import names, request_headers, sidecars
from snapshot.session.tokens import NUMBERED
from snapshot.session.values import forward_slashes
from snapshot.suite import fixtures
from snapshot.suite.scenario import Scenario
from snapshot.suite.tree import Tree

_CLASS_SIDECARS = (names.prompt_sidecar(), names.schemas_sidecar())


def check(scenario: Scenario, actual: Actual, tree: Tree) -> list[Timed]:
    """For each role, the first way in which its prompts differ, and the first in which its headers do."""
    if not any(role.schemas or role.prompts for role in actual.roles):
        return []
    pinned = fixtures.read_pinned(tree, scenario.pin)
    found: list[Timed] = []
    for number, role in enumerate(actual.roles):
        rules = _Rules(scenario, actual, tree, pinned, number, role)
        for checks in (rules.prompts(), rules.headers()):
            for failure in next(filter(None, checks), []):
                found.append((moments.in_log(actual.logs, number, rules.position), failure))
    return found


@dataclass
class _Rules:
    scenario: Scenario
    actual: Actual
    tree: Tree
    pinned: fixtures.Pinned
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

    @property
    def _pin_hint(self) -> str:
        own = "list this child under `header.childSystemPrompts` or `header.childToolSchemas`"
        return (
            f"{self.scenario.pin.key} pins this header class. If it changed alike, accept or refresh the two "
            f"together; if not, {own if self.number else 'give this scenario a class of its own'}."
        )

    def _fail(
        self, kind: str, message: str, places: list[Place], file: str = "", hint: str = ""
    ) -> list[Failure]:
        hint = hint or (HINT if self._is_pin or self._owns(file) else self._pin_hint)
        lines = [places[0].position + 1] if places and file.endswith(".md") else []
        message = f"session {self.role.log.id}: {message}"
        return mismatch(kind, message, places, file, passages=self.actual.passages, lines=lines, hint=hint)

    def _count(self, kind: str, message: str, expected: int, found: int, field: str) -> list[Failure]:
        hint = f"Only a pin may see such a change, and it declares how many in `header.{field}`."
        return self._fail(kind, message, list(diff.leaves(expected, found, message)), hint=hint)

    def prompts(self) -> Iterator[list[Failure]]:
        log, prompts, pin = self.role.log, self.role.prompts, self.scenario.pin
        changes = len(self.pinned.prompts) - 1 if self._is_pin else 0
        if not request_headers.prompt_comes_first(log):
            places = [Place("first of the two", "system/message", "request/header")]
            yield self._fail("prompt", "a system/message must precede the first request/header", places)
        file = origin = f"{pin.prompt_owner}/{names.prompt_sidecar()}"
        expected = self.pinned.prompts
        if self.number in self.scenario.manifest.child_system_prompts:
            origin = names.prompt_sidecar(self.number)
            file = f"{self.scenario.key}/{origin}"
            expected = [self.tree.text(file)]
        for index, prompt in enumerate(prompts[: 1 + changes]):
            self._reach("system/message", index)
            where = f"system prompt change {index}" if index else "system prompt"
            subject = "changed system prompts" if changes else f"system prompt #{index + 1}"
            places = diff.text(expected[index], sidecars.section(prompt), where)
            yield self._fail("prompt", f"{subject} diverged from {origin}", places, file)
        if self.role.schemas:
            self._reach("system/message", 1 + changes)
            yield self._count("prompt", "system/message count", 1 + changes, len(prompts), "promptChanges")

    def headers(self) -> Iterator[list[Failure]]:
        pin, requests = self.scenario.pin, request_headers.requests(self.role.log)
        changes, self.position = pin.changes if self._is_pin else 0, 0
        if not all(isinstance(tools, list) for tools in self.role.schemas):
            places = [Place("request/header: tools", "an array", diff.ABSENT)]
            yield self._fail("header", "every request/header must carry an array-valued tools field", places)
        file, sets = f"{pin.schemas_owner}/{names.schemas_sidecar()}", self.pinned.schemas
        if self.number in self.scenario.manifest.child_tool_schemas:
            name = names.schemas_sidecar(self.number)
            file = f"{self.scenario.key}/{name}"
            sets = sidecars.read_schemas(self.tree.text(file), file)
            yield self._count(
                "schemas", f"{name} has an unexpected tool-schema count", 1, len(sets), "changes"
            )
        seen = 0
        for index, (request, tools) in enumerate(zip(requests, self.role.schemas, strict=True), 1):
            self._reach("request/header", index - 1)
            seen += request.get("reason") == "change"
            # A change too many is shown against the last header that was expected.
            which = min(seen, changes)
            message = f"request/header #{index} diverged from the pinned ({pin.key}) header"
            if seen > changes:
                message = "changed request/header count"
            settings = self._settings(self.pinned.headers[which]), self._settings(request.get("header"))
            yield self._fail("header", message, list(diff.leaves(*settings, "header")))
            if 0 < seen <= changes:
                message = f"changed tool schemas diverged from {file}"
            yield self._fail("schemas", message, list(diff.leaves(sets[which], tools, "tools")), file)
        yield self._count("header", "changed request/header count", changes, seen, "changes")
        if self._is_pin and requests:
            # Key order is all that can still differ, and a model does see it.
            places = diff.text(self.tree.text(file), sidecars.write_schemas(self.role.schema_sets), "tools")
            yield self._fail("schemas", f"changed tool schemas diverged from {file}", places, file)

    def _settings(self, header: Json) -> JsonObject:
        # What is left out here is still compared in the role's own log; so is the number in each token.
        left_out = ("tools", *(dialect.CHILD_SETTINGS if self.number else ()))
        kept = {
            key: dig(header, key)
            for key in (header if isinstance(header, dict) else ())
            if key not in left_out
        }
        return dict(map_strings(kept, lambda text, key: NUMBERED.sub(r"{{\1}}", forward_slashes(text, key))))
