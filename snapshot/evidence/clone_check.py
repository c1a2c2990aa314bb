"""Whether a commit and a clone would give the scenarios back as they are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from snapshot.base import git
from snapshot.base.errors import Fault, FormatError
from snapshot.base.patterns import is_among
from snapshot.formats import names
from snapshot.suite import workspace
from snapshot.suite.config import SUITE_FILE
from snapshot.suite.discover import is_scenario_file
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Scenario, Suite

_LINE_ENDS = re.compile(r"(?s)i/(\S*) +w/(\S*) +attr/([^\t]*?) *\t(.*)")


def faults(suite: Suite, keys: list[str]) -> list[Fault]:
    """One for each scenario at most. A scenario or a suite that is ignored whole is meant to stay here."""
    ignored = git.paths(suite.root, *git.IGNORED)
    if ignored is None or {SUITE_FILE, "./"} & set(ignored):
        return []
    rows = git.paths(
        suite.root, "--eol", "--cached", "--others", "--exclude-standard", "--", "*/workspace*/*"
    )
    found: dict[str, Fault] = {}
    for path, problem, hint in (*_left_out(suite, ignored), *_converted(suite, rows or [])):
        if owner := _owner(suite, path):
            found.setdefault(owner.key, Fault(f"{path} {problem}", hint, owner.key, path))
    for scenario in (suite.scenarios[key] for key in keys if key not in found):
        if fault := _empty_folder(scenario):
            found[scenario.key] = fault
    local = {path.removesuffix(MANIFEST_FILE) for path in ignored}
    return [found[key] for key in keys if key in found and f"{suite.scenarios[key].source}/" not in local]


def _owner(suite: Suite, path: str) -> Scenario | None:
    """The scenario that depends on this file."""
    parts = path.rstrip("/").split("/")
    for depth in reversed(range(1, len(parts))):
        if scenario := suite.folders.get("/".join(parts[:depth])):
            inside = "/".join(parts[depth + 1 :])
            is_skipped = parts[depth] == workspace.EXPECTED and is_among(
                inside, scenario.composition.ignore_paths
            )
            is_needed = is_scenario_file(parts[depth], suite.other_files) and not workspace.is_litter(path)
            return scenario if is_needed and not is_skipped else None
    return None


def _fix(root: Path, path: str, rules: str) -> str:
    """A workspace's own file wins over the suite's."""
    inside = (folder for folder in Path(path).parents if set(folder.parts) & set(names.WORKSPACES))
    if own := next((folder / rules for folder in inside if (root / folder / rules).is_file()), None):
        return (
            f"Rename {own.as_posix()} to {rules}{workspace.STORED}. A run still has it under its real name."
        )
    return f"Run `snapshot init`, which gives the suite a {rules} that keeps it."


def _left_out(suite: Suite, ignored: list[str]) -> Iterator[tuple[str, str, str]]:
    for path in ignored:
        yield path, "is ignored by git, so a clone would lack it", _fix(suite.root, path, ".gitignore")


def _converted(suite: Suite, rows: list[str]) -> Iterator[tuple[str, str, str]]:
    for row in rows:
        if not (match := _LINE_ENDS.fullmatch(row)):
            continue
        stored, ends, attributes, path = match.groups()
        if not attributes and path.endswith("/"):
            yield path, "is a repository, which git cannot keep inside another", "Delete its .git folder."
        elif attributes.startswith("text") and ends in ("lf", "crlf", "mixed"):
            is_spared = attributes.startswith("text=auto") and stored == ends != "lf"
            if ends != ("crlf" if "eol=crlf" in attributes else "lf") and not is_spared:
                problem = "would have other line ends in a clone, since git converts them"
                yield path, problem, _fix(suite.root, path, ".gitattributes")


def _empty_folder(scenario: Scenario) -> Fault | None:
    seed = scenario.seed
    with suppress(FormatError):  # a guard reports it
        for inside, entry in workspace.listing(seed) if seed.is_dir() else ():
            if entry.is_dir(follow_symlinks=False):
                path = f"{scenario.source}/{workspace.SEED}/{inside}"
                hint = "Put a file in it, or make it in a `workspace.setup` routine."
                return Fault(f"{path} is an empty folder, so a clone would lack it", hint, scenario.key, path)
    return None
