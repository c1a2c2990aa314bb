"""Logs that dsh's own suite wrote. `SNAPSHOT_CORPUS` names their folder."""

import os
from pathlib import Path

import pytest

from snapshot.base.errors import FormatError
from snapshot.formats import chunks, log, names, normalise, placeholders, script
from snapshot.formats.override import Override
from snapshot.model import delivery
from tests.formats.samples import NO_RULES, text_of

CORPUS = os.environ.get("SNAPSHOT_CORPUS")
FOLDERS = sorted(path.parent for path in Path(CORPUS).glob("*/*/session.jsonl")) if CORPUS else []

pytestmark = pytest.mark.skipif(not CORPUS, reason="SNAPSHOT_CORPUS is not set")
every_scenario = pytest.mark.parametrize("folder", FOLDERS, ids=[folder.name for folder in FOLDERS])


def read(folder):
    selected = names.select(os.listdir(folder))
    return [log.parse((folder / str(name)).read_text("utf-8"), str(name), name) for name in selected]


def test_the_corpus_is_there():
    assert FOLDERS


@every_scenario
def test_a_scenario_yields_its_script_or_needs_the_override_that_it_has(folder):
    logs = normalise.tokenised(read(folder), NO_RULES)
    override = folder / names.OVERRIDE
    try:
        derived, need = script.derive(logs), ""
    except FormatError as error:
        derived, need = None, error.message
    if need:
        assert need.endswith("this scenario needs a replay.override.json sidecar")
    else:
        for role, one in zip(derived.roles, logs, strict=True):
            finishes = text_of(*one.own_events).count('"chunk":{"type":"finish"')
            assert len(role.entries) == finishes + text_of(*one.own_events).count('"llmStreamCall":true')
        assert all(role.prompt for role in derived.roles[1:])
    if need or override.exists():
        parent = Override(override.read_text("utf-8"), override.name).apply(lambda: script.entries(logs[0]))
        derived = script.derive(logs, parent)
        assert derived.roles[0].entries
    for entry in (entry for role in derived.roles for entry in role.entries):
        placeholders.find(entry)
        assert chunks.blocks(delivery.plan(entry).chunks) == chunks.blocks(entry.chunks)


@every_scenario
def test_the_stored_form_reads_back_and_compares_equal(folder):
    logs = read(folder)
    written = [log.parse(text_of(*one.records), "log") for one in normalise.tokenised(logs, NO_RULES)]
    assert normalise.tokenised(written, NO_RULES) == written
    assert normalise.comparable(written, NO_RULES) == normalise.comparable(logs, NO_RULES)
