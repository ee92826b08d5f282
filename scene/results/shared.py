"""Materials and node groups that are built once for a file, and shared."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import bpy
from bpy.types import ID, Modifier, NodeTree, Object

from ..blender.discarding import discard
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


def modifiers_for(obj: Object, purpose: str) -> list[Modifier]:
    """Known by their node group, as the artist can rename them."""
    return [m for m in obj.modifiers if purpose_of(getattr(m, "node_group", None)) == purpose]


def new_helper(name: str, data: bpy.types.Mesh | None, role: Role = Role.HELPER) -> Object:
    """An object for no collection. Blender evaluates it because others depend on it."""
    helper = bpy.data.objects.new(f".{name}", data)
    stamp(helper, role)
    # Appending links it into the scene; even then it draws nothing.
    helper.empty_display_size, helper.hide_select, helper.hide_render = 0, True, True
    return helper


def discard_with_data(objects: Iterable[Object]) -> None:
    """Helpers, with the meshes, the actions and the node groups that only they use."""
    for obj in objects:
        groups = [getattr(modifier, "node_group", None) for modifier in obj.modifiers]
        parts = [obj.data, obj.animation_data and obj.animation_data.action, *groups]
        discard([obj, *(part for part in parts if part and part.users == 1)])
