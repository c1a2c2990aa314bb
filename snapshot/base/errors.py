"""The errors a user can cause. Each is shown as a message and a hint, never as a traceback."""

from msgspec import Struct


class SnapshotError(Exception):
    """`message` says what is wrong and where; `hint` says how to fix it. `line` is 0 if unknown."""

    def __init__(self, message: str, hint: str = "", line: int = 0) -> None:
        super().__init__(message, hint)
        self.line = line
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message


class UsageError(SnapshotError):
    """Nothing can run: the command line, `suite.yml`, a manifest or the scenario table is wrong."""


class FormatError(SnapshotError):
    """A file or a message breaks its format."""


class AgentError(SnapshotError):
    """The agent did not do what the scenario needs."""


class ScriptError(SnapshotError):
    """The agent's model calls and the recorded ones do not match."""


class RecordError(SnapshotError):
    """A recording cannot be trusted, so it is not stored."""


class ServerError(SnapshotError):
    """An MCP server failed, or a stub was not used as declared."""


class PluginError(SnapshotError):
    """A plugin did not load."""


class OutputError(AgentError):
    """What the agent wrote to stdout is at fault, so no other cause need be looked for."""


class RequestError(AgentError):
    """The agent's request to the model cannot be read."""


class CrashError(AgentError):
    """The agent's process ended when it should not have, or with a bad status."""


class OutOfTimeError(AgentError):
    """The scenario's time limit has passed, or it is plain that it would."""


class Fault(Struct, frozen=True):
    """One finding of a check that needs no run."""

    message: str
    hint: str = ""
    key: str = ""  # the scenario at fault; empty when it is the suite as a whole
    file: str = ""  # relative to the suite root, with `/`
    line: int = 0


def os_problem(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)


def of_disk(error: OSError) -> UsageError:
    return UsageError(os_problem(error), "Check free space and permissions there.")
