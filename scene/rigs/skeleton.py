"""A rig as anatomy: its deforming bones, what its controls stand for, and its build.

Rigs such as Rigify's hang deforming bones from controls and mechanisms, in several loose chains.
Here each hangs from the deforming bone that carries it, as in a plain skeleton.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import compress

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ..common.arrays import column, read_property, read_world_matrix, transform_points, triple
from ..common.lookup import armature_of, mesh_of
from ..common.metadata import role_of
from ..common.visibility import gather_meshes, meshes_of
from ..raycast.meshes import Snapshot, read_positions

# As shares of the skeleton's size.
_SAME_PLACE = 2e-3
_SMALL_BRANCH = 0.15

_MOST_POINTS = 10_000
"""That are looked at in one mesh, as Blender gives weights one at a time."""


class Skeleton:
    def __init__(self, rig: Object) -> None:
        self.rig = rig
        self._bones = armature_of(rig).bones
        self.joints = [bone.name for bone in self._bones if bone.use_deform] or self._bones.keys()
        """The names of the deforming bones."""
        names = self._bones.keys()
        rest = read_property(self._bones, "head_local", 3).astype(float)
        self.head = dict(zip(names, rest, strict=True))
        """Of every bone, at rest, in the armature's space."""
        self._heads = np.array([self.head[name] for name in self.joints]).reshape(-1, 3)
        self.size = float(np.linalg.norm(np.ptp(self._heads, axis=0))) if self.joints else 0.0
        self.parent: dict[str, str | None] = dict.fromkeys(self.joints)
        self.children: dict[str | None, list[str]] = defaultdict(list)
        self._link_joints()

    def ancestors(self, joint: str) -> list[str]:
        """Nearest first."""
        found = []
        while parent := self.parent[joint]:
            found.append(parent)
            joint = parent
        return found

    def branch(self, joint: str) -> list[str]:
        """The joint and all that it carries, each after its parent."""
        found = [joint]
        for name in found:
            found += self.children[name]
        return found

    def gap(self, one: str, other: str) -> float:
        return math.dist(self.head[one], self.head[other])

    def hips(self) -> str | None:
        """Up the trunk from the root, the first joint that is well off the floor."""
        if not self.joints:
            return None
        heights = transform_points(np.array(self.rig.matrix_world, float), self._heads)[:, 2]
        height = dict(zip(self.joints, heights, strict=True))
        knee = heights.min() + 0.25 * np.ptp(heights)
        root = joint = self._heaviest(self.children[None])
        while height[joint] < knee:
            if not self.children[joint]:
                return root
            joint = self._heaviest(self.children[joint])
        # A chain of one or two bones has no hips apart from its root.
        return joint if self.children[joint] else root

    def chest(self) -> str | None:
        """Up the spine from the hips, the joint that carries the arms and the neck."""
        joint = hips = self.hips()
        while joint and self.children[joint] and (joint == hips or len(self.children[joint]) < 3):
            *lighter, most = sorted(len(self.branch(child)) for child in self.children[joint])
            # With no spine or no head, the heaviest branch is one of the two arms.
            if most in lighter and (joint != hips or len(lighter) != 2):
                break
            joint = self._heaviest(self.children[joint])
        return joint if joint and self.children[joint] else hips

    def limb_top(self, joint: str) -> str:
        """A limb ends where a large branch leaves it: fingers are small, the other arm is not."""
        while (parent := self.parent[joint]) and self.parent[parent]:
            if any(self._is_large(other) for other in self.children[parent] if other != joint):
                break
            joint = parent
        return joint

    def limb(self, name: str) -> set[str]:
        """The bones of the arm, leg or tail that bone `name` is in, or that it controls."""
        if name not in self._bones:
            return set()
        carriers = [self.stands_for(name), *self._carriers(name)]
        joint = next((carrier for carrier in carriers if carrier in self.parent), None)
        joints = set(self.branch(self.limb_top(joint))) if joint else set()
        # Props and rigid parts also hang from the bones that do not deform.
        carried = {
            bone.name
            for bone in self._bones
            if bone.name not in self.parent
            and not joints.isdisjoint([self.twin(bone.name), *self._carriers(bone.name)[:1]])
        }
        return {name, *joints, *carried}

    def stands_for(self, name: str) -> str:
        """The joint that a control moves. Any other bone stands for itself."""
        if name in self.parent:
            return name
        driven = [joint for joint in self.driven_by(name) if joint in self.parent]
        if not driven:
            return name
        nearest = min(driven, key=partial(self.gap, name))
        if self.gap(name, nearest) <= _SAME_PLACE * self.size:
            beside = [j for j in driven if self.gap(j, nearest) <= _SAME_PLACE * self.size]
            return max(beside, key=partial(self._alignment, name))
        # A paw's control lies at its tip, and a pole target in the air.
        top = self.limb_top(nearest)
        if self.parent[top] and set(driven) <= set(self.branch(top)):
            trunk = [joint for joint in self._to_the_digits(top) if joint in driven]
            return min(trunk or driven, key=partial(self.gap, name))
        return name

    def _link_joints(self) -> None:
        loose = []
        for joint in self.joints:
            parent = self._bones[joint].parent
            if parent and parent.name in self.parent:
                self.parent[joint] = parent.name
            else:
                loose.append(joint)
        for joint in loose:
            # The twin of a bone's own mechanism is the bone itself, or one that it carries.
            carriers = (c for c in self._carriers(joint) if joint not in [c, *self.ancestors(c)])
            self.parent[joint] = next(carriers, None)
        for joint, parent in self.parent.items():
            self.children[parent].append(joint)

    def _carriers(self, name: str) -> list[str]:
        """The joints among a bone's parents, or their twins. Nearest first."""
        parents = (bone.name for bone in self._bones[name].parent_recursive)
        return [twin for twin in map(self.twin, parents) if twin]

    @cached_property
    def twin(self) -> Callable[[str], str | None]:
        """The joint that lies where a bone does, and points the same way."""

        @cache
        def twin(name: str) -> str | None:
            if name in self.parent:
                return name
            near = length((self._heads - self.head[name]).T) <= _SAME_PLACE * self.size
            alike = [j for j in compress(self.joints, near) if self._alignment(name, j) > 0.999]
            return next(iter(alike), None)

        return twin

    def _alignment(self, one: str, other: str) -> float:
        first, second = (column(self._bones[name].matrix_local, 1) for name in (one, other))
        return first.dot(second)

    def driven_by(self, name: str) -> list[str]:
        """The bones that move when this one does, as children or through constraints."""
        moves = defaultdict(list)
        for bone in self.rig.pose.bones:
            if bone.parent:
                moves[bone.parent.name].append(bone.name)
            for constraint in bone.constraints:
                for holder in getattr(constraint, "targets", [constraint]):
                    if getattr(holder, "target", None) == self.rig:
                        moves[getattr(holder, "subtarget", "")].append(bone.name)
        found = {name: None}
        waiting = [name]
        while waiting:
            new = [other for other in moves[waiting.pop()] if other not in found]
            found |= dict.fromkeys(new)
            waiting += new
        return list(found)

    def _to_the_digits(self, top: str) -> list[str]:
        chain = [top]
        while 0 < len(self.children[chain[-1]]) < 3:
            chain.append(self._heaviest(self.children[chain[-1]]))
        return chain

    def _heaviest(self, joints: list[str]) -> str:
        return max(joints, key=lambda joint: len(self.branch(joint)))

    def _is_large(self, top: str) -> bool:
        return any(self.gap(top, joint) > _SMALL_BRANCH * self.size for joint in self.branch(top))


PERSON = 1.8
"""The height, in metres, for which default sizes and speeds are given."""


class Build:
    def __init__(self, character: Object) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self.character = character
        self.body = [o for o in meshes_of([character]) if not role_of(o)]
        self._bones: list[list[str]] = []
        if character.pose and (chest := (skeleton := Skeleton(character)).chest()):
            self._bones = [[chest], skeleton.children[chest] or [chest]]
            self.stature = stature_of(skeleton, depsgraph)
        else:
            with Snapshot(depsgraph, self.body) as snapshot:
                low, high = snapshot.instances.boxes
            low = low.min(axis=1, initial=np.inf)
            high = high.max(axis=1, initial=-np.inf)
            self.stature = float((high - low).max())
            to_own = np.linalg.pinv(read_world_matrix(character, depsgraph))
            self._middle = (
                transform_points(to_own, (low + high) / 2) if self.stature > 0 else np.zeros(3)
            )
        if not self.stature > 0:
            raise ShieldCastError(
                n_('"{}" has no body to aim at: choose a rigged character, or a mesh'),
                character.name,
            )

    def chest(self, depsgraph: Depsgraph) -> Array:
        """(2, 3) its bottom and its top. Of an object with no rig, both are its middle."""
        if not self._bones:
            return transform_points(
                read_world_matrix(self.character, depsgraph), np.array([self._middle] * 2)
            )
        return np.array([middle_of(self.character, bones, depsgraph) for bones in self._bones])


def middle_of(owner: Object, bones: Sequence[str], depsgraph: Depsgraph) -> Array:
    """Of the bones' heads in the world; with no bones, the object's origin."""
    posed = owner.evaluated_get(depsgraph)
    heads = [triple(posed.pose.bones[bone].head) for bone in bones] or [(0, 0, 0)]
    return transform_points(read_world_matrix(owner, depsgraph), np.mean(heads, axis=0))


def stature_of(skeleton: Skeleton, depsgraph: Depsgraph) -> float:
    """The character's height: of its skeleton at rest, or of its meshes if they are taller."""
    matrix = read_world_matrix(skeleton.rig, depsgraph)
    rest = transform_points(matrix, np.array([skeleton.head[joint] for joint in skeleton.joints]))
    sides = np.ptp(rest, axis=0)
    with Snapshot(depsgraph, gather_meshes([skeleton.rig])) as snapshot:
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
    gaps = (skin_of(skeleton, [hand])[0] - skeleton.head[hand[0]]).T
    gaps = length(np.array(skeleton.rig.matrix_world)[:3, :3] @ gaps)
    return float(gaps[gaps < longest].max(initial=shortest))


def skin_of(skeleton: Skeleton, parts: Sequence[Sequence[str]]) -> list[Array]:
    """For each set of bones, the points that it mostly carries: at rest, in the rig's space."""
    rig = skeleton.rig
    clouds = [[np.empty((0, 3))] for _ in parts]
    for obj in (obj for obj in gather_meshes([rig]) if obj.type == "MESH"):
        mesh = mesh_of(obj)
        to_rig = rig.matrix_world.inverted_safe() @ obj.matrix_world
        if holder := rig.pose.bones.get(obj.parent_bone):
            to_rig = holder.bone.matrix_local @ holder.matrix.inverted_safe() @ to_rig
        step = len(mesh.vertices) // _MOST_POINTS + 1
        points = transform_points(np.array(to_rig), read_positions(mesh)[::step])
        groups = obj.vertex_groups.keys()
        weights = [
            {groups[entry.group]: entry.weight for entry in mesh.vertices[vertex].groups}
            or {obj.parent_bone: 1}
            for vertex in range(0, len(mesh.vertices), step)
        ]
        for cloud, part in zip(clouds, parts, strict=True):
            shares = [sum(own[name] for name in own if name in part) for own in weights]
            cloud.append(points[np.greater(shares, 0.5)])
    return [np.concatenate(cloud) for cloud in clouds]


def lowest_point(objects: list[Object]) -> float:
    """Its height in the world; 0 if they have no points."""
    with Snapshot(bpy.context.evaluated_depsgraph_get(), objects) as snapshot:
        return min((float(points[:, 2].min()) for _, points in snapshot.points()), default=0.0)
