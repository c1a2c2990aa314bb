"""The real dsh behind a wrapper that changes what it says, in ways that it cannot be configured to."""

import shutil

import pytest
import yaml

from snapshot.agent import install
from snapshot.suite import discover
from tests.agent.dsh.shipped import SHIPPED, copy_of

pytestmark = [pytest.mark.agent, pytest.mark.skipif(not shutil.which("sh"), reason="the wrappers need sh")]

PINS = ("acp/text-turn", "acp/image-prompt", "headless/answer", "sdk/two-turns")


def wrapped(folder, script, *keys):
    pinned = discover.load_suite(SHIPPED).compositions["default"].install
    install.ensure(pinned, print)
    project = copy_of(folder, *dict.fromkeys([*PINS, *keys]))
    config = yaml.safe_load((project.suite / "suite.yml").read_text())
    config["compositions"]["default"]["command"] = ["sh", "-c", script, str(install.commands(pinned) / "dsh")]
    (project.suite / "suite.yml").write_text(yaml.safe_dump(config))
    return project


def test_headless_output_must_follow_from_the_log(tmp_path):
    ran = wrapped(tmp_path, '"$0" "$@"; echo extra; exit 3').run("replay", "--only", "headless/answer")
    failure = ran.failure("answer")
    assert failure["message"] == "headless output does not follow from the session log"
    assert failure["divergence"] == {"where": "stdout", "expected": "Mars.\n", "actual": "Mars.\nextra\n"}
    assert "@@ exitStatus\n- 0\n+ 3" in failure["diff"]


def test_sdk_notifications_are_compared_and_children_must_be_announced(tmp_path):
    keep = 'case $l in *subagent.finished*|*step/end*) ;; *) printf "%s\\n" "$l";; esac'
    script = f'"$0" "$@" | while IFS= read -r l; do {keep}; done'
    ran = wrapped(tmp_path, script, "sdk/child").run("replay", "--only", "sdk/*")
    assert ran.failure("two-turns")["message"] == "notifications.expected.jsonl mismatch"
    assert ran.failure("two-turns")["divergence"]["where"] == "step/end #1"
    assert "without sending both subagent.started and subagent.finished" in ran.failure("child")["message"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo broken >&2; exit 4", "exited with status 4"),
        # A second root session with the same prompts, which appears as the server stops.
        (
            '"$0" "$@" & p=$!; trap \'kill $p; wait $p; cd ../sessions; d=$(echo *); cp -R -- "$d" copy; '
            'sed -i.bak "1s/session-/other-/" copy/*/*.jsonl; exit 0\' TERM; wait',
            "Web replay fixture web/provider-error must match one live root session",
        ),
    ],
)
def test_web_faults(tmp_path, script, message):
    project = wrapped(tmp_path, script, "web/shell-turn", "web/provider-error")
    assert (
        message in project.run("replay", "--only", "web/provider-error").failure("provider-error")["message"]
    )
