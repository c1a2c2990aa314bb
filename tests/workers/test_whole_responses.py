"""A replay gives the agent the bytes that the upstream gave it, whatever they mean."""

import json
import random
import re

import pytest

from tests.support.recording import shapes
from tests.support.recording.studio import KEY, KEYLESS, Booth, traces
from tests.support.recording.upstream import refuse, say, send

PATHS = {
    "chat": "/v1/chat/completions",
    "messages": "/v1/messages",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
}
CHAT = PATHS["chat"]
VERTEX = "/v1/projects/p/locations/l/publishers/anthropic/models/claude-x@1"
ASK = {"stream": True, "messages": [{"role": "user", "content": "$NAME"}]}
UUID = "call_6d2e8a90-1b3c-4f57-8e9a-0c1d2e3f4a5b"
ACTED_ON = {"x-should-retry": "true", "retry-after-ms": "5", "request-id": "req_1", "x-newer-than-us": "a b"}
PRIVATE = {
    "set-cookie": "a=Vu81nCe7Lw0Ax5Ho",
    "openai-organization": "org-Lw0Ax5HoVu81",
    "x-auth-token": "t0",
}
PROMPT = "You are the agent of a maker who does not publish these words."
ODD = [
    1.0,
    2**70,
    -0.0,
    1e-7,
    None,
    True,
    "北\u2028",
    "{{cwd}}",
    "{{",
    "cwd}}",
    "\ud83d",
    [],
    {"a": {"b": ["c"]}},
]


def frames(wire, *parts, call=None):
    return shapes.WIRES[wire](parts or ("Hi ", "there"), call)[0]


def with_unknown(wire, seed):
    """A reply with fields, deltas and events that no provider has yet."""
    draw = random.Random(f"{wire}/{seed}")
    call = shapes.Call({"command": "true"}) if draw.random() < 0.5 else None

    def grown(value):
        if isinstance(value, list):
            return list(map(grown, value))
        if not isinstance(value, dict):
            return value
        more = {f"x{draw.randrange(5)}": draw.choice(ODD)} if draw.random() < 0.4 else {}
        return {**{key: grown(member) for key, member in value.items()}, **more}

    def unknown():
        odd = json.dumps(draw.choice(ODD))
        delta = {
            "chat": f'{{"choices":[{{"index":0,"delta":{{"x_new":{odd}}}}}]}}',
            "messages": f'{{"type":"content_block_delta","index":1,"delta":{{"type":"new","v":{odd}}}}}',
            "responses": f'{{"type":"response.new.delta","output_index":1,"delta":{odd}}}',
            "gemini": f'{{"candidates":[{{"content":{{"parts":[{{"newPart":{odd}}}]}}}}]}}',
        }[wire]
        events = f"data: {delta}", f'event: new\ndata: {{"type": "new",\ndata:  "v": {odd}}}', f"data: {odd}"
        return draw.choice([*events, ": a comment", "id: 7\nretry: 10", "event: beat\ndata: alive"]) + "\n\n"

    stream = []
    for frame in frames(wire, call=call):
        stream += [unknown() for _ in range(draw.randrange(3))]
        text = frame.decode()
        stream.append(re.sub(r"(?<=data: )\{.*\}", lambda m: json.dumps(grown(json.loads(m[0]))), text))
    return "".join([*stream, unknown()]).encode()


def spelling(wire, pieces_of):
    """Two unknown fields that take turns to spell a text, each under a tag that is no index."""

    def answer(call):
        stream, (first, second) = frames(wire), pieces_of(call)
        extra = [
            shapes.data({"type": "new", "note": {"channel": channel, "bit": piece}})
            for pair in zip(first, second, strict=True)
            for channel, piece in zip("ab", pair, strict=True)
        ]
        call.answer([*stream[:-1], *extra, stream[-1]])

    return answer


def cut_folder(call):
    folder = re.search(r'works in ([^"]+)', call.text)[1]
    texts = f"list {folder} now", f"read {folder}/a.b"
    return [[text[at : at + 5] for at in range(0, len(text), 5)] for text in texts]


def cut_key(call):
    pieces = [KEY[at : at + 4] for at in range(0, len(KEY), 4)]
    return pieces, [f"<{number}>" for number in range(len(pieces))]


def echoing(call):
    said = {key: call.body[key] for key in ("instructions", "tools")}
    call.answer([shapes.event("response.created", response=said), *frames("responses")])


def array(*members):
    return send(json.dumps(members, indent=2).encode(), headers={"content-type": "application/json"})


def cases():
    """Name -> the agent's calls, and the upstream's plan."""
    overloaded = {"type": "overloaded_error", "code": 503, "message": "Overloaded"}
    failures = {
        "chat": shapes.data({"error": overloaded}),
        "messages": shapes.event("error", error=overloaded),
        "responses": shapes.event("response.failed", response={"error": overloaded}),
        "gemini": json.dumps({"error": overloaded}, indent=2).encode(),
    }
    refusal = send(
        b'{"error": {"message": "No", "code": "too_long"}, "n": 1.0}', status=400, headers=ACTED_ON
    )
    gemini = [json.loads(frame[5:]) for frame in frames("gemini")]
    tools = [{"type": "function", "name": "f", "description": "Secret words."}]
    found = {
        "array": ([PATHS["gemini"].partition("?")[0]], [array(*gemini)]),
        "azure": ([{"path": "/openai/deployments/mine/chat/completions", "body": ASK}], [say("Hi")]),
        "vertex": ([{"path": f"{VERTEX}:streamRawPredict", "body": ASK}], [send(*frames("messages"))]),
        "headers": ([CHAT], [say("Hi", headers=ACTED_ON | PRIVATE | {"x-echo": f"is {KEY}"})]),
        "uuid": ([CHAT], [send(*frames("chat", call=shapes.Call({}, UUID)))]),
        "provider-id": (
            [
                CHAT,
                {
                    "path": CHAT,
                    "body": {**ASK, "model": "m", "messages": [{**ASK["messages"][0], "chatId": UUID}]},
                },
            ],
            [send(shapes.data({"choices": [], "chatId": UUID}), *frames("chat"))] * 2,
        ),
        "not-utf8": ([CHAT], [send(b": \xff\xfe\n\n", *frames("chat"))]),
        "echo": (
            [
                {
                    "path": "/v1/responses",
                    "body": {"stream": True, "instructions": PROMPT, "tools": tools, "input": "$NAME"},
                }
            ],
            [echoing],
        ),
        "no-wire": (
            [
                {"path": "/v1/models?for=$NAME", "method": "GET"},
                "/v1/messages/count_tokens",
                "/v1/responses/compact",
                "/v1/messages/count_tokens",
                PATHS["messages"],
            ],
            [
                refuse(404, "None"),
                send(b'{"input_tokens": 7}'),
                send(b"{}"),
                send(b'{"input_tokens": 8}'),
                say("Hi"),
            ],
        ),
    }
    for wire, path in PATHS.items():
        whole = b"".join(frames(wire))
        found |= {
            f"unknown-{wire}": ([path] * 25, [send(with_unknown(wire, seed)) for seed in range(25)]),
            f"unclosed-{wire}": ([path] * 2, [send(whole.rstrip()), send(whole.rstrip() + b"\n")]),
            f"refused-{wire}": ([path] * 2, [refusal, say("Hi")]),
            f"midway-{wire}": ([path] * 2, [send(frames(wire)[0], failures[wire]), say("Hi")]),
        }
    return found


CASES = cases()
UPGRADE = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-key": "$RUN"}


@pytest.fixture(scope="module")
def booth(tmp_path_factory, upstream):
    booth = Booth(tmp_path_factory.mktemp("whole"), upstream)
    plans = {name: plan for name, (_, plan) in CASES.items()}
    for name, (calls, _) in CASES.items():
        booth.calls(name, *calls)
    for wire, path in PATHS.items():
        booth.calls(f"split-{wire}", path)
        plans[f"split-{wire}"] = [spelling(wire, cut_folder)]
    booth.calls("socket", {"path": "/v1/responses", "method": "GET", "headers": UPGRADE}, "/v1/responses")
    booth.recorded = booth.record(plans | {"socket": [say("Hi")]}, "--jobs", "2").passed()
    booth.sent = dict(upstream.calls)
    booth.written = booth.files()
    booth.run("replay", "--strict", "--out", "replayed", env=KEYLESS).passed()
    return booth


@pytest.mark.parametrize("name", CASES)
def test_the_replay_gives_the_status_the_headers_and_the_bytes_of_the_live_run(booth, name):
    live, *later = booth.heard(name)

    assert len(live["responses"]) == len(CASES[name][1])
    assert [run["responses"] for run in later[:3]] == [live["responses"]] * 3


@pytest.mark.parametrize("wire", PATHS)
def test_the_proxy_adds_and_loses_no_byte(booth, wire):
    def bodies(name):
        return [one["body"].encode("latin-1") for one in booth.heard(f"{name}-{wire}")[0]["responses"]]

    whole = b"".join(frames(wire)).rstrip()
    assert bodies("unknown") == [with_unknown(wire, seed) for seed in range(25)]
    assert bodies("unclosed") == [whole, whole + b"\n"]
    assert bodies("midway")[0].rstrip().endswith(b"}")


@pytest.mark.parametrize("wire", PATHS)
def test_a_folder_that_unknown_fields_spell_in_pieces_is_this_runs(booth, wire):
    runs = booth.heard(f"split-{wire}")

    assert len({run["cwd"] for run in runs}) == len(runs) >= 4
    for run in runs:
        notes = [json.loads(one) for one in re.findall(r'"note":(\{.*?\})', run["responses"][0]["body"])]
        said = ["".join(note["bit"] for note in notes if note["channel"] == channel) for channel in "ab"]
        assert said == [f"list {run['cwd']} now", f"read {run['cwd']}/a.b"]


def test_headers_are_passed_on_unless_they_are_about_the_account(booth):
    headers = booth.heard("headers")[-1]["responses"][0]["headers"]

    assert headers.items() >= ACTED_ON.items() | {("x-echo", "is [live key]")}
    assert not headers.keys() & PRIVATE.keys()
    assert traces(KEY, booth.recorded, booth.folder, booth.notes) == []


def test_a_prompt_that_the_provider_repeats_is_not_stored_again(booth):
    stored = booth.written["headless/echo/responses.jsonl"].decode()

    assert re.findall(r"\{\{request:.*?\}\}", stored) == [
        "{{request:instructions}}",
        "{{request:tools.0.description}}",
    ]
    assert PROMPT in booth.heard("echo")[-1]["responses"][0]["body"]


def test_a_websocket_is_turned_down_and_the_call_after_it_is_recorded(booth):
    assert booth.printed("socket") == "426\n200\n"
    assert len(booth.sent["socket"]) == 1


@pytest.mark.parametrize(("name", "model"), [("azure", "mine"), ("vertex", "claude-x@1")])
def test_a_model_that_only_the_path_names_is_logged(booth, name, model):
    assert booth.events(name, "request/header")[0]["header"]["config"]["model"] == model


@pytest.mark.parametrize("name", ["array", "unclosed-chat", "unclosed-messages", "unclosed-responses"])
def test_the_fixture_holds_the_reply_for_people_to_read(booth, name):
    reply = booth.events(name, "assistant/message")[0]

    assert reply["message"]["content"][-1]["text"] == "Hi there"
    assert reply["stream"][-2]["chunk"]["usage"]["outputTokens"] == 9


def test_a_refresh_changes_nothing(booth):
    booth.run("refresh", "--out", "refreshed", env=KEYLESS).passed()

    assert booth.files() == booth.written
    assert booth.run("check", "--out", "checked").status == 0


def test_a_key_that_unknown_fields_spell_in_pieces_reaches_no_file(tmp_path, upstream):
    booth = Booth(tmp_path, upstream)
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in KEY)
    plans = {f"key-{wire}": [spelling(wire, cut_key)] for wire in PATHS} | {
        "key-escaped": [send(f'{{"error": {{"x": "{escaped}"}}}}'.encode(), status=429), say("Hi")],
        "key-comments": [
            send(*(f": {KEY[at : at + 4]}\n\n".encode() for at in range(0, 32, 4)), *frames("chat"))
        ],
        "key-counted": [
            send(json.dumps({"a": KEY[:10], "b": KEY[10:20], "c": KEY[20:]}).encode()),
            say("Hi"),
        ],
    }
    calls = {"escaped": [CHAT] * 2, "comments": [CHAT], "counted": ["/v1/messages/count_tokens", CHAT]}
    for name, requests in ({wire: [path] for wire, path in PATHS.items()} | calls).items():
        booth.calls(f"key-{name}", *requests)
    before = booth.files()

    recorded = booth.record(plans, "--jobs", "2")

    assert [name for name in plans if "the live key" not in recorded.failure(name)["message"]] == []
    assert booth.files() == before
    assert [secret for secret in (KEY, escaped[:48]) if traces(secret, recorded, booth.folder)] == []
    assert not any(b'"bit"' in path.read_bytes() for path in booth.folder.rglob("*") if path.is_file())
