"""Read what a guarding character carries, and the body around it, into the solver's `Loads`."""

from collections import defaultdict

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.guard.defenders import ShieldSamples, to_rig_space
from ....solvers.guard.joint_angles import FOREARM, HAND
from ....solvers.guard.pieces import (
    NO_ARM,
    NO_PART,
    Loads,
    Piece,
    PropFace,
    build_hull,
    build_outline,
    pick_corners,
    spread_points,
)
from ....solvers.matrices import invert_matrices
from ....solvers.vectors import transform_points
from ...common.arrays import read_world_matrix
from ...common.depsgraph import get_depsgraph
from ...rigs.anatomy import Anatomy
from ...rigs.carriers import find_carrier
from ...rigs.loads import JoinedItem, read_joined_items
from ...rigs.measure import read_skin_parts
from ...shields.props import Face, read_world_triangles
from ..sampling.samples import Samples
from .character import GuardedCharacter
from .wiring import Wiring

_MOST_MESHES_APART = 3
"""A joint's meshes each get a hull, as a cape and a chest are not one lump, up to this many."""
_ARM_CORNERS = 14


def read_prop_samples(guarded: GuardedCharacter, prop: Object, samples: Samples) -> ShieldSamples:
    """Return the samples of a strapped prop. It goes around the chest, and has no volume."""
    face = guarded.faces[prop]
    around = np.tile(np.eye(4), (len(samples.frames), 1, 1))
    around[:, :3, 3] = samples.get_anchor_matrices(guarded.settings.character)[:, :3, 3]
    poses = samples.poses[prop] @ face.to_own
    poses[:, :3, 0] *= np.sign(np.linalg.det(poses))[:, None]
    width = 2 * float(build_outline(face.triangles.reshape(-1, 3)).min())
    lowest = poses[:, 2, 3] - 1e3 * width
    return ShieldSamples(poses, samples.are_up[prop], around, None, lowest, width, roll=0.0)


def gather_loads(guarded: GuardedCharacter, samples: Samples, scale: float) -> Loads | None:
    """Return the character's loads, or None if it has none. `scale` is as in `Proportions`."""
    anatomy = guarded.anatomy
    if not (anatomy and guarded.is_lively):
        return None
    body = [obj for obj in guarded.body if obj not in guarded.held_items]
    joined_items = read_joined_items(anatomy, body)
    if not (guarded.faces or guarded.held_items or joined_items):
        return None
    reader = _PieceReader(anatomy, samples, scale)
    pieces = []
    faces = {}
    for prop, face in guarded.faces.items():
        piece = reader.read_prop(prop, face, guarded.prop_arms[prop])
        faces[list(guarded.volumes).index(prop)] = PropFace(
            len(pieces), build_outline(piece.points)
        )
        pieces.append(piece)
    for item, arm in guarded.held_items.items():
        pieces += reader.read_held_item(item, arm)
    pieces += map(reader.read_joined_item, joined_items)
    pieces += reader.read_body(body)
    return Loads(pieces, faces, reader.arm_parts)


class _PieceReader:
    """Makes the pieces of one character."""

    def __init__(self, anatomy: Anatomy, samples: Samples, scale: float) -> None:
        self._anatomy = anatomy
        self._samples = samples
        self._scale = scale
        rig = anatomy.rig
        self._bones = to_rig_space(samples.poses[rig], samples.bones[rig])
        self._to_figure = np.diag([1 / scale] * 3 + [1])
        parts = anatomy.parts
        self._part_by_joint = {joint: index for index, part in enumerate(parts) for joint in part}
        hands = [parts.index(limb.parts[-1]) for limb in anatomy.limbs]
        self.arm_parts = [range(hand - 3, hand + 1) for hand in hands]

    def read_prop(self, prop: Object, face: Face, arm: int) -> Piece:
        """Return a strapped prop, whose own space is that of its face."""
        rig = self._anatomy.rig
        in_rig = invert_matrices(self._samples.poses[rig]) @ self._samples.poses[prop]
        poses = self._to_figure @ in_rig @ face.to_own
        size = float(np.median(np.abs(np.linalg.det(poses)))) ** (1 / 3)
        carrier = find_carrier(prop, rig)
        joint = self._anatomy.skeleton.resolve_control(carrier)
        link = FOREARM if joint in self._anatomy.limbs[arm].parts[2] else HAND
        piece = self._build_load(
            poses / (size, size, size, 1), face.triangles * size, arm, link, is_prop=True
        )
        if link == FOREARM and Wiring(rig).is_placed(carrier):
            # A rig that poses the segments itself, as Rigify does, spreads the twist along them.
            segments = self._anatomy.limbs[arm].parts[2]
            piece = piece._replace(twist_share=segments.index(joint) / len(segments))
        return piece

    def read_held_item(self, item: Object, arm: int) -> list[Piece]:
        """Return a weapon or the like, or nothing if it has no faces."""
        rig = self._anatomy.rig
        depsgraph = get_depsgraph()
        carrier = find_carrier(item, rig)
        bone = rig.evaluated_get(depsgraph).pose.bones[carrier]
        deform = np.array(bone.matrix @ bone.bone.matrix_local.inverted_safe())
        to_rest = self._to_figure @ np.linalg.pinv(read_world_matrix(rig, depsgraph) @ deform)
        triangles = transform_points(to_rest, read_world_triangles([item]))
        if not len(triangles):
            return []
        return [self._build_load(self._track_joint(carrier), triangles, arm, HAND)]

    def read_joined_item(self, item: JoinedItem) -> Piece:
        """Return a weapon that is a part of the skin."""
        triangles = item.triangles / self._scale
        return self._build_load(self._track_joint(item.bone), triangles, item.arm, HAND)

    def read_body(self, meshes: list[Object]) -> list[Piece]:
        """Return the head, the trunk, the legs and the links of the arms."""
        anchors = self._find_anchors()
        clouds = defaultdict(list)
        for obj in meshes:
            if obj.type == "MESH":
                for joint, points in read_skin_parts(self._anatomy.rig, obj, anchors).items():
                    clouds[joint].append(points / self._scale)
        # An arm with no skin still has an elbow and a wrist, and a chest is at least a point.
        head = self._anatomy.skeleton.head
        for joint in (self._anatomy.chest, *(limb.parts[2][0] for limb in self._anatomy.limbs)):
            clouds[joint] = clouds[joint] or [head[joint][None] / self._scale]

        pieces = []
        upper_body = set(self._anatomy.skeleton.branch(self._anatomy.chest)).union(
            self._anatomy.spine
        )
        for joint, apart in clouds.items():
            part = self._find_part(joint)
            arm, link = NO_ARM, 0
            for index, parts in enumerate(self.arm_parts):
                if part in parts[1:]:
                    arm, link = index, part - parts[1]
            is_lumped = len(apart) > _MOST_MESHES_APART or arm != NO_ARM
            poses = self._track_joint(joint)
            for points in [np.concatenate(apart)] if is_lumped else apart:
                corners = pick_corners(points, _ARM_CORNERS) if link else points[:0]
                pieces.append(
                    Piece(poses, build_hull(points), corners, part, joint in upper_body, arm, link)
                )
        return pieces

    def _build_load(
        self, poses: Array, triangles: Array, arm: int, link: int, is_prop: bool = False
    ) -> Piece:
        hull = build_hull(triangles.reshape(-1, 3))
        part = self.arm_parts[arm][1 + link]
        return Piece(
            poses, hull, spread_points(triangles, is_prop), part, True, arm, link, is_load=True
        )

    def _track_joint(self, joint: str) -> Array:
        """Return the (F, 4, 4) matrices in figure space that take a bone from rest to its pose."""
        deform = self._anatomy.compute_deform_matrices(self._bones, joint)
        return self._to_figure @ deform @ np.linalg.inv(self._to_figure)

    def _find_part(self, joint: str) -> int:
        """Return the index of the guard's move that carries a joint."""
        for each in (joint, *self._anatomy.skeleton.list_ancestors(joint)):
            if each in self._part_by_joint:
                return self._part_by_joint[each]
        return NO_PART

    def _find_anchors(self) -> dict[str, str]:
        """Return for each bone the joint whose piece it is in. A face or a hand is all one."""
        anatomy = self._anatomy
        skeleton = anatomy.skeleton
        anchors = {joint: joint for joint in skeleton.joints}
        if anatomy.neck:
            anchors |= dict.fromkeys(skeleton.branch(anatomy.neck[-1]), anatomy.neck[-1])
        for limb in anatomy.limbs:
            for first, *_ in limb.parts[1:]:
                anchors |= dict.fromkeys(skeleton.branch(first), first)
            anchors |= dict.fromkeys([*limb.parts[3], *limb.fingers], limb.parts[3][0])
        # Rigid parts also hang from bones that do not deform.
        for child in anatomy.rig.children:
            twin = skeleton.twin(child.parent_bone) if child.parent_bone in skeleton.head else None
            if twin:
                anchors[child.parent_bone] = anchors[twin]
        return anchors
