"""The surroundings of the runs of `stress`, which stand for other days and other people's machines."""

import contextlib
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from snapshot.agent import folder, surroundings
from snapshot.agent.surroundings import Names, Surroundings
from snapshot.base.errors import AgentError

# Ordinary words, so that a token covers one only where it would cover any name.
_HOSTNAMES = ("kestrel", "heron")
_USERS = ("nobody", "daemon")
_UMASKS = (0o002, 0o077)
_PROBE_SECONDS = 20


@dataclass(frozen=True)
class Choices:
    temp: Path | None
    names: Names | None

    def pick(self, seed: str, everything: bool) -> Surroundings:
        """Unless `everything` is to differ, each has an even chance, so that the runs tell causes apart."""
        chance = random.Random(seed)
        day, temp, umask, names = (everything or chance.random() < 0.5 for _ in range(4))
        # The two furthest zones. One of them always has another date than UTC.
        hours = 14 if datetime.now(UTC).hour >= 11 else -12
        return Surroundings(
            hours if day else 0,
            self.temp if temp else None,
            chance.choice(_UMASKS) if umask else None,
            self.names if names else None,
        )

    @property
    def notes(self) -> list[str]:
        lacking = [
            ("The user and host names", "that needs Linux, with user namespaces allowed", self.names),
            ("The temporary folder's name", "no other would leave room for a run folder", self.temp),
        ]
        return [f"{what} could not be varied: {why}." for what, why, found in lacking if found is None]


@contextlib.contextmanager
def choices() -> Iterator[Choices]:
    """What this host can vary."""
    with contextlib.ExitStack() as stack:
        temp = None
        with contextlib.suppress(AgentError):  # each scenario will say why there is no run folder
            probe = folder.create()
            probe.remove()
            place = tempfile.TemporaryDirectory(
                prefix="S_s.", dir=probe.root.parent, ignore_cleanup_errors=True
            )
            temp = Path(stack.enter_context(place))
        yield Choices(temp if temp and folder.fits(temp) else None, _other_names())


def _other_names() -> Names | None:
    own = surroundings.own_names()
    names = Names(
        *(next(n for n in pool if n not in (own.hostname, own.user)) for pool in (_HOSTNAMES, _USERS))
    )
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        probe = [*names.command, sys.executable, "-I", "-S", "-c", ""]
        subprocess.run(probe, env={}, capture_output=True, timeout=_PROBE_SECONDS, check=True)
        return names
    return None
