"""Finding an extension's own words among all that an agent tells its model.

The rest is the agent's prose, which changes with each release and is no part of an extension's evidence.
"""

import re
from collections.abc import Iterable, Iterator

from snapshot.base.jsonio import strings
from snapshot.formats.model_request import ModelRequest

_TELLING = 12  # characters, from which a text is not found by chance
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r'"([^"]+)"|\'([^\']+)\'|`([^`]+)`')
_VALUE = re.compile(r"[\w-]+: +(.+)")  # as in the front matter of a skill
_CUTS = re.compile(r"\\n|\$?\{[^{}]*\}|\$\w+|%s")  # where a program or an agent fills something in


class OwnWords:
    """`sources` are the author's texts, with their names. A phrase is given once, when it is first told."""

    def __init__(self, sources: Iterable[tuple[str, str]], prompts: Iterable[str]) -> None:
        self._lines = [
            (name, line)
            for name, text in sources
            for line in dict.fromkeys(map(str.strip, text.splitlines()))
            if re.search(r"[^\W\d_]", line)
        ]
        self._read = set(prompts)

    def new_in(self, request: ModelRequest | None) -> dict[str, list[str]]:
        """By the name of their source. Results and replies are in the conversation already."""
        if request is None or not self._lines:
            return {}
        added = [one["content"] for one in request.messages if one["role"] not in ("assistant", "tool")]
        texts = dict.fromkeys(
            strings([request.system, added, [tool.get("description") for tool in request.tools]])
        )
        told = "\n".join(text for text in texts if text not in self._read)
        self._read.update(texts)
        whole_lines, words = set(map(str.strip, told.splitlines())), set(_WORD.findall(told))

        def is_told(phrase: str) -> bool:
            is_telling = len(phrase) >= _TELLING and " " in phrase
            return is_telling and words.issuperset(_WORD.findall(phrase)[1:-1]) and phrase in told

        found: dict[str, list[str]] = {}
        matched = set()
        for name, line in self._lines if told else ():
            if (
                phrases := [line]
                if line in whole_lines or is_told(line)
                else list(filter(is_told, _pieces(line)))
            ):
                found.setdefault(name, []).extend(phrases)
                matched.add((name, line))
        shown: dict[str, list[str]] = {}
        # A plugin's files share many lines. Those of the one that was told say nothing of the others.
        for name in sorted(found, key=lambda name: -len(found[name])):
            if not {phrase for phrases in shown.values() for phrase in phrases}.issuperset(found[name]):
                shown[name] = found[name]
        self._lines = [pair for pair in self._lines if pair[0] not in shown or pair not in matched]
        return {name: phrases for name, phrases in found.items() if name in shown}


def _pieces(line: str) -> Iterator[str]:
    inner = ["".join(groups) for groups in _QUOTED.findall(line)] + _VALUE.findall(line)[:1]
    pieces = (piece.strip() for text in (*inner, line) for piece in _CUTS.split(text))
    yield from dict.fromkeys(pieces)
