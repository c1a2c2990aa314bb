"""Tokens for the paths and addresses of one run, in every spelling that agents give them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from snapshot.base.errors import FormatError
from snapshot.session.tokens import TOKEN, Literals

CWD = "{{cwd}}"

_BOUNDARY = r"""[\s<>'"`()\[\]{},;:!?=]"""
# A path straight after a token is the rest of that token's path, not a new one.
_BEFORE = rf"(?:^|(?<={_BOUNDARY})(?<!\}}\}})|(?<![a-z0-9+.-]file://)(?<=file://)|(?<![a-z0-9+.-]file:///)(?<=file:///))"
_AFTER = rf"(?=\Z|[/\\]|{_BOUNDARY}|\.(?:\Z|{_BOUNDARY}))"
_STARTS = re.compile(_BEFORE, re.IGNORECASE)
_ENDS = re.compile(_AFTER)
_SEGMENT = r"""[^\s<>'"`()\[\]{},;:!?=/\\]+"""


def spellings(path: str) -> list[str]:
    """`path` as its own platform may write it."""
    if path.startswith("/private/"):
        return [path, path.removeprefix("/private")]
    if path.startswith("/"):
        return [path, "/private" + path]
    drives = {path, path[:1].lower() + path[1:], path[:1].upper() + path[1:]}
    # Doubled backslashes are how a Windows path looks inside a tool call's JSON arguments.
    return sorted({drive.replace("\\", slash) for drive in drives for slash in ("\\", "/", "\\\\")})


def mangled(path: str) -> dict[str, str]:
    """The spellings that agents derive from a path, for titles, folder names and URLs."""
    bare = re.sub(r"^(?:[A-Za-z]:)?[/\\]", "", path)
    return {
        "relative": bare,
        "dashed": re.sub(r"[/\\]", "-", bare),
        "slug": re.sub(r"[^A-Za-z0-9]", "-", bare),
        "quoted": quote(bare.replace("\\", "/"), errors="replace"),
        "encoded": quote(path, safe="", errors="replace"),
    }


@dataclass(frozen=True)
class Places:
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # token name -> path, then aliases
    literals: Mapping[str, str] = field(default_factory=dict)  # token -> text unique to this run
    guess_aliases: bool = False  # whether any path that ends like cwd is taken for it

    @classmethod
    def of_cwd(cls, cwd: object) -> "Places":
        """The places that a fixture's header tells of: none, if it is already tokenised."""
        known = isinstance(cwd, str) and "{{" not in cwd and cwd.strip("/\\")
        return cls({"cwd": (str(cwd),)} if known else {})

    @cached_property
    def values(self) -> dict[str, str]:
        """What each token stands for in this run."""
        exact = {f"{{{{{name}}}}}": aliases[0] for name, aliases in self.paths.items()}
        return {**{token: text for text, token in reversed(self._mangled.items())}, **self.literals, **exact}

    @cached_property
    def _exact(self) -> dict[str, str]:
        named = [(name, alias) for name, aliases in self.paths.items() for alias in aliases]
        return {text: f"{{{{{name}}}}}" for name, alias in reversed(named) for text in spellings(alias)}

    @cached_property
    def _mangled(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, aliases in self.paths.items():
            # Windows tools write either separator, and a URL always has forward ones.
            spelled = dict.fromkeys(text for alias in aliases for text in (alias, alias.replace("\\", "/")))
            for form, text in (pair for path in spelled for pair in mangled(path).items()):
                # Without its slashes, a short path is an ordinary word.
                if len(text) >= 24:
                    found.setdefault(text, f"{{{{{name}:{form}}}}}")
        return found

    @cached_property
    def _at_boundaries(self) -> Literals:
        return Literals(self._exact, _is_whole_path)

    @cached_property
    def _anywhere(self) -> Literals:
        # A path long enough to be mangled is also unmistakable away from a boundary.
        exact = {text: token for text, token in self._exact.items() if token == "{{run}}"}
        literals = {text: token for token, text in self.literals.items() if text}
        return Literals({**self._mangled, **exact, **literals}, _ends_word)

    @cached_property
    def _alias(self) -> tuple[str, re.Pattern[str]]:
        base = re.split(r"[/\\]", self.paths["cwd"][0].rstrip("/\\"))[-1]
        if not base or base.endswith(":"):
            raise FormatError("cannot tokenize a cwd without a basename", "Run in a folder below the root.")
        path = rf"(?:[A-Za-z]:)?(?:[/\\]{_SEGMENT})*?[/\\]{re.escape(base)}"
        return base, re.compile(f"(?i:{_BEFORE}){path}{_AFTER}")

    def tokenise(self, text: str) -> str:
        text = self._anywhere.replace(self._at_boundaries.replace(text))
        if self.guess_aliases and self._alias[0] in text:
            text = self._alias[1].sub(CWD, text)
        while "/private" + CWD in text:
            text = text.replace("/private" + CWD, CWD)
        return text

    def restore(self, text: str) -> str:
        """`text` with this run's value in place of each of these tokens."""
        return TOKEN.sub(lambda match: self.values.get(match[0], match[0]), text)


def _is_whole_path(text: str, start: int, end: int) -> bool:
    return bool(_STARTS.match(text, start) and _ENDS.match(text, end))


def _ends_word(text: str, start: int, end: int) -> bool:
    following = text[end : end + 1]
    return not (following.isascii() and following.isalnum())
