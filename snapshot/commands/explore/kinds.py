"""The table of variants. Each row is applied at every reply of every story where it can be."""

from enum import StrEnum, auto
from typing import NamedTuple

from snapshot.commands.explore import content, mishaps
from snapshot.commands.explore.content import of_file
from snapshot.commands.explore.mishaps import Vary, answer, first, killed, status
from snapshot.suite.script_file import NO_ANSWER
from snapshot.suite.steps import PENDING
from snapshot.suite.verbs import Verb

PLAIN = "plain"  # the story as it is


class Family(StrEnum):
    PROVIDER = auto()
    MODEL = auto()
    USER = auto()
    PROCESS = auto()
    CONTENT = auto()

    @property
    def needs_steps(self) -> bool:
        return self in (Family.USER, Family.PROCESS)


class Kind(NamedTuple):
    name: str
    about: str
    vary: Vary


_LIMITED = status(429, "Too many requests.", headers={"retry-after": 1})

KINDS: dict[Family, tuple[Kind, ...]] = {
    Family.PROVIDER: (
        Kind("400", "It refuses the request, however often that is sent.", mishaps.refusal),
        Kind("429", "It asks for a pause of a second.", first(_LIMITED)),
        Kind("500", "It fails once.", first(status(500, "The server had an error."))),
        Kind("overflow", "It says that the context is full.", mishaps.overflow),
        Kind("dropped", "The connection is lost, at once or inside a text.", mishaps.dropped),
        Kind("cut-text", "The stream ends in the middle of a text.", mishaps.cut_text),
        Kind("cut-arguments", "The stream ends, or is lost, inside a call.", mishaps.cut_arguments),
        Kind("token-limit", "The reply reaches its limit inside a call.", mishaps.token_limit),
    ),
    Family.MODEL: (
        Kind("empty", "It says nothing.", first({"text": ""})),
        Kind("blank", "It says two line ends, alone or before a call.", mishaps.blank),
        Kind("reasoning-alone", "It thinks, and says nothing.", first({"reasoning": "I wonder."})),
        Kind("unknown-tool", "It calls a tool that does not exist.", mishaps.unknown_tool),
        Kind("bad-arguments", "Its arguments are not JSON, or are missing.", mishaps.bad_arguments),
    ),
    Family.USER: (
        Kind("cancel-text", "A cancel comes while a text streams.", mishaps.cancel_text),
        Kind("cancel-arguments", "A cancel comes while a call streams.", mishaps.cancel_arguments),
        Kind("cancel-permission", "A cancel comes while the agent asks for permission.", answer(PENDING)),
        Kind("cancel-command", "A cancel comes while a command runs.", mishaps.cancel_command),
        Kind("cancel-parallel", "The same, with more calls in the reply.", mishaps.cancel_parallel),
        Kind("allow-always", "A call is allowed for good.", answer("allow_always")),
        Kind(
            "reject-once",
            "A call is rejected, and the model makes it again.",
            mishaps.rejection("reject_once"),
        ),
        Kind("reject-always", "The same, but it is rejected for good.", mishaps.rejection("reject_always")),
        Kind("dismissed", "The request for permission is closed with no choice.", answer(NO_ANSWER)),
    ),
    Family.PROCESS: (
        Kind("kill-idle", "The agent is killed after a turn.", killed(mishaps.after_the_turn)),
        Kind("kill-text", "It is killed while a text streams.", killed(mishaps.cancel_text)),
        Kind("kill-permission", "It is killed while it asks for permission.", killed(answer(PENDING))),
        Kind("kill-command", "It is killed while a command runs.", killed(mishaps.cancel_command)),
    ),
    Family.CONTENT: (
        Kind("crlf", "An edited file has CRLF.", of_file(Verb.EDIT, content.crlf)),
        Kind("mixed-line-ends", "It has both kinds of line end.", of_file(Verb.EDIT, content.mixed)),
        Kind("bom", "It has a byte-order mark.", of_file(Verb.EDIT, content.with_bom)),
        Kind("latin-1", "Another line of it is in Latin-1.", of_file(Verb.EDIT, content.with_latin_1)),
        Kind("no-final-newline", "Its last line has no end.", of_file(Verb.EDIT, content.unended)),
        Kind("executable", "It can be run.", content.executable),
        Kind("special-characters", "New text has `$&` and backslashes.", content.special_characters),
        Kind("trailing-spaces", "A new line begins with a tab, and ends in spaces.", content.trailing_spaces),
        Kind("spaces-in-name", "A file's name has spaces and an accent.", content.spaces_in_name),
        Kind("empty-file", "A file that is read is empty.", of_file(Verb.READ, lambda _: b"")),
        Kind("missing-file", "A file that is read is not there.", of_file(Verb.READ, lambda _: None)),
        Kind("long-output", "A file, or what a command prints, is 240 kB of emoji.", content.long_output),
    ),
}


def names() -> list[str]:
    """What --kind takes."""
    return [PLAIN, *Family, *(kind.name for kinds in KINDS.values() for kind in kinds)]
