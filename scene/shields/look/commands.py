"""The commands that change a look: Key Strength, and applying a preset."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import require_whole
from ...common.animation import find_animated_paths, get_drivers, make_action_single_user
from ...common.arrays import Triple
from ...common.choices import DEFAULT_FADE, Fade, Pattern, Preset, require_frame
from ...common.data import set_colour
from ...common.lookup import Objects, as_objects, format_count, require_editable, rpt_, warn_about
from ...common.metadata import STRENGTH, Role, get_role, is_field
from ...common.options import option, with_options
from ...common.values import DEFAULT_COLOUR, Outcome
from ..upgrade_look import gather_upgradable, is_first_look, upgrade_look
from .materials import show_colour
from .shaping import has_look


class Style(NamedTuple):
    """What a preset sets."""

    colour: Triple
    pattern: Pattern
    glow: float
    bolts: Triple
    """The colour of a volley's shots. The other fields are for shields and force fields."""


_STRENGTH_PATH = f'["{STRENGTH}"]'

STYLES = {
    Preset.ENERGY: Style(DEFAULT_COLOUR, Pattern.HEXAGONS, 1.0, (1.0, 0.16, 0.02)),
    Preset.MAGIC: Style((0.5, 0.07, 1.0), Pattern.NOISE, 1.4, (0.12, 1.0, 0.1)),
    Preset.HARD_LIGHT: Style((1.0, 0.38, 0.03), Pattern.PLAIN, 1.3, (0.05, 0.45, 1.0)),
}


@with_options
def key_strength(
    objects: Objects,
    *,
    fade: str = option(Fade.AUTO, "Fade", "Which way the Strength goes"),
    frames: int = option(DEFAULT_FADE, "Frames", "How long it takes", min=1, soft_max=48),
) -> Outcome:
    """Key the Strength of shields, fields or beams UP or DOWN, over `frames` from now."""
    direction = Fade.named(fade, "fade")
    objects = as_objects(objects)
    require_whole("frames", frames, at_least=1)
    now = bpy.context.scene.frame_current_final
    require_frame("frames", now + frames)
    if not objects:
        raise ShieldCastError(
            n_("Nothing with a Strength is selected: select a shield, a force field or a beam")
        )
    for obj in objects:
        _require_keyable_strength(obj)

    is_up = direction == Fade.UP or (direction == Fade.AUTO and objects[0][STRENGTH] < 0.5)
    end = float(is_up)
    for obj in objects:
        # One that is there already starts from the other end, so that there is a fade to see.
        start = 1 - end if obj[STRENGTH] == end else obj[STRENGTH]
        if obj.animation_data:
            make_action_single_user(obj)
        # The current frame comes last, so that the object is left with its value.
        for frame, value in ((now + frames, end), (now, start)):
            obj[STRENGTH] = value
            obj.keyframe_insert(_STRENGTH_PATH, frame=frame)
        obj.update_tag()
    bpy.context.view_layer.update()
    summary = rpt_("Keyed {} up") if is_up else rpt_("Keyed {} down")
    return Outcome(tuple(objects), summary.format(format_count(len(objects), "object")))


def _require_keyable_strength(obj: Object) -> None:
    require_editable(obj)
    if not has_strength(obj):
        raise ShieldCastError(
            n_('"{}" has no Strength: select a shield, a force field or a beam'), obj.name
        )
    if any(curve.data_path == _STRENGTH_PATH for curve in get_drivers(obj)):
        raise ShieldCastError(
            n_('"{}" has your own driver on its Strength: delete it first'), obj.name
        )


def has_strength(obj: Object) -> bool:
    """Return whether this is a shield, a force field or a beam that can be faded."""
    return STRENGTH in obj and (get_role(obj) == Role.RESULT or is_field(obj))


def apply_preset(preset: str, objects: Objects | None = None) -> Outcome:
    """Give shields, force fields and volleys one look: `objects`, or the whole scene's.

    `preset` is ENERGY, MAGIC or HARD_LIGHT. Flashes and sparks follow their colours.
    """
    preset = Preset.named(preset, "preset")
    style = STYLES[preset]
    candidates = bpy.context.scene.objects if objects is None else as_objects(objects)
    # The first release's shields have nothing for a preset to set.
    first_looks = [
        obj for obj in gather_upgradable(candidates) if is_first_look(obj.active_material)
    ]
    upgrade_warnings = upgrade_look(first_looks).warnings if first_looks else ()
    ours = [obj for obj in candidates if has_look(obj) or get_role(obj) == Role.VOLLEY]
    changed = [obj for obj in ours if not obj.library]
    for obj in changed:
        set_colour(obj, style.colour if has_look(obj) else style.bolts)
        if has_look(obj):
            obj["pattern"] = style.pattern.number
            obj["glow"] = style.glow
            show_colour(obj)
        obj.update_tag()
    bpy.context.view_layer.update()
    keyed = filter(has_keyed_look, changed)
    linked = [obj for obj in ours if obj.library]
    warnings = [
        *warn_about(rpt_("Your own keys will change the look of {} back"), keyed),
        *warn_about(rpt_("Linked from another file, so change them there: {}"), linked),
        *upgrade_warnings,
    ]
    summary = rpt_("Gave {} the look {}").format(
        format_count(len(changed), "object"), rpt_(preset.label)
    )
    return Outcome(tuple(changed), summary, tuple(warnings))


def find_preset_by_colour(colour: Any) -> Preset | None:
    """Return the preset whose shields have this RGB or RGBA colour, if there is one."""
    for preset, style in STYLES.items():
        if np.allclose(style.colour, colour[:3], atol=1e-4):
            return preset
    return None


def find_style(shields: Iterable[Object]) -> Style:
    """Return the style of the first shield that has a preset's colour, or else that of Energy."""
    for shield in shields:
        preset = find_preset_by_colour(shield.color)
        if preset:
            return STYLES[preset]
    return STYLES[Preset.ENERGY]


def has_keyed_look(obj: Object) -> bool:
    """Return whether keys or drivers change the object's colour, glow or pattern."""
    return bool(find_animated_paths(obj) & {"color", '["glow"]', '["pattern"]'})
