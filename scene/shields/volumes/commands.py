"""Add a volume, fit it again, and find or copy the volume that belongs to a character."""

from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from ....errors import ShieldCastError, n_
from ...common.animation import (
    MOTION_PATHS,
    constrain,
    find_constraints_to,
    get_playing_curves,
    remove_constraints,
    retarget,
)
from ...common.arrays import as_triple
from ...common.choices import DEFAULT_MARGIN, FieldShape, Volume
from ...common.formats import Entries
from ...common.jobs import run_job
from ...common.lookup import (
    Objects,
    as_objects,
    deduplicate,
    format_length,
    get_armature,
    get_original,
    is_linked,
    require_local,
    rpt_,
)
from ...common.metadata import get_role, is_field, pack_list, read_metadata, update_metadata
from ...common.options import Rules, option, optional, with_options
from ...common.values import Outcome, Source
from ...common.visibility import find_character, gather_meshes
from ...rigs.measure import read_bones_middle
from ..motion import ResultSettings
from ..objects import put_in_scene
from ..repairs import repair_results
from ..settings import gather_results_on
from .base import VolumeTarget
from .cylinder import CylinderTarget
from .fit import Fit, fit_to_body
from .hull import HullTarget
from .kinds import build_volume_target, find_volume_kind, find_volume_kind_by_name
from .reach import Reach, measure_reach_job
from .sphere import EllipsoidTarget, SphereTarget
from .traits import (
    CLEARANCE,
    find_followed_objects,
    find_volume_owner,
    is_fitted_to_hands,
    is_owned_by_another,
    set_clearance,
    set_floor,
)

_MARGIN_AS_SHARE = option(
    DEFAULT_MARGIN,
    "Margin",
    "Room around the character, as a share of its radius",
    min=0,
    soft_max=1,
    subtype="FACTOR",
)
MARGIN_AS_LENGTH = optional(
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
    margin: float = _MARGIN_AS_SHARE,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
) -> Object:
    """Add an upright cylinder around an object, or around all the meshes of an armature.

    `margin` is a share of the radius. With `follow` it moves with the hips, or with the object.
    With `whole_clip` it holds the character on every frame of its animation.
    """
    return add_volume_around(
        CylinderTarget, around, margin=margin, follow=follow, whole_clip=whole_clip
    )


@with_options
def add_sphere(
    around: Object,
    *,
    margin: float = _MARGIN_AS_SHARE,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
) -> Object:
    """Add a sphere around an object or a character, with the options of `add_cylinder`."""
    return add_volume_around(
        SphereTarget, around, margin=margin, follow=follow, whole_clip=whole_clip
    )


@with_options
def add_ellipsoid(
    around: Objects,
    *,
    margin: float | None = MARGIN_AS_LENGTH,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
) -> Object:
    """Add an ellipsoid, with three radii along the object's own axes. Children count too.

    `margin` is a length, and by default suits the object's size. With `follow` it also turns.
    """
    return add_volume_around(
        EllipsoidTarget, around, margin=margin, follow=follow, whole_clip=whole_clip
    )


@with_options
def add_hull(
    around: Objects,
    *,
    margin: float | None = MARGIN_AS_LENGTH,
    follow: bool = _FOLLOW,
    whole_clip: bool = _WHOLE_CLIP,
    deform: bool = DEFORM,
) -> Object:
    """Add a smooth convex skin around objects, with the options of `add_ellipsoid`.

    With `deform` it fits every frame's pose.
    """
    return add_volume_around(
        HullTarget, around, margin=margin, follow=follow, whole_clip=whole_clip, deform=deform
    )


def add_volume_around(kind: type[VolumeTarget], around: Objects, **options: Any) -> Object:
    """Add a volume of any kind around some objects. `options` are those of `fit_to_body`."""
    objects = as_objects(around)
    fit = fit_to_body(kind, objects, **options)
    volume = _add_volume(kind, fit, objects[0].name)
    others = pack_list(objects[1:]) or None
    update_metadata(volume, around=objects[0], also=others, fit=_drop_unset(options))
    return volume


def find_character_to_fit(source: Source) -> Object:
    """Return the character to fit a volume around, for a source that has no volume.

    That is the source's own character or its parent's, and else the active object's.
    """
    parent = source.object.parent if source.object else None
    for obj in (source.object, parent, bpy.context.active_object):
        if not obj or get_role(obj):
            continue
        character = find_character(obj)
        if character.pose or gather_meshes([character]):
            return character
    raise ShieldCastError(
        n_(
            'There is no cylinder, and "{}" has no character to fit one around: '
            "make the character active and use Add Cylinder"
        ),
        source.label,
    )


def _drop_unset(options: Entries) -> Entries:
    return {name: value for name, value in options.items() if value is not None}


def _add_volume(kind: type[VolumeTarget], fit: Fit, body_name: str) -> Object:
    volume = kind.new_volume(fit.form)
    volume.name = f"{kind.NAME} {body_name}"
    _place_and_constrain(volume, fit)
    return volume


def _apply_fit(volume: Object, fit: Fit) -> None:
    """Give an existing volume the size, the place and the constraints of a new fit."""
    target = build_volume_target(volume)
    target.apply_form(fit.form)
    # It gets a new mesh, as Apply Scale or an edit may have spoilt the old one.
    target.assign_mesh(drawn=False)
    _place_and_constrain(volume, fit)
    target.assign_mesh(drawn=is_field(volume))
    # Live shields read a hull's skin, and that is a new one.
    repair_results()


def _place_and_constrain(volume: Object, fit: Fit) -> None:
    """Move a volume to its fitted place, and replace the constraints by which it follows."""
    owner = fit.owner
    remove_constraints(
        volume, find_constraints_to(volume, {"COPY_LOCATION", "CHILD_OF"}, [owner, None])
    )
    volume.rotation_euler = Matrix(fit.form.axes.tolist()).to_euler()
    volume.scale = (1, 1, 1)
    location = fit.form.centre
    # An empty subtarget stands for the owner itself.
    bones = fit.anchors or [""]
    if fit.anchors is not None and fit.rotates:
        constrain(
            volume,
            "CHILD_OF",
            owner,
            subtarget=bones[0],
            set_inverse_pending=True,
            use_scale_x=False,
            use_scale_y=False,
            use_scale_z=False,
        )
    elif fit.anchors is not None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        location = location - read_bones_middle(owner, fit.anchors, depsgraph)
        # Each constraint adds its share of one bone's position.
        share = 1 / len(bones)
        for bone in bones:
            constrain(
                volume, "COPY_LOCATION", owner, subtarget=bone, use_offset=True, influence=share
            )
    volume.location = as_triple(location)
    update_metadata(volume, owner=owner)
    bpy.context.view_layer.update()


def find_character_volumes(character: Object, kind: type[VolumeTarget]) -> list[Object]:
    """Return a character's volumes of one kind, less those that are linked and cannot change."""
    volumes = filter(kind.claims, bpy.context.scene.objects)
    return [obj for obj in volumes if find_volume_owner(obj) == character and not is_linked(obj)]


def ensure_reach_volume(reach: Reach, kind: Volume, width: float = 0) -> Object:
    """Return the character's volume of this kind for its hands, newly made or fitted again.

    `width` is that of its shields, if it is not the usual one.
    """
    target_kind = find_volume_kind_by_name(kind)
    existing = list(filter(is_fitted_to_hands, find_character_volumes(reach.rig, target_kind)))
    fit = reach.fit_volume(kind)
    volume = existing[0] if existing else _add_volume(target_kind, fit, reach.rig.name)
    _apply_reach(volume, reach, fit, width)
    return volume


def _apply_reach(volume: Object, reach: Reach, fit: Fit, shield_width: float = 0) -> None:
    """Apply a fit to the hands' reach, with the floor, the clearance and the swell of that."""
    clearance = shield_width / 2 or volume.get(CLEARANCE, reach.shield_width / 2)
    set_floor(volume, reach.floor, reach.rig if reach.stays_level else None)
    set_clearance(volume, clearance)
    kind = find_volume_kind(volume)
    kind.drive_size(volume, reach.fit_swell(Volume(kind.KIND)))
    _apply_fit(volume, fit)


def find_shield_bones(volume: Object, rig: Object) -> list[str]:
    """Return the bones of `rig` whose shields stand on a volume."""
    sources = [settings.source for settings in gather_results_on(volume).values()]
    return deduplicate(source.bone for source in sources if source.bone and source.object == rig)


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
    volume = get_original(volume)
    kind = find_volume_kind(volume)
    require_local(volume)
    owner = find_volume_owner(volume)
    if not owner:
        raise ShieldCastError(
            n_('"{}" belongs to no character: add a new volume around one'), volume.name
        )
    fitted_paths = {*MOTION_PATHS, *kind.list_size_paths()}
    if volume.parent or any(
        curve.data_path in fitted_paths for curve in get_playing_curves(volume)
    ):
        raise ShieldCastError(
            n_(
                '"{}" has your own keys or a parent, which a new fit would upset: remove them first'
            ),
            volume.name,
        )
    bones = find_shield_bones(volume, owner) if is_fitted_to_hands(volume) else []
    if bones:
        reach = run_job(measure_reach_job(owner, bones))
        _apply_reach(volume, reach, reach.fit_volume(Volume(kind.KIND)))
    else:
        metadata = read_metadata(volume)
        others = [obj for obj in metadata.get("also", {}).values() if obj]
        around = [metadata.get("around") or owner, *others]
        new_options = _drop_unset({"margin": margin, "follow": follow, "whole_clip": whole_clip})
        options = metadata.get("fit", {}) | new_options
        _apply_fit(volume, fit_to_body(kind, around, **options))
        update_metadata(volume, fit=options)
    summary = rpt_('Fitted "{}": {}').format(volume.name, format_volume_size(volume))
    return Outcome((volume,), summary)


def format_volume_size(volume: Object) -> str:
    """Return a volume's dimensions in the world as text, such as "radius 1 m, height 2 m"."""
    target = build_volume_target(volume)
    half_sizes = target.measure_half_sizes()
    parts = []
    for name, extent in target.EXTENTS.items():
        size = half_sizes[extent.axes[0]] * extent.per_unit
        parts.append(f"{rpt_(name.label.lower())} {format_length(size)}")
    return ", ".join(parts)


def is_left_behind(settings: ResultSettings) -> bool:
    """Return whether a result was duplicated with its rig, but stands on the original's volume."""
    volume = settings.volume
    source = settings.source.object
    if not volume or settings.borrowed or not source or not is_owned_by_another(volume, source):
        return False
    original = find_volume_owner(volume)
    if not original or not original.pose:
        return False
    return get_armature(find_character(source)).bones.keys() == get_armature(original).bones.keys()


def switch_to_character_volume(settings: ResultSettings) -> ResultSettings:
    """Return the settings of a result that `is_left_behind`, on its own character's volume.

    If that character has none, a copy of the original's is added to the scene.
    """
    shared = settings.volume
    source = settings.source.object
    assert shared and source
    rig = find_character(source)
    kind = find_volume_kind(shared)
    is_for_hands = is_fitted_to_hands(shared)
    volumes = find_character_volumes(rig, kind)
    alike = [volume for volume in volumes if is_fitted_to_hands(volume) == is_for_hands]
    volume = alike[0] if alike else _copy_volume_for(rig, shared)
    return replace(settings, target=settings.target.changed(volume=kind(volume)))


def _copy_volume_for(rig: Object, shared: Object) -> Object:
    volume = shared.copy()
    original = find_volume_owner(shared)
    assert volume and original
    volume.name = f"{find_volume_kind(shared).NAME} {rig.name}"
    retarget(volume, {original: rig, shared: volume})
    if not find_followed_objects(volume):
        volume.location += rig.matrix_world.translation - original.matrix_world.translation
    update_metadata(volume, owner=rig, around=None)
    put_in_scene(volume)
    bpy.context.view_layer.update()
    return volume
