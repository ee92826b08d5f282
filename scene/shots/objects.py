"""Shots that are objects. Each is blocked by constraints that take over at its impact."""

import math
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Constraint, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import continuous
from ...solvers.quaternions import of_matrices
from ...solvers.sweep import Paths
from ...solvers.vectors import length, run_starts, runs
from ..blender.arrays import as_array, moved, read, triple
from ..blender.compat import action_curves
from ..blender.drivers import (
    ConstraintKind,
    constrain,
    drive,
    drivers_of,
    remove_constraints,
    remove_drivers,
    value_of,
)
from ..blender.keys import write_keys
from ..blender.temporary import set_until
from ..model.choices import Response
from ..model.limits import LAST_FRAME
from ..model.stamps import Role, restamp, role_of, stamp_of
from ..reading.characters import has_surface
from ..reading.ranges import is_our_switch
from ..reading.visibility import Visibility
from ..results.helpers import new_helper
from .courses import SHORTEST_GAP, Courses, gravity, in_order, knots_between
from .paths import Shot, Shots, State

_KINDS: dict[Response, tuple[ConstraintKind, ...]] = {
    Response.VANISH: ("COPY_LOCATION", "COPY_SCALE"),
    Response.STOP: ("COPY_LOCATION", "COPY_ROTATION"),
    Response.BOUNCE: ("COPY_LOCATION", "COPY_ROTATION"),
}
_KINEMATIC = "rigid_body.kinematic"
_TURNED_ASIDE = 0.1
"""A rigid body was turned aside if it strayed from its arc by this share of its step."""


class ObjectShots(Shots):
    def __init__(self, objects: list[Object]) -> None:
        self._objects, self.count = objects, len(objects)
        self._visibility = Visibility(objects)
        rows = {obj: row for row, obj in enumerate(bpy.context.scene.objects)}
        self._rows = [rows[obj] for obj in objects]
        self._unit_sizes = np.array([half_sides(obj) for obj in objects])
        self._bodies = np.flatnonzero([_is_simulated(obj) for obj in objects])
        self._frames: dict[int, State] = {}

    def shot(self, number: int) -> Shot:
        return Shot(self._objects[number], None, self._objects[number].name)

    def read(self, time: float, depsgraph: Depsgraph) -> State:
        # Blender copies evaluated matrices back to the originals, where one call reads them all.
        columns = read(bpy.context.scene.objects, "matrix_world", 16)[self._rows].reshape(-1, 4, 4)
        shown, points = self._visibility.flags(), columns[:, 3, :3].astype(float)
        if (broken := shown & ~np.isfinite(points).all(axis=1)).any():
            name = self._objects[broken.argmax()].name
            raise ShieldCastError(n_('"{}" is at NaN or infinity: repair its animation'), name)
        points[~shown] = np.nan
        axes = columns[:, :3, :3].transpose(0, 2, 1)
        sizes = np.sort(self._unit_sizes * length(axes.transpose(1, 0, 2)), axis=1)[:, 1]
        return State(points, sizes, lambda numbers: of_matrices(axes[numbers].astype(float)))

    def rehearses(self) -> bool:
        return bool(len(self._bodies))

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        state = self.read(frame, depsgraph)
        self._frames[frame] = state._replace(
            points=state.points[self._bodies], sizes=state.sizes[self._bodies]
        )

    def intended(self, start: float, end: float) -> tuple[Array, Paths] | None:
        """Blender bounces a rigid body between two frames, so no frame shows it touching."""
        frame = math.floor(start)
        if not all(frame + step in self._frames for step in (-1, 0, 1)):
            return None
        before, now, after = (self._frames[frame + step].points for step in (-1, 0, 1))
        step = now - before + gravity()
        turned = length((after - now - step).T) > _TURNED_ASIDE * length(step.T)
        starts, ends = (now + step * (time - frame) for time in (start, end))
        margins = [self._objects[body].rigid_body.collision_margin for body in self._bodies[turned]]
        radii = self._frames[frame].sizes[turned] + margins
        spans = np.tile([0.0, 1.0], (len(radii), 1))
        return self._bodies[turned], Paths(starts[turned], ends[turned], radii, spans)

    def respond(self, courses: Courses, response: Response) -> list[Object]:
        firsts = np.flatnonzero(run_starts(courses["shot"]))
        return [
            _take_over(self._objects[course["shot"][0]], course, response)
            for course in np.split(courses, firsts[1:])
        ]

    def warnings(self, response: Response) -> list[str]:
        if response == Response.PASS or not len(self._bodies):
            return []
        return [rpt_("Rigid bodies still need their cache: bake it before rendering out of order")]


def half_sides(obj: Object) -> Array:
    """(3,) half the sides of the box around an object and its children, in its own space."""
    corners = [triple(corner) for corner in obj.bound_box] if has_surface(obj) else []
    if not corners:
        inverse = obj.matrix_world.inverted_safe()
        for child in filter(has_surface, obj.children_recursive):
            matrix = as_array([inverse @ child.matrix_world])[0]
            corners += moved(
                matrix, np.array([triple(corner) for corner in child.bound_box])
            ).tolist()
    return np.ptp(corners, axis=0) / 2 if corners else np.zeros(3)


def _is_simulated(obj: Object) -> bool:
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def _take_over(shot: Object, course: Array, response: Response) -> Object:
    helper = new_helper(f"Course {shot.name}", None, Role.COURSE)
    helper["impact_frame"] = float(course["time"][0])
    helper.rotation_mode, helper.scale = "QUATERNION", [float(response != Response.VANISH)] * 3
    keys = _as_keys(course)
    write_keys(helper, "location", keys["time"], keys["point"])
    write_keys(helper, "rotation_quaternion", keys["time"], continuous(keys["turn"].astype(float)))
    restamp(helper, had_animation=bool(shot.animation_data))
    # Keys on the influence would go into the artist's action.
    inputs = {"impact": value_of(helper, '["impact_frame"]')}
    for kind in _KINDS[response]:
        constraint = constrain(shot, kind, helper)
        drive(shot, constraint.path_from_id("influence"), -1, "frame>=impact", inputs)
    if _is_simulated(shot) and _KINEMATIC not in {curve.data_path for curve in drivers_of(shot)}:
        restamp(helper, kinematic=shot.rigid_body.kinematic)
        drive(shot, _KINEMATIC, -1, " or ".join(["frame>=impact", *_kinematic_spans(shot)]), inputs)
    return helper


def _as_keys(course: Array) -> Array:
    """Keys run straight, so a fall gets one every half frame. Of two too near, the later stays."""
    rows = [course]
    for knot, after in pairwise(course):
        if knot["pull"].any():
            times = np.arange(math.floor(2 * knot["time"]) + 1, 2 * after["time"] - 0.1) / 2
            rows.append(knots_between(knot, after, times))
    keys = in_order(rows)
    return keys[np.diff(keys["time"], append=np.inf) >= SHORTEST_GAP]


def _kinematic_spans(shot: Object) -> list[str]:
    """When the artist's own keys animate the body, which our driver would override."""
    curves = [curve for curve in action_curves(shot) if curve.data_path == _KINEMATIC]
    if not curves:
        return ["1"] if shot.rigid_body.kinematic else []
    frames, values = read(curves[0].keyframe_points, "co", 2).T
    edges = [-LAST_FRAME, *frames[1:].tolist(), LAST_FRAME]
    return [f"{edges[first]:.10g}<=frame<{edges[stop]:.10g}" for first, stop in runs(values > 0.5)]


def course_constraints(obj: Object) -> list[Constraint]:
    return [c for c in obj.constraints if role_of(getattr(c, "target", None)) == Role.COURSE]


def suspend_object(obj: Object, undo: ExitStack) -> None:
    for constraint in course_constraints(obj):
        set_until(undo, constraint, "enabled", False)
        if "kinematic" in (notes := stamp_of(_course_of(constraint))):
            for curve in filter(is_our_switch, drivers_of(obj)):
                set_until(undo, curve, "mute", True)
            set_until(undo, obj.rigid_body, "kinematic", bool(notes["kinematic"]))


def release_object(obj: Object) -> None:
    """Take our constraints and drivers off."""
    constraints = course_constraints(obj)
    if not constraints:
        return
    notes = stamp_of(_course_of(constraints[0]))
    remove_drivers(obj, {curve.data_path for curve in drivers_of(obj) if is_our_switch(curve)})
    remove_constraints(obj, constraints)
    if "kinematic" in notes and obj.rigid_body:
        obj.rigid_body.kinematic = bool(notes["kinematic"])
    animation = obj.animation_data
    is_bare = animation and not (animation.action or animation.drivers or animation.nla_tracks)
    if is_bare and not notes["had_animation"]:
        obj.animation_data_clear()


def _course_of(constraint: Any) -> Object:
    return constraint.target
