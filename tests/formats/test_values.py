"""Tokens inside strings. `tokenised` also checks that a second pass changes nothing."""

import pytest

from snapshot.formats.places import Places
from snapshot.formats.rules import Rules
from snapshot.formats.values import Values, forward_slashes
from tests.formats.samples import NO_RULES, places

RUN = places()
SPILL = "session-0123456789ab/ba9876543210-"
LONG = "/var/folders/zz/snapshot run.01/snapshot-cwd"


def tokenised(text, where=RUN, rules=NO_RULES):
    values = Values(where, rules)
    once = values(text)
    assert values(once) == once
    return once


@pytest.mark.parametrize("mark", [*" \t\n<>'\"`()[]{},;:!?="])
def test_cwd_is_replaced_between_boundary_characters(mark):
    assert tokenised(f"a{mark}/w/run{mark}b") == f"a{mark}{{{{cwd}}}}{mark}b"
    assert tokenised(f"/w/run.{mark}") == f"{{{{cwd}}}}.{mark}"


@pytest.mark.parametrize(
    "template",
    ["@", "see @/a.", "in @.", "@\\a", "@:@", "file://@/a", "(FILE://@)", "file:///@", "x/w/run @"],
)
@pytest.mark.parametrize("spelling", ["/w/run", "/private/w/run"])
def test_cwd_is_replaced(template, spelling):
    assert tokenised(template.replace("@", spelling)) == template.replace("@", "{{cwd}}")


@pytest.mark.parametrize(
    "text",
    [
        "/w/run2",
        "/w/run.bak",
        "/w/run-2",
        "/x/w/run",
        "a/w/run",
        "myfile:///w/run",
        "/W/RUN",
        "{{home}}/w/run",
    ],
)
def test_what_only_resembles_cwd_stays(text):
    assert tokenised(text) == text


def test_aliases_are_replaced_longest_first():
    where = places("/w/run", "/w/run/link", "/private/var/run")
    assert tokenised("/w/run/link/a /w/run/links /var/run", where) == "{{cwd}}/a {{cwd}}/links {{cwd}}"


def test_the_macos_prefix_is_dropped_before_the_token():
    assert tokenised("/private{{cwd}}/a /private/private{{cwd}}") == "{{cwd}}/a {{cwd}}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"C:\Users\me\run\a", r"{{cwd}}\a"),
        (r"c:\Users\me\run", "{{cwd}}"),
        ("C:/Users/me/run/a", "{{cwd}}/a"),
        (r'{"path":"C:\\Users\\me\\run\\a"}', r'{"path":"{{cwd}}\\a"}'),
        ("file:///C:/Users/me/run/a", "file:///{{cwd}}/a"),
        (r"C:\USERS~1\run", "{{cwd}}"),
        (r"D:\Users\me\run", r"D:\Users\me\run"),
        (r"C:\Users\me\running", r"C:\Users\me\running"),
    ],
)
def test_windows_spellings(text, expected):
    assert tokenised(text, places(r"C:\Users\me\run", r"C:\USERS~1\run")) == expected


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("var/folders/zz/snapshot run.01/snapshot-cwd", "relative"),
        ("var-folders-zz-snapshot run.01-snapshot-cwd", "dashed"),
        ("%2Fvar%2Ffolders%2Fzz%2Fsnapshot%20run.01%2Fsnapshot-cwd", "encoded"),
    ],
)
def test_mangled_spellings_have_their_own_tokens_and_come_back(text, form):
    assert tokenised(f"--{text}--", places(LONG)) == f"--{{{{cwd:{form}}}}}--"
    assert tokenised(f"{text}2", places(LONG)) == f"{text}2"
    assert places(LONG).restore(f"{{{{cwd:{form}}}}}") == text


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("var-folders-zz-snapshot-run-01-snapshot-cwd", "dashed"),
        ("var/folders/zz/snapshot%20run.01/snapshot-cwd", "relative"),
    ],
)
def test_spellings_that_are_equal_on_some_host_share_a_token(text, form):
    assert tokenised(f"--{text}--", places(LONG)) == f"--{{{{cwd:{form}}}}}--"


def test_mangled_windows_spellings():
    where = places("C:" + LONG.replace("/", "\\"))
    url = f"file:///C%3A{LONG.replace(' ', '%20')}"
    assert tokenised(f"{url} {LONG[1:]}", where) == "file:///C%3A/{{cwd:relative}} {{cwd:relative}}"


def test_a_short_path_without_its_slashes_is_just_words():
    assert tokenised("w-run w/run") == "w-run w/run"


def test_the_innermost_place_wins_and_the_run_folder_needs_no_boundary():
    where = Places({"cwd": ("/r/cwd",), "home": ("/r/home",), "run": ("/r",)})
    assert (
        tokenised(r"/r/cwd /r/home/a /r/b \n/r/c /rc", where)
        == r"{{cwd}} {{home}}/a {{run}}/b \n{{run}}/c /rc"
    )


def test_the_servers_address_is_replaced_but_no_other_port():
    where = Places(literals={"{{modelUrl}}": "http://127.0.0.1:80", "{{modelHost}}": "127.0.0.1:80"})
    text = "http://127.0.0.1:80/v1 127.0.0.1:80 127.0.0.1:8080"
    assert tokenised(text, where) == "{{modelUrl}}/v1 {{modelHost}} 127.0.0.1:8080"


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        (r"{{cwd}}\a\b c\d", "", r"{{cwd}}/a/b c\d"),
        *((rf"{{{{cwd}}}}/a\b{end}c\d", "", rf"{{{{cwd}}}}/a/b{end}c\d") for end in "<>'\"`\n"),
        (r"{{cwd}}.\a", "", r"{{cwd}}.\a"),
        (r"{{home}}\a", "", "{{home}}/a"),
        (r"\<path>a b\c</path>\ ", "", r"\<path>a b/c</path>\ "),
        ("Additional instructions from: a b\\c\nd\\e", "", "Additional instructions from: a b/c\nd\\e"),
        (r"a b\c", "path", "a b/c"),
        (r"a\b", "filePath", r"a\b"),
    ],
)
def test_separators_change_only_in_known_paths(text, key, expected):
    assert forward_slashes(text, key) == forward_slashes(expected, key) == expected


@pytest.mark.parametrize(
    "root",
    [
        "/w/run/.spill/",
        "/tmp/dsh-acp-snap-012345678/",
        "/t/dsh-acp-snapshot-spill//",
        "C:\\\\tmp\\\\dsh-acp-snapshot-spill\\\\",
    ],
)
@pytest.mark.parametrize(
    "after", ["", ". Use read with offset/limit", " a", "\n", ")", "</path>", "'", "`", '"', '\\\\"']
)
def test_a_spill_path_becomes_a_locator(root, after):
    assert tokenised(f"at {root}{SPILL}b_a~sh-1.txt{after}") == f"at {{{{spillLocator:b_a~sh-1.txt}}}}{after}"


@pytest.mark.parametrize(
    "text",
    [
        f"/var/dsh-acp-snapshot-spill/{SPILL}a.txt",
        f"/tmp/dsh-acp-snap-01234567/{SPILL}a.txt",
        f"/tmp/dsh-acp-snapshot-spill/{SPILL.replace('ba', 'BA')}a.txt",
        f"/tmp/dsh-acp-snapshot-spill/{SPILL}a.txt,",
    ],
)
def test_what_only_resembles_a_spill_path_stays(text):
    assert tokenised(text) == text


def test_a_composition_adds_spill_roots_and_the_real_path_can_be_found_again():
    rules = Rules(spill_roots=(r"\{\{cwd\}\}/big-\w+",))
    path = f"/w/run/big-x7/{SPILL}a.txt"
    assert tokenised(path, rules=rules) == "{{spillLocator:a.txt}}"
    assert Values(RUN, rules).originals(f"saved to {path}") == {"{{spillLocator:a.txt}}": path}


def event_read(time, omitted, end):
    opening = "Session s — A title\nTarget event seq 4:\n```json\n{\n"
    block = f'  "seq": 4,\n  "time": {time},\n  "data": {{\n    "time": 17,\n  }}'
    return f'{opening}{block}{end}\n\n(Omitted {omitted} bytes. More)\n  "time": 18,\nKept 19 bytes.'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("end", ["", "\n}\n```"])
def test_an_event_read_back_loses_its_clock_and_byte_count(newline, end):
    live, expected = event_read(1700, 99, end), event_read("{{eventTime}}", "{{eventOmittedBytes}}", end)
    assert tokenised(live.replace("\n", newline)) == expected.replace("\n", newline)


@pytest.mark.parametrize(
    "text",
    [" " + event_read(1, 9, ""), event_read(1, 9, "").partition("\n\n")[0], "Output\n\n(Omitted 99 bytes.)"],
)
def test_times_and_byte_counts_elsewhere_are_evidence(text):
    assert tokenised(text) == text


def test_a_scrub_pattern_replaces_its_first_group_or_else_the_match():
    rules = Rules(scrub={"took": (r"took (\d+)ms", r"\d+ seconds"), "log": (r"\{\{cwd\}\}/log-\w+",)})
    assert (
        tokenised("took 12ms or 3 seconds: /w/run/log-x", rules=rules)
        == "took {{took}}ms or {{took}}: {{log}}"
    )


def test_a_scrub_pattern_never_cuts_into_a_token():
    text = "{{id:1}} {{id:2}} {{digest:0123456789ab}} "
    assert tokenised(f"{text}7", rules=Rules(scrub={"n1": (r"\d+",)})) == text + "{{n1}}"
