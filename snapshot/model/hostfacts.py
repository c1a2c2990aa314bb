"""Tokens for today's date and this machine's names, in text that an agent writes for the model.

Only today's date is replaced, and only in that text: any other date is evidence.
"""

import platform
import re
from collections.abc import Collection
from datetime import UTC, date, datetime
from functools import cache

from snapshot.session.rewrite import Change

DATE = "{{date}}"

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_CLOCK = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"


def date_pattern(day: date) -> str:
    """`day` in the usual spellings. Padding is optional, or a token would come and go with the calendar."""
    name, month = (f"{word[:3]}(?:{word[3:]})?" for word in (_DAYS[day.weekday()], _MONTHS[day.month - 1]))
    d, m, y = f"0?{day.day}", f"0?{day.month}", day.year
    forms = (
        f"{y}[-/]{m}[-/]{d}",
        f"{m}/{d}/{y}",
        f"{d}[./]{m}[./]{y}",
        f"{month} +{d}(?:st|nd|rd|th)?,? {y}",
        f"{d} {month},? {y}",
    )
    return rf"\b(?:{name},? )?(?:{'|'.join(forms)}){_CLOCK}(?!\d)"


@cache
def _machine() -> dict[str, str]:
    facts = {
        platform.platform(): "{{os}}",
        platform.release(): "{{osRelease}}",
        platform.node(): "{{hostname}}",
    }
    # A name such as `runner` or `11` is also an ordinary word.
    return {text: token for text, token in facts.items() if len(text) >= 8 and not text.isalpha()}


def today() -> date:
    return datetime.now(UTC).date()  # agents run with TZ=UTC


def tokeniser(typed: Collection[str], days: Collection[date]) -> Change:
    """`typed` is the scenario's own input. Where a text quotes it, it is the same on every day and host."""
    facts = _machine()
    found = re.compile("|".join([*map(date_pattern, sorted(days)), *map(re.escape, facts)]))
    quotes = sorted(filter(found.search, typed), key=len, reverse=True)
    either = re.compile("|".join([*map(re.escape, quotes), found.pattern]))
    tokens = {**facts, **{quote: quote for quote in quotes}}
    return lambda text, _: either.sub(lambda match: tokens.get(match[0], DATE), text)
