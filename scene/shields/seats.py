"""Find where a loose prop sits on an arm: facing out, upright, and against the posed skin."""

from typing import NamedTuple

import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from ...solvers.checks import Array
from ...solvers.guard.rest_pose import find_elbow_axes, find_palm_axes
from ...solvers.orientation import UP
from ...solvers.straps import (
    build_grid,
    is_front_on_top,
    list_seat_normals,
    measure_distances_to_chain,
    orient_seat,
)
from ...solvers.vectors import length, transform_points, unit
from ..common.arrays import read_world_matrix
from ..common.depsgraph import get_depsgraph
from ..common.visibility import gather_family_meshes
from ..raycast.hits import raycast_all
from ..rigs.anatomy import Anatomy
from ..rigs.loads import gather_held_items
from .props import measure_face, measure_heights, read_world_triangles

# All are in lengths of the forearm.
_ON_FOREARM = 0.65
_IN_FIST = 0.3
"""The middle of a prop is this far beyond the elbow, or beyond the wrist."""
_THICKEST_ARM = 0.7
_BARE_ARM = 0.15
"""The radius of an arm that has no skin."""
_GAP = 0.01

_RAYS_ACROSS = 64


class Seating(NamedTuple):
    """Holds how the artist wants a prop to sit, as `strap_shield` describes it."""

    flip: bool
    turn: float
    slide: float
    fist: bool


def find_seat(prop: Object, anatomy: Anatomy, arm: int, seating: Seating) -> Array:
    """Return the (4, 4) world matrix that seats a prop on an arm, with the size that it has."""
    flip, turn, slide, fist = seating
    face = measure_face(prop)
    grid = build_grid(face.half_size, _RAYS_ACROSS)
    tops, _, bottoms = measure_heights(prop, face, grid)
    if is_front_on_top(grid, tops, bottoms) == flip:
        face = face.turn_over()
    _, behind_plate, behind_all = measure_heights(prop, face, grid)

    shoulder, elbow, wrist = read_arm_joints(anatomy, arm)
    forearm = float(length(wrist - elbow))
    hinge, back_of_forearm, back_of_hand, fingers = _read_directions(anatomy, arm)
    if fist:
        along, outward = fingers, back_of_hand
        middle = wrist + along * _IN_FIST * forearm
    else:
        # However the clip rolls the forearm, the elbow's axis points away from the body.
        along = unit(wrist - elbow)
        bend = np.cross(along, unit(elbow - shoulder)) * anatomy.limbs[arm].side
        outward = 2 * bend + hinge + 0.5 * back_of_forearm
        middle = elbow + along * _ON_FOREARM * forearm
    thumb = np.cross(along, outward) * anatomy.limbs[arm].side
    chain = np.array([(shoulder + elbow) / 2, elbow, wrist, wrist + fingers * forearm / 2])
    radius = _THICKEST_ARM * forearm
    left_out = {*gather_family_meshes([prop]), *gather_held_items(anatomy)}
    skin = [obj for obj in gather_family_meshes([anatomy.rig]) if obj not in left_out]
    # A fist closes around the handle, and a forearm lies behind it.
    back = behind_plate if fist else behind_all

    # It goes around the arm a little, if it would cut the head or the body.
    body = _build_tree(read_world_triangles(skin))
    seats = []
    for normal in list_seat_normals(outward, along):
        seat = np.eye(4)
        seat[:3, :3] = orient_seat(normal, thumb, turn)
        seat[:3, 3] = middle + along * slide
        lifts = _measure_skin_heights(skin, seat, grid, chain, radius) - back
        lifts = lifts[np.isfinite(lifts)]
        lift = lifts.max() if len(lifts) else _BARE_ARM * forearm - face.triangles[..., 2].min()
        seat[:3, 3] += normal * (lift + _GAP * forearm)
        cuts = body.overlap(_build_tree(transform_points(seat, face.triangles)))
        seats.append((len(cuts), len(seats), seat))
        if not cuts:
            break
    return min(seats)[-1] @ np.linalg.inv(face.to_own)


def read_arm_joints(anatomy: Anatomy, arm: int) -> Array:
    """Return the (3, 3) shoulder, elbow and wrist in the world, as they are posed now."""
    depsgraph = get_depsgraph()
    bones = anatomy.rig.evaluated_get(depsgraph).pose.bones
    heads = np.array([bones[part[0]].head for part in anatomy.limbs[arm].parts[1:]])
    return transform_points(read_world_matrix(anatomy.rig, depsgraph), heads)


def _read_directions(anatomy: Anatomy, arm: int) -> list[Array]:
    """Return four unit directions of a posed arm in the world.

    They are: out along the elbow's axis, the backs of the forearm and the hand, and the fingers.
    """
    depsgraph = get_depsgraph()
    limb = anatomy.limbs[arm]
    head = anatomy.skeleton.head
    bones = anatomy.rig.evaluated_get(depsgraph).pose.bones
    shoulder, elbow, wrist = [part[0] for part in limb.parts[1:]]
    rig_matrix = read_world_matrix(anatomy.rig, depsgraph)

    def pose(joint: str, direction: Array) -> Array:
        deform = bones[joint].matrix @ bones[joint].bone.matrix_local.inverted_safe()
        return unit((rig_matrix @ np.array(deform))[:3, :3] @ direction)

    rest = np.array([[bone.bone.matrix_local for bone in bones]])
    back = anatomy.compute_chest_axes(rest)[0, :, 1]
    hinge = -limb.side * find_elbow_axes(head[shoulder], head[elbow], head[wrist], back)[:, 0]
    fingers = [head[joint] for joint in limb.fingers]
    _, along, palm = find_palm_axes(head[elbow], head[wrist], fingers, back, limb.side).T
    return [pose(shoulder, hinge), pose(elbow, hinge), pose(wrist, -palm), pose(wrist, along)]


def _measure_skin_heights(
    skin: list[Object], seat: Array, grid: Array, chain: Array, radius: float
) -> Array:
    """Return how far the arm's skin stands out of the `seat`'s XY plane at the (N, 3) `grid`.

    The arm is what lies within `radius` of the (J, 3) `chain` of joints. Elsewhere it is -inf.
    """
    heights = np.full(len(grid), -np.inf)
    if skin:
        origins = transform_points(seat, grid + UP * radius)
        hits = raycast_all(origins, -seat[:3, 2], objects=skin, max_distance=2 * radius)
        is_on_arm = measure_distances_to_chain(hits.location, chain) < radius
        np.maximum.at(heights, hits.ray[is_on_arm], radius - hits.distance[is_on_arm])
    return heights


def _build_tree(triangles: Array) -> BVHTree:
    corners = np.arange(3 * len(triangles)).reshape(-1, 3)
    return BVHTree.FromPolygons(triangles.reshape(-1, 3).tolist(), corners.tolist())
