"""The responses of a recording. They are what a run is given and not what it does, so nothing is compared.

They are stored with each run all the same, since they are tied to its logs and share their tokens.
"""

from msgspec.structs import replace

from snapshot.cases.trace import GivenResponse
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes.grouping import FileMismatch
from snapshot.evidence.kinds.kind import Files, Kind, Part, Rendering, Writing
from snapshot.formats import names, response_tokens, responses, script
from snapshot.formats.log import Log
from snapshot.formats.names import FixtureName
from snapshot.formats.responses import Purpose, Queue, Response
from snapshot.suite import details, fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import Folder
from snapshot.suite.scenario import Mode, Scenario


def _parses(folder: Folder) -> None:
    if folder.scenario.borrows and names.RESPONSES in folder.names:
        path = folder.path(names.RESPONSES)
        folder.report(f"{path} is not read, since the scenario borrows its fixture", "Delete it.", path)
    folder.responses  # noqa: B018


def _none_is_lost(folder: Folder) -> None:
    """Unlike other evidence, they cannot be written again without the provider."""
    if folder.mode in (Mode.RECORD, Mode.ACCEPT) or folder.manifest.recording != "live":
        return
    path, stored = folder.path(names.RESPONSES), details.usable(folder.tree, folder.key).responses
    if (found := len(folder.responses)) < stored and all(one.file != path for one in folder.faults):
        problem = (
            f"has {found} of its {stored} responses" if names.RESPONSES in folder.names else "is missing"
        )
        hint = "Restore it, or record again. To do without it, mark the scenario `recording: authored`."
        folder.report(f"{path} {problem}", hint, path)


def _as_written(folder: Folder) -> None:
    """Otherwise the fixture that people review could say one thing, and the agent be told another."""
    path = f"{folder.scenario.fixture_owner}/{names.RESPONSES}"
    for one in (one for one in folder.responses if one.is_edited):
        hint = "Restore it, or run `snapshot refresh` to make the fixture agree with it."
        folder.report(f"{path}:{one.line}: this response has been edited", hint, path, one.line)


def rendered(run: Rendering, logs: list[Log]) -> list[Response]:
    if not any(one.response for one in run.trace.responses):
        return []
    table = run.normaliser.identities.table
    tokenise = response_tokens.Tokeniser(run.normaliser, logs)
    roles = {log.id: role for role, log in enumerate(run.trace.logs)}

    def stored(given: GivenResponse, role: int) -> Response | None:
        if given.response is None:
            return None
        if given.shown is not None:
            return replace(tokenise(given.response, given.shown), role=role)
        numbers = ((token, table.get(value, token)) for token, value in given.ids.items())
        return replace(response_tokens.renumbered(given.response, numbers), role=role)

    queues: dict[Queue, list[Response | None]] = {}
    for given in run.trace.responses:
        role = roles.get(given.session, 0) if given.purpose is Purpose.REPLY else 0
        queues.setdefault(Queue(given.purpose, role), []).append(stored(given, role))
    logged = script.logged(logs)
    return [
        one for queue, answers in queues.items() for one in responses.tied(answers, logged.get(queue, []))
    ]


class RecordedResponses(Kind[None]):
    input_guards = (_parses, _none_is_lost)
    audits = (_as_written,)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> None:
        return None

    def compare(self, scenario: Scenario, expected: None, actual: Actual) -> list[FileMismatch]:
        return []

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        return _file(scenario, actual.responses, writing.tree, writing.mode is Mode.RECORD)

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        """Each response goes with the log of its role."""
        logs = (f"{scenario.key}/{FixtureName(role, log.version)}" for role, log in enumerate(actual.logs))
        roles = {role for role, path in enumerate(logs) if path in part.files}
        if not roles:
            return {}
        old = [one.response for one in fixtures.read_responses(writing.tree, scenario)]
        kept = [one for one in old if one.role not in roles] + [
            o for o in actual.responses if o.role in roles
        ]
        return _file(scenario, kept, writing.tree)


def _order(one: Response) -> tuple[int, int, str]:
    """Calls on no wire may come in any order. Only among those to one path does it count."""
    return list(Purpose).index(one.purpose), one.role, one.request * (one.purpose is Purpose.OTHER)


def _file(scenario: Scenario, kept: list[Response], tree: Tree, is_new: bool = False) -> Files:
    """A new recording has the file even if it made no call."""
    path = f"{scenario.key}/{names.RESPONSES}"
    if scenario.borrows or scenario.retained or not (kept or is_new or tree.exists(path)):
        return {}
    return {path: responses.write(sorted(kept, key=_order))}
