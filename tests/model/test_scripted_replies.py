"""What a user is told when the replies of script.yml do not fit the agent's calls."""

from tests.support.traces import Played


def test_a_reply_may_not_slip_to_the_next_prompt(tmp_path):
    played = Played(tmp_path)
    played.tell(
        "slip", "- prompt: A\n- One\n- Two\n- prompt: B\n- {tool: shell, arguments: {command: ':'}}\n"
    )

    ran = played.run("refresh")

    assert ran.status == 1
    assert "script.yml:3" in ran.failure("slip")["message"]


def test_a_missing_reply_names_the_script_and_offers_no_rule_for_the_users_own_call(tmp_path):
    played = Played(tmp_path)
    played.tell("short", "- prompt: A\n- {tool: shell, arguments: {command: ':'}}\n")

    ran = played.run("refresh")

    assert "acp/short/script.yml" in ran.failure("short")["message"]
    assert "needs a reply after that tool call" in ran.output
    assert [word for word in ("re-record", "sideCalls") if word in ran.output] == []
    assert "passed acp/short" not in " ".join(ran.output.split())
