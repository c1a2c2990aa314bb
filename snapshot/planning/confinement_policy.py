"""The terms of each job's confinement: from its composition, or under --confine from the flags alone."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from snapshot.agent.sandbox import programs, sandbox, view
from snapshot.agent.sandbox.terms import Confinement, Terms
from snapshot.base import files
from snapshot.base.errors import FormatError, UsageError
from snapshot.planning.options import Options
from snapshot.suite import copies, layers
from snapshot.suite.composition import Allowance, Composition, Confine
from snapshot.suite.scenario import Mode, Suite
from snapshot.workers.job import Job

_SUITE = "{{suite}}"
_ABOVE_THE_SUITE = re.compile(r"\{\{suite\}\}((?:/\.\.)+)(?![^/\s\"'])")
_OR_TRUST = "If you trust the suite, leave out --confine and write `confine: require` in it."


def with_terms(
    suite: Suite, jobs: dict[str, Job], options: Options, note: Callable[[str], None]
) -> dict[str, Job]:
    """The jobs with their terms. Raises UsageError if one that must be confined cannot be."""
    used = {job.scenario.composition.name: job.scenario.composition for job in jobs.values()}
    wanting = [one for one in used.values() if options.confine or one.confine is not Confine.OFF]
    granted = tuple(_existing(Path(path), f"--allow-read {path}") for path in options.allow_read)
    if not wanting:
        return jobs
    required = [one.name for one in wanting if one.confine is Confine.REQUIRE]
    needed = (str(suite.root), *programs.on_path(suite.root))
    if obstacle := sandbox.obstacle(needed):
        why, fix = obstacle
        if options.confine or required:
            asker = "--confine" if options.confine else f"suite.yml: compositions.{required[0]}.confine"
            raise _cannot(asker, why, fix)
        note(f"The scenarios were not confined, since this host cannot do it ({why}). {fix}")
        terms = {one.name: Terms(Confinement.UNAVAILABLE) for one in wanting}
    elif options.confine:
        for one in wanting:
            _refuse_what_would_act_outside(one, suite.root, granted, options)
        _note_what_is_withheld(wanting, suite.root, granted, note)
        forced = Terms(Confinement.FORCED, Allowance(granted), needed)
        return {key: replace(_without_variables(job), terms=forced) for key, job in jobs.items()}
    else:
        terms = {
            one.name: Terms(Confinement.ON, _asked(one, suite.root, granted, needed), needed)
            for one in wanting
        }
    return {
        key: replace(job, terms=terms.get(job.scenario.composition.name, job.terms))
        for key, job in jobs.items()
    }


def _existing(path: Path, asker: str) -> str:
    if not os.path.exists(path):
        raise UsageError(f"{asker}: no such file or folder", f"It stands for {os.path.abspath(path)}.")
    return str(_plain(path))


def _plain(path: Path) -> Path:
    """The system takes `..` after links, so it cannot just be struck out."""
    return path.resolve() if ".." in path.parts else path.absolute()


def _asked(
    composition: Composition, root: Path, granted: tuple[str, ...], needed: tuple[str, ...]
) -> Allowance:
    def paths(key: str, written: tuple[str, ...]) -> Iterator[str]:
        for path in written:
            asker = f"suite.yml: compositions.{composition.name}.allow.{key} names {path}"
            yield _existing(root / os.path.expanduser(path.removeprefix(f"{_SUITE}/")), asker)

    allow = composition.allow
    implied = *_named(composition, root), *_loaded(composition, root)
    implied = tuple(one for one in implied if not any(map(Path(one).is_relative_to, needed)))
    read = *granted, *paths("read", allow.read), *implied
    return Allowance(tuple(dict.fromkeys(read)), tuple(paths("write", allow.write)), allow.ports)


def _named(composition: Composition, root: Path) -> list[str]:
    """The private paths outside the suite that its commands and variables name.

    A program beside the suite loads other files of its project, so `{{suite}}/../x` shows all of `..`.
    """
    servers = (value for server in composition.mcp_servers.values() for value in server.env.values())
    passed = (os.environ.get(name, "") for name in composition.pass_env)
    texts: list[str] = [*composition.words, *composition.env.values(), *servers, *passed]
    spelled: list[str] = [
        _SUITE + up for text in composition.filled_texts for up in _ABOVE_THE_SUITE.findall(text)
    ]
    spelled += (part for text in texts for part in (text, *re.split("[:=]", text)))
    paths = (one.replace(_SUITE, str(root)) for one in spelled)
    found = (Path(one) for one in paths if os.path.isabs(one) and (os.path.isfile(one) or os.path.isdir(one)))
    outside = [_plain(one) for one in found if not files.is_inside(one, root)]
    return programs.beyond_the_host(outside, view.private_places())


def _loaded(composition: Composition, root: Path) -> list[str]:
    """What the programs of its commands load from the private places."""
    servers = (server.command for server in composition.mcp_servers.values())
    commands = [one for one in (composition.command, *composition.setups.values(), *servers) if one]
    words = [shutil.which(command[0]) or "" for command in commands[composition.is_release :]]
    words += (word.replace("{{python}}", sys.executable) for word in composition.words)
    named = {Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word)}
    found = (one for path in sorted(named) for one in programs.of_the_agent(path))
    shown = programs.beyond_the_host((one for one in found if one.exists()), view.private_places())
    return [path for path in shown if not files.is_inside(Path(path), root)]


def _without_variables(job: Job) -> Job:
    composition = structs.replace(job.scenario.composition, pass_env=())
    return replace(job, scenario=replace(job.scenario, composition=composition))


def _is_granted(path: Path, root: Path, granted: tuple[str, ...]) -> bool:
    return any(files.is_inside(path, one) for one in (root, *map(Path, granted)))


def _note_what_is_withheld(
    compositions: list[Composition], root: Path, granted: tuple[str, ...], note: Callable[[str], None]
) -> None:
    asked: list[str] = []
    for one in compositions:
        read = [*one.allow.read, *_named(structs.replace(one, pass_env=()), root)]
        asked += (f"reading {path}" for path in read if not _is_granted(root / path, root, granted))
        asked += (f"writing {path}" for path in one.allow.write)
        asked += (f"port {port}" for port in one.allow.ports)
        asked += (f"the variable {name}" for name in one.pass_env if name in os.environ)
    if asked:
        note(f"--confine did not grant what suite.yml asks for: {', '.join(dict.fromkeys(asked))}.")


def check_install(composition: Composition) -> None:
    """For a command that installs under --confine before it has a plan."""
    if obstacle := sandbox.obstacle(programs.on_path()):
        raise _cannot("--confine", *obstacle)
    _require_plain_install(composition)


def _cannot(asker: str, why: str, fix: str) -> UsageError:
    return UsageError(f"{asker} requires confinement, which this host cannot give ({why})", fix)


def _require_plain_install(composition: Composition) -> None:
    if composition.install and not re.fullmatch(r"[0-9.]*", composition.install.python):
        raise _refusal(
            composition, "install.python", "names a program to run outside", "Give a version, such as 3.12."
        )


def _refuse_what_would_act_outside(
    composition: Composition, root: Path, granted: tuple[str, ...], options: Options
) -> None:
    """These are done by the suite's own processes, which no sandbox holds."""
    _require_plain_install(composition)
    for name, server in composition.mcp_servers.items():
        if server.url and not server.command:
            fix = "Give its `command` too, so that it runs inside."
            raise _refusal(composition, f"mcpServers.{name}", "names a server outside the run", fix)
    for source in composition.own_files:
        if not _is_granted(root / source, root, granted):
            fix = "Grant it with --allow-read."
            key = "plugins" if source in composition.plugin_sources else "copy"
            raise _refusal(composition, key, f"names {source}, which lies outside the suite", fix)
    with suppress(FormatError):  # the guards report it
        for place, real in copies.sources(composition, root):
            if not real.is_symlink() and not _is_granted(real, root, granted):
                problem = f"takes {place} from a link that leads outside the suite"
                raise _refusal(composition, "copy", problem, "Grant it with --allow-read.")
    if options.mode is Mode.RECORD and composition.upstream and not options.upstream:
        presets = [layers.preset(name)["upstream"] for name in layers.preset_names()]
        if not any(
            (one["url"], one["keyEnv"]) == structs.astuple(composition.upstream)[:2] for one in presets
        ):
            fix = "Name the provider yourself with --upstream."
            raise _refusal(composition, "upstream", "chooses where your key is sent", fix)


def _refusal(composition: Composition, key: str, problem: str, fix: str) -> UsageError:
    place = f"suite.yml: compositions.{composition.name}.{key}"
    return UsageError(f"{place} {problem}, which --confine refuses", f"{fix} {_OR_TRUST}")
