import platform
from datetime import date

import pytest

from snapshot.model import hostfacts
from snapshot.session import sidecars
from tests.model.bench import assistant, bench, chat, run_async, user
from tests.support.project import say

DAY = date(2031, 3, 5)


def tokenised(text, typed=(), day=DAY):
    return hostfacts.tokeniser(typed, [day])(text, "")


@pytest.mark.parametrize("day", [DAY, date(2031, 12, 25), date(2032, 5, 1)])
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%a %b %d %Y",
        "%A, %B %d, %Y",
        "%d %B %Y",
        "%Y-%m-%dT10:20:30.456Z",
        "%Y-%m-%d 10:20",
    ],
)
def test_the_day_becomes_one_token_padded_or_not(form, day):
    for spelled in (form, form.replace("%d", str(day.day))):
        assert tokenised(f"It is {day.strftime(spelled)}.", day=day) == "It is {{date}}."


@pytest.mark.parametrize("text", ["2031-03-06", "2030-03-05", "2031-03-051", "12031-03-05", "March 15, 2031"])
def test_any_other_date_is_evidence(text):
    assert tokenised(text) == text


def test_a_quoted_prompt_keeps_its_date_on_that_very_day():
    typed = ["Plan 2031-03-05.", "2031"]
    assert tokenised("Today: 2031-03-05\nPlan 2031-03-05.", typed) == "Today: {{date}}\nPlan 2031-03-05."


def test_names_of_the_machine_become_tokens_unless_they_are_ordinary_words(monkeypatch):
    monkeypatch.setattr(platform, "platform", lambda: "Linux-6.1.0-9-amd64-x86_64")
    monkeypatch.setattr(platform, "release", lambda: "6.1.0-9-amd64")
    monkeypatch.setattr(platform, "node", lambda: "workstation")
    monkeypatch.setattr(hostfacts, "_machine", hostfacts._machine.__wrapped__)
    text = "Linux-6.1.0-9-amd64-x86_64, kernel 6.1.0-9-amd64, a workstation"
    assert tokenised(text) == "{{os}}, kernel {{osRelease}}, a workstation"


@run_async
async def test_a_run_that_crosses_midnight_logs_no_change_and_dates_in_the_dialogue_stay(monkeypatch):
    monkeypatch.setattr(hostfacts, "today", lambda: DAY)
    history = [user("Context of 2031-03-05"), user("When?")]
    async with bench([say("2031-03-05"), say("Bye")]) as model:
        await model.turn("When?", chat(*history, system="Today is 2031-03-05."))
        monkeypatch.setattr(hostfacts, "today", lambda: date(2031, 3, 6))
        await model.turn(
            "Two", chat(*history, assistant("2031-03-05"), user("Two"), system="Today is 2031-03-06.")
        )
    log = model.wire.logs()[0]
    assert sidecars.prompts(log) == ["Today is {{date}}."]
    assert [data["content"][0]["text"] for data in log.data("user/message")] == [
        "Context of {{date}}",
        "When?",
        "Two",
    ]
    assert [data["message"]["content"][0]["text"] for data in log.data("assistant/message")] == [
        "2031-03-05",
        "Bye",
    ]
