"""Holding a run to every rule, and deciding which of its breaches fail it."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from snapshot.base.failure import Failure, FailureKind, Finding, Standing
from snapshot.base.jsonio import dumps
from snapshot.base.text import clip, printable
from snapshot.cases.case import Case
from snapshot.cases.trace import HttpCall, Trace
from snapshot.checks import acp, edits, mcp, outcomes, prompts, provider, recovery, turns
from snapshot.rulebook.provider import NO_LONE_SURROGATE
from snapshot.rulebook.rule import Basis, Breach, Maker
from snapshot.rulebook.work import TURN_CHARACTERS_WHOLE
from snapshot.suite.composition import Composition

_SUBJECT_WIDTH = 200
_PLAIN = re.compile(r"(?i)(?!(?:null|true|false|yes|no|on|off)$)[a-z][\w/. -]*\w")  # needs no quotes in YAML
# Whom an agent with no `upstream` is taken to call.
_MAKERS = {
    "chat": Maker.OPENAI,
    "responses": Maker.OPENAI,
    "messages": Maker.ANTHROPIC,
    "gemini": Maker.GOOGLE,
}


class Judged(NamedTuple):
    findings: list[Finding]
    failures: list[Failure]  # one for each finding that fails
    accepted: list[str]  # the labels of what a live provider has let through


def judge(case: Case, trace: Trace) -> Judged:
    judged, composition = Judged([], [], list(case.hints.accepted)), case.scenario.composition
    seen = set()
    for breach in _breaches(case, trace):
        rule, call = breach.rule, None if breach.call is None else trace.calls[breach.call]
        subject = _shown(clip(breach.subject, _SUBJECT_WIDTH), trace)
        basis = rule.basis(call.wire if call else "")
        standing, why = _standing(breach, subject, basis, _MAKERS[call.wire] if call else None, composition)
        finding = Finding(
            rule.id, subject, _shown(breach.detail, trace), rule.harm, basis.source, standing, why
        )
        if _is_said_otherwise(finding, judged, case):
            continue
        if call and _was_accepted(call, case) and finding.label not in judged.accepted:
            judged.accepted.append(finding.label)
        if (finding.label, standing) not in seen and finding.label not in judged.accepted:
            seen.add((finding.label, standing))
            judged.findings.append(finding)
            judged.failures.extend([_failure(finding, breach.line, case)] * (standing is Standing.FAILS))
    return judged


def _breaches(case: Case, trace: Trace) -> Iterator[Breach]:
    histories, prompted = list(outcomes.histories(trace)), prompts.turns(case, trace)
    yield from provider.breaches(trace)
    yield from edits.breaches(trace, histories)
    yield from mcp.breaches(trace)
    yield from acp.breaches(trace)
    # Late, since a faulty frame may be their cause.
    yield from turns.breaches(case, trace, histories, prompted)
    if case.scenario.manifest.lenient:
        yield from recovery.breaches(case, trace, histories, prompted)


def _is_said_otherwise(finding: Finding, judged: Judged, case: Case) -> bool:
    """A cut character breaks two rules. The provider's speaks, unless it is a note or ours is known."""
    if finding.rule == TURN_CHARACTERS_WHOLE.id:
        return any(
            one.rule == NO_LONE_SURROGATE.id and one.standing is not Standing.NOTE for one in judged.findings
        )
    is_known = any(one.rule == TURN_CHARACTERS_WHOLE.id for one in case.scenario.composition.known)
    return (
        (finding.rule, finding.subject) == (NO_LONE_SURROGATE.id, "tool")
        and case.scenario.manifest.lenient
        and is_known
    )


def _was_accepted(call: HttpCall, case: Case) -> bool:
    """By a live provider. A side call that a rule answers never reaches one."""
    is_ruled = any(
        rule.name == call.side_call and not rule.replay for rule in case.scenario.composition.side_calls
    )
    is_recorded = case.script is None or (case.hints.is_unjudged_recording and not call.is_unlike_recorded)
    return is_recorded and not is_ruled and 0 < call.response.status < 400


def _shown(text: str, trace: Trace) -> str:
    return printable(trace.places.tokenise(text)).replace("\n", "\\n")


def _standing(
    breach: Breach, subject: str, basis: Basis, usual: Maker | None, composition: Composition
) -> tuple[Standing, str]:
    if known := next((one for one in composition.tolerated if one.covers(breach.rule.id, subject)), None):
        return Standing.KNOWN, known.why
    if breach.is_doubtful or basis.is_doubtful:
        return Standing.NOTE, "it is in doubt whether the rule holds here"
    if basis.makers and usual and _maker(composition, usual) not in basis.makers:
        makers = " and ".join(maker.label for maker in basis.makers)
        return Standing.NOTE, f"the rule is known only of {makers}, and the agent's upstream is another's"
    return Standing.FAILS, ""


def _maker(composition: Composition, usual: Maker) -> Maker | None:
    """Whom the agent calls in earnest. None for a provider of which no rule knows."""
    if composition.upstream is None:
        return usual
    found = next(
        (one for one in Maker if one.serves(urlsplit(composition.upstream.url).hostname or "")), None
    )
    # `snapshot init` names OpenAI before it knows the agent's wire, and OpenAI serves no other maker's.
    return usual if found is Maker.OPENAI else found


def _failure(finding: Finding, line: int, case: Case) -> Failure:
    is_plain = _PLAIN.fullmatch(finding.subject)
    subject = f" subject: {finding.subject if is_plain else dumps(finding.subject)}," * bool(finding.subject)
    hint = (
        f"Mend the agent or its extension. To tolerate this until then, add it to the composition "
        f"{case.scenario.composition.name} in suite.yml:\n"
        f"  known:\n    - {{rule: {finding.rule},{subject} why: Not mended yet.}}"
    )
    message = f"{finding.label}: {finding.message}\n{finding.harm}\nSource: {finding.source}"
    file = case.story.file if case.story and line else ""
    return Failure(FailureKind.FINDING, message, hint, file=file, line=line, subject=finding.label)
