"""Finding what plays in Blender but will not in an exported file, so that a warning can name it."""

from collections.abc import Callable
from functools import partial

from bpy.types import Object

from ..common.animation import find_animated_paths
from ..common.lookup import get_armature, rpt_, warn_about
from ..common.metadata import Role, find_objects, is_artists, is_beam
from ..common.timeline import CLOCKED_MODIFIERS, find_animated_range
from ..fight.outputs.writing import OUTPUTS
from ..fight.projectiles.node_points import has_own_nodes
from ..shields.look.wear import is_worn
from .meshes import has_instances
from .optics import has_lost_keys

_MOVING_MODIFIERS = CLOCKED_MODIFIERS | {"HOOK", "SURFACE_DEFORM", "MESH_DEFORM"}


def describe_losses(objects: list[Object], is_scene: bool, is_fbx: bool) -> list[str]:
    """Return a phrase for each thing that the export of `objects` leaves out.

    `is_scene` says whether the file has the scene's clip, or else actions.
    """
    ours = [obj for obj in objects if not is_artists(obj)]
    artists = [obj for obj in objects if is_artists(obj)]
    checks: list[tuple[str, list[Object], Callable[[Object], bool]]] = [
        (rpt_("the keys on the colour of {}"), ours if is_fbx else [], _has_keyed_colour),
        (rpt_("the keys on the glow or pattern of {}"), ours, _has_keyed_glow_or_pattern),
        (rpt_("some keys on the settings of {}"), artists, partial(has_lost_keys, is_fbx=is_fbx)),
        (rpt_("the cracks in {}"), ours, is_worn),
        (rpt_("the glow at the end of {}"), ours, is_beam),
        (rpt_("the particles and points of {}"), artists, _has_particles),
        (rpt_("any instances of {}"), artists, _loses_instances),
        (rpt_("any motion within the instances or nodes of {}"), artists, _may_move_within),
        (rpt_("the motion that modifiers give {}"), artists, _is_moved_by_modifiers),
        (rpt_("the curves of the Bendy Bones of {}"), artists, _has_bendy_bones),
        (rpt_("Preserve Volume on {}"), artists, _preserves_volume),
    ]
    losses = []
    for output in OUTPUTS:
        losses += output.describe_losses(objects)
    for template, candidates, is_affected in checks:
        losses += warn_about(template, filter(is_affected, candidates))
    if is_scene and any(obj.type == "LIGHT" for obj in find_objects(Role.EFFECT)):
        losses.append(rpt_("the lights that the effects cast"))
    if not is_scene and find_objects(Role.FIGHT):
        losses.append(rpt_("the impacts and the guard, which belong to the scene's clip"))
    return losses


def _has_keyed_colour(obj: Object) -> bool:
    return "color" in find_animated_paths(obj)


def _has_keyed_glow_or_pattern(obj: Object) -> bool:
    return bool(find_animated_paths(obj) & {'["glow"]', '["pattern"]'})


def _has_particles(obj: Object) -> bool:
    return bool(obj.particle_systems)


def _loses_instances(obj: Object) -> bool:
    return (obj.instance_type != "NONE" or has_own_nodes(obj)) and not has_instances(obj)


def _may_move_within(obj: Object) -> bool:
    if not has_instances(obj):
        return False
    collection = obj.instance_collection
    return not collection or bool(find_animated_range(collection.all_objects))


def _is_moved_by_modifiers(obj: Object) -> bool:
    return any(modifier.type in _MOVING_MODIFIERS for modifier in obj.modifiers)


def _has_bendy_bones(obj: Object) -> bool:
    bones = get_armature(obj).bones if obj.pose else ()
    return any(bone.use_deform and bone.bbone_segments > 1 for bone in bones)


def _preserves_volume(obj: Object) -> bool:
    return any(getattr(modifier, "use_deform_preserve_volume", False) for modifier in obj.modifiers)
