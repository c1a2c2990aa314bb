"""What one run produced, normalised. Comparing and storing both start from this."""

from dataclasses import dataclass, field

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.evidence.workspace import Entry
from snapshot.session import scrub
from snapshot.session.log import Log


@dataclass
class Role:
    log: Log  # in the stored form
    prompts: list[str]
    schemas: list[Json]  # one for each `request/header`

    @property
    def schema_sets(self) -> list[Json]:
        """Those that a sidecar holds."""
        pairs = zip(scrub.requests(self.log), self.schemas, strict=True)
        return [tools for request, tools in pairs if request.get("reason") != "series"]


@dataclass
class Actual:
    roles: list[Role]
    has_model_turn: bool = True
    outputs: dict[str, Json] = field(default_factory=dict)  # file name -> its frames, or its one value
    workspace: list[Entry] = field(default_factory=list)  # empty unless the scenario has `workspace.final`
    passages: dict[str, str] = field(default_factory=dict)  # the text behind each digest

    @property
    def logs(self) -> list[Log]:
        return [role.log for role in self.roles]

    def output_bytes(self, name: str) -> bytes:
        value = self.outputs[name]
        return jsonio.lines(value if name.endswith(".jsonl") else [value])
