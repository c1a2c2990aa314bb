"""Editing a YAML file as text, so that every other byte, and with it every comment, stays.

Libraries that load and dump a file respell it, and put a new key between a comment and what it describes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import yaml

from snapshot.base.jsonio import Json


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """An alias stands where it is written, and not where its anchor is."""
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        alias = self.get_event()  # type: ignore[no-untyped-call]
        return yaml.ScalarNode("", f"*{alias.anchor}", alias.start_mark, alias.end_mark)


def merged(old: Json, new: Json) -> Json:
    """What `merge` is to make of a value: mappings gain keys, and lists the members that they lack."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return old + [member for member in new if member not in old]
    return new


def merge(text: str, new: Json) -> str:
    """`text` has LF line ends. An edit of an anchored value changes its aliases too, so check the result."""
    root = yaml.compose(text, Loader=_Loader)
    assert root is not None
    # From the end, so that places hold. Of two at one place, the inner was found first and goes first.
    for edit in sorted(_edits(text, root, new), key=lambda one: one.start)[::-1]:
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def remove(text: str, place: tuple[str, ...]) -> str:
    """`text` without the key at `place`, if it is there. Comments around it stay."""
    node = yaml.compose(text, Loader=_Loader)
    for name in place:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if not (found := [pair for pair in pairs if pair[0].value == name]):
            return text
        holder, (key, node) = node, found[0]
    assert isinstance(holder, yaml.MappingNode)
    assert node is not None
    start, end = key.start_mark.index, _end(text, node)
    if holder.flow_style:
        return text[:start] + text[end:].lstrip().removeprefix(",").lstrip()
    return text[: start - key.start_mark.column] + text[end:].partition("\n")[2]


def _edits(text: str, node: yaml.Node, new: Json) -> Iterator[_Edit]:
    if isinstance(node, yaml.MappingNode) and isinstance(new, dict):
        known = {key.value: member for key, member in node.value}
        for key in (key for key in new if key in known):
            yield from _edits(text, known[key], new[key])
        yield from _appended(text, node, {key: value for key, value in new.items() if key not in known})
    elif isinstance(node, yaml.SequenceNode) and isinstance(new, list):
        yield from _appended(text, node, [one for one in new if one not in (m.value for m in node.value)])
    else:
        start, end = node.start_mark.index, len(text[: node.end_mark.index].rstrip())
        yield _Edit(start, max(start, end), " " * (start >= end) + _dump([new], flow=True)[1:-1])


def _appended(text: str, node: yaml.CollectionNode, members: Json) -> Iterator[_Edit]:
    if not members:
        return
    if node.flow_style:
        place = _last(node).end_mark.index if node.value else node.end_mark.index - 1
        yield _Edit(place, place, ", " * bool(node.value) + _dump(members, flow=True)[1:-1])
        return
    place = (text + "\n").index("\n", _end(text, node))
    first = (node.value[0][0] if isinstance(node, yaml.MappingNode) else node.value[0]).start_mark
    line = text[first.index - first.column : first.index]
    lines = _dump(members, flow=False).split("\n")
    yield _Edit(place, place, "".join(f"\n{' ' * (len(line) - len(line.lstrip()))}{one}" for one in lines))


def _end(text: str, node: yaml.Node) -> int:
    """Where its text ends. A block's own mark lies after the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = _last(node)
    return len(text[: node.end_mark.index].rstrip())


def _last(node: yaml.CollectionNode) -> yaml.Node:
    last: yaml.Node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return last


def _dump(value: Json, flow: bool) -> str:
    return yaml.safe_dump(
        value, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=10**6
    ).strip()
