"""Write the fight's outputs in order, in place of the last solve's, or suspend them for a while."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import Object

from ...common.animation import UnkeyedValues, remove_constraints_to
from ...common.data import batch_discards, discard, set_temporarily
from ...common.depsgraph import get_depsgraph
from ...common.guard_constraints import gather_guard_helpers
from ...common.helpers import (
    discard_unused_helpers,
    find_modifiers,
    get_helpers,
    hold_helpers,
    release_inputs,
)
from ...common.lookup import deduplicate
from ...common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    find_objects,
    get_role,
    update_metadata,
)
from ...shields.look.opening import OPENING
from ...shields.look.ripples import RIPPLES
from ...shields.look.wear import BREAK_FRAME, WEAR
from ...shields.objects import remove_our_objects
from ..impacts.found import Found
from ..impacts.records import POSE_TABLE, add_holder, store_impacts
from ..settings import HOLDERS, Fight
from ..volley.bolts import read_bolt_inputs
from .base import Kept, ObjectPool, Output, list_editable_objects, reset_transform
from .blocked import BlockedShots, gather_path_overrides, release_overrides
from .copies import gather_named_guns, list_made_objects, release_copies
from .cues import SoundStrips
from .flares import Flares
from .flashes import Flashes
from .layers import EffectLayers
from .lights import Lights
from .markers import Markers
from .ripples import Ripples
from .scorches import Scorches
from .solid_colours import SolidColours, discard_unused_copies
from .sparks import Sparks
from .wear import WornShields, clear_wear

OUTPUTS: tuple[Output, ...] = (
    WornShields(),
    Flares(),
    Markers(),
    BlockedShots(),
    SolidColours(),
    Ripples(),
    Flashes(),
    Sparks(),
    Scorches(),
    Lights(),
    SoundStrips(),
    EffectLayers(),
)
"""The outputs, in the order in which they are written."""

_HIDDEN_ROLES = {Role.EFFECT, Role.FLARE}
"""The roles of the objects that are disabled while the outputs are suspended."""
_DRAWING_ROLES = {Role.EFFECT, Role.REPLAY, Role.VOLLEY}
"""The roles of the objects whose modifiers only draw outputs."""


@contextmanager
def suspend_outputs() -> Iterator[None]:
    """Put every shot on its own path and make every shield whole, inside a `with`."""
    with ExitStack() as undo:
        undo.callback(get_depsgraph)
        undo.callback(UnkeyedValues().restore)
        for override in gather_path_overrides():
            override.suspend(undo)
        for obj in bpy.context.scene.objects[:]:
            # Most of a large set is plain props, which draw nothing of ours.
            if (obj.modifiers or METADATA_KEY in obj) and not obj.library:
                _suspend_drawing(obj, undo)
        yield


def _suspend_drawing(obj: Object, undo: ExitStack) -> None:
    """Switch off the outputs that this object draws, until `undo` closes."""
    role = get_role(obj)
    # Blender passes over what is disabled, but would deselect it too.
    if role in _HIDDEN_ROLES and not obj.select_get():
        set_temporarily(undo, obj, "hide_viewport", True)
    if role in _DRAWING_ROLES:
        modifiers = obj.modifiers[:]
    else:
        purposes = (WEAR, RIPPLES, OPENING)
        modifiers = [each for purpose in purposes for each in find_modifiers(obj, purpose)]
    for modifier in modifiers:
        set_temporarily(undo, modifier, "show_viewport", False)


@contextmanager
def replace_outputs(fight: Fight, kept: Kept) -> Iterator[ObjectPool]:
    """Replace the last solve's outputs with those written inside a `with`, but for those `kept`."""
    release_copies()
    if not kept.own_shots:
        remove_our_objects(find_local_objects(Role.REPLAY))
    # Undo crashes on a data-block that points at a new one in the very memory of the one that it
    # replaced.
    with batch_discards():
        pool = _clear_outputs(kept)
        yield pool
    _remove_unused(fight, pool)


def write_outputs(found: Found, pool: ObjectPool) -> list[str]:
    """Write every output, store the impacts on the fight's object, and return the warnings."""
    warnings = []
    for output in OUTPUTS:
        warnings += output.write(found, pool) or ()
    pool.finish()
    hold_helpers(pool.fight, pool.helpers)
    store_impacts(pool.fight, found.impacts)
    return deduplicate(warnings)


def _clear_outputs(kept: Kept) -> ObjectPool:
    """Remove what the last solve wrote, and return the objects that may be used again."""
    fight_objects = find_local_objects(Role.FIGHT) or [add_holder("Fight", Role.FIGHT)]
    fight_object = fight_objects[0]
    kept_helpers = _find_kept_helpers(fight_object, kept)
    remove_constraints_to(set(gather_guard_helpers()).difference(kept_helpers))
    # What the artist deleted lives on while the last solve points at it, and holds helpers.
    ours = [obj for obj in bpy.data.objects if METADATA_KEY in obj]
    for volley in find_objects(Role.VOLLEY, ours):
        if not volley.users_collection and not volley.library:
            release_inputs(volley)
    clear_wear(kept)
    release_overrides(kept)
    for output in OUTPUTS:
        output.clear()
    for obj in fight_objects:
        update_metadata(obj, objects=None)
        hold_helpers(obj, kept_helpers if obj == fight_object else [])
    reset_transform(fight_object)
    pool = ObjectPool(fight_object, kept)
    pool.helpers += kept_helpers
    return pool


def _find_kept_helpers(fight_object: Object, kept: Kept) -> list[Object]:
    """Return those of the fight's helpers that belong to what is kept."""
    volley_inputs = []
    for volley in find_local_objects(Role.VOLLEY):
        volley_inputs += read_bolt_inputs(volley).values()
    helpers = []
    for helper in get_helpers(fight_object):
        metadata = helper[METADATA_KEY]
        role = get_role(helper)
        if role == Role.LAYER and "guard" in metadata:
            is_kept = metadata["guard"] in kept.constraints
        elif role == Role.LAYER:
            is_kept = kept.turned_guns
        elif role in {Role.PATH, Role.REPLAY}:
            is_kept = kept.own_shots and helper not in volley_inputs
        else:
            is_kept = kept.pose_hashes and metadata.get("table") == POSE_TABLE
        if is_kept:
            helpers.append(helper)
    return helpers


def _remove_unused(fight: Fight, pool: ObjectPool) -> None:
    """Remove what the fight has dropped, and all that nothing needs any more."""
    unused_guns = _find_unused_guns(fight)
    extra_fights = [obj for obj in find_local_objects(Role.FIGHT) if obj != pool.fight]
    remove_our_objects([*fight.dropped, *extra_fights, *unused_guns, *pool.list_leftovers()])
    list_made_objects(pool.fight)
    pool.fight[METADATA_KEY]["has_shots"] = bool(fight.volleys or fight.searches)
    for obj, name in pool.names.items():
        obj.name = name
    if not _has_fight_settings():
        remove_our_objects(pool.fight)
    # The artist deleted these, and only the last solve still pointed at them.
    discard_unused_helpers({*HOLDERS, Role.GUN, Role.REPLAY, Role.PATH, Role.LAYER, Role.HELPER})
    discard(group for group in bpy.data.node_groups if get_role(group) and not group.users)
    discard_unused_copies()


def _find_unused_guns(fight: Fight) -> list[Object]:
    """Return our gun objects that no remaining volley names."""
    volleys = [volley for volley in find_objects(Role.VOLLEY) if volley not in fight.dropped]
    used_guns = gather_named_guns(volleys)
    return [gun for gun in find_local_objects(Role.GUN) if gun not in used_guns]


def _has_fight_settings() -> bool:
    """Return whether the scene still has a volley, a search, a guard or a directed break."""
    if find_local_objects(*HOLDERS):
        return True
    return any(BREAK_FRAME in obj for obj in list_editable_objects())
