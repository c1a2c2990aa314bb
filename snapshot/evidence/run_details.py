"""Rendering the details of a run: what no other file of evidence shows."""

import os
from itertools import islice

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject, dig, map_strings
from snapshot.base.text import repeated
from snapshot.evidence import file_changes
from snapshot.evidence.actual import Actual
from snapshot.evidence.kinds.kind import Rendering
from snapshot.evidence.requests import Logged, Requests
from snapshot.formats import context, dialogue, diff, frames, names, relations, script, sidecars
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.normalise import Normaliser
from snapshot.suite import details
from snapshot.suite.details import Details


def render(run: Rendering, actual: Actual) -> Details:
    """`actual` is all the rest of the run, since these tell what that leaves out."""
    trace, normaliser, facts = run.trace, run.normaliser, run.facts
    plain, asked, windows = normaliser.plain(native=True), run.shown, os.name == "nt"
    # Before any side call is read, since there may be none in the next run.
    dates = {
        tokens: {trait: ", ".join(sorted(seen)) for trait, seen in sorted(traits.items())}
        for tokens, traits in sorted(facts.traits.items())
        if _shows(tokens, actual)
    }
    requests = Requests(run.scenario.composition, normaliser, trace.passed, asked, _logged(run, actual))
    changed = trace.files.changed if run.scenario.manifest.workspace_final else {}
    return Details(
        details.VERSION,
        ids=_ids(run, actual),
        used_tokens=_used_tokens(trace.frames, actual.logs),
        requests=requests.of_conversation(trace.calls),
        side_calls=requests.side_calls(trace.calls),
        modes={} if windows else dict(trace.files.modes),
        backslashes=[] if windows else _backslashes(actual, normaliser),
        from_windows=windows,
        stray_files=[plain(name, "") for name in trace.files.strays],
        key_shown_in=[plain(place, "") for place in trace.key_shown_in],
        open_after_cancel=trace.open_after_cancel,
        dates=dates,
        names_after={token: sorted(leads) for token, leads in sorted(facts.leads.items())},
        git=map_strings(trace.files.git, plain),
        hooks=run.hooks,
        permissions=[
            replace(one, call=normaliser.numbered(one.call, ""))
            for one in sorted(trace.permissions, key=lambda one: one.role)
        ],
        changed_files=dict(islice(changed.items(), file_changes.LISTED)),
        script_calls=run.case.story.digest_of_calls if run.case.story else "",
        inputs=dict(run.case.inputs),
        files=_undeclared(run, actual),
        responses=0 if run.scenario.borrows or run.scenario.retained else len(actual.responses),
    )


def _undeclared(run: Rendering, actual: Actual) -> list[str]:
    """The files that a folder may well be without, as far as its manifest says."""
    scenario = run.scenario
    optional = names.WINDOWS_STDOUT, names.RESULT, names.notifications(scenario.retained)
    found = [name for name in optional if name in actual.outputs or name in run.case.hints.files]
    if not (scenario.borrows or scenario.retained):
        found += (str(names.FixtureName(role, log.version)) for role, log in enumerate(actual.logs) if role)
    return found


def _logged(run: Rendering, actual: Actual) -> Logged:
    """As the parent's first request had it, with the text behind any digest."""
    if not (actual.roles and any(one.asked for one in run.trace.calls)):
        return Logged([], [], [], [])
    parent = actual.roles[0]
    prompts = [actual.revealed(prompt).replace("{{lf}}", "\n") for prompt in parent.prompts[:1]]
    tools = map_strings(parent.schemas[:1], lambda text, _: actual.passages.get(text, text))
    typed = [part.text for part in dialogue.read(parent.log) if isinstance(part, dialogue.Prompt)]
    return Logged(prompts, tools, list(map(actual.revealed, context.passages(parent.log))), typed)


def _ids(run: Rendering, actual: Actual) -> dict[str, str]:
    related = relations.Relations(run.normaliser, actual.logs)
    for name, plain in actual.outputs.items():
        if name in (names.MCP_TOOLS, names.MCP_CALLS, names.REQUESTS):
            continue  # their ids show in the log
        if not name.endswith(".jsonl"):
            live = run.trace.result
            related.add(name, {"finalResponse": live} if name == names.RESULT else live, plain)
        elif name != names.WINDOWS_STDOUT:
            for frame, line in zip(run.trace.frames, plain, strict=True):
                related.add(diff.frame_kind(line), frame, line)
    for number, (log, role) in enumerate(zip(run.trace.logs, actual.roles, strict=True)):
        label = f"system prompt of child {number}" if number else "system prompt"
        related.add(label, "\n".join(sidecars.prompts(log)), actual.revealed("\n".join(role.prompts)))
    return related.listed()


def _shows(tokens: str, actual: Actual) -> bool:
    """False for a date that a `scrub` pattern has taken whole."""
    stored = [[role.prompts, role.schemas, role.log.events] for role in actual.roles]
    return any(tokens in text for text in jsonio.strings([stored, actual.passages]))


def _backslashes(actual: Actual, normaliser: Normaliser) -> list[str]:
    """What the model said is the script, so it cannot differ."""
    for event in (event for log in actual.logs for event in log.events):
        if event["type"] not in (*REPLIES, "assistant/chunk") and b"\\\\" in jsonio.encode(event):
            map_strings(event, normaliser.fold)
    return sorted(normaliser.backslashes)


def _used_tokens(heard: list[JsonObject], logs: list[Log]) -> str:
    """Such as `1200, more x2`. A count of the agent's own making is told only by how it moves."""
    updates = (frame for frame in heard if frames.update_kind(frame) == "usage_update")
    counts = [used for one in updates if type(used := dig(one, "params", "update", "used")) in (int, float)]
    exact = _of_provider(logs) if counts else set()
    words = [
        str(used) if used in exact else "more" if used > before else "same" if used == before else "less"
        for before, used in zip([0, *counts], counts, strict=False)
    ]
    return repeated(words)


def _of_provider(logs: list[Log]) -> set[int]:
    """The totals that agents take from a reply's usage."""
    totals = {0}
    for chunk in (chunk for log in logs for _, stream in script.replies(log) for chunk in stream):
        if chunk["type"] == "usage":
            usage = chunk["usage"]
            read, written = usage["inputTokens"], usage["outputTokens"]
            cached = usage.get("cacheReadTokens", 0) + usage.get("cacheWriteTokens", 0)
            totals |= {read, read + written, read + cached, read + cached + written}
    return totals
