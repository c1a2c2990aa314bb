"""A kill, an error or an interrupt at every step of storing evidence, and of undoing it."""

import errno
import itertools
import os
from contextlib import contextmanager, suppress

import pytest

from snapshot.base.errors import UsageError
from snapshot.evidence import store
from snapshot.suite import workspace
from snapshot.suite.workspace import WorkspaceEntry

OLD = [
    WorkspaceEntry("a/expected/gone", "text", "0"),
    WorkspaceEntry("a/log", "text", "old"),
    WorkspaceEntry("b/kept", "text", "kept"),
]
FOLDER = [WorkspaceEntry("in/file", "text", "1"), WorkspaceEntry("link", "symlink", "in")]
CHANGE = {"a/log": b"new", "b/added": b"added", "a/expected": FOLDER}
NEW = [
    WorkspaceEntry("a/expected/in/file", "text", "1"),
    WorkspaceEntry("a/expected/link", "symlink", "in"),
    WorkspaceEntry("a/log", "text", "new"),
    WorkspaceEntry("b/added", "text", "added"),
    WorkspaceEntry("b/kept", "text", "kept"),
]
FULL = OSError(errno.ENOSPC, "No space left on device")


class Killed(BaseException):
    pass


@pytest.fixture
def suites(tmp_path, monkeypatch):
    monkeypatch.setenv("SNAPSHOT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(os, "fsync", lambda _: None)

    def fresh():
        for number in itertools.count():
            workspace.write(tmp_path / str(number), OLD)
            yield tmp_path / str(number)

    return fresh()


@contextmanager
def failing(step, error, lasting):
    """Raise `error` in place of the `step`-th change to the disk. A killed process makes no later one."""
    steps, hits = itertools.count(), []

    def wrap(real):
        def call(*arguments, **options):
            if next(steps) == step or (hits and lasting):
                hits.append(real)
                raise error
            return real(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "symlink", "fsync"):
            patch.setattr(os, name, wrap(getattr(os, name)))
        yield hits


def evidence(root):
    return workspace.capture(root, [store.STAGING])


def killed_at(step, action):
    with failing(step, Killed(), lasting=True) as hits, suppress(Killed):
        action()
    return bool(hits)


def test_a_kill_at_any_step_and_another_at_any_step_of_the_recovery(suites):
    seen = []
    for first in itertools.count():
        for second in itertools.count():
            root = next(suites)
            if not killed_at(first, lambda root=root: store.commit(root, CHANGE)):
                # One step decides: every kill before it leaves the old, and every one after it the new.
                assert [state for state, _ in itertools.groupby(seen)] == [OLD, NEW]
                return
            again = killed_at(second, lambda root=root: store.recover(root, print))
            store.recover(root, print)
            seen.append(evidence(root))
            with store.writing(root, print):
                store.commit(root, CHANGE)
            assert workspace.capture(root) == NEW
            if not again:
                break


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_an_error_at_any_step_is_reported_truthfully(suites, lasting):
    outcomes = set()
    for step, root in enumerate(suites):
        with failing(step, FULL, lasting) as hits:
            try:
                outcome = store.commit(root, CHANGE)
            except (OSError, UsageError) as error:
                outcome = type(error)
        if outcome is UsageError:
            store.recover(root, print)
        assert evidence(root) == (OLD if outcome else NEW), step
        assert lasting or not (root / store.STAGING).exists()
        outcomes.add(outcome)
        if not hits:
            break
    assert outcomes == {None, OSError, *([UsageError] if lasting else [])}


def test_an_interrupt_at_any_step_leaves_the_old_or_the_new_at_once(suites):
    for step, root in enumerate(suites):
        with failing(step, KeyboardInterrupt(), lasting=False) as hits, suppress(KeyboardInterrupt):
            store.commit(root, CHANGE)
        assert evidence(root) in (OLD, NEW)
        if not hits:
            break
    assert step > 15


@pytest.mark.parametrize("journal", ['["../outside"]', '["link/outside"]', '["a/lo', "[1]"])
def test_a_damaged_journal_moves_nothing(suites, journal):
    root = next(suites)
    (root.parent / "outside").write_text("mine")
    (root / "link").symlink_to(root.parent)
    (root / store.STAGING).mkdir()
    (root / store.STAGING / "journal").write_text(journal)

    with pytest.raises(UsageError, match="journal is damaged"):
        store.recover(root, print)

    assert (root.parent / "outside").read_text() == "mine"


def test_undoing_a_killed_write_keeps_a_later_edit(tmp_path):
    staging = tmp_path / store.STAGING
    staging.mkdir()
    for index, name in enumerate(("edited", "untouched")):
        (staging / f"{index}.old").write_text("old")
        (tmp_path / name).write_text("new")
    (staging / "journal").write_text('["edited", "untouched"]')
    (tmp_path / "edited").write_text("mine")
    later = (staging / "journal").stat().st_mtime + 60
    os.utime(tmp_path / "edited", (later, later))

    store.recover(tmp_path, print)

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "edited": "mine",
        "untouched": "old",
    }
