"""Why a scenario failed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Divergence:
    """The first place where a run differs from its evidence."""

    where: str  # such as `tool/result #2: data.message.content[0].text`
    expected: str | None  # None where that side has nothing
    actual: str | None


@dataclass(frozen=True)
class Failure:
    # Evidence that differs: transcript, log, header, prompt, schemas, output, workspace.
    # A run that did not finish or cannot be stored: agent, script, timeout, guard, record, write, warning,
    # internal. From `snapshot stress`: unstable.
    kind: str
    message: str
    hint: str = ""
    # Lines that start with `@@ ` (a place), `- ` (expected), `+ ` (actual) or two spaces (context).
    diff: str = ""
    divergence: Divergence | None = None
    file: str = ""  # the evidence that differs, relative to the suite root
    line: int = 0


# `snapshot accept` can take a run that failed only in these ways.
EVIDENCE_KINDS = ("transcript", "log", "header", "prompt", "schemas", "output", "workspace")
