"""Finding a run's processes on macOS, where psutil cannot read every environment."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from snapshot.agent import process_tree


class Seen(SimpleNamespace):
    __hash__ = object.__hash__
    __eq__ = object.__eq__


def seen(environment, parent, folder):
    def environ():
        if environment is SystemError:
            raise SystemError
        return environment

    return Seen(environ=environ, ppid=lambda: parent, cwd=lambda: str(folder), pid=0)


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_a_hidden_environment_neither_stops_the_scan_nor_hides_an_orphan(tmp_path, monkeypatch, platform):
    marked, orphan = seen({"MARK": "1"}, 5, "/"), seen({}, 1, tmp_path / "cwd")
    others = (
        seen(SystemError, 1, tmp_path),
        seen({}, 5, tmp_path),
        seen({}, 1, "/"),
        seen({"A": ""}, 1, tmp_path),
    )
    monkeypatch.setattr(psutil, "process_iter", lambda: [*others, marked, orphan])
    monkeypatch.setattr(process_tree, "descendants", lambda pid: set())
    monkeypatch.setattr(sys, "platform", platform)

    assert process_tree.marked("MARK", "1", tmp_path) == (
        {marked, orphan} if platform == "darwin" else {marked}
    )
