"""The rules of a lenient scenario that no seeded fault of the coping agent shows, and their near misses."""

import pytest

from snapshot.run import stages
from tests.commands.explore import coping
from tests.support.traces import case_of, findings_of, judged, run_for_real

NEXT = "\n- prompt: Now go on.\n- Done."
FAILS_ONCE = "- prompt: Say hello.\n- error: {status: 500, message: Oops.}\n- Hello."
REFUSED = "- prompt: Say hello.\n- error: {status: 400, message: No.}"
RETRY = '            if FAULT == "retry_spent_body" and status == 429:\n'
EXIT = "    else:\n        serve()\n"


@pytest.fixture
def run(tmp_path):
    def run(script, *change, fault="", lenient=True, more=None, **conditions):
        source = coping.AGENT.read_text()
        assert not change or source.count(change[0]) == 1
        (tmp_path / "agent.py").write_text(source.replace(*change) if change else source)
        agent = coping.composition(fault, command=["{{python}}", "-I", "-S", str(tmp_path / "agent.py")])
        case = case_of(
            script,
            composition=agent | {"exitGraceMs": 1500, **(more or {})},
            **{"lenient": True} if lenient else {},
        )
        return case, run_for_real(case, **conditions)

    return run


def test_unused_replies_and_calls_too_many_pass_only_in_a_lenient_scenario(run):
    script = REFUSED + "\n- Unused.\n- prompt: Write.\n- write: {path: a.txt, content: a}"
    case, trace = run(script.replace("Say hello.", "Hi."))
    assert judged(case, trace).failures == []
    assert [one.place for one in trace.served][-1] == "an unscripted reply to prompt 2"
    assert trace.files.changed == {"a.txt": "added"}
    assert judged(*run(script, lenient=False)).failures != []


def test_a_crash_is_named_after_what_came_before_it(run):
    case, trace = run(
        FAILS_ONCE, RETRY, "            print('TypeError: x', file=sys.stderr); os._exit(3)\n" + RETRY
    )
    [finding] = judged(case, trace).findings
    assert (finding.rule, finding.subject) == ("turn-no-crash", "server error")
    assert finding.message.endswith(
        'exited with status 3 during acp/one/script.yml:1 (prompt); it wrote "TypeError: x"'
    )


def test_an_agent_that_falls_silent_hangs(run, monkeypatch):
    monkeypatch.setattr(stages, "_IMPATIENT_SECONDS", 0.5)
    script = "- prompt: Hi.\n- error: {code: NO_RESPONSE, message: Lost.}\n- Hello."
    assert findings_of(*run(script, fault="drop_hangs", is_impatient=True)) == [
        ("turn-no-hang", "dropped connection")
    ]


def test_a_slow_command_is_no_hang(run, monkeypatch):
    monkeypatch.setattr(stages, "_IMPATIENT_SECONDS", 1)
    assert findings_of(*run("- prompt: Wait.\n- shell: sleep 2.5\n- Done.", is_impatient=True)) == []


def test_a_refused_request_stays_refused_so_endless_retries_show(run):
    change = (
        "if attempt == ATTEMPTS or not (overflow or status in (0, 429) or status >= 500):",
        "if (attempt := 0):",
    )
    assert findings_of(*run(REFUSED, *change)) == [("turn-no-hang", "refused request")]


@pytest.mark.parametrize(
    ("added", "subject"),
    [
        ("subprocess.Popen(['sleep', '30'], stdout=-3, stderr=-3)", "sleep"),
        ("threading.Event().wait()", "the agent"),
    ],
)
def test_a_process_that_stays_is_a_finding(run, added, subject):
    case, trace = run("- prompt: Hi.\n- Hello.", EXIT, f"{EXIT}        {added}\n")
    assert findings_of(case, trace) == [("turn-leaves-no-process", subject)]


def test_a_prompt_that_a_retry_adds_again_is_a_finding(run):
    again = "            self.history.append(self.history[-1]); body = self.request()\n"
    assert findings_of(*run(FAILS_ONCE + NEXT, RETRY, again + RETRY)) == [("turn-remembers", "server error")]


def test_a_session_that_cannot_be_loaded_after_a_kill_is_a_finding(run):
    script = "- prompt: Hi.\n- Hello.\n- step: kill\n- step: loadSession" + NEXT
    case, trace = run(script, "os.replace(self.file", "max(self.file")
    assert findings_of(case, trace) == [("turn-next-works", "kill")]


def test_a_kill_takes_the_place_of_a_cancel_in_an_ordinary_script_too(run):
    script = "- prompt: Hi.\n- {text: Let me, hang: true}\n- step: kill\n- step: resumeSession" + NEXT
    case, trace = run(script, lenient=False)
    methods = [frame.get("method") for _, frame in trace.traffic]
    assert (methods.count("initialize"), methods.count("session/cancel")) == (2, 0)
    assert (judged(case, trace).failures, trace.stop_reasons) == ([], ["end_turn"])


def test_an_agent_that_calls_the_model_after_a_cancel_is_found(run):
    script = "- prompt: Write.\n- {write: {path: a.txt, content: a}, answer: pending}"
    change = (
        'tool_call_id=call["id"])\n        if self.cancelled.is_set():\n',
        (
            'tool_call_id=call["id"])\n        if self.cancelled.is_set():\n'
            "            list(stream(self.request(), threading.Event()))\n"
        ),
    )
    assert findings_of(*run(script, *change)) == [("turn-cancel-stops", "model call")]


def test_a_retry_that_loses_its_own_prompt_is_a_finding(run):
    lose = "            self.history[-1]['content'] = 'Go on.'; body = self.request()\n"
    assert findings_of(*run(FAILS_ONCE, RETRY, lose + RETRY)) == [("turn-remembers", "server error")]


@pytest.mark.parametrize(
    ("known", "rule"),
    [([], "no-lone-surrogate"), ([{"rule": "turn-characters-whole"}], "turn-characters-whole")],
)
def test_a_cut_character_is_one_finding_where_a_provider_is_known_to_refuse_it(run, known, rule):
    more = {"upstream": {"url": "https://api.deepseek.com"}, "known": known}
    script = "- prompt: Print.\n- shell: yes 😀 | head -n 20000 | tr -d '\\n'\n- Done."
    assert [one[0] for one in findings_of(*run(script, fault="clip_splits_emoji", more=more))] == [rule]
