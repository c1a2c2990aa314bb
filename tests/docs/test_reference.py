"""The generated tables of docs/reference are current and whole."""

import re

import pytest

import docgen
from benchmarks import agents
from docgen import markdown
from snapshot.cli.tasks import TASKS
from snapshot.rulebook import RULES
from snapshot.suite import config, expectations, layers, manifest, script_file, steps
from tests.support.manual import read

PAGES = docgen.generated()


@pytest.mark.parametrize("name", PAGES)
def test_each_page_is_current(name):
    assert PAGES[name] == read(f"docs/reference/{name}"), "Run `invoke fixtures`."


def test_a_stale_table_is_written_anew_and_a_lost_one_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(markdown, "REFERENCE", tmp_path)
    for name, text in PAGES.items():
        (tmp_path / name).write_text(
            re.sub(r"(?m)^\| `(--keep|scrub|edit-keeps-bom)` .*\n", "", text), "utf-8"
        )

    assert docgen.generated() == PAGES
    (tmp_path / "keys.md").write_text("# Keys\n")
    with pytest.raises(LookupError, match=r"keys\.md has no block"):
        docgen.generated()


@pytest.mark.parametrize(
    ("page", "section", "names"),
    [
        ("keys", "`suite.yml`", config.composition_shape().schema["properties"]),
        ("keys", "`snapshot.yml`", manifest.manifest_shape().schema["properties"]),
        ("keys", "`script.yml`", [*script_file.FIELDS, *steps.OPS]),
        ("keys", "`expect.yml`", expectations.FIELDS),
        ("rules", "", RULES),
        ("agents", "", layers.preset_names()),
        (
            "commands",
            "",
            [flag.name for task in TASKS for flag in task.flags if flag.help and not flag.positional],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_declared_name_is_there(page, section, names):
    text = read(f"docs/reference/{page}.md", *filter(None, [section]))

    assert [name for name in names if not re.search(rf"`{re.escape(name)}[` ]", text)] == []


def test_the_known_bugs_were_measured_on_each_presets_release_and_that_preset_knows_them():
    page = read("docs/reference/agents.md", "Known bugs")
    rows = re.findall(r"(?m)^\| ([\w.-]+) \| `([\w-]+)`.*? \| (.+?) \| \d+ \|", page)
    presets = {name: layers.preset(name).get("known", ()) for name in layers.preset_names()}

    stale = [one.spec for one in config.preset_installs().values() if f"`{one.spec}`" not in page]
    assert stale == [], "Run `nox -s bench -- --only agents`."
    assert rows
    assert set(rows) <= {(name, one["rule"], one["why"]) for name, known in presets.items() for one in known}


def test_the_benchmark_writes_its_findings_as_the_page_has_them():
    finding = {"rule": "edit-keeps-bom", "subject": "", "message": "", "scenarios": ["edit/bom-2", "other"]}

    written = agents.findings({"dsh": {"counts": {"passed": 221, "failed": 0}, "findings": [finding]}})

    assert set(written.splitlines()[:3]) <= set(PAGES["agents.md"].splitlines())
    assert "dsh 221" in written
