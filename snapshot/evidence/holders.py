"""Which pins hold each prompt and list of tools, so that storing one class need not read all the others."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from snapshot.base.errors import FormatError
from snapshot.formats import sidecars
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import layout
from snapshot.suite.scenario import Suite


def own_text(tree: Tree, path: str) -> str:
    """Empty for a sidecar that is missing, or that stands for another."""
    with suppress(FormatError):
        return "" if sidecars.same_as(text := tree.text(path)) else text
    return ""


class Holders:
    def __init__(self, suite: Suite) -> None:
        self._tree = Tree(suite.root)
        self._order = {key: number for number, key in enumerate(suite.scenarios)}
        self._texts = {f"{key}/{name}": "" for name, keys in layout.owners(suite).items() for key in keys}
        self._keys: dict[tuple[str, str], set[str]] = defaultdict(set)  # by name and text
        self.read(list(self._texts))

    def __contains__(self, path: str) -> bool:
        return path in self._texts

    def read(self, paths: Iterable[str]) -> None:
        """Those of them that are sidecars have been written."""
        for path in filter(self.__contains__, paths):
            key, _, name = path.rpartition("/")
            self._keys[name, self._texts[path]].discard(key)
            self._texts[path] = own_text(self._tree, path)
            if self._texts[path]:
                self._keys[name, self._texts[path]].add(key)

    def of(self, name: str, text: str) -> list[str]:
        """In the suite's order."""
        return sorted(self._keys[name, text], key=self._order.__getitem__)
