import os
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from snapshot.agent import cache_warmup, install
from snapshot.agent.drivers.acp import STEPS
from snapshot.base import cache
from snapshot.planning import selection
from snapshot.suite import config, discover, inputs, steps, story
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode
from snapshot.workers import reuse_policy
from snapshot.workers.job import Job
from snapshot.workers.pool import Pool, Schedule, Work
from snapshot.workers.worker_start import spawn
from tests.agent.dsh.shipped import SHIPPED, copy_of

SUITE, TREE = discover.load_suite(SHIPPED), Tree(SHIPPED)
INPUTS = {
    key: told.input if (told := story.read(TREE, s)) else steps.read_input(TREE, key)
    for key, s in SUITE.scenarios.items()
    if s.profile.has_steps
}


def test_every_step_that_dsh_has_is_shipped():
    used = {step.op for script in INPUTS.values() for step in script.steps}
    assert set(STEPS) == set(steps.OPS)
    # dsh has none of these methods. A kill is no method, and `explore` tries it.
    assert set(STEPS) - used - {"kill"} == {
        "setMode",
        "loadSession",
        "deleteSession",
        "authenticate",
        "logout",
    }


def test_dsh_prompts_are_stored_only_as_digests():
    assert all(composition.rules.digest for composition in SUITE.compositions.values())


@pytest.mark.agent
@pytest.mark.skipif(
    not os.environ.get("SNAPSHOT_SHUFFLE"), reason="replays all of scenarios/; .ci/run runs it"
)
def test_a_kept_process_gives_the_evidence_that_fresh_ones_wrote_in_any_order(tmp_path):
    reusable = [
        scenario
        for scenario in SUITE.scenarios.values()
        if reuse_policy.may_share(scenario, TREE) and not selection.skip_reason(scenario, Mode.REPLAY)
    ]
    for pinned in {scenario.composition.install for scenario in reusable}:
        install.ensure(pinned, print)
    # Each runs twice, so that every one, even the only one of its composition, meets a used process.
    jobs = [Job(s, Mode.REPLAY, tmp_path / str(n), "run", strict=True) for s in reusable for n in (1, 2)]
    random.Random(1).shuffle(jobs)
    results = []
    listener = SimpleNamespace(
        started=lambda job: None, finished=lambda job, result, written: results.append(result)
    )

    Pool(1, spawn, listener, Schedule(Work(replace(job, reuses=True), 200) for job in jobs)).run()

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

    cache_warmup.warm_shared(pinned, print)

    assert list(tmp_path.rglob("system.node"))


def edited(folder, path, old, new):
    project = copy_of(folder, "acp/text-turn")
    (project.suite / path).parent.mkdir(exist_ok=True)
    text = (project.suite / path).read_text() if old else ""
    assert old in text
    (project.suite / path).write_text(text.replace(old, new, 1))
    return discover.load_suite(project.suite).scenarios["acp/text-turn"], Tree(project.suite)


PRESET = "    preset: dsh\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "is_kept"),
    [
        ("acp/text-turn/README.md", "", "Why.", True),
        ("suite.yml", PRESET, PRESET + "    confine: off\n", True),
        ("acp/text-turn/workspace/AGENTS.md", "", "Be brief.", False),
        ("acp/text-turn/snapshot.yml", "version: 1", "version: 1\nenvironment: {A: b}", False),
        ("suite.yml", PRESET, PRESET + "    env: {A: b}\n", False),
        ("suite.yml", PRESET, PRESET + "    install: null\n", False),
        ("suite.yml", PRESET, PRESET + "    install: {pip: deepseek-harness-runtime-bin==9}\n", False),
        ("suite.yml", PRESET, PRESET + "    command: [dsh]\n    reuse: auto\n", False),
        ("suite.yml", PRESET, PRESET + "    env: {A: b}\n    reuse: true\n", True),
    ],
)
def test_by_default_a_process_is_kept_only_for_what_a_new_one_has_passed(tmp_path, path, old, new, is_kept):
    assert reuse_policy.may_share(*edited(tmp_path, path, old, new)) == is_kept


@pytest.mark.parametrize(
    "line", ['env: {A: "{{suite}}/a.js"}', "env: {A: --require /opt/a.js}", "passEnv: [A]"]
)
def test_nothing_vouches_for_an_agent_that_takes_something_from_the_host(tmp_path, line):
    scenario, tree = edited(tmp_path, "suite.yml", PRESET, f"{PRESET}    {line}\n")

    assert inputs.AGENT not in inputs.of(tree, scenario)
