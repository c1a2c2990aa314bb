import re

from snapshot.cli.reference import explore_page
from snapshot.suite import config, layers
from tests.support.project import ROOT


def test_the_table_of_kinds_is_current():
    page = (ROOT / "docs/explore.md").read_text(encoding="utf-8")
    assert explore_page(page) == page, "run `invoke fixtures`"


def test_the_page_of_agents_has_each_presets_release_and_only_what_that_preset_knows():
    sections = re.split(r"(?m)^## (.+)\n", (ROOT / "docs/agents.md").read_text(encoding="utf-8"))
    found = dict(zip(sections[1::2], sections[2::2], strict=True))
    assert list(found) == list(layers.preset_names())
    for name, text in found.items():
        assert f"`{config.preset_installs()[name].spec}`" in text, "run `nox -s bench -- --only agents`"
        known = {(one["rule"], one["why"]) for one in layers.preset(name).get("known", ())}
        assert set(re.findall(r"(?m)^\| `([\w-]+)`.*? \| (.+?) \| \d+ \|", text)) <= known
