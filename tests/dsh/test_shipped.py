import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from snapshot.agent import install, warming
from snapshot.base import cache
from snapshot.drivers.acp import STEPS
from snapshot.planning import selection
from snapshot.pool.pool import Pool, Schedule, Work
from snapshot.pool.spawning import spawn
from snapshot.profiles import PROFILES
from snapshot.runner import reuse
from snapshot.runner.job import Job
from snapshot.suite import config, discover, steps, story
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode
from tests.dsh.shipped import SHIPPED, copy_of

SUITE, TREE = discover.load_suite(SHIPPED, PROFILES), Tree(SHIPPED)
INPUTS = {
    key: told.input if (told := story.read(TREE, s)) else steps.read_input(TREE, key)
    for key, s in SUITE.scenarios.items()
    if s.profile.has_steps
}


def test_every_step_that_dsh_has_is_shipped():
    used = {step.op for script in INPUTS.values() for step in script.steps}
    assert set(STEPS) == set(steps.OPS)
    # dsh has none of these methods.
    assert set(STEPS) - used == {"setMode", "loadSession", "deleteSession", "authenticate", "logout"}


def test_dsh_prompts_are_stored_only_as_digests():
    assert all(composition.rules.digest for composition in SUITE.compositions.values())


@pytest.mark.agent
def test_a_kept_process_gives_the_evidence_that_fresh_ones_wrote_in_any_order(tmp_path):
    reusable = [
        scenario
        for scenario in SUITE.scenarios.values()
        if reuse.may_share(scenario, TREE) and not selection.skip_reason(scenario, Mode.REPLAY)
    ]
    for pinned in {scenario.composition.install for scenario in reusable}:
        install.ensure(pinned, print)
    # Each runs twice, so that every one, even the only one of its composition, meets a used process.
    jobs = [Job(s, Mode.REPLAY, tmp_path / str(n), "run", 120, strict=True) for s in reusable for n in (1, 2)]
    random.Random(1).shuffle(jobs)
    results = []
    listener = SimpleNamespace(
        started=lambda job: None, finished=lambda job, result, written: results.append(result)
    )

    Pool(1, spawn, listener, Schedule(Work(replace(job, keep=True), 200) for job in jobs)).run()

    assert [(r.key, r.failures) for r in results if r.status != "passed" or r.process == "rerun"] == []
    assert {r.key for r in results if r.process == "kept"} == {scenario.key for scenario in reusable}


@pytest.mark.agent
def test_refreshing_unchanged_scenarios_changes_no_byte(tmp_path):
    project = copy_of(
        tmp_path, "acp/text-turn", "acp/parallel-children", "acp/retained-v0", "acp/two-generations"
    )
    before = project.files()
    project.run("refresh").passed()
    assert project.files() == before


@pytest.mark.agent
def test_no_run_has_to_unpack_a_library_that_another_may_have_mapped(tmp_path, monkeypatch):
    pinned = config.preset_installs()["dsh-0.1"]
    install.ensure(pinned, print)
    monkeypatch.setattr(cache, "shared", lambda: tmp_path)

    warming.warm_shared(pinned, print)

    assert list(tmp_path.rglob("system.node"))
