"""See any rig as a plain tree of joints, and measure the character that it belongs to.

A "joint" is a bone that deforms the skin, given by its name. Rigs such as Rigify's parent these to
controls and mechanism bones, in several loose chains. Here each is the child of the joint that
carries it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import compress, pairwise

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length, transform_points
from ..common.arrays import get_matrix_column, read_property, read_world_matrix
from ..common.lookup import get_armature
from ..common.metadata import get_role
from ..common.visibility import gather_family_meshes
from ..raycast.meshes import Snapshot
from .measure import find_moving_bones, measure_stature, read_bones_middle
from .names import is_twist_name

PERSON_HEIGHT = 1.8
"""The height, in metres, for which default sizes and speeds are given."""

# Both are shares of the skeleton's size.
_SAME_PLACE = 2e-3
_SMALL_BRANCH = 0.15

_BODY_LIMBS = 5
"""A head, two arms and two legs."""


class Skeleton:
    """Holds a rig's joints as a tree, at rest, in the armature's space.

    It remembers what it has worked out, so build a new one after the bones have been edited.
    """

    def __init__(self, rig: Object) -> None:
        self.rig = rig
        self._bones = get_armature(rig).bones
        names = self._bones.keys()
        heads = read_property(self._bones, "head_local", 3).astype(float)
        self.head: dict[str, Array] = dict(zip(names, heads, strict=True))
        """The (3,) head of every bone, whether it deforms or not."""
        # `math.dist` is several times faster on lists than on arrays.
        self._head_lists = dict(zip(names, heads.tolist(), strict=True))
        deforming = list(compress(names, read_property(self._bones, "use_deform", 0, bool)))
        self._set_joints(deforming or names)
        # Weights are slow to read, and a plain body has no limb to spare.
        if self._count_limbs() > _BODY_LIMBS:
            self._drop_idle_joints()

    def _set_joints(self, joints: list[str]) -> None:
        """Build the tree of these bones."""
        self.joints = joints
        """The names of the bones that deform the skin, or of all the bones if none does."""
        self.joint_heads: Array = np.reshape([self._head_lists[name] for name in joints], (-1, 3))
        """(joints, 3) the heads of `joints`."""
        self.size = float(np.linalg.norm(np.ptp(self.joint_heads, axis=0))) if joints else 0.0
        """The diagonal of the box around the joints."""
        self.parent: dict[str, str | None] = dict.fromkeys(joints)
        """Each joint's parent, which is None for a root. Only joints are keys."""
        self.children: dict[str | None, list[str]] = defaultdict(list)
        """Each joint's children. The roots are under None."""
        self._twins: dict[str, str | None] = {}
        self._branch_sizes: dict[str, int] = {}
        self._link_joints()

    def _drop_idle_joints(self) -> None:
        """Leave out the controls and mechanisms that an importer has marked as deforming."""
        deforming = self.joints
        moving = find_moving_bones(self.rig)
        self._set_joints([joint for joint in deforming if joint in moving])
        mechanisms = set()
        for name in deforming:
            twin = None if name in moving else self.twin(name)
            if twin and not is_twist_name(twin):
                mechanisms.add(name)
        self._set_joints([joint for joint in deforming if joint not in mechanisms])

        kept = set()
        for joint in moving.intersection(self.joints):
            kept.update(self.list_path_to(joint))
        # The tip of a finger, or the socket in a hand, is a part of its limb.
        for joint, reach in self._measure_reaches().items():
            is_tip = joint not in kept and reach < _SMALL_BRANCH * self.size
            parent = self._bones[joint].parent
            if is_tip and parent and parent.name in moving:
                kept.update(self.branch(joint))
        self._set_joints([joint for joint in deforming if joint in kept])
        # With no skin, or only a piece of one, the weights say nothing about the limbs.
        if self._count_limbs() < _BODY_LIMBS - 1:
            self._set_joints(deforming)

    def _count_limbs(self) -> int:
        """Return how many ends the tree has, if its small branches are left out."""
        reaches = self._measure_reaches()
        large = {joint for joint, reach in reaches.items() if reach >= _SMALL_BRANCH * self.size}
        return len(large - {self.parent[joint] for joint in large})

    def _measure_reaches(self) -> dict[str, float]:
        """Return for each joint the length of the longest chain from its parent through it."""
        reaches = dict.fromkeys(self.joints, 0.0)
        for root in self.children[None]:
            for joint in reversed(self.branch(root)):
                parent = self.parent[joint]
                if parent:
                    reaches[joint] += self.measure_distance(parent, joint)
                    reaches[parent] = max(reaches[parent], reaches[joint])
        return reaches

    # The tree.

    def list_ancestors(self, joint: str) -> list[str]:
        """Return a joint's parent, that one's parent and so on, nearest first."""
        ancestors = []
        parent = self.parent[joint]
        while parent:
            ancestors.append(parent)
            parent = self.parent[parent]
        return ancestors

    def list_path_to(self, joint: str) -> list[str]:
        """Return the joints from the root to `joint`, both included."""
        return [*reversed(self.list_ancestors(joint)), joint]

    def branch(self, joint: str) -> list[str]:
        """Return a joint and all the joints that it carries, each after its parent."""
        joints = [joint]
        # The list grows as it is walked.
        for name in joints:
            joints += self.children[name]
        return joints

    def count_branch(self, joint: str) -> int:
        """Return the number of joints in a joint's `branch`."""
        if joint not in self._branch_sizes:
            self._branch_sizes[joint] = len(self.branch(joint))
        return self._branch_sizes[joint]

    def measure_distance(self, one: str, other: str) -> float:
        """Return the distance between the heads of two bones."""
        return math.dist(self._head_lists[one], self._head_lists[other])

    def measure_links(self, chain: list[str]) -> list[float]:
        """Return the distance from each joint of a chain to the next."""
        return [self.measure_distance(one, other) for one, other in pairwise(chain)]

    # The parts of a body.

    def find_hips(self) -> str | None:
        """Return the first joint up the trunk that is well off the floor; None with no bones."""
        if not self.joints:
            return None
        heights = transform_points(np.array(self.rig.matrix_world, float), self.joint_heads)[:, 2]
        knee_height = heights.min() + 0.25 * np.ptp(heights)
        root = self._find_heaviest(self.children[None])
        joint = root
        while heights[self.joints.index(joint)] < knee_height:
            if not self.children[joint]:
                return root
            joint = self._find_heaviest(self.children[joint])
        # A chain of one or two bones has no hips apart from its root.
        return joint if self.children[joint] else root

    def find_chest(self) -> str | None:
        """Return the joint up the spine that carries the arms and the neck, or else the hips."""
        hips = self.find_hips()
        if not hips:
            return None
        joint = hips
        while self.children[joint]:
            children = self.children[joint]
            if joint != hips and len(children) >= 3:
                break
            *lighter, heaviest = sorted(map(self.count_branch, children))
            # With no spine or no head, the heaviest branch is one of the two arms.
            if heaviest in lighter and (joint != hips or len(children) != 3):
                break
            joint = self._find_heaviest(children)
        return joint if self.children[joint] else hips

    def find_limb(self, name: str) -> set[str]:
        """Return the bones of the arm, leg or tail that the bone `name` is in, or controls."""
        if name not in self._bones:
            return set()
        joint = self.resolve_control(name)
        if joint not in self.parent:
            joint = next(self._walk_carriers(name), None)
        if not joint:
            return {name}
        joints = set(self.branch(self._find_limb_top(joint)))
        bones = {name, *joints}
        # Props and rigid parts also hang from the bones that do not deform.
        for bone in self.head:
            if bone in self.parent:
                continue
            if self.twin(bone) in joints or next(self._walk_carriers(bone), None) in joints:
                bones.add(bone)
        return bones

    # Controls and mechanism bones.

    def resolve_control(self, name: str) -> str:
        """Return the joint that a control moves. Any other bone is returned as it is."""
        if name in self.parent:
            return name
        driven = [bone for bone in self.find_driven_bones(name) if bone in self.parent]
        if not driven:
            return name
        distance_from_control = partial(self.measure_distance, name)
        nearest = min(driven, key=distance_from_control)
        if self._is_same_place(name, nearest):
            beside = [joint for joint in driven if self._is_same_place(joint, nearest)]
            return max(beside, key=partial(self._measure_alignment, name))
        # A paw's control lies at its tip, and a pole target in the air.
        top = self._find_limb_top(nearest)
        if self.parent[top] and set(driven) <= set(self.branch(top)):
            long_bones = [joint for joint in self._list_chain_to_digits(top) if joint in driven]
            return min(long_bones or driven, key=distance_from_control)
        return name

    def twin(self, name: str) -> str | None:
        """Return the joint that lies where a bone does and points the same way, or None.

        A joint is its own twin. The twin of Rigify's ORG-hand.L is DEF-hand.L.
        """
        if name in self.parent:
            return name
        if name not in self._twins:
            self._twins[name] = self._search_for_twin(name)
        return self._twins[name]

    def find_driven_bones(self, name: str) -> list[str]:
        """Return a bone and the bones that move when it does, as children or by constraints."""
        followers = defaultdict(list)
        for bone in self.rig.pose.bones:
            if bone.parent:
                followers[bone.parent.name].append(bone.name)
            for constraint in bone.constraints:
                # An Armature constraint has a list of targets, and the others are their own.
                for entry in getattr(constraint, "targets", [constraint]):
                    if getattr(entry, "target", None) == self.rig:
                        followers[getattr(entry, "subtarget", "")].append(bone.name)
        driven = {name: None}
        waiting = [name]
        while waiting:
            new_bones = [bone for bone in followers[waiting.pop()] if bone not in driven]
            driven |= dict.fromkeys(new_bones)
            waiting += new_bones
        return list(driven)

    def _link_joints(self) -> None:
        """Fill `parent` and `children`."""
        loose_joints = []
        for joint in self.joints:
            parent = self._bones[joint].parent
            if parent and parent.name in self.parent:
                self.parent[joint] = parent.name
            else:
                loose_joints.append(joint)
        for joint in loose_joints:
            for carrier in self._walk_carriers(joint):
                # The twin of a bone's own mechanism is the bone itself, or one that it carries.
                if carrier != joint and joint not in self.list_ancestors(carrier):
                    self.parent[joint] = carrier
                    break
        for joint, parent in self.parent.items():
            self.children[parent].append(joint)

    def _walk_carriers(self, name: str) -> Iterator[str]:
        """Yield the joints among a bone's parents in the rig, or their twins, nearest first."""
        parent = self._bones[name].parent
        while parent:
            twin = self.twin(parent.name)
            if twin:
                yield twin
            parent = parent.parent

    def _search_for_twin(self, name: str) -> str | None:
        distances = length((self.joint_heads - self.head[name]).T)
        for index in (distances <= _SAME_PLACE * self.size).nonzero()[0].tolist():
            if self._measure_alignment(name, self.joints[index]) > 0.999:
                return self.joints[index]
        return None

    def _is_same_place(self, one: str, other: str) -> bool:
        return self.measure_distance(one, other) <= _SAME_PLACE * self.size

    def _measure_alignment(self, one: str, other: str) -> float:
        """Return the cosine of the angle between two bones."""
        direction = get_matrix_column(self._bones[one].matrix_local, 1)
        return direction.dot(get_matrix_column(self._bones[other].matrix_local, 1))

    def _find_limb_top(self, joint: str) -> str:
        """Return the first joint of the limb that `joint` is in.

        A limb ends where a large branch leaves it: fingers are small, and the other arm is not.
        """
        parent = self.parent[joint]
        while parent and self.parent[parent]:
            siblings = [child for child in self.children[parent] if child != joint]
            if any(map(self._is_large_branch, siblings)):
                break
            joint = parent
            parent = self.parent[joint]
        return joint

    def _list_chain_to_digits(self, top: str) -> list[str]:
        """Return the joints down a limb from `top`, as far as where its fingers or toes part."""
        chain = [top]
        while 0 < len(self.children[chain[-1]]) < 3:
            chain.append(self._find_heaviest(self.children[chain[-1]]))
        return chain

    def _find_heaviest(self, joints: list[str]) -> str:
        """Return the one of `joints` that carries the most joints."""
        return joints[0] if len(joints) == 1 else max(joints, key=self.count_branch)

    def _is_large_branch(self, top: str) -> bool:
        limit = _SMALL_BRANCH * self.size
        return any(self.measure_distance(top, joint) > limit for joint in self.branch(top))


class Build:
    """Holds the physique of a character, rigged or not: its meshes, its height and its chest.

    A character with no size is refused.
    """

    def __init__(self, character: Object) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self.character = character
        self.body = [obj for obj in gather_family_meshes([character]) if not get_role(obj)]
        """Its meshes, less Shield Cast's own objects."""
        self.stature: float
        """Its height in the world's units. With no rig, that is its longest side."""
        self._chest_bones: list[list[str]] = []
        skeleton = Skeleton(character) if character.pose else None
        chest = skeleton.find_chest() if skeleton else None
        if skeleton and chest:
            self._chest_bones = [[chest], skeleton.children[chest] or [chest]]
            self.stature = measure_stature(character, skeleton.joint_heads, depsgraph)
        else:
            self.stature, self._local_middle = self._measure_bounds(depsgraph)
        if not self.stature > 0:
            raise ShieldCastError(
                n_('"{}" has no body to aim at: choose a rigged character, or a mesh'),
                character.name,
            )

    def find_chest(self, depsgraph: Depsgraph) -> Array:
        """Return the (2, 3) bottom and top of the chest in the world.

        For an object with no rig, both are its middle.
        """
        if not self._chest_bones:
            matrix = read_world_matrix(self.character, depsgraph)
            return transform_points(matrix, np.array([self._local_middle] * 2))
        ends = [read_bones_middle(self.character, bones, depsgraph) for bones in self._chest_bones]
        return np.array(ends)

    def _measure_bounds(self, depsgraph: Depsgraph) -> tuple[float, Array]:
        """Return the longest side of the box around the body, and its middle in object space."""
        with Snapshot(depsgraph, self.body) as snapshot:
            lows, highs = snapshot.instances.boxes
        low = lows.min(axis=1, initial=np.inf)
        high = highs.max(axis=1, initial=-np.inf)
        longest_side = float((high - low).max())
        if not longest_side > 0:
            return longest_side, np.zeros(3)
        to_local = np.linalg.pinv(read_world_matrix(self.character, depsgraph))
        return longest_side, transform_points(to_local, (low + high) / 2)
