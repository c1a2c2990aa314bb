"""Which releases of a package are published. The installer is asked, so that its own settings apply."""

import re
import subprocess
import sys

from snapshot.agent import install, runtimes
from snapshot.base import jsonio
from snapshot.base.errors import UsageError
from snapshot.suite.package import Install

_TIMEOUT = 120  # seconds
_FINAL = re.compile(r"[0-9]+(\.[0-9]+)*(\.post[0-9]+)?")


def between(old: Install, new: Install) -> list[str]:
    """The versions from one to the other, with both. Previews count only if one of the two is a preview."""
    published = _published(old)
    for one in (old, new):
        if one.version not in published:
            hint = f"Spell it as the registry does. The latest are {', '.join(published[-5:])}."
            raise UsageError(f"{one.tool} does not list version {one.version} of {one.package}", hint)
    first, last = published.index(old.version), published.index(new.version)
    span = published[first : last + 1] if first <= last else published[last : first + 1][::-1]
    is_final = all(_FINAL.fullmatch(one.version) for one in (old, new))
    return [version for version in span if _FINAL.fullmatch(version) or not is_final]


def newest_npm(package: str, wanted: str) -> tuple[str, list[str]]:
    """The version that npm takes for a tag or a range, and the names of its programs."""
    one = Install("npm", f"{package}@{wanted}")
    said = _ask([install.npm(), "view", "--json", "--", one.spec, "name", "version", "bin"], one)
    if not (found := jsonio.objects(jsonio.as_list(jsonio.loads(said.strip() or "[]")))):
        raise UsageError(f"npm does not list version {wanted} of {package}", "Spell it as the registry does.")
    return found[-1]["version"], list(found[-1].get("bin", ()))


def newest_pip(package: str) -> str:
    published = _published(Install("pip", f"{package}==0"))
    return [*published, *filter(_FINAL.fullmatch, published)][-1]


def _published(one: Install) -> list[str]:
    """The oldest first."""
    if one.tool == "npm":
        listed = jsonio.loads(_ask([install.npm(), "view", one.package, "versions", "--json"], one))
        return list(jsonio.strings(listed))  # a single version comes as text
    command = [sys.executable, "-m", "pip", "index", "versions", "--pre", "--no-input", one.package]
    command += ["--python-version", runtimes.python_version(one)] if one.python else []
    found = re.search(r"^Available versions: (.*)$", _ask(command, one), re.MULTILINE)
    return found[1].strip().split(", ")[::-1] if found else []


def _ask(command: list[str], one: Install) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
        if not done.returncode:
            return done.stdout
        problem = "\n".join(done.stderr.strip().splitlines()[-6:])
    except subprocess.TimeoutExpired:
        problem = f"no answer in {_TIMEOUT} s"
    hint = "Check its name, and your access to the registry."
    raise UsageError(f"{one.tool} could not list the releases of {one.package}:\n{problem}", hint)
