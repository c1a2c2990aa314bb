"""The examples in docs/reference/formats.md."""

import re
from pathlib import Path

from snapshot.formats import log, script
from snapshot.formats.host_facts import HostFacts
from snapshot.formats.override import Override
from snapshot.formats.places import Places, mangled
from tests.formats.samples import deltas
from tests.formats.test_facts import host

PAGE = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text("utf-8")


def fenced(language):
    return PAGE.split(f"```{language}\n")[1].partition("```")[0]


def rows(heading):
    """The quoted texts in each cell of the table with this first row."""
    lines = PAGE.split(heading)[1].partition("\n\n")[0].split("\n")[2:]
    return [[re.findall("`([^`]+)`", cell) for cell in line.split("|")[1:-1]] for line in lines]


def test_the_sample_log_gives_a_script_that_the_sample_override_patches():
    (role,) = script.derive([log.parse(fenced("jsonl"), "page")]).roles
    assert [deltas(entry.chunks) for entry in role.entries] == [["In ", "{{cwd}}."]]
    patched = Override(fenced("json"), "page").apply(lambda: role.entries)
    assert [entry.kind for entry in patched] == ["throw", "hang"]


def test_the_sample_paths_are_stored_as_shown():
    texts, expected = zip(*rows("| Text | Stored as |"), strict=True)
    assert tuple([Places.of_run({"cwd": ("/w/run",)}, {}).tokenise(text)] for (text,) in texts) == expected


def test_every_mangled_form_is_shown():
    shown = {t: text for row in rows("| Token | `/a/b c_d` as |") for t, text in zip(*row, strict=True)}
    assert shown == {f"{{{{cwd:{form}}}}}": text for form, text in mangled("/a/b c_d").items()}


def test_the_sample_dates_and_names_are_stored_as_shown():
    texts, expected = zip(*rows("| The agent writes | Stored as |"), strict=True)
    assert tuple([HostFacts(host(hostname="runner"))(text)] for (text,) in texts) == expected
