"""Hidden helper objects, and the materials and node groups that a whole file shares.

A helper is an object in no collection that carries nodes, keys or a table for another object. It
lasts for as long as some object's metadata points at it.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeVar

import bpy
from bpy.types import ID, NodesModifier, NodeTree, Object

from .compat import has_users
from .data import discard
from .formats import FORMAT
from .lookup import get_mesh, get_node_groups
from .metadata import (
    METADATA_KEY,
    Role,
    get_role,
    pack_list,
    read_metadata,
    update_metadata,
    write_metadata,
)
from .modifiers import read_modifier_inputs, remove_modifier, set_input

_Block = TypeVar("_Block", bound=ID)

_BORROWER_COUNT = "shield_cast_pins"
"""A custom property of a mesh object: how many helpers need the rest position that we added."""


# Shared materials and node groups.


def ensure_shared(
    blocks: Iterable[_Block], role: Role, purpose: str, edition: int, build: Callable[[], _Block]
) -> _Block:
    """Return the local one of `blocks` with this purpose and edition, or `build` a new one.

    Raise `edition` when `build` changes. Data-blocks of other editions are left as they are, with
    whatever the artist did to them.
    """
    for block in blocks:
        if block.library or get_purpose(block) != purpose:
            continue
        if read_metadata(block)["edition"] == edition:
            return block
    block = build()
    write_metadata(block, role, purpose=purpose, edition=edition)
    return block


def ensure_node_group(purpose: str, edition: int, build: Callable[[], NodeTree]) -> NodeTree:
    """Return the file's node group with this purpose and edition, or `build` a new one."""
    return ensure_shared(bpy.data.node_groups, Role.NODES, purpose, edition, build)


def get_purpose(block: ID | None) -> str | None:
    """Return what the data-block is for, or None if the artist or a newer release made it."""
    if not block or not get_role(block) or block[METADATA_KEY]["format"] > FORMAT:
        return None
    return read_metadata(block).get("purpose")


def find_modifiers(obj: Object, purpose: str) -> list[NodesModifier]:
    """Return the object's modifiers whose node group has this purpose.

    Their names are no guide, as the artist can change them.
    """
    return [
        modifier
        for modifier in obj.modifiers[:]
        if isinstance(modifier, NodesModifier) and get_purpose(modifier.node_group) == purpose
    ]


# Helpers.


def new_helper(name: str, data: ID | None, role: Role = Role.HELPER) -> Object:
    """Return a new helper, in no collection. Blender evaluates it because others depend on it."""
    helper = bpy.data.objects.new(f".{name}", data)
    write_metadata(helper, role)
    # Appending links it into the scene; even then it draws nothing.
    helper.empty_display_size = 0
    helper.hide_select = True
    helper.hide_render = True
    return helper


def discard_with_data(objects: Iterable[Object]) -> None:
    """Delete the objects, with the data, the actions and the node groups that only they use."""
    for obj in objects:
        used_blocks: list[ID | None] = [obj.data]
        if obj.animation_data:
            used_blocks.append(obj.animation_data.action)
        # A shared group stays, as it may be handed out again before it is gone.
        used_blocks += [group for group in get_node_groups(obj) if not get_purpose(group)]
        unshared = [block for block in used_blocks if block and not has_users(block, beyond=1)]
        discard([obj, *unshared])


def get_helpers(obj: ID) -> list[Object]:
    """Return the helpers that the object's metadata points at, less any that were deleted."""
    helpers = read_metadata(obj).get("helpers", {})
    return [helper for helper in helpers.values() if helper]


def hold_helpers(obj: Object, helpers: Sequence[Object]) -> None:
    """Point the object's metadata at `helpers`, and delete earlier ones that nothing else uses."""
    earlier_helpers = get_helpers(obj)
    if earlier_helpers or helpers:
        update_metadata(obj, helpers=pack_list(helpers) or None)
    for helper in earlier_helpers:
        # Appending puts a helper into a collection, which then counts as a user.
        if not helper.users or (helper.users == 1 and helper.users_collection):
            hold_helpers(helper, [])
            _give_back_rest_position(helper)
            discard_with_data([helper])


def borrow_rest_position(helper: Object, skin: Object) -> None:
    """Turn on Add Rest Position for the mesh object `skin`, for as long as `helper` exists."""
    is_artists_choice = skin.add_rest_position_attribute and _BORROWER_COUNT not in skin
    if is_artists_choice:
        return
    skin.add_rest_position_attribute = True
    skin[_BORROWER_COUNT] = skin.get(_BORROWER_COUNT, 0) + 1
    update_metadata(helper, borrowed_from=skin)


def _give_back_rest_position(helper: Object) -> None:
    """Turn Add Rest Position off again, if `helper` is the last that borrowed it."""
    skin = read_metadata(helper).get("borrowed_from")
    if skin and _BORROWER_COUNT in skin:
        # A handler cannot delete the helper, which may therefore come here again.
        update_metadata(helper, borrowed_from=None)
        skin[_BORROWER_COUNT] -= 1
        if skin[_BORROWER_COUNT] <= 0:
            del skin[_BORROWER_COUNT]
            skin.add_rest_position_attribute = False


def discard_unused_helpers(roles: Container[object] = (Role.HELPER,)) -> None:
    """Delete the local objects of these roles that have no users.

    They lost their holder, or were replaced at a time when nothing could be deleted.
    """
    unused = [obj for obj in bpy.data.objects if not obj.users and get_role(obj) in roles]
    for helper in unused:
        if not helper.library:
            _give_back_rest_position(helper)
            # Its own helpers are still inputs of its nodes, but of nothing else.
            discard_with_data([helper, *get_helpers(helper)])


# Helpers that are inputs of our modifiers.


def find_input_table(obj: Object, purpose: str, name: str) -> bpy.types.Mesh | None:
    """Return the mesh of the helper in the input `name` of our modifier for `purpose`, if any."""
    modifiers = find_modifiers(obj, purpose)
    if not modifiers:
        return None
    helper = read_modifier_inputs(modifiers[0])[name]
    return get_mesh(helper) if helper else None


def remove_with_table(obj: Object, purpose: str, name: str) -> None:
    """Remove our modifiers for `purpose`, and the helper in their input `name` unless shared."""
    for modifier in find_modifiers(obj, purpose):
        helper = read_modifier_inputs(modifier)[name]
        remove_modifier(obj, modifier)
        # A duplicate shares it. Blender 5 does not count the users of a modifier's input.
        if helper and not _is_modifier_input(helper, purpose, name):
            discard_with_data([helper])


def _is_modifier_input(helper: Object, purpose: str, name: str) -> bool:
    """Return whether any modifier for `purpose` in the file has `helper` in its input `name`."""
    for obj in bpy.data.objects:
        for modifier in find_modifiers(obj, purpose):
            if read_modifier_inputs(modifier)[name] == helper:
                return True
    return False


def release_inputs(obj: Object) -> None:
    """Clear the object inputs of our modifiers, as Blender 4 counts each as a use of its helper."""
    for modifier in obj.modifiers:
        if not get_role(getattr(modifier, "node_group", None)):
            continue
        for name, value in read_modifier_inputs(modifier).items():
            if isinstance(value, Object):
                set_input(modifier, name, None)
