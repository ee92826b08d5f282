"""Size a volume to where a character's hands go, and judge how shields will move on it.

Arrays are in the world. They have a row for each frame of the clip, and the current pose last.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..checks import Array
from ..vectors import length, unit
from .core import CUBE_DIRECTIONS

# These lengths are in metres, for a person at 30 frames a second.
GAP = 0.06
"""The room between the farthest reach and the surface."""
_FINGER_GAP = 0.03
"""There is less room where the volume has to swell: that takes the other hand's shield away too."""
_SMALLEST_RADIUS = 0.5
_JUMP_ALLOWANCE = 0.1
_FARTHEST_ON_CYLINDER = 0.58
_FARTHEST_ON_SPHERE = 0.38
"""These are the usual distances from wrist to shield, beyond which the volume is made smaller."""

_JUMP_FACTOR = 3
"""A shield jumps when it moves this many times as far as its hand in a frame, and the allowance."""
_FEW_JUMPS = 0.006
_MOST_JUMPS = 0.02
"""These are shares of the frames: one that a fit aims for, and one that calls for a sphere."""
_MOST_OVERREACH = 0.75
"""A hand that points straight out is rare, so this share of its length may be left uncovered."""
_MOST_FRAMES_DOWN = 0.15
_UPRIGHT_COSINE = math.cos(math.radians(60))
"""A spine that leans further than this is no longer upright."""


@dataclass(frozen=True)
class BodyPaths:
    """Holds where a character's joints go. Lengths are in the world's units."""

    hips: Array
    """(F, 3) the point that a cylinder follows."""
    chest: Array
    """(F, 3) the point that the other volumes follow."""
    wrists: Array
    """(F, shields, 3)"""
    elbows: Array
    """(F, shields, 3)"""
    hands: Array
    """(F, N, 3) the wrists and their fingers."""
    heights: Array
    """(F, joints) the Z of every joint."""
    hand_length: float
    arm_length: float
    """With no clip, how far from the chest an outstretched hand gets; else 0."""
    shield_width: float
    metre: float
    """The length that is a metre to a person, at this character's size."""
    frame_rate: float

    @cached_property
    def floor(self) -> float:
        """Return the height of the floor that the character stands on."""
        # It is not the very lowest: motion capture dips, and may start in a T-pose underground.
        return float(np.percentile(self.heights.min(axis=1), 10))

    def measure_cylinder_ends(self) -> tuple[float, float]:
        """Return the heights above the hips of the bottom and the top of a cylinder."""
        heights = self.heights - self.hips[:, 2:]
        raised_hand = (self.chest[-1] - self.hips[-1])[2] + self.arm_length
        bottom = heights.min() - GAP * self.metre
        return bottom, max(heights.max(), raised_hand) + self.shield_width / 2

    def gather_hand_offsets(self) -> Array:
        """Return (N, 3) offsets from the chest to wherever the hands go, and around the chest."""
        offsets = (self.hands - self.chest[:, None]).reshape(-1, 3)
        ball = unit(CUBE_DIRECTIONS.T.astype(float)).T
        chest_room = max(_SMALLEST_RADIUS * self.metre, self.arm_length) - self.hand_length
        # The mirror image keeps a volume around them level.
        return np.concatenate([offsets, offsets * (1, 1, -1), ball * chest_room])

    def suits_a_sphere(self) -> bool:
        """Return whether shields on a cylinder would jump about, or the body is off its feet."""
        if len(self.wrists) < 3:
            return False
        spine = unit((self.chest - self.hips).T)
        if spine.any() and (spine[2] < _UPRIGHT_COSINE).mean() > _MOST_FRAMES_DOWN:
            return True
        cylinder = RadiusFitter(self, is_sphere=False)
        return cylinder.measure_jumps(cylinder.fit_radius()) > _MOST_JUMPS

    def needs_a_sphere(self) -> bool:
        """Return whether a sphere suits the clip, or alone keeps the hands behind their shields."""
        if self.suits_a_sphere():
            return True
        most = _MOST_OVERREACH * self.hand_length
        if RadiusFitter(self, is_sphere=False).measure_overreach() <= most:
            return False
        return RadiusFitter(self, is_sphere=True).measure_overreach() <= most


class RadiusFitter:
    """Chooses the radius of a sphere around the chest, or of an upright cylinder around the hips.

    A `radius` argument is one number, or (F, 1, 1) for one on each frame.
    """

    def __init__(self, paths: BodyPaths, *, is_sphere: bool) -> None:
        self._paths = paths
        self._is_sphere = is_sphere
        self._centres = paths.chest if is_sphere else paths.hips
        self._wrist_reaches = self._measure_distances(paths.wrists).max(axis=1)
        wrist_reach = self._wrist_reaches.max()
        bone_reach = self._measure_distances(paths.hands).max()
        self._fingertip_reach = max(bone_reach, wrist_reach + paths.hand_length)
        self._tight_radius = float(wrist_reach + GAP / 3 * paths.metre)
        """This only just holds the wrists."""
        self.finger_room = self._fingertip_reach - wrist_reach + _FINGER_GAP * paths.metre
        """The room that the fingers need beyond the wrist."""

    def fit_radius(self) -> float:
        """Return a radius with room for the fingers, unless shields are then far away, or jump."""
        paths = self._paths
        roomy = max(self._fingertip_reach + GAP * paths.metre, _SMALLEST_RADIUS * paths.metre)
        largest_near = None
        for radius in np.linspace(roomy, self._tight_radius - GAP * paths.metre, 30).tolist():
            if not self._are_shields_near(self._swell(radius)):
                continue
            if self.measure_jumps(radius) <= _FEW_JUMPS:
                return max(radius, paths.arm_length)
            if largest_near is None:
                largest_near = radius
        return max(self._tight_radius if largest_near is None else largest_near, paths.arm_length)

    def fit_swell_limit(self) -> float:
        """Return how far the fitted radius may grow for the fingers; 0 if they always have room."""
        radius = self.fit_radius()
        needed = self._swell(radius)
        allowed_jumps = max(self.measure_jumps(radius), _FEW_JUMPS)
        limit = 0.0
        # The other hand's shield may then jump, or be too far away, and those are worse faults.
        for largest in np.linspace(needed.max(), max(radius, self._tight_radius), 12):
            limit = largest - radius
            radii = needed.clip(max=largest)
            if self.measure_jumps(radii) <= allowed_jumps and self._are_shields_near(radii):
                break
        return 0.0 if limit < 1e-6 else limit

    def measure_overreach(self) -> float:
        """Return how far the fingers may reach beyond the fitted radius at its most swollen."""
        radius = self.fit_radius()
        return float(self._swell(radius).max()) - radius - self.fit_swell_limit()

    def measure_jumps(self, radius: Array | float) -> float:
        """Return the share of the clip's frames on which the worst shield far outruns its hand."""
        paths = self._paths
        if len(paths.wrists) < 3:
            return 0.0
        shield_steps = length(np.diff(self._place_shields(radius)[:-1], axis=0).T)
        hand_steps = length(np.diff(paths.wrists[:-1], axis=0).T)
        allowance = _JUMP_ALLOWANCE * paths.metre * min(30 / paths.frame_rate, 1)
        is_jump = shield_steps > _JUMP_FACTOR * hand_steps + allowance
        return float(is_jump.mean(axis=1).max())

    def _are_shields_near(self, radius: Array) -> bool:
        distances = length((self._place_shields(radius) - self._paths.wrists).T)
        farthest = _FARTHEST_ON_SPHERE if self._is_sphere else _FARTHEST_ON_CYLINDER
        return np.median(distances, axis=1).max() <= farthest * self._paths.metre

    def _swell(self, radius: float) -> Array:
        """Return the (F, 1, 1) radius on each frame, grown to hold the fingers."""
        return np.maximum(radius, self._wrist_reaches + self.finger_room)[:, None, None]

    def _place_shields(self, radius: Array | float) -> Array:
        """Return the (F, shields, 3) points where the shields would be."""
        paths = self._paths
        starts = paths.wrists.copy()
        if not self._is_sphere:
            starts[..., :2] = (paths.wrists + paths.elbows)[..., :2] / 2
        outward = self._measure_offsets(starts)
        shields = starts - outward + unit(outward.T).T * radius
        shields[..., 2] = np.maximum(shields[..., 2], paths.floor + paths.shield_width / 2)
        return shields

    def _measure_offsets(self, points: Array) -> Array:
        """Return the vectors to (F, N, 3) points from a sphere's centre or a cylinder's axis."""
        return (points - self._centres[:, None]) * (1, 1, 1 if self._is_sphere else 0)

    def _measure_distances(self, points: Array) -> Array:
        return np.linalg.norm(self._measure_offsets(points), axis=-1)
