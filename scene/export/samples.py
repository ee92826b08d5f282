"""Playing the clips of an export, and recording what each object does on every frame."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError
from ...solvers.checks import Array
from ...solvers.export.tracks import find_change, scale_about, scale_axes
from ...solvers.quaternions import compose
from ..common.arrays import Triple, as_triple, read_property, read_world_matrix
from ..common.clock import walk_frames_job
from ..common.helpers import get_helpers
from ..common.jobs import Job
from ..common.lookup import get_frame_rate, get_mesh, require_finite
from ..common.metadata import STRENGTH, Role, find_objects, get_role, is_beam
from ..common.visibility import Visibility
from ..fight.outputs.tables import read_tint_colour
from ..raycast.meshes import read_positions
from ..shields.bake import BakeSolver, is_bake_stale
from ..shields.look.opening import OPEN, find_opener
from ..shields.look.shaping import has_look
from ..shields.look.wear import DAMAGE_ROW, Wear
from ..shields.motion import ResultSettings
from ..shields.settings import read_settings
from ..shields.volumes.hull import is_deforming_hull
from ..shields.volumes.traits import read_dome_floor
from .clips import Clip, play_clip
from .optics import read_optics

_LINGER_SECONDS = 0.1
"""How long a broken shield stays, so that its last hit has a node to lie on. Godot 3 resamples at
15 keys a second."""


class Samples(NamedTuple):
    """Holds what the objects do, with a row for each of F frames, clip after clip."""

    matrices: dict[Object, Array]
    """(F, 4, 4) in world space, for every object. Strength and visibility are in the scale."""
    bone_matrices: dict[Object, Array]
    """(F, bones, 4, 4) for each armature, in its own space."""
    shape_values: dict[Object, Array]
    """(F, shape keys) for each mesh that has any."""
    looks: dict[Object, Array]
    """(F, 5) for each shield and force field: its red, green, blue, Strength and charge."""
    hull_vertices: dict[Object, Array]
    """(F, vertices, 3) for each hull that fits every frame."""
    floors: dict[Object, Array]
    """(F, 4) for each dome: the plane of its floor in its own space, as (a, b, c, d) with
    ax + by + cz + d above 0 for what shows."""
    optics: dict[Object, Array]
    """(F,) rows of CAMERA_SETTINGS or LAMP_SETTINGS, for each camera and lamp."""


def sample_clips_job(objects: list[Object], clips: list[Clip]) -> Job[Samples]:
    """Play each clip, and return what the objects do in all of them."""
    samples = Samples({}, {}, {}, {}, {}, {}, {})
    for clip in clips:
        with play_clip(clip):
            recorder = _ClipRecorder(objects, clip)
            yield from walk_frames_job(clip.frames, recorder.record_frame)
            clip_samples = recorder.finish()
        for all_rows, clip_rows in zip(samples, clip_samples, strict=True):
            for obj, rows in clip_rows.items():
                all_rows[obj] = np.concatenate([all_rows[obj], rows]) if obj in all_rows else rows
    return samples


def get_shape_keys(obj: Object) -> Any:
    """Return the key blocks of a mesh object, or none for any other object."""
    shape_keys = get_mesh(obj).shape_keys if obj.type == "MESH" else None
    return shape_keys.key_blocks if shape_keys else ()


class _ClipRecorder:
    """Collects the samples of the clip that is playing, a frame at a time."""

    def __init__(self, objects: list[Object], clip: Clip) -> None:
        self._objects = objects
        self._visibility = Visibility(objects)
        self._linger_frames = _LINGER_SECONDS * get_frame_rate()
        self._solvers: dict[Object, BakeSolver] = {}
        self._on_miss: dict[Object, str] = {}
        for result, settings in _find_stale_bakes(objects, clip).items():
            baked_motion: Any = settings.motion
            self._solvers[result] = BakeSolver({result: settings}, baked_motion.smoothing)
            self._on_miss[result] = baked_motion.on_miss
        # Wear belongs to the scene's clip.
        self._wear = {
            obj: Wear(np.empty(0, DAMAGE_ROW)) if clip.is_action else Wear.on(obj)
            for obj in objects
        }
        # So does a shield's opening for its hits.
        self._openers = {} if clip.is_action else {obj: find_opener(obj) for obj in objects}
        # Each has a list of rows for an object. All but the last three are as in `Samples`.
        self._matrices = defaultdict[Object, Any](list)
        self._bone_matrices = defaultdict[Object, Any](list)
        self._shape_values = defaultdict[Object, Any](list)
        self._looks = defaultdict[Object, Any](list)
        self._hull_vertices = defaultdict[Object, Any](list)
        self._floors = defaultdict[Object, Any](list)
        self._optics = defaultdict[Object, Any](list)
        self._openings = defaultdict[Object, Any](list)
        self._shown_scales = defaultdict[Object, list[Array]](list)
        self._artists_scales = defaultdict[Object, list[Triple]](list)

    def record_frame(self, frame: float, depsgraph: Depsgraph) -> None:
        """Add a row for the current frame."""
        for obj, is_shown in zip(self._objects, self._visibility.read_flags(), strict=True):
            self._record_object(obj, is_shown, frame, depsgraph)
        for result, solver in self._solvers.items():
            solver.sample(depsgraph)
            self._artists_scales[result].append(as_triple(result.scale))

    def finish(self) -> Samples:
        """Return the samples of all the frames that were recorded."""
        for result in self._solvers:
            self._replace_stale_bake(result)
        matrices = {}
        for obj in self._objects:
            unscaled = np.array(self._matrices[obj])
            require_finite(obj, unscaled)
            if obj in self._openings:
                openings = np.array(self._openings[obj])
                unscaled = scale_about(unscaled, openings[:, :3], openings[:, 3])
            matrices[obj] = scale_axes(unscaled, np.array(self._shown_scales[obj]))
        return Samples(
            matrices,
            _stack_rows(self._bone_matrices),
            _stack_rows(self._shape_values),
            _stack_rows(self._looks),
            _stack_rows(self._hull_vertices),
            _stack_rows(self._floors),
            {obj: np.array(rows) for obj, rows in self._optics.items()},
        )

    def _record_object(
        self, obj: Object, is_shown: bool, frame: float, depsgraph: Depsgraph
    ) -> None:
        wear = self._wear[obj]
        formed = max(wear.formed_at(frame), wear.formed_at(frame - self._linger_frames))
        self._matrices[obj].append(read_world_matrix(obj, depsgraph))
        self._shown_scales[obj].append(_read_strength_as_scale(obj) * _ease_out(formed) * is_shown)
        size = 1.0
        opener = self._openers.get(obj)
        if opener:
            size = obj.evaluated_get(depsgraph).get(OPEN, 1.0)
            self._openings[obj].append([*read_world_matrix(opener, depsgraph)[:3, 3], size])
        if obj.pose:
            # Blender stores a matrix column by column.
            columns = read_property(obj.evaluated_get(depsgraph).pose.bones, "matrix", 16)
            self._bone_matrices[obj].append(columns.reshape(-1, 4, 4).transpose(0, 2, 1))
        shape_keys = get_shape_keys(obj)
        if shape_keys:
            self._shape_values[obj].append(read_property(shape_keys, "value"))
        if has_look(obj):
            strength = obj.get(STRENGTH, 1) * size
            self._looks[obj].append([*read_tint_colour(obj), strength, wear.read_charge_at(frame)])
            floor = read_dome_floor(obj.evaluated_get(depsgraph))
            if np.isfinite(floor):
                self._floors[obj].append(self._matrices[obj][-1][2] - (0, 0, 0, floor))
        if obj.type in {"CAMERA", "LIGHT"}:
            data: Any = obj.data
            self._optics[obj].append(read_optics(data.evaluated_get(depsgraph), is_shown))
        if is_deforming_hull(obj):
            helper = get_helpers(obj)[0]
            self._hull_vertices[obj].append(read_positions(helper.evaluated_get(depsgraph).data))

    def _replace_stale_bake(self, result: Object) -> None:
        """Put the result where its ray hits in this clip, and take its children along."""
        solver = self._solvers[result]
        poses = solver.poses()[result]
        if not poses.hit.any():
            return
        channels = solver.channels(result, poses, self._on_miss[result])
        scales = np.multiply(self._artists_scales[result], channels.get("delta_scale", 1))
        solved = compose(channels["location"], channels["rotation_quaternion"], scales)
        for child in self._matrices.keys() & result.children_recursive:
            change = find_change(self._matrices[result], solved)
            self._matrices[child] = change @ self._matrices[child]
        self._matrices[result] = solved


def _stack_rows(rows_by_object: dict[Object, Any]) -> dict[Object, Array]:
    """Return each object's list of rows as one float64 array."""
    return {obj: np.array(rows, float) for obj, rows in rows_by_object.items()}


def _find_stale_bakes(objects: list[Object], clip: Clip) -> dict[Object, ResultSettings]:
    """Return the baked results whose keys do not suit this clip, and so have to be solved again."""
    stale = {}
    for result in find_objects(Role.RESULT, objects):
        # One whose source is gone has only its keys.
        with suppress(ShieldCastError):
            settings = read_settings(result)
            if settings.is_baked and (clip.is_action or is_bake_stale(settings)):
                stale[result] = settings
    return stale


def _read_strength_as_scale(obj: Object) -> Array:
    """Return the (3,) scale that shows the object's Strength. A beam only gets thinner."""
    strength = min(max(obj.get(STRENGTH, 1.0), 0), 1) if get_role(obj) else 1
    if is_beam(obj):
        return np.array([strength, strength, 1])
    return np.full(3, _ease_out(strength))


def _ease_out(fraction: float) -> float:
    """Rise from 0 to 1, quickly at first, as a shield grows when it appears."""
    return 1 - (1 - fraction) ** 2
