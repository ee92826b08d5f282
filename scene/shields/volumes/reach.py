"""Measure where some bones go over a rig's clip, and fit the volume for their shields to that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import transform_points
from ....solvers.volumes.reach import GAP, BodyPaths, RadiusFitter
from ...common.arrays import as_triple, read_property, read_world_matrix
from ...common.choices import Aim, Choice, Volume
from ...common.clock import walk_frames_job
from ...common.jobs import Job
from ...common.lookup import get_evaluated, get_frame_rate, require_finite
from ...common.timeline import find_animated_range, find_frame_range
from ...rigs.hands import find_limb_pairs, find_pair_with_joint
from ...rigs.measure import measure_hand_length, measure_stature
from ...rigs.skeleton import PERSON_HEIGHT, Skeleton
from ...rigs.sources import resolve_source_aim
from .base import BodyPoints, Form
from .fit import Fit
from .hull_skin import build_core
from .kinds import find_volume_kind_by_name
from .swell import Swell

# These lengths are in metres, for a person.
SHIELD_WIDTH = 0.6
_HAND_LENGTH = 0.19
_LONGEST_HAND = 0.35
"""Many rigs have no bones in their fingers, so the skin is measured between these two."""


class SlideOn(Choice):
    """Says which volume Add Shields fits. Apart from AUTO, these are the members of `Volume`."""

    AUTO = "AUTO", 4, "Auto", "A cylinder, or a sphere if that suits the clip better"
    CYLINDER = "CYLINDER", 0, "Cylinder", Volume.CYLINDER.description
    SPHERE = "SPHERE", 1, "Sphere", Volume.SPHERE.description
    ELLIPSOID = "ELLIPSOID", 2, "Ellipsoid", Volume.ELLIPSOID.description
    HULL = "HULL", 3, "Hull", Volume.HULL.description


@dataclass(frozen=True)
class Reach:
    """Holds where some bones of a rig go over its clip, and fits any kind of volume to that."""

    rig: Object
    hips: str
    """A cylinder follows this bone."""
    shoulders: list[str]
    """The other volumes follow the middle of these bones."""
    wrists: list[str]
    """The bones that have shields, with each control replaced by the joint that it moves."""
    paths: BodyPaths
    stays_level: bool
    """The rig's origin keeps one height, so the floor can go with it."""

    @property
    def floor(self) -> float:
        """Return the world Z of the floor that the character stands on."""
        return self.paths.floor

    @property
    def shield_width(self) -> float:
        """Return the usual width of a shield for a character of this size."""
        return self.paths.shield_width

    def suits_a_sphere(self) -> bool:
        """Return whether shields on a cylinder would jump about, or the body is off its feet."""
        return self.paths.suits_a_sphere()

    def choose_volume(self) -> Volume:
        """Return a cylinder, unless shields on it would jump about or let the hands through."""
        return Volume.SPHERE if self.paths.needs_a_sphere() else Volume.CYLINDER

    def fit_volume(self, volume: Volume) -> Fit:
        """Work out a volume of this kind that holds the hands, without adding it to the scene."""
        paths = self.paths
        chest = paths.chest[-1]
        kind = find_volume_kind_by_name(volume)
        if kind.HUGS_BODY:
            points = build_core(paths.gather_hand_offsets()).points + chest
            form = kind.fit_form(BodyPoints(points, chest), paths.hand_length + GAP * paths.metre)
            return Fit(self.rig, form, self.shoulders)
        radius = RadiusFitter(paths, is_sphere=volume == Volume.SPHERE).fit_radius()
        if volume == Volume.SPHERE:
            return Fit(self.rig, Form(chest, np.full(3, radius)), self.shoulders)
        bottom, top = paths.measure_cylinder_ends()
        centre = paths.hips[-1] + (0, 0, (bottom + top) / 2)
        form = Form(centre, np.array([radius, radius, (top - bottom) / 2]))
        return Fit(self.rig, form, [self.hips])

    def fit_swell(self, volume: Volume) -> Swell | None:
        """Return how a volume of this kind swells, or None if the fingers always have room."""
        if find_volume_kind_by_name(volume).HUGS_BODY:
            return None
        is_sphere = volume == Volume.SPHERE
        fitter = RadiusFitter(self.paths, is_sphere=is_sphere)
        limit = fitter.fit_swell_limit()
        if not limit:
            return None
        anchors = self.shoulders if is_sphere else [self.hips]
        axes = "XYZ" if is_sphere else "XY"
        return Swell(self.rig, anchors, self.wrists, axes, fitter.finger_room, limit)


def measure_reach_job(rig: Object, bones: Sequence[str]) -> Job[Reach]:
    """Play a rig's clip, if it has one, and return the reach of `bones`."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    skeleton = Skeleton(rig)
    get_evaluated(rig, depsgraph)
    wrists = [resolve_source_aim(rig, bone, Aim.RADIAL).bone for bone in bones]
    elbows = [
        resolve_source_aim(rig, wrist, Aim.RADIAL, steady=True).elbow or wrist for wrist in wrists
    ]
    hands = [_list_hand_joints(skeleton, wrist) for wrist in wrists]
    hand_joints = []
    for hand in hands:
        hand_joints += hand
    hips = skeleton.find_hips() or wrists[0]
    shoulders = _find_shoulders(skeleton, wrists) or [hips]
    # A root bone lies wherever the rig was made, not where the character stands.
    body_joints = list(set(skeleton.joints) - set(skeleton.list_ancestors(hips)))

    clip = find_animated_range([rig])
    heads, origin_heights = yield from _sample_heads_job(rig, clip)

    def get_paths(names: list[str]) -> Array:
        return heads[:, [rig.pose.bones.find(name) for name in names]]

    stature = measure_stature(rig, skeleton.joint_heads, bpy.context.evaluated_depsgraph_get())
    if not stature > 0:
        raise ShieldCastError(n_('"{}" has no size to fit a volume to: scale it up'), rig.name)
    metre = stature / PERSON_HEIGHT
    hand_limits = _HAND_LENGTH * metre, _LONGEST_HAND * metre
    paths = BodyPaths(
        hips=get_paths([hips])[:, 0],
        chest=get_paths(shoulders).mean(axis=1),
        wrists=get_paths(wrists),
        elbows=get_paths(elbows),
        hands=get_paths(hand_joints),
        heights=get_paths(body_joints)[..., 2],
        hand_length=max(measure_hand_length(rig, hand, *hand_limits) for hand in hands),
        arm_length=0.0 if clip else _measure_arm_length(skeleton, hand_joints, shoulders, metre),
        shield_width=SHIELD_WIDTH * metre,
        metre=metre,
        frame_rate=get_frame_rate(),
    )
    stays_level = bool(np.ptp(origin_heights) < 1e-3 * stature)
    return Reach(rig, hips, shoulders, wrists, paths, stays_level)


def _sample_heads_job(rig: Object, clip: tuple[int, int] | None) -> Job[tuple[Array, list[float]]]:
    """Return the (frames, bones, 3) heads in the world, and the height of the rig's origin.

    Both have a row for each frame of the clip, and then one for the current pose.
    """
    poses = []
    origin_heights = []

    def visit(_: float, depsgraph: Depsgraph) -> None:
        matrix = read_world_matrix(rig, depsgraph)
        local_heads = read_property(rig.evaluated_get(depsgraph).pose.bones, "head", 3)
        heads = transform_points(matrix, local_heads)
        require_finite(rig, heads)
        poses.append(heads)
        origin_heights.append(matrix[2, 3])

    if clip:
        yield from walk_frames_job(find_frame_range((), *clip), visit)
    visit(0, bpy.context.evaluated_depsgraph_get())
    return np.array(poses), origin_heights


def _list_hand_joints(skeleton: Skeleton, wrist: str) -> list[str]:
    """Return a wrist and its fingers. A bone far up a limb, or in the trunk, has no fingers."""
    if wrist not in skeleton.parent:
        return [wrist]
    hand_size = 0.15 * skeleton.size
    branch = skeleton.branch(wrist)
    return [joint for joint in branch if skeleton.measure_distance(wrist, joint) < hand_size]


def _find_shoulders(skeleton: Skeleton, wrists: list[str]) -> list[str]:
    """Return the tops of the wrists' limbs and of their mirror images.

    Between those of the arms is the upper chest.
    """
    pairs = find_limb_pairs(skeleton)
    shoulders = set()
    for wrist in wrists:
        pair = find_pair_with_joint(skeleton, pairs, wrist) if wrist in skeleton.parent else None
        if pair:
            shoulders |= {pair.one[0], pair.other[0]}
    return sorted(shoulders)


def _measure_arm_length(
    skeleton: Skeleton, hand_joints: list[str], shoulders: list[str], metre: float
) -> float:
    """Return the radius in the world, from between the shoulders, that a straight arm needs."""
    chest = np.mean([skeleton.head[name] for name in shoulders], axis=0)
    longest = 0.0
    for joint in hand_joints:
        chain = _list_chain_to_shoulder(skeleton, joint, shoulders)
        to_shoulder = sum(skeleton.measure_links(chain))
        longest = max(longest, to_shoulder + math.dist(skeleton.head[chain[-1]], chest))
    scale = max(map(abs, as_triple(skeleton.rig.matrix_world.to_scale())))
    return longest * scale + (GAP + _HAND_LENGTH / 2) * metre


def _list_chain_to_shoulder(skeleton: Skeleton, joint: str, shoulders: list[str]) -> list[str]:
    """Return the joints from `joint` up to its shoulder, or `joint` alone if it has none."""
    if joint in skeleton.parent:
        chain = [joint, *skeleton.list_ancestors(joint)]
        for index, name in enumerate(chain):
            if name in shoulders:
                return chain[: index + 1]
    return [joint]
