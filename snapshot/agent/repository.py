"""`workspace.setup: git`: a repository whose hashes are the same in every run, and what became of it."""

from typing import TYPE_CHECKING

from snapshot.agent.process import how_it_ended
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import JsonObject
from snapshot.base.patterns import is_among

if TYPE_CHECKING:
    from snapshot.agent.instance import AgentInstance

_DATE = "2020-01-01T12:00:00+00:00"
# The agent gets these too, so that its own commits have the same hashes in every run.
ENVIRONMENT = {
    "GIT_AUTHOR_DATE": _DATE,
    "GIT_COMMITTER_DATE": _DATE,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_DEFAULT_HASH": "sha1",
}
# Git's upkeep would run in the background, and outlive the agent.
_CONFIG = """[user]
\tname = agent-snapshot
\temail = snapshot@example.invalid
[gc]
\tauto = 0
[maintenance]
\tauto = false
"""
_MAKE = (
    ("symbolic-ref", "HEAD", "refs/heads/main"),
    ("add", "--all"),
    ("commit", "--quiet", "--allow-empty", "--no-verify", "--no-gpg-sign", "--message", "Initial commit"),
)


async def _git(agent: "AgentInstance", *words: str, may_fail: bool = False) -> str:
    try:
        ran = await agent.run(["git", *words])
    except AgentError:
        raise AgentError(
            "workspace setup git will not start: git", "Install git, and put it on PATH."
        ) from None
    if ran.status and not may_fail:
        raise AgentError(
            f"git {words[0]} {how_it_ended(ran.status)} in the workspace", ran.stderr.strip()[-2000:]
        )
    return ran.stdout


async def make(agent: "AgentInstance") -> None:
    await _git(agent, "init", "--quiet", "--template=")
    with agent.folder.reach(agent.folder.cwd / ".git/config").open("a") as config:
        config.write(_CONFIG)
    for words in _MAKE:
        await _git(agent, *words)


async def state(agent: "AgentInstance", ignored: list[str]) -> JsonObject:
    """The branch, the subjects of its commits from the newest, and the status."""
    if not (agent.folder.cwd / ".git").exists():
        return {"branch": "(no repository)"}
    branch = await _git(agent, "symbolic-ref", "--quiet", "--short", "HEAD", may_fail=True)
    commits = await _git(agent, "log", "--topo-order", "--format=%s", may_fail=True)  # a new branch has none
    status = await _git(agent, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    globs = [glob for one in ignored for glob in (one.rstrip("/"), f"{one.rstrip('/')}/*")]
    return {
        "branch": branch.strip() or "(detached)",
        "commits": commits.split("\n")[:-1],
        "status": [line for line in status.split("\0")[:-1] if not is_among(line[3:], globs)],
    }
