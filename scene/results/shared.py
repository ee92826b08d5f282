"""Materials and node groups that are built once for a file, and shared."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import bpy
from bpy.types import ID, NodesModifier, NodeTree, Object

from ..model.migrations import FORMAT
from ..model.stamps import STAMP, Role, role_of, stamp, stamp_of

_Block = TypeVar("_Block", bound=ID)


def shared(
    blocks: Iterable[_Block], role: Role, purpose: str, edition: int, build: Callable[[], _Block]
) -> _Block:
    """The file's own for `purpose`, or a new one. Raise `edition` when `build` changes.

    Those of other editions are left as they are, with whatever the artist did to them.
    """
    for block in blocks:
        if (
            not block.library
            and purpose_of(block) == purpose
            and stamp_of(block)["edition"] == edition
        ):
            return block
    block = build()
    stamp(block, role, purpose=purpose, edition=edition)
    return block


def shared_group(purpose: str, edition: int, build: Callable[[], NodeTree]) -> NodeTree:
    return shared(bpy.data.node_groups, Role.NODES, purpose, edition, build)


def purpose_of(block: ID | None) -> str | None:
    """None for the artist's own, and for what a newer release made."""
    if not block or not role_of(block) or block[STAMP]["format"] > FORMAT:
        return None
    return stamp_of(block).get("purpose")


def modifiers_for(obj: Object, purpose: str) -> list[NodesModifier]:
    """Known by their node group, as the artist can rename them."""
    return [
        m
        for m in obj.modifiers
        if isinstance(m, NodesModifier) and purpose_of(m.node_group) == purpose
    ]
