from datetime import UTC, date, datetime, time, timedelta, timezone

import pytest

from snapshot.formats.dates import Period
from snapshot.formats.host_facts import Host, HostFacts

DAY = date(2031, 3, 5)  # a Wednesday
DAYS = [DAY, date(2031, 12, 25), date(2032, 5, 1), date(2033, 11, 11)]


def host(day=DAY, **names):
    now = datetime.combine(day, time(10, 20, 30), UTC)
    return Host(Period(now, now + timedelta(seconds=5)), **names)


@pytest.mark.parametrize(
    ("form", "tokens"),
    [
        ("%Y-%m-%d", "{{date}}"),
        ("%Y/%m/%d", "{{date:year}}/{{date:month}}/{{date:day}}"),
        ("%m/%d/%Y", "{{date:number}}/{{date:number}}/{{date:year}}"),
        ("%a %b %d %Y", "{{weekday:short}} {{date:monthName}} {{date:day}} {{date:year}}"),
        ("%d %B %Y", "{{date:day}} {{date:monthName}} {{date:year}}"),
        ("%Y-%m-%d (%A)", "{{date}} ({{weekday}})"),
        ("%Y-%m-%dT10:20:30.456Z", "{{date}}T{{time:fraction}}{{time:zone}}"),
        ("%Y-%m-%d 10:20", "{{date}} {{time:minutes}}"),
        ("%Y-%m-%d 17:45", "{{date}} 17:45"),
        ("%B %Y", "{{date:monthName}} {{date:year}}"),
    ],
)
def test_a_form_of_the_date_has_the_same_tokens_every_day(form, tokens):
    assert {HostFacts(host(day))(f"It is {day.strftime(form)}.") for day in DAYS} == {f"It is {tokens}."}


@pytest.mark.parametrize(
    ("one", "other"),
    [("03/05/2031", "05/03/2031"), ("2031-03-05", "2031-3-5"), ("Mar 5, 2031", "March 5, 2031")],
)
def test_forms_that_share_their_tokens_differ_in_their_traits(one, other):
    first, second = HostFacts(host()), HostFacts(host())
    assert first(one) == second(other)
    assert first.traits != second.traits


@pytest.mark.parametrize(
    "text",
    ["2031-03-06", "2030-03-05", "2031-03-051", "12031-03-05", "March 15, 2031", "Deploy on Wednesday."],
)
def test_any_other_date_is_evidence(text):
    assert HostFacts(host())(text) == text


def test_a_run_that_crosses_midnight_has_both_days_and_those_of_utc():
    start = datetime(2031, 3, 5, 23, 59, 59, tzinfo=timezone(timedelta(hours=-12)))
    late = HostFacts(Host(Period(start, start + timedelta(seconds=2))))
    assert late("2031-03-05, 2031-03-06, 2031-03-07") == "{{date}}, {{date}}, 2031-03-07"


@pytest.mark.parametrize("given", ["Released on 2031-03-05.\n", "# Log\n\n2031-03-05\n"])
def test_a_quotation_of_the_scenarios_own_text_keeps_its_date_on_that_very_day(given):
    assert HostFacts(host(), [given])(f"Today: 2031-03-05\n{given}") == f"Today: {{{{date}}}}\n{given}"


@pytest.mark.parametrize("name", ["annas-laptop.local", "buildserver", "ci-01", "vm", "runner"])
def test_any_name_becomes_a_token_where_the_text_says_what_it_is(name):
    text = "Hostname: {0}\nUser: anna\nanna@{0}"
    assert HostFacts(host(hostname=name, user="anna"))(text.format(name)) == (
        "Hostname: {{hostname}}\nUser: {{user}}\n{{user}}@{{hostname}}"
    )


def test_a_name_that_is_also_a_word_stays_elsewhere():
    text = "Use the test runner from the root folder."
    assert HostFacts(host(hostname="runner", user="root"), guessing=True)(text) == text


def test_the_evidence_tells_where_a_name_stands_that_nothing_else_announces():
    refresh = HostFacts(host(hostname="annas-laptop.local"), guessing=True)
    stored = refresh("You are inside annas-laptop.local. Build it.")
    replay = HostFacts(host(hostname="Build"), leads=refresh.leads)
    assert replay("You are inside Build. Build it.") == stored == "You are inside {{hostname}}. Build it."


@pytest.mark.parametrize(("hours", "offset"), [(14, "+14:00"), (-12, "-12:00")])
def test_the_zone_that_stress_gives_an_agent_reads_as_utc(hours, offset):
    now = datetime(2031, 3, 5, 10, tzinfo=timezone(timedelta(hours=hours)))
    text = f"At 09:00:00{offset}[undefined]. Timezone: undefined. x is undefined, 11:00{offset}."

    assert Host(Period(now, now)).as_utc(text) == text
    assert Host(Period(now, now), is_shifted=True).as_utc(text) == (
        f"At 09:00:00+00:00[UTC]. Timezone: UTC. x is undefined, 11:00{offset}."
    )
