"""What this host can run."""

import os
import shutil
import subprocess
import tempfile
from functools import cache

from snapshot.agent import launcher

PLATFORMS = ("posix", "pwsh")


@cache
def lacking(platform: str | None) -> str:
    """Why this host cannot run scenarios of this platform; empty if it can."""
    if platform == "posix" and os.name == "nt":
        return "needs a POSIX host, and this is Windows"
    return _pwsh_problem() if platform == "pwsh" else ""


def _pwsh_problem() -> str:
    program = shutil.which("pwsh")
    if program is None:
        return "needs PowerShell, and pwsh is not on PATH"
    with tempfile.TemporaryDirectory() as home:
        env = launcher.base_environment(os.environ, ["DOTNET_ROOT"], home, home)
        env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        probe = [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", "$true"]
        try:
            status = subprocess.run(probe, env=env, input=b"", capture_output=True, timeout=60).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"needs PowerShell, and pwsh does not start: {error}"
    return f"needs PowerShell, and pwsh exits with status {status}" if status else ""
