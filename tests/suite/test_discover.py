import os
import subprocess
import sys
from pathlib import Path

import pytest

from snapshot.base.errors import UsageError
from snapshot.suite.discover import load_suite
from snapshot.suite.scenario import Pin
from tests.suite.builder import Builder


@pytest.fixture
def suite(tmp_path):
    return Builder(tmp_path / "scenarios")


def test_finds_nested_scenarios_and_skips_what_is_not_the_suite(suite, tmp_path, monkeypatch):
    for key in ("acp/plain/inner", "top", "acp/plain/workspace/x", "acp/plain/workspace.expected", ".git/x"):
        suite.add(key)
    suite.add("acp/plain~")
    monkeypatch.chdir(tmp_path)
    loaded = load_suite(Path("scenarios"))
    assert list(loaded.scenarios) == ["acp/pin", "acp/plain", "acp/plain/inner", "top"]
    assert (loaded.root, loaded.orphans) == (Path.cwd() / "scenarios", ())


def test_follows_no_folder_link(suite):
    suite.link("acp/loop", "..")
    assert list(suite.load().scenarios) == ["acp/pin", "acp/plain"]


def test_a_manifest_cannot_link_out_of_the_suite(suite, tmp_path):
    (tmp_path / "other.yml").write_text("version: 1\nprofile: acp\n")
    suite.link("acp/linked/snapshot.yml", tmp_path / "other.yml")
    assert "snapshot.yml: a link that leads outside the suite" in suite.refusal()


def test_an_unreadable_folder_is_not_passed_over(suite, monkeypatch):
    # File modes would not stop root, or anyone on Windows.
    def scandir(path, real=os.scandir):
        if path.name == "plain":
            raise PermissionError(13, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert "plain: cannot be read: Permission denied" in suite.refusal()


@pytest.mark.parametrize(
    ("folder", "message", "hint"),
    [
        ("absent", "absent: no such suite folder", "snapshot init"),
        (".", "suite.yml: no such file", "snapshot init"),
        ("scenarios/acp/pin", "suite.yml: no such file", "The suite seems to be scenarios"),
    ],
)
def test_no_suite(suite, tmp_path, monkeypatch, folder, message, hint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message) as caught:
        load_suite(Path(folder))
    assert hint in caught.value.hint


def test_one_error_covers_every_file_by_the_path_a_user_opens(suite, tmp_path, monkeypatch):
    suite.write({"suite.yml": "version: 1\n", "acp/pin/snapshot.yml": "profile: acp\nprofile: sdk\n"})
    suite.add("acp/b", platform="mac")
    suite.add("acp/c", header={"class": "default", "changes": 0})
    monkeypatch.chdir(tmp_path)
    lines = [line.replace(os.sep, "/") for line in suite.refusal().splitlines() if not line.startswith(" ")]
    # The pin's manifest is unreadable, so its class is not also said to have no pin.
    assert lines == [
        "scenarios/suite.yml:1: suite.compositions must be a mapping",
        "scenarios/acp/b/snapshot.yml:3: manifest.platform must be posix or pwsh",
        'scenarios/acp/pin/snapshot.yml:2: invalid YAML: duplicate key "profile"',
        "scenarios/acp/c/snapshot.yml:5: c.expectedHeaderChanges is only valid on a header-pinning scenario",
    ]


@pytest.mark.parametrize(
    ("key", "manifest", "message"),
    [
        ("more/plain", {}, 'duplicate scenario name "plain"'),
        *(
            (
                "acp/x",
                {"header": {"class": "default", field: value}},
                f"x.{label} is only valid on a header-pinning scenario",
            )
            for field, value, label in (
                ("systemPromptSource", "pin", "systemPromptSource"),
                ("toolSchemasSource", "pin", "toolSchemasSource"),
                ("changes", 0, "expectedHeaderChanges"),
                ("promptChanges", 0, "expectedPromptChanges"),
            )
        ),
        (
            "acp/x",
            {"header": {"class": "default", "pin": True}},
            'header class "default" pinned by both pin and x',
        ),
        (
            "acp/x",
            {"header": {"class": "b"}},
            'no scenario pins the request-header content of class "b" (needed by x)',
        ),
        ("acp/x", {"composition": "native"}, 'content of class "default" (needed by x)'),
        (
            "acp/x",
            {"composition": "nativ", "header": {"class": "a", "pin": True}},
            "x: unknown composition nativ",
        ),
        ("acp/x", {"workspace": {"setup": "new"}}, "x: unknown workspace setup new"),
        (
            "sdk/x",
            {"profile": "sdk"},
            "x: profile sdk needs the agent's own log, but default has `log: wire`",
        ),
    ],
)
def test_table_checks(suite, key, manifest, message):
    suite.add(key, **manifest)
    found, hint = suite.refusal().splitlines()
    assert found.endswith(message)
    assert hint.startswith("  ")


@pytest.mark.parametrize(
    ("field", "label", "count", "count_label"),
    [
        ("systemPromptSource", "system-prompt snapshot", "promptChanges", "expectedPromptChanges"),
        ("toolSchemasSource", "tool-schema snapshot", "changes", "expectedHeaderChanges"),
    ],
)
def test_shared_sources(suite, field, label, count, count_label):
    suite.pin("acp/shares", header={"class": "shares", field: "pin"})
    for key, header in {
        "acp/a": {field: "nobody"},
        "acp/b": {field: "plain"},
        "acp/c": {field: "shares"},
        "acp/d": {field: "pin", count: 1},
        "acp/e": {field: "e"},
        "more/f": {field: "pin"},
    }.items():
        suite.pin(key, header={"class": key[-1], **header})
    assert [line.split(": ", 1)[1] for line in suite.refusal().splitlines()[::2]] == [
        f'a names unknown {label} source "nobody"',
        f'b names non-pinning {label} source "plain"',
        f'c names {label} source "shares", which does not own its sidecar',
        f"d and pin declare different {count_label} counts for shared {label}",
        f'e names {label} source "e", which does not own its sidecar',
        f'f names unknown {label} source "pin"',
    ]


def test_resolves_pins_and_fixture_owners(suite):
    suite.pin(
        "web/pin",
        header={"systemPromptSource": "acp/pin", "changes": 2},
        profile="web",
        composition="native",
        session={"source": "../../acp/plain/session.jsonl"},
    )
    for name, source in {"chained": "../pin/session.jsonl", "outside": "../../../x/session.jsonl"}.items():
        suite.add(f"web/{name}", profile="web", composition="native", session={"source": source})
    scenarios = suite.load().scenarios
    assert scenarios["acp/plain"].pin == Pin("acp/pin", "acp/pin", "acp/pin", "acp/pin")
    assert scenarios["web/chained"].pin == Pin("web/pin", "acp/pin", "web/pin", "acp/plain", changes=2)
    owners = [scenarios[f"web/{name}"].fixture_owner for name in ("pin", "chained", "outside")]
    assert owners == ["acp/plain", "web/chained", "web/outside"]


def test_loading_imports_no_heavy_library():
    code = "import sys, snapshot.suite.guards; print({'jsonschema', 'regex', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
