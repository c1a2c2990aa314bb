import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshot.model.wires import sse
from snapshot.model.wires.sse import Event
from tests.model.wires.fuzz import seeded


def fed(pieces):
    parser = sse.Parser()
    return [event for piece in pieces for event in parser.feed(piece)]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"data: a\n\n", [Event("", "a")]),
        (b"data: a\r\rdata: b\r\n\r\ndata: c\n\r", [Event("", "a"), Event("", "b"), Event("", "c")]),
        (b"event: x\r\ndata: a\r\ndata\r\ndata:  b\r\n\r\n", [Event("x", "a\n\n b")]),
        (b": hello\n\nid: 1\nretry: 5\ndata:a\n: more\n\n", [Event("", "a")]),
        (b"event: x\n\ndata: a\n\n", [Event("", "a")]),
        (b"\xef\xbb\xbfdata: \xef\xbb\xbfa\n\n\xef\xbb\xbfdata: b\n\n", [Event("", "\ufeffa")]),
        ("data: 北\u2028\x85\x0b\x0cb\n\n".encode(), [Event("", "北\u2028\x85\x0b\x0cb")]),
        (b"data: \xff\n\n", [Event("", "\ufffd")]),
        (b"data: a\n\ndata: never closed\n", [Event("", "a")]),
    ],
)
def test_whole_and_byte_by_byte(data, expected):
    assert sse.parse(data) == expected
    assert fed(data[n : n + 1] for n in range(len(data))) == expected


def test_an_empty_read_inside_a_line_end_changes_nothing():
    assert fed([b"data: a\r", b"", b"\ndata: b\n\n"]) == [Event("", "a\nb")]


def test_a_long_line_in_small_reads_takes_linear_time():
    started = time.process_time()
    (event,) = fed([b"data: ", *[b"x" * 100] * 50_000, b"\n\n"])
    assert len(event.data) == 5_000_000
    assert time.process_time() - started < 3  # searching the line again on each read takes minutes


@seeded
@given(
    st.lists(
        st.sampled_from([b"data", b"event", b":", b" ", b"\r", b"\n", b"\xe5\x8c\x97", b"\xef\xbb\xbf"])
    ),
    st.data(),
)
def test_where_the_bytes_are_cut_never_matters(tokens, draws):
    data = b"".join(tokens)
    cuts = sorted(draws.draw(st.lists(st.integers(0, len(data)))))
    assert fed(data[start:end] for start, end in pairwise([0, *cuts, len(data)])) == sse.parse(data)


@seeded
@given(st.lists(st.builds(Event, st.sampled_from(["", "a.b"]), st.text(" a:\n\u2028\x85\ufeff北"))))
def test_written_frames_read_back(written):
    assert sse.parse(b"".join(sse.frame(event.data.encode(), event.name) for event in written)) == written
