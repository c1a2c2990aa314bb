"""What becomes of a broken rule: in each command, in each report, and under `known`."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
import yaml

from snapshot import api
from snapshot.base import yamlio
from snapshot.base.errors import FormatError
from snapshot.suite.config import parse_config
from snapshot.suite.layers import preset, preset_names
from tests.support.project import Project, prompt
from tests.support.recording.upstream import refuse, run, say
from tests.support.traces import SYSTEM, TOOLS, case_of, judged, play

HELLO = "- prompt: Hi\n- Hello."
TWO_TURNS = f"{HELLO}\n{HELLO}"


def with_array(*names):
    schema = {"type": "object", "properties": {"tags": {"type": "array"}}}
    return [*TOOLS, *({"type": "function", "function": {"name": n, "parameters": schema}} for n in names)]


def labels(ran):
    return [(one["rule"], one["subject"], one["known"]) for one in ran.report["findings"]]


def test_a_first_refresh_fails_and_stores_nothing_until_the_printed_line_is_pasted(played):
    played.tell("one", HELLO)
    played.tell("two", HELLO)
    played.change(tools=with_array("search"))
    before = played.files()

    ran = played.run("refresh")

    assert (ran.status, played.files()) == (1, before)
    [finding] = ran.report["findings"]
    assert finding["scenarios"] == ["acp/one", "acp/two"]
    assert finding["message"].startswith("request 1, tools[4]: in the schema of search, properties.tags")
    assert all(finding[name] in ran.output for name in ("message", "harm", "source"))
    assert ran.output.count("hint:") == 1

    played.configure(**yaml.safe_load(re.search(r" +known:\n.*\n", ran.output)[0]))
    played.run("refresh", "--strict").passed()
    ran = played.run("replay", "--strict").passed()
    assert labels(ran) == [("schema-array-items", "search", True)]
    assert "known: schema-array-items (search) in acp/one and 1 more: Not mended yet." in ran.output
    assert "Not mended yet." in (ran.out / "report.html").read_text(encoding="utf-8")

    played.change(tools=with_array("search", "find"))
    assert [one[1:] for one in labels(played.run("replay"))] == [("find", False), ("search", True)]


@pytest.mark.parametrize(
    "name", ["null", "No", "a: b", "x, y}", "1.10", "é\u2028\x1b[0m", "<b>#", "{{cwd}} "]
)
def test_the_printed_line_works_for_any_subject(name):
    case = case_of(HELLO)
    failures = judged(case, play(case, tools=with_array(name))).failures
    lines = [yamlio.parse(one.hint.partition("\n")[2], "").value["known"][0] for one in failures]

    tolerant = case_of(HELLO, composition={"known": lines})

    assert all("subject" in line for line in lines)
    assert failures
    assert judged(tolerant, play(tolerant, tools=with_array(name))).failures == []


def test_a_finding_comes_first_everywhere_and_no_accept_gets_past_it(played):
    played.tell("one", HELLO, "- said: Hello")
    played.run("refresh").passed()
    played.mutate("Hello", "Bye", "acp/one/expect.yml")
    played.change(tools=with_array("search"), system=SYSTEM.replace("careful", "bold"))
    before = played.files()

    ran = played.run("replay", env={"GITHUB_ACTIONS": "true"})

    kinds = [cause["kind"] for cause in ran.report["causes"]]
    assert kinds == ["finding", "expectation", "prompt"]
    assert [one["kind"] for one in ran.report["causes"][0]["consequences"]] == ["schemas"]
    assert "schema-array-items" in re.search(r"^::error .*", ran.output, re.MULTILINE)[0]
    assert re.search(r"^FAILED .*\n(.*)", ran.output, re.MULTILINE)[1].startswith("  schema-array-items")
    assert ElementTree.parse(ran.out / "junit.xml").find(".//failure").get("type") == "finding"
    assert (
        re.search('class="cause".*?">(\\w+)</span>', (ran.out / "report.html").read_text("utf-8"))[1]
        == "finding"
    )
    assert "accept:" not in ran.output
    for flags in ([], ["--wording"], ["--cause", ran.report["causes"][-1]["id"]]):
        assert "it breaks a rule" in played.run("accept", *flags).output
    assert played.files() == before


def test_removing_a_known_line_is_a_change(played):
    played.configure(known=[{"rule": "schema-array-items"}], watch=["agent.py"])
    played.tell("one", HELLO)
    played.change(tools=with_array("search"))
    played.run("refresh").passed()
    played.run("replay").passed()

    played.configure(watch=["agent.py"])

    with played.playing():
        report = api.replay(suite=played.suite, out=played.out, changed=True)
    assert (report.status, [one.subject for one in report.findings]) == ("failed", ["search"])


@pytest.mark.parametrize(
    ("url", "standing"),
    [
        (None, "fails"),
        ("https://api.openai.com", "fails"),
        ("https://mine.openai.azure.com/openai", "fails"),
        ("https://api.deepseek.com", "note"),
        ("https://notopenai.com", "note"),
        ("http://127.0.0.1:8080", "note"),
    ],
)
def test_one_makers_rule_is_a_note_for_another(url, standing):
    case = case_of(HELLO, composition={"upstream": {"url": url}} if url else {})
    assert [one.standing for one in judged(case, play(case, tools=with_array("search"))).findings] == [
        standing
    ]


def test_a_note_is_given_once_and_does_not_fail(played):
    played.configure(upstream={"url": "https://api.deepseek.com"})
    played.tell("one", HELLO)
    played.tell("two", HELLO)
    played.change(tools=with_array("search", "find"))

    report = played.run("refresh", "--strict").passed().report

    [note] = report["notes"]
    assert note.startswith("schema-array-items in acp/one and 1 more: request 1")
    assert report["findings"] == []


def composition(text):
    return parse_config(yamlio.parse(f"version: 1\ncompositions:\n{text}", "suite.yml"))["default"]


def test_known_adds_to_the_presets_and_null_drops_them():
    own = composition(
        "  base: {preset: dsh, known: [{rule: tool-count}]}\n  default: {extends: base, known: []}"
    )
    assert {"tool-count", "edit-keeps-bom"} <= {one.rule for one in own.known}
    assert composition("  default: {preset: dsh, known: null}").known == ()


def test_a_rule_that_does_not_exist_is_refused_at_its_line():
    with pytest.raises(FormatError, match=r"suite\.yml:7: .*known\[1\]\.rule must name a rule") as caught:
        composition(
            "  default:\n    preset: dsh\n    known:\n      - rule: tool-count\n      - rule: edit-keep-bom"
        )
    assert caught.value.hint == "Did you mean `edit-keeps-bom`?"


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_hides_no_fault_of_a_users_server(name):
    for entry in preset(name)["known"]:
        assert entry["why"]
        assert "subject" in entry or entry["rule"].startswith("edit-")


# It leaves out the result of each call.
FORGETFUL = (
    '{**SETTINGS, "messages": history,',
    '{**SETTINGS, "messages": [m for m in history if m["role"] != "tool"],',
)


def recording(folder, upstream, last=None, is_forgetful=True):
    project = Project(folder, upstream={"url": upstream.url})
    if is_forgetful:
        project.mutate(*FORGETFUL)
    project.add("talk", steps=[prompt("Go")], recording="live")
    upstream.follow({"": [run("true"), last or say("Done")]})
    return project, project.run("record")


def as_an_earlier_release_stored_it(project):
    path = project.suite / "acp/talk/details.expected.json"
    details = {
        name: value for name, value in json.loads(path.read_bytes()).items() if name != "providerAccepted"
    }
    path.write_text(json.dumps(details | {"version": 1}))


def test_what_a_live_provider_accepted_breaks_no_rule(tmp_path, upstream):
    project, recorded = recording(tmp_path, upstream)

    assert labels(recorded.passed()) == labels(project.run("replay").passed()) == []
    as_an_earlier_release_stored_it(project)
    project.run("refresh").passed()
    project.mutate("careful", "bold")
    project.run("refresh").passed()

    # The same replies, as a script, have no provider's word for them.
    project.mutate("recording: live", "recording: authored", "acp/talk/snapshot.yml")
    assert labels(project.run("replay")) == [("call-has-result", "", False)]


def test_what_a_live_provider_refused_is_explained_by_the_rule(tmp_path, upstream):
    _, recorded = recording(tmp_path, upstream, refuse(400, "Bad request"))
    assert (recorded.status, labels(recorded)) == (1, [("call-has-result", "", False)])


def test_a_recording_excuses_no_request_that_it_did_not_hold(tmp_path, upstream):
    project, recorded = recording(tmp_path, upstream, is_forgetful=False)
    recorded.passed()
    project.mutate(*FORGETFUL)
    assert labels(project.run("refresh")) == [("call-has-result", "", False)]
    as_an_earlier_release_stored_it(project)
    shutil.rmtree(project.out)
    assert labels(project.run("refresh")) == [("call-has-result", "", False)]


def test_the_prompt_cache_is_reported_and_fails_only_an_expectation(played):
    played.tell("holds", TWO_TURNS, "- promptCache: holds")
    played.tell("alone", HELLO, "- promptCache: holds")
    breaks = "- prompt: Hi\n- Hello.\n- prompt: Again\n- Hello."
    played.tell("breaks", breaks, header={"class": "own", "pin": True, "changes": 1})
    played.tell("demanded", breaks, "- promptCache: holds")
    played.change("breaks", "demanded", tools=[{"type": "function", "function": {"name": "{{prompt}}"}}])

    ran = played.run("refresh")

    use = ran.scenario("holds")["promptCache"]
    assert (len(use["shares"]), 80 < use["shares"][0] < 100, use["firstBreak"]) == (1, True, "")
    assert ran.scenario("breaks")["promptCache"] == {
        "shares": [0],
        "firstBreak": "request 2 changes the tools: Again is new",
    }
    assert "prefix breaks in acp/breaks and 1 more: request 2 changes" in ran.output
    assert ran.scenario("holds")["failures"] == ran.report["findings"] == []
    assert ran.scenario("breaks")["status"] == "passed"
    assert "found: request 2 changes the tools" in ran.failure("demanded")["message"]
    assert "nothing could be cached" in ran.failure("alone")["message"]
