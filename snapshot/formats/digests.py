"""Storing an agent's own prose as hashes, so that a change is caught without the text being committed."""

import hashlib
import re
from collections.abc import Callable, Mapping

from snapshot.base.jsonio import Json, JsonObject, dig, map_strings, replace_at
from snapshot.formats import messages
from snapshot.formats.values import forward_slashes

DIGEST = re.compile(r"\{\{digest:[0-9a-f]{12}\}\}")
_DIGESTED = re.compile(rf"(?:{DIGEST.pattern}\n?)+")
_PARAGRAPH_END = re.compile(r"(?<=\n\n)(?=[^\n])")

# Shorter context is a label or a fact, such as the working folder, and reads better as it is.
LONG_PASSAGE = 100

CONTEXT = {
    "user/message": ["data"],
    "developer/message": ["data", "message"],
    "agent/inbox/spliced": ["data", "inserted", "*"],
}


class Digester:
    """`passages` remembers the text behind each hash, for diffs."""

    def __init__(self, fold: Callable[[str, str], str] = forward_slashes) -> None:
        self._fold = fold
        self.passages: dict[str, str] = {}

    def _hash(self, text: str) -> str:
        token = f"{{{{digest:{hashlib.sha256(text.encode('utf-8', 'surrogatepass')).hexdigest()[:12]}}}}}"
        self.passages[token] = text
        return token

    def prose(self, text: str) -> str:
        """One hash a paragraph, each on its own line."""
        if not text or _DIGESTED.fullmatch(text):
            return text
        return "\n".join(map(self._hash, _PARAGRAPH_END.split(text)))

    def schemas(self, tools: Json) -> Json:
        def description(text: str, key: str) -> str:
            return self._hash(text) if key == "description" and not DIGEST.fullmatch(text) else text

        return map_strings(tools, description)

    def event(self, event: JsonObject, fields: Mapping[str, tuple[str, ...]], in_child: bool) -> JsonObject:
        """Hash the long passages of context messages, and of the composition's `promptFields`."""
        if event["type"] in CONTEXT:
            event = replace_at(event, CONTEXT[event["type"]], lambda m: self._message(m, in_child))
        for path in fields.get(event["type"], ()):
            event = replace_at(event, path.split("."), self._long)
        return event

    def _message(self, message: Json, in_child: bool) -> Json:
        if not messages.is_typed(message):
            return self._long(message)
        content = dig(message, "content")
        # A child's task is the first block. The agent adds its own instructions after it.
        if in_child and isinstance(content, list):
            return {**message, "content": content[:1] + self._long(content[1:])}
        return message

    def _long(self, value: Json) -> Json:
        def passage(text: str, key: str) -> str:
            return self.prose(self._fold(text, key)) if len(text) >= LONG_PASSAGE else text

        return map_strings(value, passage)


def reveal(text: str, passages: Mapping[str, str]) -> str:
    """`text` with each known hash replaced by what it stands for."""
    return re.sub(rf"({DIGEST.pattern})\n?", lambda match: passages.get(match[1], match[0]), text)
