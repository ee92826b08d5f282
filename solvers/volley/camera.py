"""Score how well the camera would show a hit."""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import length, unit

_SAFE_AREA = 0.9
"""The share of the picture's width and height that counts as in frame."""
_FLATTEST = math.acos(0.25)
"""The largest angle between a surface's normal and the camera at which it shows its hit."""


class Camera(NamedTuple):
    """The active camera on each frame. On a frame with none, both arrays hold zeros."""

    projections: Array
    """(F, 4, 4) from the world to clip space."""
    locations: Array
    """(F, 3)"""


def score_visibility(
    camera: Camera, points: Array, normals: Array, to_guns: Array, tilt: float = 0.0
) -> Array:
    """Return (F, G, M) scores: 0 for a hit that is not seen, up to 1 if its bolt crosses the view.

    The hits are at `points`, on surfaces with unit `normals`, and the unit `to_guns` point back
    along their shots. All three broadcast to (F, G, M, 3).
    A surface may yet turn by `tilt` radians.
    """
    clip = np.einsum("fij,fgmj->fgmi", camera.projections[:, :, :3], points)
    clip += camera.projections[:, None, None, :, 3]
    is_in_frame = np.abs(clip[..., :2]).max(axis=-1) < _SAFE_AREA * clip[..., 3]
    to_camera = unit((camera.locations[:, None, None] - points).T).T
    faces_camera = (normals * to_camera).sum(axis=-1) > math.cos(_FLATTEST - tilt)
    # A shield that meets a shot from behind the camera would hide the character's face.
    crossing = length(np.cross(to_guns, to_camera).T).T
    return (is_in_frame & faces_camera) * (0.3 + 0.7 * crossing)
