"""The verdict on a run: how it differs from the evidence, or from another run.

Only `read_expected` and `why_unstorable` look at the suite. The comparisons themselves touch no file.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure, FailureKind, Nature
from snapshot.base.jsonio import Json
from snapshot.evidence import leaks
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning, rewording, sections
from snapshot.evidence.changes.calls import Calls
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch, is_reshaping, with_changes
from snapshot.evidence.kinds import DETAILS, FRAMES, LOGS, kinds_of
from snapshot.evidence.kinds.kind import IF_ALONE, LAST_RESORT, Document, Form, Kind, Writing
from snapshot.formats import names, normalise
from snapshot.formats.dialogue import Dialogue
from snapshot.formats.diff import Mismatch
from snapshot.formats.rules import Rules
from snapshot.suite import workspace
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario

Expected: TypeAlias = dict[Kind[Any], Any]  # what each kind has read

# What the model was sent explains what else differs at the same moment, so it comes first.
_SENT = (FailureKind.PROMPT, FailureKind.HEADER, FailureKind.SCHEMAS)


def read_expected(
    scenario: Scenario, actual: Actual, tree: Tree, kinds: Iterable[Kind[Any]] = ()
) -> Expected:
    kinds = kinds or kinds_of(scenario)
    return {kind: found for kind in kinds if (found := kind.read(scenario, actual, tree)) is not None}


def differences(
    scenario: Scenario, expected: Expected, actual: Actual, *, retold: bool = False
) -> list[Failure]:
    """Every way in which the run differs, in the order of the run.

    `retold` is for a run in which the model was asked again.
    """
    found = [
        finding
        for kind, evidence in expected.items()
        for finding in (kind.compare_retold if retold else kind.compare)(scenario, evidence, actual)
    ]
    if not found:
        return []
    outlines = expected[DETAILS].digests if DETAILS in expected else {}
    found = [_with_true_wording(one, actual, outlines) for one in found]
    found = sorted(_unexplained(found), key=lambda one: (one.moment, one.failure.kind not in _SENT))

    def readable(place: Mismatch) -> Mismatch:
        return (
            rewording.readable(place, actual.passages, outlines)
            if actual.stores_all
            else sections.plain(place)
        )

    return with_changes(found, _calls(expected, actual), actual.passages, readable)


def _calls(expected: Expected, actual: Actual) -> Calls:
    """Both sides are read from the same sources, so that they compare."""
    logs, (_, frames), known = expected.get(LOGS), expected.get(FRAMES, ([], None)), expected.get(DETAILS)
    old = Dialogue((logs or {}).values(), frames or (), known.permissions if known else ())
    heard = () if frames is None else actual.outputs[FRAMES.name]
    return Calls(
        old, Dialogue(actual.logs if logs else (), heard, actual.details.permissions if known else ())
    )


def _with_true_wording(finding: FileMismatch, actual: Actual, outlines: dict[str, str]) -> FileMismatch:
    """Prose that has lost text or gained data is behaviour, wherever it stands."""
    prose = [one.place for one in finding.seen if one.meaning.topic.is_prose]
    judge = rewording.Judge(prose, actual.passages, outlines)

    def judged(seen: ExplainedMismatch) -> ExplainedMismatch:
        objection = judge.objection(seen.place) if seen.meaning.topic.is_prose else None
        return seen._replace(meaning=meaning.beyond_wording(seen.meaning, objection)) if objection else seen

    return finding._replace(seen=list(map(judged, finding.seen)))


def _unexplained(found: list[FileMismatch]) -> list[FileMismatch]:
    """Without what only repeats the rest. Wording explains nothing, so that it can hide nothing."""
    seen = [one for file in found if file.moment < LAST_RESORT for one in file.seen]
    has_behaviour = any(one.meaning.topic.nature is Nature.BEHAVIOUR for one in seen)
    is_reshaped = any(is_reshaping(one) for file in found if file.moment < IF_ALONE for one in file.seen)
    return [
        file._replace(only_follows=is_reshaped and file.moment == IF_ALONE)
        for file in found
        if not (has_behaviour and file.moment == LAST_RESORT)
    ]


def why_unstorable(scenario: Scenario, actual: Actual) -> str:
    """What would keep `accept` from taking this run, if anything. A report offers no command that fails."""
    writing = Writing(Tree(scenario.root), Mode.ACCEPT, True, {})
    try:
        for kind in kinds_of(scenario):
            kind.store(scenario, actual, writing)
    except FormatError as error:
        return f"{error.message}. {error.hint}".strip()
    leak = leaks.in_evidence(scenario, actual)
    return leak and f"it holds {leak}"


def notes(expected: Expected, actual: Actual) -> list[str]:
    """What could not be compared."""
    return [
        f"The side call {name} was made in a scenario whose evidence has none, so it was not compared. "
        "Run `snapshot refresh` to store it."
        for name in actual.details.side_calls
        if DETAILS in expected and not expected[DETAILS].side_calls.get(name)
    ]


class Disagreement(NamedTuple):
    file: str
    first: Document
    second: Document
    mismatches: list[Mismatch]


def between(first: Actual, second: Actual, rules: Rules) -> Iterator[Disagreement]:
    """The files in which two runs of one scenario differ. A role that one lacks shows in the list of logs."""
    later = dict(_documents(second, rules))
    for file, document in _documents(first, rules):
        if file in later and (found := document.mismatches(later[file].content, file)):
            yield Disagreement(file, document, later[file], found)


def _document(name: str, value: Json) -> Document:
    if name == names.CONVERSATION:
        return Document(Form.TEXT, value, "conversation")
    return Document(
        Form.EVENTS if name == names.REQUESTS else Form.FRAMES if name.endswith(".jsonl") else Form.VALUE,
        value,
    )


def _documents(actual: Actual, rules: Rules) -> Iterator[tuple[str, Document]]:
    """Each by the name of its file, and such that an unchanged agent gives an equal one."""
    if not actual.stores_all:
        yield from ((name, _document(name, value)) for name, value in actual.outputs.items())
        yield workspace.EXPECTED, Document(Form.WORKSPACE, actual.workspace)
        return
    logs = [str(names.FixtureName(role, log.version)) for role, log in enumerate(actual.logs)]
    yield "the list of session logs", Document(Form.VALUE, logs, "logs")
    for name, records in zip(logs, normalise.comparable(actual.logs, rules), strict=True):
        yield name, Document(Form.EVENTS, records)
    yield from ((name, _document(name, value)) for name, value in actual.outputs.items())
    for number, role in enumerate(actual.roles):
        yield names.prompt_sidecar(number), Document(Form.TEXT, "\n".join(role.prompts), "system prompt")
        yield names.schemas_sidecar(number), Document(Form.VALUE, role.schemas, "tools")
    yield workspace.EXPECTED, Document(Form.WORKSPACE, actual.workspace)
    steady = replace(actual.details, side_calls={}, dates={}, names_after={}, inputs={}).as_json()
    yield names.DETAILS, Document(Form.DETAILS, {"strayFiles": [], **steady})
    for name, calls in actual.details.side_calls.items():
        for number, call in enumerate(calls, 1):
            yield f"side call {name} #{number}", Document(Form.DETAILS, call)
