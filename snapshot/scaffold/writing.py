"""Making new files, all or none, and spelling text so that YAML reads it back as the same text."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from snapshot.base import files

TEMPLATES = Path(__file__).with_name("templates")

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")
# Editors follow YAML 1.1, in which these are not text.
_WORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _WORDS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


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
