"""What happens to a recording afterwards: edits, another wire, `--continue`, and a proof that fails."""

import shutil
import ssl

import pytest
import trustme

from tests.support.project import Project, prompt
from tests.support.recording import shapes
from tests.support.recording.studio import KEY, KEYLESS, Booth
from tests.support.recording.upstream import Upstream, run, say, send

CHAT = "/v1/chat/completions"
COUNT = "/v1/messages/count_tokens"
FIXTURE, RESPONSES = "acp/talk/session.v4.jsonl", "acp/talk/responses.jsonl"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, upstream):
    project = Project(tmp_path_factory.mktemp("recorded"), upstream={"url": upstream.url})
    project.add("talk", steps=[prompt("First"), prompt("Second"), prompt("Third")], recording="live")
    upstream.follow({"": [run("pwd"), say("Alpha"), say("Beta"), say("Gamma")]})
    project.first = project.run("record").passed()
    return project


@pytest.fixture
def copy(recorded, tmp_path):
    project = Project(tmp_path)
    shutil.copytree(recorded.suite, project.suite, dirs_exist_ok=True)
    return project


def replace_all(project, path, old, new):
    file = project.suite / path
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def said(project):
    return project.files()["acp/talk/stdout.expected.jsonl"].decode()


def test_record_prints_the_calls_and_tokens_that_it_used(recorded):
    assert "4 calls to the upstream, with 124 input and 36 output tokens." in recorded.first.output
    spent = {"calls": 4, "inputTokens": 124, "outputTokens": 36, "reused": 0}
    assert recorded.first.scenario("talk")["spent"] == spent


def test_edited_chunks_are_served_and_the_run_says_so(copy):
    replace_all(copy, FIXTURE, "Beta", "Edited")

    replayed, refreshed = copy.run("replay"), copy.run("refresh").passed()

    assert replayed.status == 1
    for ran in (replayed, refreshed):
        assert (
            "is not served: reply #3 has been edited or removed, so the edited chunks are served"
            in ran.output
        )
    assert ("Edited" in said(copy), "Beta" in said(copy)) == (True, False)
    kept = copy.files()[RESPONSES]
    assert [word in kept for word in (b"Alpha", b"Beta", b"Gamma")] == [True, False, True]
    assert copy.run("replay", "--strict").passed().report["notes"] == [
        f"{RESPONSES} has no response for reply #3, so the chunks are served there."
    ]


def test_an_edited_response_is_served_and_cannot_pass_beside_the_old_fixture(copy):
    replace_all(copy, RESPONSES, "Gamma", "Edited")

    checked, replayed = copy.run("check"), copy.run("replay")

    assert (checked.status, "this response has been edited" in checked.output) == (1, True)
    assert replayed.status == 1
    assert "has been edited, and is served in place of the fixture's chunks for reply #4" in replayed.output
    copy.run("accept").passed()
    assert b"Edited" in copy.files()[FIXTURE]
    assert copy.run("replay", "--strict").passed().report["notes"] == []
    copy.run("check").passed()


def test_a_new_scrub_rule_is_no_edit(copy, upstream):
    copy.configure(upstream={"url": upstream.url}, scrub={"word": "Beta"})

    assert copy.run("refresh").passed().report["notes"] == []
    assert b"Beta" in copy.files()[RESPONSES]
    copy.run("replay", "--strict").passed()


@pytest.mark.parametrize("saved", [lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"), bytes.rstrip])
def test_the_file_may_be_saved_in_other_ways(copy, saved):
    (copy.suite / RESPONSES).write_bytes(saved(copy.files()[RESPONSES]))

    assert copy.run("replay", "--strict").passed().report["notes"] == []


@pytest.mark.parametrize("task", ["replay", "check", "refresh"])
def test_the_loss_of_the_file_fails_until_the_scenario_is_no_longer_called_live(copy, task):
    (copy.suite / RESPONSES).unlink()

    assert copy.run(task).failure("talk")["message"] == f"{RESPONSES} is missing"

    copy.mutate("recording: live", "recording: authored", "acp/talk/snapshot.yml")
    copy.run(task).passed()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('{"version":1}', '{"version":2}', "has the unknown version 2"),
        ('{"version":1}\n', "", 'responses.jsonl:1: it must begin with {"version":1}'),
        ('{"version":1}\n', '{"version":1}\n<<<<<<< HEAD\n', "responses.jsonl:2: invalid JSON"),
        ('"status":200', '"status":"OK"', "responses.jsonl:2: not a response"),
        ('"content-type"', '"content-length"', 'the header "content-length" cannot be sent'),
        ('"data: {', '"data: {{', "is not a chat reply"),
    ],
)
def test_a_broken_file_is_named_with_its_line(copy, old, new, words):
    replace_all(copy, RESPONSES, old, new)

    ran = copy.run("replay")

    assert (ran.status, words in ran.output) == (1, True), ran.output


def test_continue_pays_only_for_what_follows_the_change(copy, upstream):
    copy.mutate("Third", "Another", "acp/talk/input.json")
    upstream.follow({"": [say("Delta")]})

    ran = copy.run("record", "--continue").passed()

    (call,) = upstream.calls[""]
    assert [one["content"] for one in call.body["messages"][-2:]] == ["Beta", "Another"]
    assert (
        "1 call to the upstream, with 31 input and 9 output tokens. Stored responses answered 3" in ran.output
    )
    assert [word in said(copy) for word in ("Alpha", "Beta", "Gamma", "Delta")] == [True, True, False, True]
    upstream.follow({})
    written = copy.files()
    assert "0 calls to the upstream" in copy.run("record", "--continue").passed().output
    assert copy.files() == written


@pytest.mark.parametrize(
    ("old", "new", "path", "paid"),
    [
        ("Second", "Other", "acp/talk/input.json", 2),
        ("upstream:", "upstream:\n      set: {seed: 1}", "suite.yml", 3),
    ],
)
def test_continue_stays_live_after_the_first_change(copy, upstream, old, new, path, paid):
    copy.mutate(old, new, path)
    upstream.follow({"": [say("New")] * paid})

    copy.run("record", "--continue").passed()

    assert (len(upstream.calls[""]), "Gamma" in said(copy)) == (paid, False)


def test_old_replies_are_not_stored_as_a_live_models_answers_to_a_new_prompt(copy):
    copy.mutate("Third", "Another", "acp/talk/input.json")
    before = copy.files()

    for command in ("replay", "check", "refresh"):
        failure = copy.run(command).failure("talk")
        assert failure["message"] == "acp/talk: a prompt has changed since it was recorded"
        assert "`snapshot record --continue --only acp/talk`" in failure["hint"]

    assert copy.files() == before
    copy.mutate("recording: live", "recording: authored", "acp/talk/snapshot.yml")
    copy.run("refresh").passed()


@pytest.mark.parametrize("answers", [(), "allow"])
def test_a_recording_warns_of_a_permission_that_nobody_answered(tmp_path, upstream, answers):
    project = Project(tmp_path, upstream={"url": upstream.url})
    project.add("note", recording="live", answers=answers, workspace={"final": True})
    write = shapes.Call({"path": "a", "content": "b"}, "call_7Qm", "write")
    upstream.follow({"": [lambda call: call.answer(call.shaped(call=write)), say("Done")]})

    warnings = project.run("record").passed().scenario("note")["warnings"]

    assert ["`answers: allow` in acp/note/snapshot.yml" in one for one in warnings] == [True] * (not answers)


def test_a_converted_recording_loses_its_responses_and_says_so(copy):
    copy.mutate("recording: live", "recording: authored", "acp/talk/snapshot.yml")

    assert "is no longer served" in copy.run("script", "--only", "talk").passed().output
    assert RESPONSES not in copy.files()
    copy.run("refresh").passed()


@pytest.fixture
def booth(tmp_path, upstream):
    return Booth(tmp_path, upstream)


def test_another_wire_is_served_from_the_chunks_and_the_response_is_kept(booth):
    booth.calls("moved", CHAT)
    booth.record({"moved": [say("Hi")]}).passed()
    booth.plan("moved", "/v1/messages")

    refreshed = booth.run("refresh", env=KEYLESS).passed()

    assert (
        "recorded on the chat wire, streamed, and the agent called on the messages wire" in refreshed.output
    )
    assert '"text":"Hi"' in booth.heard("moved")[-1]["responses"][0]["body"]
    booth.plan("moved", CHAT)
    booth.run("refresh", env=KEYLESS).passed()
    assert booth.heard("moved")[-1]["responses"] == booth.heard("moved")[0]["responses"]


def test_calls_on_no_wire_are_evidence_and_may_come_in_any_order(booth):
    one, two = ({"path": COUNT, "body": {"of": f"$NAME {word}"}} for word in ("one", "two"))
    booth.calls("counts", one, two, CHAT)
    booth.record({"counts": [send(b"1"), send(b"2"), say("Hi")]}).passed()

    def replayed(*requests):
        booth.plan("counts", *requests)
        return booth.run("replay", env=KEYLESS)

    replayed(two, one, CHAT).passed()
    assert [response["body"] for response in booth.heard("counts")[-1]["responses"][:2]] == ["2", "1"]
    assert f"never sent POST {COUNT}" in replayed(one, CHAT).output
    assert "once more than the 2 recorded" in replayed(one, two, two, CHAT).output
    changed = replayed(one, {**two, "body": {"of": "$NAME three"}}, CHAT)
    assert (changed.status, "three" in changed.failure("counts")["diff"]) == (1, True)


def test_the_proof_shows_where_the_replay_differs_from_the_live_run(booth):
    messages = [{"role": "user", "content": "$NAME in $RUN"}]
    cases = {
        "says": ({"path": CHAT, "says": "$RUN"}, "what the agent said"),
        "asks": ({"path": CHAT, "body": {"model": "m", "messages": messages}}, "what the agent asked"),
        "labels": ({"path": CHAT, "headers": {"x-mode": "$RUN"}}, "what the agent asked"),
    }
    for name, (request, _) in cases.items():
        booth.calls(name, request)
    booth.calls("lost", "/api/chat")
    before = booth.files()

    recorded = booth.record({name: [say("Hi")] for name in cases} | {"lost": [send(b"{}")]}, "--jobs", "2")

    for name, (_, subject) in cases.items():
        failure = recorded.failure(name)
        assert failure["message"] == f"the recording does not replay: {subject} differs"
        assert [failure["divergence"][side].split()[-1] for side in ("expected", "actual")] == [
            "live",
            "replay",
        ]
    assert "POST /api/chat, and made no call on a wire" in recorded.failure("lost")["message"]
    assert "4 calls to the upstream" in recorded.output
    assert booth.files() == before


def test_the_proof_compares_what_an_acp_agent_says(tmp_path, upstream):
    project = Project(tmp_path, upstream={"url": upstream.url})
    project.add("talk", recording="live")
    is_live = 'not os.path.exists(mark := sys.argv[0] + ".ran")'
    says = 'update(session, "agent_thought_chunk", content={"type": "text", "text": "Only live"})'
    opening = '    text, calls = "", {}\n'
    project.mutate(opening, f"    if {is_live}:\n        os.mkdir(mark)\n        {says}\n{opening}")
    upstream.follow({"": [say("Hi")]})

    failure = project.run("record").failure("talk")

    assert failure["message"] == "the recording does not replay: what the agent said differs"
    assert "Only live" in failure["diff"]


def test_an_untrusted_certificate_names_the_variable_that_mends_it(tmp_path):
    authority, context, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Upstream()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    booth = Booth(tmp_path, server)
    booth.calls("secure", CHAT)

    with server:
        refused = booth.record({"secure": [say("Hi")]})
        assert "SSL_CERT_FILE" in refused.failure("secure")["hint"]
        booth.record({"secure": [say("Hi")]}, env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")}).passed()
    assert server.calls["secure"][0].headers["authorization"] == f"Bearer {KEY}"
