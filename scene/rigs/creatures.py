"""Tell the rigs of people and animals from those of doors, flags and machines."""

import bpy
from bpy.types import Object

from .anatomy import find_anatomy
from .skeleton import Skeleton


def gather_creatures() -> list[Object]:
    """Return the scene's armatures that have arms, or a spine that carries a neck and two limbs."""
    return [obj for obj in bpy.context.scene.objects if obj.pose and _is_creature(obj)]


def _is_creature(rig: Object) -> bool:
    skeleton = Skeleton(rig)
    chest = skeleton.find_chest()
    if chest != skeleton.find_hips() and len(skeleton.children[chest]) >= 3:
        return True
    return bool(chest and find_anatomy(rig))
