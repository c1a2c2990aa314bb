"""The sessions. Each calls an Invoke task, and arguments after `--` go to that task."""

import hashlib
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["replay"]

ROOT = Path(__file__).resolve().parent


def _install(session: nox.Session, *groups: str) -> None:
    """Installing takes longer than a replay, so it is repeated only when pyproject.toml has changed."""
    if session.venv_backend == "none":
        return
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = Path(session.virtualenv.location, "installed")
    if not stamp.exists() or stamp.read_text() != wanted:
        project = nox.project.load_toml(ROOT / "pyproject.toml")
        extras = nox.project.dependency_groups(project, *groups)
        # Compiled as pip would compile a wheel; a host that writes no bytecode would do it at every start.
        session.install("--editable", str(ROOT), *extras, env={"UV_COMPILE_BYTECODE": "1"})
        session.run_install("python", "-m", "compileall", "-q", str(ROOT / "snapshot"))
        stamp.write_text(wanted)


def _snapshot(session: nox.Session, *arguments: str) -> None:
    _install(session)
    # By default Nox kills a child 0.5 s after Ctrl-C, too soon to end the agents and write the report.
    session.run("snapshot", *arguments, *session.posargs, interrupt_timeout=10, terminate_timeout=5)


def _invoke(session: nox.Session, task: str, *groups: str) -> None:
    _install(session, *groups)
    session.run("invoke", task, "--", *session.posargs)


def _add_mode(mode: str, purpose: str, platform: str) -> None:
    def run(session: nox.Session) -> None:
        _snapshot(session, mode, *(["--platform", platform] if platform else []))

    run.__doc__ = purpose.format(f"{platform} scenarios" if platform else "scenarios")
    nox.session(name=f"{mode}-{platform}" if platform else mode)(run)


for _platform in ("", "posix", "pwsh"):
    _add_mode("replay", "Replay the {} against their evidence.", _platform)
    _add_mode("record", "Record the live {} from a real model.", _platform)
    _add_mode("refresh", "Rewrite the evidence of the {}.", _platform)


@nox.session
def explore(session: nox.Session) -> None:
    """Find the agent's bugs with no test written."""
    _snapshot(session, "explore")


@nox.session
def check(session: nox.Session) -> None:
    """Make every check that needs no agent."""
    _snapshot(session, "check")


@nox.session
def report(session: nox.Session) -> None:
    """Merge the output folders of shards into one report."""
    _snapshot(session, "report")


@nox.session
def examples(session: nox.Session) -> None:
    """Replay each suite under examples/. Needs Node.js 22."""
    suites = sorted(path.parent.name for path in ROOT.glob("examples/*/suite.yml"))
    failed = []
    for name in suites:
        try:
            _snapshot(session, "replay", "--suite", f"examples/{name}", "--out", f".snapshot/examples/{name}")
        except CommandFailed:
            failed.append(name)
    if failed or not suites:
        session.error(f"failed: {', '.join(failed)}" if failed else "examples/ holds no suite")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests."""
    _invoke(session, "tests", "tests")


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and layers."""
    _invoke(session, "lint", "lint")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure speed and memory against their targets."""
    _invoke(session, "bench")
