"""Each variant, written as a scenario, fails on its seeded fault and passes on the sound agent."""

import pytest
import yaml

from snapshot.commands.explore import trials, variants
from snapshot.planning.options import Options
from snapshot.suite import discover
from snapshot.suite.scenario import Mode
from tests.commands.explore import coping
from tests.support.coping_agent import FAULTS

SHOWN_BY = {
    "bad_request_silent": ("text/400-1", "turn-failure-told (refused request)"),
    "retry_spent_body": ("text/429-1", "turn-request-whole (rate limit)"),
    "retry_reruns_calls": ("shell/500-2", "turn-call-runs-once (shell)"),
    "error_stays_busy": ("write/400-1", "turn-next-works (refused request)"),
    "overflow_splits_pair": ("write/overflow-2", "result-has-call"),
    "cut_text_accepted": ("text/cut-text-1", "turn-failure-told (cut stream)"),
    "limit_mends_call": ("write/token-limit-1", "turn-half-call (token limit)"),
    "blank_stored_empty": ("text/blank-1", "message-not-empty (assistant)"),
    "reasoning_stored_empty": ("text/reasoning-alone-1", "message-not-empty (assistant)"),
    "unknown_tool_unanswered": ("text/unknown-tool-1", "call-has-result"),
    "malformed_answered_twice": ("write/bad-arguments-1-not-json", "result-unique"),
    "cancel_keeps_half_call": ("write/cancel-arguments-1", "call-has-result"),
    "cancel_forgets_turn": ("write/cancel-text-1", "turn-remembers (cancel)"),
    "cancel_spares_children": ("shell/cancel-command-1", "turn-cancel-stops (command)"),
    "cancel_runs_queued": ("shell/cancel-parallel-1", "turn-cancel-stops (later call)"),
    "cancel_in_ask_end_turn": ("write/cancel-permission-1", "acp-cancel-confirmed (session/prompt)"),
    "reject_always_allows": ("write/reject-always-1", "turn-refusal-holds (write)"),
    "refused_write_touches": ("write/reject-once-1", "turn-refusal-holds (write)"),
    "restore_leaves_call": ("write/kill-permission-1-resume", "call-has-result"),
    "last_reply_unsaved": ("text/kill-idle-1-resume", "turn-remembers (kill)"),
    "load_replays_late": ("text/kill-idle-1-load", "acp-load-replays (session/load)"),
    "edit_unifies_line_ends": ("edit/mixed-line-ends-2", "edit-keeps-line-ends (mixed)"),
    "edit_adds_bare_lf": ("edit/crlf-2", "edit-keeps-line-ends (CRLF)"),
    "edit_drops_bom": ("edit/bom-2", "edit-keeps-bom"),
    "edit_recodes_latin1": ("edit/latin-1-2", "edit-keeps-bytes (not UTF-8)"),
    "edit_expands_escapes": ("edit/special-characters-2", "edit-as-asked"),
    "spaces_split_backup": ("edit/spaces-in-name-2", "edit-leaves-no-copy"),
    "clip_splits_emoji": ("read/long-output-1-line", "turn-characters-whole (read)"),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The refresh of every scenario with its fault, and then with none."""
    project = coping.project_with(tmp_path_factory.mktemp("seeded"))
    found = {
        one.key: one for one in variants.select(discover.load_suite(project.suite), Options(Mode.EXPLORE))
    }
    manifests = {}
    for fault, (key, _) in SHOWN_BY.items():
        folder = project.suite / fault.replace("_", "-")
        trials.write(folder, found[key].story, found[key].draft, fault)
        manifests[fault] = folder / "snapshot.yml"
    project.configure(**coping.composition() | {"env": coping.TEST_AGENT["env"]})
    sound = {fault: path.read_text() for fault, path in manifests.items()}
    for fault, path in manifests.items():
        path.write_text(sound[fault] + yaml.safe_dump({"environment": {"FAULT": fault}}))
    faulty = project.run("refresh", "--jobs", "4").report
    for fault, path in manifests.items():
        path.write_text(sound[fault])
    return faulty, project.run("refresh", "--strict", "--jobs", "4")


def test_only_the_hang_is_left_to_another_test():
    assert FAULTS.keys() - SHOWN_BY.keys() == {"drop_hangs"}


@pytest.mark.parametrize("fault", SHOWN_BY)
def test_a_seeded_fault_breaks_its_rule(runs, fault):
    own = [one for one in runs[0]["findings"] if fault.replace("_", "-") in one["scenarios"]]
    labels = [one["rule"] + f" ({one['subject']})" * bool(one["subject"]) for one in own]
    assert SHOWN_BY[fault][1] in labels


def test_the_sound_agent_passes_every_one_and_is_stored(runs):
    report = runs[1].passed().report
    assert (report["findings"], report["counts"]["passed"]) == ([], len(SHOWN_BY))
