"""The outputs of the fight, in the order in which they are written."""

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
    read_metadata,
    update_metadata,
)
from ...shields.look.ripples import RIPPLES
from ...shields.look.wear import BREAK_FRAME, WEAR
from ...shields.objects import remove_our_objects
from ..impacts.found import Found
from ..impacts.records import POSE_TABLE, add_holder, store_impacts
from ..settings import HOLDERS, Fight
from ..volley.bolts import bolt_inputs
from ..volley.shots import restored_guns
from .base import Kept, ObjectPool, Output, editable_objects, stand_at_origin
from .blocked import BlockedShots, blocks, release_overrides
from .cues import SoundStrips
from .flares import Flares
from .flashes import Flashes
from .layers import EffectLayers
from .lights import Lights
from .markers import Markers
from .ripples import Ripples
from .scorches import Scorches
from .sparks import Sparks
from .wear import WornShields, clear_wear

OUTPUTS: tuple[Output, ...] = (
    WornShields(),
    Flares(),
    Markers(),
    BlockedShots(),
    Ripples(),
    Flashes(),
    Sparks(),
    Scorches(),
    Lights(),
    SoundStrips(),
    EffectLayers(),
)


@contextmanager
def outputs_suspended() -> Iterator[None]:
    """Meanwhile, every shot is on its own path and every shield is whole."""
    with ExitStack() as undo:
        undo.callback(get_depsgraph)
        undo.callback(UnkeyedValues().restore)
        for block in blocks():
            block.suspend(undo)
        for obj in editable_objects():
            # Blender passes over what is disabled, but would deselect it too.
            if get_role(obj) in {Role.EFFECT, Role.FLARE} and not obj.select_get():
                set_temporarily(undo, obj, "hide_viewport", True)
            is_drawing = get_role(obj) in {Role.EFFECT, Role.REPLAY, Role.VOLLEY}
            on_a_shield = [*find_modifiers(obj, WEAR), *find_modifiers(obj, RIPPLES)]
            for modifier in obj.modifiers if is_drawing else on_a_shield:
                set_temporarily(undo, modifier, "show_viewport", False)
        yield


@contextmanager
def rewriting(fight: Fight, kept: Kept) -> Iterator[ObjectPool]:
    """What is written meanwhile replaces all that the last solve wrote, but for what is `kept`."""
    if not kept.own_shots:
        remove_our_objects(find_local_objects(Role.REPLAY))
    # Undo crashes on a block that points at a new one in the very memory of the one it replaced.
    with batch_discards():
        pool = _clear(kept)
        yield pool
    _tidy_up(fight, pool)


def _clear(kept: Kept) -> ObjectPool:
    """Remove what the last solve wrote, but for the objects that may be used again."""
    fights = find_local_objects(Role.FIGHT) or [add_holder("Fight", Role.FIGHT)]
    kept_helpers = _find_kept_helpers(fights[0], kept)
    remove_constraints_to(set(gather_guard_helpers()).difference(kept_helpers))
    # What the artist deleted lives on while the last solve points at it, and holds helpers.
    for volley in find_objects(Role.VOLLEY, bpy.data.objects):
        if not volley.users_collection and not volley.library:
            release_inputs(volley)
    clear_wear(kept)
    release_overrides(kept)
    for output in OUTPUTS:
        output.clear()
    for fight in fights:
        update_metadata(fight, objects=None)
        hold_helpers(fight, kept_helpers if fight == fights[0] else [])
    stand_at_origin(fights[0])
    pool = ObjectPool(fights[0], kept)
    pool.helpers += kept_helpers
    return pool


def _find_kept_helpers(fight: Object, kept: Kept) -> list[Object]:
    of_volleys = [
        each for obj in find_local_objects(Role.VOLLEY) for each in bolt_inputs(obj).values()
    ]
    helpers = []
    for helper in get_helpers(fight):
        metadata = helper[METADATA_KEY]
        if get_role(helper) == Role.LAYER:
            is_kept = (
                metadata["guard"] in kept.constraints if "guard" in metadata else kept.turned_guns
            )
        elif get_role(helper) in {Role.PATH, Role.REPLAY}:
            is_kept = kept.own_shots and helper not in of_volleys
        else:
            is_kept = kept.pose_hashes and metadata.get("table") == POSE_TABLE
        if is_kept:
            helpers.append(helper)
    return helpers


def write_outputs(found: Found, stock: ObjectPool) -> list[str]:
    """Returns warnings."""
    warnings = [text for output in OUTPUTS for text in output.write(found, stock) or ()]
    hold_helpers(stock.fight, stock.helpers)
    store_impacts(stock.fight, found.impacts)
    return deduplicate(warnings)


def _tidy_up(fight: Fight, stock: ObjectPool) -> None:
    """Removes what was dropped, and all that nothing needs any more."""
    volleys = [obj for obj in find_objects(Role.VOLLEY) if obj not in fight.dropped]
    stored = (read_metadata(obj).get(key, {}) for obj in volleys for key in ("guns", "fired_by"))
    in_use = {gun.object for guns in stored for gun in restored_guns(guns) if gun}
    guns = [gun for gun in find_local_objects(Role.GUN) if gun not in in_use]
    twins = [obj for obj in find_local_objects(Role.FIGHT) if obj != stock.fight]
    remove_our_objects([*fight.dropped, *twins, *guns, *stock.leftovers()])
    for obj, name in stock.names.items():
        obj.name = name
    if not find_local_objects(*HOLDERS) and not any(
        BREAK_FRAME in obj for obj in editable_objects()
    ):
        remove_our_objects(stock.fight)
    # What the artist deleted, and only the last solve still pointed at.
    discard_unused_helpers({*HOLDERS, Role.GUN, Role.REPLAY, Role.PATH, Role.LAYER, Role.HELPER})
    discard(group for group in bpy.data.node_groups if get_role(group) and not group.users)
