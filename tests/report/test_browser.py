import time
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.failure import Differences, Failure, FailureKind, Finding, Standing, Where
from snapshot.evidence.file_changes import WorkspaceChange
from snapshot.report import page
from snapshot.results.result import Cell, Status
from snapshot.transcript import CANONICAL_SESSION_JSONL
from tests.report import chromium, runs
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
    write_requests,
)

ENTER, ESCAPE, TAB = "\ue007", "\ue00c", "\ue004"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium.start(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self.folder = folder

    def open(self, *results, at=""):
        self.show(report(*results, folder=self.folder), at)

    def show(self, found, at=""):
        path = self.folder / "report.html"
        path.write_bytes(page.render(found, self.folder).encode())
        self.browser.get(path.as_uri() + at)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def until(self, script, expected):
        deadline = time.monotonic() + 30
        while (found := self.run(f"return {script}")) != expected:
            assert time.monotonic() < deadline, f"{script} is {found!r}"

    def focused(self):
        return self.run("return document.activeElement.closest('summary')?.querySelector('.key').textContent")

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


@pytest.fixture
def phone(view):
    screen = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    view.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    yield view
    view.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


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
    assert view.texts("#s1 .failure td")[1:] == ["context", "context", "a red car", "a blue car"]
    assert view.texts("#s1 h3") == ["Workspace changes", "Agent's stderr", "Time"]
    assert view.texts("#s1 .command code")[1] == f"snapshot accept --cause {red.changes[0].id} --only sdk/car"
    view.one("[name=profile] option:nth-child(2)").click()
    assert (view.texts(".key"), view.texts("#none")) == ([], ["No scenario matches."])
    view.one(".cause .links a").click()
    assert view.texts("#s0[open] del") == ["old"]


def test_a_scenario_links_its_requests_and_shows_its_run_folder(view):
    path = write_requests(view.folder, "acp/北 #")
    view.open(passed("acp/北 #", run_folders=[str(view.folder)]), passed("acp/b"))
    view.expand(0)
    view.expand(1)
    assert view.texts("h3") == ["Requests to the model", "Run folders"]
    assert view.texts("#s0 section pre") == [str(path), str(view.folder)]
    assert view.one(".requests a").get_property("href") == path.as_uri()


def test_the_keyboard_is_enough(view):
    view.open(passed("acp/one"), passed("acp/two", warnings=["slow"]))
    view.press("j", "j", ENTER)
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
    assert view.texts(".plan pre") == ["- Find the format string (in progress)"]
    assert (view.texts(".error pre"), view.texts(".other")) == (["rate limit reached"], [])
    closed, torn = view.texts(".note .title")
    assert (closed, torn[:17]) == ("The host closed the session.", "1 unreadable line")


def test_the_reference_conversation(view):
    source = reference_transcript().read_bytes().decode()
    write_events(view.folder, "acp/a", source)
    view.open(passed("acp/a"))
    view.expand(0)
    assert view.texts(".role") == ["user", "thought", "assistant", "tool", "tool", "note", "turn end"]
    assert view.texts(".assistant pre") == [jsonio.loads(source.split("\n")[4])["text"].strip()]


def test_two_thousand_scenarios_draw_only_what_is_open(view):
    view.open(*(failed(f"acp/s{n:04}", change(ordinal=n)) for n in range(2000)))
    assert view.texts(".cause .aside") == ["2000 scenarios"]
    assert view.browser.execute_script("return document.querySelectorAll('.body').length") == 1
    view.one("[name=text]").send_keys("s1999")
    assert view.texts(".key") == ["acp/s1999"]


def test_children_turns_and_results(view):
    runs.write_family(view.folder, HOSTILE)
    view.open(passed(runs.KEY), at="#acp/a")
    replies = ["Both are running.", "The metal is tin.", "The fruit is a pear."]
    assert view.texts("section > .conversation .assistant pre") == replies
    assert view.texts("section > .conversation .end .title") == ["completed"] * 3
    assert (view.texts(".user pre")[0], view.texts(".result")) == ("Ask two helpers.\n(image)", ["started"])
    first, second = view.texts(".child > summary")
    assert (first[:27], second, set(first) & set(CONTROLS)) == (
        "child 1: </script><img src=",
        "child 2",
        set(),
    )
    assert view.texts(".child pre") == ["Name one fruit.", "Pear.", "Name one metal.", "Tin."]


def test_a_cut_result_names_the_command_that_prints_it(view):
    runs.write_run(view.folder, runs.reported("c", "x" * 5000))
    view.open(passed(runs.KEY), at="#acp/a")
    assert "1001 more characters. To read all of it: snapshot show .snapshot" in view.texts(".tool .rest")[0]


def test_an_address_opens_its_scenario_and_follows_the_reader(view):
    view.open(*(passed(f"acp/s{n}") for n in range(120)), passed("acp/北 ?#%"), at="#acp/s90")
    assert (view.texts(".scenario[open] .key"), view.focused()) == (["acp/s90"], "acp/s90")
    view.until("Math.abs(document.getElementById('s90').getBoundingClientRect().top) < innerHeight / 2", True)
    view.run("location.hash = '#acp/s3'")
    view.one("#s3[open]")
    assert view.focused() == "acp/s3"
    view.expand(120)
    odd = "#acp/%E5%8C%97%20%3F%23%25"
    view.until("location.hash", odd)
    assert view.one("#s120 .body a").get_dom_attribute("href") == odd
    view.browser.refresh()
    assert view.texts(".scenario[open] .key") == ["acp/北 ?#%"]
    view.press(ENTER)
    view.until("location.hash", "")


def test_an_address_that_names_nothing_here(view):
    view.open(passed("acp/a"), at="#<b>gone%?status=failed&profile=web")
    assert view.texts("#unknown")[0].startswith("This report has no scenario ")
    assert view.texts(".key") == ["acp/a"]
    view.run("location.hash = '#acp/a'")
    view.one("#s0[open]")
    assert view.texts("#unknown") == []


def test_each_platform_of_a_merged_report_has_its_own_link(view):
    merged = report(passed("acp/a"), passed("acp/a"))
    merged.scenarios[0].group, merged.scenarios[1].group = "linux", "windows"
    view.show(merged, "#acp/a [windows]")
    assert view.focused() == "acp/a [windows]"
    view.run("location.hash = '#acp/a'")
    view.one("#s0[open]")


def test_filters_outlast_a_link_and_a_reload_and_set_the_counts(view):
    view.open(failed("acp/red"), failed("sdk/red"), failed("sdk/tan"), passed("sdk/red2"), passed("acp/red2"))
    view.one("[name=profile] [value=sdk]").click()
    assert view.texts(".choices .quiet") == ["1", "2"]
    view.one("[value=failed]").click()
    view.one("[name=text]").send_keys("red")
    view.one(".links a[href='#sdk/red']").click()
    view.until("location.hash", "#sdk/red?status=failed&profile=sdk&text=red")
    view.browser.refresh()
    assert (view.texts(".key"), view.texts(".scenario[open] .key")) == (["sdk/red"], ["sdk/red"])
    assert view.texts(".choices .quiet") == ["1", "1"]
    view.one(".links a[href='#acp/red']").click()
    assert (len(view.texts(".key")), view.run("return location.hash")) == (5, "#acp/red")
    view.browser.back()
    view.until("document.getElementById('shown').textContent", "1 of 5")


def test_the_text_filter_leaves_durations_and_counts_alone(view):
    view.open(passed("acp/a", duration_ms=777, warnings=["slow"]), passed("acp/777"), skipped("acp/c"))
    for text, keys in (("777", ["acp/777"]), ("warning", []), ("pwsh", ["acp/c"])):
        view.one("[name=text]").clear()
        view.one("[name=text]").send_keys(text)
        assert view.texts(".key") == keys


def test_a_closed_row_counts_its_failures_and_names_their_causes(view):
    errors = [Failure(FailureKind.AGENT, f"error {n}") for n in range(8)]
    found = report(failed("acp/a", errors[1]), failed("acp/b", *errors), passed("acp/c"))
    for cause in found.causes:
        cause.summary = f"title of {cause.failure.message}"
    view.show(found)
    assert view.texts(".scenario .tag") == ["1 failure", "8 failures"]
    titles = [f"title of error {n}" for n in (1, 0, 2, 3, 4, 5)]  # in the order of the report's causes
    assert view.texts("#s1 .name span") == [*titles, "and 2 more causes"]


def test_the_keys_go_on_from_a_link_and_from_the_filter(view):
    view.open(failed("acp/a"), failed("acp/b"), failed("acp/bb"))
    view.one(".links a[href='#acp/b']").send_keys(ENTER)
    view.press("j")
    assert view.focused() == "acp/bb"
    assert view.run("return getComputedStyle(document.activeElement).outlineStyle") == "solid"
    view.one("#s1 .message").click()
    view.press("k")
    assert view.focused() == "acp/a"
    view.press("/", "acp/b", ESCAPE)
    assert (view.focused(), view.texts(".key")) == ("acp/b", ["acp/b", "acp/bb"])


def test_copied_goes_back_to_copy(view):
    view.open(failed("acp/a"))
    # Whether a headless browser has a clipboard depends on the host.
    view.run("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
    view.run("const later = setTimeout; window.setTimeout = (action) => later(action);")
    view.run("""const button = document.querySelector('button');
        window.labels = [];
        new MutationObserver(() => labels.push(button.textContent)).observe(button, { childList: true });""")
    view.one("button").click()
    view.until("labels", ["Copied", "Copy"])
    assert view.run("return copied") == view.texts(".command code")[0]


def test_nothing_is_cut_off_on_a_phone(phone):
    runs.write_family(phone.folder, "label" * 20)
    message = "session {{session:1}}: the system prompt differs from " + "its/pin" * 12
    edited = [WorkspaceChange("folder/" * 20, "changed", Differences())]
    results = (
        failed(runs.KEY, change(actual=message, message=message), workspace_changes=edited),
        failed("acp/" + "long" * 20),
    )
    phone.open(*results, at="#acp/a")
    script = """return [...document.querySelectorAll('body *')].filter((node) => node.checkVisibility())
        .filter((node) => node.getBoundingClientRect().right > innerWidth
            || (node.clientWidth && node.scrollWidth > node.clientWidth + 1))
        .map((node) => `${node.tagName}.${node.className}`)"""
    assert (phone.run("return innerWidth"), phone.run(script)) == (360, [])
    for title in (".cause .name", "#s0 .name"):
        assert phone.one(title).is_displayed()
        assert phone.one(title).size["width"] > 250
        assert phone.one(title).size["height"] > 40


def test_whatever_can_be_pressed_has_room_for_a_finger(phone):
    rows = difference(Where("x"), None, "\n".join(map(str, range(99))))
    phone.open(failed("acp/a", change(more=[rows])), failed("acp/b"), at="#acp/a")
    script = """return [...document.querySelectorAll('a, button, summary, select, input')]
        .filter((node) => node.checkVisibility()).map((node) => node.getBoundingClientRect().height)"""
    heights = phone.run(script)
    assert (len(heights) > 12, min(heights) >= 44) == (True, True)


def test_with_300_scenarios_a_command_is_a_few_keys_away_and_every_link_can_be_had(view):
    view.open(*(failed(f"acp/s{n}") for n in range(300)))
    view.press(TAB, TAB)
    assert view.run("return document.activeElement.textContent") == "Copy"
    view.press(TAB, TAB)
    assert view.run("return document.activeElement.textContent") == "In 300 scenarios"
    view.press(ENTER)
    links = view.one(".cause .links")
    assert len(view.texts(".cause .links a")) == 300
    assert links.get_property("scrollHeight") == links.get_property("clientHeight")


def test_every_row_of_a_change_and_all_that_follows_from_it_can_be_read(view):
    lead = change(more=[difference(Where("x"), "Always " * 900, "\n".join(f"row {n}" for n in range(700)))])
    following = [change(actual=f"after {n}") for n in range(9)]
    following = [
        replace(f, changes=(replace(f.changes[0], follows=lead.changes[0].gist),)) for f in following
    ]
    view.open(failed("acp/a", lead, *following))
    assert (len(view.texts(".cause")), "row 699" in view.texts(".cause .new")) == (1, False)

    view.one(".cause .diff button").send_keys(ENTER)
    view.one(".cause .following summary").click()
    view.one(".cause .following .folded")

    assert {"row 699", *(f"after {n}" for n in range(9))} <= {*view.texts(".cause .new")}
    assert "Always " * 900 in view.texts(".cause .old")


def test_a_cause_is_found_by_its_id(view):
    found = report(failed("acp/a"), failed("acp/b", change(actual="else")))
    view.show(found, f"#{found.causes[1].id}")
    assert view.run("return document.activeElement.querySelector('code').textContent") == found.causes[1].id
    view.one("[name=text]").send_keys(found.causes[1].id)
    assert (view.texts(".key"), view.texts("#unknown")) == (["acp/b"], [])


def test_the_page_says_when_it_was_made_why_a_scenario_is_cached_and_each_hint_once(view):
    before = datetime.now(UTC).replace(microsecond=0)
    twice = (change(actual=word, hint="Run `snapshot <b>`.") for word in ("one", "two"))
    view.open(failed("acp/a", *twice), passed("acp/b", status=Status.CACHED))
    view.expand(0)
    view.expand(1)
    assert (
        before <= datetime.fromisoformat(view.one("time").get_dom_attribute("datetime")) <= datetime.now(UTC)
    )
    assert (view.texts("#s0 .hint"), view.texts("#s0 .hint code")) == (
        ["Run snapshot <b>."],
        ["snapshot <b>"],
    )
    assert "It did not run, since it has passed before" in view.texts("#s1 .body")[0]


def test_closing_a_scenario_gives_the_address_back_to_the_one_that_is_still_open(view):
    view.open(passed("acp/a"), passed("acp/b"), at="#acp/a")
    view.expand(1)
    view.until("location.hash", "#acp/b")
    view.one("#s1 > summary").click()
    view.until("location.hash", "#acp/a")


def test_the_grid_has_each_variant_by_its_outcome_and_leads_to_it(view):
    known = [Finding("edit-keeps-bom", "", "It is gone.", "", "", Standing.KNOWN)]
    view.open(
        passed("edit/bom-2", cell=Cell("edit", "content", "bom", 9), findings=known),
        passed("edit/400-1", cell=Cell("edit", "provider", "400", 1)),
        failed("edit/400-2", cell=Cell("edit", "provider", "400", 1)),
        passed("<b>/400-1", cell=Cell("<b>", "provider", "400", 1), status=Status.SKIPPED),
    )
    assert view.texts("#grid tr") == ["edit<b>", "provider 400✓✗·", "content bom!"]
    view.one("#grid a.failed").click()
    assert view.focused() == "edit/400-2"
