"""Adding a volume, fitting it again, and finding a character's own."""

from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from ....errors import ShieldCastError, n_
from ...common.animation import (
    MOTION_PATHS,
    constrain,
    constraints_to,
    playing_curves,
    remove_constraints,
    retarget,
)
from ...common.arrays import triple
from ...common.choices import DEFAULT_MARGIN, FieldShape, Volume
from ...common.formats import Entries
from ...common.lookup import (
    Objects,
    armature_of,
    as_objects,
    deduplicate,
    format_length,
    is_linked,
    original_of,
    require_local,
    rpt_,
)
from ...common.metadata import as_group, is_field, read_metadata, update_metadata
from ...common.options import Rules, option, optional, with_options
from ...common.timeline import run_job
from ...common.values import Outcome
from ...common.visibility import character_of
from ...rigs.skeleton import middle_of
from ..motion import ResultSettings
from ..objects import put_in_scene
from ..settings import recipes_on, settle
from .base import VolumeTarget
from .cylinder import CylinderTarget
from .fit import Fit, body_fit
from .hull import HullTarget
from .kinds import target_on, volume_kind, volume_kind_named
from .reach import Reach, measuring_reach
from .sphere import EllipsoidTarget, SphereTarget
from .traits import (
    CLEARANCE,
    follows_hands,
    is_anothers,
    leaders_of,
    owner_of,
    set_clearance,
    set_floor,
)

_SHARE = option(
    DEFAULT_MARGIN,
    "Margin",
    "Room around the character, as a share of its radius",
    min=0,
    soft_max=1,
    subtype="FACTOR",
)
MARGIN = optional(
    0.0,
    "Margin",
    "The room around the object. If left out, it suits its size",
    min=0,
    subtype="DISTANCE",
)
_FOLLOW = option(True, "Follow", "Move with the hips, or with the object")
_WHOLE_CLIP = option(False, "Whole Clip", "Fit every frame of the animation")
DEFORM = option(
    False,
    "Every Frame",
    "The hull follows the mesh as it deforms",
    Rules(shown=lambda shape=FieldShape.HULL: shape in {FieldShape.AUTO, FieldShape.HULL}),
)


@with_options
def add_cylinder(
    around: Object,
    *,
    margin: float = _SHARE,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
) -> Object:
    """An upright cylinder around an object, or around all the meshes of an armature.

    `margin` is a share of the radius. With `follow` it moves with the hips, or with the object.
    With `whole_clip` it holds the character on every frame of its animation.
    """
    return add_around(CylinderTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


@with_options
def add_sphere(
    around: Object,
    *,
    margin: float = _SHARE,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
) -> Object:
    """Like `add_cylinder`, with a sphere."""
    return add_around(SphereTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


@with_options
def add_ellipsoid(
    around: Objects,
    *,
    margin: float | None = MARGIN,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
) -> Object:
    """Like `add_sphere`, with three radii along the object's own axes. Children count too.

    `margin` is a length, and by default suits the object's size. With `follow` it also turns.
    """
    return add_around(EllipsoidTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


@with_options
def add_hull(
    around: Objects,
    *,
    margin: float | None = MARGIN,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
    deform: bool = DEFORM,
) -> Object:
    """Like `add_ellipsoid`, with a smooth convex skin. With `deform` it fits every frame's pose."""
    return add_around(
        HullTarget, around, margin=margin, follow=follow, whole_clip=whole_clip, deform=deform
    )


def add_around(kind: type[VolumeTarget], around: Objects, **options: Any) -> Object:
    """`options` are those of `body_fit`."""
    objects = as_objects(around)
    fit = body_fit(kind, objects, **options)
    volume = _add_volume(kind, fit, objects[0])
    update_metadata(
        volume, around=objects[0], also=as_group(objects[1:]) or None, fit=_given(options)
    )
    return volume


def _given(options: Entries) -> Entries:
    return {name: value for name, value in options.items() if value is not None}


def _add_volume(kind: type[VolumeTarget], fit: Fit, namesake: Object) -> Object:
    volume = kind.new_volume(fit.form)
    volume.name = f"{kind.NAME} {namesake.name}"
    _put_in_place(volume, fit)
    return volume


def _apply_fit(volume: Object, fit: Fit) -> None:
    target = target_on(volume)
    target.take_form(fit.form)
    # A new mesh, as Apply Scale or an edit may have spoilt the old one.
    target.show_mesh(drawn=False)
    _put_in_place(volume, fit)
    target.show_mesh(drawn=is_field(volume))
    # Live shields read a hull's skin, and that is a new one.
    settle()


def _put_in_place(volume: Object, fit: Fit) -> None:
    owner, form, anchors, turns = fit
    remove_constraints(volume, constraints_to(volume, {"COPY_LOCATION", "CHILD_OF"}, [owner, None]))
    volume.rotation_euler = Matrix(form.axes.tolist()).to_euler()
    volume.scale = (1, 1, 1)
    location = form.centre
    bones = anchors or [""]
    if anchors is not None and turns:
        unscaled = dict.fromkeys(("use_scale_x", "use_scale_y", "use_scale_z"), False)
        constrain(
            volume, "CHILD_OF", owner, subtarget=bones[0], set_inverse_pending=True, **unscaled
        )
    elif anchors is not None:
        location = location - middle_of(owner, anchors, bpy.context.evaluated_depsgraph_get())
        # Each adds its share of the way to one bone.
        share = 1 / len(bones)
        for bone in bones:
            constrain(
                volume, "COPY_LOCATION", owner, subtarget=bone, use_offset=True, influence=share
            )
    volume.location = triple(location)
    update_metadata(volume, owner=owner)
    bpy.context.view_layer.update()


def own_volumes(character: Object, kind: type[VolumeTarget]) -> list[Object]:
    """Those that can be changed."""
    volumes = filter(kind.claims, bpy.context.scene.objects)
    return [obj for obj in volumes if owner_of(obj) == character and not is_linked(obj)]


def volume_for_reach(reach: Reach, kind: Volume, width: float = 0) -> Object:
    """The character's volume of this kind for its hands, made or fitted again.

    `width` is that of its shields, if it is not the usual one.
    """
    target = volume_kind_named(kind)
    known = [volume for volume in own_volumes(reach.rig, target) if follows_hands(volume)]
    fit = reach.fit(kind)
    volume = known[0] if known else _add_volume(target, fit, reach.rig)
    _fit_to_reach(volume, reach, fit, width)
    return volume


def _fit_to_reach(volume: Object, reach: Reach, fit: Fit, width: float = 0) -> None:
    clearance = width / 2 or volume.get(CLEARANCE, reach.shield_width / 2)
    set_floor(volume, reach.floor, reach.rig if reach.stays_level else None)
    set_clearance(volume, clearance)
    kind = volume_kind(volume)
    kind.drive_size(volume, reach.stretch(Volume(kind.KIND)))
    _apply_fit(volume, fit)


def bones_on(volume: Object, rig: Object) -> list[str]:
    sources = [recipe.source for recipe in recipes_on(volume).values()]
    return deduplicate(s.bone for s in sources if s.bone and s.object == rig)


@with_options
def fit_again(
    volume: Object,
    *,
    margin: float | None = optional(
        DEFAULT_MARGIN,
        "Margin",
        "Room around it: a share of the radius, or for an ellipsoid or a hull a length",
        min=0,
    ),
    follow: bool | None = optional(True, "Follow", "Move with the hips, or with the object"),
    whole_clip: bool | None = optional(False, "Whole Clip", "Fit every frame of the animation"),
) -> Outcome:
    """Fit a volume to its character as it is now.

    One from `add_shields` fits the reach of its shields' bones over the clip, and needs no options.
    Any other keeps the options that it was fitted with, except for those that are given.
    """
    volume = original_of(volume)
    kind = volume_kind(volume)
    require_local(volume)
    owner = owner_of(volume)
    if not owner:
        raise ShieldCastError(
            n_('"{}" belongs to no character: add a new volume around one'), volume.name
        )
    fitted = {*MOTION_PATHS, "scale", *(f'["{name}"]' for name in kind.EXTENTS)}
    if volume.parent or any(curve.data_path in fitted for curve in playing_curves(volume)):
        raise ShieldCastError(
            n_(
                '"{}" has your own keys or a parent, which a new fit would upset: remove them first'
            ),
            volume.name,
        )
    if follows_hands(volume) and (bones := bones_on(volume, owner)):
        reach = run_job(measuring_reach(owner, bones))
        _fit_to_reach(volume, reach, reach.fit(Volume(kind.KIND)))
    else:
        notes = read_metadata(volume)
        around = [notes.get("around") or owner, *filter(None, notes.get("also", {}).values())]
        given = _given({"margin": margin, "follow": follow, "whole_clip": whole_clip})
        options = notes.get("fit", {}) | given
        _apply_fit(volume, body_fit(kind, around, **options))
        update_metadata(volume, fit=options)
    return Outcome((volume,), rpt_('Fitted "{}": {}').format(volume.name, size_text(volume)))


def size_text(volume: Object) -> str:
    target = target_on(volume)
    radii = target.radii()
    parts = []
    for name, extent in target.EXTENTS.items():
        size = radii[extent.axes[0]] * extent.per_unit
        parts.append(f"{rpt_(name.label.lower())} {format_length(size)}")
    return ", ".join(parts)


def is_left_behind(recipe: ResultSettings) -> bool:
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


def with_own_volume(recipe: ResultSettings) -> ResultSettings:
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
    update_metadata(volume, owner=rig, around=None)
    put_in_scene(volume)
    bpy.context.view_layer.update()
    return volume
