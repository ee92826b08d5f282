"""What neither glTF nor FBX can hold."""

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ..blender.keys import animated_paths
from ..blender.lookup import armature_of
from ..blender.wording import listed
from ..model.stamps import Role, is_beam, is_field, role_of
from ..reading.ranges import CLOCKED_MODIFIERS
from ..results.ripples import RIPPLES
from ..results.shared import modifiers_for
from ..shots.log import impact_list
from ..shots.node_points import COURSES, has_own_nodes
from ..targets.floors import DOME

_MOVING_MODIFIERS = CLOCKED_MODIFIERS | {"HOOK", "SURFACE_DEFORM", "MESH_DEFORM"}


def what_cannot_travel(objects: list[Object], is_scene: bool) -> list[str]:
    scene, artists = bpy.context.scene, [obj for obj in objects if not role_of(obj)]
    swarms = [
        obj for obj in scene.objects if role_of(obj) == Role.REPLAY or modifiers_for(obj, COURSES)
    ]
    kinds = (
        (rpt_("the ripples on {}"), [obj for obj in objects if modifiers_for(obj, RIPPLES)]),
        (
            rpt_("the keys on the colour, glow or pattern of {}"),
            [
                obj
                for obj in objects
                if role_of(obj) and animated_paths(obj) & {"color", '["glow"]', '["pattern"]'}
            ],
        ),
        (
            rpt_("the floor and Until Struck of {}"),
            [
                obj
                for obj in objects
                if is_field(obj) and (obj.get(DOME) or obj.get("until_struck"))
            ],
        ),
        (rpt_("the flare of {}"), list(filter(is_beam, objects))),
        (
            rpt_("the particles and points of {}"),
            [*swarms, *(obj for obj in artists if obj.particle_systems)],
        ),
        (
            rpt_("any instances of {}"),
            [obj for obj in artists if obj.instance_type != "NONE" or has_own_nodes(obj)],
        ),
        (
            rpt_("the motion that modifiers give {}"),
            [obj for obj in artists if any(m.type in _MOVING_MODIFIERS for m in obj.modifiers)],
        ),
        (
            rpt_("the curves of the Bendy Bones of {}"),
            [
                obj
                for obj in artists
                if obj.pose
                and any(b.use_deform and b.bbone_segments > 1 for b in armature_of(obj).bones)
            ],
        ),
    )
    losses = [text.format(listed([obj.name for obj in found])) for text, found in kinds if found]
    if not is_scene and impact_list(scene):
        losses.append(rpt_("the impacts, which belong to the scene's clip"))
    return losses
