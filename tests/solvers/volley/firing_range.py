"""Characters who stand still and face -Y, as the samples that a volley is generated from."""

from types import SimpleNamespace

import numpy as np
from shield_cast.solvers.orientation import orient_to_normals
from shield_cast.solvers.volley.camera import Camera
from shield_cast.solvers.volley.points import build_ring_spots
from shield_cast.solvers.volley.samples import Barriers, VolleySamples, find_arm_directions
from shield_cast.solvers.volley.scenery import Scenery
from shield_cast.solvers.volumes.solids import UNIT_SPHERE

FRAMES = range(1, 61)
AHEAD = (0, -6, 1.3)
BEHIND = (0, 6, 1.3)
ZONE_POINTS = np.array(
    [[(x, 0, z), (-x, 0, z)] for x, z in [(0, 1.2), (0, 1.65), (0.12, 1.1), (0.1, 0.7)]]
)
"""In the chest, the head, the flanks and the thighs."""
NOTHING = SimpleNamespace(
    is_moving=np.empty(0, bool),
    bound_still=lambda targets: np.empty((2, 3, 0)),
    load_still=lambda targets: None,
)


def hold(values):
    """Return the same values on every frame."""
    return np.repeat(np.array([values], float), len(FRAMES), axis=0)


def make_samples(normals=((0, -1, 0),), field_radius=None, others=()):
    """Return a character at the origin with a shield for each normal, and others at (x, y)."""
    poses = np.tile(np.eye(4), (len(normals), 1, 1))
    poses[:, :3, :3] = orient_to_normals(np.array(normals, float))
    poses[:, :3, 3] = 0.5 * poses[:, :3, 2] + (0, 0, 1.3)
    if field_radius:
        field = np.diag([field_radius] * 3 + [1.0])
        field[2, 3] = 1.3
        poses = np.concatenate([poses, [field]])
    are_fields = np.arange(len(poses)) >= len(normals)
    barriers = Barriers(
        poses=hold(poses),
        are_up=np.ones((len(FRAMES), len(poses)), bool),
        solids=np.full((len(FRAMES), len(poses)), UNIT_SPHERE),
        are_fields=are_fields,
        owners=np.zeros(len(poses), int),
        spots=[build_ring_spots(0.5)] * len(poses),
    )
    chests = hold([[(x, y, 1.0), (x, y, 1.4)] for x, y in [(0, 0), *others]])
    count = 1 + len(others)
    return VolleySamples(
        frames=FRAMES,
        chests=chests,
        zones=hold([np.add(ZONE_POINTS, (x, y, 0)) for x, y in [(0, 0), *others]]),
        arm_directions=find_arm_directions([None] * count, barriers),
        statures=np.full(count, 1.8),
        barriers=barriers,
        camera=Camera(hold(np.zeros((4, 4))), hold(np.zeros(3))),
        scenery=Scenery(NOTHING, np.empty(0, int), FRAMES, hold(np.empty((0, 3))), chests),
    )
