"""Messages about a fixture that only a whole suite gives."""

from snapshot.evidence import comparison
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.evidence.kinds import LOGS
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from tests.formats.samples import event
from tests.suite.builder import FIXTURE, Builder


def test_a_live_scenario_without_a_fixture_names_the_command_that_records_it(tmp_path):
    builder = Builder(tmp_path)
    builder.add("acp/new", {FIXTURE: None}, recording="live")
    (fault,) = builder.inputs("acp/new", "refresh")
    assert fault.hint == "fixture not found: acp/new/session.jsonl — run `snapshot record` first"


def test_a_web_scenarios_log_is_compared_with_its_fixture(tmp_path):
    builder, tree = Builder(tmp_path), Tree(tmp_path)
    builder.pin("web/chat", profile="web", composition="native")
    scenario = builder.load().scenarios["web/chat"]
    (live,) = fixtures.read_fixtures(tree, scenario)
    actual = Actual([RoleEvidence(live, [], [])])
    assert (
        comparison.differences(scenario, comparison.read_expected(scenario, actual, tree, [LOGS]), actual)
        == []
    )
    live.events.append(event("note"))
    (failure,) = comparison.differences(
        scenario, comparison.read_expected(scenario, actual, tree, [LOGS]), actual
    )
    assert failure.message.startswith(f"web/chat/{FIXTURE}: persisted replay")
