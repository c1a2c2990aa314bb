"""What `suite.yml` would say for another release of a composition's agent."""

import re
from typing import NamedTuple

from snapshot.base import yamlio
from snapshot.base.jsonio import JsonObject
from snapshot.suite import config
from snapshot.suite.package import Install


class Release(NamedTuple):
    composition: str
    install: Install


def settings(document: yamlio.YamlDocument, release: Release) -> JsonObject:
    """The keys to set in that composition. A series of releases may have a preset of its own."""
    own, install = document.value["compositions"][release.composition], release.install
    pinned = {name: one for name, one in config.preset_installs().items() if one.package == install.package}
    said = {"install": {**(own.get("install") or {}), install.tool: install.spec}}
    if own.get("preset") not in pinned:
        return said
    fitting = [name for name, one in pinned.items() if _series(one) == _series(install)]
    preset = own["preset"] if own["preset"] in fitting or not fitting else fitting[0]
    found: JsonObject = {} if preset == own["preset"] else {"preset": preset}
    is_said = found and "install" not in own and pinned[preset] == install
    return found if is_said else found | said


def _series(install: Install) -> list[str]:
    return re.findall("[0-9]+", install.version)[:2]


def apply(document: yamlio.YamlDocument, release: Release) -> None:
    """Only the copy in memory changes."""
    compositions, name = document.value["compositions"], release.composition
    compositions[name] = compositions[name] | settings(document, release)
