"""Our shapes give the verdict of the protocol's own schema, on values that try each of its places."""

import json
import shutil

import pytest
from jsonschema_rs import Draft202012Validator  # `jsonschema` takes ten seconds over these values

from snapshot.agent import install
from snapshot.checks.acp import shapes
from snapshot.suite.package import Install

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="the schema is installed with npm")

SDK = Install("npm", "@agentclientprotocol/sdk@2.12.1")
OURS = {**shapes.REQUESTS, **shapes.NOTIFICATIONS, **shapes.RESULTS}
JUNK = [None, -1, 1.5, "junk", [], {}]
PLAIN = {"string": "text", "integer": 1, "number": 0.5, "boolean": True, "null": None}


@pytest.fixture(scope="module")
def definitions():
    install.ensure(SDK, print)
    path = install.location(SDK) / "node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"
    return json.loads(path.read_bytes())["$defs"]


def sent_by_agents(definitions):
    """The name of each method's definition. `x-side` is the side that handles the method."""
    return {
        one["x-method"]: name
        for name, one in definitions.items()
        if "x-method" in one and (one["x-side"] == "agent") == name.endswith("Response")
    }


def joined(base, more):
    return {**base, **more} if isinstance(base, dict) and isinstance(more, dict) else more


def values(schema, definitions):
    """The first is the least that fits. Each other one differs from some such value in one place."""
    if "$ref" in schema:
        return values(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    parts = [own_values(schema, definitions)] if {"type", "const", "properties"} & schema.keys() else []
    parts += [values(part, definitions) for part in schema.get("allOf", ())]
    if branches := schema.get("anyOf", schema.get("oneOf")):
        parts.append([value for branch in branches for value in values(branch, definitions)])
    found = []
    for index, part in enumerate(parts):
        for value in part:
            rest = None
            for other in parts[:index] + parts[index + 1 :]:
                rest = joined(rest, other[0])
            found.append(joined(rest, value))
    return found or [{}]


def own_values(schema, definitions):
    if "const" in schema:
        return [schema["const"]]
    kind = schema.get("type", "object")
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "array":
        return [[], *([one] for one in values(schema["items"], definitions) + JUNK)]
    if kind != "object":
        return [PLAIN[kind]]
    fields = {name: values(field, definitions) for name, field in schema.get("properties", {}).items()}
    if isinstance(schema.get("additionalProperties"), dict):
        fields["any"] = values(schema["additionalProperties"], definitions)
    least = {name: fields[name][0] for name in schema.get("required", ())}
    lacking = [{key: least[key] for key in least if key != name} for name in least]
    return [least, *lacking, *({**least, name: one} for name in fields for one in fields[name] + JUNK)]


def test_we_know_the_same_methods(definitions):
    official = sent_by_agents(definitions)
    assert official.keys() == OURS.keys()
    assert {m for m, name in official.items() if name.endswith("Response")} == shapes.RESULTS.keys()
    assert {m for m, name in official.items() if name.endswith("Request")} == shapes.REQUESTS.keys()


@pytest.mark.parametrize("method", OURS)
def test_a_shape_agrees_with_the_schema(definitions, method):
    schema = {"$ref": f"#/$defs/{sent_by_agents(definitions)[method]}"}
    official = Draft202012Validator({**schema, "$defs": definitions})
    tried = {json.dumps(one, sort_keys=True): one for one in values(schema, definitions) + JUNK}
    theirs = {text: official.is_valid(one) for text, one in tried.items()}
    ours = {text: not list(OURS[method].check(one, ())) for text, one in tried.items()}

    assert set(theirs.values()) == {True, False}
    assert {text: theirs[text] for text in tried if ours[text] != theirs[text]} == {}
