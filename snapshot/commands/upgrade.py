"""Replaying a suite on another release of its agent. Nothing is written to the suite."""

import glob
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from snapshot.agent import install, registry
from snapshot.base import jsonio, yamlio
from snapshot.base.errors import FormatError, UsageError
from snapshot.base.failure import Nature, labelled
from snapshot.commands import bisection, execution, modes
from snapshot.planning import confinement_policy, selection
from snapshot.planning.options import Options
from snapshot.report import aggregate, publish
from snapshot.report.model import Observer, Report, RunStatus, Verdict
from snapshot.results.output import Output
from snapshot.results.result import Plan, Upgrade
from snapshot.suite import config, discover, releases
from snapshot.suite.releases import Release
from snapshot.suite.scenario import Mode, Suite
from snapshot.workers.worker_start import Spawner


def upgrade(options: Options, observer: Observer, spawner: Spawner) -> Report:
    with execution.opened(options, observer) as suite:
        pinned = _pinned(suite, options.composition)
        target = _at(pinned, options.to)
        versions = registry.between(pinned.install, target.install) if options.bisect else []
        trials = _Trials(suite, options, observer, spawner, pinned)
        plan, output = trials.run(target, options, observer), Output(Path(options.out))
        specs = pinned.install.spec, target.install.spec
        found = Upgrade(pinned.composition, *specs, options.to, _lines(suite, target))
        plan.mode, plan.upgrade = Mode.UPGRADE, found
        plan.flags = options.words("to", *["composition"] * bool(options.composition)) + plan.flags
        plan.selecting = options.selecting_flags
        output.write_plan(plan)
        report = aggregate.of_folder(options.out)
        if why := _why_not_started(report):
            found.skipped[options.to] = why
        elif not plan.interrupted:
            try:
                found.findings = trials.pinned_findings(report, found)
                if options.bisect:
                    trials.bisect(report, versions, found)
            except KeyboardInterrupt:
                plan.interrupted = True
        output.write_plan(plan)
        report = aggregate.of_folder(options.out)
        publish.write_files(report, Path(options.out))
    return report


def _pinned(suite: Suite, name: str) -> Release:
    installs = {name: one.install for name, one in suite.compositions.items() if one.install}
    listed = f"These have one: {', '.join(installs)}." if installs else "Pin its package with `install`."
    if not name and "default" not in installs and len(set(installs.values())) > 1:
        raise UsageError("upgrade needs --composition NAME, since several have an `install`", listed)
    name = name or (
        "default" if "default" in installs else next(iter(installs), next(iter(suite.compositions)))
    )
    if name not in suite.compositions:
        raise UsageError(
            f"{config.SUITE_FILE} has no composition {name}", f"It has {', '.join(suite.compositions)}."
        )
    if name not in installs:
        raise UsageError(f"composition {name} has no `install`, so it has no other release", listed)
    return Release(name, installs[name])


def _at(pinned: Release, version: str) -> Release:
    other = pinned.install.at(version)
    if not config.is_pinned(other):
        raise UsageError(
            f"--to must be one exact version, not {version!r}", f"The suite pins {pinned.install.version}."
        )
    return pinned._replace(install=other)


def _lines(suite: Suite, release: Release) -> list[str]:
    document = yamlio.read(suite.root / config.SUITE_FILE, config.SUITE_FILE)
    tool, spec = release.install.tool, jsonio.dumps(release.install.spec)
    return [
        f"install: {{{tool}: {spec}}}" if key == "install" else f"{key}: {value}"
        for key, value in releases.settings(document, release).items()
    ]


class _Notes(Observer):
    """Keeps the scenarios of a bisection out of the progress of the run."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def note(self, text: str) -> None:
        self._observer.note(text)


@dataclass
class _Trials:
    suite: Suite
    options: Options
    observer: Observer
    spawner: Spawner
    pinned: Release

    def run(self, release: Release, options: Options, observer: Observer) -> Plan:
        """The scenarios of that composition, and of each that takes its install from it."""
        suite = discover.load_suite(Path(options.suite), release)
        changed = {name for name, one in suite.compositions.items() if one != self.suite.compositions[name]}
        named = selection.named(suite, options.only)
        keys = [one.key for one in named if one.composition.name in {release.composition, *changed}]
        if not keys:
            hint = "Name the one that they use with --composition."
            raise UsageError(f"no selected scenario uses the composition {release.composition}", hint)
        if options.confine:
            confinement_policy.check_install(suite.compositions[release.composition])
        try:
            install.ensure(release.install, observer.note, not options.confine)
        except UsageError as error:
            raise UsageError(error.message, "Check the version, and your access to the registry.") from None
        chosen = replace(options, only=tuple(map(glob.escape, keys)))
        return execution.carry_out(suite, chosen, observer, self.spawner, modes.replay).plan

    def pinned_findings(self, report: Report, found: Upgrade) -> list[str] | None:
        """Evidence does not say which known findings show, so the pinned release may have to run too."""
        used = {one.composition for one in report.scenarios}
        if not report.findings and not any(self.suite.compositions[name].known for name in used):
            return []
        only = tuple(glob.escape(one.key) for one in report.scenarios)
        before = self._try(self.pinned.install.version, only, found)
        return None if before is None else [labelled(one.rule, one.subject) for one in before.findings]

    def bisect(self, report: Report, versions: list[str], found: Upgrade) -> None:
        changed = [cause for cause in report.causes if cause.nature is Nature.BEHAVIOUR]
        only = tuple(dict.fromkeys(glob.escape(cause.scenarios[0]) for cause in changed))
        tried = cache(lambda version: self._try(version, only, found))
        for cause in changed:
            found.since[cause.id] = bisection.first_showing(cause, report, versions, tried)

    def _try(self, version: str, only: tuple[str, ...], found: Upgrade) -> Report | None:
        release = self.pinned._replace(install=self.pinned.install.at(version))
        self.observer.note(
            f"Trying {release.install.spec}" + ", the pinned one, for comparison" * (release == self.pinned)
        )
        with tempfile.TemporaryDirectory(prefix="snapshot-") as out:
            options = replace(self.options, only=only, out=out, keep=False)  # no report names its folders
            try:
                plan = self.run(release, options, _Notes(self.observer))
            except UsageError as error:
                found.skipped[version] = error.message.partition("\n")[0].rstrip(":")
                return None
            if plan.interrupted:
                raise KeyboardInterrupt
            report = aggregate.of_folder(out)
            if why := _why_not_started(report):
                found.skipped[version] = why
                return None
        return report


def _why_not_started(report: Report) -> str:
    """Empty if the release did start."""
    if report.status is not RunStatus.FAILED or any(map(_started, report.scenarios)):
        return ""
    return "it does not start" + "".join(f": {cause.summary}" for cause in report.causes[:1])


def _started(verdict: Verdict) -> bool:
    """Whether it ran to its end, or at least called the model."""
    if verdict.actual is None:
        return False
    with suppress(FormatError):
        if any(role.schemas for role in Output(Path(verdict.out)).read_actual(verdict.key).roles):
            return True
    return not any(failure.kind.ends_early for failure in verdict.failures)
