"""Tokens for today's date and this machine's names, in text that an agent writes for the model.

Only today's date is replaced, and only in that text: any other date is evidence.
"""

import platform
import re
from datetime import UTC, date, datetime
from functools import cache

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


def tokenise(text: str, typed: str) -> str:
    """`typed` is the scenario's own input: a date that it mentions is the same on every day."""
    today = re.compile(date_pattern(datetime.now(UTC).date()))  # agents run with TZ=UTC
    text = today.sub(lambda match: match[0] if match[0] in typed else "{{date}}", text)
    for fact, token in _machine().items():
        text = text.replace(fact, token)
    return text
