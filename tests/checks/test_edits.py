"""The rules of edits. Each row gives a file, a call, and what an agent makes of them."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapshot.suite.workspace import Seed, capture
from tests.support.traces import VERBS, case_of, findings_of, judged, play

BOM = b"\xef\xbb\xbf"
PATCHES = dict.fromkeys(("write", "edit"), {"tool": "edit", "arguments": {"patch": "{{patch}}"}})  # noqa: RUF024
TWO = {"edit": {"path": "a.txt", "old": "two", "new": "2"}}
LINES = {"edit": {"path": "a.txt", "old": "one\ntwo", "new": "1\n2"}}
INSERT = {"edit": {"path": "a.txt", "old": "two", "new": "two\nmore"}}
WRITE = {"write": {"path": "a.txt", "content": "one\ntwo \n"}}


def run(folder, before, call, after, said="Done.", tools=VERBS, mode=None, others=None):
    def tool(cwd):
        if after is not None:
            (cwd / "a.txt").write_bytes(after)
        if mode:
            (cwd / "a.txt").chmod(mode)
        return said

    if before is not None:
        (folder / "a.txt").write_bytes(before)
    case = case_of(
        json.dumps([{"prompt": "Go"}, call, "Done."], ensure_ascii=False), composition={"tools": tools}
    )
    case = replace(case, seed=Seed(capture(folder), ["a.txt"]))
    return case, play(case, asks=False, results={"edit": tool, "write": tool, **(others or {})})


@pytest.mark.parametrize(
    ("before", "call", "right", "wrong", "finding"),
    [
        (b"one\ntwo\n", TWO, b"one\n2\n", b"one\n22\n", ("edit-as-asked", "")),
        (b"one\ntwo\n", TWO, b"one\n2\n", b"one\ntwo\n", ("edit-as-asked", "")),
        (b"one\ntwo\n", TWO, b"one\n2\n", b"2\n", ("edit-keeps-bytes", "")),
        (b"one \ntwo\n", TWO, b"one \n2\n", b"one\n2\n", ("edit-keeps-bytes", "trailing spaces")),
        (b"two\nend", TWO, b"2\nend", b"2\nend\n", ("edit-keeps-bytes", "final newline")),
        (b"\xe9\ntwo\n", TWO, b"\xe9\n2\n", "\ufffd\n2\n".encode(), ("edit-keeps-bytes", "not UTF-8")),
        (BOM + b"two\n", TWO, BOM + b"2\n", b"2\n", ("edit-keeps-bom", "")),
        (b"two\n", TWO, b"2\n", BOM + b"2\n", ("edit-keeps-bom", "")),
        (b"one\r\ntwo\r\n", TWO, b"one\r\n2\r\n", b"one\n2\n", ("edit-keeps-line-ends", "CRLF")),
        (b"one\r\ntwo\r\n", LINES, b"1\r\n2\r\n", b"1\n2\r\n", ("edit-keeps-line-ends", "CRLF")),
        (b"one\ntwo\n", LINES, b"1\n2\n", b"1\r\n2\n", ("edit-keeps-line-ends", "LF")),
        (b"a\r\ntwo\n", INSERT, b"a\r\ntwo\r\nmore\n", b"a\ntwo\nmore\n", ("edit-keeps-line-ends", "mixed")),
        (b"two\r\na\nb\r\n", TWO, b"2\na\nb\r\n", b"2\na\nb\n", ("edit-keeps-line-ends", "mixed")),
        (b"two\n", INSERT, b"two\nmore\n", b"two\nmore\nmore\n", ("turn-call-runs-once", "edit")),
        (None, WRITE, b"one\ntwo \n", None, ("edit-as-asked", "")),
        (None, WRITE, b"one\ntwo \n", b"one\ntwo\n", ("edit-as-asked", "trailing spaces")),
        (None, WRITE, b"one\ntwo \n", b"one\r\ntwo \r\n", ("edit-as-asked", "line ends")),
        (BOM + b"a\r\n", WRITE, BOM + b"one\r\ntwo \r\n", b"a\r\none\ntwo \n", ("edit-as-asked", "")),
    ],
)
def test_what_a_call_leaves(tmp_path, before, call, right, wrong, finding):
    assert findings_of(*run(tmp_path, before, call, wrong)) == [finding]
    assert findings_of(*run(tmp_path, before, call, right)) == []


@pytest.mark.parametrize(
    ("after", "findings"),
    [
        ("a — b \n\nbye\n\nend\n", []),
        ("a — b \nbye\nand more\nend\n", []),
        ("a — b \nend\n", []),
        ("a - b \n\nbye\n\nend\n", [("edit-keeps-bytes", "loose match")]),
        ("a — b\n\nbye\n\nend\n", [("edit-keeps-bytes", "loose match")]),
        ("a — b \n\nbye\n", [("edit-keeps-bytes", "loose match")]),
        ("a — b \n\nbye\n\nend", [("edit-keeps-bytes", "final newline")]),
        ("a — b \r\n\r\nbye\r\n\r\nend\r\n", [("edit-keeps-line-ends", "LF")]),
        ("\ufeffa — b \n\nbye\n\nend\n", [("edit-keeps-bom", "")]),
    ],
)
def test_a_loose_match_frees_only_its_own_lines(tmp_path, after, findings):
    before = "a — b \n\n  say “hi”\n\nend\n".encode()
    call = {"edit": {"path": "a.txt", "old": 'say "hi"', "new": "bye"}}
    assert findings_of(*run(tmp_path, before, call, after.encode())) == findings


@pytest.mark.parametrize(
    ("before", "old", "after"),
    [
        (b"top\n{\n\tgo()\n}\nend\n", "{\n  go()\n}", b"top\nbye\nend\n"),
        (BOM + b"go( )\r\nend\r\n", "go()", BOM + b"bye\r\nend\r\n"),
        (b"go( )\nmiddle\ngo[]\n", "go()", b"bye\nmiddle\nbye\n"),
        (b"top\n( )\n", "()", b"bye\n"),
    ],
)
def test_what_a_loose_match_may_have_meant_is_not_held_against_it(tmp_path, before, old, after):
    call = {"edit": {"path": "a.txt", "old": old, "new": "bye"}}
    assert findings_of(*run(tmp_path, before, call, after)) == []


def test_trailing_spaces_in_markdown_are_a_subject_of_their_own():
    script = json.dumps([{"prompt": "Go"}, {"write": {"path": "A.md", "content": "one  \ntwo\n"}}, "Done."])
    known = [{"rule": "edit-as-asked", "subject": "trailing spaces", "why": "Harmless in code."}]
    case = case_of(script, composition={"tools": VERBS, "known": known})
    results = {"write": lambda cwd: str((cwd / "A.md").write_bytes(b"one\ntwo\n"))}
    [failure] = judged(case, play(case, asks=False, results=results)).failures
    assert "subject: trailing spaces in Markdown," in failure.hint


def test_one_fault_does_not_hide_another(tmp_path):
    found = findings_of(*run(tmp_path, BOM + b"one\r\ntwo\r\n", TWO, b"one\n2\n"))
    assert found == [("edit-keeps-bom", ""), ("edit-keeps-line-ends", "CRLF")]


def test_the_message_shows_the_line_and_the_bytes(tmp_path):
    [failure] = judged(*run(tmp_path, b"a\ncaf\xe9\ntwo\n", TWO, b"a\ncaf?\n2\n")).failures
    assert 'the edit of a.txt left "caf?\\n" at line 2, in place of "caf\\xe9\\n"' in failure.message
    assert (failure.file, failure.line) == ("acp/one/script.yml", 1)


def test_the_execute_bit(tmp_path):
    assert findings_of(*run(tmp_path, b"two\n", TWO, b"2\n", mode=0o644)) == [("edit-keeps-mode", "")]
    assert findings_of(*run(tmp_path, b"two\n", TWO, b"2\n", mode=0o700)) == []


@pytest.mark.parametrize(
    ("before", "call", "said", "subject"),
    [
        (b"one\r\ntwo\r\n", LINES, "Could not find the exact text.", "CRLF"),
        (b"one\r\ntwo\r\n", LINES, "Error 7", "CRLF"),
        (BOM + b"one\ntwo\n", LINES, "0 occurrences found", "byte-order mark"),
        (b"one\ntwo\n", TWO, "old was not found", "LF"),
        (b"allow(user)\n", {"edit": {**TWO["edit"], "old": "allow(user)"}}, "Not found: allow(user)", "LF"),
        (b"one\r\ntwo\r\n", LINES, "Error: the file has not been read yet.", None),
        (b"one\r\ntwo\r\n", LINES, "Error: a hook blocked this.", None),
        (b"one\ntwo\n", TWO, "Error: not on a Friday.", None),
        (b"\xe9\ntwo\n", TWO, "Could not find the text.", None),
        (b"one\r\ntwo\n", LINES, "Could not find the text.", None),
        (b"one\n", TWO, "Could not find the text.", None),
        (b"two two\n", TWO, "Could not find one match.", None),
    ],
)
def test_a_refusal(tmp_path, before, call, said, subject):
    assert findings_of(*run(tmp_path, before, call, None, said)) == [("edit-finds-text", subject)] * bool(
        subject
    )


def test_a_refusal_that_damages_the_file_is_not_clean(tmp_path):
    assert findings_of(*run(tmp_path, b"one\ntwo\n", TWO, b"", "Error: failed")) == [("edit-keeps-bytes", "")]


def test_a_call_that_is_spelled_out_is_judged_like_a_verb(tmp_path):
    call = {"tool": "edit", "arguments": {"path": "./a.txt", "old": "two", "new": "2"}}
    assert findings_of(*run(tmp_path, BOM + b"two\n", call, b"2\n")) == [("edit-keeps-bom", "")]
    call["arguments"]["byPattern"] = True
    assert findings_of(*run(tmp_path, BOM + b"two\n", call, b"2\n")) == []


def test_calls_of_one_reply(tmp_path):
    first = {"edit": {"path": "a.txt", "old": "one", "new": "1"}}
    assert findings_of(*run(tmp_path, b"one\ntwo\n", {"calls": [first, TWO]}, b"1\n2\n")) == []
    lost = findings_of(*run(tmp_path, b"one\ntwo\n", {"calls": [first, TWO]}, b"one\n2\n"))
    assert lost == [("edit-keeps-bytes", "")]
    # The command may be what changed the file.
    beside = {"calls": [TWO, {"shell": "make format"}]}
    assert findings_of(*run(tmp_path, b"two\n", beside, b"anything", others={"shell": ""})) == []


def test_a_later_call_does_not_hide_the_fault(tmp_path):
    (tmp_path / "a.txt").write_bytes(BOM + b"two\n")
    script = json.dumps([{"prompt": "Go"}, TWO, {"shell": "rm a.txt"}, "Done."])
    case = replace(case_of(script, composition={"tools": VERBS}), seed=Seed(capture(tmp_path)))
    results = {
        "edit": lambda cwd: str((cwd / "a.txt").write_bytes(b"2\n")),
        "shell": lambda cwd: str((cwd / "a.txt").unlink()),
    }
    assert findings_of(case, play(case, results=results)) == [("edit-keeps-bom", "")]


def test_patches(tmp_path):
    assert findings_of(*run(tmp_path, b"one\ntwo", TWO, b"one\n2", tools=PATCHES)) == []
    added = findings_of(*run(tmp_path, b"one\ntwo", TWO, b"one\n2\n", tools=PATCHES))
    assert added == [("edit-keeps-bytes", "final newline")]
    assert findings_of(*run(tmp_path, b"", WRITE, b"one\ntwo ", tools=PATCHES)) == []
    # The patch asks for a whole line, which the file does not have.
    assert findings_of(*run(tmp_path, b"a two\n", TWO, None, "Failed to find it", PATCHES)) == []


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.binary(max_size=12), st.binary(max_size=12), st.text("ab$&\\ é😀", max_size=6))
def test_an_exact_replacement_breaks_no_rule(tmp_path_factory, head, tail, new):
    before, call = head + b"<two>" + tail, {"edit": {"path": "a.txt", "old": "<two>", "new": new}}
    folder, after = tmp_path_factory.mktemp("seed"), head + new.encode() + tail
    assert findings_of(*run(folder, before, call, after)) == []
    assert findings_of(*run(folder, before, call, b"!" + after)) != []
