"""`junit.xml`: one test suite per profile, one case per scenario."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from snapshot.base.errors import Fault
from snapshot.base.text import clip, printable
from snapshot.report import causes, texts
from snapshot.report.model import Cause, Report, RunStatus, Verdict
from snapshot.results.result import Status

_TEXT_WIDTH = 50_000  # CI systems refuse or cut very large reports


def render(report: Report) -> bytes:
    root = Element("testsuites", name=f"snapshot {report.mode}")
    suites: dict[str, Element] = {}
    for verdict in report.scenarios:
        profile = verdict.profile or "scenarios"
        if profile not in suites:
            suites[profile] = _add(root, "testsuite", name=profile)
        _scenario(suites[profile], verdict)
    # A CI system sees only cases, so whatever else fails the run must be one too.
    faults = report.faults + [Fault("the run was interrupted")] * (report.status is RunStatus.INTERRUPTED)
    if faults:
        suite = _add(root, "testsuite", name="suite")
        for fault in faults:
            text = texts.fault_text(report, fault)
            case = _add(suite, "testcase", classname="suite", name=clip(text, 200), time="0")
            _add(case, "failure", f"{text}\n{fault.hint}", type="guard", message=fault.message)
    for element in (root, *root):
        _count(element)
    indent(root)
    data: bytes = tostring(root, "utf-8", xml_declaration=True)
    return data + b"\n"


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {k: printable(clip(v, _TEXT_WIDTH)) for k, v in attributes.items()})
    element.text = printable(text) or None
    return element


def _scenario(suite: Element, verdict: Verdict) -> None:
    seconds = f"{verdict.duration_ms / 1000:.3f}"
    case = _add(suite, "testcase", classname=suite.attrib["name"], name=verdict.label, time=seconds)
    if verdict.failures:
        # Many readers show only one <failure> a case.
        own = causes.of([verdict])
        _add(case, "failure", _account(verdict, own), type=own[0].kind, message=own[0].summary)
    elif verdict.status is Status.SKIPPED:
        _add(case, "skipped", message=verdict.skip_reason)
    if verdict.warnings:
        _add(case, "system-out", "\n".join(f"warning: {warning}" for warning in verdict.warnings))
    if verdict.failures and verdict.stderr:
        _add(case, "system-err", verdict.stderr[-_TEXT_WIDTH:])


def _account(verdict: Verdict, own: list[Cause]) -> str:
    parts = [texts.cause_text(cause, verdict, _TEXT_WIDTH) for cause in own]
    commands = [f"{name}: {command}" for name, command in verdict.commands.items()]
    return "\n\n".join([*parts, "\n".join(commands)])


def _count(element: Element) -> None:
    for name, tag in (
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        element.set(name, str(sum(1 for _ in element.iter(tag))))
    element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")
