"""What of the host reaches an agent: its clock, its names and its umask. `stress` varies them."""

import contextlib
import getpass
import os
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from snapshot.formats.dates import Period
from snapshot.formats.host_facts import Host

UMASK = 0o022

_POSIX_ZONE = re.compile(r"(?:[A-Za-z]{3,}|<[^>]+>)([+-]?)([01]?\d|2[0-3])(?::([0-5]\d))?")


@dataclass(frozen=True)
class Names:
    hostname: str
    user: str

    @property
    def command(self) -> tuple[str, ...]:
        """Goes before an agent's, to show it these names in place of the machine's own."""
        script = str(Path(__file__).with_name("renamed.py"))
        return sys.executable, "-I", "-S", script, self.hostname, self.user


@dataclass(frozen=True)
class Surroundings:
    """The defaults are those of an ordinary run."""

    hours: int = 0  # ahead of UTC
    temp: Path | None = None  # in place of the host's temporary folder
    umask: int | None = None  # in place of the host's, which must not reach the agent either way
    names: Names | None = None

    @property
    def zone(self) -> str:
        """It keeps the name UTC, so that only the clock differs. POSIX counts hours westwards."""
        return f"UTC{-self.hours:+d}" if self.hours else "UTC"

    def unlike(self, other: "Surroundings") -> set[str]:
        """What differs between the two, for a message."""
        words = {"hours": "date", "temp": "temporary folder", "umask": "umask", "names": "user and host name"}
        return {word for name, word in words.items() if getattr(self, name) != getattr(other, name)}

    def host(self, zone: str, started: datetime) -> Host:
        """What an agent with that `TZ` has been able to learn since it started."""
        period = Period(*(moment.astimezone(_zone(zone)) for moment in (started, datetime.now(UTC))))
        names = self.names or own_names()
        is_shifted = zone == self.zone != "UTC"
        return Host(period, names.hostname, names.user, platform.platform(), platform.release(), is_shifted)


def _zone(name: str) -> tzinfo:
    if found := _POSIX_ZONE.fullmatch(name):
        west = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(west if found[1] == "-" else -west)
    try:
        return UTC if name == "UTC" else ZoneInfo(name.removeprefix(":"))
    except (KeyError, ValueError, OSError):  # the C library takes an unknown zone for UTC too
        return UTC


@cache
def own_names() -> Names:
    """As the agent finds them, which is without the host's variables."""
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        if sys.platform == "win32":
            return Names(platform.node(), getpass.getuser())
        import pwd

        return Names(platform.node(), pwd.getpwuid(os.getuid()).pw_name)
    return Names(platform.node(), "")


@contextlib.contextmanager
def umask(mask: int | None) -> Iterator[None]:
    """For this whole process and what it starts. None changes nothing."""
    before = os.umask(UMASK)
    os.umask(before if mask is None else mask)
    try:
        yield
    finally:
        os.umask(before)
