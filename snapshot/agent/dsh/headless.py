"""A headless dsh: the model that it is started with, and what it prints, which follows from its log."""

from collections.abc import Iterator
from contextlib import suppress

from snapshot.agent.drivers import turns
from snapshot.agent.drivers.context import DriverContext
from snapshot.agent.dsh import plugins
from snapshot.agent.process import AgentProcess
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.failure import FailureKind
from snapshot.base.jsonio import JsonObject, dig
from snapshot.evidence import diff, excerpt
from snapshot.formats import chunks, names, sidecars
from snapshot.formats.log import REPLIES, Log, parse
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree


def model_patch(context: DriverContext) -> JsonObject:
    """No flag names the model. A class has one header, so under a scripted pin all take the default."""
    scenario, tree = context.scenario, Tree(context.scenario.root)
    if scenario.composition.own_model or tree.exists(f"{scenario.pin.key}/{names.SCRIPT}"):
        return plugins.rows(context)
    for one in _routed(context, tree):
        config = sidecars.first_config(one)
        if all((route := {key: dig(config, key) for key in ("provider", "model")}).values()):
            return plugins.rows(context) | plugins.default_model(route)
    return plugins.rows(context)


def _routed(context: DriverContext, tree: Tree) -> Iterator[Log]:
    """The logs that may name the model. A retained fixture's may be long gone."""
    pin = context.scenario.pin
    with suppress(FormatError):  # the guards report it
        if tree.exists(writer := f"{context.scenario.key}/{names.writer(0)}"):
            yield parse(tree.text(writer), writer)
        yield from filter(None, [context.fixture])
        yield fixtures.read_pinning_log(tree, pin)


def check_output(context: DriverContext, process: AgentProcess) -> None:
    logs, printed = context.logs(), {**context.result, "stderr": process.peek_stderr()}
    if not logs:
        raise AgentError(f"the agent exited with status {printed['exitStatus']} and left no session log")
    expected = expected_output(logs[0], rejected_task=context.scenario.manifest.task is not None)
    places = list(diff.leaves(expected, printed))
    hint = "dsh must print the last reply on stdout and its reasoning on stderr, and exit 0 only on success."
    context.failures += excerpt.failures(
        FailureKind.AGENT, "headless output does not follow from the session log", places, hint=hint
    )


def expected_output(log: Log, rejected_task: bool) -> JsonObject:
    reason = dig(log.data("turn/end"), -1, "reason")
    stderr = "".join(f"dsh: reasoning:\n{t}" + ("" if t.endswith("\n") else "\n") for t in _reasoning(log))
    if dig(reason, "kind") == "error":
        stderr += f"dsh: {dig(reason, 'error', 'code')}: {dig(reason, 'error', 'message')}\n"
    succeeded = dig(reason, "kind") == "completed" or (reason is None and rejected_task)
    return {"stdout": turns.last_reply(log.events) + "\n", "exitStatus": int(not succeeded), "stderr": stderr}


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
