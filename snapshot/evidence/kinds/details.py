"""The details file: comparing and storing what no other file of evidence shows."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import to_builtins
from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.failure import Failure, FailureKind, Topic, Where
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning, rewording
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch
from snapshot.evidence.kinds.kind import FIRST, IF_ALONE, Check, Files, Kind, Part, Writing, of_explained
from snapshot.formats import diff, names
from snapshot.formats.diff import ABSENT, Mismatch
from snapshot.formats.digests import DIGEST
from snapshot.suite import details, inputs
from snapshot.suite.details import Details
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import REFRESH, Family, Folder
from snapshot.suite.scenario import Mode, Scenario
from snapshot.suite.steps import INPUT_FILE


def _about(topic: Topic, subject: str) -> Callable[[Mismatch], meaning.Meaning]:
    return lambda place: meaning.Meaning(topic, subject.format(place.field))


_FOLLOWING = ("permissions", "changed_files", "inputs", "files", "responses")
_KNOWN = "Mend the agent. If you cannot, accept this run or refresh the scenario, to store it as known."
_FILES = FailureKind.FILES
_REQUESTS = Check(FailureKind.REQUEST, "the model was called in another way", meaning.of_request)
_STRAYS = Check(
    _FILES,
    "other files were left beside the workspace",
    _about(Topic.FILE, "The list of files beside the workspace"),
)
_MODES = Check(_FILES, "file modes differ", _about(Topic.FILE, "The mode of {}"))
_GIT = Check(_FILES, "the git repository differs", _about(Topic.FILE, "The git repository ({})"))
_IDS = Check(
    FailureKind.TRANSCRIPT,
    "ids are not related as they were",
    lambda _: meaning.told(Topic.OTHER, "Ids are not related as they were"),
    IF_ALONE,
    "Each line names, in order, the id that the frames have at that place.",
)
_USED = Check(
    FailureKind.TRANSCRIPT,
    "usage updates count the tokens in another way",
    _about(Topic.OTHER, "The number of used tokens"),
    IF_ALONE,
    "A count that is not the provider's own is given by how it moves: more, same or less.",
)
_DATES = Check(FailureKind.PROMPT, "a date is spelled in another way", _about(Topic.OTHER, "A date's {}"))
_BACKSLASHES = Check(
    FailureKind.LOG, "a path has other separators", _about(Topic.OTHER, "The list of paths with backslashes")
)


def _present(folder: Folder) -> list[str]:
    return [names.DETAILS] * (not details.is_bare(folder.tree, folder.scenario))


def _is_whole(folder: Folder) -> None:
    """No deletion may make a replay compare less."""
    known = folder.attempt(folder.path(names.DETAILS), partial(details.read, folder.tree, folder.key))
    for name in (name for name in (known.files if known else ()) if name not in folder.names):
        folder.report(
            f"{folder.path(name)} is missing", f"Restore it. Or {REFRESH.lower()}", folder.path(name)
        )


def _answers_these_prompts(folder: Folder) -> None:
    """Or a refresh would pass a real model's replies off as its answers to other prompts."""
    if folder.manifest.recording != "live" or folder.mode is Mode.RECORD or folder.faults:
        return
    recorded = details.usable(folder.tree, folder.key).recorded_prompts
    now = recorded and folder.attempt("", partial(inputs.of_recorded_prompts, folder.tree, folder.scenario))
    if now and now != recorded:
        hint = (
            f"Run `snapshot record --continue --only {folder.key}`, which asks the model only from the "
            "first change on. To keep the old replies, write `recording: authored` in snapshot.yml."
        )
        message = f"{folder.key}: a prompt has changed since it was recorded"
        folder.report(message, hint, folder.path(INPUT_FILE))


def _is_current(folder: Folder) -> None:
    if folder.faults or not (known := details.read(folder.tree, folder.key)):
        return
    now = folder.attempt("", partial(inputs.written, folder.tree, folder.scenario))
    for name in {**known.inputs, **now} if now is not None else ():
        if name != inputs.AGENT and known.inputs.get(name) != dig(now, name):
            message = f"{folder.key}: {name} has changed since the evidence was stored"
            folder.report(message, "Run `snapshot refresh`.", folder.path(name) * (name in folder.names))


class RunDetails(Kind[Details]):
    families = (Family(re.escape(names.DETAILS), _present, "", "", "{key}/{file} is missing"),)
    input_guards = (_answers_these_prompts,)
    guards = (_is_whole,)
    audits = (_is_current,)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> Details | None:
        """With the outlines of the digests that it shares with its pin."""
        own = details.read(tree, scenario.key)
        if own is None or not scenario.composition.rules.digest:
            return own
        others = (details.usable(tree, key).digests for key in {*scenario.inputs} - {scenario.key})
        return replace(own, digests=dict(ChainMap(own.digests, *others)))

    def compare(self, scenario: Scenario, expected: Details, actual: Actual) -> list[FileMismatch]:
        path = f"{scenario.key}/{names.DETAILS}"
        found = []
        for fault in new_faults(scenario, expected, actual.details):
            place, means = (
                Mismatch(Where("faults"), ABSENT, fault.message),
                meaning.told(Topic.OTHER, fault.message),
            )
            found.append(FileMismatch(FIRST, fault, [ExplainedMismatch(place, means, scenario.key, (path,))]))
        hooks = list(_hooks(expected, actual.details))
        found += of_explained(FailureKind.CONVERSATION, "the hooks ran in another way", hooks, path, actual)
        for check, label, old, new in _sides(expected, actual.details):
            found += check.of(list(diff.leaves(old, new, label)), path, actual)
        return found

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        merged = _with_unseen(scenario, details.usable(writing.tree, scenario.key), actual.details)
        merged = replace(merged, recorded_prompts=inputs.of_recorded_prompts(writing.tree, scenario))
        return {f"{scenario.key}/{names.DETAILS}": merged.encode()}

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        """What only follows from other files changes when the last change of behaviour in them is stored."""
        path, old = f"{scenario.key}/{names.DETAILS}", details.read(writing.tree, scenario.key)
        if old is None:
            return {}
        base = _with_unseen(scenario, old, actual.details) if path in part.files else old
        source = actual.details if part.is_complete else old
        new = replace(base, **{name: getattr(source, name) for name in _FOLLOWING})
        return {} if new == old else {path: new.encode()}


def new_faults(scenario: Scenario, known: Details, found: Details) -> list[Failure]:
    """A known fault need not show in every run, since it may depend on timing or on a kept process."""
    return [
        Failure(kind, fault, _KNOWN, file=f"{scenario.key}/{names.DETAILS}")
        for fault, kind in found.faults.items()
        if fault not in known.faults
    ]


def _sides(old: Details, new: Details) -> Iterator[tuple[Check, str, Json, Json]]:
    """What must be equal, with the place where it stands in the file."""
    yield _REQUESTS, "requests", old.requests, new.requests
    for name, calls in new.side_calls.items():
        known = old.side_calls.get(name, [])
        means = partial(meaning.of_side_call, name)
        check = Check(FailureKind.REQUEST, "a side call asked for something else", means)
        for call in (one for one in calls if known and not _is_among(one, known)):
            unmade = [one for one in known if not _is_among(one, calls)] or known
            distances = [len(list(diff.leaves(one, call))) for one in unmade]
            yield check, f"sideCalls.{name}", unmade[distances.index(min(distances))], call
    yield _STRAYS, "strayFiles", old.stray_files, new.stray_files
    yield _GIT, "git", old.git, new.git
    yield _IDS, "ids", old.ids, new.ids
    yield _USED, "usedTokens", old.used_tokens, new.used_tokens
    yield _DATES, "dates", _shared_traits(old, new), _shared_traits(new, old)
    if not (old.from_windows or new.from_windows):
        untouched = dict.fromkeys(old.modes | new.modes, "as it was, or as for any new file")
        yield _MODES, "modes", untouched | old.modes, untouched | new.modes
        yield _BACKSLASHES, "backslashes", old.backslashes, new.backslashes


def _hooks(old: Details, new: Details) -> Iterator[tuple[Mismatch, meaning.Meaning]]:
    runs = old.hooks, new.hooks
    was, now = map(to_builtins, runs)
    kinds = [[f"{run.event} {run.calls} {run.turn}" for run in side] for side in runs]
    for i, j, _ in diff.paired(
        [*map(jsonio.canonical, was)], [*map(jsonio.canonical, now)], (kinds[0], kinds[1])
    ):
        before, after = (None if n is None else side[n] for n, side in zip((i, j), runs, strict=True))
        if run := after or before:
            decisions = (one.decision if one else None for one in (before, after))
            means = meaning.of_hook(run.event, next(decisions), next(decisions), min(run.calls, default=None))
            at = (i or 0) if j is None else j
            sides = ABSENT if i is None else was[i], ABSENT if j is None else now[j]
            yield from ((place, means) for place in diff.leaves(*sides, f"hooks[{at}]", (at,)))


def _is_among(call: JsonObject, calls: list[JsonObject]) -> bool:
    return any(jsonio.same(call, other) for other in calls)


def _shared_traits(mine: Details, other: Details) -> Json:
    """Those that show on both days."""
    both = sorted(mine.dates.keys() & other.dates.keys())
    return {date: {t: v for t, v in mine.dates[date].items() if t in other.dates[date]} for date in both}


def _with_unseen(scenario: Scenario, old: Details, new: Details) -> Details:
    """`new`, and what `old` has that this run, on this day and this host, had no chance to show."""
    composition = scenario.composition
    rules = {rule.name for rule in composition.side_calls}
    still = {
        name: known
        for name, known in old.side_calls.items()
        if name in rules and all(_is_among(call, known) for call in new.side_calls.get(name, ()))
    }
    dates = {date: old.dates.get(date, {}) | traits for date, traits in new.dates.items()}
    merged = replace(
        new,
        digests=old.digests,
        recorded_prompts=old.recorded_prompts,
        side_calls=dict(sorted((new.side_calls | still).items())),
        dates={date: dict(sorted(traits.items())) for date, traits in dates.items() if traits},
    )
    if new.from_windows and old != Details(details.VERSION):
        return replace(merged, modes=old.modes, backslashes=old.backslashes, from_windows=old.from_windows)
    return merged


def with_outlines(scenario: Scenario, actual: Actual, tree: Tree) -> dict[str, bytes]:
    """The file, with an outline for each digest that the folder holds once its other files are staged."""
    if (known := details.read(tree, scenario.key)) is None:
        return {}
    present = (name for name in tree.names(scenario.key) if name.endswith((".jsonl", ".json", ".md")))
    texts = (tree.text(f"{scenario.key}/{name}") for name in present)
    outlines = {}
    for token in sorted({token for text in texts for token in DIGEST.findall(text)}):
        name, text = rewording.name_of(token), actual.passages.get(token)
        if outline := known.digests.get(name) if text is None else rewording.outline(text):
            outlines[name] = outline
    return {f"{scenario.key}/{names.DETAILS}": replace(known, digests=outlines).encode()}
