"""What `--watch` looks at, and what a saved file affects.

A file event only prompts another look. Files are told apart by their times, so that a change that was undone
during a run counts too.
"""

import contextlib
import glob
import os
import stat
from collections.abc import Hashable
from itertools import chain, takewhile
from pathlib import Path, PurePath
from typing import NamedTuple, TypeAlias

import watchfiles

from snapshot.base.errors import UsageError
from snapshot.formats import names
from snapshot.planning.changes import AgentFiles, agent_files
from snapshot.results.fingerprints import is_not_source
from snapshot.suite.composition import Composition
from snapshot.suite.config import SUITE_FILE
from snapshot.suite.scenario import Scenario, Suite

Stamps: TypeAlias = dict[str, Hashable]  # by path

_TICK_MS = 500
_TICKS_A_LOOK = 10  # a network drive sends no events
_MOST_WATCHED = 200  # of the files beside an agent; the rest are seen at the next look
_QUIET_MS = 20  # an editor saves in several steps


def _stamps(path: str, out: str, follow: bool = False, above: tuple[int, ...] = ()) -> Stamps:
    found: Stamps = {}
    with contextlib.suppress(OSError):  # the run says what is wrong with it
        own = os.lstat(path)
        target = os.stat(path) if stat.S_ISLNK(own.st_mode) and os.path.exists(path) else own
        if not stat.S_ISDIR(target.st_mode) or not (follow or target is own):
            return {path: tuple((s.st_mtime_ns, s.st_ctime_ns, s.st_size, s.st_ino) for s in (own, target))}
        if path != out and target.st_ino not in above:
            found[path] = None  # a folder's own times change with an editor's swap file
            for name in os.listdir(path):
                if not is_not_source(name):
                    found |= _stamps(os.path.join(path, name), out, follow, (*above, target.st_ino))
    return found


def suite_files(root: Path, out: Path) -> Stamps:
    """Without what the search for scenarios passes over at the root, which may be a whole project's."""
    found: Stamps = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(root):
            if not (name.startswith(".") or name == "node_modules" or is_not_source(name)):
                found |= _stamps(os.path.join(root, name), str(out))
    return found


class Agent(NamedTuple):
    composition: Composition
    files: AgentFiles
    stamps: Stamps

    @classmethod
    def now(cls, composition: Composition, root: Path, out: Path) -> "Agent":
        files = agent_files(composition, root)
        each = (_stamps(str(path), str(out), follow=True) for path in files.paths | files.beside)
        return cls(composition, files, dict(chain.from_iterable(one.items() for one in each)))


class WatchedFiles:
    """A suite and its agents at one moment. `files` must date from before the suite was read."""

    def __init__(self, root: Path, out: Path, files: Stamps, suite: Suite | None) -> None:
        self._root, self._out, self._files = root, out, files
        compositions = suite.compositions if suite else {}
        self.agents = {name: Agent.now(one, root, out) for name, one in compositions.items()}
        self._folders: dict[str, Stamps] = {}  # by key, and "" for the files of no scenario
        keys = {str(root / key): key for key in (*suite.folders, *suite.orphans)} if suite else {}
        for path, stamp in files.items():
            folder = path
            while folder not in keys and len(folder) > len(str(root)):
                folder = os.path.dirname(folder)
            if folder in keys or (stamp and path != str(root / SUITE_FILE)):
                self._folders.setdefault(keys.get(folder, ""), {})[path] = stamp

    def of(self, scenario: Scenario) -> object:
        """Equal for as long as a verdict on it holds."""
        agent = self.agents[scenario.composition.name]
        may_use_any = (
            not agent.files.are_all or str(scenario.root / scenario.source / names.EXPECT) in self._files
        )
        return scenario, agent, [self._folders.get(key) for key in (*scenario.inputs, *[""] * may_use_any)]

    def _have_changed(self) -> bool:
        agents = self.agents.values()
        return self._files != suite_files(self._root, self._out) or any(
            one != Agent.now(one.composition, self._root, self._out) for one in agents
        )

    def _places(self) -> list[Path]:
        """A glob may come to match a new file, so its folder is watched."""
        places = {self._root}
        for agent in self.agents.values():
            places |= {*agent.files.paths, *sorted(agent.files.beside)[:_MOST_WATCHED]}
            for pattern in agent.composition.watch:
                places.add(
                    self._root.joinpath(*takewhile(lambda p: glob.escape(p) == p, PurePath(pattern).parts))
                )
        real = {place.resolve() for place in places if place.exists()}
        return [place for place in real if real.isdisjoint(place.parents)]

    def await_change(self) -> None:
        try:
            ticks = watchfiles.watch(
                *self._places(),
                watch_filter=None,
                step=_QUIET_MS,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            with contextlib.closing(ticks):
                for number, events in enumerate(ticks):
                    if (events or number % _TICKS_A_LOOK == 0) and self._have_changed():
                        return
        except FileNotFoundError:
            return  # it went while the watch was being set up, and that is a change
        except OSError as error:
            hint = "Narrow `watch` in suite.yml, or set WATCHFILES_FORCE_POLLING=1."
            raise UsageError(f"the files cannot be watched: {error}", hint) from None
