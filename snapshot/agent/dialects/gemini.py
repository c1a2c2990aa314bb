"""Gemini CLI's extensions and hooks.

It tells no client of a hook. It runs each with bash, though, and bash first reads the file that `BASH_ENV`
names. That file hands a hook, and no other command, to `tap.py`.
"""

import re
import shlex
import shutil
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator

from snapshot.agent.dialects import tap
from snapshot.agent.dialects.watch import HookWatch
from snapshot.base import files, jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.cases.trace import Trace
from snapshot.formats import hooks
from snapshot.formats.hooks import Decision, HookRun

_UNLOADED = re.compile(
    r"(?:Skipping extension in|Failed to load extension hooks|Invalid hooks configuration"
    r"|Discarding invalid hook|(?<=\[ExtensionManager\] )(?:Error loading|Invalid contextFileName)).*"
)


class GeminiWatch(HookWatch):
    def environment(self, own: dict[str, str]) -> dict[str, str]:
        theirs = {"SNAPSHOT_BASH_ENV": own["BASH_ENV"]} if "BASH_ENV" in own else {}
        # A first shell whose stdin is a socket takes itself for a remote one, and skips that file.
        return {"BASH_ENV": str(self._folder.hooks / "tap.sh"), "SHLVL": "1", **theirs}

    def write_files(self) -> None:
        folder = self._folder.guarded.hooks
        start = shlex.join([sys.executable, "-I", "-S", str(self._folder.hooks / "tap.py")])
        lines = [
            "unset BASH_ENV",
            '[ -z "${SNAPSHOT_BASH_ENV-}" ] || export BASH_ENV="$SNAPSHOT_BASH_ENV"',
            f'[ -z "${{GEMINI_PLANS_DIR-}}" ] || exec {start} "$BASH" "$BASH_EXECUTION_STRING"',
            '[ -z "${BASH_ENV-}" ] || . "$BASH_ENV"',
        ]
        files.write_whole(folder / "tap.sh", "".join(f"{line}\n" for line in lines).encode())
        shutil.copyfile(tap.__file__, folder / "tap.py")

    def unloaded(self, output: str) -> Iterator[str]:
        yield from dict.fromkeys(_UNLOADED.findall(output))

    def _journal(self) -> list[str]:
        path = self._folder.guarded.hooks / "journal.jsonl"
        return files.read_text(path).split("\n")[:-1] if path.exists() else []

    def begin(self) -> None:
        self._first = len(self._journal())
        self._prompted_at: list[int] = []

    def prompting(self) -> None:
        self._prompted_at.append(len(self._journal()))

    def runs(self, trace: Trace) -> Iterator[HookRun]:
        seen: Counter[str] = Counter()
        for number, line in list(enumerate(self._journal()))[self._first :]:
            record = jsonio.loads(line)
            event, asked = (
                str(record.get("hook_event_name")),
                (record.get("tool_name"), record.get("tool_input")),
            )
            # It gives a hook no id of the call, so equal calls are told apart by their order.
            alike = [at for at, call in enumerate(trace.dialogue.calls) if (call.name, call.fields) == asked]
            alike = [
                at for at in alike if event in hooks.GUARDS or not trace.dialogue.calls[at].has_failed
            ] or alike
            seen[key := jsonio.dumps([event, record["command"], *asked])] += 1
            calls = tuple(alike[seen[key] - 1 : seen[key]] or alike[-1:])
            turn = bisect_right(self._prompted_at, number) + (event == "SessionStart")
            yield _run(event, record, calls, 0 if calls else min(max(turn, 1), len(self._prompted_at)))


def _run(event: str, record: JsonObject, calls: tuple[int, ...], turn: int) -> HookRun:
    status, command = record.get("status"), record["command"]
    stdout, stderr = record.get("stdout", ""), record.get("stderr", "")
    fault = "timed out" if status is None else hooks.fault_of(status, stderr, command)
    # It takes an answer from either stream and with any status, and the status alone blocks nothing.
    answer = jsonio.object_in(text := stdout.strip() or stderr.strip())
    decision = Decision.BLOCK if status and text and answer is None else hooks.decided(answer, ("decision",))
    said = hooks.said(stdout, stderr)
    return HookRun(event, Decision.ERROR if fault else decision, status, turn, calls, said, command, fault)
