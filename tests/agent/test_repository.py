"""`workspace.setup: git`, and the order of a setup and the home files."""

import json

import pytest

from tests.support.project import Project

COMMIT = (
    "echo B >> a.txt && git checkout -qb fix && git commit -qam 'Add B' && git log --format=%H && touch new"
)
GIT = {"setup": "git", "final": True}


def running(command):
    return f"- prompt: Go\n- {{tool: shell, arguments: {{command: {json.dumps(command)}}}}}\n- Done\n"


@pytest.fixture
def committed(project):
    project.tell("commit", running(COMMIT), workspace=GIT, files={"workspace/a.txt": "A\n"})
    project.run("refresh", "--strict").passed()
    return project


def test_the_state_of_the_repository_is_evidence_and_its_files_are_not(committed, tmp_path_factory):
    files = committed.files()

    assert json.loads(files["acp/commit/details.expected.json"])["git"] == {
        "branch": "fix",
        "commits": ["Add B", "Initial commit"],
        "status": ["?? new"],
    }
    assert [path for path in files if ".git" in path] == []
    # The hashes that the agent printed are the same for another user.
    other = {
        "GIT_AUTHOR_NAME": "Other",
        "GIT_DIR": str(tmp_path_factory.mktemp("elsewhere")),
        "TZ": "Asia/Tokyo",
    }
    committed.run("replay", "--strict", env=other).passed()


@pytest.mark.parametrize(
    "also", ["git commit -qm More --allow-empty", "git add new", "git branch -m other", "rm -rf .git"]
)
def test_a_change_that_shows_only_in_the_repository_fails(committed, also):
    committed.mutate("    os._exit(0)", f"    os.system({also!r})\n    os._exit(0)")

    ran = committed.run("replay")

    assert ran.failure("commit")["file"] == "acp/commit/details.expected.json"
    assert "behaviour: The git repository" in ran.output


def test_a_repository_that_the_agent_makes_is_refused_once(project):
    project.tell("init", running("git init -q"), workspace={"final": True})

    [failure] = project.run("refresh").scenario("init")["failures"]

    assert failure["message"].count(".git") == 1
    assert "setup: git" in failure["hint"]


def test_a_setup_named_git_is_the_users_own_and_finds_the_home_files(tmp_path):
    project = Project(tmp_path, home={".rc": "tabs"}, setups={"git": ["cp", "{{home}}/.rc", "copied"]})
    project.tell("own", running("ls -A"), "- result: {matches: '^copied\\n$'}\n", workspace={"setup": "git"})

    project.run("refresh", "--strict").passed()

    assert "git" not in json.loads(project.files()["acp/own/details.expected.json"])
