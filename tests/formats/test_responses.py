"""Tokens in whole responses, and how a response finds its reply."""

import json
import random

import pytest

from snapshot.formats import joined_strings, response_tokens, responses, script, served_responses
from snapshot.formats.log import Log, parse
from snapshot.formats.normalise import Normaliser
from snapshot.formats.places import Places
from snapshot.formats.response_tokens import Shown, Tokeniser
from snapshot.formats.responses import Response, StoredResponse
from snapshot.formats.rules import Rules
from tests.support.project import fixture, say

CWD = "/tmp/snapshot-ab_cd.efghijklmnop/snapshot-cwd"
SESSION = "0b9f4c1e-52d7-4a38-9c60-7e1f2a3b4c5d"
TOLD = Shown([SESSION])


def tokenised(events, shown=TOLD, **rules):
    log = Log({"type": "session", "version": 4, "id": SESSION, "createdAt": 0}, [])
    normaliser = Normaliser([log], Places.of_run({"cwd": (CWD,)}, {}), Rules(**rules))
    return Tokeniser(normaliser, normaliser.stored())(Response("POST /", 200, events=events), shown)


def sent(*values):
    return [f"data: {json.dumps(value)}\n\n" for value in values]


def parsed(response):
    return [json.loads(event[5:]) for event in response.events]


def cut(text, draw):
    places = sorted(draw.sample(range(len(text)), draw.randrange(len(text) // 2)))
    return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


@pytest.mark.parametrize("seed", range(60))
def test_values_that_interleaved_fields_spell_in_pieces_come_back_as_the_next_runs(seed):
    draw, words = (
        random.Random(seed),
        [CWD, f"{CWD}/é.txt", SESSION, "{{cwd}}", "{{literal:x}}", '"\\', "and"],
    )
    tag, values = draw.choice([("index", [0, 1]), ("channel", ["a", "b"]), ("thought", [True, False])])
    texts = [" ".join(draw.choices(words, k=5)) for _ in values]
    left = [cut(text, draw) for text in texts]
    frames = []
    while any(left):
        group = draw.choice([n for n, pieces in enumerate(left) if pieces])
        frames.append({"n": len(frames), "new": [{tag: values[group], "bit": left[group].pop(0)}]})

    stored = tokenised(sent(*frames))
    served = parsed(response_tokens.fill(stored, {"{{cwd}}": "/other", "{{session:1}}": "next"}))

    parts = [frame["new"][0] for frame in served]
    joined = ["".join(part["bit"] for part in parts if part[tag] == value) for value in values]
    assert joined == [text.replace(CWD, "/other").replace(SESSION, "next") for text in texts]
    assert [frame["n"] for frame in served] == list(range(len(frames)))


@pytest.mark.parametrize(
    "body",
    [
        '{"a": 1.0, "a": "\\u00e9",  "b": 1e400}',
        ": x\r\n\r\ndata: {\r\ndata: }\r\r\ndata",
        '["cut',
        "\udcff{{x}}",
    ],
)
def test_a_body_with_no_value_of_the_run_keeps_every_byte(body):
    stored = tokenised(joined_strings.events(body))

    assert "".join(response_tokens.fill(stored, {"{{x}}": "no"}).events) == body


def test_a_key_of_an_object_gets_its_token():
    assert parsed(tokenised(sent({"files": {f"{CWD}/a": 1}}))) == [{"files": {"{{cwd}}/a": 1}}]


def test_a_windows_path_is_escaped_only_inside_json_text():
    stored = tokenised(sent({"a": '{"path": "', "b": "In "}, {"a": f'{CWD}"}}', "b": CWD}))

    last = parsed(response_tokens.fill(stored, {"{{cwd}}": "C:\\w"}))[-1]

    assert last == {"a": 'C:\\\\w"}', "b": "C:\\w"}


def test_a_scrub_takes_only_the_value_that_the_agent_showed():
    frames = sent({"a": "kill "}, {"a": "41"}, {"a": "27, not kill 9 or 4127"})

    stored = tokenised(frames, Shown(values={"{{pid}}": "4127"}), scrub={"pid": (r"kill (\d+)",)})

    assert [frame["a"] for frame in parsed(stored)] == ["kill ", "{{pid}}", ", not kill 9 or 4127"]


def test_ids_take_the_numbers_that_a_later_run_gives_them():
    stored = Response("POST /", 200, events=["{{id:1}} {{id:2}} {{literal:id:1}}"])

    swapped = response_tokens.renumbered(stored, [("{{id:1}}", "{{id:2}}"), ("{{id:2}}", "{{id:1}}")])

    assert swapped.events == ["{{id:2}} {{id:1}} {{literal:id:1}}"]


def served(statuses, logged, now):
    """The status that each entry is served with, or None for its chunks."""
    tied = responses.tied([Response("POST /", status) for status in statuses], list(map(say, logged)))
    logs = [parse(fixture(list(map(say, now))).decode(), "fixture")]
    plain = script.derive(logs)
    whole = served_responses.with_responses(plain, [StoredResponse(one, 0, False) for one in tied], logs)
    return [entry.response and entry.response.status for entry in whole.roles[0].entries], len(whole.notes)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("abc", ([200, 429, 201, 202], 0)),
        ("aXc", ([200, 429, None, 202], 1)),
        ("bc", ([429, 201, 202], 1)),
        ("Xabc", ([None, 200, 429, 201, 202], 1)),
    ],
)
def test_each_reply_keeps_its_response_through_edits_and_an_unlogged_refusal_its_place(now, expected):
    assert served([200, 429, 201, 202], "abc", now) == expected
