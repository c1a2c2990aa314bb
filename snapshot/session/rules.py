"""What a composition says about normalising its agent's output."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Rules:
    id_keys: Mapping[str, str] = field(default_factory=dict)  # key -> kind of numbered token
    clock_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # record type -> dotted paths
    scrub: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # token name -> patterns
    spill_roots: tuple[str, ...] = ()  # patterns, matched after paths have become tokens
    omit_updates: tuple[str, ...] = ()
    join_chunks: bool = False
    digest: bool = False
    prompt_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # event type -> dotted paths


ID_KINDS = ("session", "message", "approval", "workflow", "command", "rpc", "retry", "id")
