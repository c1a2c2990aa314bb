"""Tokens for the paths and addresses of one run, in every spelling that agents give them."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from urllib.parse import quote

from snapshot.base.memo import remembered
from snapshot.formats.tokens import TOKEN, Literals, Span, apart

CWD = "{{cwd}}"

_BOUNDARY = r"""[\s<>'"`()\[\]{},;:!?=]"""
# A path straight after a token is the rest of that token's path, not a new one.
_BEFORE = rf"(?:^|(?<={_BOUNDARY})(?<!\}}\}})|(?<![a-z0-9+.-]file://)(?<=file://)|(?<![a-z0-9+.-]file:///)(?<=file:///))"
_AFTER = rf"(?=\Z|[/\\]|{_BOUNDARY}|\.(?:\Z|{_BOUNDARY}))"
_STARTS = re.compile(_BEFORE, re.IGNORECASE)
_ENDS = re.compile(_AFTER)
# The random part of a run folder's name holds `_` and `.`, so that no two forms of its path are equal.
_MARKED = re.compile(r"snapshot-([a-z0-9]{2})_([a-z0-9]{2})\.([a-z0-9]+)\Z")


def marked(letters: str) -> str:
    """Eight or more random letters and digits, as they go into a run folder's name."""
    return f"{letters[:2]}_{letters[3:5]}.{letters[6:]}"


def spellings(path: str, macos: bool = True) -> list[str]:
    """`path` as its own platform may write it."""
    if path.startswith("/"):
        other = path.removeprefix("/private") if path.startswith("/private/") else "/private" + path
        return [path, other] if macos else [path]
    drives = {path, path[:1].lower() + path[1:], path[:1].upper() + path[1:]}
    # Doubled backslashes are how a Windows path looks inside a tool call's JSON arguments.
    return sorted({drive.replace("\\", slash) for drive in drives for slash in ("\\", "/", "\\\\")})


def mangled(path: str) -> dict[str, str]:
    """The spellings that agents derive from a path, for titles, folder names and URLs."""
    bare = re.sub(r"^(?:[A-Za-z]:)?[/\\]", "", path)
    return {
        "relative": bare,
        "dashed": re.sub(r"[/\\]", "-", bare),
        "word": re.sub(r"[^A-Za-z0-9_]", "-", bare),
        "underscored": re.sub(r"[^A-Za-z0-9]", "_", bare),
        "slug": re.sub(r"[^A-Za-z0-9]", "-", bare),
        "quoted": quote(bare.replace("\\", "/"), errors="replace"),
        "encoded": quote(path, safe="", errors="replace"),
    }


@dataclass(frozen=True)
class Places:
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # token name -> path, then aliases
    literals: Mapping[str, str] = field(default_factory=dict)  # token -> text unique to this run
    macos: bool = True  # whether `/private` before a path changes nothing

    @classmethod
    def of_run(cls, paths: Mapping[str, tuple[str, ...]], literals: Mapping[str, str]) -> "Places":
        return _shared(tuple(paths.items()), tuple(literals.items()), sys.platform == "darwin")

    @classmethod
    def of_cwd(cls, cwd: object) -> "Places":
        """The places that a fixture's header tells of: none, if it is already tokenised."""
        known = isinstance(cwd, str) and "{{" not in cwd and cwd.strip("/\\")
        return cls({"cwd": (str(cwd),)}) if known else _NONE

    @cached_property
    def values(self) -> dict[str, str]:
        """What each token stands for in this run."""
        exact = {f"{{{{{name}}}}}": aliases[0] for name, aliases in self.paths.items()}
        forms = {
            f"{{{{{name}:{form}}}}}": text
            for name, aliases in self.paths.items()
            for form, text in mangled(aliases[0]).items()
        }
        return {**forms, **self.literals, **exact}

    @cached_property
    def _marks(self) -> re.Pattern[str] | None:
        """Finds the marks in the run folder's name."""
        found = _MARKED.search(self.paths["run"][0]) if "run" in self.paths else None
        return re.compile(rf"{found[1]}[\W_]{found[2]}[\W_]{found[3]}") if found else None

    @cached_property
    def _exact(self) -> dict[str, str]:
        named = [(name, alias) for name, aliases in self.paths.items() for alias in aliases]
        # A URL quotes a path on some hosts, and has no need to on others.
        named += [(name, quote(a.replace("\\", "/"), "/:", errors="replace")) for name, a in named]
        return {
            text: f"{{{{{name}}}}}"
            for name, alias in reversed(named)
            for text in spellings(alias, self.macos)
        }

    def _forms(self, path: str) -> list[tuple[str, str]]:
        """Forms that are equal on some host share a name, or evidence would depend on the host."""
        same = {"quoted": "relative"}
        if not (self._marks and self._marks.search(path)):
            same |= {"word": "dashed", "slug": "dashed"}
        return [(same.get(form, form), text) for form, text in mangled(path).items()]

    @cached_property
    def _mangled(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, aliases in self.paths.items():
            # Windows tools write either separator, and a URL always has forward ones.
            spelled = dict.fromkeys(text for alias in aliases for text in (alias, alias.replace("\\", "/")))
            for form, text in (pair for path in spelled for pair in self._forms(path)):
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
    def tokenise(self) -> Callable[[str], str]:
        return remembered(self._tokenised)

    def _tokenised(self, text: str) -> str:
        text = self._anywhere.replace(self._at_boundaries.replace(text))
        while self.macos and "/private" + CWD in text:
            text = text.replace("/private" + CWD, CWD)
        return text

    def spans(self, text: str) -> list[Span]:
        """What `tokenise` replaces."""
        return apart(self._at_boundaries.spans(text), self._anywhere.spans(text))

    def restore(self, text: str) -> str:
        """`text` with this run's value in place of each of these tokens."""
        return TOKEN.sub(lambda match: self.values.get(match[0], match[0]), text)


_NONE = Places()


@lru_cache(2)
def _shared(
    paths: tuple[tuple[str, tuple[str, ...]], ...], literals: tuple[tuple[str, str], ...], macos: bool
) -> Places:
    """The scenarios on one kept agent have the same places, whose tables are then made once."""
    return Places(dict(paths), dict(literals), macos)


def _is_whole_path(text: str, start: int, end: int) -> bool:
    return bool(_STARTS.match(text, start) and _ENDS.match(text, end))


def _ends_word(text: str, start: int, end: int) -> bool:
    following = text[end : end + 1]
    return not (following.isascii() and following.isalnum())
