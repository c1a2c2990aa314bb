import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from snapshot.base import yamlio
from snapshot.suite import layers, schemas
from tests.suite import samples
from tests.suite.builder import config_of

GENERATED = schemas.generated()
VALIDATORS = {name.split(".")[0]: Draft7Validator(json.loads(text)) for name, text in GENERATED.items()}


def loaded(text):
    return yamlio.parse(text, "sample").value


@pytest.mark.parametrize("name", GENERATED)
def test_committed_schemas_are_current(name):
    committed = Path(schemas.__file__).with_name(name).read_text(encoding="utf-8")
    assert committed == GENERATED[name], "Run `invoke fixtures`."
    Draft7Validator.check_schema(json.loads(committed))


def test_valid_files_pass():
    assert not list(VALIDATORS["snapshot"].iter_errors(loaded(samples.FULL_MANIFEST)))
    assert not list(VALIDATORS["suite"].iter_errors(loaded(samples.FULL_SUITE)))
    assert not list(VALIDATORS["input"].iter_errors(samples.FULL_INPUT))


@pytest.mark.parametrize("name", layers.preset_names())
def test_presets_and_what_overrides_them_pass(name):
    preset = yamlio.read(layers.PRESETS / f"{name}.yml", name).value
    for own in (preset, {"preset": name, "upstream": None}, {"preset": name, "upstream": {"keyEnv": "MINE"}}):
        suite = {"version": 1, "compositions": {"default": own}}
        assert config_of(json.dumps(suite))
        assert not list(VALIDATORS["suite"].iter_errors(suite))


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("snapshot", [loaded(samples.HEAD + line) for line, _ in samples.BAD_MANIFEST_LINES]),
        ("suite", [loaded(samples.suite_with(line)) for line, _ in samples.BAD_COMPOSITION_LINES]),
        ("input", [value for value, _ in samples.BAD_INPUTS]),
    ],
)
def test_faulty_files_fail(kind, values):
    assert [value for value in values if VALIDATORS[kind].is_valid(value)] == []
