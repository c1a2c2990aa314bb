import json
from urllib.parse import quote

import pytest

from snapshot.base import secrets
from snapshot.evidence import leaks
from snapshot.suite.workspace import WorkspaceEntry
from tests.support.recording.studio import KEY

BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
# Put together here, so that no scanner takes this file for a leak.
SHAPES = {
    "an API key (sk-...)": f"sk-proj-{BODY}",
    "a Google API key": f"AIza{BODY[:35]}",
    "an AWS access key": f"AKIA{BODY[:16].upper()}",
    "a GitHub token": f"ghp_{BODY}",
    "a Slack token": f"xoxb-{BODY}",
    "a GitLab token": f"glpat-{BODY}",
    "an npm token": f"npm_{BODY}",
    "a Stripe key": f"sk_live_{BODY}",
    "a Hugging Face token": f"hf_{BODY}",
    "a JSON web token": f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    "a private key": f"{'-' * 5}BEGIN OPENSSH PRIVATE KEY-----\n{BODY}\n",
}


def found(value, key=KEY):
    return secrets.find([("here", value)], key).removesuffix(", in here")


@pytest.mark.parametrize(("name", "secret"), [*SHAPES.items(), ("the live key", KEY)])
def test_a_secret_is_found_however_it_is_held(name, secret):
    assert found({"text": f"It is {secret}."}) == name
    assert found({"arguments": json.dumps({"content": f"first line\n{secret}"})}) == name
    assert found({secret: 1}) == name
    for cut in range(1, len(secret)):
        deltas = [{"type": "delta", "text": part} for part in (secret[:cut], secret[cut:])]
        assert found(deltas) == name
    shown = secrets.redact(f"It is {secret}", KEY)
    assert shown in ("It is [secret]", "It is [live key]")


@pytest.mark.parametrize(
    "text",
    [
        "x7Kq2mZp9RvT4wLc8NbY3hJd6",
        "0b9f4c1e-52d7-4a38-9c60-7e1f2a3b4c5d",
        f"task-{BODY}",
        f"gAAAAAB{BODY}-sk-{BODY}==",  # a signature in URL-safe base64
        "sk-this-is-only-a-long-class-name",
        KEY[:10],
    ],
)
def test_what_only_looks_random_is_let_through(text):
    assert found(text) == ""


@pytest.mark.parametrize("spelled", [KEY[5:21], quote(KEY, safe=""), KEY.replace("/", "\\/")])
def test_a_clipped_or_escaped_key_is_found_and_redacted(spelled):
    assert found(spelled) == "the live key"
    assert secrets.redact(f"<{spelled}> and <{spelled}>", KEY) == "<[live key]> and <[live key]>"


@pytest.mark.parametrize("key", ["", "x", "local"])
def test_a_stand_in_for_a_key_is_not_searched_for(key):
    assert found("a local text", key) == ""
    assert secrets.redact("a local text", key) == "a local text"


def test_a_file_that_is_named_after_the_key_is_reported_without_it():
    entries = [WorkspaceEntry(f"keys/{KEY}", "text", "")]

    assert (
        secrets.find(leaks.in_workspace(entries), KEY)
        == "the live key, in the workspace file keys/[live key]"
    )


def test_a_watch_sees_the_key_before_half_of_it_has_passed():
    watch = secrets.Watch(KEY)

    seen = [watch.sees({"type": "delta", "delta": {"text": letter}}) for letter in KEY]

    assert seen.index(True) == 15
