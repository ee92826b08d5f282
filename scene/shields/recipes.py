"""A result's recipe in its stamp, and what follows from it: its character and its helpers.

A helper is in no collection, so duplicating a character leaves it behind. Settling again gives the
copies their own.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.animation import drivers_of
from ..blender.data import discarding_together
from ..blender.lookup import Objects, as_objects, require_editable
from ..core.helpers import discard_unused_helpers, helpers_of
from ..core.stamps import (
    STAMP,
    Role,
    as_group,
    is_volume,
    kind_named,
    objects_with,
    packed,
    restamp,
    role_of,
    stamp_of,
    whole_of,
)
from ..core.timeline import animated_range
from ..core.visibility import barriers, character_of
from ..older.stamps import Entries
from ..rigs.sources import source_notes, stored_source
from ..volumes.kinds import restore_target
from ..volumes.traits import owner_of
from .live import Live
from .motion import Keyed, Motion, Recipe, Still
from .pins import Pinned
from .slots import SharedHelper, Slot, attach, slot_of

MOTIONS: tuple[type[Motion], ...] = (Still, Live, Pinned, Keyed)


def write_recipe(result: Object, recipe: Recipe) -> None:
    restamp(result, recipe=packed(recipe) | source_notes(recipe.source))


def read_recipe(result: Object, *, partial: bool = False) -> Recipe:
    """With `partial`, an object that was deleted reads as None and is no cause to refuse."""
    if role_of(result) != Role.RESULT:
        raise ShieldCastError(n_('"{}" is not a Shield Cast result: select a shield'), result.name)
    entries = stamp_of(result)["recipe"]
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
    return Recipe(
        source,
        target,
        motion,
        entries["bend"],
        bool(entries.get("borrowed")),
        entries.get("reach", 0.0),
    )


def is_baked(result: Object) -> bool:
    """For buttons: a result that cannot be read counts, so that a click can say why."""
    try:
        return read_recipe(result, partial=True).is_baked
    except ShieldCastError:
        return True


def recipes_on(volume: Object) -> dict[Object, Recipe]:
    """Those of the scene's results that stand on `volume`, and can still be solved."""
    found = {}
    for result in objects_with(Role.RESULT):
        with suppress(ShieldCastError):
            recipe = read_recipe(result)
            if volume in recipe.target.members():
                found[result] = recipe
    return found


def editable_recipes(results: Objects) -> dict[Object, Recipe]:
    results = as_objects(results)
    if not results:
        raise ShieldCastError(n_("No results are selected: select a shield or a marker"))
    for result in results:
        require_editable(result)
        if result.animation_data and result.animation_data.use_tweak_mode:
            raise ShieldCastError(
                n_('"{}" is in NLA tweak mode: press Tab in the NLA editor'), result.name
            )
    return {result: read_recipe(result) for result in results}


def _restore_motion(entries: Entries) -> Motion:
    return kind_named(entries, MOTIONS).restored(entries, _restore_motion)


def is_still_on_moving(recipe: Recipe) -> bool:
    """Whether it stays put while what it was cast from is animated."""
    source = recipe.source.object
    return bool(not recipe.motion.status() and source and animated_range([source]))


def character_behind(obj: Object) -> Object:
    """Given any part of it, its volume or one of its shields."""
    whole = whole_of(obj)
    if is_volume(whole):
        obj = owner_of(whole) or obj
    elif role_of(whole) == Role.RESULT:
        recipe = read_recipe(whole, partial=True)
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
    wholes = dict.fromkeys(map(whole_of, barriers()))
    return sorted(
        (obj for obj in wholes if character_behind(obj) == character), key=lambda obj: obj.name
    )


def stored_character(obj: Object) -> Object:
    """That of a volley or a guard."""
    character = stamp_of(obj).get("character")
    if not character or not character.users_scene:
        raise ShieldCastError(n_('The character of "{}" was deleted: remove it'), obj.name)
    return character


def settle() -> None:
    """Build the helpers that the scene's results lack, or that no longer match them."""
    groups: dict[SharedHelper, dict[Object, tuple[Recipe, Slot]]] = defaultdict(dict)
    for result in objects_with(Role.RESULT):
        if _is_running(result):
            with suppress(ShieldCastError):
                recipe = read_recipe(result)
                if found := recipe.motion.shared_helper(result, recipe):
                    groups[found[0]][result] = recipe, found[1]
    with discarding_together():
        for kind, members in groups.items():
            # A source that is gone leaves its helper as it is. Update says what is wrong.
            with suppress(ShieldCastError):
                _settle(kind, members)
        discard_unused_helpers()


def _is_running(result: Object) -> bool:
    """Ours to change, and started: every live motion drives the roll."""
    if result.library or result.override_library or "recipe" not in result[STAMP]:
        return False
    return any(curve.data_path == "rotation_euler" for curve in drivers_of(result))


def _settle(kind: SharedHelper, members: dict[Object, tuple[Recipe, Slot]]) -> None:
    plan = kind.plan(list(members))
    stamps = cache(stamp_of)

    def is_attached(slot: Slot) -> bool:
        if not (place := slot_of(slot.child)):
            return False
        stored = stamps(place[0])
        return stored.get("plan") == plan and stored["wishes"].get(str(place[1])) == _stored(
            slot.wish
        )

    helpers = {place[0] for _, slot in members.values() if (place := slot_of(slot.child))}
    if (
        all(is_attached(slot) for _, slot in members.values())
        and len(helpers) <= stamps(next(iter(helpers)))["helpers_built"]
    ):
        return
    slots = [_own_slot(result, *member) for result, member in members.items()]
    built = kind.build(slots)
    for helper, own in built:
        wishes = as_group(_stored(slot.wish) for slot in own)
        restamp(helper, plan=plan, wishes=wishes, helpers_built=len(built))
        for number, slot in enumerate(own):
            attach(slot.child, helper, number)


def _own_slot(result: Object, recipe: Recipe, slot: Slot) -> Slot:
    """A duplicate that shares empties with its original is started afresh."""
    if not any(helper.type == "EMPTY" and helper.users > 1 for helper in helpers_of(result)):
        return slot
    recipe.motion.stop(result, recipe)
    recipe.motion.start(result, recipe)
    found = recipe.motion.shared_helper(result, recipe)
    assert found
    return found[1]


def _stored(wish: object) -> Entries:
    """As it reads back from a stamp."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(entry) for name, entry in value.items()}
        return list(value) if isinstance(value, tuple) else value

    return plain(packed(wish))
