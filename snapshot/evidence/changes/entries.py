"""The skills, subagents and commands that an agent lists for its model, so that a change can name one."""

import re
from typing import NamedTuple

from snapshot.base.text import lines_of
from snapshot.evidence.changes import edits
from snapshot.formats.diff import Mismatch

_NAME = re.compile(r"\s*(?:[-*] ([\w:./-]{1,80}): |<name>([\w:./-]{1,80})</name>)")
_BODY = re.compile(r".{0,200}/skills/([\w.-]+)(?:/SKILL\.md)?\n")  # a skill's text opens with its place
_KIND = re.compile(r"(?i)skill|agent|command")
_FILE = re.compile(r"(?:^|/)(?:(skill)s/([^/]+)/SKILL\.md|(agent|command)s/(?:.*/)?([^/]+)\.(?:md|toml))$")


class Entry(NamedTuple):
    kind: str
    name: str
    presence: str = ""  # `new` or `gone`, if not only its words have changed

    def __str__(self) -> str:
        return f"The {self.kind.replace('agent', 'subagent')} {self.name}"

    @property
    def bare(self) -> str:
        """Without its plugin's name, which only some agents give it."""
        return self.name.rpartition(":")[2]


def name_in(line: str) -> str:
    return (found[1] or found[2]) if (found := _NAME.match(line)) else ""


def of_file(path: str) -> Entry | None:
    return Entry(*filter(None, found.groups())) if (found := _FILE.search(path)) else None


def of(place: Mismatch) -> Entry | None:
    """If the lines that changed are those of one entry, or of one skill's text."""
    if not (both := edits.texts(place)):
        return None
    if body := _BODY.match(both[1]) if both[0].partition("\n")[0] == both[1].partition("\n")[0] else None:
        return Entry("skill", body[1])
    changed = list(edits.changed_lines(*(side.rstrip("\n") + "\n" for side in both)))
    old, new = (
        {name_in(line) for pair in changed for line in lines_of(pair[side])} - {""} for side in (0, 1)
    )
    if len(old | new) != 1 or len(changed) != 1:
        return None
    [name] = old | new
    lines = lines_of(both[0] if old else both[1])
    above = lines[: next(n for n, line in enumerate(lines) if name_in(line) == name)]
    heading = next((line for line in reversed(above) if line.strip() and _is_heading(line)), "")
    if not (kind := _KIND.search(heading)):
        return None
    return Entry(kind[0].lower(), name, "" if old and new else "new" if new else "gone")


def _is_heading(line: str) -> bool:
    """An entry may run over several lines."""
    return not name_in(line) and (line.rstrip().endswith(":") or line.lstrip().startswith(("#", "<")))
