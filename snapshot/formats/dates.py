"""Tokens for today's date and the time of the run. Each number gets its own, so that the form stays.

Some of a form shows only on some days: the 25th does not say whether the 5th would be padded. Such traits
stay out of the token, which must be the same every day, and are reported beside it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
DATE = "{{date}}"

_ISO = "{{date:year}}-{{date:month}}-{{date:day}}"
_CLOCK = (
    r"(?P<clock>(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?P<fraction>\.\d+)?)?"
    r"(?:\s?(?P<half>[AP]M))?)(?:(?: ?GMT| ?UTC| )?"
    r"(?P<zone>Z\b|(?P<offset>[+-][01]\d:?[0-5]\d)(?: \((?:GMT\S+|[A-Za-z ]+ Time)\))?))?"
)
_SKEW = timedelta(minutes=10)  # an agent may round its clock


class Found(NamedTuple):
    start: int
    end: int
    tokens: str
    traits: dict[str, str]


@dataclass(frozen=True)
class Period:
    """From the agent's start to the end of the run, in the agent's time zone."""

    start: datetime
    end: datetime

    @cached_property
    def days(self) -> list[date]:
        """There and in UTC, which some agents use whatever their zone."""
        ends = self.start, self.end
        return sorted({moment.astimezone(zone).date() for moment in ends for zone in (UTC, moment.tzinfo)})

    def find(self, text: str) -> Iterator[Found]:
        for day in self.days:
            for match in _pattern(day).finditer(text) if str(day.year) in text else ():
                yield self._tokenised(match, day)

    def _tokenised(self, match: regex.Match[str], day: date) -> Found:
        parts = {name: f"{{{{date:{name}}}}}" for name in ("year", "month", "monthName", "day", "ordinal")}
        traits = _traits(match, day)
        if match["month"] and match.start("year") > match.start("day"):
            parts |= dict.fromkeys(("month", "day"), "{{date:number}}")
            if day.day != day.month:
                traits["first"] = "day" if match.start("day") < match.start("month") else "month"
        if match["clock"] and self._is_now(match, day):
            detail = "fraction" if match["fraction"] else "seconds" if match["second"] else "minutes"
            parts["clock"] = f"{{{{time:{detail}{'12' if match['half'] else ''}}}}}"
            if match["zone"] and _offset(match) in (timedelta(0), self.end.utcoffset()):
                parts["zone"] = "{{time:zone}}"
                traits |= {} if _offset(match) else {"utc": match["offset"] or "Z"}
        text, done = "", match.start()
        for name in sorted(filter(match.group, parts), key=match.start):
            text, done = text + match.string[done : match.start(name)] + parts[name], match.end(name)
        return Found(match.start(), done, text.replace(_ISO, DATE), traits)

    def _is_now(self, match: regex.Match[str], day: date) -> bool:
        """Any other time of day is evidence."""
        hour = int(match["hour"]) % 12 + 12 * (match["half"] == "PM") if match["half"] else int(match["hour"])
        clock = time(hour, int(match["minute"]), int(match["second"] or 0))
        zones = [timezone(_offset(match))] if match["zone"] else [self.end.tzinfo, UTC]
        # A bare date often comes with a clock of zeros.
        skew = _SKEW if clock != time() else timedelta(seconds=1 if match["second"] else 60)
        return any(self.start - skew <= datetime.combine(day, clock, z) <= self.end + skew for z in zones)


def _offset(match: regex.Match[str]) -> timedelta:
    return datetime.strptime(match["offset"] or "Z", "%z").utcoffset() or timedelta(0)


def _traits(match: regex.Match[str], day: date) -> dict[str, str]:
    traits = {}
    for name, number in (("day", day.day), ("month", day.month)):
        if match[name] and number < 10:
            traits[f"{name}Padding"] = {"0": "zero", " ": "space"}.get(match[name][0], "none")
    if match["monthName"] and len(MONTHS[day.month - 1]) > 3:
        traits["monthName"] = "short" if len(match["monthName"]) == 3 else "full"
    return traits


@lru_cache(4)
def _pattern(day: date) -> regex.Pattern[str]:
    month = MONTHS[day.month - 1]
    y, m, d = f"(?P<year>{day.year})", f"(?P<month>0?{day.month})", f"(?P<day>0?{day.day})"
    name, nth = f"(?P<monthName>{month[:3]}(?:{month[3:]})?)", "(?P<ordinal>st|nd|rd|th)?"
    spaced = f"(?P<day>{'[0 ]?' * (day.day < 10)}{day.day})"
    forms = (
        f"{y}[-/.]{m}[-/.]{d}",
        f"{y}(?P<month>{day.month:02})(?P<day>{day.day:02})",
        f"{m}[-/.]{d}[-/.]{y}",
        f"{d}[-/.]{m}[-/.]{y}",
        f"{name} {spaced}{nth},? {y}",
        f"{name} {spaced} {_CLOCK}(?: [A-Z]{{3,4}})? {y}",
        f"{d}{nth}[ -]{name},?[ -]{y}",
    )
    clock = rf"(?:(?:T|,? at |,? ){_CLOCK}(?!\d))?"
    return regex.compile(rf"(?<![^\W_]|\d[.:])(?:{'|'.join(forms)})(?!\d){clock}")
