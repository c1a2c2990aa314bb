import pytest

from snapshot.suite.manifest import Attachment, Manifest
from tests.suite.builder import faults, manifest_of, messages
from tests.suite.samples import BAD_MANIFEST_LINES, FULL_MANIFEST, HEAD, ID, SUBTLE_MANIFEST_LINES


def test_smallest():
    assert manifest_of(HEAD) == Manifest(profile="acp")


def test_every_field():
    assert manifest_of(FULL_MANIFEST) == Manifest(
        profile="sdk",
        scenario="no",
        composition="mine",
        recording="live",
        header_class="on",
        pin=True,
        changes=1,
        prompt_changes=0,
        system_prompt_source="other",
        tool_schemas_source="acp/other",
        child_system_prompts=(2, 1),
        override=True,
        platform="posix",
        permission="read-only",
        environment={"DAY": "2026-01-01", "N_1": "1"},
        workspace_final=True,
        workspace_parent="outside-temp",
        workspace_setup="old-files",
        task="Do it",
        attachments=(Attachment(ID, "image/png", "YWJj"),),
        retained_version=0,
    )


def test_wrapped_base64_is_joined():
    entry = f"  - id: {ID}\n    mediaType: a/b\n    data: |\n      YW\n      Jj\n"
    assert manifest_of(f"{HEAD}input:\n  attachments:\n{entry}").attachments[0].data == "YWJj"


@pytest.mark.parametrize(("line", "message"), BAD_MANIFEST_LINES + SUBTLE_MANIFEST_LINES)
def test_field_rules(line, message):
    number = 3 + line.count("\n")
    assert messages(faults(manifest_of, HEAD + line)) == [f"snapshot.yml:{number}: manifest{message}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: manifest must be a mapping"),
        ("- version: 1", "1: manifest must be a mapping"),
        ("profile: acp", "1: manifest.version must equal 1"),
        ("profile: acp\nversion: true", "2: manifest.version must equal 1"),
        ("profile: acp\nversion: '1'", "2: manifest.version must equal 1"),
        ("version: 1", "1: manifest.profile must be headless, sdk, acp, or web"),
        ("version: 1\nprofile: sdk-minimal", "2: manifest.profile must be headless, sdk, acp, or web"),
        (HEAD + 'scenario: "a\\n"', "3: manifest.scenario must be a lower-kebab-case name"),
    ],
)
def test_whole_file_rules(text, message):
    assert messages(faults(manifest_of, text)) == [f"snapshot.yml:{message}"]


def test_every_fault_comes_in_checking_order_with_its_line():
    text = "header:\n  class: A\n  pin: false\n  promptchanges: 1\nversion: 2\nprofil: acp\n"
    found = faults(manifest_of, text)
    assert [(fault.line, fault.message.split()[1]) for fault in found] == [
        (6, "manifest"),
        (5, "manifest.version"),
        (1, "manifest.profile"),
        (4, "manifest.header"),
        (3, "manifest.header.pin"),
        (2, "manifest.header.class"),
    ]
    assert found[0].hint == "Did you mean `profile`?"
    assert found[2].hint.startswith("Add `profile`.")
    assert found[3].hint == "Did you mean `promptChanges`?"


def test_control_characters_in_a_key_are_spelled_out():
    assert faults(manifest_of, HEAD + '"\\e[2J": 1')[0].message.endswith("unknown field(s): \\x1b[2J")


def test_the_hint_for_a_bad_environment_shows_the_form_to_write():
    [fault] = faults(manifest_of, HEAD + "environment: {FLAG: 1}")
    assert fault.hint == 'Write each as NAME: "value", with quotes around numbers and booleans.'
