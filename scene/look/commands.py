"""Force fields, keys on Strength, and moving older shields to today's look."""

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_whole
from ..blender.animation import drivers_of, own_action
from ..blender.arrays import moved
from ..blender.data import add_switch, set_colour
from ..blender.lookup import (
    Objects,
    as_objects,
    counted,
    lost,
    mesh_of,
    original_of,
    require_editable,
    require_local,
)
from ..blender.nodes import remove_modifier
from ..core.choices import DEFAULT_FADE, Fade, Preset, require_frame
from ..core.helpers import modifiers_for
from ..core.stamps import STRENGTH, Role, is_field, restamp, role_of
from ..core.values import DEFAULT_LOOK, Look, Outcome
from ..core.visibility import meshes_of
from ..effects.ripple_nodes import remove_ripples
from ..older.looks import with_old_look
from ..raycast.meshes import read_positions
from ..rigs.skeleton import lowest_point
from ..shields.objects import check_look
from ..volumes.forms import DOME, FLOOR, GROUND, owner_of, set_floor
from ..volumes.kinds import volume_kind
from ..wear.output import set_wear
from ..wear.state import BLOW, CUE, Wear
from .materials import show_colour
from .shaping import (
    SHAPING,
    STYLES,
    allow_for_layers,
    give_look,
    has_keyed_look,
    has_look,
    set_drawn,
)


def show_field(
    volume: Object,
    visible: bool = True,
    *,
    look: Look = DEFAULT_LOOK,
    dome: bool | None = None,
    until_struck: bool = False,
) -> Outcome:
    """Draw a volume as a force field, which then blocks like a shield; or stop.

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
    volume.pop(CUE, None)
    set_wear(volume, Wear(np.empty(0, BLOW)))
    for modifier in modifiers_for(volume, SHAPING):
        remove_modifier(volume, modifier)
    kind(volume).show_mesh(drawn=visible)
    set_drawn(volume, visible)
    restamp(volume, field=True if visible else None)
    if visible:
        give_look(volume, look, grows=False)
        if FLOOR not in volume:
            set_floor(volume, floor, None)
        bottom = moved(matrix, read_positions(mesh_of(volume)))[:, 2].min()
        is_cut = bottom + 1e-5 < floor < matrix[2, 3] - 0.05 * (matrix[2, 3] - bottom)
        add_switch(volume, DOME, bool(is_cut if dome is None else dome), "End at the floor")
        add_switch(volume, "until_struck", bool(until_struck), "Show only around impacts")
    else:
        volume.pop(DOME, None)
    bpy.context.view_layer.update()
    summary = rpt_('"{}" is a force field') if visible else rpt_('"{}" is wire again')
    return Outcome((volume,), summary.format(volume.name), tuple(allow_for_layers()))


def _floor_under(volume: Object) -> float:
    """The lowest point of its character; with none, the world's ground plane."""
    owner = owner_of(volume)
    return lowest_point(meshes_of([owner]) if owner and owner.users_scene else [])


def key_strength(objects: Objects, *, fade: str = Fade.AUTO, frames: int = DEFAULT_FADE) -> Outcome:
    """Key the Strength of shields, fields or beams UP or DOWN, over `frames` from now."""
    way = Fade.named(fade, "fade")
    objects = as_objects(objects)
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


def apply_preset(preset: str, objects: Objects | None = None) -> Outcome:
    """Give shields, force fields and volleys one look: `objects`, or the whole scene's.

    `preset` is ENERGY, MAGIC or HARD_LIGHT. Flashes and sparks follow their colours.
    """
    preset = Preset.named(preset, "preset")
    style = STYLES[preset]
    given = bpy.context.scene.objects if objects is None else as_objects(objects)
    ours = [obj for obj in given if has_look(obj) or role_of(obj) == Role.VOLLEY]
    changed = [obj for obj in ours if not obj.library]
    for obj in changed:
        set_colour(obj, style.colour if has_look(obj) else style.bolts)
        if has_look(obj):
            obj["pattern"] = style.pattern.number
            obj["glow"] = style.glow
            show_colour(obj)
        obj.update_tag()
    bpy.context.view_layer.update()
    warnings = [
        *lost(
            rpt_("Your own keys will change the look of {} back"), filter(has_keyed_look, changed)
        ),
        *lost(
            rpt_("Linked from another file, so change them there: {}"),
            (o for o in ours if o.library),
        ),
        *lost(
            rpt_("Press Upgrade Look first for {}"),
            (o for o in with_old_look(given) if not has_look(o)),
        ),
    ]
    summary = rpt_("Gave {} the look {}").format(
        counted(len(changed), "object"), rpt_(preset.label)
    )
    return Outcome(tuple(changed), summary, tuple(warnings))
