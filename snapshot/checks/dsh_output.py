"""What a headless dsh prints follows from its log."""

from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import JsonObject, dig
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.formats import chunks, diff, excerpt
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.messages import last_reply

_HINT = "dsh must print the last reply on stdout and its reasoning on stderr, and exit 0 only on success."


def failures(case: Case, trace: Trace) -> list[Failure]:
    scenario = case.scenario
    if not (
        scenario.profile.takes_task and scenario.composition.keeps_own_log and trace.logs and trace.result
    ):
        return []
    expected = expected_output(trace.logs[0], rejected_task=scenario.manifest.task is not None)
    places = list(diff.leaves(expected, {**trace.result, "stderr": trace.stderr}))
    message = "headless output does not follow from the session log"
    return excerpt.failures(FailureKind.AGENT, message, places, hint=_HINT)


def expected_output(log: Log, rejected_task: bool) -> JsonObject:
    reason = dig(log.data("turn/end"), -1, "reason")
    stderr = "".join(f"dsh: reasoning:\n{t}" + ("" if t.endswith("\n") else "\n") for t in _reasoning(log))
    if dig(reason, "kind") == "error":
        stderr += f"dsh: {dig(reason, 'error', 'code')}: {dig(reason, 'error', 'message')}\n"
    succeeded = dig(reason, "kind") == "completed" or (reason is None and rejected_task)
    return {"stdout": last_reply(log.events) + "\n", "exitStatus": int(not succeeded), "stderr": stderr}


def _reasoning(log: Log) -> list[str]:
    """Each unbroken run of reasoning."""
    runs = [""]
    for event in log.events:
        for chunk in chunks.unpack(event["data"].get("stream", [])) if event["type"] in REPLIES else ():
            block = chunk.get("blockType") or dig(chunk, "block", "type")
            if chunk["type"] == "reasoning-delta":
                runs[-1] += chunk["text"]
            elif chunk["type"] != "usage" and block != "reasoning":
                runs.append("")
        runs.append("")
    return [text for text in runs if text]
