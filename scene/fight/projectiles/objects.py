"""Shots that are objects. Each is blocked by constraints that take over at its impact."""

from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, FCurve, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.orientation import make_continuous
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.paths import Paths, sample_for_keyframes, split_by_shot
from ....solvers.sweep.rules import ShotStates
from ....solvers.sweep.shot_states import build_object_states, find_turned_aside
from ....solvers.vectors import transform_points
from ...common.animation import (
    CONSTANT,
    DriverInput,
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
from ...common.timeline import is_path_switch, is_simulated
from ...common.visibility import Visibility, has_surface
from .base import PathOverride, Shot, Shots, get_gravity

_KINEMATIC = "rigid_body.kinematic"
"""The data path of a rigid body's Animated switch."""


class ObjectShots(Shots):
    """Reads objects as shots, with one shot for each."""

    def __init__(self, objects: list[Object]) -> None:
        self._objects = objects
        self.count = len(objects)
        self._visibility = Visibility(objects)
        scene_indices = {obj: index for index, obj in enumerate(bpy.context.scene.objects)}
        self._scene_indices = [scene_indices[obj] for obj in objects]
        self._half_extents = np.array([measure_half_extents(obj) for obj in objects])
        self._bodies = np.flatnonzero([is_simulated(obj) for obj in objects])
        """The numbers of the shots that are rigid bodies."""
        self._body_states: dict[int, ShotStates] = {}
        """Their locations and radii, by frame."""
        self._animated: dict[Object, dict[int, bool]] = {objects[n]: {} for n in self._bodies}
        """Each rigid body's Animated switch, by frame."""

    def get_shot(self, number: int) -> Shot:
        """Return the shot that has this number."""
        obj = self._objects[number]
        return Shot(obj, None, obj.name)

    def get_objects(self) -> list[Object]:
        """Return each shot's object."""
        return self._objects

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        """Return where the objects are now. A hidden one is not there."""
        # Blender copies evaluated matrices back to the originals, where one call reads them all.
        matrices = read_property(bpy.context.scene.objects, "matrix_world", 16)
        columns = matrices[self._scene_indices].reshape(-1, 4, 4)
        is_shown = self._visibility.read_flags()
        is_broken = is_shown & ~np.isfinite(columns[:, 3, :3]).all(axis=1)
        if is_broken.any():
            name = self._objects[is_broken.argmax()].name
            raise ShieldCastError(n_('"{}" is at NaN or infinity: repair its animation'), name)
        return build_object_states(columns, self._half_extents, is_shown)

    def needs_rehearsal(self) -> bool:
        """Return whether any is a rigid body."""
        return bool(len(self._bodies))

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        """Note where the rigid bodies are, and which of them are Animated."""
        for body, switches in self._animated.items():
            switches[frame] = body.rigid_body.kinematic
        states = self.read(frame, depsgraph)
        self._body_states[frame] = states._replace(
            points=states.points[self._bodies], sizes=states.sizes[self._bodies]
        )

    def find_intended_moves(self, frame: int) -> tuple[Array, Moves] | None:
        """Return the rigid bodies that are turned aside after `frame`, and their intended moves.

        Blender bounces a rigid body between two frames, so no frame shows it touching.
        """
        before = self._body_states.get(frame - 1)
        now = self._body_states.get(frame)
        after = self._body_states.get(frame + 1)
        if not (before and now and after):
            return None
        is_turned, ends = find_turned_aside(before.points, now.points, after.points, get_gravity())
        numbers = self._bodies[is_turned]
        margins = [self._objects[number].rigid_body.collision_margin for number in numbers]
        radii = now.sizes[is_turned] + margins
        return numbers, Moves.whole(now.points[is_turned], ends[is_turned], radii)

    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Constrain each object that has a path to a new helper, which is keyed along it."""
        helpers = []
        for number, path in split_by_shot(paths).items():
            obj = self._objects[number]
            switches = self._animated.get(obj)
            helper = _add_path_helper(obj, path, takes_modifiers=bool(switches))
            _constrain_to_helper(obj, helper, float(gone[number]))
            if switches:
                _drive_animated_switch(obj, helper, switches)
                _switch_before_physics(obj, helper)
            helpers.append(helper)
        return helpers

    @staticmethod
    def find_overrides(obj: Object) -> list[PathOverride]:
        """Return an override for each path helper that the object is constrained to."""
        helpers = set(_find_path_constraints(obj).values())
        return [_ConstraintOverride(obj, helper) for helper in helpers]

    def warn_about_playback(self) -> list[str]:
        """Return a warning if there are rigid bodies with no baked cache."""
        if not len(self._bodies) or bpy.context.scene.rigidbody_world.point_cache.is_baked:
            return []
        return [
            rpt_("Rigid bodies play only in order: bake their cache before rendering on a farm")
        ]


class _ConstraintOverride(PathOverride):
    """Holds an object to its path helper, whose metadata says how the object was before."""

    def __init__(self, owner: Object, helper: Object) -> None:
        super().__init__(owner)
        self.helper = helper

    def suspend(self, undo: ExitStack) -> None:
        for constraint in _find_path_constraints(self.owner):
            set_temporarily(undo, constraint, "enabled", False)
        metadata = read_metadata(self.helper)
        if "kinematic" not in metadata:
            return
        for driver in filter(is_path_switch, get_drivers(self.owner)):
            set_temporarily(undo, driver, "mute", True)
        artists_driver = _find_artists_driver(self.owner)
        if metadata.get("muted") and artists_driver:
            set_temporarily(undo, artists_driver, "mute", False)
        set_temporarily(undo, self.owner.rigid_body, "kinematic", bool(metadata["kinematic"]))

    def release(self) -> None:
        obj = self.owner
        metadata = read_metadata(self.helper)
        our_drivers = filter(is_path_switch, get_drivers(obj))
        remove_drivers(obj, {driver.data_path for driver in our_drivers})
        remove_constraints(obj, _find_path_constraints(obj))
        if "kinematic" in metadata and obj.rigid_body:
            obj.rigid_body.kinematic = bool(metadata["kinematic"])
        artists_driver = _find_artists_driver(obj)
        if metadata.get("muted") and artists_driver:
            artists_driver.mute = False
        animation = obj.animation_data
        is_bare = animation and not (animation.action or animation.drivers or animation.nla_tracks)
        if is_bare and not metadata["had_animation"]:
            obj.animation_data_clear()


def measure_half_extents(obj: Object) -> Array:
    """Return (3,) half the sides of an object's box, or else its children's, in its own space."""
    corners = []
    if has_surface(obj):
        corners = [as_triple(corner) for corner in obj.bound_box]
    else:
        to_local = obj.matrix_world.inverted_safe()
        for child in filter(has_surface, obj.children_recursive):
            matrix = stack_matrices([to_local @ child.matrix_world])[0]
            corners += transform_points(matrix, np.array(child.bound_box)).tolist()
    return np.ptp(corners, axis=0) / 2 if corners else np.zeros(3)


def _add_path_helper(obj: Object, path: Paths, *, takes_modifiers: bool) -> Object:
    """Return a new helper that is keyed along the object's new path."""
    name = f"Path {obj.name}"
    helper = new_helper(name, bpy.data.meshes.new(name) if takes_modifiers else None, Role.PATH)
    helper["impact_frame"] = float(path["start"][0])
    helper.rotation_mode = "QUATERNION"
    samples = sample_for_keyframes(path)
    rotations = make_continuous(samples["turn"].astype(float))
    write_keys(helper, "location", samples["start"], samples["point"])
    write_keys(helper, "rotation_quaternion", samples["start"], rotations)
    update_metadata(helper, had_animation=bool(obj.animation_data))
    return helper


def _make_impact_input(helper: Object) -> dict[str, DriverInput]:
    return {"impact": make_property_input(helper, '["impact_frame"]')}


def _constrain_to_helper(obj: Object, helper: Object, gone: float) -> None:
    """Make the object follow the helper from its impact on, and vanish at the frame `gone`."""
    # Keys on the influence would go into the artist's action.
    inputs = _make_impact_input(helper)
    for kind in ("COPY_LOCATION", "COPY_ROTATION"):
        constraint = constrain(obj, kind, helper)
        drive(obj, constraint.path_from_id("influence"), -1, "frame>=impact", inputs)
    if np.isfinite(gone):
        write_keys(helper, "scale", [gone - 1, gone], [[1] * 3, [0] * 3], CONSTANT)
        constrain(obj, "COPY_SCALE", helper, use_offset=True)


def _drive_animated_switch(body: Object, helper: Object, switches: dict[int, bool]) -> None:
    """Make a rigid body Animated from its impact on. `switches` has its own setting, by frame."""
    # Our driver overrides whatever sets Animated, so the helper replays that.
    helper["animated"] = 0.0
    write_keys(helper, '["animated"]', list(switches), list(switches.values()), CONSTANT)
    artists_driver = _find_artists_driver(body)
    is_muted_by_us = bool(artists_driver and not artists_driver.mute)
    update_metadata(helper, kinematic=body.rigid_body.kinematic, muted=is_muted_by_us)
    if artists_driver:
        artists_driver.mute = True
    inputs = _make_impact_input(helper) | make_custom_property_inputs(helper, "animated")
    # With a closing dot it names the same property, and can stand beside the artist's driver.
    drive(body, f"{_KINEMATIC}.", -1, "frame>=impact or animated", inputs)


def _switch_before_physics(body: Object, helper: Object) -> None:
    """Have Blender evaluate a rigid body's Animated switch before it touches the physics world.

    Otherwise one thread sets the switch while another rebuilds or steps that world, and Blender
    can crash. What decides if a modifier is enabled comes first, so one is made to read the switch.
    """
    # On the body, the modifier would have its mesh made anew while the physics reads that.
    modifier = helper.modifiers.new("Switch First", "TRIANGULATE")
    inputs = {"animated": make_property_input(body, _KINEMATIC)}
    for setting in ("show_viewport", "show_render"):
        drive(helper, modifier.path_from_id(setting), -1, "0*animated", inputs)


def _find_artists_driver(body: Object) -> FCurve | None:
    """Return the artist's driver on Animated, if there is one."""
    for driver in get_drivers(body):
        if driver.data_path == _KINEMATIC:
            return driver
    return None


def _find_path_constraints(obj: Object) -> dict[Constraint, Object]:
    """Return the object's constraints that follow a path helper, each with that helper."""
    helpers = {}
    for constraint in obj.constraints:
        target = getattr(constraint, "target", None)
        if target and get_role(target) == Role.PATH:
            helpers[constraint] = target
    return helpers
