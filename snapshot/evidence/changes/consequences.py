"""Which changes of one scenario follow from another.

The model's replies are fixed, so a later change need not come from an earlier one. It does only where the
earlier one feeds it, or has turned the run another way.
"""

from dataclasses import dataclass, field

from snapshot.base.failure import Nature, Topic
from snapshot.evidence.changes.edits import ValueEdit
from snapshot.evidence.changes.meaning import BEFORE_ANY_CALL, Meaning
from snapshot.formats.dialogue import is_about

_OFFERS = (Topic.TOOL, Topic.DESCRIPTION)
_PHRASE = 16  # characters, from which a text is not found by chance


@dataclass(eq=False)
class Happening:
    """One change, as far as its place in the run goes."""

    meaning: Meaning
    edits: set[ValueEdit]
    tools: set[str] = field(default_factory=set)  # the model's names for those that it is about
    asked: set[str] = field(default_factory=set)  # the arguments of the calls that it is about
    step: int | None = None  # the first of those calls
    is_presence: bool = False  # whether something is new or gone as a whole
    is_a_turn: bool = False

    @property
    def is_offer(self) -> bool:
        return self.meaning.topic in _OFFERS

    def mentions(self, names: tuple[str, ...]) -> bool:
        texts = [*(side for edit in self.edits for side in edit[:2] if side), *self.asked]
        return any(is_about(text, name) for name in names for text in texts)

    def quotes(self, other: "Happening") -> bool:
        """Whether it has gained or lost a whole phrase that the other has too."""
        pairs = (
            pair for own in self.edits for edit in other.edits for pair in zip(own[:2], edit[:2], strict=True)
        )
        return any(text and part and len(part) >= _PHRASE and part.strip('"') in text for text, part in pairs)


def leads(happenings: list[Happening]) -> dict[Happening, Happening]:
    """For each that follows from others, the first of those."""
    found: dict[Happening, Happening] = {}
    earlier: list[Happening] = []
    # Many agents mark no failure. It shows in a result, if the tool has changed or the call's file is gone.
    unusable = {tool for one in happenings if one.is_offer and one.meaning.is_a_turn for tool in one.tools}
    files = tuple(one.meaning.subject for one in happenings if one.meaning.is_file and one.is_presence)
    for one in happenings:
        has_failed = one.meaning.topic is Topic.RESULT and (bool(one.tools & unusable) or one.mentions(files))
        one.is_a_turn = one.meaning.is_a_turn or has_failed
    for one in sorted(happenings, key=lambda one: _precedence(one, happenings)):
        if lead := next((other for other in earlier if _explains(other, one)), None):
            found[one] = found.get(lead, lead)
        earlier.append(one)
    return found


def _precedence(one: Happening, others: list[Happening]) -> tuple[int, int, int]:
    """What the model was offered comes first, then each call in its turn, then what the calls left."""
    means = one.meaning
    if means.entry or one.is_offer:
        return 0, 0 if means.is_source else 1 if means.entry else 2, means.topic.rank
    if means.is_source:
        steps = (o.step for o in others if o.step is not None and o.tools & one.tools and not o.is_offer)
        return 1, min(steps, default=0), means.topic.rank
    if means.topic is Topic.HOOK or one.is_a_turn:
        step = one.step if one.step is not None else 1 << 30
        return 1, step, 0 if means.topic is Topic.HOOK else len(Topic)
    return 2, means.topic.rank, means.is_vague


def _explains(first: Happening, later: Happening) -> bool:
    means, theirs = first.meaning, later.meaning
    is_same_tool = bool(first.tools & later.tools)
    if means.is_source and not theirs.is_source and is_same_tool and first.is_offer == later.is_offer:
        return means.topic is theirs.topic or means.topic is not Topic.TOOL or later.mentions(means.names)
    if means.is_source and not theirs.is_source and later.quotes(first):
        return True
    if means.names and later.mentions(means.names) and (is_same_tool or not means.parameter):
        return True
    if means.entry:
        return means.entry.kind == "agent" and bool(theirs.role)
    if first.is_offer and means.is_a_turn:
        return is_same_tool and not later.is_offer and theirs.topic.nature is Nature.BEHAVIOUR
    if first.is_a_turn and _is_after(first, later):
        return True
    if means.topic is Topic.RESULT and first.step is not None and first.step == later.step:
        return theirs.topic is Topic.RESULT or later.is_presence or later.edits <= first.edits
    if means.topic is theirs.topic is Topic.OTHER:
        return theirs.is_vague
    can_echo = means.is_source or means.topic in (Topic.HOOK, Topic.FILE, Topic.RESULT)
    is_another_kind = theirs.topic is not means.topic or means.is_source > theirs.is_source or theirs.is_vague
    return can_echo and is_another_kind and later.edits <= first.edits


def _is_after(first: Happening, later: Happening) -> bool:
    if later.meaning.topic.nature is Nature.WORDING or later.is_offer or later.step == BEFORE_ANY_CALL:
        return False
    if first.meaning.topic is Topic.STOP:
        return later.meaning.topic is Topic.OTHER
    return first.step is None or later.step is None or later.step >= first.step
