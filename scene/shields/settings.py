"""A result's recipe in its stamp, and what follows from it: its pose, character and helpers."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.animation import constraints_to, drivers_of
from ..common.data import discarding_together
from ..common.formats import Entries
from ..common.helpers import discard_unused_helpers, helpers_of
from ..common.lookup import Objects, as_objects, is_linked, require_editable
from ..common.metadata import (
    METADATA_KEY,
    Role,
    as_group,
    is_volume,
    kind_named,
    objects_with,
    pack,
    read_metadata,
    role_of,
    unpack,
    update_metadata,
    whole_of,
)
from ..common.timeline import animated_range
from ..common.values import Pin, Poses
from ..common.visibility import character_of, gather_barriers
from ..rigs.sources import source_notes, stored_source
from .live import Live
from .motion import Keyed, Motion, ResultSettings
from .pins import Pinned, pin_poses
from .slots import SharedHelper, Slot, attach, slot_of
from .target import Target
from .volumes.kinds import restore_target
from .volumes.traits import owner_of

MOTIONS = (Motion, Live, Pinned, Keyed)


def write_settings(result: Object, recipe: ResultSettings) -> None:
    update_metadata(result, recipe=pack(recipe) | source_notes(recipe.source))


def read_settings(result: Object, *, partial: bool = False) -> ResultSettings:
    """With `partial`, an object that was deleted reads as None and is no cause to refuse."""
    if role_of(result) != Role.RESULT:
        raise ShieldCastError(n_('"{}" is not a Shield Cast result: select a shield'), result.name)
    entries = read_metadata(result)["recipe"]
    source = stored_source(entries)
    target = restore_target(entries["target"])
    motion = _restore_motion(entries["motion"])
    lost_source = entries["had_object"] and source.object is None
    lost_skin = motion.pin and motion.pin.object is None
    if (lost_source or lost_skin or not target.is_whole()) and not partial:
        raise ShieldCastError(
            n_('The source or the target of "{}" was deleted: remove it and place it again'),
            result.name,
        )
    return unpack(ResultSettings, entries, source=source, target=target, motion=motion)


def is_baked(result: Object) -> bool:
    """For buttons: a result that cannot be read counts, so that a click can say why."""
    try:
        return read_settings(result, partial=True).is_baked
    except ShieldCastError:
        return True


def recipes_on(volume: Object) -> dict[Object, ResultSettings]:
    """Those of the scene's results that stand on `volume`, and can still be solved."""
    found = {}
    for result in objects_with(Role.RESULT):
        with suppress(ShieldCastError):
            recipe = read_settings(result)
            if volume in recipe.target.members():
                found[result] = recipe
    return found


def editable_recipes(results: Objects) -> dict[Object, ResultSettings]:
    results = as_objects(results)
    if not results:
        raise ShieldCastError(n_("No results are selected: select a shield or a marker"))
    for result in results:
        require_editable(result)
        if result.animation_data and result.animation_data.use_tweak_mode:
            raise ShieldCastError(
                n_('"{}" is in NLA tweak mode: press Tab in the NLA editor'), result.name
            )
    return {result: read_settings(result) for result in results}


def _restore_motion(entries: Entries) -> Motion:
    inner = {}
    if "resumes" in entries:
        inner["resumes"] = _restore_motion(entries["resumes"])
    if "spot" in entries:
        inner["spot"] = unpack(Pin, entries["spot"])
    return unpack(kind_named(entries, MOTIONS), entries, **inner)


def by_target(recipes: Mapping[Object, ResultSettings]) -> dict[Target | None, dict[Object, Any]]:
    """Each result's source, under its target. The pinned cast no rays: None has their pins."""
    groups = defaultdict(dict)
    for result, recipe in recipes.items():
        pin = recipe.motion.pin
        groups[None if pin else recipe.target][result] = pin or recipe.source
    return groups


def poses_now(recipes: Mapping[Object, ResultSettings]) -> dict[Object, Poses]:
    """A row for each result that is not baked."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    unbaked = {result: recipe for result, recipe in recipes.items() if not recipe.is_baked}
    solved = {}
    for target, group in by_target(unbaked).items():
        wanted = list(group.values())
        poses = (
            target.solve_now(wanted, depsgraph).poses if target else pin_poses(wanted, depsgraph)
        )
        poses = poses.as_beams(np.array([recipes[result].reach for result in group]))
        solved |= {result: poses[row : row + 1] for row, result in enumerate(group)}
    return solved


def is_still_on_moving(recipe: ResultSettings) -> bool:
    """Whether it stays put while what it was cast from is animated."""
    source = recipe.source.object
    return bool(not recipe.motion.status() and source and animated_range([source]))


# Characters.


def character_behind(obj: Object) -> Object:
    """Given any part of it, its volume or one of its shields."""
    whole = whole_of(obj)
    if is_volume(whole):
        obj = owner_of(whole) or obj
    elif role_of(whole) == Role.RESULT:
        recipe = read_settings(whole, partial=True)
        source = recipe.source.object
        owner = recipe.volume and owner_of(recipe.volume)
        obj = source if source and character_of(source).pose else owner or source or obj
    character = character_of(obj)
    # An importer may put the armature under an empty.
    rigs = [child for child in character.children_recursive if child.pose]
    return rigs[0] if not character.pose and len(rigs) == 1 else character


def rig_of(obj: Object) -> Object:
    if not (rig := character_behind(obj)).pose:
        raise ShieldCastError(
            n_(
                '"{}" is not part of one rigged character: '
                "make an armature or its mesh active, or use Place Shield"
            ),
            rig.name,
        )
    return rig


def barriers_of(character: Object) -> list[Object]:
    """Its shields and force fields. A shield that has parts is named once."""
    wholes = dict.fromkeys(map(whole_of, gather_barriers()))
    return sorted(
        (obj for obj in wholes if character_behind(obj) == character), key=lambda obj: obj.name
    )


def stored_character(obj: Object) -> Object:
    """That of a volley or a guard."""
    character = read_metadata(obj).get("character")
    if not character or not character.users_scene:
        raise ShieldCastError(n_('The character of "{}" was deleted: remove it'), obj.name)
    return character


# Helpers. They are in no collection, so duplicating a character leaves them behind.


def settle() -> None:
    """Build the helpers that results lack or that no longer match, and undo harmful parenting."""
    groups = defaultdict(dict)
    # What follows by itself would move twice if a parent carried it too.
    for obj in bpy.context.scene.objects:
        is_carried = obj.parent and is_volume(obj) and not is_linked(obj)
        if is_carried and constraints_to(obj, {"COPY_LOCATION", "CHILD_OF"}, [owner_of(obj)]):
            obj.parent = None
    for result in objects_with(Role.RESULT):
        if _is_running(result):
            with suppress(ShieldCastError):
                recipe = read_settings(result)
                if result.parent and not slot_of(result) and recipe.motion.channels(result, recipe):
                    result.parent = None
                    # Keep Transform has written to the channels that are not driven.
                    result.location = result.rotation_euler = (0, 0, 0)
                if sharing := recipe.motion.shared_helper(result, recipe):
                    kind, slot = sharing
                    groups[kind][result] = recipe, slot
    with discarding_together():
        for kind, members in groups.items():
            # A source that is gone leaves its helper as it is. Update says what is wrong.
            with suppress(ShieldCastError):
                _settle(kind, members)
        discard_unused_helpers()


def _is_running(result: Object) -> bool:
    """Ours to change, and started: every live motion drives the roll."""
    if is_linked(result) or "recipe" not in result[METADATA_KEY]:
        return False
    return any(curve.data_path == "rotation_euler" for curve in drivers_of(result))


def _settle(kind: SharedHelper, members: dict[Object, tuple[ResultSettings, Slot]]) -> None:
    plan = kind.plan(list(members))
    stamps = cache(read_metadata)

    def is_attached(slot: Slot) -> bool:
        if not (place := slot_of(slot.child)):
            return False
        helper, number = place
        stored = stamps(helper)
        return (
            stored.get("plan") == plan
            and stored["wishes"].get(str(number)) == _as_read_back(pack(slot.wish))
            and stored["helpers_built"] >= len(helpers)
        )

    helpers = {slot.child.parent for _, slot in members.values()}
    if all(is_attached(slot) for _, slot in members.values()):
        return
    built = kind.build([_own_slot(result, *member) for result, member in members.items()])
    for helper, slots in built.items():
        wishes = as_group(_as_read_back(pack(slot.wish)) for slot in slots)
        update_metadata(helper, plan=plan, wishes=wishes, helpers_built=len(built))
        for number, slot in enumerate(slots):
            attach(slot.child, helper, number)


def _own_slot(result: Object, recipe: ResultSettings, slot: Slot) -> Slot:
    """A duplicate that shares empties with its original is started afresh."""
    if not any(helper.type == "EMPTY" and helper.users > 1 for helper in helpers_of(result)):
        return slot
    recipe.motion.stop(result, recipe)
    recipe.motion.start(result, recipe)
    found = recipe.motion.shared_helper(result, recipe)
    assert found
    return found[1]


def _as_read_back(entry: Any) -> Any:
    """A stamp gives lists for tuples."""
    if isinstance(entry, dict):
        return {name: _as_read_back(inner) for name, inner in entry.items()}
    return list(entry) if isinstance(entry, tuple) else entry
