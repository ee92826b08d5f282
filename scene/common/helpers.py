"""What works behind the scenes: hidden helpers, and the materials and node groups of a file."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeVar

import bpy
from bpy.types import ID, NodesModifier, NodeTree, Object

from .compat import has_users
from .data import discard
from .formats import FORMAT
from .lookup import mesh_of, node_groups_of
from .metadata import (
    METADATA_KEY,
    Role,
    as_group,
    read_metadata,
    role_of,
    update_metadata,
    write_metadata,
)
from .nodes import inputs_of, remove_modifier, set_input

_Block = TypeVar("_Block", bound=ID)


def ensure_shared(
    blocks: Iterable[_Block], role: Role, purpose: str, edition: int, build: Callable[[], _Block]
) -> _Block:
    """The file's own for `purpose`, or a new one. Raise `edition` when `build` changes.

    Those of other editions are left as they are, with whatever the artist did to them.
    """
    for block in blocks:
        if (
            not block.library
            and purpose_of(block) == purpose
            and read_metadata(block)["edition"] == edition
        ):
            return block
    block = build()
    write_metadata(block, role, purpose=purpose, edition=edition)
    return block


def ensure_node_group(purpose: str, edition: int, build: Callable[[], NodeTree]) -> NodeTree:
    return ensure_shared(bpy.data.node_groups, Role.NODES, purpose, edition, build)


def purpose_of(block: ID | None) -> str | None:
    """None for the artist's own, and for what a newer release made."""
    if not block or not role_of(block) or block[METADATA_KEY]["format"] > FORMAT:
        return None
    return read_metadata(block).get("purpose")


def modifiers_for(obj: Object, purpose: str) -> list[NodesModifier]:
    """Known by their node group, as the artist can rename them."""
    return [
        m
        for m in obj.modifiers
        if isinstance(m, NodesModifier) and purpose_of(m.node_group) == purpose
    ]


_BORROWER = "shield_cast_pins"
"""On a mesh object: how many helpers need the rest positions that we switched on."""


def new_helper(name: str, data: ID | None, role: Role = Role.HELPER) -> Object:
    """An object for no collection. Blender evaluates it because others depend on it."""
    helper = bpy.data.objects.new(f".{name}", data)
    write_metadata(helper, role)
    # Appending links it into the scene; even then it draws nothing.
    helper.empty_display_size = 0
    helper.hide_select = True
    helper.hide_render = True
    return helper


def discard_with_data(objects: Iterable[Object]) -> None:
    """Helpers, with the data, the actions and the node groups that only they use."""
    for obj in objects:
        # A shared group may be handed out again before it is gone.
        groups = [group for group in node_groups_of(obj) if not purpose_of(group)]
        parts = [obj.data, obj.animation_data and obj.animation_data.action, *groups]
        discard([obj, *(part for part in parts if part and not has_users(part, beyond=1))])


def helpers_of(obj: ID) -> list[Object]:
    return [helper for helper in read_metadata(obj).get("helpers", {}).values() if helper]


def hold_helpers(obj: Object, helpers: Sequence[Object]) -> None:
    """A helper lasts for as long as some stamp points at it. Those that it replaces may go."""
    earlier = helpers_of(obj)
    if earlier or helpers:
        update_metadata(obj, helpers=as_group(helpers) or None)
    for helper in earlier:
        # Appending puts a helper into a collection, which then counts as a user.
        if not helper.users or (helper.users == 1 and helper.users_collection):
            hold_helpers(helper, [])
            _give_back_rest_position(helper)
            discard_with_data([helper])


def borrow_rest_position(helper: Object, skin: Object) -> None:
    """Have Blender keep the skin's rest positions for as long as `helper` needs them."""
    if not skin.add_rest_position_attribute or _BORROWER in skin:
        skin.add_rest_position_attribute = True
        skin[_BORROWER] = skin.get(_BORROWER, 0) + 1
        update_metadata(helper, borrowed_from=skin)


def _give_back_rest_position(helper: Object) -> None:
    skin = read_metadata(helper).get("borrowed_from")
    if skin and _BORROWER in skin:
        skin[_BORROWER] -= 1
        if skin[_BORROWER] <= 0:
            del skin[_BORROWER]
            skin.add_rest_position_attribute = False


def discard_unused_helpers(roles: Container[object] = (Role.HELPER,)) -> None:
    """Those that were replaced at a time when nothing could be deleted, or lost their holder."""
    unused = [obj for obj in bpy.data.objects if not obj.users and role_of(obj) in roles]
    for helper in (obj for obj in unused if not obj.library):
        # Its own helpers are still inputs of its nodes, but of nothing else.
        discard_with_data([helper, *helpers_of(helper)])


def table_of(obj: Object, purpose: str, name: str) -> bpy.types.Mesh | None:
    """The mesh of the helper that one of our modifiers has as its input `name`."""
    helpers = [inputs_of(modifier)[name] for modifier in modifiers_for(obj, purpose)]
    return mesh_of(helpers[0]) if helpers and helpers[0] else None


def remove_with_table(obj: Object, purpose: str, name: str) -> None:
    for modifier in modifiers_for(obj, purpose):
        helper = inputs_of(modifier)[name]
        remove_modifier(obj, modifier)
        # A duplicate shares it. Blender 5 does not count the users of a modifier's input.
        others = [other for obj in bpy.data.objects for other in modifiers_for(obj, purpose)]
        if helper and all(inputs_of(other)[name] != helper for other in others):
            discard_with_data([helper])


def release_inputs(obj: Object) -> None:
    """Our modifiers let go of the helpers that they read, which Blender 4 counts as a use."""
    for modifier in obj.modifiers:
        if role_of(getattr(modifier, "node_group", None)):
            for name, value in inputs_of(modifier).items():
                if isinstance(value, Object):
                    set_input(modifier, name, None)
