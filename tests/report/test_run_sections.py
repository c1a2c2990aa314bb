import shlex
from pathlib import Path

import pytest

from snapshot.report import page, run_sections
from snapshot.report.conversation import show
from snapshot.report.items import Item, Role, of_entries
from snapshot.transcript import fold
from tests.report.runs import END, KEY, call, prompt, reply, reported, write_family, write_run
from tests.report.samples import change, failed, passed, report

GREETED, OPENED = {"id": 1, "result": {"protocolVersion": 1}}, {"id": 2, "result": {"sessionId": "s"}}
ANSWERED = {"id": 3, "result": {"stopReason": "end_turn"}}
ASKED = {"kind": "user-prompt", "text": "go"}


def refusal(message):
    return {"id": 9, "error": {"code": -32602, "message": message}}


def told(folder):
    return [(item.role, item.title, item.text) for item in run_sections.read(folder)[0].items]


def on_page(out, result):
    found = report(result, folder=out, out="my out")
    return page.collect(found, found.scenarios, out)["scenarios"][0]


def test_show_prints_a_runs_turns_results_and_children(tmp_path, capsys):
    show(write_family(tmp_path))
    end = "turn end: completed"
    assert capsys.readouterr().out.removesuffix("\n").split("\n\n") == [
        *("user\n  Ask two helpers.\n  (image)", "tool: Write\n  | started"),
        *("assistant\n  Both are running.", end, "assistant\n  The metal is tin.", end),
        *("assistant\n  The fruit is a pear.", end),
        *("== child 1: fruit", "user\n  Name one fruit.", "assistant\n  Pear.", end),
        *("== child 2", "user\n  Name one metal.", "assistant\n  Tin.", end),
    ]


def test_what_the_agent_said_stands_where_the_model_said_otherwise(tmp_path):
    folder = write_run(tmp_path, [{"kind": "text-delta", "text": "AB!"}], [reply("A"), END, reply("B"), END])
    assert told(folder) == [("assistant", "", "AB!")]


@pytest.mark.parametrize(
    ("call_id", "result", "shown"),
    [
        ("c1", None, "first"),
        ("write__c1", [], "first"),
        ("c10", [{"type": "diff", "path": "a.txt"}], "tenth"),
        ("c1", {"output": "x", "metadata": {}}, "first"),
        ("c1", "its own words", "its own words"),
        ("c1", [{"type": "content", "content": {"type": "image", "data": "AAAA"}}], "(image)"),
        ("c2", None, "(the agent reported no output)"),
        ("c2", [{"type": "text", "text": "a"}, {"type": "terminal"}], "a\ntype: terminal"),
    ],
)
def test_a_result_is_the_clients_text_or_else_the_models(tmp_path, call_id, result, shown):
    folder = write_run(tmp_path, reported(call_id, result), [*call("c10", "tenth"), *call("c1", "first")])
    assert [item.result for item in run_sections.read(folder)[0].items] == [shown]


def test_calls_that_share_an_id_take_their_results_in_order(tmp_path):
    folder = write_run(tmp_path, reported("c", None) * 2, [*call("c", "one"), *call("c", "two")])
    assert [item.result for item in run_sections.read(folder)[0].items] == ["one", "two"]


def test_a_refused_session(tmp_path):
    folder = write_run(tmp_path, [], frames=[GREETED, refusal("no such folder")])
    assert told(folder) == [("error", "the agent refused to open a session", "no such folder")]


def test_a_refusal_between_turns_is_not_taken_for_a_turns_error(tmp_path):
    broke = [{"kind": "error", "error": {"message": "no key"}}, {"kind": "turn-end", "reason": "error"}]
    frames = [GREETED, OPENED, refusal("no key"), refusal("no such mode"), ANSWERED]
    assert told(write_run(tmp_path, [ASKED, *broke, ASKED], frames=frames)) == [
        ("user", "", "go"),
        ("error", "", "no key"),
        ("end", "error", ""),
        ("error", "the agent refused a request", "no such mode"),
        ("user", "", "go"),
    ]


def test_a_turns_error_is_told_once_though_its_frame_has_tokens(tmp_path):
    broke = {"kind": "error", "error": {"message": "/w is gone"}}
    folder = write_run(tmp_path, [broke], frames=[GREETED, OPENED, refusal("{{cwd}} is gone")])
    assert told(folder) == [("error", "", "/w is gone")]


def test_a_childs_failure_and_a_damaged_log(tmp_path):
    broke = reply(reason={"kind": "error", "failure": {"code": "AUTH", "message": "no key"}})
    folder = write_run(tmp_path, [ASKED], [], [broke], [])
    for name in ("session.v4.jsonl", "session.2.v4.jsonl", "session copy.jsonl"):
        (folder / name).write_text("{")
    parent, first, second = run_sections.read(folder)
    assert parent.items == [Item(Role.USER, text="go")]
    assert first.items == [Item(Role.ERROR, "the model failed with AUTH", "no key", failed=True)]
    assert [item.title for item in second.items] == ["its log cannot be read"]


@pytest.mark.parametrize(
    ("record", "item"),
    [
        ({"kind": "notice", "text": "text: a\nb"}, Item(Role.NOTE, "text: a", "b")),
        ({"kind": "notice", "text": 1}, Item(Role.OTHER, "notice", "text: 1")),
        (
            {"kind": "error", "error": {"code": 1}},
            Item(Role.OTHER, "error", 'error: {"code": 1}', failed=True),
        ),
        (
            {"kind": "plan", "entries": [{"content": "Look", "status": "in_progress"}]},
            Item(Role.PLAN, text="- Look (in progress)"),
        ),
        (
            {"kind": "permission-resolved", "toolCallId": "c", "decision": "allow"},
            Item(Role.NOTE, "permission for the call c: allow"),
        ),
    ],
)
def test_a_known_kind_is_put_in_words_unless_it_is_malformed(record, item):
    assert list(of_entries(fold([record]))) == [item]


def test_whatever_the_page_cuts_says_where_the_rest_is(tmp_path):
    folder = write_run(tmp_path, reported("c", "x" * 5000) + reported("d", "y" * 4000))
    (folder / "stderr.txt").write_text("start and end")
    long = change(message="m" * 4001)
    shown = on_page(tmp_path, failed(KEY, long, stderr="end", warnings=["w"] * 103))
    cut, whole = shown["conversation"]
    assert cut["result"] == "x" * 3999 + "…"
    assert cut["rest"].startswith("… 1001 more characters. To read all of it: snapshot show ")
    assert shlex.split(cut["rest"])[-1] == str(Path("my out/actual/acp/a"))
    assert "rest" not in whole
    assert shown["failures"][0]["message"].endswith("m… (2 more characters in report.json)")
    assert shown["warnings"][-1] == "… 3 more in report.json"
    assert shown["stderrFile"].endswith("stderr.txt")
    assert "stderrFile" not in on_page(tmp_path, passed(KEY, stderr="start and end"))


def test_a_long_parent_hides_no_child_and_a_long_log_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_READ_BYTES", 2000)
    write_run(tmp_path, [ASKED] * 100, [], [prompt("task"), *[reply("again")] * 20])
    shown = on_page(tmp_path, passed(KEY))
    [child] = shown["children"]
    assert shown["conversation"][-1]["title"] == "… more in events.jsonl"
    assert (child["items"][0]["text"], child["items"][-1]["title"]) == (
        "task",
        "… more in session.1.v4.jsonl",
    )
