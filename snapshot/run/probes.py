"""Looking into a run's folder for the expectations that need it, before the folder is gone."""

import asyncio
import glob
import os
from collections.abc import Sequence

from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import how_it_ended
from snapshot.base import files
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.text import clip
from snapshot.cases.trace import Probe
from snapshot.suite.composition import CWD, HOME
from snapshot.suite.expectations import Expectation, Subject

_LEADS_OUT = Probe("it is a link that leads out of the run's folder")
_NAMES_SHOWN = 600  # characters


async def take(expected: Sequence[Expectation], agent: AgentInstance, deadline: float) -> dict[int, Probe]:
    """Commands come last, since they may change the files that the others look at."""
    found = {n: _file(agent, one) for n, one in enumerate(expected) if one.subject is Subject.FILE}
    commands = ((n, one) for n, one in enumerate(expected) if one.subject is Subject.RUN)
    return found | {n: await _command(agent, one, deadline) for n, one in commands}


def _file(agent: AgentInstance, one: Expectation) -> Probe:
    folder = agent.folder
    base = folder.home if one.path.startswith(HOME) else folder.cwd
    path = base / one.path.removeprefix(HOME).removeprefix(CWD)
    if one.absent:
        # Brackets may be part of a name, or be meant as in a shell.
        like = glob.glob(str(path.relative_to(base)), root_dir=base, include_hidden=True)
        return Probe("it exists" if os.path.lexists(path) else f"{min(like)} exists" if like else "")
    if folder.guarded is not folder and not files.is_inside(path, folder.root):
        return _LEADS_OUT
    if not path.exists():
        near = next(parent for parent in path.parents if parent.is_dir())
        held = clip(", ".join(sorted(os.listdir(folder.reach(near)))), _NAMES_SHOWN) or "nothing"
        return Probe(f"no such file; {agent.places().tokenise(str(near))} holds {held}")
    # Windows has no such bit.
    if os.name != "nt" and one.executable not in (None, bool(path.stat().st_mode & 0o100)):
        return Probe(f"its mode is {path.stat().st_mode & 0o777:03o}")
    if not (one.matches or one.never):
        return Probe()
    if not files.is_inside(path, folder.root):
        return _LEADS_OUT
    try:
        return Probe(text=files.read_bytes(folder.reach(path), one.path).decode(errors="replace"))
    except FormatError as error:
        return Probe(error.message)


async def _command(agent: AgentInstance, one: Expectation, deadline: float) -> Probe:
    program, *arguments = agent.expand(list(one.command))
    if os.path.basename(program) != program:
        program = str(agent.folder.cwd / program)
    try:
        async with asyncio.timeout_at(deadline):
            ran = await agent.run([program, *arguments])
    except TimeoutError:
        return Probe("it was still running at the scenario's time limit")
    except AgentError:
        return Probe(f"{one.command[0]} is not a program that can be started")
    return Probe(f"it {how_it_ended(ran.status)}" if ran.status else "", (ran.stdout + ran.stderr).strip())
