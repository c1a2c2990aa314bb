import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapshot import api
from snapshot.base import yamlio
from snapshot.commands.scaffold.new_files import scalar
from snapshot.suite import discover
from tests.support.project import AGENT

AWKWARD = '--- "no" it\'s: #1 \\n\n\t北\u2028\x85\x7f 🙂 {a} << b >> '
SCRIPT = """\
- prompt: Go
- reasoning: Two things to do.
  text: Working.
  calls:
    - {tool: write, arguments: {path: a.txt, content: no}, answer: allow_once}
    - {tool: shell, arguments: {command: cat a.txt seed.txt}}
- error: {code: RATE_LIMIT, message: Slow down.}
- Done.
- prompt: Again
- error: {code: AUTH, message: Revoked.}
"""


@pytest.fixture
def started(cli):
    shutil.copy(AGENT, "agent.py")
    cli.ok("init", "--command", shlex.join([sys.executable, "-I", "-S", "agent.py"]))
    return cli


def manifest(key):
    return discover.load_suite(Path("scenarios")).scenarios[key].manifest


def read(path):
    return Path("scenarios", path).read_bytes().decode()


def test_authored_scenarios_refresh_and_replay_with_their_text_intact(started):
    Path("seed").mkdir()
    Path("seed/seed.txt").write_text(" seeded")
    Path("story.yml").write_text(SCRIPT)
    started.ok("new", "no", "--prompt", AWKWARD, "--reply", "-1", "--prompt=--help", "--reply", "null")
    started.ok("new", "123", "--profile", "headless", "--prompt", AWKWARD, "--reply", AWKWARD)
    tools = "--script story.yml --workspace seed --permission read-only"
    started.ok("new", "tools", *tools.split())

    for mode in ("refresh", "replay"):
        assert "3 passed" in started.ok(mode, "--strict", "--jobs", "1")

    told = [{"prompt": AWKWARD}, "-1", {"prompt": "--help"}, "null"]
    assert yamlio.parse(read("acp/no/script.yml"), "").value == told
    assert json.loads(read("headless/123/output.expected.json"))["stdout"] == AWKWARD + "\n"
    assert read("acp/tools/workspace.expected/a.txt") == "no"
    log = read("acp/tools/session.v4.jsonl")
    assert all(text in log for text in ("Two things to do.", "no seeded", "Slow down.", "Done.", "Revoked."))
    assert manifest("acp/tools").permission == "read-only"
    assert len(list(Path("scenarios").rglob("session*"))) == 3


def test_without_replies_it_is_live(started):
    said = started.ok("new", "task", "--profile", "headless", "--prompt", AWKWARD, "--platform", "posix")

    assert said.endswith("next: snapshot record --only headless/task\n")
    made = manifest("headless/task")
    assert (made.recording, made.task, made.platform) == ("live", AWKWARD, "posix")
    assert os.listdir("scenarios/headless/task") == ["snapshot.yml"]
    assert started.ok("new", "more", "--prompt", "a", "--reply", "b").endswith(
        "next: snapshot record --only headless/task && snapshot refresh --only acp/more\n"
    )


def test_the_first_of_each_class_is_its_pin(cli):
    cli.ok("init", "--preset", "dsh")
    with Path("scenarios/suite.yml").open("a") as file:
        file.write("  old: {preset: dsh-0.1}\n")
    expected = {
        "a": ("default", True),
        "b": ("default", False),
        "c --class no": ("no", True),
        "d --class no": ("no", False),
        "e": ("default", False),
        "f --composition old": ("default", True),
        "g --profile sdk --tools-source acp/a --prompt-source acp/c": ("sdk", True),
        "h --profile sdk": ("sdk", False),
    }

    for line in expected:
        cli.ok("new", *line.split(), "--prompt", "Hi")

    made = list(discover.load_suite(Path("scenarios")).scenarios.values())
    assert [(s.manifest.header_class, s.is_pin) for s in made] == list(expected.values())
    assert (made[-1].pin.schemas_owner, made[-1].pin.prompt_owner) == ("acp/a", "acp/c")


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_a_seed_keeps_what_git_can(started):
    for folder in ("seed/.git", "seed/empty"):
        Path(folder).mkdir(parents=True)
    Path("seed/.git/HEAD").touch()
    Path("seed/run").touch(0o755)
    Path("seed/link").symlink_to("run")

    assert "left out empty" in started.ok("new", "a", "--prompt", "Hi", "--workspace", "seed")

    copy = Path("scenarios/acp/a/workspace")
    assert sorted(os.listdir(copy)) == ["link", "run"]
    assert (os.readlink(copy / "link"), (copy / "run").stat().st_mode & 0o100) == ("run", 0o100)
    Path("seed/out").symlink_to("../agent.py")
    assert "leaves the workspace" in started.refused("new", "b", "--prompt", "Hi", "--workspace", "seed")


def test_faulty_flags_leave_the_suite_as_it_was(started):
    started.ok("new", "taken", "--prompt", "Hi")
    cases = {
        "taken --prompt a": "already exists",
        "../up --prompt a": "lower-kebab-case",
        "Hello --prompt a": "lower-kebab-case",
        "workspace --prompt a": "was not made",
        "a": "needs --prompt",
        "a --prompt ' '": "must not be blank",
        "a --prompt \udcff": "not UTF-8",
        "a --prompt a --reply b --reply c": "each --prompt needs one --reply",
        "a --prompt a --script c": "--script takes no --prompt",
        "a --script none.yml": "none.yml: cannot be read",
        "a --prompt a --reply b --answer allow_once": "--answer is for a tool call",
        "a --prompt a --profile apc": "--profile must be",
        "a --prompt a --profile sdk": "needs the agent's own log",
        "a --prompt a --prompt b --profile headless": "one prompt",
        "a --prompt a --prompt b --profile web": "starts with one prompt",
        "a --prompt a --profile headless --answer allow_once": "--answer needs --profile acp",
        "a --prompt a --answer allow": "--answer must be",
        "a --prompt a --composition defualt": "Did you mean `default`?",
        "a --prompt a --class A": "--class must be",
        "a --prompt a --class b --tools-source acp/none": "unknown tool-schema",
        "a --prompt a --workspace none": "no such folder",
        "a --prompt a --workspace scenarios": "holds the scenario itself",
        "a --prompt a --suite none": "snapshot init",
    }

    for line, message in cases.items():
        assert message in started.refused("new", *shlex.split(line)), line


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SNAPSHOT_FUZZ_EXAMPLES", 100)),
)
@given(st.text() | st.sampled_from(["null", "True", "1e3", "~", AWKWARD]))
def test_any_text_is_read_back_from_yaml_as_it_was(text):
    assert yamlio.parse(f"a: {scalar(text)}\n", "a.yml").value == {"a": text}


def test_an_agent_with_one_profile_gets_scenarios_of_that_profile(cli):
    cli.ok("init", "--preset", "pi")
    cli.ok("new", "hello", "--prompt", "Say hi", "--reply", "Hi")
    assert manifest("headless/hello").profile == "headless"
    assert "has no profile acp" in cli.refused("new", "b", "--profile", "acp", "--prompt", "Hi")


@pytest.mark.parametrize(("reply", "command"), [(["--reply", "Hi"], "refresh"), ([], "record")])
def test_a_scenario_that_has_never_run_says_only_that(cli, reply, command):
    cli.ok("init", "--preset", "dsh")
    cli.ok("new", "hello", "--prompt", "Say hi", *reply)

    [failure] = api.check().scenarios[0].failures

    assert (failure.message, failure.hint) == (
        "acp/hello has no evidence yet",
        f"Run `snapshot {command}` to store it.",
    )
