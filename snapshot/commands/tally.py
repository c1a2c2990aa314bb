"""What the repeated runs of one scenario showed, and the verdict on them. Its size is bounded."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import comb
from typing import NamedTuple

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.failure import Difference, Differences, Failure, FailureKind, Row, Sign
from snapshot.base.jsonio import Json
from snapshot.base.text import clip, counted
from snapshot.evidence import remedies, variation
from snapshot.evidence.actual import Actual
from snapshot.evidence.kinds.kind import Form
from snapshot.evidence.variation import Variation
from snapshot.formats import diff
from snapshot.results.result import Result, Status
from snapshot.suite.scenario import Scenario

_PLACES = 200
_VALUES = 12  # kept for a place; enough to tell which characters it may hold
_VALUE_SIZE = 10_000
_ODDS = 80  # against one surrounding fitting by chance; with four of them, that is about one time in twenty
_SHOWN = 5
_SHOWN_WIDTH = 160
_SUBJECTS = {
    "value": "a value varies at {}",
    "order": "the order varies at {}",
    "presence": "what is there varies at {}",
    "chunking": "the same text is cut into different chunks",
}
_NO_SETTING = {
    "order": "No setting sorts this. Make the agent, or the scenario's tools, keep one order.",
    "presence": "No setting hides this. If the scenario ends too early, add a wait step to input.json.",
}


class Instability(NamedTuple):
    values: dict[str, Json]  # by scenario
    remedies: list[remedies.Remedy]


class Tally:
    """`unstored` is what is wrong with the scenario's evidence, if it has none to be compared with."""

    def __init__(self, scenario: Scenario, first: Result, unstored: Sequence[Failure]) -> None:
        self._unstored = unstored
        # Where it differs from the other scenarios of its class.
        self.in_class: dict[Variation, Instability] = {}
        self.scenario = scenario
        self._first = first
        self.runs = 0
        self._ms = 0
        self._seen: dict[Variation, dict[int, Json]] = {}
        # For each of the surroundings, and for None, how many runs with another have been compared.
        self._compared: Counter[str | None] = Counter()
        self._differed: dict[Variation, Counter[str | None]] = {}  # the same, of those that differed there
        self._endings: dict[FailureKind | None, tuple[Failure, list[int]]] = {}  # of the runs that failed
        self._warnings: dict[str, None] = {}
        self.count(1, first)

    def count(self, number: int, result: Result) -> None:
        self.runs += 1
        self._ms += result.duration_ms
        if len(self._warnings) < _SHOWN:
            self._warnings |= dict.fromkeys(result.warnings)
        if result.failures:
            lead = next((f for f in result.failures if not f.kind.is_difference), None)
            _, runs = self._endings.setdefault(lead.kind if lead else None, (lead or result.failures[0], []))
            runs.append(number)

    def compare(self, runs: tuple[int, int], unlike: set[str], first: Actual, second: Actual) -> None:
        """`unlike` is what differed in the surroundings of the two."""
        self._compared.update([None, *unlike])
        for place, *pair in variation.between(first, second, self.scenario.composition.rules):
            if place in self._seen or len(self._seen) < _PLACES:
                self._differed.setdefault(place, Counter()).update([None, *unlike])
                values = self._seen.setdefault(place, {})
                for run, value in zip(runs, map(_bounded, pair), strict=True):
                    if len(values) < _VALUES and _text(value) not in map(_text, values.values()):
                        values[run] = value

    def remedies(self) -> dict[Variation, list[remedies.Remedy]]:
        shared = {place: finding.remedies for place, finding in self._own_in_class().items()}
        return remedies.find(self._seen, self.scenario.composition) | shared

    def _own_in_class(self) -> dict[Variation, Instability]:
        """What varies from run to run is bound to differ between scenarios too."""
        return {place: finding for place, finding in self.in_class.items() if place not in self._seen}

    def result(self) -> Result:
        # What varies is bound to differ from the evidence too, so that is said only of a stable scenario.
        endings = [
            ending for kind, ending in self._endings.items() if kind or not (self._seen or self.in_class)
        ]
        sometimes = [self._sometimes(*ending) for ending in endings if len(ending[1]) < self.runs]
        always = self._first.failures if any(len(runs) == self.runs for _, runs in endings) else []
        failures = [*sometimes, *self._variations(), *self._hashes(), *always, *self._unstored]
        status, warnings = Status.FAILED if failures else Status.PASSED, list(self._warnings)
        return replace(self._first, status=status, failures=failures, warnings=warnings, duration_ms=self._ms)

    def _sometimes(self, failure: Failure, runs: list[int]) -> Failure:
        listed = ", ".join(map(str, sorted(runs)[:_SHOWN])) + (", …" if len(runs) > _SHOWN else "")
        message = f"fails in {len(runs)} of {counted(self.runs, 'run')} ({listed}): {failure.message}"
        return replace(failure, kind=FailureKind.UNSTABLE, message=message)

    def _variations(self) -> Iterator[Failure]:
        """One failure for a path, however many records or lines it varies in."""
        shown: set[object] = set()
        for place, found in remedies.find(self._seen, self.scenario.composition).items():
            path = "" if place.form is Form.WORKSPACE and found else place.where.general
            if (identity := (place.file, path, place.nature, *found)) not in shown:
                shown.add(identity)
                message, subject = (
                    f"{place.file}: {_SUBJECTS[place.nature].format(at)}"
                    for at in (place.label, place.where.general)
                )
                listing = _listing({f"run {n}": value for n, value in sorted(self._seen[place].items())})
                hint = self._suspect(place) + _hint(place, found)
                yield Failure(FailureKind.UNSTABLE, message, hint, listing, subject=subject)

    def _suspect(self, place: Variation) -> str:
        """A race could fall in just those runs too, so it is said only where that is unlikely."""
        differed, compared = self._differed[place], self._compared
        exact = sorted(one for one in differed if one and differed[None] == differed[one] == compared[one])
        if not exact or comb(compared[None], differed[None]) < _ODDS:
            return ""
        return f"It differed in just the runs with another {' or '.join(exact)}. "

    def _hashes(self) -> Iterator[Failure]:
        for place, (values, found) in self._own_in_class().items():
            message = f"{place.file}: a value differs for each scenario of its class at {place.label}"
            yield Failure(FailureKind.UNSTABLE, message, _hint(place, found), _listing(values))


def compare_class(members: Iterable[tuple[Tally, Actual]]) -> None:
    """Tell each tally of a header class where it has a hash that the first has not."""
    openings = ((one, start) for one, actual in members if (start := variation.opening(actual)))
    if (lead := next(openings, None)) is None:
        return
    (first, expected), composition = lead, lead[0].scenario.composition
    seen: dict[Variation, dict[str, Json]] = {}
    differing: dict[Variation, list[Tally]] = {}
    for one, opening in openings:
        for place, old, new in islice(variation.between(expected, opening, composition.rules), _PLACES):
            values = seen.setdefault(place, {first.scenario.key: _bounded(old)})
            values |= {one.scenario.key: _bounded(new)} if len(values) < _VALUES else {}
            differing.setdefault(place, []).append(one)
    for place, values in seen.items():
        if found := remedies.for_hash(place, list(values.values()), composition):
            for one in differing[place]:
                one.in_class[place] = Instability(values, found)


def _bounded(value: Json) -> Json:
    return value if len(text := _text(value)) <= _VALUE_SIZE else clip(text, _VALUE_SIZE) + "\n"


def _text(value: Json) -> str:
    return "(nothing)" if value is diff.ABSENT else value if isinstance(value, str) else jsonio.dumps(value)


def _listing(values: dict[str, Json]) -> Differences:
    texts = {run: _text(value).replace("\n", "↵") for run, value in islice(values.items(), _SHOWN)}
    first = next(iter(texts.values()))
    start = min(diff.shared(first, text) for text in texts.values()) - _SHOWN_WIDTH // 3
    cut = start > 0 and max(map(len, texts.values())) > _SHOWN_WIDTH
    shown = {run: clip("…" + text[start:] if cut else text, _SHOWN_WIDTH) for run, text in texts.items()}
    rows = tuple(Row(Sign.SAME, f"{run}: {text}") for run, text in shown.items())
    return Differences((Difference(None, rows=rows),))


def _hint(place: Variation, found: list[remedies.Remedy]) -> str:
    if found:
        return f"`{found[0].setting}` settles it; the lines for suite.yml are in this report's note."
    return _NO_SETTING.get(place.nature, "No narrow setting fits. Fix its value, or write a `scrub` pattern.")
