"""A character's build: how tall it is, where its trunk is, and how long its hands are."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.arrays import matrix_now, moved, triple
from ..blender.lookup import mesh_of
from ..model.stamps import role_of
from .characters import bodies, meshes_of
from .meshes import Snapshot, read_positions
from .skeleton import Skeleton

PERSON = 1.8
"""The height, in metres, for which default sizes and speeds are given."""


class Build:
    def __init__(self, character: Object) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self.character, self.body = character, [o for o in meshes_of([character]) if not role_of(o)]
        self._bones: list[list[str]] = []
        if character.pose and (chest := (skeleton := Skeleton(character)).chest()):
            self._bones = [[chest], skeleton.children[chest] or [chest]]
            self.stature = stature_of(skeleton, depsgraph)
        else:
            with Snapshot(depsgraph, self.body) as snapshot:
                low, high = snapshot.instances.boxes
            low, high = low.min(axis=1, initial=np.inf), high.max(axis=1, initial=-np.inf)
            self.stature = float((high - low).max())
            to_own = np.linalg.pinv(matrix_now(character, depsgraph))
            self._middle = moved(to_own, (low + high) / 2) if self.stature > 0 else np.zeros(3)
        if not self.stature > 0:
            raise ShieldCastError(
                n_('"{}" has no body to aim at: choose a rigged character, or a mesh'),
                character.name,
            )

    def chest(self, depsgraph: Depsgraph) -> Array:
        """(2, 3) its bottom and its top. Of an object with no rig, both are its middle."""
        if not self._bones:
            return moved(matrix_now(self.character, depsgraph), np.array([self._middle] * 2))
        return np.array([middle_of(self.character, bones, depsgraph) for bones in self._bones])


def middle_of(owner: Object, bones: Sequence[str], depsgraph: Depsgraph) -> Array:
    """Of the bones' heads in the world; with no bones, the object's origin."""
    posed = owner.evaluated_get(depsgraph)
    heads = [triple(posed.pose.bones[bone].head) for bone in bones] or [(0, 0, 0)]
    return moved(matrix_now(owner, depsgraph), np.mean(heads, axis=0))


def stature_of(skeleton: Skeleton, depsgraph: Depsgraph) -> float:
    """The character's height: of its skeleton at rest, or of its meshes if they are taller."""
    matrix = matrix_now(skeleton.rig, depsgraph)
    rest = moved(matrix, np.array([skeleton.head[joint] for joint in skeleton.joints]))
    sides = np.ptp(rest, axis=0)
    with Snapshot(depsgraph, bodies([skeleton.rig])) as snapshot:
        ends = [
            end
            for _, points in snapshot.points()
            for end in (points[:, 2].min(), points[:, 2].max())
        ]
    meshes = np.ptp(ends) if ends else 0
    # The top joint is at the base of the skull. A raised spear is no part of the height.
    standing = np.clip(meshes, 1.1 * sides[2], 1.5 * sides[2])
    # The rig may be lying down.
    return float(max(standing, sides.max() / 2))


def hand_length(skeleton: Skeleton, hand: Sequence[str], shortest: float, longest: float) -> float:
    """From the wrist, `hand[0]`, to the farthest skin that these bones carry, at rest.

    What lies beyond `longest` is taken for something that the hand holds.
    """
    wrist = moved(np.array(skeleton.rig.matrix_world), skeleton.head[hand[0]])
    found = shortest
    for obj in bodies([skeleton.rig]):
        own = {group.index for group in obj.vertex_groups if group.name in hand}
        if not own or obj.type != "MESH":
            continue
        mesh = mesh_of(obj)
        gaps = length((moved(np.array(obj.matrix_world), read_positions(mesh)) - wrist).T)
        for vertex in np.flatnonzero((gaps > found) & (gaps < longest)).tolist():
            weights = mesh.vertices[vertex].groups
            if sum(entry.weight for entry in weights if entry.group in own) > 0.5:
                found = max(found, float(gaps[vertex]))
    return found


def lowest_point(objects: list[Object]) -> float:
    """Its height in the world; 0 if they have no points."""
    with Snapshot(bpy.context.evaluated_depsgraph_get(), objects) as snapshot:
        return min((float(points[:, 2].min()) for _, points in snapshot.points()), default=0.0)
