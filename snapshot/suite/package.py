"""`install` in `suite.yml`: the pinned package of an agent or of an MCP server."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from snapshot.base import shapes
from snapshot.base.jsonio import JsonObject
from snapshot.base.shapes import Field, filled, record
from snapshot.suite.layers import TOOLS

INSTALL = {
    "pip": Field(
        shapes.matching(
            r"[A-Za-z0-9][A-Za-z0-9._-]*(\[[A-Za-z0-9._,-]+\])?==[0-9][A-Za-z0-9.!+_-]*",
            "must be a pinned package",
            "Write NAME==VERSION, so that every run tests the same agent.",
        ),
        "A Python package, as NAME==VERSION.",
    ),
    "npm": Field(
        shapes.matching(
            r"(@[A-Za-z0-9][A-Za-z0-9._-]*/)?[A-Za-z0-9][A-Za-z0-9._-]*@[0-9]+\.[0-9]+\.[0-9]+"
            r"([-+][A-Za-z0-9.+-]+)?",
            "must be a pinned package",
            "Write NAME@1.2.3, so that every run tests the same agent.",
        ),
        "An npm package, as NAME@VERSION.",
    ),
    "python": Field(filled(), "Beside `pip`: a version of Python to look for, or the path of one."),
}
INSTALL_SHAPE = record(
    INSTALL, shapes.exactly_one(*TOOLS), minProperties=1, **{"not": {"required": list(TOOLS)}}
).where(lambda v: not {"npm", "python"} <= v.keys(), "has `python`, which is only for `pip`", "Remove it.")


def install_of(given: JsonObject) -> JsonObject:
    """The fields of an `Install`, from its valid form in the file."""
    tool = next(tool for tool in TOOLS if tool in given)
    return {"tool": tool, "spec": given[tool], "python": given.get("python", "")}


class Install(Struct, frozen=True, rename="camel"):
    tool: Literal["pip", "npm"]
    spec: str
    python: str = ""  # a version or a path; empty for the suite's own

    @property
    def _parts(self) -> tuple[str, str, str]:
        return self.spec.rpartition("==" if self.tool == "pip" else "@")

    @property
    def package(self) -> str:
        return self._parts[0].partition("[")[0]  # without pip's extras

    @property
    def version(self) -> str:
        return self._parts[2]

    def at(self, version: str) -> "Install":
        return replace(self, spec="".join(self._parts[:2]) + version)
