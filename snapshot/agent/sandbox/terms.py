"""How a scenario is confined, once the suite, the flags and the host have all had their say."""

from enum import StrEnum, auto

from msgspec import Struct

from snapshot.suite.composition import Allowance


class Confinement(StrEnum):
    NONE = ""  # no agent ran
    OFF = auto()
    UNAVAILABLE = auto()  # the suite says `auto`, and the host cannot
    ON = auto()  # as the suite asks
    FORCED = auto()  # by --confine, which grants none of what the suite asks for

    @property
    def holds(self) -> bool:
        return self in (Confinement.ON, Confinement.FORCED)


class Terms(Struct, frozen=True):
    confinement: Confinement = Confinement.OFF
    allowed: Allowance = Allowance()  # with absolute paths
    needed: tuple[str, ...] = ()  # what any run has to read: the suite, Python and the programs on PATH
