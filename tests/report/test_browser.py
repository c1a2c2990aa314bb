import time

import pytest

from snapshot.base import jsonio
from snapshot.evidence.failure import Differences, Where
from snapshot.evidence.workspace import WorkspaceChange
from snapshot.report import page
from snapshot.transcript import CANONICAL_SESSION_JSONL
from tests.report import chromium
from tests.report.samples import (
    CONTROLS,
    HOSTILE,
    change,
    difference,
    failed,
    hostile,
    passed,
    reference_transcript,
    report,
    skipped,
    write_events,
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium.start(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self.folder = folder

    def open(self, *results):
        path = self.folder / "report.html"
        path.write_bytes(page.render(report(*results, folder=self.folder)).encode())
        self.browser.get(path.as_uri())

    def one(self, selector):
        """Waits, since details are drawn on an event that follows the click."""
        deadline = time.monotonic() + 30
        while not (found := self.browser.find_elements("css selector", selector)):
            assert time.monotonic() < deadline, f"nothing matches {selector}"
        return found[0]

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((node) => node.checkVisibility()).map((node) => node.textContent)"""
        return self.browser.execute_script(script, selector)

    def expand(self, index):
        self.one(f"#s{index} > summary").click()
        self.one(f"#s{index} > .body")

    def press(self, *keys):
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)


@pytest.fixture
def view(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []  # script errors, and loads that the page's policy refused


def test_filter_a_failing_report_and_expand_a_diff(view):
    edited = [
        WorkspaceChange(
            "note.txt", "changed", Differences((difference(Where("note.txt"), "before", "after"),))
        )
    ]
    details = {"workspace_changes": edited, "stderr": "careful", "timings": {"launch": 900, "drive": 300}}
    red = failed("sdk/car", change("a red car", "a blue car"), **details)
    view.open(passed("acp/fine"), failed("acp/words"), red, skipped("sdk/pwsh"))
    assert view.texts(".key") == ["acp/words", "sdk/car", "sdk/pwsh", "acp/fine"]
    view.one("[value=failed]").click()
    assert view.texts(".key") == ["acp/words", "sdk/car"]
    view.one("[name=text]").send_keys("BLUE car")
    assert (view.texts(".key"), view.texts("#shown")) == (["sdk/car"], ["1 of 4"])
    view.expand(1)
    assert (view.texts("#s1 del"), view.texts("#s1 ins")) == (["red"], ["blue"])
    view.one("#s1 .failure .fold summary").click()
    assert view.texts("#s1 .fold td")[1:] == ["context", "context", "a red car", "a blue car"]
    assert view.texts("#s1 h3") == ["Workspace changes", "Agent's stderr", "Time"]
    assert view.texts("#s1 .command code")[1] == "snapshot accept --only sdk/car"
    view.one("[name=profile] option:nth-child(2)").click()
    assert (view.texts(".key"), view.texts("#none")) == ([], ["No scenario matches."])
    view.one(".cause .links a").click()
    assert view.texts("#s0[open] del") == ["old"]


def test_the_keyboard_is_enough(view):
    view.open(passed("acp/one"), passed("acp/two", warnings=["slow"]))
    view.press("j", "j", "\ue007")  # Enter
    assert view.one("#s1 .body pre").text == "slow"
    view.press("k", "/", "one")
    assert view.texts(".key") == ["acp/one"]


def test_markup_and_controls_stay_text(view):
    call = {"kind": "tool-call", "toolCallId": "c", "toolName": HOSTILE, "arguments": {HOSTILE: HOSTILE}}
    records = [{"kind": "text-delta", "text": HOSTILE}, {"kind": HOSTILE}, call]
    write_events(view.folder, "acp/hostile", jsonio.lines(records).decode())
    view.open(hostile())
    view.expand(0)
    assert view.browser.execute_script("return document.querySelectorAll('img, b, script').length") == 2
    assert view.browser.title == "snapshot replay: 0 passed, 1 failed, 0 skipped"
    for selector in (".cause .name", "#s0 .message", "#s0 .new", "li.assistant", "li.other", "li.tool"):
        assert '</script><img src=x onerror="document.title=1"><b>' in view.texts(selector)[0]
    assert not set(view.texts("main")[0]) & set(CONTROLS)


def test_the_canonical_conversation_with_a_torn_line(view):
    write_events(view.folder, "acp/a", CANONICAL_SESSION_JSONL + '{"seq":')
    view.open(passed("acp/a"))
    view.expand(0)
    assert view.texts(".assistant pre")[0] == "Let me look at how prices are formatted."
    assert view.texts(".tool .title")[:2] == ["edit (200 ms)", "shell (failed, 350 ms)"]
    assert view.texts(".other .title")[:3] == ["plan", "error", "notice"]
    assert "text: The host closed the session." in view.texts(".other pre")
    assert view.texts(".other .title")[3].startswith("1 unreadable line")


def test_the_reference_conversation(view):
    source = reference_transcript().read_bytes().decode()
    write_events(view.folder, "acp/a", source)
    view.open(passed("acp/a"))
    view.expand(0)
    assert view.texts(".role") == ["user", "thought", "assistant", "tool", "tool", "other", "turn end"]
    assert view.texts(".assistant pre") == [jsonio.loads(source.split("\n")[4])["text"].strip()]


def test_two_thousand_scenarios_draw_only_what_is_open(view):
    view.open(*(failed(f"acp/s{n:04}", change(ordinal=n)) for n in range(2000)))
    assert view.texts(".cause .aside") == ["2000 scenarios"]
    assert view.browser.execute_script("return document.querySelectorAll('.body').length") == 1
    view.one("[name=text]").send_keys("s1999")
    assert view.texts(".key") == ["acp/s1999"]
