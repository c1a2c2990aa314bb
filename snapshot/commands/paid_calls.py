"""Not wasting calls to a provider: what record refuses before the first, and how to store what it kept."""

import tempfile
from collections.abc import Iterator

from snapshot.base import files, secrets
from snapshot.base.errors import FormatError, UsageError, os_problem
from snapshot.base.failure import Failure, FailureKind
from snapshot.checks import diagnosis
from snapshot.evidence import leaks
from snapshot.planning.options import Options
from snapshot.report import offers
from snapshot.results import recordings
from snapshot.suite import fixtures, steps, workspace
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Suite
from snapshot.workers.job import Job

_ANEW = "If the live run itself went wrong, leave out --continue to ask the model anew."


def require_room(suite: Suite, jobs: list[Job]) -> None:
    """Raises UsageError unless a recording could be both kept and stored."""
    for folder in (recordings.folder(suite.root), suite.root, *(job.scenario.folder for job in jobs)):
        try:
            with files.blamed_on(folder):
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
                    trial.write(b".")
        except OSError as error:
            message = f"nothing was recorded, since it could not be stored: {os_problem(error)}"
            raise UsageError(message, "Check free space and permissions.") from None


def objections(job: Job) -> list[Failure]:
    """What would keep its recording out of the suite, and shows before the agent has started."""
    scenario, tree = job.scenario, Tree(job.scenario.root)
    if job.has_stored_pin:
        try:
            fixtures.read_pinned(tree, scenario.pin)
        except FormatError as error:
            hint = (
                f"{scenario.pin.key} pins this class. Select it too, or if it is authored, refresh it first."
            )
            return [Failure(FailureKind.GUARD, error.message, hint)]
    try:
        seed = scenario.seed
        is_kept = scenario.manifest.workspace_final and seed.is_dir()
        kept = workspace.read_seed(seed, scenario.composition.ignore_paths) if is_kept else []
        told = (
            fixtures.read_json(tree, f"{scenario.source}/{steps.INPUT_FILE}")
            if scenario.profile.has_steps
            else None
        )
    except FormatError as error:
        return [diagnosis.failure(error)]
    places = [(steps.INPUT_FILE, told), ("input.task", scenario.manifest.task), *leaks.in_workspace(kept)]
    leak = secrets.find(places, job.live_key)
    hint = f"Nothing was recorded. Remove it. {secrets.IF_MADE_UP}"
    return [Failure(FailureKind.RECORD, f"the recording would hold {leak}", hint)] if leak else []


def notes(suite: Suite, keys: list[str], options: Options) -> Iterator[str]:
    """Every run tells of them, since the one that made them may have been killed."""
    if not recordings.folder(suite.root).exists():
        return
    live = [suite.scenarios[key] for key in keys if suite.scenarios[key].manifest.recording == "live"]
    if whole := {one.key: found for one in live if (found := recordings.finished(one))}:
        is_forced = options.confine or any(one.was_forced for one in whole.values())
        yield (
            f"These recordings are finished and kept, but not stored: {', '.join(whole)}. Once whatever "
            f"failed is mended, this stores them with no key and no call to the model:\n  "
            + offers.to_continue(list(whole), options, is_forced)
            + f"\n{_ANEW}"
        )
    if parts := [one.key for one in live if one.key not in whole and recordings.path(one).exists()]:
        yield (
            f"Replies of an unfinished recording are kept for {', '.join(parts)}. This asks the model "
            f"only for the rest:\n  {offers.to_continue(parts, options, options.confine)}\n{_ANEW}"
        )
