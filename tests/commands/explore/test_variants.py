import pytest

from snapshot.base import yamlio
from snapshot.commands.explore import kinds, shrinking, stories, trials, variants
from snapshot.commands.explore.draft import Draft
from snapshot.planning.options import Options
from snapshot.suite import discover, script_file
from snapshot.suite.config import parse_config
from snapshot.suite.scenario import Mode
from snapshot.suite.workspace import Seed
from tests.support.project import ROOT


def of_preset(name, seed=0):
    text = f"version: 1\ncompositions: {{default: {{preset: {name}}}}}"
    composition = parse_config(yamlio.parse(text, "suite.yml"))["default"]
    return [one for story in stories.built_in(composition) for one in variants.of(story, seed)]


@pytest.mark.parametrize("preset", ["dsh", "codex"])  # by a function's arguments, and by a patch
def test_every_kind_applies_somewhere_and_gives_a_valid_script_that_ends_in_an_ordinary_turn(preset):
    found = of_preset(preset)
    assert {one.kind for one in found} == set(kinds.names()) - set(kinds.Family)
    assert len({one.key for one in found}) == len(found)
    assert [one.key for one in found if not trials.is_valid(one.story, one.draft)] == []
    assert all(one.draft.script.endswith("- All is done.\n") for one in found)


def test_a_headless_agent_gets_one_prompt_and_no_step():
    found = of_preset("pi")
    assert {one.family for one in found} == {"", "provider", "model", "content"}
    assert {one.draft.script.count("- prompt:") for one in found} == {1}


def test_the_seed_fixes_where_the_cuts_fall():
    first, again, other = ({one.key: one.draft.script for one in of_preset("pi", seed)} for seed in (0, 0, 1))
    assert first == again != other
    assert first.keys() == other.keys()


def test_wherever_a_long_output_is_cut_one_file_has_half_an_emoji_there():
    draft = next(one.draft for one in of_preset("pi") if one.key == "read/long-output-1-line")
    units = [draft.file(name).decode().encode("utf-16-be")[::2] for name in ("even.txt", "odd.txt")]
    assert all(0xD8 in (units[0][n - 1], units[1][n - 1]) for n in range(1, 100_000, 997))
    assert all(0xDE in (units[0][-n], units[1][-n]) for n in range(2, 100_000, 997))


def test_a_recording_is_varied_in_a_scripts_words():
    suite = discover.load_suite(ROOT / "scenarios")
    key = next(key for key, one in suite.scenarios.items() if one.manifest.recording == "live")
    found = variants.select(suite, Options(Mode.EXPLORE, only=(key,), kind=("provider",)))
    assert f"{key}/500-1" in [one.key.partition("@")[0] for one in found]
    assert all(trials.is_valid(one.story, one.draft) for one in found)


def shrunk(entries, shows):
    shrinker = shrinking.shrink(Draft.of(entries, Seed()), lambda _: True)
    try:
        candidate = next(shrinker)
        while True:
            candidate = shrinker.send(shows(candidate))
    except StopIteration as end:
        return end.value


def test_shrinking_drops_turns_replies_calls_and_words_that_do_not_matter():
    calls = [{"read": "a"}, {"read": "b"}, {"read": "c"}]
    turns = [one for n in range(40) for one in ({"prompt": f"Turn {n}"}, "Yes.")]
    entries = [
        *turns,
        {"prompt": "Go"},
        {"shell": "ls"},
        {"text": "So.", "calls": calls},
        "Done.",
        *turns[:2],
    ]

    def reads_b(draft):
        return any(call.get("read") == "b" for one in draft.entries for call in script_file.calls_of(one))

    assert shrunk(entries, reads_b).script == "- prompt: Go\n- read: b\n- Done.\n"


def test_shrinking_never_leaves_a_kill_without_its_load():
    entries = [{"prompt": "A"}, "a", {"step": "kill"}, {"step": "loadSession"}, {"prompt": "B"}, "b"]
    assert "loadSession" in shrunk(entries, lambda draft: "kill" in draft.script).script
