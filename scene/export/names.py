"""Choosing names for the nodes of an exported file, which every importer leaves as they are."""

import re
from collections.abc import Iterable

_LONGEST_STEM = 50
"""The most bytes that are kept of a name. Blender keeps 63, and an ending may follow."""
_HINT_WORDS = "col|colonly|convcol|convcolonly|navmesh|noimp|occ|occonly|rigid|vehicle|wheel"
_HINT = re.compile(rf"_+(?=({_HINT_WORDS})[\d_]*$)", re.IGNORECASE)
"""Godot renames, replaces or drops a node whose name ends in one of these words, or in that and
a number. This matches the underscores before the word."""
_WRITTEN_HINT = re.compile(rf"[-$]({_HINT_WORDS})[\d.]*$")
"""A hint as Godot's manual writes it, which no name has by chance."""
_IMPORTERS_NAMES = ("AnimationPlayer", "Skeleton", "Skeleton3D")
"""Godot adds nodes of these names."""


class NodeNames:
    """Hands out names that no importer changes, or confuses with another node's or a bone's."""

    def __init__(self, taken: Iterable[str]) -> None:
        """Start with the names that the file has anyway: its scene's and its bones'."""
        self._used = {_simplify_name(name) for name in [*taken, *_IMPORTERS_NAMES]}

    def claim(self, wanted: str, ending: str = "", keeps_hint: bool = False) -> str:
        """Return a name like `wanted`. It ends in an import hint only with `keeps_hint`."""
        word = re.sub(r"\W+", "_", wanted)
        stem = word.encode()[:_LONGEST_STEM].decode(errors="ignore") + ending
        if not keeps_hint:
            stem = _HINT.sub("", stem)
        name = stem
        number = 1
        while _simplify_name(name) in self._used:
            number += 1
            name = f"{stem}_{number}"
        self._used.add(_simplify_name(name))
        return name


def has_written_hint(name: str) -> bool:
    """Return whether the artist ended this name in an import hint for Godot, as in "Wall-col"."""
    return bool(_WRITTEN_HINT.search(name))


def _simplify_name(name: str) -> str:
    """Return what the most careless importer leaves of a name."""
    return re.sub(r"[\W_]", "", name).casefold()
