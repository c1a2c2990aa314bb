"""Trying other releases of an agent that is published as local wheels."""

import re
import shutil

import pytest

from snapshot.agent import registry, runtimes
from snapshot.suite.package import Install
from tests.support import wheels
from tests.support.ground import Ground
from tests.support.project import AGENT, call, known, say
from tests.support.wheels import only_from, publish

REWORDED = "Run a shell command.", "Start a shell command."
RETARGETED = 'os.symlink(arguments["target"]', 'os.symlink("z"'
RETOLD = 'return "linked"', 'return "made"'
CRASHING = "def serve(", "os._exit(3)\ndef serve("
RELEASES = {
    "1.0": [],
    "1.1": [REWORDED],
    "1.2": [REWORDED, RETARGETED],
    "1.3": [REWORDED, RETARGETED, CRASHING],
    "1.4": [REWORDED, RETARGETED],  # needs a package that does not exist
    "1.5rc1": [CRASHING],
    "1.5": [REWORDED, RETARGETED, RETOLD],
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with Ground(tmp_path_factory.mktemp("upgrade")) as ground:
        for version, edits in RELEASES.items():
            source = AGENT.read_text()
            for old, new in edits:
                assert source.count(old) == 1
                source = source.replace(old, new)
            publish(ground.folder, version, source, requires="no-such-package" * (version == "1.4"))
        ground.env |= only_from(ground.folder)
        ground.configure(install={"pip": "tiny-agent==1.0"}, command=["tiny-agent"])
        ground.add("pin", [say("Hi")])
        ground.add("link", [call("link", path="b", target="a"), say("Done")], workspace={"final": True})
        ground.run("refresh").passed()
        ground.mutate("profile:", "recording: live\nprofile:", "acp/link/snapshot.yml")
        yield ground


@pytest.fixture
def suite(published, ground):
    shutil.copytree(published.suite, ground.suite, symlinks=True, dirs_exist_ok=True)
    ground.env |= {name: value for name, value in published.env.items() if name != "TMPDIR"}
    return ground


def upgrade(suite, *arguments):
    before = suite.files()
    ran = suite.run("upgrade", *arguments)
    assert suite.files() == before
    return ran


def test_new_wording_alone_exits_with_0_and_the_last_line_takes_the_release(suite):
    ran = upgrade(suite, "--to", "1.1").passed()

    assert [(c["nature"], c["summary"]) for c in ran.report["causes"]] == [
        ("wording", 'shell\'s description: "Run" is now "Start"')
    ]
    assert "\nNo expectation was checked.\nNo finding came or went.\n\nCHANGED " in ran.output
    assert re.search(r"live recordings were made under the old words.*: acp/link$", ran.output, re.M)
    line = ran.output.splitlines()[-1]
    assert line == '  install: {pip: "tiny-agent==1.1"}'
    suite.mutate("  install:\n      pip: tiny-agent==1.0", line, "suite.yml")
    assert suite.run("replay").status == 1
    suite.run("accept", "--wording").passed()
    suite.run("replay", "--strict").passed()


def test_it_opens_with_the_expectations_and_the_findings_that_came_or_went(suite):
    source = AGENT.read_text()
    lacking = source.replace('{"type": "string"} for', '{"type": "array"} for')
    publish(suite.folder, "2.0", lacking.replace(*RETOLD))
    publish(suite.folder, "2.1", source)
    suite.env |= only_from(suite.folder)
    (suite.suite / "acp/link/expect.yml").write_text("- result: {tool: link, matches: linked}\n")
    suite.configure(install={"pip": "tiny-agent==2.1"}, command=["tiny-agent"])

    worse = upgrade(suite, "--to", "2.0").output.partition("CHANGED")[0]
    suite.configure(install={"pip": "tiny-agent==2.0"}, command=["tiny-agent"], **known("schema-array-items"))
    better = upgrade(suite, "--to", "2.1").passed().output

    assert (
        "Not every expectation holds: acp/link/expect.yml:1.\nFindings that are new: schema-array-items"
        in worse
    )
    assert "Every expectation still holds (1).\nFindings that are gone: schema-array-items" in better


def test_bisect_finds_each_first_release_and_names_those_that_it_skips(suite):
    ran = upgrade(suite, "--to", "1.5", "--bisect")

    assert ran.status == 1
    assert [cause["nature"] for cause in ran.report["causes"]] == ["behaviour", "behaviour", "wording"]
    assert re.findall(r"^First in .*", ran.output, re.M) == [
        'First in 1.2: b: "(symlink to a)" is now "(symlink to z)"',
        'First in 1.5 (or in 1.3, 1.4, which could not be tested): link\'s result: "linked" is now "made"',
    ]
    assert "Skipped 1.3: it does not start" in ran.output
    assert "Skipped 1.4: pip could not install tiny-agent==1.4" in ran.output
    assert "1.5rc1" not in ran.output


def test_the_rerun_of_a_change_works_as_printed(suite):
    command = upgrade(suite, "--to", "1.2").report["causes"][0]["commands"]

    again = suite.run_printed(command["rerun"])

    assert list(command) == ["rerun"]
    assert (again.status, again.report["causes"][0]["summary"]) == (
        1,
        'b: "(symlink to a)" is now "(symlink to z)"',
    )


def test_accept_takes_nothing_from_a_release_that_the_suite_does_not_pin(suite):
    upgrade(suite, "--to", "1.2")
    before = suite.files()

    assert (suite.run("accept").status, suite.files()) == (1, before)


def test_bisect_does_not_blame_a_release_for_what_the_pinned_one_does(suite):
    suite.mutate("tiny-agent==1.0", "tiny-agent==1.2", "suite.yml")

    ran = upgrade(suite, "--to", "1.5", "--bisect")

    assert 'Already in the pinned 1.2: b: "(symlink to a)" is now "(symlink to z)"' in ran.output


def test_a_target_that_does_not_start_fails_and_is_not_recommended(suite):
    ran = upgrade(suite, "--to", "1.3")

    assert ran.status == 1
    assert "Skipped 1.3: it does not start" in ran.output
    assert "To take it" not in ran.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--to"),
        (["--to", "1.*"], "--to must be one exact version"),
        (["--to", "1.1 --pre"], "--to must be one exact version"),
        (["--to", "9.9"], "pip could not install tiny-agent==9.9"),
        (["--to", "9.9", "--bisect"], "pip does not list version 9.9 of tiny-agent"),
        (["--to", "1.1", "--composition", "other"], "suite.yml has no composition other"),
    ],
)
def test_a_release_that_cannot_be_tried_is_a_usage_error(suite, arguments, message):
    ran = upgrade(suite, *arguments)

    assert (ran.status, message in ran.output) == (2, True), ran.output


def test_a_composition_without_an_install_has_no_other_release(project):
    project.add("pin", [say("Hi")])

    ran = upgrade(project, "--to", "1.1")

    assert (ran.status, "composition default has no `install`" in ran.output) == (2, True)


def test_releases_are_listed_for_the_python_that_the_agent_is_installed_with(tmp_path, monkeypatch):
    for version in ("1.0", "2.0"):
        wheels.publish(tmp_path, version, "", python=">=3.99")
    for name, value in wheels.only_from(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(runtimes, "_python", lambda _: ("3.99.1", "python3.99"))
    pinned = Install("pip", "tiny-agent==1.0", "3.99")

    assert registry.between(pinned, pinned.at("2.0")) == ["1.0", "2.0"]
