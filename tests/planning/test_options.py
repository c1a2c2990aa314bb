import dataclasses

import pytest

from snapshot.cli.tasks import TASKS
from snapshot.planning.options import FLAGS, Options
from snapshot.suite.scenario import Mode


def takers(parameter):
    return {task.name for task in TASKS if parameter in (flag.parameter for flag in task.flags)}


def test_every_option_is_a_flag_of_some_task():
    assert [field.name for field in dataclasses.fields(Options)] == ["mode", *FLAGS]
    assert [name for name in FLAGS if not takers(name)] == []


def test_keep_implies_fresh():
    assert takers("keep") == {"replay", "refresh", "record", "upgrade", "explore"}
    assert Options.of(Mode.REPLAY, keep=True, fresh=False).fresh
    assert not Options.of(Mode.REPLAY, keep=False).fresh


@pytest.mark.parametrize(
    ("mode", "given", "line"),
    [
        (Mode.REPLAY, {"strict": True, "jobs": "3", "timeout": "120", "changed": True}, ""),
        (
            Mode.REPLAY,
            {"timeout": "5.0", "allow_read": ["a", "b"], "confine": True, "fresh": True},
            "--fresh --confine --allow-read a --allow-read b --timeout 5",
        ),
        (Mode.REFRESH, {"fresh": True}, ""),
        (Mode.REPLAY, {"keep": True}, "--keep"),  # upgrade has no --fresh
        (
            Mode.RECORD,
            {"continue_": True, "upstream": "http://a.test"},
            "--upstream http://a.test --continue",
        ),
        (Mode.STRESS, {"confine": True, "fix": True}, "--runs 10 --seed 0 --confine"),
    ],
)
def test_a_rerun_repeats_the_flags_that_decide_the_verdict(mode, given, line):
    assert Options.of(mode, **given).deciding_flags == line.split()


def test_a_rerun_can_select_as_the_run_did():
    options = Options.of(Mode.REPLAY, shard="1/3", platform="posix", only=["a", "b*"], last_failed=True)

    assert " ".join(options.selecting_flags) == "--only a --only b* --platform posix --shard 1/3"
