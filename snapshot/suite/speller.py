"""Putting the calls of a script into one agent's words: its verbs, and the tools of its MCP servers."""

import posixpath
from contextlib import suppress
from pathlib import Path

from snapshot.base import files
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject, as_list
from snapshot.suite import script_file, servers, verbs
from snapshot.suite.composition import CWD, Composition
from snapshot.suite.verbs import Verb
from snapshot.suite.workspace import Seed


class Speller:
    """Takes replies in order. A patch quotes whole lines, so it follows each file's text from `seed` on."""

    def __init__(self, composition: Composition | None, seed: Path | Seed | None) -> None:
        self._composition, self._seed = composition, seed if isinstance(seed, Path) else None
        held = seed.entries if isinstance(seed, Seed) else ()
        self._texts = {entry.path: _as_text(entry.data) for entry in held}

    def reply(self, entry: JsonObject) -> JsonObject:
        if "calls" in entry:
            return {**entry, "calls": list(map(self.reply, entry["calls"]))}
        if act := verbs.written(entry):
            return entry | self._call(act, entry)
        tool = servers.named_tool(entry.get("tool", ""))
        if not (tool and self._composition):
            return entry
        conventions = self._composition.mcp
        if conventions.through is None:
            return entry | conventions.call_of(tool)
        given = entry.get("arguments", {})
        arguments = script_file.as_json_text(given) if isinstance(given, dict) else "".join(as_list(given))
        text = conventions.through.wrapped(conventions.name_of(tool), arguments)
        return entry | {"tool": conventions.through.tool, "input": text}

    def _call(self, act: verbs.Act, entry: JsonObject) -> JsonObject:
        if self._composition is None or act.verb not in self._composition.tools:
            given, name = entry[act.verb], "command" if act.command else "path"
            return {"tool": act.verb.value, "arguments": given if isinstance(given, dict) else {name: given}}
        template, path = self._composition.tools[act.verb], posixpath.normpath(act.path.removeprefix(CWD))
        text = self._text(path) if act.verb is Verb.EDIT and template.is_patch else ""
        is_allowed = all(answer.startswith("allow") for answer in as_list(entry.get("answer", [])))
        if is_allowed and act.verb in (Verb.WRITE, Verb.EDIT):
            self._texts[path] = text.replace(act.old, act.new, 1) if act.verb is Verb.EDIT else act.new
        return template.call(act, text)

    def _text(self, path: str) -> str:
        if path not in self._texts and self._seed and files.is_inside(self._seed / path, self._seed):
            with suppress(FormatError):  # a command may make it
                self._texts[path] = _as_text(files.read_bytes(self._seed / path))
        return self._texts.get(path, "")


def _as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
