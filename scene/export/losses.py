"""What neither glTF nor FBX can hold."""

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ..blender.lookup import armature_of
from ..blender.wording import lost
from ..model.stamps import Role, is_beam, is_field, objects_with, role_of
from ..reading.ranges import CLOCKED_MODIFIERS
from ..results.shaping import has_keyed_look
from ..shots.kinds.node_points import has_own_nodes
from ..shots.outputs.table import OUTPUTS
from ..shots.records import impact_list
from ..targets.floors import DOME
from ..targets.hull import is_following
from .hits import has_older_impacts

_MOVING_MODIFIERS = CLOCKED_MODIFIERS | {"HOOK", "SURFACE_DEFORM", "MESH_DEFORM"}


def what_cannot_travel(objects: list[Object], is_scene: bool) -> list[str]:
    ours, artists = list(filter(role_of, objects)), [obj for obj in objects if not role_of(obj)]
    kinds = {
        rpt_("the keys on the colour, glow or pattern of {}"): filter(has_keyed_look, ours),
        rpt_("the floor and Until Struck of {}"): filter(_is_partly_shown, ours),
        rpt_("the changing shape of {}"): filter(is_following, ours),
        rpt_("the flare of {}"): filter(is_beam, ours),
        rpt_("the particles and points of {}"): (obj for obj in artists if obj.particle_systems),
        rpt_("any instances of {}"): filter(_may_have_instances, artists),
        rpt_("the motion that modifiers give {}"): filter(_is_moved_by_modifiers, artists),
        rpt_("the curves of the Bendy Bones of {}"): filter(_has_bendy_bones, artists),
    }
    losses = [loss for output in OUTPUTS for loss in output.losses(objects)]
    losses += [loss for text, found in kinds.items() for loss in lost(text, found)]
    if not is_scene and impact_list(bpy.context.scene):
        losses.append(rpt_("the impacts, which belong to the scene's clip"))
    if is_scene and has_older_impacts():
        losses.append(rpt_("the data of the impacts, which needs them found again"))
    if not is_scene and objects_with(Role.GUARD):
        losses.append(rpt_("the guard, which belongs to the scene's clip"))
    return losses


def _is_partly_shown(obj: Object) -> bool:
    return is_field(obj) and bool(obj.get(DOME) or obj.get("until_struck"))


def _may_have_instances(obj: Object) -> bool:
    return obj.instance_type != "NONE" or has_own_nodes(obj)


def _is_moved_by_modifiers(obj: Object) -> bool:
    return any(modifier.type in _MOVING_MODIFIERS for modifier in obj.modifiers)


def _has_bendy_bones(obj: Object) -> bool:
    bones = armature_of(obj).bones if obj.pose else ()
    return any(bone.use_deform and bone.bbone_segments > 1 for bone in bones)
