"""Fitting a volume to where some bones go, and judging how shields will move on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length, unit
from ...common.arrays import read_property, read_world_matrix, transform_points, triple
from ...common.choices import Aim, Volume
from ...common.lookup import frames_per_second, get_evaluated, require_finite
from ...common.timeline import Job, animated_range, frame_range, walk_frames
from ...rigs.hands import limb_pairs, pair_with
from ...rigs.skeleton import PERSON, Skeleton, hand_length, stature_of
from ...rigs.sources import sighting_of
from .base import Cloud, Form
from .fit import Fit
from .hull import ALL_AROUND, core_of
from .kinds import volume_kind_named
from .traits import Stretch

# In metres, for a person at 30 frames a second.
_GAP = 0.06
"""Between the farthest reach and the surface."""
_FINGER_GAP = 0.03
"""Less, where the volume has to swell: that takes the other hand's shield away too."""
_HAND_LENGTH = 0.19
_LONGEST_HAND = 0.35
"""Many rigs have no bones in their fingers, so the skin is measured within these."""
_SMALLEST_RADIUS = 0.5
SHIELD_WIDTH = 0.6
_JUMP_ALLOWANCE = 0.1
_FARTHEST = {Volume.CYLINDER: 0.58, Volume.SPHERE: 0.38}
"""The usual distance from a wrist to its shield, beyond which the volume is made smaller."""

_JUMP_FACTOR = 3
_FEW_JUMPS = 0.006
_MOST_JUMPS = 0.02
"""Shares of the frames: that a fit aims for, and beyond which a sphere is advised."""
_MOST_FRAMES_DOWN = 0.15
_DOWN = math.cos(math.radians(60))
"""A spine that leans further than this is no longer upright."""


@dataclass(frozen=True)
class Reach:
    """Some bones of a rig over its clip: a row for each frame, and the current pose last."""

    rig: Object
    anchors: dict[Volume, list[str]]
    centres: dict[Volume, Array]
    bones: list[str]
    wrists: Array
    """(F, bones, 3)"""
    elbows: Array
    hands: Array
    """(F, N, 3) the wrists and all that they carry."""
    hand_length: float
    heights: Array
    """(F, N) of all the joints."""
    arm: float
    """With no clip, how far from the centre an outstretched hand gets; else 0."""
    metre: float
    """What is a metre to a person, at this character's size."""
    stays_level: bool
    """The rig's origin keeps one height, so the floor can go with it."""

    @property
    def floor(self) -> float:
        # Not the very lowest: motion capture dips, and may start from a T-pose under the ground.
        return float(np.percentile(self.heights.min(axis=1), 10))

    def fit(self, volume: Volume) -> Fit:
        if volume_kind_named(volume).HUGS:
            return self._hugging(volume)
        centres = self.centres[volume]
        radius = self._radius(volume)
        if volume == Volume.SPHERE:
            return Fit(self.rig, Form(centres[-1], np.full(3, radius)), self.anchors[volume])
        levels = self.heights - centres[:, 2:]
        low = levels.min() - _GAP * self.metre
        high = max(levels.max(), self._raised_hand()) + SHIELD_WIDTH / 2 * self.metre
        centre = centres[-1] + (0, 0, (low + high) / 2)
        form = Form(centre, np.array([radius, radius, (high - low) / 2]))
        return Fit(self.rig, form, self.anchors[volume])

    def _hugging(self, volume: Volume) -> Fit:
        """Around all the places that the hands get to, with room for the chest."""
        centres = self.centres[Volume.SPHERE]
        places = (self.hands - centres[:, None]).reshape(-1, 3)
        ball = unit(ALL_AROUND.T.astype(float)).T
        room = max(_SMALLEST_RADIUS * self.metre, self.arm) - self.hand_length
        # The mirror image keeps it level.
        points = core_of(np.concatenate([places, places * (1, 1, -1), ball * room])).points
        cloud = Cloud(points + centres[-1], centres[-1])
        margin = self.hand_length + _GAP * self.metre
        form = volume_kind_named(volume).form_around(cloud, margin)
        return Fit(self.rig, form, self.anchors[Volume.SPHERE])

    def stretch(self, volume: Volume) -> Stretch | None:
        """None if the fingers have room all through the clip."""
        if volume_kind_named(volume).HUGS:
            return None
        radius = self._radius(volume)
        needed = self._swollen(volume, radius)
        calm = max(self._jumps(volume, radius), _FEW_JUMPS)
        most = 0.0
        # The other hand's shield may then jump, or be too far away, and those are worse faults.
        for largest in np.linspace(needed.max(), max(radius, self._tight(volume)), 12):
            most = largest - radius
            radii = needed.clip(max=largest)
            if self._jumps(volume, radii) <= calm and self._is_near(volume, radii):
                break
        if most < 1e-6:
            return None
        axes = "XYZ" if volume == Volume.SPHERE else "XY"
        fingers = self._fingers(volume)
        return Stretch(self.rig, self.anchors[volume], self.bones, axes, fingers, most)

    @property
    def shield_width(self) -> float:
        return SHIELD_WIDTH * self.metre

    def suits_a_sphere(self) -> bool:
        """Whether shields on the cylinder would jump about, or the character is off its feet."""
        if len(self.wrists) < 3:
            return False
        hips = self.centres[Volume.CYLINDER]
        spine = unit((self.centres[Volume.SPHERE] - hips).T)
        if spine.any() and (spine[2] < _DOWN).mean() > _MOST_FRAMES_DOWN:
            return True
        return self._jumps(Volume.CYLINDER, self._radius(Volume.CYLINDER)) > _MOST_JUMPS

    def _jumps(self, volume: Volume, radius: Array | float) -> float:
        """The share of frames on which a shield far outruns its hand."""
        if len(self.wrists) < 3:
            return 0.0
        wrists = self.wrists[:-1]
        shields = self._shields(volume, radius)[:-1]
        shield_steps, hand_steps = (length(np.diff(path, axis=0).T) for path in (shields, wrists))
        allowance = _JUMP_ALLOWANCE * self.metre * min(30 / frames_per_second(), 1)
        jumps = shield_steps > _JUMP_FACTOR * hand_steps + allowance
        return float(jumps.mean(axis=1).max())

    def _radius(self, volume: Volume) -> float:
        """Room for the fingers at full stretch, unless shields are then far away, or jump."""
        roomy = max(self._farthest(volume)[1] + _GAP * self.metre, _SMALLEST_RADIUS * self.metre)
        tight = self._tight(volume)
        radii = np.linspace(roomy, tight - _GAP * self.metre, 30).tolist()
        near = [radius for radius in radii if self._is_near(volume, self._swollen(volume, radius))]
        calm = (radius for radius in near if self._jumps(volume, radius) <= _FEW_JUMPS)
        return max(next(calm, near[0] if near else tight), self.arm)

    def _tight(self, volume: Volume) -> float:
        """The radius that only just holds the wrists."""
        return float(self._farthest(volume)[0] + _GAP / 3 * self.metre)

    def _is_near(self, volume: Volume, radii: Array) -> bool:
        gaps = length((self._shields(volume, radii) - self.wrists).T)
        return np.median(gaps, axis=1).max() <= _FARTHEST[volume] * self.metre

    def _swollen(self, volume: Volume, radius: float) -> Array:
        """(F, 1, 1) the radius on each frame."""
        needed = self._distances(volume, self.wrists).max(axis=1) + self._fingers(volume)
        return np.maximum(radius, needed)[:, None, None]

    def _fingers(self, volume: Volume) -> float:
        """The room that they need beyond the wrist."""
        wrist, fingertip = self._farthest(volume)
        return fingertip - wrist + _FINGER_GAP * self.metre

    def _farthest(self, volume: Volume) -> tuple[float, float]:
        """That a wrist gets, and a fingertip."""
        wrist = self._distances(volume, self.wrists).max()
        bones = self._distances(volume, self.hands).max()
        return wrist, max(bones, wrist + self.hand_length)

    def _outward(self, volume: Volume, points: Array) -> Array:
        """To `points` from the sphere's centre, or from the cylinder's axis."""
        return (points - self.centres[volume][:, None]) * (1, 1, volume == Volume.SPHERE)

    def _distances(self, volume: Volume, points: Array) -> Array:
        return np.linalg.norm(self._outward(volume, points), axis=-1)

    def _shields(self, volume: Volume, radius: Array | float) -> Array:
        """(F, bones, 3) where the shields would be."""
        starts = self.wrists.copy()
        if volume == Volume.CYLINDER:
            starts[..., :2] = (self.wrists + self.elbows)[..., :2] / 2
        outward = self._outward(volume, starts)
        shields = starts - outward + unit(outward.T).T * radius
        shields[..., 2] = np.maximum(shields[..., 2], self.floor + self.shield_width / 2)
        return shields

    def _raised_hand(self) -> float:
        """Above the hips."""
        chest = self.centres[Volume.SPHERE][-1] - self.centres[Volume.CYLINDER][-1]
        return chest[2] + self.arm


def measuring_reach(rig: Object, bones: Sequence[str]) -> Job[Reach]:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    skeleton = Skeleton(rig)
    get_evaluated(rig, depsgraph)
    wrists = [sighting_of(rig, bone, Aim.RADIAL).bone for bone in bones]
    hands = [joint for wrist in wrists for joint in _hand(skeleton, wrist)]
    hips = skeleton.hips() or wrists[0]
    anchors = {Volume.CYLINDER: [hips], Volume.SPHERE: _shoulders(skeleton, wrists) or [hips]}
    # A root bone lies wherever the rig was made, not where the character stands.
    body = list(set(skeleton.joints) - set(skeleton.ancestors(hips)))
    elbows = [sighting_of(rig, bone, Aim.RADIAL, True).elbow or bone for bone in wrists]
    poses = []
    origins = []

    def visit(_: float, depsgraph: Depsgraph) -> None:
        matrix = read_world_matrix(rig, depsgraph)
        heads = transform_points(
            matrix, read_property(rig.evaluated_get(depsgraph).pose.bones, "head", 3)
        )
        require_finite(rig, heads)
        poses.append(heads)
        origins.append(matrix[2, 3])

    clip = animated_range([rig])
    if clip:
        yield from walk_frames(frame_range((), *clip), visit)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    visit(0, depsgraph)

    def paths(names: list[str]) -> Array:
        return np.array(poses)[:, list(map(rig.pose.bones.find, names))]

    stature = stature_of(skeleton, depsgraph)
    if not stature > 0:
        raise ShieldCastError(n_('"{}" has no size to fit a volume to: scale it up'), rig.name)
    metre = stature / PERSON
    limits = _HAND_LENGTH * metre, _LONGEST_HAND * metre
    return Reach(
        rig,
        anchors,
        centres={volume: paths(names).mean(axis=1) for volume, names in anchors.items()},
        bones=wrists,
        wrists=paths(wrists),
        elbows=paths(elbows),
        hands=paths(hands),
        hand_length=max(hand_length(skeleton, _hand(skeleton, wrist), *limits) for wrist in wrists),
        heights=paths(body)[..., 2],
        arm=0.0 if clip else _arm(skeleton, hands, anchors[Volume.SPHERE], metre),
        metre=metre,
        stays_level=bool(np.ptp(origins) < 1e-3 * stature),
    )


def _hand(skeleton: Skeleton, wrist: str) -> list[str]:
    """The wrist and its fingers. A bone far up a limb, or in the trunk, has no hand."""
    if wrist not in skeleton.parent:
        return [wrist]
    return [j for j in skeleton.branch(wrist) if skeleton.gap(wrist, j) < 0.15 * skeleton.size]


def _shoulders(skeleton: Skeleton, wrists: list[str]) -> list[str]:
    """The tops of the limbs and of their twins: between those of the arms is the upper chest."""
    pairs = limb_pairs(skeleton)
    found = [pair_with(skeleton, pairs, wrist) for wrist in wrists if wrist in skeleton.parent]
    return sorted({chain[0] for pair in found if pair for chain in (pair.one, pair.other)})


def _arm(skeleton: Skeleton, hands: list[str], shoulders: list[str], metre: float) -> float:
    centre = np.mean([skeleton.head[name] for name in shoulders], axis=0)
    longest = 0.0
    for joint in hands:
        line = [joint, *skeleton.ancestors(joint)] if joint in skeleton.parent else [joint]
        top = next((place for place, name in enumerate(line) if name in shoulders), 0)
        bones = sum(skeleton.gap(*link) for link in pairwise(line[: top + 1]))
        longest = max(longest, bones + math.dist(skeleton.head[line[top]], centre))
    scale = max(map(abs, triple(skeleton.rig.matrix_world.to_scale())))
    return longest * scale + (_GAP + _HAND_LENGTH / 2) * metre
