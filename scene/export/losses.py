"""Finding what plays in Blender but will not in an exported file, so that a warning can name it."""

from collections.abc import Callable

from bpy.types import Object

from ..common.lookup import get_armature, rpt_, warn_about
from ..common.metadata import Role, find_objects, is_artists, is_beam, is_field
from ..common.timeline import CLOCKED_MODIFIERS
from ..fight.outputs.writing import OUTPUTS
from ..fight.projectiles.node_points import has_own_nodes
from ..shields.look.commands import has_keyed_look
from ..shields.look.wear import is_worn
from ..shields.volumes.traits import DOME

_MOVING_MODIFIERS = CLOCKED_MODIFIERS | {"HOOK", "SURFACE_DEFORM", "MESH_DEFORM"}


def describe_losses(objects: list[Object], is_scene: bool) -> list[str]:
    """Return a phrase for each thing that the export of `objects` leaves out.

    `is_scene` says whether the file has the scene's clip, or else actions.
    """
    ours = [obj for obj in objects if not is_artists(obj)]
    artists = [obj for obj in objects if is_artists(obj)]
    checks: list[tuple[str, list[Object], Callable[[Object], bool]]] = [
        (rpt_("the keys on the colour, glow or pattern of {}"), ours, has_keyed_look),
        (rpt_("the cut at the floor of {}"), ours, _is_dome),
        (rpt_("the cracks in {}"), ours, is_worn),
        (rpt_("the flare of {}"), ours, is_beam),
        (rpt_("the particles and points of {}"), artists, _has_particles),
        (rpt_("any instances of {}"), artists, _may_have_instances),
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


def _is_dome(obj: Object) -> bool:
    return is_field(obj) and bool(obj.get(DOME))


def _has_particles(obj: Object) -> bool:
    return bool(obj.particle_systems)


def _may_have_instances(obj: Object) -> bool:
    return obj.instance_type != "NONE" or has_own_nodes(obj)


def _is_moved_by_modifiers(obj: Object) -> bool:
    return any(modifier.type in _MOVING_MODIFIERS for modifier in obj.modifiers)


def _has_bendy_bones(obj: Object) -> bool:
    bones = get_armature(obj).bones if obj.pose else ()
    return any(bone.use_deform and bone.bbone_segments > 1 for bone in bones)


def _preserves_volume(obj: Object) -> bool:
    return any(getattr(modifier, "use_deform_preserve_volume", False) for modifier in obj.modifiers)
