"""Finds a suite's scenarios and loads them, or says everything that stops it."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from snapshot.base import files, yamlio
from snapshot.base.errors import Fault, FormatError, UsageError
from snapshot.base.patterns import is_among
from snapshot.base.shapes import faults_of, listed
from snapshot.suite import profiles, releases, table
from snapshot.suite.composition import Composition
from snapshot.suite.config import SUITE_FILE, parse_config
from snapshot.suite.manifest import MANIFEST_FILE, parse_manifest
from snapshot.suite.scenario import Suite

_NOT_SEARCHED = ("workspace", "workspace.expected", "node_modules")
_SCENARIO_FILE = re.compile(
    r"snapshot\.ya?ml|input\.json|replay\.override\.json|(script|expect|session-results)\.yml|session(\..*)?\.jsonl"
    r"|responses\.jsonl|workspace(\.expected)?",
    re.IGNORECASE,
)
_LIKE_THE_SUITE_FILE = re.compile(r"\.?suites?\.ya?ml(\.ya?ml|\.txt)?", re.IGNORECASE)
BACKUP_SUFFIXES = (".bak", ".orig", ".rej", ".tmp")


def load_suite(root: Path, release: releases.Release | None = None) -> Suite:
    """Raises one UsageError for all faults of `suite.yml`, the manifests and the scenario table."""
    root = Path(os.path.abspath(root))
    shown = files.from_here(root)
    _require_suite(root, shown)
    faults: list[Fault] = []
    compositions: dict[str, Composition] = {}
    others: tuple[str, ...] = ()
    try:
        config = yamlio.read(root / SUITE_FILE, str(shown / SUITE_FILE))
        if release:
            releases.apply(config, release)
        compositions = parse_config(config, root)
        others = tuple(config.value.get("otherFiles", ()))
    except FormatError as error:
        faults += faults_of(error)
    folders = dict(sorted(_folders(root, shown, faults)))
    keys = [key for key, names in folders.items() if MANIFEST_FILE in names]
    rows: dict[str, table.ManifestRow] = {}
    is_complete = True
    for key in keys:
        try:
            each = _row(root, key, str(shown / key / MANIFEST_FILE)).for_each_composition()
        except FormatError as error:
            faults, is_complete = [*faults, *faults_of(error)], False
            continue
        rows |= {row.key: row for row in each}
        for row in (row for row in each if row.key != key and MANIFEST_FILE in folders.get(row.key, ())):
            message = f"{row.key} is to hold the evidence of {key}, but it is a scenario itself"
            faults.append(row.fault(("compositions",), message, "Rename that folder."))
    if compositions:
        faults += (fault for row in rows.values() for fault in table.check_composition(row, compositions))
    faults += table.check_table(rows, compositions, complete=is_complete and bool(compositions))
    if faults:
        raise UsageError(listed(faults))
    unlisted = (key for key in folders if key not in rows and MANIFEST_FILE not in folders[key])
    orphans = (key for key in unlisted if any(is_scenario_file(name, others) for name in folders[key]))
    return Suite(root, compositions, table.resolve(root, rows, compositions), tuple(orphans), others)


def is_scenario_file(name: str, others: Iterable[str]) -> bool:
    """`others` is the suite's `otherFiles`."""
    return bool(_SCENARIO_FILE.fullmatch(name)) or (is_expected_file(name) and not is_among(name, others))


def is_expected_file(name: str) -> bool:
    """Whether the name claims that a run is compared with this file."""
    return ".expected." in name and not name.startswith(".") and not name.endswith(BACKUP_SUFFIXES)


def _require_suite(root: Path, shown: Path) -> None:
    if os.path.lexists(root / SUITE_FILE):
        return
    hint = "Run `snapshot init` to start a suite, or name an existing one with --suite."
    if not os.path.isdir(root):
        raise UsageError(f"{shown}: no such suite folder", hint)
    if misnamed := next((name for name in os.listdir(root) if _LIKE_THE_SUITE_FILE.fullmatch(name)), None):
        hint = f"Rename {misnamed} to {SUITE_FILE}."
    elif above := next((parent for parent in root.parents if os.path.exists(parent / SUITE_FILE)), None):
        hint = (
            f"The suite seems to be {files.from_here(above)}: pass that to --suite, and select with --only."
        )
    raise UsageError(f"{shown / SUITE_FILE}: no such file", hint)


def _folders(root: Path, shown: Path, faults: list[Fault]) -> Iterator[tuple[str, list[str]]]:
    """The key and the entries of each folder below the root."""
    pending = [""]
    while pending:
        key = pending.pop()
        try:
            with os.scandir(root / key) as scan:
                entries = [e for e in scan if not e.name.startswith(".") and not files.is_litter(e.name)]
        except OSError as error:  # skipping it would let its scenarios pass by omission
            faults.append(Fault(f"{shown / key}: cannot be read: {error.strerror}", "Make it readable."))
            continue
        pending += (f"{key}/{entry.name}".lstrip("/") for entry in entries if _is_searched(entry))
        if key:
            yield key, [entry.name for entry in entries]


def _is_searched(entry: os.DirEntry[str]) -> bool:
    if entry.name in _NOT_SEARCHED or not entry.is_dir(follow_symlinks=False):
        return False
    # A Windows junction is a link that calls itself a folder.
    return os.name != "nt" or files.is_inside(Path(entry.path), Path(entry.path).parent)


def _row(root: Path, key: str, label: str) -> table.ManifestRow:
    path = root / key / MANIFEST_FILE
    if os.path.islink(path) and not files.is_inside(path, root):
        raise FormatError(f"{label}: a link that leads outside the suite", "Replace it with a copy.")
    manifest = parse_manifest(document := yamlio.read(path, label))
    return table.ManifestRow(key, manifest, profiles.named(manifest.profile), document)
