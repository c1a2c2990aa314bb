"""Limits on files, decompression and patterns. The others are tested with the code that they bound."""

import gzip
import os
import random
import re
import tracemalloc
from pathlib import Path

import pytest

from snapshot.base import compression, files, limits, patterns, yamlio
from snapshot.base.errors import FormatError


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * limits.MIB


@pytest.mark.parametrize(("read", "limit"), [(files.read_text, 256), (yamlio.read, 16)])
def test_a_file_past_its_limit_is_refused_unread(tmp_path, little_memory, read, limit):
    (tmp_path / "large").touch()
    os.truncate(tmp_path / "large", limit * limits.MIB + 1)

    with pytest.raises(FormatError, match=f"large: larger than the file size limit of {limit} MiB"):
        read(tmp_path / "large", "large")


BOMB = gzip.compress(bytes(16 * limits.MIB), 1)


def test_decompression_stops_at_the_limit(little_memory):
    with pytest.raises(ValueError, match="expands past the size limit of 1 MiB"):
        compression.decompress(BOMB, "gzip", limits.MIB)


def test_frames_of_any_size_are_read_and_an_unfinished_one_is_handed_back():
    parts = [random.Random(size).randbytes(size) for size in (0, 5, 16 * 1024 - 23, 70_000, 1)]
    data, whole = b"".join(map(gzip.compress, parts)), b"".join(parts)
    torn = gzip.compress(parts[3])[:-1]

    assert compression.decompress(data, "gzip", len(whole)) == (whole, b"")
    assert compression.decompress(data + torn, "gzip", limits.MIB) == (whole, torn)


def test_a_pattern_that_runs_away_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)

    with pytest.raises(FormatError, match=r"ran past the pattern time limit of 0\.05 s"):
        patterns.spans(r"(a|aa)+$", "a" * 200 + "b")


def test_the_documented_limits_are_the_real_ones():
    page = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \|", page, re.MULTILINE))
    spell = {"BYTES": limits.size, "SECONDS": "{:g} s".format}

    assert documented == {
        name: spell.get(name.rpartition("_")[2], "{:,}".format)(value)
        for name, value in vars(limits).items()
        if name.isupper() and name != "MIB"
    }
