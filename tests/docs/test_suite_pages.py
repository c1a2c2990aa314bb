"""The pages about suite.yml agree with the code."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

from snapshot.suite.composition import PLACEHOLDERS
from snapshot.suite.config import composition_shape, preset_names
from snapshot.suite.schemas import reference
from tests.model.bench import composition
from tests.suite.builder import config_of

DOCS = Path(__file__).parents[2] / "docs"
KEYS, REFERENCE, GUIDE, EXTENSIONS = (
    (DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("keys", "suite", "own-agent", "extensions")
)


def test_the_page_of_keys_is_current():
    assert reference.page() == KEYS, "Run `invoke fixtures`."


def test_every_key_and_placeholder_has_a_row():
    of_a_composition = KEYS.partition("\n## A composition\n")[2].partition("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (.*?) \|", of_a_composition + REFERENCE, re.MULTILINE))
    names = [*composition_shape().schema["properties"], *(f"{{{{{name}}}}}" for name in PLACEHOLDERS)]
    assert [name for name in names if f"`{name}`" not in cells] == []


@pytest.mark.parametrize("name", preset_names())
def test_each_preset_is_listed_with_its_version_and_key(name):
    preset = composition(preset=name)
    row = re.search(rf"^\| `{re.escape(name)}` \| (?:pip|npm) .*", REFERENCE, re.MULTILINE)[0]
    assert f"`{preset.install.spec}`" in row
    assert f"`{preset.upstream.key_env}`" in row


def test_every_example_is_a_valid_composition():
    blocks = re.findall(r"```yaml\n((?!- ).*?)```", REFERENCE + GUIDE + EXTENSIONS, re.DOTALL)
    remedies = re.findall(r"\| `(\w+: [^`]+)` \|", GUIDE)
    assert blocks
    assert remedies
    for text in blocks + remedies:
        value = yaml.safe_load(textwrap.dedent(text))
        found = config_of(text).values() if "version" in value else [composition(**value)]
        assert all(one.command for one in found)
