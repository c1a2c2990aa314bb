"""What stress finds by varying the surroundings and by comparing scenarios, and how `--fix` writes it."""

import pytest
import yaml

from snapshot.base.errors import FormatError
from snapshot.suite import config
from tests.support.project import call, prompt, say


def test_a_hash_of_each_prompt_gets_its_scrub_line_although_nothing_could_be_stored(project):
    project.mutate("import json\n", "import hashlib\nimport json\n")
    project.mutate(
        "SYSTEM.format(", '("build=" + hashlib.md5(text.encode()).hexdigest()[:5] + "; " + SYSTEM).format('
    )
    for name in ("one", "two", "three"):
        project.add(name, [say("Hi")], [prompt(name)])
    suite = project.suite / "suite.yml"
    suite.write_text(before := f"# Ours.\n{suite.read_text()}# The end.\n")
    refused = project.run("refresh")
    assert refused.status == 1
    assert "snapshot stress" in refused.output

    assert "build=([0-9a-f]+)" in project.run("stress", "--runs", "2").output
    assert suite.read_text() == before
    fixed = project.run("stress", "--runs", "2", "--fix")

    assert fixed.status == 1
    assert "`scrub` hides what the group of (?m)^build=([0-9a-f]+); You matches" in fixed.output
    assert {*suite.read_text().splitlines()} > {*before.splitlines()}
    project.run("refresh").passed()
    project.run("stress", "--runs", "2").passed()
    project.mutate('"build="', '"built="')
    assert project.run("replay").status == 1


def test_a_real_difference_between_scenarios_gets_no_setting(project):
    project.mutate("SYSTEM.format(", '(text + " is the task. " + SYSTEM).format(')
    for name in ("apples", "pears"):
        project.add(name, [say("Hi")], [prompt(name)])
    before = project.files()

    assert project.run("stress", "--runs", "2", "--fix").status == 1
    assert project.files() == before


def test_a_varying_header_is_masked(project):
    project.mutate('"content-type"', '"x-worker": str(os.getpid()), "content-type"')
    project.add("hello", [say("Hi")])
    assert "`snapshot stress --fix`" in project.run("refresh").failure("hello")["hint"]

    assert "`maskHeaders` hides the value of x-worker" in project.run("stress", "--runs=2", "--fix").output

    project.run("refresh").passed()
    project.run("replay", "--strict").passed()


def test_a_tool_that_shows_the_surroundings_is_found_by_the_second_run(project):
    commands = {"day": "date +%A", "host": "uname -n", "user": "id -un"}
    commands["temp"] = "dirname $(dirname $HOME)"
    for name, command in commands.items():
        project.add(name, [call("shell", command=command), say("Hi")])
    project.run("refresh").passed()

    ran = project.run("stress", "--runs", "2")

    fixed = {"host", "user"} if "names could not be varied" in ran.output else set()
    assert {name for name in commands if ran.scenario(name)["status"] == "passed"} == fixed
    assert {failure["kind"] for s in ran.report["scenarios"] for failure in s["failures"]} == {"unstable"}


def test_the_hint_names_the_surroundings_that_a_value_follows(project):
    project.add("day", [call("shell", command="date +%A"), say("Hi")])
    project.add("pid", [call("shell", command="echo job $$"), say("Hi")])
    project.run("refresh", "--only", "day").passed()

    ran = project.run("stress", "--runs", "10")

    assert ran.failure("day")["hint"].startswith("It differed in just the runs with another date. ")
    assert "It differed" not in ran.failure("pid")["hint"]


def test_three_runs_cannot_tell_the_surroundings_from_a_race(project):
    project.add("day", [call("shell", command="date +%A"), say("Hi")])

    assert "It differed" not in project.run("stress", "--runs", "3").failure("day")["hint"]


NEW = {
    "default": {
        "scrub": {"varying": ["^a (\\d+): #$"]},
        "ignorePaths": ["*.log", "*.tmp"],
        "joinChunks": True,
    }
}


def written(tmp_path, data):
    (tmp_path / "suite.yml").write_bytes(data)
    config.add_settings(tmp_path, NEW)
    return (tmp_path / "suite.yml").read_bytes()


@pytest.mark.parametrize(
    "own",
    [
        " {command: [a]}  # flow",
        " {command: [a], ignorePaths: [], scrub: {},}",
        " {\n    command: [a],  # first\n    joinChunks: false  # second\n  }",
        "\n    command: [a]",
        "\n    command:\n    - a  # the agent\n\n  # About the other.\n  other: {command: [b]}\n",
        "\n      ignorePaths:\n        - '*.log'  # x\n      command: [北]\n      scrub:\n        own: x\n",
        "\n    command: [a]\n    scrub:\n      varying: '^a (\\d+): #$'  # one pattern\n",
        "\n    command: [a]\n    home:\n      rc: |\n        line\n\n        # text\n\n# The end.\n",
        "\n    preset: dsh\n    scrub:  # none\n",
        "\n    command: &words [a]\n    passEnv: [B]\n    watch: *words  # an alias comes last\n",
        " {command: &words [a], passEnv: [B], watch: *words}",
    ],
)
@pytest.mark.parametrize(("start", "end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_settings_go_in_and_all_else_stays(tmp_path, own, start, end):
    text = f"# Top.\nversion: 1\ncompositions:\n  default:{own}"

    after = written(tmp_path, start + text.encode().replace(b"\n", end))

    old, new = (yaml.safe_load(one)["compositions"] for one in (text, after))
    scrub = (old["default"].get("scrub") or {}) | NEW["default"]["scrub"]
    assert new == old | {"default": old["default"] | NEW["default"] | {"scrub": scrub}}
    assert all(f"# {line.partition('# ')[2]}".encode() in after for line in text.split("\n") if "# " in line)
    assert after.startswith(start + b"# Top.")
    assert after.count(end) == after.count(b"\n")
    assert written(tmp_path, after) == after


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            b"version: 1\ncompositions:\n  default: &both {command: [a]}\n  other: *both\n",
            "through an anchor",
        ),
        (b"version: 1\ncompositions: {", "invalid YAML"),
        (b"", "must be a mapping"),
    ],
)
def test_a_file_that_cannot_take_them_is_left_alone(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        written(tmp_path, text)

    assert (tmp_path / "suite.yml").read_bytes() == text
