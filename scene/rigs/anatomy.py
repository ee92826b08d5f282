"""Which bones of a rig are its spine, its neck and its arms, by where they lie and not by name."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.guard.figures import BACK, Arm, Figure, Rigid
from ...solvers.orientation import facing, quaternions
from ...solvers.quaternions import from_matrices, multiply, rotate_vectors
from ...solvers.vectors import length, unit
from ..common.choices import Hands
from ..common.lookup import armature_of, deduplicate
from .hands import find_hands, is_twist
from .skeleton import PERSON, Skeleton, skin_of

# How far out along an arm its joints are, from the spine to the wrist.
_SHOULDER = 0.25
_ELBOW = 0.63

_GIRTH = 0.13
"""Of a torso with no skin."""


class Limb(NamedTuple):
    side: int
    parts: list[list[str]]
    """The joints of the collar bone, the upper arm, the forearm and the hand."""
    fingers: list[str]


class Proportions(NamedTuple):
    """What the skin shows of a body, as plain numbers that can be stored."""

    scale: float
    """The length of a person's metre in the rig's space."""
    torso_radius: float
    skull_radius: float
    """Both are in metres for a person."""
    skull_x: float
    skull_y: float
    skull_z: float
    """The middle of the skull at rest, in the rig's space."""


class Anatomy:
    """A rig with hands, from the hips up. At rest, in its own space."""

    def __init__(self, rig: Object) -> None:
        self.rig = rig
        self.skeleton = skeleton = Skeleton(rig)
        head = skeleton.head
        wrists = find_hands(skeleton)
        self.hips = skeleton.hips() or ""
        self.chest = skeleton.chest() or ""
        tops = skeleton.children[self.chest]
        lines = {side: self._line(wrist) for side, wrist in wrists.items()}
        lines = {side: line for side, line in lines.items() if len(line) > 2}
        if not lines:
            raise ShieldCastError(n_('"{}" has no upper arm and forearm'), rig.name)
        collars = [line[0] for line in lines.values()]
        self._middle = np.mean([head[top] for top in (collars if collars[1:] else tops)], axis=0)
        self._up = unit(self._middle - head[self.hips])
        self.limbs = [self._limb(1 if s == Hands.LEFT else -1, line) for s, line in lines.items()]
        foot = min(skeleton.branch(self.hips), key=self._height)
        still = {j for end in (foot, self.hips) for j in (end, *skeleton.ancestors(end))}
        line = [*reversed(skeleton.ancestors(self.chest)), self.chest]
        self.spine = [joint for joint in line if joint not in still]
        self.neck = self._neck([top for top in tops if top not in collars])
        shoulders = np.array([head[limb.parts[1][0]] for limb in self.limbs]) - head[self.hips]
        self._centre = head[self.hips] + self._up * np.mean(shoulders @ self._up)
        left = np.array([limb.side for limb in self.limbs]) @ shoulders
        (self._axes,) = facing(self._up[None], np.cross(self._up, left))
        """Columns: to its left, to its back, and up."""

    @property
    def parts(self) -> list[list[str]]:
        """The joints that make each of the moves of a guard."""
        trunk = [[joint] for joint in (*self.spine, *self.neck)]
        return trunk + [part for limb in self.limbs for part in limb.parts]

    def limb_with(self, bone: str) -> int | None:
        """The place of the arm whose forearm or hand that bone is, or controls."""
        joint = self.skeleton.stands_for(bone) if bone in self.skeleton.head else ""
        forearms = (self.skeleton.branch(limb.parts[2][0]) for limb in self.limbs)
        return next((place for place, joints in enumerate(forearms) if joint in joints), None)

    def moves(self, bones: Array, joint: str) -> Array:
        """Of one joint from its rest, from (F, bones, 4, 4)."""
        rest = armature_of(self.rig).bones[joint].matrix_local
        return bones[:, self.rig.pose.bones.find(joint)] @ np.array(rest.inverted_safe())

    def chest_axes(self, bones: Array) -> Array:
        return self.moves(bones, self.chest)[:, :3, :3] @ self._axes

    def measure_proportions(self) -> Proportions:
        """Measure the skin at rest. This reads vertex weights, which is slow."""
        skeleton = self.skeleton
        head = skeleton.head
        top = (self.neck or [self.chest])[-1]
        trunk = [self.hips, self.chest, *self.spine]
        torso, skull = skin_of(skeleton, [trunk, skeleton.branch(top) if self.neck else ()])
        # Some rigs hang the feet from the root, which itself may lie anywhere.
        sole = min(map(self._height, set(skeleton.joints) - set(skeleton.ancestors(self.hips))))
        tall = self._height(top) - sole
        if not len(skull):
            skull = head[top] + np.outer((0, tall / 8 * bool(self.neck)), self._up)
        crown = (skull @ self._up).max() - sole
        scale = float(np.clip(crown, 1.1 * tall, 1.5 * tall)) / PERSON
        girths = length(np.cross(torso - self._centre, self._up).T) / scale
        middle = (skull.min(axis=0) + skull.max(axis=0)) / 2
        return Proportions(
            scale,
            float(np.percentile(girths, 75)) if len(girths) else _GIRTH,
            float(np.percentile(length((skull - middle).T), 75)) / scale,
            *middle.tolist(),
        )

    def build_figure(self, bones: Array, proportions: Proportions) -> Figure:
        """Build the animated figure from (frames, bones, 4, 4) matrices in the rig's space."""
        head = self.skeleton.head
        top = (self.neck or [self.chest])[-1]
        scale, torso_radius, skull_radius, *skull_centre = proportions

        def pose(joint: str, point: Array, axes: Array = self._axes) -> Rigid:
            moves = self.moves(bones, joint)
            turns = multiply(from_matrices(moves[:, :3, :3]), quaternions(axes[None]))
            return Rigid(turns, (moves[:, :3, :3] @ point + moves[:, :3, 3]) / scale)

        def path(joint: str) -> Array:
            return pose(joint, head[joint]).origin

        arms = []
        for limb in self.limbs:
            joints = [(part or limb.parts[1])[0] for part in limb.parts]
            _, upper, fore, hand = joints
            tip = rotate_vectors(
                pose(upper, head[upper], self._elbow(upper, fore, hand)).turn, BACK
            )
            palm = pose(hand, head[hand], self._palm(limb)).turn
            arms.append(Arm(limb.side, *map(path, joints), elbow_tip=tip, hand=palm))
        return Figure(
            pose(self.hips, head[self.hips]),
            pose(self.chest, self._centre),
            pose(top, np.array(skull_centre)),
            list(map(path, self.spine)),
            list(map(path, self.neck)),
            arms,
            torso_radius,
            skull_radius,
        )

    def _line(self, joint: str) -> list[str]:
        """From beyond the chest to the joint; empty if that does not hang from the chest."""
        line = [*reversed(self.skeleton.ancestors(joint)), joint]
        return line[line.index(self.chest) + 1 :] if self.chest in line else []

    def _height(self, joint: str) -> float:
        return self.skeleton.head[joint] @ self._up

    def _limb(self, side: int, line: list[str]) -> Limb:
        skeleton = self.skeleton
        first = float(length(np.cross(skeleton.head[line[0]] - self._middle, self._up)))
        out = np.cumsum([first, *(skeleton.gap(*link) for link in pairwise(line))])
        shoulder = int(np.abs(out[:-2] / out[-1] - _SHOULDER).argmin())
        elbow = shoulder + 1 + int(np.abs(out[shoulder + 1 : -1] / out[-1] - _ELBOW).argmin())
        # Some rigs hang each bone of the palm from the forearm.
        near = (out[-1] - out[elbow]) / 5
        palm = [j for j in skeleton.children[line[-2]] if skeleton.gap(j, line[-1]) < near]
        hand = deduplicate([line[-1], *(joint for joint in palm if not is_twist(joint))])
        fingers = [joint for root in hand for joint in skeleton.branch(root)[1:]]
        return Limb(side, [line[:shoulder], line[shoulder:elbow], line[elbow:-1], hand], fingers)

    def _neck(self, tops: list[str]) -> list[str]:
        """Up to the head, which is where the face's bones or the hair's begin."""
        joints = [joint for top in tops for joint in self.skeleton.branch(top)]
        highest = max(joints, key=self._height, default=self.chest)
        line = self._line(highest) if self._height(highest) > self._middle @ self._up else []
        for place, joint in enumerate(line):
            if "head" in joint.lower() or len(self.skeleton.children[joint]) > 1:
                return line[: place + 1]
        return line

    def _elbow(self, upper: str, fore: str, hand: str) -> Array:
        """Axes with Y where it points: the way that it is bent at rest, or else to the back."""
        shoulder, elbow, wrist = (self.skeleton.head[joint] for joint in (upper, fore, hand))
        tip = unit(elbow - shoulder) - unit(wrist - elbow) + 0.1 * self._axes[:, 1]
        return facing((wrist - shoulder)[None], tip)[0]

    def _palm(self, limb: Limb) -> Array:
        """Axes with Y along the fingers and Z out of the palm."""
        back = self._axes[:, 1]
        head = self.skeleton.head
        wrist = head[limb.parts[3][0]]
        forearm = wrist - head[limb.parts[2][0]]
        spread = np.array([head[joint] - wrist for joint in limb.fingers] or [forearm])
        # Fingers that are curled at rest point too far toward the palm.
        along = unit(unit(spread.mean(axis=0)) + unit(forearm))
        spread -= spread.mean(axis=0)
        # With no fingers to show it, the thumb is in front, as in a T-pose or an A-pose.
        palm = np.cross(back, along) * limb.side
        spread -= np.outer(spread @ along, along)
        _, sizes, ways = np.linalg.svd(np.concatenate([spread, -spread]))
        if len(limb.fingers) > 3 and sizes[0] > 1.2 * sizes[1]:
            flat = np.cross(ways[0], along)
            palm = flat * np.copysign(1, flat @ (palm - 0.7 * back))
        return facing(palm[None], along)[0]


def anatomy_of(character: Object) -> Anatomy | None:
    """None for what has no arms that can be found, as a quadruped or a car."""
    with suppress(ShieldCastError):
        return Anatomy(character) if character.pose else None
