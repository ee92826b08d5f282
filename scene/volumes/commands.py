"""A character's own volumes: finding one, making one, and fitting it again."""

from dataclasses import replace

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.vectors import length
from ..blender.animation import retarget
from ..blender.compat import action_curves
from ..blender.lookup import armature_of, length_text, original_of, require_local
from ..core.choices import DEFAULT_MARGIN, Volume
from ..core.stamps import Role, objects_with, restamp, stamp_of
from ..core.timeline import finish
from ..core.values import Outcome
from ..core.visibility import character_of
from ..shields.motion import Recipe
from ..shields.objects import put_in_scene
from ..shields.recipes import recipes_on
from .base import VolumeTarget
from .fit import Fit, add_volume, apply_fit, body_fit
from .forms import CLEARANCE, is_anothers, leaders_of, owner_of, set_clearance, set_floor
from .kinds import volume_kind, volume_kind_named
from .reach import Reach, measuring_reach


def follows_hands(volume: Object) -> bool:
    """Whether it was fitted to a reach, and not around a body."""
    return CLEARANCE in volume


def own_volumes(character: Object, kind: type[VolumeTarget]) -> list[Object]:
    """Those that can be changed."""
    volumes = [obj for obj in objects_with(kind.ROLE) if not (obj.library or obj.override_library)]
    return [volume for volume in volumes if owner_of(volume) == character]


def volume_for_reach(reach: Reach, kind: Volume, width: float = 0) -> Object:
    """The character's volume of this kind for its hands, made or fitted again.

    `width` is that of its shields, if it is not the usual one.
    """
    target = volume_kind_named(kind)
    known = [volume for volume in own_volumes(reach.rig, target) if follows_hands(volume)]
    fit = reach.fit(kind)
    volume = known[0] if known else add_volume(target, fit, reach.rig.name)
    _fit_to_reach(volume, reach, fit, width)
    return volume


def _fit_to_reach(volume: Object, reach: Reach, fit: Fit, width: float = 0) -> None:
    clearance = width / 2 or volume.get(CLEARANCE, reach.shield_width / 2)
    set_floor(volume, reach.floor, reach.rig if reach.stays_level else None)
    set_clearance(volume, clearance)
    kind = Volume.named(volume_kind(volume).KIND, "volume")
    volume_kind(volume).drive_size(volume, reach.stretch(kind))
    apply_fit(volume, fit)


def bones_on(volume: Object, rig: Object) -> list[str]:
    sources = [recipe.source for recipe in recipes_on(volume).values()]
    return list(dict.fromkeys(s.bone for s in sources if s.bone and s.object == rig))


def fit_again(
    volume: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Outcome:
    """Fit a volume to its character as it is now.

    One from `add_shields` fits the reach of its shields' bones over the clip, and needs no options.
    An ellipsoid or a hull keeps its own in place of those that are at their defaults.
    """
    volume = original_of(volume)
    kind = volume_kind(volume)
    require_local(volume)
    owner = owner_of(volume)
    if not owner:
        raise ShieldCastError(
            n_('"{}" belongs to no character: add a new volume around one'), volume.name
        )
    if volume.parent or action_curves(volume):
        raise ShieldCastError(
            n_(
                '"{}" has your own keys or a parent, which a new fit would upset: remove them first'
            ),
            volume.name,
        )
    if follows_hands(volume) and (bones := bones_on(volume, owner)):
        reach = finish(measuring_reach(owner, bones))
        _fit_to_reach(volume, reach, reach.fit(Volume.named(kind.KIND, "volume")))
    else:
        notes = stamp_of(volume)
        given = {"margin": margin, "follow": follow, "whole_clip": whole_clip}
        usual = {"margin": DEFAULT_MARGIN, "follow": True, "whole_clip": False}
        around = [notes.get("around") or owner, *filter(None, notes.get("also", {}).values())]
        options = notes.get("fit", {}) | {name: v for name, v in given.items() if v != usual[name]}
        apply_fit(volume, body_fit(kind, around, **options))
        restamp(volume, fit=options if kind.HUGS else None)
    return Outcome((volume,), rpt_('Fitted "{}": {}').format(volume.name, size_text(volume)))


def size_text(volume: Object) -> str:
    kind = volume_kind(volume)
    half_sizes = length(kind(volume).matrix(bpy.context.evaluated_depsgraph_get())[:3, :3])
    sizes = {name: half_sizes[e.axes[0]] * e.per_unit for name, e in kind.EXTENTS.items()}
    return ", ".join(
        f"{rpt_(name.label.lower())} {length_text(size)}" for name, size in sizes.items()
    )


def is_left_behind(recipe: Recipe) -> bool:
    """Whether a result was duplicated with its rig, but stands on the original's volume."""
    volume = recipe.volume
    source = recipe.source
    if not volume or recipe.borrowed or not source.object or not is_anothers(volume, source.object):
        return False
    rig = character_of(source.object)
    original = owner_of(volume)
    if not original or not original.pose:
        return False
    return armature_of(rig).bones.keys() == armature_of(original).bones.keys()


def with_own_volume(recipe: Recipe) -> Recipe:
    """For a result that was left behind: on its character's volume, or on a copy of the other."""
    shared = recipe.volume
    source = recipe.source.object
    assert shared and source
    rig = character_of(source)
    kind = volume_kind(shared)
    alike = [v for v in own_volumes(rig, kind) if follows_hands(v) == follows_hands(shared)]
    volume = alike[0] if alike else _copy_for(rig, shared)
    return replace(recipe, target=recipe.target.changed(volume=kind(volume)))


def _copy_for(rig: Object, shared: Object) -> Object:
    volume = shared.copy()
    original = owner_of(shared)
    assert volume and original
    volume.name = f"{volume_kind(shared).NAME} {rig.name}"
    retarget(volume, {original: rig, shared: volume})
    if not leaders_of(volume):
        volume.location += rig.matrix_world.translation - original.matrix_world.translation
    restamp(volume, owner=rig, around=None)
    put_in_scene([volume], Role.CYLINDER)
    bpy.context.view_layer.update()
    return volume
