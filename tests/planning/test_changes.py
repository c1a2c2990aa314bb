import json
import os
import sys
from functools import partial

import pytest

from snapshot import api
from snapshot.agent import install
from snapshot.agent.sandbox.terms import Terms
from snapshot.planning import changes
from snapshot.suite import discover
from tests.support.project import TEST_AGENT, say


def put(project, path, text="new"):
    (project.suite / path).parent.mkdir(parents=True, exist_ok=True)
    with (project.suite / path).open("a") as file:
        file.write(text)


def statuses(command, project, **flags):
    return [one.status for one in command(suite=project.suite, out=project.out, jobs=1, **flags).scenarios]


def fingerprint(project):
    suite = discover.load_suite(project.suite)
    return changes.Fingerprints(suite.root).of(suite.scenarios["headless/it"], Terms())


@pytest.fixture
def suite(project):
    project.configure(watch=["src"], passEnv=["COLOUR"])
    project.add("lender", [say("Hi")], header={"class": "first", "pin": True})
    project.add("pin", header={"class": "default", "pin": True, "systemPromptSource": "lender"})
    project.add("owner", [say("Hi")])
    project.add("other", [say("Hi")])
    project.add("it", profile="headless", session={"source": "../../acp/owner/session.v4.jsonl"})
    put(project, "src/main.py")
    put(project, "../library/code.py")
    (project.suite / "src/library").symlink_to(project.folder / "library")
    (project.suite / "src/loop").symlink_to(".")
    return project


@pytest.mark.parametrize(
    "path",
    [
        "headless/it/output.expected.json",
        "headless/it/workspace/__pycache__/a.pyc",
        "headless/it/workspace.expected/notes~",
        "acp/pin/tool-schemas.expected.json",
        "acp/lender/system-prompt.expected.md",
        "acp/owner/session.v4.jsonl",
        "agent.py",
        "src/main.py",
        "src/added.py",
        "../library/code.py",
        "helper.py",
        "prompts/system.md",
    ],
)
def test_each_file_behind_a_result_counts(suite, path):
    before = fingerprint(suite)
    put(suite, path)
    assert fingerprint(suite) not in ("", before)


def test_so_do_the_composition_the_install_passed_variables_and_this_tool(suite, monkeypatch):
    seen = [fingerprint(suite)]
    for change in (
        lambda: suite.configure(watch=["src"], passEnv=["COLOUR"], install={"pip": "agent==1"}),
        lambda: monkeypatch.setattr(install, "stamp", lambda _: "installed again"),
        lambda: monkeypatch.setenv("COLOUR", "another"),
        lambda: monkeypatch.setattr(changes, "_tool", lambda: "another release"),
        lambda: os.chmod(suite.suite / "src/main.py", 0o755),
    ):
        change()
        seen.append(fingerprint(suite))
    assert len(set(seen) - {""}) == len(seen)


def test_so_do_the_files_that_an_expectation_runs_and_the_programs_on_path(suite, monkeypatch):
    for path in ("../checks/all.sh", "../checks/part.sh", "../bin/tool"):
        put(suite, path)
    monkeypatch.setenv("PATH", str(suite.folder / "bin"))
    put(suite, "headless/it/expect.yml", f"- run: [sh, {suite.folder}/checks/all.sh]\n")
    seen = [fingerprint(suite)]
    for path in ("../checks/all.sh", "../checks/part.sh", "../bin/tool"):
        put(suite, path)
        seen.append(fingerprint(suite))
    assert len(set(seen) - {""}) == len(seen)

    put(suite, "headless/it/expect.yml", '- run: [sh, -c, "cd {{suite}} && sh $CHECK"]\n')
    assert fingerprint(suite) == ""


def test_nothing_else_counts(suite):
    before = fingerprint(suite)
    for path in ("acp/other/session.v4.jsonl", "src/__pycache__/main.pyc", "src/.main.py.swp", "README.md"):
        put(suite, path)
    assert fingerprint(suite) == before != ""


@pytest.mark.parametrize(
    ("composition", "known"),
    [
        ({}, False),
        ({"watch": ["src", "mistyped/*"]}, False),
        ({"install": {"pip": "agent==1"}}, False),
        ({"install": {"pip": "agent==1"}, "command": [sys.executable]}, False),
        ({"install": {"pip": "agent==1"}, "command": ["agent"]}, True),
    ],
)
def test_an_agent_that_cannot_be_seen_has_no_fingerprint(suite, composition, known):
    suite.configure(**composition)
    assert bool(fingerprint(suite)) == known


def test_only_a_clean_pass_is_cached(project):
    changed = partial(statuses, api.replay, project, changed=True)
    unseen = project.folder / "unseen"
    project.configure(watch=["agent.py"], reuse=True, env={**TEST_AGENT["env"], "UNSEEN": str(unseen)})
    project.mutate(
        "def serve():\n", 'def serve():\n    os.path.exists(os.environ["UNSEEN"]) and sys.exit(1)\n'
    )
    project.add("clean", [say("Hi")])
    project.add("warns", [say("Hi")], answers=["allow_once"])
    assert statuses(api.refresh, project) == ["passed", "passed"]
    assert changed() == ["passed", "passed"]
    assert changed(strict=True) == ["cached", "failed"]
    assert changed(fresh=True, only=["clean"]) == ["passed"]  # a kept process cannot show all
    assert changed(fresh=True, only=["clean"]) == ["cached"]

    unseen.touch()
    assert statuses(api.replay, project, only=["clean"]) == ["failed"]
    assert changed(only=["clean"]) == ["failed"]


def test_a_pass_is_not_cached_if_the_agent_was_edited_while_it_ran(project):
    project.configure(watch=["agent.py"])
    project.mutate("def serve():\n", 'def serve():\n    open(__file__, "a", buffering=1).write("#\\n")\n')
    project.add("only", [say("Hi")])
    assert statuses(api.refresh, project) == ["passed"]
    source = (project.suite / "agent.py").read_bytes()
    for _ in range(2):
        assert statuses(api.replay, project, changed=True) == ["passed"]
        (project.suite / "agent.py").write_bytes(source)


@pytest.mark.parametrize(
    "settings",
    [
        {"command": ["sh", "-c", "exec {{python}} {{suite}}/run.py --acp"]},
        {"command": ["sh", "-c", "cd /; '{{python}}' '{{suite}}/run.py';exit"]},
        {"command": ["sh", "-c", '{{python}} "{{suite}}"/run.py|cat']},
        {"command": ["sh", "-c", "exec {{python}} ABSOLUTE/run.py --acp"]},
        {"command": ["node", "--require=ABSOLUTE/run.py"]},
        {"args": {"acp": ["--plugins={{suite}}/lib.txt,{{suite}}/run.py"]}},
        {"env": {"PLUGINS": "{{suite}}/run.py:/usr/lib"}},
        {"home": {"config.toml": 'hook = "{{suite}}/run.py"\nmodel = "m"\n'}},
        {"home": {"config.json": {"hooks": [{"run": "python {{suite}}/run.py --quick"}]}}},
        {"setups": {"seed": ["sh", "-c", ". {{suite}}/run.py && true"]}},
    ],
)
def test_a_named_file_counts_wherever_its_name_stands(suite, settings):
    put(suite, "lib.txt")
    put(suite, "run.py")
    suite.configure(
        watch=["lib.txt"], **json.loads(json.dumps(settings).replace("ABSOLUTE", str(suite.suite)))
    )
    before = fingerprint(suite)

    put(suite, "run.py")

    assert "" != before != fingerprint(suite) != ""


@pytest.mark.parametrize("name", ["my agent.py", "it's.py", "a,b;c.py"])
def test_a_named_file_may_have_any_name(suite, name):
    put(suite, name)
    suite.configure(watch=["src"], command=["python", "{{suite}}/" + name])
    before = fingerprint(suite)

    put(suite, name)

    assert "" != before != fingerprint(suite) != ""


@pytest.mark.parametrize(
    ("path", "known"),
    [
        ("/$NAME.py", False),
        ("/*.py", False),
        ("/gone.py", False),
        ("/acp", False),
        ("/src", True),
        ("/..", True),
    ],
)
def test_a_reference_that_does_not_resolve_is_never_cached(suite, path, known):
    suite.configure(watch=["src/*.py"], command=["sh", "-c", "run {{suite}}" + path + " --acp"])

    assert bool(fingerprint(suite)) == known


def test_an_edit_to_an_agent_that_a_shell_line_starts_is_not_cached(project):
    put(project, "lib.txt")
    project.configure(watch=["lib.txt"], command=["sh", "-c", "exec '{{python}}' -I -S {{suite}}/agent.py"])
    project.add("hello", [say("Hi")])
    assert statuses(api.refresh, project) == ["passed"]
    assert statuses(api.replay, project, changed=True) == ["passed"]
    assert statuses(api.replay, project, changed=True) == ["cached"]

    project.mutate("careful", "hasty")

    assert statuses(api.replay, project, changed=True) == ["failed"]
