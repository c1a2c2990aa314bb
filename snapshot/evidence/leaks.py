"""Keeping secrets out of a suite. Evidence is refused, never edited: no run would match it."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from snapshot.base import files
from snapshot.base.errors import UsageError
from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import Json
from snapshot.base.secrets import IF_MADE_UP, TELLING_PART, find, passed_by
from snapshot.evidence.actual import Actual
from snapshot.formats import joined_strings, responses
from snapshot.formats.responses import Response
from snapshot.suite.composition import Composition
from snapshot.suite.scenario import Scenario
from snapshot.suite.workspace import WorkspaceEntry


def _of_host(composition: Composition) -> tuple[str, dict[str, str]]:
    """The live key and the private variables, as far as this process has them."""
    key = os.environ.get(composition.upstream.key_env, "").strip() if composition.upstream else ""
    return key, passed_by(composition.pass_env)


def refuse(places: Iterable[tuple[str, Json]], composition: Composition | None = None) -> None:
    """For a command that writes what a person has handed it."""
    if leak := find(places, *(_of_host(composition) if composition else ("", {}))):
        raise UsageError(f"nothing was written, since that would store {leak}", f"Remove it. {IF_MADE_UP}")


def failure(leak: str) -> Failure:
    hint = f"Nothing was stored. Keep it out of the prompt, the workspace and tool output. {IF_MADE_UP}"
    return Failure(FailureKind.SECRET, f"the run holds {leak}", hint)


def in_evidence(scenario: Scenario, actual: Actual) -> str:
    """As `find`. What the evidence holds already is no new leak, and must not block its refresh."""

    @cache
    def stored() -> str:
        own = (scenario.root / folder for folder in {*scenario.inputs})
        paths = (p for folder in own for p in folder.glob("*") if re.search(r"\.expected|\.jsonl$", p.name))
        inner = (one for path in paths for one in (*files.regular_files(path), path))
        return "\n".join(one.read_text("latin-1") for one in inner if one.is_file())

    def is_known(secret: str) -> bool:
        return max(re.findall(r"\w+", secret), key=len)[:TELLING_PART] in stored()

    key, passed = _of_host(scenario.composition)
    return find(in_actual(actual), key, passed, is_known)


def in_actual(actual: Actual) -> Iterator[tuple[str, Json]]:
    """Each part of a run's evidence, with a name for it."""
    for queue, given in responses.by_queue(actual.responses).items():
        for number, one in enumerate(given, 1):
            yield f"the response to {one.request} ({queue.name(number)})", _in_response(one)
    for number, role in enumerate(actual.roles):
        log = f"the log of child {number}" if number else "the session log"
        for line, record in enumerate(role.log.records, 1):
            yield f"{log}, line {line} ({record['type']})", record
        yield "the prompt or tool schemas", [role.prompts, role.schemas]
    yield from actual.outputs.items()
    yield "its requests or side calls", actual.details.as_json()
    yield "the agent's own prompt text", list(actual.passages.values())
    yield from in_workspace(actual.workspace)


def _in_response(response: Response) -> Json:
    """With its strings unescaped, and joined in each way that a client might join them."""
    body = joined_strings.Body(response.events)
    texts = [*(leaf.text for leaf in body.leaves), *map(joined_strings.joined, body.groups())]
    headers = [list(response.headers), list(response.headers.values())]
    return {"sent": response.events, "headers": headers, "strings": "\n".join(dict.fromkeys(texts))}


def in_workspace(entries: Iterable[WorkspaceEntry]) -> Iterator[tuple[str, Json]]:
    for entry in entries:
        yield f"the workspace file {entry.path}", {"path": entry.path, "content": entry.text}
