"""Find what a character holds in its hands, such as a weapon."""

from bpy.types import Object

from ...solvers.vectors import length
from ..common.arrays import as_triple, read_world_matrix
from ..common.depsgraph import get_depsgraph
from ..common.metadata import is_artists
from ..common.visibility import gather_family_meshes
from .anatomy import Anatomy
from .carriers import find_carrier

_SMALLEST_ITEM = 0.8
"""What is shorter than this many forearms is a ring, or a part of a rigid hand."""


def gather_held_items(anatomy: Anatomy, meshes: list[Object] | None = None) -> dict[Object, int]:
    """Return the rigid things that the hands hold, each with the index of its arm.

    They are among `meshes`, which by default are all that the rig carries.
    """
    rig = anatomy.rig
    skeleton = anatomy.skeleton
    held = {}
    for obj in filter(is_artists, gather_family_meshes([rig]) if meshes is None else meshes):
        carrier = find_carrier(obj, rig)
        arm = anatomy.find_arm_index(carrier)
        if arm is None:
            continue
        limb = anatomy.limbs[arm]
        if skeleton.resolve_control(carrier) in limb.parts[2]:
            continue
        forearm = skeleton.head[limb.parts[3][0]] - skeleton.head[limb.parts[2][0]]
        forearm_length = length(read_world_matrix(rig, get_depsgraph())[:3, :3] @ forearm)
        if max(as_triple(obj.dimensions)) > _SMALLEST_ITEM * forearm_length:
            held[obj] = arm
    return held
