from pathlib import Path
from types import SimpleNamespace

import pytest

from snapshot.base.errors import Fault
from snapshot.report import page
from snapshot.report.merge import merge
from snapshot.results.fingerprints import suite_hash
from snapshot.suite.profiles import named
from snapshot.suite.scenario import Suite
from tests.report.samples import failed, passed, report, skipped, write_part, write_requests

KEYS = ["acp/a", "acp/b", "sdk/c"]


def suite_of(keys):
    profiles = {
        key: SimpleNamespace(key=key, source=key, profile=named(key.partition("/")[0])) for key in keys
    }
    return Suite(Path("nowhere"), {}, profiles)


SUITE = suite_of(KEYS)


def part_of(folder, results, **fields):
    return write_part(folder, results, **{"suite_hash": suite_hash(SUITE), **fields})


def shard(root, index, name="", **fields):
    fields = {"selection": KEYS, "shard": (index, 3), **fields}
    return part_of(root / (name or f"part{index}"), [passed(KEYS[index - 1])], **fields)


@pytest.fixture
def shards(tmp_path):
    return [shard(tmp_path, index) for index in (1, 2, 3)]


def problems(found):
    assert found.status == "failed"
    return "\n".join([fault.message for fault in found.faults] + [c.failure.message for c in found.causes])


def verdicts(found):
    return [(verdict.label, verdict.status) for verdict in found.scenarios]


def test_three_shards_give_what_one_run_gives(shards):
    found = merge(shards[::-1], SUITE)
    assert (found.status, verdicts(found)) == ("passed", verdicts(report(*map(passed, KEYS))))


def test_a_folder_of_downloaded_parts_stands_for_them(tmp_path, shards):
    assert merge([tmp_path], SUITE).tally == "3 passed, 0 failed, 0 skipped"
    (shards[1] / "run.json").unlink()
    assert f"{shards[1]}: no run.json" in problems(merge([tmp_path]))


def test_a_missing_shard(shards):
    assert problems(merge([shards[0], shards[2]])) == "missing shard 2/3 (linux)"


def test_a_repeated_shard_is_named_and_counted_once(tmp_path, shards):
    found = merge([*shards, shard(tmp_path, 2, "again")])
    assert problems(found) == f"repeated shard 2/3 (linux) in {tmp_path / 'again'}: also in {shards[1]}"
    assert found.counts["passed"] == 3


@pytest.mark.parametrize(
    ("fields", "what"),
    [
        ({"suite_hash": "other"}, "suite"),
        ({"mode": "refresh"}, "mode"),
        ({"selection": ["acp/a"]}, "selection"),
        ({"shard": (1, 4)}, "number of shards"),
    ],
)
def test_a_foreign_shard_is_the_odd_one_out(tmp_path, shards, fields, what):
    odd = shard(tmp_path, 1, "odd", **fields)
    foreign, missing = problems(merge([odd, *shards[1:]])).split("\n")
    assert foreign.startswith("foreign shard 1/")
    assert foreign.endswith(f"in {odd}: its {what} differs")
    assert missing == "missing shard 1/3 (linux)"


def test_parts_of_another_suite_than_the_given_one(shards):
    (shards[0] / "suite.yml").write_text("version: 1")
    assert problems(merge(shards, Suite(shards[0], {}, {}))).count("its suite differs") == 3


def test_shards_that_overlap_and_leave_a_gap(tmp_path, shards):
    twin = shard(tmp_path, 1, "twin", shard=(2, 3))
    text = problems(merge([shards[0], twin, shards[2]]))
    assert "acp/a is in 2 of the shards" in text
    assert "acp/b is in 0 of the shards" in text


def test_an_interrupted_part_and_a_part_with_faults(tmp_path, shards):
    shard(tmp_path, 2, interrupted=True)
    shard(tmp_path, 3, faults=[Fault("orphan file")])
    assert problems(merge(shards)) == f"shard 2/3 (linux) in {shards[1]} was interrupted\norphan file"


@pytest.mark.parametrize(
    ("damage", "word"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:40]), "truncated"),
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'"r1"', b'"r0"')), "stale"),
    ],
)
def test_a_damaged_result(shards, damage, word):
    damage(shards[1] / "results/acp/b.json")
    found = merge(shards)
    assert problems(found).startswith("no result for acp/b: ")
    assert word in problems(found).replace(str(shards[1]), "")
    assert found.tally == "2 passed, 1 failed, 0 skipped"


def test_a_folder_without_a_readable_plan(tmp_path, shards):
    (shards[0] / "run.json").write_text("{")
    text = problems(merge([*shards, tmp_path / "absent"]))
    assert f"{shards[0] / 'run.json'}: truncated" in text
    assert f"{tmp_path / 'absent'}: no run.json" in text


def test_hosts_keep_their_own_verdicts_and_a_run_beats_a_skip(tmp_path):
    part_of(tmp_path / "l", [passed("acp/a"), skipped("acp/b"), skipped("sdk/c")])
    part_of(tmp_path / "w", [failed("acp/a"), passed("acp/b"), skipped("sdk/c")], host="win32")
    assert verdicts(merge([tmp_path])) == [
        ("acp/a [linux]", "passed"),
        ("acp/a [win32]", "failed"),
        ("acp/b [win32]", "passed"),
        ("sdk/c [win32]", "skipped"),
    ]


def test_a_merged_report_points_only_to_what_is_on_this_machine(tmp_path):
    results = [failed(key, run_folders=[str(tmp_path / "elsewhere"), str(tmp_path)]) for key in KEYS[:2]]
    part = part_of(tmp_path / "part #1", results, out="first/out")
    path = write_requests(part, "acp/a")
    found = merge([part])
    shown = page.collect(found, found.scenarios, tmp_path / "merged")["scenarios"]
    assert [one.get("requests") for one in shown] == [
        {"path": str(path), "link": "../part%20%231/actual/acp/a/requests.jsonl"},
        None,
    ]
    assert [one["runFolders"] for one in shown] == [[str(tmp_path)]] * 2


def test_with_a_suite_every_scenario_must_have_run(tmp_path):
    part = part_of(tmp_path / "p", [passed("acp/a"), skipped("acp/b")], platform="posix")
    assert merge([part]).status == "passed"
    assert problems(merge([part], SUITE)) == "no part ran acp/b (skipped: needs pwsh)\nno part ran sdk/c"
