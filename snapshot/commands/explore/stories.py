"""What is varied: the built-in stories, and the scenarios of a suite."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from snapshot.base import limits, yamlio
from snapshot.base.errors import UsageError
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.shapes import listed
from snapshot.commands.explore.draft import Draft
from snapshot.commands.scaffold import conversion
from snapshot.evidence import guards
from snapshot.formats import names
from snapshot.suite import profiles, verbs, workspace
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.profiles import Profile
from snapshot.suite.scenario import Mode, Scenario, Suite
from snapshot.suite.verbs import Verb
from snapshot.suite.workspace import Seed

OPENING: list[JsonObject] = [{"prompt": "Remember the word quince."}, {"text": "I will remember that word."}]
_SETTINGS = ("platform", "permission", "answers", "environment", "workspace")
_LIST = "list.txt"
_SEED = Seed([workspace.of_bytes(_LIST, b"apples\npears\nplums\ncherries\ngrapes\nlemons\n")])


@dataclass(frozen=True)
class Story:
    name: str
    composition: Composition
    profile: Profile
    draft: Draft
    fixed: int = 0  # the leading entries, which are not varied
    is_for_content: bool = False  # another story has the same replies, so only its content is varied
    settings: JsonObject = field(default_factory=dict)  # of its manifest
    is_built_in: bool = True
    lacks: str = ""  # why it cannot be told to this agent

    @property
    def closing(self) -> list[JsonObject]:
        """One more ordinary turn, since that is where damage shows."""
        if self.profile.takes_task:
            return []
        call = [_write("after.txt", "Still here.\n")] * (Verb.WRITE in self.composition.tools)
        return [{"prompt": "Now go on."}, *call, {"text": "All is done."}]

    def manifest(self, header_class: str) -> JsonObject:
        named = {"composition": self.composition.name} if self.composition.name != "default" else {}
        return {
            "version": 1,
            "profile": self.profile.name,
            **named,
            "lenient": True,
            **({"header": {"class": header_class, "pin": True}} if self.composition.stores_all else {}),
            **self.settings,
            "workspace": {**self.settings.get("workspace", {}), "final": True},
        }


def _write(path: str, content: str) -> JsonObject:
    return {"write": {"path": path, "content": content}}


def _edit(old: str, new: str) -> JsonObject:
    return {"edit": {"path": _LIST, "old": old, "new": new}}


def built_in(composition: Composition) -> Iterator[Story]:
    profile, tools = profiles.named(composition.offered_profiles[0]), composition.tools
    opening = [] if profile.takes_task else OPENING

    def story(name: str, verb: Verb, prompt: str, *replies: Json, is_for_content: bool = False) -> Story:
        seed = _SEED if verb in (Verb.READ, Verb.EDIT) else Seed()
        draft = Draft.of([*opening, {"prompt": prompt}, *replies], seed)
        lacks = "" if verb in tools else ". ".join(verbs.lacking(verb, composition.name))
        return Story(name, composition, profile, draft, len(opening), is_for_content, lacks=lacks)

    greeting = {"reasoning": "A greeting will do.", "text": "Hello 👋, what shall we make?"}
    yield Story("text", composition, profile, Draft([{"prompt": "Say hello."}, greeting]))
    read = [{"read": _LIST}] * (Verb.READ in tools)  # some agents edit only what they have read
    note = {"reasoning": "One file will do.", **_write("notes.txt", "First line.\nSecond line.\n")}
    yield story("write", Verb.WRITE, "Write a note.", note, "The note is written.")
    yield story(
        "read",
        Verb.READ,
        "Read the list.",
        {"read": _LIST},
        "It names six fruits.",
        is_for_content=Verb.EDIT in tools,
    )
    added, joined = _edit("plums", "plums\nfigs"), _edit("apples\npears", "limes\nmelons")
    yield story("edit", Verb.EDIT, "Add figs to the list.", *read, added, "The list has figs.")
    yield story(
        "edit-top", Verb.EDIT, "Change its start.", *read, joined, "It is changed.", is_for_content=True
    )
    log = {"text": "I will add a line.", "shell": "echo ran >> runs.txt"}
    yield story("shell", Verb.SHELL, "Note this run.", log, "The run is noted.")
    several: dict[Verb, list[JsonObject]] = {
        Verb.WRITE: [_write(f"{name}.txt", f"This is file {name}.\n") for name in "abc"],
        Verb.SHELL: [{"shell": f"echo ran >> {name}.txt"} for name in "abc"],
    }
    verb = next((verb for verb in several if verb in tools), Verb.WRITE)
    yield story("parallel", verb, "Make three files.", {"calls": several[verb]}, "There are three files.")


def of_scenario(suite: Suite, scenario: Scenario) -> Story:
    """Raises UsageError for a faulty one. A recording is put into a script's words, if it can be."""
    tree, path, label = (
        Tree(suite.root),
        f"{scenario.source}/{names.SCRIPT}",
        f"{scenario.source}/{MANIFEST_FILE}",
    )
    if faults := guards.check_inputs(suite, scenario, tree, Mode.REFRESH):
        raise UsageError(f"{scenario.key} cannot be varied: {listed(faults)}")
    entries, lacks = [], "the model says nothing in it"
    if tree.exists(path):
        entries = yamlio.parse(tree.text(path, limits.CONFIG_BYTES), path).value
    else:
        try:
            entries = conversion.plain_entries(scenario, tree)
        except UsageError as error:
            lacks = f"no script can tell it, since {error.message}"
    draft, written = Draft.of(entries, Seed.read(scenario.seed)), yamlio.parse(tree.text(label), label).value
    settings = {key: written[key] for key in _SETTINGS if key in written}
    lacks = "" if draft.replies else lacks
    return Story(
        scenario.source,
        scenario.composition,
        scenario.profile,
        draft,
        settings=settings,
        is_built_in=False,
        lacks=lacks,
    )
