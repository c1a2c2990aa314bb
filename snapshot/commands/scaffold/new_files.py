"""Making new files, all or none, and spelling text so that YAML reads it back as the same text."""

import contextlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from snapshot.base import files
from snapshot.base.jsonio import Json
from snapshot.base.yamlio import UNMEANT_ESCAPE
from snapshot.planning.options import Options
from snapshot.suite.schemas import SCHEMAS

TEMPLATES = Path(__file__).with_name("templates")

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")
_SENTENCE = re.compile(r"[A-Za-z](?:[\w ,.!?'\"()/+-]*[\w.!?'\")])?")
_WIDTH = 90
# Editors follow YAML 1.1, in which these are not text.
_WORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _WORDS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    if UNMEANT_ESCAPE.search(quoted):
        quoted = '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def entries(values: list[Json], indent: str = "") -> str:
    """A YAML list as people write one: an entry's keys on lines of their own, and short values inline."""
    return "".join(f"{indent}- {_node(value, indent + '  ', is_entry=True).lstrip(' ')}" for value in values)


def mapping(fields: dict[str, Json]) -> str:
    return _node(fields, "", is_entry=True)


def _node(value: Json, indent: str, is_entry: bool = False) -> str:
    """What follows a `-` or a key's colon, up to and with its last line end."""
    inline = _inline(value)
    if isinstance(value, str):
        body = value.removesuffix("\n")
        lines = body.split("\n")
        if (
            len(lines) > 1
            and all(ln.expandtabs().isprintable() and ln == ln.rstrip() for ln in lines)
            and lines[0][:1].strip()
            and lines[-1]
        ):
            return f" |{'-' * (body == value)}\n" + "".join(f"{indent}{ln}".rstrip() + "\n" for ln in lines)
        return f" {value if _SENTENCE.fullmatch(value) and value.lower() not in _WORDS else inline}\n"
    if isinstance(value, dict) and value and (is_entry or len(inline) > _WIDTH):
        text = "".join(f"{indent}{scalar(key)}:{_node(one, indent + '  ')}" for key, one in value.items())
        return text if is_entry else f"\n{text}"
    is_long = isinstance(value, list) and (
        len(inline) > _WIDTH or any(isinstance(one, dict) for one in value)
    )
    return f"\n{entries(value, indent)}" if is_long and not is_entry else f" {inline}\n"


def _inline(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{scalar(key)}: {_inline(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and '"' in value and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return scalar(value) if isinstance(value, str) else json.dumps(value)


def render(template: str, **values: Any) -> bytes:
    """Templates use `<< >>` and `<% %>`, since `{{ }}` is part of what they write."""
    import jinja2

    environment = jinja2.Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"yaml": scalar, "json": json.dumps}
    return environment.from_string(files.read_text(TEMPLATES / f"{template}.jinja")).render(values).encode()


def schema_path(root: Path, key: str, name: str) -> str:
    """From that scenario's folder; empty if `init` has not written the schema."""
    path = f"{SCHEMAS}/{name}.schema.json"
    return "../" * len(key.split("/")) + path if (root / path).exists() else ""


def schema_comment(root: Path, key: str, name: str) -> str:
    path = schema_path(root, key, name)
    return f"# yaml-language-server: $schema={path}\n" if path else ""


def command(root: Path, *words: str) -> str:
    """A `snapshot` command for this suite, ready to paste."""
    return shlex.join(
        ["snapshot", *words, *([] if root == Path(Options.suite) else ["--suite", root.as_posix()])]
    )


class Creation(contextlib.ExitStack):
    """On any error, or Ctrl-C, whatever it made is removed. Nothing that exists is opened for writing."""

    def _made(self, path: Path) -> None:
        def undo(error: object, *_: object) -> None:
            with contextlib.suppress(OSError):
                if error:
                    files.remove_tree(path)

        self.push(undo)

    def folder(self, path: Path) -> None:
        if not os.path.isdir(path.parent):
            self.folder(path.parent)
        path.mkdir()
        self._made(path)

    def file(self, path: Path, data: bytes) -> None:
        if not os.path.isdir(path.parent):
            self.folder(path.parent)
        with path.open("xb") as file:
            self._made(path)
            file.write(data)
