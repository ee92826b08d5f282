"""Find the parts of a rig's body by where its bones lie, and build the guard's figure of it."""

from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.guard.figures import BACK, Arm, Figure, Leg, Rigid
from ...solvers.guard.rest_pose import (
    find_elbow_axes,
    find_palm_axes,
    find_shoulder_and_elbow,
    measure_body_height,
    measure_skull,
    measure_torso_radius,
)
from ...solvers.orientation import orient_to_normals, to_quaternions
from ...solvers.quaternions import from_matrices, multiply, rotate_vectors
from ...solvers.vectors import cross, length, transform_points, unit
from ..common.choices import Hands
from ..common.lookup import deduplicate, get_armature
from .hands import find_hands
from .legs import LegJoints, find_legs
from .measure import read_skin_points
from .names import is_twist_name
from .skeleton import PERSON_HEIGHT, Skeleton


class Limb(NamedTuple):
    """Holds the joints of one arm."""

    side: int
    """1 for the left, and -1 for the right."""
    parts: list[list[str]]
    """The joints of the collar bone, the upper arm, the forearm and the hand.

    The first list is empty where the rig has no collar bone.
    """
    fingers: list[str]


class Proportions(NamedTuple):
    """Holds what the skin shows of a body, as plain numbers that can be stored."""

    scale: float
    """The length of a person's metre in the rig's space."""
    torso_radius: float
    skull_radius: float
    """Both radii are in metres for a person."""
    skull_x: float
    skull_y: float
    skull_z: float
    """These three are the middle of the skull at rest, in the rig's space."""


class Anatomy:
    """Holds the joints of a rig with hands: at rest, in the rig's space.

    A rig whose arms cannot be found is refused.
    """

    def __init__(self, rig: Object) -> None:
        skeleton = Skeleton(rig)
        head = skeleton.head
        wrists = find_hands(skeleton)
        self.rig = rig
        self.skeleton = skeleton
        self.hips = skeleton.find_hips() or ""
        self.chest = skeleton.find_chest() or ""

        arm_chains = {}
        for hand, wrist in wrists.items():
            chain = self._list_chain_from_chest(wrist)
            if len(chain) > 2:
                arm_chains[1 if hand == Hands.LEFT else -1] = chain
        if not arm_chains:
            raise ShieldCastError(n_('"{}" has no upper arm and forearm'), rig.name)
        collars = [chain[0] for chain in arm_chains.values()]
        on_chest = skeleton.children[self.chest]
        around_spine = collars if len(collars) > 1 else on_chest
        self._spine_top = np.mean([head[joint] for joint in around_spine], axis=0)
        self._up = unit(self._spine_top - head[self.hips])

        self.limbs = [self._build_limb(side, chain) for side, chain in arm_chains.items()]
        """The one or two arms, the left first."""
        self.spine = self._find_spine()
        """The joints up to the chest that can bend without moving the hips or the legs."""
        self.neck = self._find_neck([joint for joint in on_chest if joint not in collars])
        """The joints from above the chest to the head. There may be none."""
        self.legs = self._find_legs()
        """Two, or none."""

        shoulders = np.array([head[limb.parts[1][0]] for limb in self.limbs]) - head[self.hips]
        self._chest_centre = head[self.hips] + self._up * np.mean(shoulders @ self._up)
        left = np.array([limb.side for limb in self.limbs]) @ shoulders
        self._axes = orient_to_normals(self._up[None], cross(self._up, left))[0]
        """(3, 3) with the columns: to its left, to its back, and up."""

    @property
    def parts(self) -> list[list[str]]:
        """List the joints of each part that a guard moves.

        They are the spine, the neck and the arms. If there are legs, the hips and the legs follow.
        """
        parts = [[joint] for joint in (*self.spine, *self.neck)]
        for limb in self.limbs:
            parts += limb.parts
        if self.legs:
            parts.append(self._list_hips_joints())
            for leg in self.legs:
                parts += leg.parts
        return parts

    def find_chest_spot(self, height: float) -> Array:
        """Return a point in the chest bone's space: 0 is its head, and 1 between the shoulders."""
        bottom = self.skeleton.head[self.chest]
        rest = get_armature(self.rig).bones[self.chest].matrix_local
        point = bottom + (self._chest_centre - bottom) * height
        return transform_points(np.array(rest.inverted_safe()), point)

    def find_arm_index(self, bone: str) -> int | None:
        """Return the index in `limbs` of the arm whose forearm or hand a bone is, or controls."""
        if bone not in self.skeleton.head:
            return None
        joint = self.skeleton.resolve_control(bone)
        for index, limb in enumerate(self.limbs):
            forearm = limb.parts[2][0]
            if joint in self.skeleton.branch(forearm):
                return index
        return None

    def compute_deform_matrices(self, bones: Array, joint: str) -> Array:
        """Return the (frames, 4, 4) matrices that take one joint from its rest to its pose.

        `bones` is (frames, bones, 4, 4), the matrices of all the pose bones.
        """
        rest = get_armature(self.rig).bones[joint].matrix_local
        return bones[:, self.rig.pose.bones.find(joint)] @ np.array(rest.inverted_safe())

    def compute_chest_axes(self, bones: Array) -> Array:
        """Return the chest's (frames, 3, 3) axes, as columns: to its left, to its back, and up.

        `bones` is (frames, bones, 4, 4), and the axes are in the same space.
        """
        return self.compute_deform_matrices(bones, self.chest)[:, :3, :3] @ self._axes

    def measure_proportions(self) -> Proportions:
        """Measure the skin at rest. This reads vertex weights, which is slow."""
        skeleton = self.skeleton
        top = self._get_top_joint()
        torso_joints = [self.hips, self.chest, *self.spine]
        skull_joints = skeleton.branch(top) if self.neck else []
        torso, skull = read_skin_points(self.rig, [torso_joints, skull_joints])
        # Some rigs hang the feet from the root, which itself may lie anywhere.
        body_joints = set(skeleton.joints) - set(skeleton.list_ancestors(self.hips))
        sole_height = min(map(self._measure_height, body_joints))
        joint_span = self._measure_height(top) - sole_height
        if not len(skull):
            skull_height = joint_span / 8 if self.neck else 0.0
            skull = skeleton.head[top] + np.outer((0, skull_height), self._up)
        scale = measure_body_height(skull, self._up, sole_height, joint_span) / PERSON_HEIGHT
        torso_radius = measure_torso_radius(torso, self._chest_centre, self._up, scale)
        skull_centre, skull_radius = measure_skull(skull)
        return Proportions(scale, torso_radius, skull_radius / scale, *skull_centre.tolist())

    def build_figure(self, bones: Array, proportions: Proportions) -> Figure:
        """Build the animated figure from (frames, bones, 4, 4) matrices in the rig's space."""
        head = self.skeleton.head
        back = self._axes[:, 1]
        scale, torso_radius, skull_radius, *skull_centre = proportions

        def move_point(matrices: Array, point: Array) -> Array:
            return (matrices[:, :3, :3] @ point + matrices[:, :3, 3]) / scale

        def track_head(joint: str) -> Array:
            return move_point(self.compute_deform_matrices(bones, joint), head[joint])

        def track_pose(joint: str, point: Array, axes: Array) -> Rigid:
            """Return where a joint carries a point and some axes of the rest pose."""
            matrices = self.compute_deform_matrices(bones, joint)
            rotations = multiply(from_matrices(matrices[:, :3, :3]), to_quaternions(axes[None]))
            return Rigid(rotations, move_point(matrices, point))

        arms = []
        for limb in self.limbs:
            # With no collar bone, the upper arm stands in for it.
            joints = [(part or limb.parts[1])[0] for part in limb.parts]
            _, shoulder, elbow, wrist = joints
            fingers = [head[joint] for joint in limb.fingers]
            elbow_axes = find_elbow_axes(head[shoulder], head[elbow], head[wrist], back)
            palm_axes = find_palm_axes(head[elbow], head[wrist], fingers, back, limb.side)
            elbow_tip = rotate_vectors(track_pose(shoulder, head[shoulder], elbow_axes).turn, BACK)
            palm = track_pose(wrist, head[wrist], palm_axes).turn
            arms.append(Arm(limb.side, *map(track_head, joints), elbow_tip=elbow_tip, hand=palm))
        hips = track_pose(self.hips, head[self.hips], self._axes)
        legs = []
        for leg in self.legs:
            hip, knee, ankle = (part[0] for part in leg.parts)
            # By the thigh alone, the knees of a wide stance would splay like a frog's.
            thigh = track_pose(hip, head[hip], self._axes)
            knee_tip = (
                rotate_vectors(thigh.turn, -BACK) + 2 * rotate_vectors(hips.turn, -BACK)
            ) / 3
            legs.append(Leg(track_head(hip), track_head(knee), track_head(ankle), knee_tip))
        return Figure(
            hips,
            track_pose(self.chest, self._chest_centre, self._axes),
            track_pose(self._get_top_joint(), np.array(skull_centre), self._axes),
            [track_head(joint) for joint in self.spine],
            [track_head(joint) for joint in self.neck],
            arms,
            torso_radius,
            skull_radius,
            legs,
        )

    def _get_top_joint(self) -> str:
        return self.neck[-1] if self.neck else self.chest

    def _list_chain_from_chest(self, joint: str) -> list[str]:
        """Return the joints after the chest up to `joint`; none if the chest does not carry it."""
        path = self.skeleton.list_path_to(joint)
        return path[path.index(self.chest) + 1 :] if self.chest in path else []

    def _measure_height(self, joint: str) -> float:
        return float(self.skeleton.head[joint] @ self._up)

    def _build_limb(self, side: int, chain: list[str]) -> Limb:
        """Divide the chain from the chest to a wrist into the parts of an arm."""
        skeleton = self.skeleton
        from_spine = float(length(cross(skeleton.head[chain[0]] - self._spine_top, self._up)))
        distances = np.cumsum([from_spine, *skeleton.measure_links(chain)])
        shoulder, elbow = find_shoulder_and_elbow(distances)
        wrist = chain[-1]
        # Some rigs hang each bone of the palm from the forearm.
        palm_radius = (distances[-1] - distances[elbow]) / 5
        hand = [wrist]
        for joint in skeleton.children[chain[-2]]:
            if skeleton.measure_distance(joint, wrist) < palm_radius and not is_twist_name(joint):
                hand.append(joint)
        hand = deduplicate(hand)
        fingers = []
        for joint in hand:
            fingers += skeleton.branch(joint)[1:]
        return Limb(side, [chain[:shoulder], chain[shoulder:elbow], chain[elbow:-1], hand], fingers)

    def _find_spine(self) -> list[str]:
        skeleton = self.skeleton
        foot = min(skeleton.branch(self.hips), key=self._measure_height)
        fixed = {*skeleton.list_path_to(foot), *skeleton.list_path_to(self.hips)}
        return [joint for joint in skeleton.list_path_to(self.chest) if joint not in fixed]

    def _list_joints_under_spine(self) -> list[str]:
        """Return the joints from the root up to where the spine begins."""
        path = self.skeleton.list_path_to(self.chest)
        return [joint for joint in path if joint not in self.spine]

    def _find_legs(self) -> list[LegJoints]:
        hips = get_armature(self.rig).bones[self.hips]
        # Blender keeps a connected bone on its parent's tail, so such hips cannot sink.
        if hips.use_connect and hips.parent:
            return []
        return find_legs(self.skeleton, self._list_joints_under_spine(), self._up)

    def _list_hips_joints(self) -> list[str]:
        """Return the joints that move as one with the hips."""
        trunk = self._list_joints_under_spine()
        joints = trunk[trunk.index(self.hips) :]
        for leg in self.legs:
            joints += leg.pelvis
        return deduplicate(joints)

    def _find_neck(self, tops: list[str]) -> list[str]:
        """Return the chain from one of `tops` to the head, where the face's bones or hair begin."""
        joints = []
        for top in tops:
            joints += self.skeleton.branch(top)
        highest = max(joints, key=self._measure_height, default=self.chest)
        if not self._measure_height(highest) > self._spine_top @ self._up:
            return []
        chain = self._list_chain_from_chest(highest)
        for index, joint in enumerate(chain):
            if "head" in joint.lower() or len(self.skeleton.children[joint]) > 1:
                return chain[: index + 1]
        return chain


def find_anatomy(character: Object) -> Anatomy | None:
    """Return a character's anatomy, or None if no arms can be found, as on a quadruped or a car."""
    if not character.pose:
        return None
    try:
        return Anatomy(character)
    except ShieldCastError:
        return None
