import shutil

import pytest

from snapshot.base import yamlio
from tests.support.project import ROOT, Project, say
from tests.support.shell import call, output_of

OWN = sorted((ROOT / ".github/workflows").glob("*.yml"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("workflow"))
    (project.folder / ".git").mkdir()
    project.add("hello", [say("Hi")])
    project.run("init", "--workflow").passed()
    return project


@pytest.fixture
def written(project):
    return project.folder / ".github/workflows/snapshot.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflows_pass_actionlint(written):
    output_of("actionlint", written, *OWN, cwd=ROOT)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_its_commands_pass_with_every_shard_and_fail_without_one(project, written):
    workflow = yamlio.read(written, written.name).value
    replay, report = (
        next(
            step["run"]
            for step in workflow["jobs"][job]["steps"]
            if step.get("run", "").startswith("snapshot")
        )
        for job in ("replay", "report")
    )
    where = {"cwd": project.folder, **workflow["env"]}
    project.run("refresh").passed()
    (project.folder / "parts").mkdir()

    merged = []
    for index, shard in enumerate(workflow["jobs"]["replay"]["strategy"]["matrix"]["shard"]):
        line = replay.replace("${{ matrix.platform }}", "posix").replace("${{ matrix.shard }}", shard)
        output_of("bash", "-c", line, **where)
        (project.folder / "results").rename(project.folder / f"parts/part-{index}")
        merged.append(call("bash", "-c", report, **where))

    assert [status for status, _ in merged] == [1, 0]
    assert "missing shard 2/2" in merged[0][1]


def test_workflows_only_read_and_a_key_is_only_where_a_person_starts_one(written):
    for path in (written, *OWN):
        workflow = yamlio.read(path, path.name).value
        assert workflow["permissions"] == {"contents": "read"}
        assert not any("permissions" in job for job in workflow["jobs"].values())
        assert "pull_request_target" not in workflow["on"]
        assert ("secrets." in path.read_text()) == (list(workflow["on"]) == ["workflow_dispatch"])
