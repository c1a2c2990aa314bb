"""Recordings that other people made with an older dsh still drive both releases."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.project import Project

CORPUS = os.environ.get("SNAPSHOT_CORPUS")

pytestmark = [pytest.mark.agent, pytest.mark.skipif(not CORPUS, reason="SNAPSHOT_CORPUS is not set")]


@pytest.mark.parametrize(
    # The older release is slow to start, so it takes a sample.
    ("preset", "written", "count"),
    [("dsh-0.1", "session.v3.jsonl", 3), ("dsh", "session.v4.jsonl", 9)],
)
def test_v0_scenarios_refresh_and_then_replay(tmp_path, preset, written, count):
    project = Project(tmp_path, preset=preset)
    sources = sorted(Path(CORPUS, "runnable").iterdir())[:count]
    for source in sources:
        folder = project.suite / source.name
        for file in filter(Path.is_file, source.rglob("*")):
            (folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.relative_to(source))
        pin = {"header": {"class": "default", "pin": True}} if source == sources[0] else {}
        manifest = {
            "version": 1,
            "profile": "acp",
            "permission": "danger-full-access",
            "workspace": {"final": True},
        }
        (folder / "snapshot.yml").write_text(yaml.safe_dump({**manifest, **pin}))

    project.run("refresh").passed()

    assert project.run("replay", "--strict").passed().report["counts"]["passed"] == count
    for source in sources:
        assert (project.suite / source.name / written).exists()
        assert (project.suite / source.name / "session.jsonl").read_bytes() == (
            source / "session.jsonl"
        ).read_bytes()
