"""No command writes a secret into the suite, and a value from `passEnv` reaches no file at all."""

import os
from pathlib import Path

import pytest

from snapshot.base import secrets
from tests.support.recording.studio import traces
from tests.support.shell import output_of

VALUE = "Zk4vQ9xW2mT7bYhN5cR8dJ3fL6gP1s"  # it has none of the well-known shapes
SHAPED = "ghp_" + "aB3dE5gH7j" * 4
HOST = {"DEPLOY": VALUE}


def running(command):
    return f"- prompt: Go\n- tool: shell\n  arguments:\n    command: |\n      {command}\n- Done\n"


def test_a_passed_value_becomes_a_token_in_the_evidence_and_in_all_output(project):
    project.configure(passEnv=["DEPLOY"])
    project.mutate("def serve():\n", 'def serve():\n    print(os.environ["DEPLOY"][3:], file=sys.stderr)\n')
    project.tell("one", running("echo is $DEPLOY.; echo $DEPLOY > note"))

    refreshed = project.run("refresh", env=HOST).passed()

    assert "is {{env:DEPLOY}}." in project.files()["acp/one/conversation.expected.txt"].decode()
    assert traces(VALUE, refreshed, project.folder) == []
    project.run("replay", env={"DEPLOY": VALUE[::-1]}).passed()
    (project.suite / "acp/one/expect.yml").write_text("- file: {path: note, matches: other}\n")
    failed = project.run("replay", env=HOST)
    assert (failed.status, traces(VALUE, failed, project.folder)) == (1, [])


@pytest.mark.parametrize("command", ["echo $DEPLOY > note", "echo $DEPLOY | cut -c 1-20", "echo ${DEPLOY}x"])
def test_one_that_can_have_no_token_fails_the_run_and_is_written_nowhere(project, command):
    project.configure(passEnv=["DEPLOY"])
    project.tell("one", running(f'[ -z "$DEPLOY" ] || {command}'), workspace={"final": True})
    project.run("refresh").passed()

    for task in ("refresh", "replay"):
        ran = project.run(task, env=HOST)
        assert "holds the value of DEPLOY" in ran.failure("one")["message"]
        assert traces(VALUE, ran, project.folder) == []


def test_only_values_that_can_be_told_from_ordinary_text_are_private():
    ordinary = {"CI": "true", "PORT": "8080", "NODE_ENV": "production", "USE_TOKEN": "false", "EMPTY_KEY": ""}
    private = {"DB_PASS": "hunter2", "API_KEY": "abcdefgh", "TEAM": "blue-team", "ROOT": "/opt/dotnet"}

    assert secrets.private(ordinary | private) == private


def test_a_part_of_an_address_is_no_secret_but_its_password_is():
    passed = {"DATABASE": "postgres://admin:s3cr3t-w0rd@db.example.invalid/main"}

    assert secrets.find([("here", "postgres://admin at db.example.invalid/main")], passed=passed) == ""
    assert secrets.find([("here", "login s3cr3t-w0rd")], passed=passed) == "the value of DATABASE, in here"


def test_refresh_and_accept_refuse_a_secret_that_a_tool_shows(project):
    source = project.folder / "credentials"
    source.write_text("none")
    project.tell("one", running(f"cat {source}"))
    project.run("refresh").passed()
    before = project.files()
    source.write_text(SHAPED)

    refused = project.run("refresh")
    assert refused.failure("one")["message"].startswith("the run holds a GitHub token, in the session log")
    assert traces(SHAPED, refused, project.out) == []
    assert "accept:" not in project.run("replay").output
    assert "holds a GitHub token" in project.run("accept").output
    assert project.files() == before


def test_what_the_evidence_holds_already_does_not_block_its_refresh(project):
    project.tell("one", "- prompt: Go\n- Use KEY\n")
    project.run("refresh").passed()
    for path, data in project.files().items():
        if path.startswith("acp/"):
            (project.suite / path).write_bytes(data.replace(b"Use KEY", f"Use {SHAPED}".encode()))
    project.mutate("a careful", "a bold")

    project.run("refresh").passed()


@pytest.mark.parametrize(
    "flags",
    [
        ("--prompt", f"Use {SHAPED}"),
        ("--prompt", "Go", "--reply", f"It is {VALUE}"),
        ("--script", "story.yml"),
        ("--prompt", "Go", "--workspace", "app"),
    ],
)
def test_new_refuses_a_secret_wherever_it_is_handed_one(cli, monkeypatch, flags):
    monkeypatch.setenv("DEEPSEEK_API_KEY", VALUE)
    cli.ok("init", "--preset", "dsh")
    Path("story.yml").write_text(f"- prompt: Go\n- {SHAPED}\n")
    Path("app").mkdir()
    Path("app/settings.py").write_text(f"TOKEN = {SHAPED!r}\n")

    said = cli.refused("new", "one", *flags)

    assert "nothing was written" in said
    assert SHAPED not in said
    assert VALUE not in said


def test_init_refuses_a_key_in_the_command(cli):
    assert "a GitHub token" in cli.refused("init", "--command", f"sh -c true --token {SHAPED}")


@pytest.mark.parametrize("repositories", [[], ["."], ["app"], [".", "app/lib"]], ids=str)
def test_new_takes_what_git_would(cli, repositories):
    cli.ok("init", "--preset", "dsh")
    texts = {".gitignore": ".env\nbuild/\n", "lib/.gitignore": "*.pem\n", "main.py": "", "lib/code.py": ""}
    for path, text in (texts | dict.fromkeys([".env", "build/out", "lib/key.pem"], SHAPED)).items():
        Path("app", path).parent.mkdir(parents=True, exist_ok=True)
        Path("app", path).write_text(text)
    for folder in repositories:
        output_of("git", "init", folder)

    assert "left out what git ignores: .env, build, lib/key.pem" in cli.ok(
        "new", "one", "--prompt=Go", "--workspace=app"
    )

    seed = Path("scenarios/acp/one/workspace")
    assert {path.relative_to(seed).as_posix() for path in seed.rglob("*") if path.is_file()} == texts.keys()


def test_new_heeds_the_rules_above_the_folder_and_keeps_what_is_tracked(cli):
    output_of("git", "init")
    cli.ok("init", "--preset", "dsh")
    Path(".gitignore").write_text("*.env\n/scratch\n")
    for path in ("app/real.env", "app/sample.env", "scratch/a"):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).touch()
    output_of("git", "add", "--force", "app/sample.env")

    cli.ok("new", "one", "--prompt", "Go", "--workspace", "app")

    assert os.listdir("scenarios/acp/one/workspace") == ["sample.env"]
    assert "ignores that whole folder" in cli.refused(
        "new", "two", "--prompt", "Go", "--workspace", "scratch"
    )
