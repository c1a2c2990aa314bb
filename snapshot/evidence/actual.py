"""What one run produced, normalised. Comparing and storing both start from this."""

from dataclasses import dataclass, field

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.session import request_headers
from snapshot.session.log import Log


@dataclass
class RoleEvidence:
    log: Log  # in the stored form
    prompts: list[str]
    schemas: list[Json]  # one for each `request/header`

    @property
    def schema_sets(self) -> list[Json]:
        """Those that a sidecar holds."""
        pairs = zip(request_headers.requests(self.log), self.schemas, strict=True)
        return [tools for request, tools in pairs if request.get("reason") != "series"]


@dataclass
class Actual:
    roles: list[RoleEvidence]
    has_model_turn: bool = True
    outputs: dict[str, Json] = field(default_factory=dict)  # file name -> its frames, or its one value
    workspace: list[WorkspaceEntry] = field(
        default_factory=list
    )  # empty unless the scenario has `workspace.final`
    passages: dict[str, str] = field(default_factory=dict)  # the text behind each digest

    @property
    def logs(self) -> list[Log]:
        return [role.log for role in self.roles]

    def output_bytes(self, name: str) -> bytes:
        value = self.outputs[name]
        return jsonio.lines(value if name.endswith(".jsonl") else [value])
