"""Each measure runs whole commands, as a user would, and gives ratios within this one run."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from benchmarks import agents, bugs, clocked, mcp_features, one_place, suites
from docgen import markdown
from snapshot.agent import install, process_tree
from snapshot.base import cache, jsonio
from snapshot.planning.options import usable_cores
from snapshot.suite import discover, layers

_REPEATS = 7
_SHARDS = 5
_PAIRS = 31


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    target: float
    detail: str
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target


def _ratio(name: str, seconds: float, base: float, target: float, at_least: bool = False) -> Figure:
    return Figure(name, seconds / base, "x", target, f"{seconds:.2f} s against {base:.2f} s", at_least)


def _timed(command: list[str], **env: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.perf_counter() - started


def _medians(*runs: Callable[[], float], repeats: int = _REPEATS) -> list[float]:
    """The runs take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _worker(command: int) -> psutil.Process:
    """On Linux, it runs below its reaper."""
    child = psutil.Process(command).children()[0]
    return child.children()[0] if process_tree.ADOPTS else child


class Bench:
    def __init__(self, root: Path, scenarios: int) -> None:
        self._root = root
        self._count = scenarios
        self._out = root / "out"

    @cached_property
    def _template(self) -> Path:
        return suites.template(self._root)

    @cached_property
    def _suite(self) -> Path:
        return suites.of_size(self._template, self._count)

    def _command(self, task: str, suite: Path, *flags: str) -> list[str]:
        return [*suites.SNAPSHOT, task, "--suite", str(suite), "--out", str(self._out), *flags]

    def _verdicts(self) -> list[tuple[str, str, list[str]]]:
        report = jsonio.loads((self._out / "report.json").read_bytes())
        return [(s["key"], s["status"], s["warnings"]) for s in report["scenarios"]]

    def _floor(self, count: int, parallel: int, sessions: int = 1) -> float:
        pinned = discover.load_suite(self._template).compositions["default"].install
        assert pinned is not None
        script, folder = Path(__file__).with_name("floor.py"), self._root / "floor"
        dsh, shared = install.commands(pinned) / "dsh", cache.shared()
        seconds = _timed(
            [sys.executable, *map(str, (script, dsh, shared, folder, count, parallel, sessions))]
        )
        shutil.rmtree(folder)
        return seconds

    def _against_fresh(self, name: str, suite: Path, target: float, *flags: str, repeats: int = 1) -> Figure:
        verdicts = []

        def replay(*more: str) -> float:
            shutil.rmtree(self._out, ignore_errors=True)  # as in CI, there are no earlier times to go by
            seconds = _timed(self._command("replay", suite, "--strict", *flags, *more))
            verdicts.append(self._verdicts())
            return seconds

        _timed(self._command("replay", suite, "--shard", "1/9999"))  # installs
        fresh, kept = _medians(lambda: replay("--fresh"), replay, repeats=repeats)
        if any(one != verdicts[0] for one in verdicts):
            sys.exit("The verdicts differ between kept and fresh processes.")
        return _ratio(f"{name}, --fresh against default", fresh, kept, target, at_least=True)

    def shipped(self) -> Iterator[Figure]:
        suite = suites.ROOT / "scenarios"
        yield self._against_fresh("The shipped posix suite", suite, 2.5, "--platform", "posix", repeats=3)

    def mixed(self) -> Iterator[Figure]:
        suite = suites.mixed(self._template, self._count)
        yield self._against_fresh(f"{self._count} mixed scenarios", suite, 10)

    def opencode(self) -> Iterator[Figure]:
        yield self._against_fresh("30 opencode scenarios", suites.of_example(self._root, "opencode", 30), 6)

    def kept(self) -> Iterator[Figure]:
        cores, command = usable_cores(), self._command("replay", self._suite)
        ours, floor = _medians(
            lambda: _timed(command), lambda: self._floor(cores, cores, self._count // cores), repeats=5
        )
        yield _ratio(f"{self._count} scenarios against a floor that keeps dsh", ours, floor, 1.15)

    def watch(self) -> Iterator[Figure]:
        only = self._command("replay", self._suite, "--only", "item-00001")
        cold = statistics.median(_timed(only) for _ in range(_REPEATS))
        edited, times = self._suite / "item-00001/snapshot.yml", []
        with subprocess.Popen(self._command("replay", self._suite, "--watch"), stdout=subprocess.PIPE) as run:
            lines = iter(run.stdout or ())
            try:
                next(line for line in lines if line.startswith(b"Watching"))
                for _ in range(_REPEATS):
                    time.sleep(2)  # nobody saves again at once
                    started = time.perf_counter()
                    edited.write_text(edited.read_text() + "# saved\n")
                    next(line for line in lines if b"passed item-00001" in line)
                    times.append(time.perf_counter() - started)
                    next(line for line in lines if line.startswith(b"Watching"))
            finally:
                run.terminate()
                run.communicate()
        yield _ratio(
            "--watch, from a save to its verdict, against a cold replay", statistics.median(times), cold, 0.25
        )

    def sliding(self) -> Iterator[Figure]:
        made = (suites.refreshed(suites.long_session(self._root, 200, window)) for window in (20, 0))
        sliding, full = ((suite / "long/session.v4.jsonl").stat().st_size / 1e3 for suite in made)
        detail = f"{sliding:.0f} kB against {full:.0f} kB"
        yield Figure("A sliding history's fixture against a full one's", sliding / full, "x", 2, detail)

    def long(self) -> Iterator[Figure]:
        suite = suites.refreshed(suites.long_session(self._root, 2000))
        worker = agent = 0.0
        command = self._command("replay", suite, "--timeout", "600")
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                with contextlib.suppress(psutil.Error, IndexError):
                    process = _worker(run.pid)
                    worker = sum(process.cpu_times()[:2])
                    own = [one for one in process.children(True) if one.cmdline()[-1].endswith("agent.py")]
                    agent = sum(own[0].cpu_times()[:2])
                time.sleep(0.05)
        if run.returncode:
            sys.exit("The long session failed.")
        yield _ratio("The worker's CPU on 2,000 calls against the agent's", worker, agent, 2)

    def classes(self) -> Iterator[Figure]:
        large, small = (_timed(self._command("refresh", suites.of_classes(self._root, n))) for n in (800, 80))
        yield _ratio("refresh, 800 header classes against 80", large, small, 12)

    def reuse(self) -> Iterator[Figure]:
        # In shards, so that it can take turns with the floor, for the same reason as in `_medians`.
        fresh, floor, verdicts = 0.0, 0.0, []
        for shard in range(1, _SHARDS + 1):
            fresh += _timed(self._command("replay", self._suite, "--fresh", "--shard", f"{shard}/{_SHARDS}"))
            verdicts += (share := self._verdicts())
            floor += self._floor(len(share), usable_cores())
        kept = _timed(self._command("replay", self._suite))
        if sorted(self._verdicts()) != sorted(verdicts):
            sys.exit("The verdicts differ between kept and fresh processes.")
        yield _ratio(f"{self._count} scenarios, --fresh against default", fresh, kept, 7, at_least=True)
        yield _ratio("--fresh against the floor", fresh, floor, 1.10)

    def single(self) -> Iterator[Figure]:
        ours, floor = _medians(
            lambda: _timed(self._command("replay", self._template)), lambda: self._floor(1, 1)
        )
        yield _ratio("One scenario against the floor", ours, floor, 1.25)

    def confine(self) -> Iterator[Figure]:
        """Each round's own difference counts, since the cost is far below the drift between rounds."""
        suite = suites.unconfined(self._template)

        def seconds(*flags: str) -> float:
            _timed(self._command("replay", suite, "--fresh", *flags))
            [scenario] = jsonio.loads((self._out / "report.json").read_bytes())["scenarios"]
            return float(scenario["durationMs"] / 1000)

        seconds("--confine")  # fills the shared cache
        orders = [((), ("--confine",))[:: (1, -1)[number % 2]] for number in range(_PAIRS)]
        pairs = [{bool(flags): seconds(*flags) for flags in order} for order in orders]
        added = statistics.median(pair[True] - pair[False] for pair in pairs)
        plain = statistics.median(pair[False] for pair in pairs)
        detail = f"{1000 * added:.0f} ms on {1000 * plain:.0f} ms"
        yield Figure("What confinement adds to a fresh scenario", 100 * added / plain, "%", 3, detail)

    def changed(self) -> Iterator[Figure]:
        command = self._command("replay", self._suite, "--changed")
        _timed(command)
        cached, floor = _medians(lambda: _timed(command), lambda: self._floor(1, 1), repeats=3)
        if {status for _, status, _ in self._verdicts()} != {"cached"}:
            sys.exit("--changed ran scenarios although nothing had changed.")
        yield _ratio(f"--changed, {self._count} scenarios, against one floor run", cached, floor, 1)

    def bugs(self) -> Iterator[Figure]:
        for bug in bugs.BUGS:
            for version in (bug.broken, bug.mended):
                report = bug.first_refresh(version, Path(tempfile.mkdtemp(dir=self._root)))
                rules = sorted({one["rule"] for one in report["findings"] if not one["known"]})
                detail = f"refresh {report['status']}; findings: {', '.join(rules) or 'none'}"
                found, is_broken = len({*rules} & {*bug.rules}), version == bug.broken
                name = f"{bug.package}@{version}, " + ("broken" if is_broken else "mended")
                # A mended release that never got as far as the bug would show nothing.
                wrong = len(report["causes"])
                yield (
                    Figure(name, found, " rules", len(bug.rules), detail, at_least=True)
                    if is_broken
                    else Figure(name, wrong, " failures", 0, detail)
                )

    def explore(self) -> Iterator[Figure]:
        command = [*suites.SNAPSHOT, "explore", "--out", str(self._out)]
        own = _timed([*command, "--suite", str(suites.ROOT / "examples/own-agent")])
        yield Figure("explore on the example agent", own, " s", 30, "it finds nothing")
        _timed([*command, "--preset", "dsh", "--only", "text/plain"])  # installs
        kept, verdicts = _timed([*command, "--preset", "dsh"]), self._verdicts()
        yield Figure("explore --preset dsh", kept, " s", 180, f"{len(verdicts)} variants")
        fresh = _timed([*command, "--preset", "dsh", "--fresh"])
        if self._verdicts() != verdicts:
            sys.exit("explore gave other verdicts with --fresh.")
        yield _ratio("explore --preset dsh against --fresh", kept, fresh, 0.25)

    def explored(self) -> Iterator[Figure]:
        for bug in (bug for bug in bugs.BUGS if bug.is_explored):
            for version in (bug.broken, bug.mended):
                report = bug.explored(version, Path(tempfile.mkdtemp(dir=self._root)))
                rules = {one["rule"] for one in report["findings"]}
                wanted = len(bug.rules) * (version == bug.broken)
                name, detail = f"explore on {bug.package}@{version}", f"findings: {', '.join(sorted(rules))}"
                yield Figure(name, len(rules & {*bug.rules}), " rules", wanted, detail, at_least=bool(wanted))

    def seeded(self) -> Iterator[Figure]:
        suite = suites.of_coping_agent(self._root)
        for name in discover.load_suite(suite).compositions:
            flags = ["--suite", str(suite), "--composition", name] + ["--fail-fast"] * (name != "sound")
            found = [
                f"{one['rule']} ({one['subject']})" for one in agents.explore(self._out, *flags)["findings"]
            ]
            wanted = int(name != "sound")
            yield Figure(
                f"explore on {name}", len(found), " findings", wanted, ", ".join(found), bool(wanted)
            )

    def agents(self) -> Iterator[Figure]:
        reports = {}
        for name in layers.preset_names():
            reports[name] = report = agents.explore(self._out, "--preset", name)
            detail = f"{len(report['findings'])} findings in {report['durationMs'] / 1000:.0f} s"
            yield Figure(f"explore --preset {name}", len(report["causes"]), " failures", 0, detail)
        markdown.rewrite("agents.md", findings=agents.findings(reports))

    def mcp(self) -> Iterator[Figure]:
        reports = {}
        for name in layers.preset_names():
            reports[name] = report = mcp_features.refreshed(self._root / f"mcp-{name}", name)
            detail = "; ".join(cause["summary"] for cause in report["causes"])
            yield Figure(f"every kind of MCP result in {name}", len(report["causes"]), " failures", 0, detail)
        markdown.rewrite("agents.md", features=mcp_features.tables(reports))

    def causes(self) -> Iterator[Figure]:
        told = []
        for change in one_place.changes():
            told.append(one := one_place.replayed(change, self._root, Path(tempfile.mkdtemp(dir=self._root))))
            print(f"{'first' if one.is_first else 'NOT FIRST'}: {change.cause} {one.titles[:1]}", flush=True)
        first, lines = sum(one.is_first for one in told), [len(one.printed.splitlines()) for one in told]
        detail = f"{first} of {len(told)}; {sum(len(one.titles) == 1 for one in told)} gave one cause"
        yield Figure("The true cause comes first", 100 * first / len(told), "%", 92, detail, at_least=True)
        yield Figure("The median report", statistics.median(lines), " lines", 30, f"at most {max(lines)}")

    def details(self) -> Iterator[Figure]:
        yield self._added("details")

    def rules(self) -> Iterator[Figure]:
        yield self._added("rules")

    def _added(self, group: str) -> Figure:
        site, log = self._root / "site", self._root / f"clocks-{group}"
        site.mkdir(exist_ok=True)
        (site / "sitecustomize.py").write_text("from benchmarks import clocked\nclocked.install()\n")
        path = os.pathsep.join(map(str, (site, Path(__file__).parents[1])))
        command = self._command("replay", self._suite, "--jobs", "1")
        _timed(command, PYTHONPATH=path, **{clocked.LOG_VARIABLE: str(log), clocked.GROUP_VARIABLE: group})
        calls = [line.split() for line in log.read_text().splitlines()]
        if unseen := clocked.labels(group) - {name for name, _ in calls}:
            sys.exit(f"No clock saw a call of {', '.join(sorted(unseen))}.")
        scenarios = jsonio.loads((self._out / "report.json").read_bytes())["scenarios"]
        whole = statistics.mean(one["durationMs"] for one in scenarios if one["process"] == "kept")
        added = 1000 * sum(float(seconds) for _, seconds in calls) / self._count
        detail = f"{added:.1f} ms of {whole:.0f} ms"
        return Figure(
            f"What the {group} add to a kept scenario", 100 * added / (whole - added), "%", 5, detail
        )

    def scale(self) -> Iterator[Figure]:
        for name, make, sizes in (
            ("check, 2,000 scenarios against 200", suites.of_size, (2000, 200)),
            ("check, a 50 MB log against 5 MB", suites.with_log_of, (50, 5)),
        ):
            large, small = (self._command("check", make(self._template, size)) for size in sizes)
            times = _medians(lambda: _timed(large), lambda: _timed(small), repeats=3)  # noqa: B023
            yield _ratio(name, times[0], times[1], 12)

    def memory(self) -> Iterator[Figure]:
        command = self._command("replay", suites.of_size(self._template, 500), "--jobs", "1")
        samples: list[float] = []
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
            for line in run.stdout or ():
                if line.startswith(b"["):  # one progress line a scenario
                    with contextlib.suppress(psutil.Error, IndexError):
                        samples.append(_worker(run.pid).memory_info().rss / 1e6)
        if run.returncode or len(samples) < 450:
            sys.exit("The run of 500 scenarios failed.")
        early, late = max(samples[100:200]), max(samples[-100:])  # Python's caches fill during the first 100
        yield Figure("A worker's memory", max(samples), " MB", 80, "peak resident size over 500 scenarios")
        yield Figure(
            "Its growth", late / early, "x", 1.05, f"last 100: {late:.1f} MB; second 100: {early:.1f} MB"
        )

    def session(self) -> Iterator[Figure]:
        """Each turn reads a file of 100 kB, as most of a long session does."""
        root, path = self._root / "from-session", self._root / "long-session.jsonl"
        root.mkdir()
        (root / "suite.yml").write_text("version: 1\ncompositions: {default: {preset: claude}}\n")
        with path.open("wb") as file:
            for n in range(1000):
                call = {"type": "tool_use", "id": f"c{n}", "name": "Read", "input": {"file_path": f"/w/{n}"}}
                result = {
                    "type": "tool_result",
                    "tool_use_id": f"c{n}",
                    "content": "A line of /w/it.\n" * 5600,
                }
                said = ("user", "Read on."), ("assistant", [call]), ("user", [result]), ("assistant", "Read.")
                for at, (role, content) in enumerate(said, 4 * n):
                    row = {"type": role, "cwd": "/w", "uuid": str(at), "parentUuid": str(at - 1)}
                    file.write(jsonio.lines([row | {"message": {"id": str(at), "content": content}}]))
        words = "new", "long", "--from-session", str(path), "--suite", str(root)
        run = subprocess.Popen([*suites.SNAPSHOT, *words], stdout=subprocess.DEVNULL)
        started, (_, status, used) = time.monotonic(), os.wait4(run.pid, 0)
        if status:
            sys.exit("The long session was refused.")
        detail = f"{path.stat().st_size / 1e6:.0f} MB in {time.monotonic() - started:.1f} s"
        yield Figure("The peak memory of new --from-session", used.ru_maxrss / 1e3, " MB", 100, detail)

    def tests(self) -> Iterator[Figure]:
        yield self._in_a_clone("The README's test command", ["nox", "-s", "tests"], 6)

    def ci(self) -> Iterator[Figure]:
        yield self._in_a_clone(".ci/run", [".ci/run"], 14)

    def _in_a_clone(self, name: str, command: list[str], minutes: float) -> Figure:
        """The last commit, with its own set-up. Agents and tools come from the user's cache."""
        clone = self._root / f"clone-{len(list(self._root.glob('clone-*')))}"
        _timed(["git", "clone", "--quiet", str(suites.ROOT), str(clone)])
        with contextlib.chdir(clone):
            seconds = _timed(command)
        return Figure(name, seconds / 60, " min", minutes, f"{seconds:.0f} s in a fresh clone")
