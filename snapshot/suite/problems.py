"""What is wrong with a value, and how that is put to the user."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from snapshot.base.errors import Fault, FormatError
from snapshot.base.jsonio import Json
from snapshot.base.text import clip, printable
from snapshot.base.yamlio import Document, KeyPath


@dataclass(frozen=True)
class Problem:
    place: KeyPath
    demand: str  # follows the value's label, as in "must be a string"
    hint: str = ""
    member: str = ""  # a key of the value, if the line to show is that key's

    def sentence(self, root: str) -> str:
        label = "".join(f"[{step}]" if isinstance(step, int) else f".{clip(step, 60)}" for step in self.place)
        gap = "" if self.demand.startswith(":") else " "
        return printable(f"{root}{label}{gap}{clip(self.demand, 500)}")


class InvalidFile(FormatError):
    """Carries every fault of one file."""

    faults: Sequence[Fault] = ()


def faults_of(error: FormatError) -> Sequence[Fault]:
    alone = Fault(error.message, error.hint, line=error.line)
    return error.faults if isinstance(error, InvalidFile) else [alone]


def refuse(faults: Sequence[Fault]) -> None:
    """Raises InvalidFile if there is any fault."""
    if faults:
        only = faults[0]
        error = InvalidFile(only.message, only.hint) if len(faults) == 1 else InvalidFile(listed(faults))
        error.faults = faults
        raise error


def listed(faults: Iterable[Fault]) -> str:
    """One fault a line, each hint indented below its fault."""
    return "\n".join(fault.message + (f"\n  {fault.hint}" if fault.hint else "") for fault in faults)


def fault_at(document: Document, place: KeyPath, message: str, hint: str = "") -> Fault:
    line = document.line(place)
    return Fault(f"{document.label}:{line}: {message}", hint, line=line)


def located(document: Document, root: str, problems: Iterable[Problem]) -> list[Fault]:
    return [fault_at(document, (*p.place, p.member), p.sentence(root), p.hint) for p in problems]


def suggestion(word: Json, known: Iterable[str]) -> str:
    """A did-you-mean sentence, or nothing."""
    if not isinstance(word, str) or len(word) > 200:
        return ""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f"Did you mean `{spellings[close[0]]}`?" if close else ""


def one_of(options: Sequence[str]) -> str:
    return " or ".join(options) if len(options) < 3 else f"{', '.join(options[:-1])}, or {options[-1]}"
