"""What docs/architecture.md says of the source is true, and its recipes work as written."""

import json
import re
import shutil

import pytest

from tests.support import manual
from tests.support.project import ROOT, Project

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
SOURCE = {path.relative_to(ROOT / "snapshot").as_posix(): path for path in (ROOT / "snapshot").rglob("*.py")}


def follow_the_recipes(copy, page=PAGE):
    """Each block opens with its file. In a diff, `+` goes after the line before it, and `-` is replaced."""
    touched = []
    for language, name, body in re.findall(r"```(python|diff)\n# (\S+)\n(.*?)```", page, re.DOTALL):
        text = body
        if language == "diff":
            text, lines = (copy / name).read_text("utf-8"), body.splitlines(keepends=True)
            for old, new in zip(lines[::2], lines[1::2], strict=True):
                assert text.count(old[1:]) == 1, old
                text = text.replace(old[1:], (old[1:] if old[0] == " " else "") + new[1:])
        (copy / name).write_text(text, "utf-8")
        touched.append(name)
    return touched


def test_a_profile_and_a_kind_of_evidence_are_added_as_the_page_says(tmp_path):
    shutil.copytree(ROOT / "snapshot", tmp_path / "source/snapshot")
    assert len(follow_the_recipes(tmp_path / "source")) == 4
    line = 'read task; exec "$0" -I -S "$1" "$task"'
    project = Project(
        tmp_path / "project", command=["sh", "-c"], args={"piped": [line, "{{python}}", "{{suite}}/agent.py"]}
    )
    answer = project.suite / "piped/hello/answer.expected.json"

    def run(*words):
        return project.run(*words, env={"PYTHONPATH": str(tmp_path / "source")})

    run("new", "hello", "--profile", "piped", "--prompt", "Say hi", "--reply", "Hi").passed()
    run("refresh").passed()
    assert json.loads(answer.read_bytes()) == {"stdout": "Hi\n", "exitStatus": 0}
    assert run("replay", "--strict").passed().scenario("hello")["profile"] == "piped"

    project.mutate("print(turn(None, sys.argv[1]))", "print(turn(None, sys.argv[1]), 'there')")
    assert run("replay").failure("hello")["message"] == "answer.expected.json mismatch"
    assert run("accept").passed().output.count("answer.expected.json") == 1
    run("replay").passed()

    project.mutate("'there'", "os.getpid()")
    assert "answer.expected.json: a value varies at stdout" in run("stress", "--runs", "2").output

    answer.write_text("{")
    assert "answer.expected.json: invalid JSON" in run("check").output
    answer.unlink()
    assert "answer.expected.json is missing" in run("check").output
    assert "must be headless, sdk, acp, or web" in project.run("check").output  # without the recipes


def test_the_first_change_of_the_contributors_guide_works(tmp_path):
    for folder in ("snapshot", "examples/own-agent"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    page = manual.read("CONTRIBUTING.md")

    assert follow_the_recipes(tmp_path, page) == ["snapshot/commands/explore/kinds.py"]
    manual.follow(page, tmp_path, PYTHONPATH=str(tmp_path))


def holding(pattern):
    return sorted(name for name, path in SOURCE.items() if re.search(pattern, path.read_text("utf-8")))


def test_every_process_of_a_scenario_starts_in_the_launcher():
    before_any_scenario = [
        "agent/runtimes.py",
        "agent/install.py",
        "agent/registry.py",
        "agent/cache_warmup.py",
        "base/git.py",
        "commands/stress_conditions.py",
        "agent/sandbox/builder.py",
        "agent/sandbox/sandbox.py",
        "planning/selection.py",
        "workers/worker_start.py",
    ]
    starts = (
        r"subprocess_(exec|shell)\(|subprocess\.(Popen|run|call|check_\w+)\(|os\.(fork|system|spawn|exec)"
    )

    for_the_launcher = ["agent/renamed.py", "agent/sandbox/sandbox_init.py"]
    below_the_agent = ["agent/dialects/tap.py"]
    assert holding(starts) == sorted(
        ["agent/launcher.py", *for_the_launcher, *below_the_agent, *before_any_scenario]
    )


def test_only_the_tables_compare_a_profile_with_a_name():
    assert holding(r"""(==|!=|\bin) \(?"(acp|headless|sdk|web)\"""") == ["evidence/kinds/__init__.py"]


def test_every_package_has_a_row_and_the_tests_mirror_them():
    packages = {name.partition("/")[0] for name in SOURCE if not name.startswith("_")}
    tested = {path.relative_to(ROOT / "tests").parts[0] for path in (ROOT / "tests").glob("*/**/test_*.py")}

    assert [name for name in packages if f"`{name}`" not in PAGE] == []
    assert tested - {"docs"} == {name for name in packages if not name.endswith(".py")}


@pytest.mark.parametrize("name", sorted(set(re.findall(r"`(?:snapshot/)?([\w/]+\.py)`", PAGE))))
def test_every_file_that_it_names_exists(name):
    assert any(f"/{path}".endswith(f"/{name}") for path in SOURCE)
