"""Seeding, capturing and comparing workspaces."""

import os

import pytest

from snapshot.base import limits
from snapshot.base.errors import FormatError
from snapshot.evidence import file_changes
from snapshot.suite import workspace
from snapshot.suite.workspace import WorkspaceEntry


def text(path, content=""):
    return WorkspaceEntry(path, "text", content)


EVERY_KIND = [
    text("B", "\ufeffa\r\nb\r"),
    WorkspaceEntry("a/empty", "empty-directory"),
    WorkspaceEntry("a/latin-1", "binary", "6Q=="),
    WorkspaceEntry("a/nul", "binary", "AA=="),
    WorkspaceEntry("dangling", "symlink", "./no//where/"),
    WorkspaceEntry("folder-link", "symlink", "a"),
    text("北"),
    text("\udcff"),
]


@pytest.fixture
def made(tmp_path):
    def make(*entries, name="root"):
        workspace.write(tmp_path / name, list(entries))
        return tmp_path / name

    return make


def test_every_kind_survives_capture_seeding_and_storing(made):
    source, cwd = made(*reversed(EVERY_KIND)), made(name="cwd")
    assert workspace.capture(source) == EVERY_KIND

    workspace.Seed.read(source).write(cwd)
    assert workspace.capture(cwd) == EVERY_KIND

    stored = made(*workspace.as_stored(EVERY_KIND), name="stored")
    assert workspace.read_expected(stored, []) == EVERY_KIND


def test_an_empty_result_is_one_marker(made):
    assert workspace.as_stored([]) == [text(".empty")]
    assert workspace.read_expected(made(text(".empty")), []) == []


def test_a_seed_keeps_the_execute_bit_and_no_other(made):
    source, cwd = made(text("data"), text("run")), made(name="cwd")
    (source / "data").chmod(0o400)
    (source / "run").chmod(0o700)

    workspace.Seed.read(source).write(cwd)

    assert [(cwd / name).stat().st_mode & 0o777 for name in ("data", "run")] == [0o644, 0o755]


def test_litter_is_neither_seeded_nor_expected_but_an_agents_own_shows(made):
    source = made(text("a"), text("a~"), text("left/.DS_Store"), text("old~/file"))
    cwd = made(name="cwd")
    workspace.Seed.read(source).write(cwd)
    assert workspace.capture(cwd) == workspace.read_expected(source, []) == [text("a")]

    actual = [text("a"), text("b~")]
    assert list(file_changes.differences(workspace.read_expected(source, actual), actual)) == ["b~"]


@pytest.mark.parametrize(
    "entry", [text("a~"), text("a/.empty"), text(".git/HEAD"), WorkspaceEntry("pipe", "special")]
)
def test_what_could_not_be_read_back_is_not_stored(entry):
    with pytest.raises(FormatError, match=f"cannot hold {entry.path.removesuffix('/HEAD')}"):
        workspace.as_stored([entry])


def test_a_pipe_is_captured_unopened_and_never_seeded(made):
    source = made()
    os.mkfifo(source / "pipe")

    assert workspace.capture(source) == [WorkspaceEntry("pipe", "special")]
    with pytest.raises(FormatError, match="workspace/pipe is a pipe"):
        workspace.Seed.read(source).write(made(name="cwd"))


def test_ignored_paths_leave_no_trace(made):
    root = made(text(".agent/state"), text("build/a/b"), text("src/a.log"), text("src/a.py"))

    assert workspace.capture(root, [".agent/*", "build/", "*.log"]) == [text("src/a.py")]


@pytest.mark.parametrize("path", ["../out", "/out", "C:\\out", "a\\..\\..\\out", "link/out"])
def test_an_entry_cannot_be_written_outside(made, tmp_path, path):
    root = made(WorkspaceEntry("link", "symlink", ".."))

    with pytest.raises(FormatError, match="outside the workspace"):
        workspace.write(root, [text(path)])
    assert os.listdir(tmp_path) == ["root"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            text("f", "a\nb\n"),
            text("f", "a\r\nb\r\n"),
            ["only the line ends differ", "'LF on every line'", "'CRLF on every"],
        ),
        (text("f", "a\nb\n"), text("f", "a\r\nb\n"), ["CRLF on line 1"]),
        (text("f", "a\n"), text("f", "a"), ["f"]),
        (text("f", "a"), WorkspaceEntry("f", "symlink", "a"), ["(symlink to a)"]),
        (text("f"), WorkspaceEntry("f", "empty-directory"), ["(empty file)", "(empty-directory)"]),
        (
            WorkspaceEntry("f", "binary", "AA=="),
            WorkspaceEntry("f", "binary", "AAA="),
            ["1 bytes", "2 bytes"],
        ),
    ],
)
def test_a_difference_is_called_what_it_is(old, new, words):
    [place] = file_changes.differences([old, text("same")], [new, text("same")])["f"]

    assert all(word in repr(place) for word in words)


def test_windows_link_text_is_as_git_stores_it():
    assert workspace.link_text(r"..\a\b", windows=True) == "../a/b"
    assert workspace.link_text(r"\\?\C:\a", windows=True) == "C:/a"
    assert workspace.link_text(r"a\b", windows=False) == r"a\b"


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("WORKSPACE_BYTES", 6, "z takes the workspace past its size limit of 5 bytes"),
        ("WORKSPACE_ENTRIES", 2, "z takes the workspace past its limit of 1 entries"),
        ("NESTING", 2, "nested deeper than the limit of 1 levels"),
    ],
)
def test_limits(made, monkeypatch, limit, value, message):
    root = made(text("a/b/c", "123"), text("z", "456"))
    monkeypatch.setattr(limits, limit, value)
    assert len(workspace.capture(root)) == 2

    monkeypatch.setattr(limits, limit, value - 1)
    with pytest.raises(FormatError, match=message):
        workspace.capture(root)


def test_a_huge_file_is_refused_unread(made):
    root = made(text("huge"))
    os.truncate(root / "huge", 2**36)

    with pytest.raises(FormatError, match="huge takes the workspace past its size limit of 256 MiB"):
        workspace.Seed.read(root).write(made(name="cwd"))
