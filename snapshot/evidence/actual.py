"""A run as evidence would hold it, with tokens for what varies. Comparing and storing start from this."""

from msgspec import Struct, field
from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.formats import digests, names, sidecars
from snapshot.formats.log import Log
from snapshot.formats.responses import Response
from snapshot.suite.details import VERSION, Details
from snapshot.suite.inputs import AGENT
from snapshot.suite.workspace import WorkspaceEntry


class RoleEvidence(Struct, frozen=True):
    log: Log  # in the stored form
    prompts: list[str]
    schemas: list[Json]  # one for each `request/header`

    @property
    def schema_sets(self) -> list[Json]:
        """Those that a sidecar holds."""
        pairs = zip(sidecars.requests(self.log), self.schemas, strict=True)
        return [tools for request, tools in pairs if request.get("reason") != "series"]


class Actual(Struct, frozen=True, rename="camel"):
    roles: list[RoleEvidence]
    has_model_turn: bool = True
    outputs: dict[str, Json] = field(default_factory=dict)  # file name -> its frames, or its one value
    workspace: list[WorkspaceEntry] = field(default_factory=list)  # only under `workspace.final`
    passages: dict[str, str] = field(default_factory=dict)  # the text behind each digest
    details: Details = field(default_factory=lambda: Details(VERSION))
    unrepeatable: list[str] = field(default_factory=list)  # workspace files that hold this run's path or key
    # What may make the scenario test nothing. They are warnings when this run is stored.
    misrouted: list[str] = field(default_factory=list)  # replies that a side call took
    wrong_calls: list[str] = field(default_factory=list)
    responses: list[Response] = field(default_factory=list)  # in the stored form
    stores_all: bool = True  # otherwise only `outputs` and `workspace` are evidence

    @property
    def script_warnings(self) -> list[str]:
        return self.misrouted + self.wrong_calls

    def with_details(self, **fields: object) -> "Actual":
        return replace(self, details=replace(self.details, **fields))

    def for_fresh_runs(self) -> "Actual":
        """Such that `reuse: auto` runs it on a new process: a kept one might lack a warning or a hook."""
        return self.with_details(inputs={k: v for k, v in self.details.inputs.items() if k != AGENT})

    def revealed(self, text: str) -> str:
        return digests.reveal(text, self.passages)

    @property
    def logs(self) -> list[Log]:
        return [role.log for role in self.roles]

    def output_bytes(self, name: str) -> bytes:
        value = self.outputs[name]
        if name == names.CONVERSATION:
            return str(value).encode()
        return jsonio.lines(value if name.endswith(".jsonl") else [value])
