"""What the scene's camera sees of a fight, as it moves and cuts."""

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.vectors import length, unit

_FRAME = 0.9
"""The share of the picture's width and height that counts as in frame."""
_LEAST_SEEN = 0.25
"""The cosine of the flattest angle at which a surface shows its hit."""


class View:
    def __init__(self, frames: range) -> None:
        count = len(frames)
        self.cameras = _list_cameras(frames)
        self._projections = np.zeros((count, 4, 4))
        self._places = np.zeros((count, 3))

    def read(self, row: int, depsgraph: Depsgraph) -> None:
        """Read the camera of one frame, at which the depsgraph is."""
        camera = self.cameras[row]
        if not camera or camera.type != "CAMERA":
            return
        camera = camera.evaluated_get(depsgraph)
        render = bpy.context.scene.render
        lens = camera.calc_matrix_camera(
            depsgraph,
            x=render.resolution_x,
            y=render.resolution_y,
            scale_x=render.pixel_aspect_x,
            scale_y=render.pixel_aspect_y,
        )
        self._projections[row] = np.array(lens @ camera.matrix_world.normalized().inverted_safe())
        self._places[row] = camera.matrix_world.translation[:]

    def liking(self, points: Array, normals: Array, to_guns: Array, rows: slice) -> Array:
        """(frames, guns, marks) from 0 for a hit that is not seen, to 1 if its bolt crosses.

        A shield that meets a shot from behind the camera would hide the face.
        """
        projections = self._projections[rows]
        clip = np.einsum("fij,fgmj->fgmi", projections[:, :, :3], points)
        clip += projections[:, None, None, :, 3]
        in_frame = np.abs(clip[..., :2]).max(axis=-1) < _FRAME * clip[..., 3]
        to_camera = unit((self._places[rows, None, None] - points).T).T
        is_seen = in_frame & ((normals * to_camera).sum(axis=-1) > _LEAST_SEEN)
        return is_seen * (0.3 + 0.7 * length(np.cross(to_guns, to_camera).T).T)


def _list_cameras(frames: range) -> list[Object | None]:
    """Return the camera of each frame, as markers cut between them."""
    scene = bpy.context.scene
    markers = [
        each for each in scene.timeline_markers if each.camera and not each.camera.hide_render
    ]
    # Of two on one frame, Blender takes the one that was made first.
    cuts = sorted(
        {marker.frame: marker.camera for marker in reversed(markers)}.items(),
        key=lambda cut: cut[0],
    )
    if not cuts:
        return [scene.camera] * len(frames)
    latest = np.searchsorted([frame for frame, _ in cuts], frames, "right") - 1
    return [cuts[max(cut, 0)][1] for cut in latest.tolist()]
