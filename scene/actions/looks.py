"""Force fields, keys on Strength, and moving older shields to today's look."""

from collections.abc import Iterable

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_whole
from ..blender.discarding import discarding_together
from ..blender.drivers import drivers_of
from ..blender.fields import add_switch
from ..blender.geometry_nodes import remove_modifier
from ..blender.keys import own_action
from ..blender.lookup import (
    Objects,
    as_objects,
    is_linked,
    original_of,
    require_editable,
    require_local,
)
from ..blender.wording import counted, listed
from ..model.choices import Fade, Shape
from ..model.limits import DEFAULT_FADE, require_frame
from ..model.outcomes import Outcome
from ..model.stamps import STRENGTH, Role, is_field, restamp, role_of
from ..model.values import DEFAULT_LOOK, Look
from ..motion.recipes import read_recipe
from ..reading.builds import lowest_point
from ..reading.characters import bodies
from ..results.field_meshes import field_mesh
from ..results.materials import flash_material, is_old_look, shield_material
from ..results.objects import FLASH_LIFT, check_look
from ..results.ripples import remove_ripples
from ..results.shapes import Curve, shape_of, shield_mesh, swap_mesh
from ..results.shaping import SHAPING, give_look, keep_curve, set_drawn
from ..results.shared import modifiers_for
from ..targets.floors import DOME, FLOOR, GROUND, set_floor
from ..targets.kinds import volume_kind
from ..targets.owners import owner_of


def show_field(
    volume: Object,
    visible: bool = True,
    *,
    look: Look = DEFAULT_LOOK,
    dome: bool | None = None,
    until_struck: bool = False,
) -> Outcome:
    """Draw a cylinder or a sphere as a force field, which then blocks like a shield; or stop.

    A `dome` ends at the floor. By default it is one if it reaches below its character's feet. With
    `until_struck` it shows only around impacts.
    """
    volume = original_of(volume)
    kind = volume_kind(volume)
    require_local(volume)
    check_look(look)
    matrix = kind(volume).matrix(bpy.context.evaluated_depsgraph_get())
    floor = volume.get(GROUND) if FLOOR in volume else _floor_under(volume)
    remove_ripples(volume)
    for modifier in modifiers_for(volume, SHAPING):
        remove_modifier(volume, modifier)
    swap_mesh(volume, field_mesh(kind.NAME, kind.field_patches()) if visible else kind.wire_mesh())
    set_drawn(volume, visible)
    restamp(volume, field=True if visible else None)
    if visible:
        give_look(volume, look, grows=False)
        if FLOOR not in volume:
            set_floor(volume, floor, None)
        bottom = matrix[2, 3] - abs(matrix[2, 2])
        is_cut = bottom < floor < matrix[2, 3] - 0.05 * abs(matrix[2, 2])
        add_switch(volume, DOME, bool(is_cut if dome is None else dome), "End at the floor")
        add_switch(volume, "until_struck", bool(until_struck), "Show only around impacts")
    else:
        volume.pop(DOME, None)
    bpy.context.view_layer.update()
    summary = rpt_('"{}" is a force field') if visible else rpt_('"{}" is wire again')
    return Outcome((volume,), summary.format(volume.name))


def _floor_under(volume: Object) -> float:
    """The lowest point of its character; with none, the world's ground plane."""
    owner = owner_of(volume)
    return lowest_point(bodies([owner]) if owner and owner.users_scene else [])


def key_strength(objects: Objects, *, fade: str = Fade.AUTO, frames: int = DEFAULT_FADE) -> Outcome:
    """Key the Strength of shields, fields or beams UP or DOWN, over `frames` from now."""
    way, objects = Fade.named(fade, "fade"), as_objects(objects)
    require_whole("frames", frames, at_least=1)
    now = bpy.context.scene.frame_current_final
    require_frame("frames", now + frames)
    if not objects:
        raise ShieldCastError(
            n_("Nothing with a Strength is selected: select a shield, a force field or a beam")
        )
    path = f'["{STRENGTH}"]'
    for obj in objects:
        require_editable(obj)
        if not has_strength(obj):
            raise ShieldCastError(
                n_('"{}" has no Strength: select a shield, a force field or a beam'), obj.name
            )
        if path in {curve.data_path for curve in drivers_of(obj)}:
            raise ShieldCastError(
                n_('"{}" has your own driver on its Strength: delete it first'), obj.name
            )
    is_up = way == Fade.UP or (way == Fade.AUTO and objects[0][STRENGTH] < 0.5)
    end = float(is_up)
    for obj in objects:
        start = 1 - end if obj[STRENGTH] == end else obj[STRENGTH]
        if obj.animation_data:
            own_action(obj)
        for frame, value in ((now + frames, end), (now, start)):
            obj[STRENGTH] = value
            obj.keyframe_insert(path, frame=frame)
        obj.update_tag()
    bpy.context.view_layer.update()
    summary = rpt_("Keyed {} up") if is_up else rpt_("Keyed {} down")
    return Outcome(tuple(objects), summary.format(counted(len(objects), "object")))


def has_strength(obj: Object) -> bool:
    return STRENGTH in obj and (role_of(obj) == Role.RESULT or is_field(obj))


def with_old_look(objects: Iterable[Object]) -> list[Object]:
    ours = [obj for obj in objects if role_of(obj) in {Role.RESULT, Role.FLARE}]
    return [obj for obj in ours if is_old_look(obj.active_material) and shape_of(obj)]


def upgrade_look(objects: Objects | None = None) -> Outcome:
    """Give shields and flares of an older release today's look: `objects`, or the whole scene's.

    Their old material stays in the file.
    """
    old = with_old_look(bpy.context.scene.objects if objects is None else as_objects(objects))
    foreign = [obj.name for obj in old if is_linked(obj)]
    old = [obj for obj in old if not is_linked(obj)]
    recipes = {obj: read_recipe(obj, partial=True) for obj in old if role_of(obj) == Role.RESULT}
    materials = {obj.active_material for obj in old if obj.active_material}
    for material in materials:
        material.use_fake_user = True
    with discarding_together():
        for obj in old:
            shape, recipe = shape_of(obj) or Shape.DISC, recipes.get(obj)
            obj.material_slots[0].link = "DATA"
            if recipe:
                curve = Curve(recipe.bend, recipe.target.DOMED)
                swap_mesh(obj, shield_mesh(shape, curve, obj.get("roll", 0.0), [shield_material()]))
                give_look(obj, DEFAULT_LOOK, grows=True)
                keep_curve(obj, recipe.volume, curve)
            else:
                swap_mesh(obj, shield_mesh(shape, Curve(), 0, [flash_material()], FLASH_LIFT))
    bpy.context.view_layer.update()
    warnings = []
    if materials:
        warnings.append(
            rpt_("The old material stays in the file: {}").format(
                listed(sorted(m.name for m in materials))
            )
        )
    if foreign:
        warnings.append(
            rpt_("Linked from another file, so upgrade them there: {}").format(listed(foreign))
        )
    return Outcome(
        tuple(old), rpt_("Upgraded {}").format(counted(len(old), "object")), tuple(warnings)
    )
