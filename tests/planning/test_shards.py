import json
import shlex
import shutil
from contextlib import chdir

import pytest
from msgspec.structs import replace

from snapshot import api
from snapshot.planning import selection
from snapshot.report import merge
from snapshot.results import fingerprints
from snapshot.results.output import Output
from snapshot.suite import discover
from tests.support.project import Project, say


def split(root, count):
    scenarios = list(discover.load_suite(root).scenarios.values())
    return [[s.key for s in selection.shard(scenarios, (i, count))] for i in range(1, count + 1)]


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("uneven"))
    for number in range(12):
        project.add(f"s{number}", [say("Hi")] * (500 if number < 2 else number), files={"workspace/a": "a\n"})
    return project


@pytest.mark.parametrize("count", [1, 3, 12, 15])
def test_every_scenario_is_in_exactly_one_shard(uneven, count):
    keys = [key for part in split(uneven.suite, count) for key in part]
    assert sorted(keys) == sorted(f"acp/s{number}" for number in range(12))


def test_shards_are_near_equal_in_cost_not_in_number(uneven):
    assert sorted(map(len, split(uneven.suite, 4))) == [1, 1, 5, 5]


def test_another_checkout_splits_and_hashes_alike_but_another_commit_does_not(uneven, tmp_path):
    def digest(root):
        return fingerprints.suite_hash(discover.load_suite(root))

    other = shutil.copytree(uneven.suite, tmp_path / "elsewhere")
    for path in filter(lambda path: path.is_file(), other.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (other / "acp/s3/.DS_Store").write_bytes(b"\0")
    assert (split(other, 3), digest(other)) == (split(uneven.suite, 3), digest(uneven.suite))
    (other / "acp/s3/workspace/a").write_text("b")
    assert digest(other) != digest(uneven.suite)


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sharded"))
    for name in "abcd":
        project.add(name, [say("Hi")])
    with chdir(project.folder):
        assert api.refresh(jobs=1).status == "passed"
        for part in "123":
            assert api.replay(shard=f"{part}/3", out=f"parts/{part}", jobs=1).status == "passed"
    return project


def test_three_shards_merged_equal_one_run(sharded, project, cli):
    def report():
        return json.loads((project.out / "report.json").read_bytes())

    def verdicts(*words):
        status, found = cli.run(*words)[0], report()
        scenarios = [(s["key"], s["status"], s["failures"], s["warnings"]) for s in found["scenarios"]]
        causes = [cause | {"commands": list(cause["commands"])} for cause in found["causes"]]
        return status, found["counts"], causes, scenarios

    shutil.copytree(sharded.suite, project.suite, dirs_exist_ok=True)
    project.mutate("Hi", "Ho", "acp/c/stdout.expected.jsonl")
    whole = verdicts("replay")
    statuses = [cli.run("replay", "--shard", f"{i}/3", "--out", f"parts/{i}")[0] for i in "123"]
    assert sorted(statuses) == [0, 0, 1]
    assert verdicts("report", "--from", "parts", "--suite", "scenarios") == whole

    # The command differs, as it names the folder of the shard that ran the scenario.
    program, *words = shlex.split(report()["causes"][0]["commands"]["accept"])
    assert program == "snapshot"
    cli.ok(*words)
    cli.ok("replay", "--only", "c")

    foreign = merge.merge(
        [sharded.folder / "parts/1", project.folder / "parts/2", sharded.folder / "parts/3"]
    )
    assert foreign.faults[0].message.startswith("foreign shard 2/3")


def test_a_whole_set_passes_and_so_does_a_shard_with_nothing_to_do(sharded, monkeypatch):
    monkeypatch.chdir(sharded.folder)

    whole, empty = api.report(from_=["parts"], suite="scenarios"), api.replay(shard="9/9")

    assert (whole.status, whole.counts["passed"]) == ("passed", 4)
    assert (empty.status, empty.scenarios) == ("passed", [])


def truncate(part):
    path = next(part.glob("results/acp/*.json"))
    path.write_bytes(path.read_bytes()[:40])


def kill(part):
    """Every result is there, but the last checks were never made."""
    Output(part).write_plan(replace(Output(part).read_plan(), running=True))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "missing shard 2/3"),
        (lambda part: shutil.copytree(part, part.with_name("again")), "repeated shard 2/3"),
        (truncate, "truncated or malformed"),
        (kill, "did not finish"),
    ],
)
def test_a_damaged_set_fails_by_name(sharded, cli, tmp_path, damage, message):
    parts = shutil.copytree(sharded.folder / "parts", tmp_path / "parts")
    damage(parts / "2")
    status, output = cli.run("report", "--from", parts)
    assert (status, message in output) == (1, True), output
