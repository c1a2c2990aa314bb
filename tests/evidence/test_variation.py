import pytest
from msgspec.structs import replace

from snapshot.evidence import remedies, variation
from snapshot.formats.digests import Digester
from snapshot.suite.composition import Composition
from tests.support.made import FRAMES, OTHER_TOOLS, TOOLS, event, role, run

COMPOSITION = Composition("default", ("agent",), log="dsh")
SECOND_TOOL = {**OTHER_TOOLS[0], "name": "walk"}
USAGE = {"method": "session/update", "params": {"update": {"sessionUpdate": "usage_update"}}}


def logging(*events):
    actual = run()
    actual.roles[0].log.events += events
    return actual


def digested(prompt):
    digester = Digester()
    actual = run(prompts=(digester.prose(prompt),))
    return replace(actual, passages=digester.passages)


def giving(name, value):
    return replace(run(), outputs={name: value})


def notified(took):
    return giving("notifications.expected.jsonl", [{"params": {"event": event("job/done", took=took)}}])


@pytest.mark.parametrize(
    ("runs", "nature", "settings"),
    [
        (
            [logging(event("job/done", took=n)) for n in (1, 2)],
            "value",
            {"clockFields": {"job/done": ["data.took"]}},
        ),
        ([notified(n) for n in (1, 2)], "value", {"clockFields": {"job/done": ["data.took"]}}),
        ([logging(event("job/done", jobId=n)) for n in ("j1", "j2")], "value", {"idKeys": {"jobId": "id"}}),
        (
            [digested(f"One.\n\nPort {n}.") for n in (80, 81)],
            "value",
            {"scrub": {"varying": [r"(?m)^Port ([0-9]+)\.$"]}},
        ),
        ([run(), run(frames=[USAGE, *FRAMES])], "presence", {"omitUpdates": ["usage_update"]}),
        ([giving("output.expected.json", {"exitStatus": n}) for n in (0, 1)], "value", {}),
        ([logging(event("job/done", ok=n)) for n in (True, False)], "value", {}),
        ([run(tools=([*TOOLS, SECOND_TOOL][::n],)) for n in (1, -1)], "order", {}),
        ([logging(*[event("a"), event("b")][::n]) for n in (1, -1)], "order", {}),
        ([logging(event("listing", text=n)) for n in ("a\nb", "b\na")], "order", {}),
        ([run(), logging(event("session/title"))], "presence", {}),
        ([run(), run(role(1))], "value", {}),
    ],
)
def test_a_variation_is_told_apart_and_given_a_setting_only_if_one_would_help(runs, nature, settings):
    [(spot, *values)] = variation.between(*runs, COMPOSITION.rules)
    found = remedies.find({spot: dict(enumerate(values))}, COMPOSITION)
    assert (spot.nature, remedies.settings(found[spot], COMPOSITION)) == (nature, settings)
    assert list(variation.between(runs[0], runs[0], COMPOSITION.rules)) == []
