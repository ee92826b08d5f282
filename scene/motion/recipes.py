"""Storing a result's recipe in its stamp, and reading it back."""

from contextlib import suppress

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import Objects, as_objects, require_editable
from ..model.migrations import Entries
from ..model.packing import kind_named, packed
from ..model.stamps import Role, objects_with, restamp, role_of, stamp_of
from ..reading.ranges import animated_range
from ..reading.stored_sources import source_notes, stored_source
from ..targets.kinds import restore_target
from .baked import Keyed
from .base import Motion, Recipe
from .live import Live
from .pinned import Pinned
from .still import Still

MOTIONS: tuple[type[Motion], ...] = (Still, Live, Pinned, Keyed)


def write_recipe(result: Object, recipe: Recipe) -> None:
    restamp(result, recipe=packed(recipe) | source_notes(recipe.source))


def read_recipe(result: Object, *, partial: bool = False) -> Recipe:
    """With `partial`, an object that was deleted reads as None and is no cause to refuse."""
    if role_of(result) != Role.RESULT:
        raise ShieldCastError(n_('"{}" is not a Shield Cast result: select a shield'), result.name)
    entries = stamp_of(result)["recipe"]
    source = stored_source(entries)
    target, motion = restore_target(entries["target"]), _restore_motion(entries["motion"])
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
