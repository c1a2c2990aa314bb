import pytest

from snapshot.formats import identities
from snapshot.formats.rules import Rules
from tests.formats.samples import compare_equal, event, message, said, session, stored, stored_data, uuid

U, V, W = uuid(1), uuid(2), uuid(3)


def test_one_table_serves_every_role_and_headers_are_claimed_first():
    parent = session(event("note", otherId=V, childId="kid-0001"), said("hi", id=U))
    child = session(said("hi", id=U), said("ho", id=W), id="kid-0001", parentSession=uuid(0))
    parent, child = stored(parent, child)
    assert parent.events[0]["data"] == {"otherId": "{{id:1}}", "childId": "{{session:2}}"}
    assert (parent.id, child.id, child.header["parentSession"]) == (
        "{{session:1}}",
        "{{session:2}}",
        "{{session:1}}",
    )
    assert [data["id"] for data in child.data("user/message")] == ["{{message:1}}", "{{message:2}}"]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("commandId", "cmd-7", "{{command:1}}"),
        ("rpcId", "7", "{{rpc:1}}"),
        ("rpcId", 7, 7),
        ("rpcId", "", ""),
        ("retryId", U, "{{retry:1}}"),
        ("retryId", "retry-7", "retry-7"),
        ("runId", U, "{{workflow:1}}"),
        ("runId", "run-7", "run-7"),
        ("id", f"goal-{U}", "{{id:1}}"),
        ("id", U.upper(), "{{id:1}}"),
        ("id", "call_7", "call_7"),
        ("id", "{{sessionId}}", "{{id:1}}"),
        ("id", "{{messageId}}", "{{id:1}}"),
        ("id", "{{message:4}}", "{{message:4}}"),
        ("goalId", U, "{{id:1}}"),
        ("goalIds", U, "{{id:1}}"),
        ("goalIds", [U], [U]),
        ("valid", U, U),
        ("ID", U, U),
        ("text", f"see {U}", f"see {U}"),
        ("text", f"Sent As Message {U}.", "Sent As Message {{message:1}}."),
        ("texts", [f"anonymous user: {U}"], ["anonymous user: {{id:1}}"]),
        ("text", f"has message {U}", f"has message {U}"),
        ("text", f"{uuid(0)}as message {U}", f"{{{{session:1}}}}as message {U}"),
        ("text", "{{id:1}}as message " + U, "{{id:1}}as message " + U),
        ("text", f"as message {U}{{{{id:1}}}}", f"as message {U}{{{{id:1}}}}"),
        ("text", f"as message {U}0", f"as message {U}0"),
    ],
)
def test_what_is_claimed_and_as_which_kind(key, value, expected):
    assert stored_data(event("note", **{key: value})) == [{key: expected}]


@pytest.mark.parametrize("kind", ["approval/asked", "approval/decided"])
def test_an_approval_line_claims_only_its_id(kind):
    data = stored_data(event(kind, id=U, callId=V, commandId="cmd-7"))
    assert data == [{"id": "{{approval:1}}", "callId": V, "commandId": "cmd-7"}]


def test_a_feedback_version_is_claimed_before_the_rest_of_its_line():
    (data,) = stored_data(event("feedback/message-put", itemId=U, item={"version": V}))
    assert data == {"itemId": "{{id:2}}", "item": {"version": "{{id:1}}"}}


def test_a_message_is_known_by_its_shape():
    whole, part = stored_data(said("a", id=U), event("note", **{**message("a", id=V), "source": "user"}))
    assert (whole["id"], part["id"]) == ("{{message:1}}", "{{id:1}}")


def test_claims_go_depth_first_in_key_order():
    (data,) = stored_data(event("note", z={"list": [{"id": W}]}, aId=V, id=U))
    assert data == {"z": {"list": [{"id": "{{id:1}}"}]}, "aId": "{{id:2}}", "id": "{{id:3}}"}


def test_ids_are_replaced_inside_values_longest_first_but_never_in_keys():
    before = event("note", text=f"x{U}y goal-{U}! cmd-00012 cmd-0001", type=U, map={U: 1})
    ids = event("note", id=U, goalId=f"goal-{U}", a={"commandId": "cmd-0001"}, commandId="cmd-00012")
    assert stored_data(before, ids)[0] == {
        "text": "x{{id:1}}y {{id:2}}! {{command:2}} {{command:1}}",
        "type": "{{id:1}}",
        "map": {U: 1},
    }


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("job-1", "job-1, job-10, ajob-1, job-1_out", "{{rpc:1}}, job-10, ajob-1, {{rpc:1}}_out"),
        ("42", "42 files", "42 files"),
        ("home", "{{home}} home", "{{home}} {{rpc:1}}"),
        ("a.b*c[d]^\\", "xa.b*c[d]^\\y", "x{{rpc:1}}y"),
    ],
)
def test_an_id_that_could_be_a_word_is_replaced_with_care(value, text, expected):
    assert stored_data(event("note", rpcId=value, text=text)) == [{"rpcId": "{{rpc:1}}", "text": expected}]


def test_a_raw_id_never_takes_a_number_used_further_down():
    data = stored_data(event("note", id=U), event("note", text="see {{id:1}}"))
    assert data == [{"id": "{{id:2}}"}, {"text": "see {{id:1}}"}]


def test_a_composition_adds_id_keys():
    events = event("job", jobId="k3x9"), said("started k3x9")
    job, text = stored_data(*events, rules=Rules(id_keys={"jobId": "workflow"}))
    assert (job, text) == ({"jobId": "{{workflow:1}}"}, message("started {{workflow:1}}"))
    assert stored_data(*events)[0] == {"jobId": "k3x9"}


def test_an_id_inside_the_working_folder_does_not_hide_the_folder():
    cwd = f"/w/{uuid(0)}/run"
    (log,) = stored(session(event("note", text=f"{cwd}/a", fileId=f"{cwd}/{U}"), cwd=cwd), cwd=cwd)
    assert (log.header["cwd"], log.data("note")) == ("{{cwd}}", [{"text": "{{cwd}}/a", "fileId": "{{id:1}}"}])


def test_a_comparison_sees_which_ids_are_equal_and_not_what_they_are():
    def log(first, second):
        return session(event("note", id=first), event("note", id=second))

    assert compare_equal(log(U, V), log(W, U))
    assert not compare_equal(log(U, V), log(U, U))


def test_redaction_leaves_a_fixture_alone_and_finds_a_raw_id():
    fixture = stored(session(event("note", id=U)))
    assert identities.redact(fixture, Rules()) == fixture
    fixture[0].events.append(event("note", id=V))
    assert identities.redact(fixture, Rules())[0].events[-1] == event("note", id="{{id:2}}")
