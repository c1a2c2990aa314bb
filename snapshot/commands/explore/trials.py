"""From a draft to a job for a worker, and to a scenario's folder."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from snapshot.base import files, jsonio, yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import as_list
from snapshot.base.patterns import is_among
from snapshot.commands.explore.draft import Draft, op_of
from snapshot.commands.explore.stories import Story
from snapshot.commands.scaffold import new_files
from snapshot.formats import names
from snapshot.planning import confinement_policy
from snapshot.planning.options import Options
from snapshot.results.result import Plan
from snapshot.suite import story as story_file
from snapshot.suite import workspace
from snapshot.suite.manifest import MANIFEST_FILE, parse_manifest
from snapshot.suite.scenario import Pin, Scenario, Suite
from snapshot.suite.steps import Op
from snapshot.workers import reuse_policy
from snapshot.workers.job import Job, Trial

_WITHIN_A_SESSION = ("", Op.PROMPT_AND_CANCEL, Op.KILL, Op.LOAD_SESSION, Op.RESUME_SESSION)


class Trials:
    """Raises UsageError if a story that must be confined cannot be."""

    def __init__(self, suite: Suite, stories: Iterable[Story], options: Options, plan: Plan) -> None:
        self._is_fresh, jobs = options.fresh, {}
        for story in stories:
            text = new_files.mapping(story.manifest("default"))
            manifest, key = parse_manifest(yamlio.parse(text, MANIFEST_FILE)), story.name
            jobs[_name(story)] = Job(
                Scenario(
                    suite.root, key, manifest, story.profile, story.composition, Pin.alone(key), key, key
                ),
                options.mode,
                Path(options.out).absolute(),
                plan.run_id,
                options.strict,
                has_evidence=False,
                timeout=options.timeout,
                keeps_folder=options.keep,
            )
        self.jobs = confinement_policy.with_terms(suite, jobs, options, plan.notes.append)

    def job(self, story: Story, key: str, draft: Draft, trial: Trial, *, is_final: bool = False) -> Job:
        """A final one has a process of its own, and all the time that an ordinary scenario would."""
        job = self.jobs[_name(story)]
        return replace(
            job,
            scenario=replace(job.scenario, key=key),
            trial=trial._replace(script=draft.script, seed=draft.seed),
            reuses=not (is_final or self._is_fresh) and _may_share(job.scenario, draft),
            is_impatient=not is_final,
        )


def _name(story: Story) -> str:
    return f"{story.name}@{story.composition.name}"


def _may_share(scenario: Scenario, draft: Draft) -> bool:
    """There is no evidence to show that a kept process acts the same, so each finding gets a new one too."""
    composition = scenario.composition
    answers = {kind for call in draft.calls for kind in as_list(call.get("answer", []))}
    return (
        reuse_policy.can_be_kept(scenario)
        and (composition.reuse is True or composition.is_release)
        and scenario.manifest.workspace_setup is None
        and not answers & reuse_policy.FOR_GOOD
        and all(op_of(entry) in _WITHIN_A_SESSION for entry in draft.entries)
        and not any(
            is_among(one.path.partition("/")[0], composition.read_at_start) for one in draft.seed.entries
        )
    )


def is_valid(story: Story, draft: Draft) -> bool:
    try:
        story_file.parse(
            yamlio.parse(draft.script, names.SCRIPT), story.profile, story.composition, draft.seed
        )
    except FormatError:
        return False
    return bool(draft.replies)


def write(folder: Path, story: Story, draft: Draft, remark: str) -> None:
    """It pins a header class of its own, so that it fits into any suite."""
    manifest = f"# {jsonio.dumps(remark)[1:-1]}\n{new_files.mapping(story.manifest(folder.name))}"
    files.write_whole(folder / names.SCRIPT, draft.script.encode())
    if draft.seed.entries:
        workspace.write(folder / names.SEED, workspace.as_stored(list(draft.seed.entries)))
    for path in (path for path in draft.seed.executables if draft.file(path) is not None):
        os.chmod(folder / names.SEED / path, 0o755)
    files.write_whole(folder / MANIFEST_FILE, manifest.encode())
