import shutil
import tempfile
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

from snapshot.agent import folder
from snapshot.base.errors import AgentError


@pytest.fixture
def short():
    made = Path(tempfile.mkdtemp(prefix="t", dir="/tmp")).resolve()
    yield made
    shutil.rmtree(made)


@pytest.mark.parametrize(
    ("temp", "parent"),
    [("plain", "plain"), ("é 北", "é 北"), ("link", "plain"), ("long" * 20, ".."), ("checkout/tmp", "..")],
)
def test_the_run_folder_has_64_characters_and_no_link_or_checkout_above(short, monkeypatch, temp, parent):
    for name in ("plain", "é 北", "long" * 20, "checkout/tmp", "checkout/.git"):
        (short / name).mkdir(parents=True)
    (short / "link").symlink_to("plain")
    monkeypatch.setattr(tempfile, "tempdir", str(short / temp))

    made = folder.create()
    mode = made.root.stat().st_mode & 0o777
    shutil.rmtree(made.root)

    assert (len(str(made.root)), made.root.parent, mode) == (64, (short / parent).resolve(), 0o700)


def test_a_seed_fixes_the_name_but_never_shares_a_folder(short, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(short))
    first, second = folder.create(seed="1"), folder.create(seed="1")
    shutil.rmtree(first.root)

    assert first.root == folder.create(seed="1").root != second.root


def test_each_refused_place_is_named(short, monkeypatch):
    (short / "a/.git").mkdir(parents=True)
    monkeypatch.setattr(folder, "bases", lambda *_: [short / "a", short / "b"])

    with pytest.raises(AgentError, match=r"/a: inside a git checkout; .*/b: No such file"):
        folder.create()


def private(path):
    return PurePosixPath("/private", *path.parts[1:]) if path.parts[1] in ("tmp", "var") else path


MAC = PurePosixPath("/var/folders/zz/" + "x" * 30 + "/T"), PurePosixPath("/Users/me")
SHORT_USER = PureWindowsPath(r"C:\Users\me\AppData\Local\Temp"), PureWindowsPath(r"C:\Users\me")
LONG_USER = PureWindowsPath(r"D:\Users\Someone With A Long Name\AppData\Local\Temp"), PureWindowsPath("D:/U")


@pytest.mark.parametrize(
    ("host", "outside_temp", "expected"),
    [
        (MAC, False, ["/private/tmp", "/private/var/tmp"]),
        (MAC, True, ["/Users/me", "/private/var/tmp"]),
        (SHORT_USER, False, [str(SHORT_USER[0]), r"C:\Temp", "C:\\"]),
        (SHORT_USER, True, [r"C:\Users\me\AppData\Local", r"C:\Users\me", "C:\\"]),
        (LONG_USER, False, [r"D:\Temp", "D:\\"]),
    ],
)
def test_places_on_macos_and_windows(host, outside_temp, expected):
    found = folder.bases(*host, outside_temp, private if host is MAC else lambda path: path)

    assert list(map(str, found)) == expected
    assert {len(str(base / ("snapshot-" + "x" * folder.name_length(str(base))))) for base in found} == {64}
