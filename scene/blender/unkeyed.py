"""Changes to animated values that the artist has not keyed yet. A change of frame discards them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import bpy
from bpy.types import ID

from .keys import playing_curves

_CUSTOM_PROPERTY = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]')


def animated_blocks() -> list[ID]:
    """All in the file that have animation data, with the node trees inside materials and worlds."""
    kinds = [prop.identifier for prop in bpy.data.bl_rna.properties if prop.type == "COLLECTION"]
    blocks = {block for kind in kinds for block in getattr(bpy.data, kind)}
    blocks |= {getattr(block, "node_tree", None) for block in blocks}
    return [block for block in blocks if getattr(block, "animation_data", None)]


class UnkeyedValues:
    def __init__(self, also: Iterable[tuple[ID, str]] = ()) -> None:
        """`also` names values that other actions are about to animate."""
        self._values: list[tuple[ID, str, Any]] = []
        playing = {(b, curve.data_path) for b in animated_blocks() for curve in playing_curves(b)}
        for block, path in playing.union(also):
            # A curve may name a bone or a property that is gone.
            with suppress(ValueError):
                self._values.append((block, path, _value(block, path)))

    def restore(self) -> None:
        for block, path, before in self._values:
            # In a second window, the artist may have deleted it meanwhile.
            with suppress(ValueError, ReferenceError):
                if _value(block, path) != before:
                    _set(block, path, before)


def _value(block: ID, path: str) -> Any:
    value = block.path_resolve(path)
    return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str) else value  # pyright: ignore[reportArgumentType]


def _set(block: ID, path: str, value: Any) -> None:
    custom = _CUSTOM_PROPERTY.fullmatch(path)
    holder_path, name = custom.groups() if custom else path.rpartition(".")[::2]
    holder: Any = block.path_resolve(holder_path) if holder_path else block
    if not custom:
        setattr(holder, name, value)
        return
    name = bpy.utils.unescape_identifier(name)
    if isinstance(value, tuple):
        holder[name][:] = value
    else:
        holder[name] = value
    block.update_tag()
