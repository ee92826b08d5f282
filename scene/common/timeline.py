"""Work out which frames matter, from the animation of some objects and of all that moves them."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import bpy
from bpy.types import ID, Collection, Depsgraph, FCurve, NodeTree, Object, Scene

from ...errors import ShieldCastError, n_
from .animation import (
    find_animated_blocks,
    get_constraint_holders,
    get_drivers,
    get_playing_strips,
    get_pointer_names,
)
from .arrays import read_property, stack_matrices
from .choices import MOST_FRAMES, require_frame, require_within
from .clock import has_changes_between
from .compat import get_action_curves
from .lookup import deduplicate, get_mesh, get_node_groups, rpt_, warn_about
from .metadata import OVERLAY_ROLES, Role, get_role, is_artists
from .modifiers import read_modifier_inputs

CLOCKED_MODIFIERS = {
    "WAVE",
    "MESH_CACHE",
    "MESH_SEQUENCE_CACHE",
    "CLOTH",
    "SOFT_BODY",
    "DYNAMIC_PAINT",
}
"""The types of the modifiers that change with the frame, even without keys."""

_FRAME_TOLERANCE = 1e-3
"""A key that is this near to a whole frame counts as on it."""


# Ranges of frames.


def find_frame_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """Return the frames from `start` to `end`. Either defaults to the animation of `objects`."""
    scene = bpy.context.scene
    # An imported clip leaves the scene at 1-250, so the scene's range is only the last resort.
    first, last = find_animated_range(objects) or (scene.frame_start, scene.frame_end)
    if start is not None:
        first = start
    if end is not None:
        last = end
    require_frame("frame_start", first)
    require_frame("frame_end", last)
    if last < first:
        raise ShieldCastError(
            n_("The range ends at frame {}, before its start {}: swap them"), last, first
        )
    require_within(last - first + 1, MOST_FRAMES, n_("frames"), n_("set a shorter range"))
    return range(int(first), int(last) + 1)


def find_moving_range(objects: list[Object], start: int | None, end: int | None) -> range:
    """Return `find_frame_range`, out to the scene's ends if the objects move beyond their keys."""
    scene = bpy.context.scene
    frames = find_frame_range(objects, start, end)
    first = frames[0]
    last = frames[-1]
    artists_objects = [obj for obj in gather_dependencies(objects) if is_artists(obj)]
    read_poses = partial(_read_poses, artists_objects)
    if start is None and has_changes_between(scene.frame_start, first, read_poses):
        first = scene.frame_start
    if end is None and has_changes_between(last, scene.frame_end, read_poses):
        last = scene.frame_end
    return find_frame_range((), first, last)


def _read_poses(objects: list[Object], depsgraph: Depsgraph) -> bytes:
    """Return the objects' evaluated matrices, bones and vertices, as bytes to compare."""
    arrays = []
    for obj in objects:
        posed = obj.evaluated_get(depsgraph)
        arrays.append(stack_matrices([posed.matrix_world]))
        if posed.pose:
            arrays.append(read_property(posed.pose.bones, "matrix", 16))
        elif posed.type == "MESH":
            arrays.append(read_property(get_mesh(posed).vertices, "co", 3))
    return b"".join(array.tobytes() for array in arrays)


def find_shared_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """Return `find_frame_range`, but by default only the animation within the scene's range."""
    scene_frames = find_frame_range((), None, None)
    scene_first = scene_frames[0]
    scene_last = scene_frames[-1]
    clip_first, clip_last = find_animated_range(objects) or (scene_first, scene_last)
    shared_frames = range(max(scene_first, clip_first), min(scene_last, clip_last) + 1)
    if not shared_frames:
        shared_frames = scene_frames
    if start is None:
        start = shared_frames[0]
    if end is None:
        # A start that is given beyond the scene asks for the rest of the clip.
        end = shared_frames[-1] if start <= shared_frames[-1] else clip_last
    return find_frame_range((), start, end)


def find_spanning_frames(times: Iterable[float]) -> range:
    """Return the whole frames that cover the earliest of these times to the latest."""
    sorted_times = sorted(times)
    return find_frame_range((), math.floor(sorted_times[0]), math.ceil(sorted_times[-1]))


def to_timeline_frame(frame: float) -> float:
    """Return the frame of the timeline that shows the keys on `frame`, under Time Stretching."""
    render = bpy.context.scene.render
    return frame * render.frame_map_new / render.frame_map_old


def find_animated_range(objects: Iterable[Object]) -> tuple[int, int] | None:
    """Return the first and last frame on which a known cause moves the objects, or None."""
    scene = bpy.context.scene
    scene_ends = [scene.frame_start, scene.frame_end]
    ends = []
    for obj in gather_dependencies(objects):
        if moves_without_keys(obj):
            ends += scene_ends
        for block in gather_animated_blocks(obj):
            ends += _list_key_range_ends(block)
            if _moves_beyond_keys(block):
                ends += scene_ends
    if not ends or min(ends) == max(ends):
        return None
    return math.floor(min(ends) + _FRAME_TOLERANCE), math.ceil(max(ends) - _FRAME_TOLERANCE)


def _list_key_range_ends(block: Any) -> list[float]:
    """Return the first and last frames of a data-block's action and of its playing NLA strips."""
    ends = []
    for strip in get_playing_strips(block):
        # A guard does not lengthen the animation, and neither does its bake.
        if not get_role(strip.action):
            ends += [strip.frame_start, strip.frame_end]
    animation = block.animation_data
    # In tweak mode, the action is that of a strip, and plays where the strip does.
    if animation.action and not animation.use_tweak_mode:
        ends += animation.action.frame_range[:]
    return ends


# What moves an object.


def gather_animated_blocks(obj: Object) -> list[ID]:
    """Return those of the object, its data, its shape keys and its node groups with animation."""
    blocks = [obj, obj.data, getattr(obj.data, "shape_keys", None), *get_node_groups(obj)]
    return [block for block in blocks if getattr(block, "animation_data", None)]


def gather_dependencies(objects: Iterable[Object]) -> list[Object]:
    """Return the objects, with their parents, what they instance, and all that they read."""
    dependencies = deduplicate(objects)
    seen = set(dependencies)
    # The list grows as it is walked, so what those read is followed too.
    for obj in dependencies:
        new_objects = _find_objects_read_by(obj) - seen
        dependencies += new_objects
        seen |= new_objects
    return dependencies


def _find_objects_read_by(obj: Object) -> set[Object]:
    """Return the objects that this one reads directly, but for those that a solve lays over it."""
    references = _list_references(obj)
    members = []
    for reference in references:
        if isinstance(reference, Collection):
            members += reference.all_objects
    return {
        reference
        for reference in references + members
        if isinstance(reference, Object) and get_role(reference) not in OVERLAY_ROLES
    }


def _list_references(obj: Object) -> list[Any]:
    """Return all that the object and its constraints, modifiers and drivers point at.

    The list also holds None, and values that are neither objects nor collections.
    """
    constraints = []
    for holder in get_constraint_holders(obj):
        constraints += holder.constraints[:]
    constraint_targets = []
    for constraint in constraints:
        constraint_targets += getattr(constraint, "targets", ())

    references = [obj.parent, obj.instance_collection]
    for holder in [*constraints, *constraint_targets, *obj.modifiers]:
        references += [getattr(holder, name) for name in get_pointer_names(holder)]
        group = getattr(holder, "node_group", None)
        if group and is_artists(group):
            references += read_modifier_inputs(holder).values()
            references += _list_socket_references(group)
    for block in gather_animated_blocks(obj):
        for curve in get_drivers(block):
            for variable in curve.driver.variables:
                references += [target.id for target in variable.targets]
    return references


def _list_socket_references(tree: Any) -> list[Any]:
    """Return the values of the tree's object and collection sockets."""
    references = []
    for node in tree.nodes:
        for socket in node.inputs:
            if socket.type in {"OBJECT", "COLLECTION"}:
                references.append(socket.default_value)
    return references


def _moves_beyond_keys(block: ID) -> bool:
    """Return whether a data-block's curves or drivers go on changing it after its last key."""
    for curve in get_action_curves(block):
        if not curve.mute and (curve.modifiers or curve.extrapolation != "CONSTANT"):
            return True
    return any(_may_read_frame(curve) for curve in get_drivers(block) if not is_path_switch(curve))


def _may_read_frame(curve: FCurve) -> bool:
    """Return whether this driver reads the scene or the context, or names the frame."""
    for variable in curve.driver.variables:
        if variable.type == "CONTEXT_PROP" or isinstance(variable.targets[0].id, Scene):
            return True
    return bool(re.search(r"\bframe\b", curve.driver.expression))


def may_have_unkeyed_values(obj: Object) -> bool:
    """Return whether the artist may have changed an animated value of the object, with no key.

    What NLA strips give is not worked out, so with any of those the answer is yes.
    """
    frame = bpy.context.scene.frame_current_final
    for block in gather_animated_blocks(obj):
        if get_playing_strips(block):
            return True
        for curve in get_action_curves(block):
            # A curve may name a bone or a property that is gone.
            with suppress(ValueError, IndexError):
                value: Any = block.path_resolve(curve.data_path)
                if hasattr(value, "__len__") and not isinstance(value, str):
                    value = value[curve.array_index]
                if curve.mute or not isinstance(value, float):
                    continue
                if not math.isclose(value, curve.evaluate(frame), abs_tol=1e-5):
                    return True
    return False


def is_path_switch(curve: FCurve) -> bool:
    """Return whether this driver hands a shot over to its new path at the impact.

    Such a driver names that path in a variable.
    """
    variables = curve.driver.variables
    return any(get_role(variable.targets[0].id) == Role.PATH for variable in variables)


def is_simulated(obj: Object) -> bool:
    """Return whether the object is an active rigid body."""
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def moves_without_keys(obj: Object) -> bool:
    """Return whether a simulation, particles, a modifier or the artist's nodes move the object."""
    if is_simulated(obj):
        return True
    if any(system.settings.type == "EMITTER" for system in obj.particle_systems):
        return True
    if any(modifier.type in CLOCKED_MODIFIERS for modifier in obj.modifiers):
        return True
    return any(_reads_time(tree) for tree in get_node_groups(obj) if not get_role(tree))


def _reads_time(tree: NodeTree) -> bool:
    """Return whether the tree, or a group in it, has a Scene Time node or a simulation zone."""
    if any(node.type in {"INPUT_SCENE_TIME", "SIMULATION_OUTPUT"} for node in tree.nodes):
        return True
    groups = {getattr(node, "node_tree", None) for node in tree.nodes}
    return any(_reads_time(group) for group in groups if group)


def warn_about_blocked_drivers() -> list[str]:
    """Return a warning if Blender would not run some Python drivers, so their motion is missing."""
    owners = set()
    if bpy.app.autoexec_fail:
        for block in find_animated_blocks():
            for curve in get_drivers(block):
                if not curve.driver.is_simple_expression and not curve.driver.is_valid:
                    owners.add(block)
    text = rpt_("The Python drivers of {} did not run: allow scripts in this file")
    return warn_about(text, sorted(owners, key=lambda block: block.name))
