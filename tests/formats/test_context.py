"""A citation of the pin's context loses nothing, whatever the text."""

from hypothesis import given
from hypothesis import strategies as st

from snapshot.formats import context
from snapshot.formats.log import Log
from tests.model.wires.fuzz import seeded

PIECES = [
    "\n",
    "\r\n",
    " ",
    ". ",
    "é",
    "\ufeff",
    "\0",
    "{{join}}\n",
    "\n{{context:1}}\n",
    "{{cr}}",
    "word " * 70,
]
TEXTS = st.lists(st.sampled_from([*PIECES, "x" * 400, "A line of some length.\n" * 9]), max_size=8).map(
    "".join
)


def injecting(*texts):
    def message(text):
        return {"source": {"kind": "plugin"}, "content": [{"type": "text", "text": text}]}

    return Log(
        {"type": "session", "version": 4}, [{"type": "user/message", "data": message(t)} for t in texts]
    )


@seeded
@given(TEXTS, TEXTS, TEXTS)
def test_what_is_cited_reads_back_the_same_from_the_stored_file(shared, pins_own, others_own):
    pinned = context.passages(injecting(shared + pins_own, shared))
    # A fixture never holds a citation of its own, since live text that looks like one is escaped.
    log = injecting((others_own + shared).replace("{{context:", "{{literal:context:"))

    stored = context.read(context.write(pinned))

    assert stored == pinned
    assert context.written_out(context.cited(log, pinned), stored) == log


def test_lines_that_a_scenario_shares_are_cited_and_its_own_are_kept():
    lines = [f"Line {n} of the rules, which are long.\n" for n in range(40)]
    pinned = context.passages(injecting("".join(lines)))

    cited = context.cited(injecting("".join([*lines[:20], "Mine.\n", *lines[21:]])), pinned)

    assert cited == injecting("{{context:1.1-20}}Mine.\n{{context:1.22-40}}")
