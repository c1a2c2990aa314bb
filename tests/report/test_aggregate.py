import pytest

from snapshot.base.errors import Fault
from snapshot.base.failure import Failure, FailureKind
from snapshot.report.aggregate import of_folder
from snapshot.results.result import Status
from tests.report.samples import change, failed, passed, report, skipped, write_part


def test_a_missing_result_fails_by_name_under_its_own_profile(tmp_path):
    keys = ["acp/a", "acp/tools/edit", "smoke"]
    write_part(
        tmp_path, [passed("acp/a")], keys=keys, profiles=dict(zip(keys, ["acp", "acp", "sdk"], strict=True))
    )
    found = of_folder(str(tmp_path))
    assert (found.status, found.tally) == ("failed", "1 passed, 2 failed, 0 skipped")
    assert found.causes[0].summary == f"no result for acp/tools/edit: missing from {tmp_path}"
    assert [verdict.profile for verdict in found.scenarios] == ["acp", "acp", "sdk"]


def test_a_status_that_is_not_known_fails(tmp_path):
    write_part(tmp_path, [passed("acp/a", status="fine")])
    assert of_folder(str(tmp_path)).status == "failed"


def test_an_interrupted_run_skips_what_it_did_not_reach(tmp_path):
    found = of_folder(str(write_part(tmp_path, [passed("acp/a")], keys=["acp/a", "acp/b"], interrupted=True)))
    assert (found.status, found.tally) == ("interrupted", "1 passed, 0 failed, 1 skipped")
    assert found.scenarios[1].skip_reason == "the run was interrupted"


@pytest.mark.parametrize(
    ("results", "faults", "status"),
    [
        ([passed("acp/a"), skipped("acp/b")], [], "passed"),
        ([passed("acp/a", status=Status.CACHED)], [], "passed"),
        ([passed("acp/a")], [Fault("orphan file")], "failed"),
        ([skipped("acp/a")], [], "failed"),
        ([], [], "failed"),
        ([passed("acp/a", status=Status.FAILED)], [], "failed"),
        ([passed("acp/a", failures=[change()])], [], "failed"),
    ],
)
def test_status(results, faults, status):
    found = report(*results, faults=faults)
    assert found.status == status
    assert bool(found.faults or found.causes) == (status == "failed")


def test_one_change_in_forty_scenarios_is_one_cause():
    same = [failed(f"acp/s{n}", change(ordinal=n)) for n in range(40)]
    others = (
        failed("acp/value", change(actual="else")),
        failed("acp/kind", change(kind=FailureKind.TRANSCRIPT)),
    )
    assert [len(cause.verdicts) for cause in report(*same, *others).causes] == [41, 1]


def test_failures_without_a_divergence_group_by_message_whatever_the_key():
    results = [failed(key, Failure(FailureKind.TIMEOUT, f"{key} timed out")) for key in ("acp/a", "acp/b")]
    crash = failed("acp/c", Failure(FailureKind.TIMEOUT, "no answer"))
    assert [len(cause.verdicts) for cause in report(*results, crash).causes] == [2, 1]
