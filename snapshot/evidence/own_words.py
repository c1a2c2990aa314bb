"""Finding an extension's own words among all that an agent tells its model.

The rest is the agent's prose, which changes with each release and is no part of an extension's evidence.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from snapshot.base.jsonio import strings
from snapshot.formats.model_request import ModelRequest

_TELLING = 12  # characters, from which a text is not found by chance
_HEADING = re.compile(r"#+ \w+(?: \w+)?$")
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
        self._after = {one: following[1] for one, following in pairwise([*self._lines, ("", "")])}
        self._read = set(prompts)
        self._telling = {
            line for _, line in self._lines if len(line) >= _TELLING and not _HEADING.match(line)
        }

    def is_own(self, text: str) -> bool:
        """Whether it has a whole line of the author's."""
        return not self._telling.isdisjoint(map(str.strip, text.splitlines()))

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
        whole_lines, words = set(map(str.strip, told.splitlines())) - {""}, set(_WORD.findall(told))

        def is_told(phrase: str) -> bool:
            is_telling = len(phrase) >= _TELLING and " " in phrase
            return is_telling and words.issuperset(_WORD.findall(phrase)[1:-1]) and phrase in told

        found: dict[str, dict[str, list[str]]] = {}  # the phrases of each line of each source
        for name, line in self._lines if told else ():
            phrases = [line] if line in whole_lines or is_told(line) else list(filter(is_told, _pieces(line)))
            # An agent's own prompt has headings such as `## Examples` too.
            following = self._after[name, line]
            if phrases and (not _HEADING.match(line) or following in whole_lines or is_told(following)):
                found.setdefault(name, {})[line] = phrases
        # A plugin's files share many phrases. Those of the one that was told say nothing of the others.
        taken = ""
        for name in sorted(found, key=lambda name: -sum(map(len, chain(*found[name].values())))):
            found[name] = {line: own for line, own in found[name].items() if any(p not in taken for p in own)}
            taken += "".join(f"{phrase}\n" for phrase in chain(*found[name].values()))
        self._lines = [(name, line) for name, line in self._lines if line not in found.get(name, ())]
        return {name: list(chain(*lines.values())) for name, lines in found.items() if lines}


def _pieces(line: str) -> Iterator[str]:
    inner = ["".join(groups) for groups in _QUOTED.findall(line)] + _VALUE.findall(line)[:1]
    pieces = (piece.strip() for text in (*inner, line) for piece in _CUTS.split(text))
    yield from dict.fromkeys(pieces)
