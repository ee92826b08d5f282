"""Shots that are objects. Each is blocked by constraints that take over at its impact."""

from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, FCurve, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.orientation import make_continuous
from ....solvers.quaternions import from_matrices
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.paths import Paths, by_shot, straightened
from ....solvers.sweep.rules import ShotStates
from ....solvers.vectors import length, transform_points
from ...common.animation import (
    CONSTANT,
    constrain,
    drive,
    get_drivers,
    make_custom_property_inputs,
    make_property_input,
    remove_constraints,
    remove_drivers,
    write_keys,
)
from ...common.arrays import as_triple, read_property, stack_matrices
from ...common.data import set_temporarily
from ...common.helpers import new_helper
from ...common.lookup import rpt_
from ...common.metadata import Role, get_role, read_metadata, update_metadata
from ...common.timeline import is_our_switch, is_simulated
from ...common.visibility import Visibility, has_surface
from .base import PathOverride, Shot, Shots, gravity

_KINEMATIC = "rigid_body.kinematic"
_TURNED_ASIDE = 0.1
"""A rigid body was turned aside if it strayed from its arc by this share of its step."""


class ObjectShots(Shots):
    def __init__(self, objects: list[Object]) -> None:
        self._objects = objects
        self.count = len(objects)
        self._visibility = Visibility(objects)
        rows = {obj: row for row, obj in enumerate(bpy.context.scene.objects)}
        self._rows = [rows[obj] for obj in objects]
        self._unit_sizes = np.array([half_sides(obj) for obj in objects])
        self._bodies = np.flatnonzero([is_simulated(obj) for obj in objects])
        self._frames: dict[int, ShotStates] = {}
        self._animated = {objects[body]: {} for body in self._bodies}
        """Each rigid body's Animated switch, by frame."""

    def shot(self, number: int) -> Shot:
        return Shot(self._objects[number], None, self._objects[number].name)

    def objects(self) -> list[Object]:
        return self._objects

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        # Blender copies evaluated matrices back to the originals, where one call reads them all.
        columns = read_property(bpy.context.scene.objects, "matrix_world", 16)[self._rows].reshape(
            -1, 4, 4
        )
        shown = self._visibility.flags()
        points = columns[:, 3, :3].astype(float)
        if (broken := shown & ~np.isfinite(points).all(axis=1)).any():
            name = self._objects[broken.argmax()].name
            raise ShieldCastError(n_('"{}" is at NaN or infinity: repair its animation'), name)
        points[~shown] = np.nan
        axes = columns[:, :3, :3].transpose(0, 2, 1)
        sizes = np.sort(self._unit_sizes * length(axes.transpose(1, 0, 2)), axis=1)[:, 1]
        return ShotStates(points, sizes, lambda numbers: from_matrices(axes[numbers].astype(float)))

    def rehearses(self) -> bool:
        return bool(len(self._bodies))

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        for body, switch in self._animated.items():
            switch[frame] = body.rigid_body.kinematic
        state = self.read(frame, depsgraph)
        self._frames[frame] = state._replace(
            points=state.points[self._bodies], sizes=state.sizes[self._bodies]
        )

    def intended(self, frame: int) -> tuple[Array, Moves] | None:
        """Return the rigid bodies that are turned aside after `frame`, and their intended moves.

        Blender bounces a rigid body between two frames, so no frame shows it touching.
        """
        if not all(frame + step in self._frames for step in (-1, 0, 1)):
            return None
        before, now, after = (self._frames[frame + step].points for step in (-1, 0, 1))
        step = now - before + gravity()
        turned = length((after - now - step).T) > _TURNED_ASIDE * length(step.T)
        margins = [self._objects[body].rigid_body.collision_margin for body in self._bodies[turned]]
        radii = self._frames[frame].sizes[turned] + margins
        return self._bodies[turned], Moves.whole(now[turned], (now + step)[turned], radii)

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        shots = np.unique(paths["shot"]).tolist()
        return [
            _take_over(self._objects[shot], path, float(gone[shot]), self._animated)
            for shot, path in zip(shots, by_shot(paths), strict=True)
        ]

    @staticmethod
    def blocks_on(obj: Object) -> list[PathOverride]:
        return [_Constraints(obj, helper) for helper in set(_path_constraints(obj).values())]

    def warnings(self) -> list[str]:
        if not len(self._bodies) or bpy.context.scene.rigidbody_world.point_cache.is_baked:
            return []
        return [
            rpt_("Rigid bodies play only in order: bake their cache before rendering on a farm")
        ]


class _Constraints(PathOverride):
    def __init__(self, owner: Object, helper: Object) -> None:
        super().__init__(owner)
        self.helper = helper

    def suspend(self, undo: ExitStack) -> None:
        for constraint in _path_constraints(self.owner):
            set_temporarily(undo, constraint, "enabled", False)
        if "kinematic" in (notes := read_metadata(self.helper)):
            for curve in filter(is_our_switch, get_drivers(self.owner)):
                set_temporarily(undo, curve, "mute", True)
            if notes.get("muted") and (own := _own_switch(self.owner)):
                set_temporarily(undo, own, "mute", False)
            set_temporarily(undo, self.owner.rigid_body, "kinematic", bool(notes["kinematic"]))

    def release(self) -> None:
        obj = self.owner
        notes = read_metadata(self.helper)
        remove_drivers(obj, {curve.data_path for curve in get_drivers(obj) if is_our_switch(curve)})
        remove_constraints(obj, _path_constraints(obj))
        if "kinematic" in notes and obj.rigid_body:
            obj.rigid_body.kinematic = bool(notes["kinematic"])
        if notes.get("muted") and (own := _own_switch(obj)):
            own.mute = False
        animation = obj.animation_data
        is_bare = animation and not (animation.action or animation.drivers or animation.nla_tracks)
        if is_bare and not notes["had_animation"]:
            obj.animation_data_clear()


def half_sides(obj: Object) -> Array:
    """(3,) half the sides of the box around an object and its children, in its own space."""
    corners = [as_triple(corner) for corner in obj.bound_box] if has_surface(obj) else []
    if not corners:
        inverse = obj.matrix_world.inverted_safe()
        for child in filter(has_surface, obj.children_recursive):
            matrix = stack_matrices([inverse @ child.matrix_world])[0]
            corners += transform_points(matrix, np.array(child.bound_box)).tolist()
    return np.ptp(corners, axis=0) / 2 if corners else np.zeros(3)


def _take_over(
    shot: Object, path: Paths, gone: float, animated: dict[Object, dict[int, bool]]
) -> Object:
    helper = new_helper(f"Path {shot.name}", None, Role.PATH)
    helper["impact_frame"] = float(path["time"][0])
    helper.rotation_mode = "QUATERNION"
    path = straightened(path)
    write_keys(helper, "location", path["time"], path["point"])
    write_keys(
        helper, "rotation_quaternion", path["time"], make_continuous(path["turn"].astype(float))
    )
    update_metadata(helper, had_animation=bool(shot.animation_data))
    # Keys on the influence would go into the artist's action.
    inputs = {"impact": make_property_input(helper, '["impact_frame"]')}
    for kind in ("COPY_LOCATION", "COPY_ROTATION"):
        constraint = constrain(shot, kind, helper)
        drive(shot, constraint.path_from_id("influence"), -1, "frame>=impact", inputs)
    if np.isfinite(gone):
        write_keys(helper, "scale", [gone - 1, gone], [[1] * 3, [0] * 3], CONSTANT)
        constrain(shot, "COPY_SCALE", helper, use_offset=True)
    if switch := animated.get(shot):
        # Our driver overrides whatever sets Animated, so the helper replays that.
        helper["animated"] = 0.0
        write_keys(helper, '["animated"]', list(switch), list(switch.values()), CONSTANT)
        own = _own_switch(shot)
        update_metadata(
            helper, kinematic=shot.rigid_body.kinematic, muted=bool(own and not own.mute)
        )
        if own:
            own.mute = True
        # With a closing dot it names the same property, and can stand beside the artist's driver.
        inputs |= make_custom_property_inputs(helper, "animated")
        drive(shot, f"{_KINEMATIC}.", -1, "frame>=impact or animated", inputs)
    return helper


def _own_switch(shot: Object) -> FCurve | None:
    """The artist's driver on Animated."""
    return next((curve for curve in get_drivers(shot) if curve.data_path == _KINEMATIC), None)


def _path_constraints(obj: Object) -> dict[Constraint, Object]:
    targets = {constraint: getattr(constraint, "target", None) for constraint in obj.constraints}
    return {c: target for c, target in targets.items() if target and get_role(target) == Role.PATH}
