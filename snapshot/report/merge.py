"""One report from the output folders of shards and platforms.

A group is one platform on one host. Its shards must be the whole of one split of one selection.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from snapshot.base.errors import Fault, FormatError
from snapshot.report import aggregate
from snapshot.report.model import Report, Verdict
from snapshot.results.fingerprints import suite_hash
from snapshot.results.output import Output
from snapshot.results.result import Plan, Status
from snapshot.suite.scenario import Mode, Scenario, Suite

_NAMED_SHARDS = 1000  # far more than a CI matrix allows; N comes from a file
_AGAIN = "Run that part again, and pass its whole output folder to --from."


class _Part:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.shard = folder, plan, plan.shard or (1, 1)
        self.group = "/".join(filter(None, (plan.host, plan.platform)))
        self.name = f"{_shard_name(*self.shard, self.group)} in {folder}"


def merge(folders: list[Path], suite: Suite | None = None) -> Report:
    """With a `suite`, the parts must also be of that suite and cover all of it."""
    faults: list[Fault] = []
    parts = _read_parts(folders, faults)
    parts = _matching(parts, "suite", lambda part: part.plan.suite_hash, faults, suite and suite_hash(suite))
    parts = _matching(parts, "mode", lambda part: part.plan.mode, faults)
    groups = {name: [p for p in parts if p.group == name] for name in sorted({p.group for p in parts})}
    groups = {name: _one_split(members, faults) for name, members in groups.items()}
    parts = [part for members in groups.values() for part in members]
    verdicts = [
        replace(verdict, group=part.group if len(groups) > 1 else "")
        for part in parts
        for verdict in aggregate.read_verdicts(part.plan, str(part.folder), part.name, _AGAIN)
    ]
    faults += [fault for part in parts for fault in _own_faults(part)]
    is_of_scenarios = all(part.plan.mode is not Mode.EXPLORE for part in parts)
    verdicts = (
        _by_key(verdicts, suite.scenarios if suite else {}) if is_of_scenarios else _in_order(verdicts, parts)
    )
    return aggregate.conclude([part.plan for part in parts], verdicts, faults)


def _shard_name(index: int, count: int, group: str) -> str:
    return f"shard {index}/{count}" + (f" ({group})" if group else "")


def _read_parts(folders: list[Path], faults: list[Fault]) -> list[_Part]:
    parts = []
    for folder in (inner for outer in folders for inner in _expand(outer)):
        try:
            parts.append(_Part(folder, Output(folder).read_plan()))
        except FormatError as error:
            missing = not Output(folder).plan_path.exists()
            faults.append(Fault(f"{folder}: no run.json" if missing else error.message, _AGAIN))
    return parts


def _expand(folder: Path) -> list[Path]:
    """Downloaded artifacts lie side by side in one folder. One with results but no plan is a broken part."""
    if Output(folder).plan_path.exists():
        return [folder]
    planned = {path.parent for path in folder.glob("*/run.json")}
    return sorted(planned | {path.parent for path in folder.glob("*/results")}) if planned else [folder]


def _matching(
    parts: list[_Part],
    what: str,
    value: Callable[[_Part], Hashable],
    faults: list[Fault],
    wanted: Hashable = None,
) -> list[_Part]:
    """The parts that have the wanted value, or else the commonest. The others are foreign."""
    if wanted is None and parts:
        wanted = Counter(map(value, parts)).most_common(1)[0][0]
    hint = "Merge only the parts of one run, made from one commit with the same flags."
    faults += [Fault(f"foreign {p.name}: its {what} differs", hint) for p in parts if value(p) != wanted]
    return [part for part in parts if value(part) == wanted]


def _one_split(parts: list[_Part], faults: list[Fault]) -> list[_Part]:
    parts = _matching(parts, "number of shards", lambda part: part.shard[1], faults)
    parts = _matching(parts, "selection", lambda part: frozenset(part.plan.selection), faults)
    count, group = parts[0].shard[1], parts[0].group
    shards: dict[int, _Part] = {}
    for part in parts:
        first = shards.setdefault(part.shard[0], part)
        if first is not part:
            faults.append(Fault(f"repeated {part.name}: also in {first.folder}", "Pass each part once."))
    missing = [index for index in range(1, min(count, _NAMED_SHARDS) + 1) if index not in shards]
    faults += [Fault(f"missing {_shard_name(index, count, group)}", _AGAIN) for index in missing]
    if not missing:
        faults += _split_faults(list(shards.values()))
    return [shards[index] for index in sorted(shards)]


def _split_faults(parts: list[_Part]) -> Iterator[Fault]:
    shares = Counter(key for part in parts for key in part.plan.keys)
    for key in parts[0].plan.selection:
        if shares[key] != 1:
            message = f"{key} is in {shares[key]} of the shards of {parts[0].group}, not in one"
            yield Fault(message, "Run every shard with the same release of agent-snapshot.", key)


def _own_faults(part: _Part) -> list[Fault]:
    cut_short = [Fault(f"{part.name} was interrupted", _AGAIN)] if part.plan.interrupted else []
    killed = [Fault(f"{part.name} did not finish", _AGAIN)] if part.plan.running else []
    return cut_short + killed + part.plan.faults


def _in_order(verdicts: list[Verdict], parts: list[_Part]) -> list[Verdict]:
    """Variants stand as in a run that is not split, where a finding's first is the one that was shrunk."""
    places = {key: at for part in parts for at, key in enumerate(part.plan.selection)}
    return sorted(verdicts, key=lambda verdict: (places.get(verdict.key, 0), verdict.group))


def _by_key(verdicts: list[Verdict], scenarios: Mapping[str, Scenario]) -> list[Verdict]:
    """Every run of each key, in key order. A skip counts only where nothing ran, and then once."""
    runs = [verdict for verdict in verdicts if verdict.status is not Status.SKIPPED]
    ran = {verdict.key for verdict in runs}
    idle = {verdict.key: verdict for verdict in verdicts if verdict.key not in ran}
    for key in set(scenarios) - ran:
        why = f" (skipped: {idle[key].skip_reason})" if key in idle else ""
        hint = "Add a part that selects it, on a host that can run it."
        idle[key] = aggregate.missing(key, scenarios[key].profile.name, f"no part ran {key}{why}", hint)
    return sorted([*runs, *idle.values()], key=lambda verdict: (verdict.key, verdict.group))
