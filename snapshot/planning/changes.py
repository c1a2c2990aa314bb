"""Whether anything behind a scenario has changed since it last ran here, for `--changed`.

A wrong "no" is a pass that should have failed. So where there is no telling, the fingerprint is empty, and
an empty fingerprint matches nothing. The history also serves `--last-failed` and the schedule.
"""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

import snapshot
from snapshot.agent import install
from snapshot.agent.sandbox.terms import Terms
from snapshot.base import files
from snapshot.base.errors import FormatError
from snapshot.results import output
from snapshot.results.fingerprints import contents, digest, is_not_source
from snapshot.results.result import Process, Result, Status
from snapshot.suite import expectations
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Scenario

_SUITE = "{{suite}}"
# A path may stand alone, or inside a shell line, a list of paths or a file's text.
_END = re.compile(r"""[\s'"`;&|:,<>)\]}]|\Z""")
_ABSOLUTE = re.compile(r"""(?:^|(?<=[\s'"=;&|(<]))(?:/|[A-Za-z]:[/\\])""")
_QUOTING = re.compile(r"""['"]|\\(?= )""")
_LONGEST = 4096  # no system takes a longer path
_FILE = "history.json"
_NOT_THE_AGENT = {MANIFEST_FILE, "run.json", "pyvenv.cfg"}  # a folder with one of these
_PACKAGES = ("node_modules", "__pycache__")
_FOR_PEOPLE = re.compile(
    r"(?:README|LICEN[CS]E|CHANGELOG|CONTRIBUTING)(?:\.md|\.txt|\.rst)?|suite\.yml|.*\.log"
)
_MOST_BESIDE = 50_000
_MOST_HASHED, _HASHED_BYTES = 2000, 1 << 20  # past these, a file's times stand for its content


@cache
def _tool() -> str:
    return digest([sys.version, *contents(Path(snapshot.__file__).parent, is_not_source)])


class Fingerprints:
    """For `--changed`. What many scenarios share is hashed once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, str] = {}
        self._agents: dict[str, str] = {}
        self._commands: dict[tuple[str, ...], str] = {}  # by the words of a scenario's `run` expectations

    @cached_property
    def _host(self) -> str:
        """The programs that a tool call can start by name."""
        folders = dict.fromkeys(os.path.realpath(one) for one in os.get_exec_path() if os.path.isabs(one))
        readable = (one for one in folders if os.path.isdir(one) and os.access(one, os.R_OK))
        return digest(_stamp(os.path.join(one, name)) for one in readable for name in sorted(os.listdir(one)))

    def of(self, scenario: Scenario, terms: Terms) -> str:
        """Empty when there is no telling whether anything changed."""
        try:
            found = self._of(scenario)
            return found and digest([found, terms.confinement, terms.allowed])
        except (OSError, FormatError):
            return ""

    def _of(self, scenario: Scenario) -> str:
        composition = scenario.composition
        if composition.name not in self._agents:
            self._agents[composition.name] = self._agent(composition)
        if not self._agents[composition.name]:
            return ""
        keys = scenario.inputs
        for key in keys:
            if key not in self._folders:
                self._folders[key] = digest(contents(self._root / key, lambda _: False))
        commands = tuple(
            word for one in expectations.read(Tree(self._root), scenario) for word in one.command
        )
        if commands not in self._commands:
            self._commands[commands] = _hashed(_named(commands, commands, self._root, set()))
        known = self._agents[composition.name], self._commands[commands]
        return (
            digest([_tool(), self._host, *known, *(self._folders[key] for key in keys)]) if all(known) else ""
        )

    def _agent(self, composition: Composition) -> str:
        if not (sources := _hashed(agent_files(composition, self._root))):
            return ""
        installed = list(map(install.stamp, composition.installs))
        return digest([composition, installed, sources, *(os.environ.get(n) for n in composition.pass_env)])


class AgentFiles(NamedTuple):
    paths: set[Path]
    beside: set[Path]  # the other files in their folders, which they may load
    are_all: bool  # whether these and the install are known to be the whole agent


def _hashed(found: AgentFiles) -> str:
    if not found.are_all:
        return ""
    sources = [(str(p), *contents(p, is_not_source, follow=True)) for p in sorted(found.paths)]
    is_small = len(found.beside) <= _MOST_HASHED
    others = [
        (str(p), *contents(p, is_not_source)) if is_small and p.stat().st_size < _HASHED_BYTES else _stamp(p)
        for p in sorted(found.beside)
    ]
    return digest([sources, others])


def _stamp(path: Path | str) -> object:
    with contextlib.suppress(OSError):  # a link may lead nowhere
        status = os.stat(path)
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return str(path)


def agent_files(composition: Composition, root: Path) -> AgentFiles:
    matches = [glob.glob(p, root_dir=root, recursive=True, include_hidden=True) for p in composition.watch]
    watched = {root / path for found in matches for path in found if "__pycache__" not in path}
    allowed = [root / os.path.expanduser(one.removeprefix(f"{_SUITE}/")) for one in composition.allow.read]
    own = _named(composition.filled_texts, composition.words, root, watched, allowed)
    servers = composition.mcp_servers.values()
    has_own_server = any(server.command and not server.install for server in servers)
    # A composition that names a file of the suite or the host runs code that no install covers.
    is_installed = composition.install and own.are_all and not (own.paths or has_own_server)
    is_remote = any(server.url and not server.command for server in servers)
    are_all = own.are_all and not is_remote and all(matches) and bool(matches or is_installed)
    copied = {root / source for source in composition.own_files}
    return AgentFiles(own.paths | copied, own.beside, are_all)


def _named(
    texts: Iterable[str], words: Iterable[str], root: Path, watched: set[Path], allowed: Iterable[Path] = ()
) -> AgentFiles:
    references = [rest for text in texts for rest in text.split(_SUITE)[1:]]
    resolved = [_resolved(root, rest, watched) for rest in references]
    paths = watched.union(*resolved, *map(_files_in, words))
    # `{{suite}}/../bin/agent` may load anything of the project that holds the suite.
    projects = (root / found[0].lstrip("/") for rest in references if (found := re.match(r"(/\.\.)+", rest)))
    tops = {
        Path(os.path.realpath(one))
        for one in (*allowed, *projects, *(p.parent for p in paths if p.is_file()))
    }
    loadable = (path for top in tops if tops.isdisjoint(top.parents) for path in _loadable(top))
    beside = set(islice(loadable, _MOST_BESIDE + 1))
    return AgentFiles(paths, beside, all(resolved) and len(beside) <= _MOST_BESIDE)


def _loadable(top: Path) -> Iterator[Path]:
    """Without scenarios, output folders and installed packages, for which a lock file stands."""
    if top.is_file():
        yield top
    for folder, below, names in os.walk(top):
        if folder != str(top) and not _NOT_THE_AGENT.isdisjoint(names):
            below.clear()
            continue
        below[:] = [name for name in below if not (name.startswith(".") or name in _PACKAGES)]
        paths = (
            Path(folder, name) for name in names if not (is_not_source(name) or _FOR_PEOPLE.fullmatch(name))
        )
        yield from filter(os.path.isfile, paths)


def _resolved(root: Path, rest: str, watched: set[Path]) -> set[Path]:
    """The files that `{{suite}}` and the text after it stand for; none if that cannot be told."""
    if named := set(filter(os.path.isfile, _beginnings(str(root), rest))):
        return named
    # Of a folder, only `watch` can say which files are the agent's.
    folder = next(filter(os.path.isdir, _beginnings(str(root), _QUOTING.sub("", rest))), None)
    return {path for path in watched if folder and files.is_inside(path, folder)}


def _beginnings(start: str, rest: str) -> list[Path]:
    """Each path that `start` and the beginning of `rest` could be, quoted or not; the longest first."""
    spellings = rest[:_LONGEST], _QUOTING.sub("", rest[:_LONGEST])
    found = {text[: end.start()] for text in spellings for end in _END.finditer(text)}
    return [Path(start + text) for text in sorted(found, key=len, reverse=True)]


def _files_in(word: str) -> Iterator[Path]:
    """The files that an argument names by an absolute path, on its own or inside a shell line."""
    for start in _ABSOLUTE.finditer(word):
        yield from filter(os.path.isfile, _beginnings("", word[start.start() :]))


class PassedWith(NamedTuple):
    fingerprint: str  # of the inputs that a replay ran with
    shared: bool  # whether it may have run on a kept process, which cannot show all that a fresh one does


class Last(Struct, rename="camel"):
    key: str
    failed: bool
    fingerprint: str = ""  # of its inputs, if it passed a replay with no warning
    duration_ms: int = 0
    process: Process = Process.NONE
    shared: bool = False

    def cost_ms(self, start_ms: int) -> int:
        """Without the agent's start. A rerun's time is of two runs, and says little."""
        return {Process.KEPT: self.duration_ms, Process.FRESH: self.duration_ms - start_ms}.get(
            self.process, 0
        )

    def has_passed_with(self, fingerprint: str, may_share: bool) -> bool:
        return bool(fingerprint) and fingerprint == self.fingerprint and (may_share or not self.shared)


class _Stored(Struct):
    suite: str
    scenarios: list[Last]


def read_history(out: Path, suite: Path) -> dict[str, Last]:
    """A missing or damaged file only means that everything runs."""
    with contextlib.suppress(FormatError):
        stored = output.read(out / _FILE, _Stored)
        if stored.suite == str(suite):
            return {last.key: last for last in stored.scenarios}
    return {}


def write_history(
    out: Path, suite: Path, before: dict[str, Last], results: Iterable[Result], proven: dict[str, PassedWith]
) -> None:
    known = dict(before)
    for result in results:
        if result.status in (Status.PASSED, Status.FAILED):
            clean = result.status is Status.PASSED and not result.warnings
            proof, shared = proven[result.key] if clean and result.key in proven else ("", False)
            failed = result.status is Status.FAILED
            known[result.key] = Last(result.key, failed, proof, result.duration_ms, result.process, shared)
    output.write(out / _FILE, _Stored(str(suite), list(known.values())))
