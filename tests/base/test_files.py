import os

import pytest

from snapshot.base import files, yamlio
from snapshot.base.errors import FormatError


@pytest.mark.parametrize("path", ["", ".", "..", "a/../b", "a\\..\\b", "/a", "\\a", "C:a", "//host/a", "a\0"])
def test_paths_that_could_lead_out_on_some_platform(path):
    assert not files.is_plain_relative(path)


@pytest.mark.parametrize("path", ["a", "./a", "..a/b..", "a b/北"])
def test_paths_that_stay_below(path):
    assert files.is_plain_relative(path)


def test_removing_a_tree_follows_no_link(tmp_path):
    for name in ("mine", "tree/locked"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "mine/file").touch(0o400)
    (tmp_path / "tree/locked/link").symlink_to(tmp_path / "mine")
    os.link(tmp_path / "mine/file", tmp_path / "tree/locked/same")
    (tmp_path / "tree/locked").chmod(0o500)
    (tmp_path / "link").symlink_to("mine")

    for name in ("tree", "link", "absent"):
        files.remove_tree(tmp_path / name)

    assert os.listdir(tmp_path) == ["mine"]
    assert (tmp_path / "mine/file").stat().st_mode & 0o777 == 0o400


def test_a_failed_write_names_its_file_and_leaves_no_part(tmp_path):
    (tmp_path / "taken").mkdir()

    with pytest.raises(OSError, match=r": '[^']*/taken'$"):
        files.write_whole(tmp_path / "taken", b"data")
    assert os.listdir(tmp_path) == ["taken"]


def test_a_pipe_is_refused_unopened(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(FormatError, match="not a regular file"):
        files.read_bytes(tmp_path / "pipe")


def test_the_line_of_a_bad_byte_is_named_behind_a_byte_order_mark():
    with pytest.raises(FormatError, match="file:3: the text is not UTF-8"):
        files.decode(b"\xef\xbb\xbfa\n\n\xe9", "file")


def test_a_lone_carriage_return_ends_lines_only_where_nothing_else_does():
    assert files.decode(b"a\rb\r", "file") == "a\nb\n"
    assert files.decode(b"a\rb\r\nc\n", "file") == "a\rb\nc\n"


@pytest.mark.parametrize("text", ["a:\n  b:\u00a01\n", "a:\n\u00a0\u00a0b: 1\n", "a: 1\nb:\u00a02\nc: 3\n"])
def test_a_pasted_no_break_space_in_yaml_is_named(text):
    with pytest.raises(FormatError, match=r"file:[23]: invalid YAML") as refusal:
        yamlio.parse(text, "file")
    assert "no-break space" in refusal.value.hint
