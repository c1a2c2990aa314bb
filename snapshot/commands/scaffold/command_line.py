"""From the command that a user types in their project to one that works in a throw-away workspace."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from snapshot.base import files
from snapshot.base.errors import UsageError

_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
_OPTION = re.compile(r"--?[A-Za-z][\w-]*=")
_OPERATOR = re.compile(r"[|&;]+|[0-9]?[<>].*")


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]


def split(text: str, flag: str, windows: bool = os.name == "nt") -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        lexer.escape = ""  # a backslash separates folders there
    try:
        words = list(lexer)
    except ValueError as error:
        raise UsageError(f"{flag} cannot be split into words: {error}", "Close every quote.") from None
    if operator := next(filter(_OPERATOR.fullmatch, words), None):
        raise UsageError(
            f"{flag} holds {operator!r}, but no shell runs it", "Put it in a script, and name the script."
        )
    return words


def launch(text: str, suite: Path, flag: str) -> Launch:
    """Paths are read from the current folder, and written from `{{suite}}`."""
    words, env = split(text, flag), {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        env[name] = _argument(value, suite)
    if not words:
        raise UsageError(f"{flag} names no program", f'For example: {flag} "python3 main.py"')
    program, *arguments = words
    if arguments[:1] == ["-m"] and arguments[1:] and _is_local_module(arguments[1]):
        env.setdefault("PYTHONPATH", _anchored(".", suite))
    on_path = os.path.basename(program) == program and shutil.which(program)
    first = program if on_path else _argument(program, suite)
    return Launch([first, *(_argument(word, suite) for word in arguments)], env)


def _is_local_module(name: str) -> bool:
    top = name.partition(".")[0]
    return os.path.isdir(top) or os.path.isfile(f"{top}.py")


def _argument(word: str, suite: Path) -> str:
    option = match[0] if (match := _OPTION.match(word)) else ""
    value = word.removeprefix(option)
    return option + _anchored(value, suite) if _is_project_path(value) else word


def _is_project_path(word: str) -> bool:
    if os.path.isabs(word):
        return Path(word).is_relative_to(Path.cwd())
    first, *rest = word.replace(os.sep, "/").split("/")
    # A bare word that only matches a folder is more likely a subcommand, such as `run` or `acp`.
    return first in (".", "..") or os.path.isfile(word) or (bool(rest) and os.path.exists(word))


def _anchored(path: str, suite: Path) -> str:
    # The system resolves `..` after links, so the way up starts from where the suite really is.
    start = os.path.realpath(suite)
    target = os.path.realpath(path) if files.is_inside(Path(path).parent, suite) else path
    return "{{suite}}/" + Path(os.path.relpath(target, start)).as_posix()
