"""The timeline: which frames matter, and walking them as jobs that leave it as it was."""

import math
import re
from collections.abc import Iterable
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
from .clock import changes_between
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


# Which frames matter.


def find_frame_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """The frames from `start` to `end`. Either defaults to the animation of `objects`."""
    scene = bpy.context.scene
    # An imported clip leaves the scene at 1-250, so the scene's range is only the last resort.
    first, last = find_animated_range(objects) or (scene.frame_start, scene.frame_end)
    first = first if start is None else start
    last = last if end is None else end
    require_frame("frame_start", first)
    require_frame("frame_end", last)
    if last < first:
        raise ShieldCastError(
            n_("The range ends at frame {}, before its start {}: swap them"), last, first
        )
    require_within(last - first + 1, MOST_FRAMES, n_("frames"), n_("set a shorter range"))
    return range(int(first), int(last) + 1)


def find_moving_range(objects: list[Object], start: int | None, end: int | None) -> range:
    """`find_frame_range`, out to the scene's ends where they are seen to move beyond their keys."""
    scene = bpy.context.scene
    frames = find_frame_range(objects, start, end)
    pose = partial(_pose_of, list(filter(is_artists, gather_dependencies(objects))))
    earlier = start is None and changes_between(scene.frame_start, frames[0], pose)
    later = end is None and changes_between(frames[-1], scene.frame_end, pose)
    return find_frame_range(
        (), scene.frame_start if earlier else frames[0], scene.frame_end if later else frames[-1]
    )


def _pose_of(objects: list[Object], depsgraph: Depsgraph) -> bytes:
    parts = []
    for obj in (obj.evaluated_get(depsgraph) for obj in objects):
        parts.append(stack_matrices([obj.matrix_world]))
        if obj.pose:
            parts.append(read_property(obj.pose.bones, "matrix", 16))
        elif obj.type == "MESH":
            parts.append(read_property(get_mesh(obj).vertices, "co", 3))
    return b"".join(part.tobytes() for part in parts)


def find_animated_range(objects: Iterable[Object]) -> tuple[int, int] | None:
    """The first and the last frame on which a known cause moves them; None if there is none."""
    scene = bpy.context.scene
    ends = []
    for obj in gather_dependencies(objects):
        if _runs_by_itself(obj):
            ends += [scene.frame_start, scene.frame_end]
        for block in gather_animated_blocks(obj):
            ends += _ends_of_keys(block)
            if _is_endless(block):
                ends += [scene.frame_start, scene.frame_end]
    if not ends or min(ends) == max(ends):
        return None
    return math.floor(min(ends) + 1e-3), math.ceil(max(ends) - 1e-3)


def gather_animated_blocks(obj: Object) -> list[ID]:
    parts = [obj, obj.data, getattr(obj.data, "shape_keys", None), *get_node_groups(obj)]
    return [part for part in parts if getattr(part, "animation_data", None)]


def gather_dependencies(objects: Iterable[Object]) -> list[Object]:
    """The objects, with their parents, what they instance, and all that they read."""
    found = deduplicate(objects)
    seen = set(found)
    for obj in found:
        leaders = _read_by(obj)
        leaders += [o for each in leaders if isinstance(each, Collection) for o in each.all_objects]
        new = {
            o for o in leaders if isinstance(o, Object) and get_role(o) not in OVERLAY_ROLES
        } - seen
        found += new
        seen |= new
    return found


def _read_by(obj: Object) -> list[Any]:
    constraints = [each for holder in get_constraint_holders(obj) for each in holder.constraints]
    ends = [end for each in constraints for end in getattr(each, "targets", ())]
    values = [obj.parent, obj.instance_collection]
    for holder in [*constraints, *ends, *obj.modifiers]:
        values += [getattr(holder, name) for name in get_pointer_names(holder)]
        if (group := getattr(holder, "node_group", None)) and is_artists(group):
            values += read_modifier_inputs(holder).values()
            values += [
                s.default_value
                for node in group.nodes
                for s in node.inputs
                if s.type in {"OBJECT", "COLLECTION"}
            ]
    for curve in (curve for block in gather_animated_blocks(obj) for curve in get_drivers(block)):
        values += [end.id for variable in curve.driver.variables for end in variable.targets]
    return values


def _ends_of_keys(block: Any) -> list[float]:
    animation = block.animation_data
    ends = [
        end for strip in get_playing_strips(block) for end in (strip.frame_start, strip.frame_end)
    ]
    # In tweak mode, the action is that of a strip, and plays where the strip does.
    if animation.action and not animation.use_tweak_mode:
        ends += animation.action.frame_range[:]
    return ends


def _is_endless(block: ID) -> bool:
    """Whether its motion goes on beyond its keys."""
    curves = [curve for curve in get_action_curves(block) if not curve.mute]
    if any(curve.modifiers or curve.extrapolation != "CONSTANT" for curve in curves):
        return True
    drivers = [curve.driver for curve in get_drivers(block) if not is_our_switch(curve)]
    variables = [variable for driver in drivers for variable in driver.variables]
    if any(v.type == "CONTEXT_PROP" or isinstance(v.targets[0].id, Scene) for v in variables):
        return True
    return any(re.search(r"\bframe\b", driver.expression) for driver in drivers)


def is_our_switch(curve: FCurve) -> bool:
    """A driver that hands a shot over to its new path at the impact. It names that path."""
    variables = curve.driver.variables
    return any(get_role(variable.targets[0].id) == Role.PATH for variable in variables)


def is_simulated(obj: Object) -> bool:
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def _runs_by_itself(obj: Object) -> bool:
    if is_simulated(obj):
        return True
    if any(system.settings.type == "EMITTER" for system in obj.particle_systems):
        return True
    if any(modifier.type in CLOCKED_MODIFIERS for modifier in obj.modifiers):
        return True
    return any(_reads_the_time(tree) for tree in get_node_groups(obj) if not get_role(tree))


def _reads_the_time(tree: NodeTree) -> bool:
    if any(node.type in {"INPUT_SCENE_TIME", "SIMULATION_OUTPUT"} for node in tree.nodes):
        return True
    groups = {getattr(node, "node_tree", None) for node in tree.nodes}
    return any(_reads_the_time(group) for group in groups if group)


# Simulations.


# Walking the frames.


def to_timeline_frame(frame: float) -> float:
    """The frame of the timeline that shows keys which stand on `frame`, under Time Stretching."""
    render = bpy.context.scene.render
    return frame * render.frame_map_new / render.frame_map_old


def warn_about_blocked_drivers() -> list[str]:
    """A warning if Blender would not run some Python drivers, so that their motion is missing."""
    owners = {
        block
        for block in (find_animated_blocks() if bpy.app.autoexec_fail else ())
        for curve in get_drivers(block)
        if not (curve.driver.is_simple_expression or curve.driver.is_valid)
    }
    text = rpt_("The Python drivers of {} did not run: allow scripts in this file")
    return warn_about(text, sorted(owners, key=lambda block: block.name))


def find_shared_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """As `find_frame_range`, but by default only as much of their animation as the scene shows."""
    scene = find_frame_range((), None, None)
    clip = find_animated_range(objects) or (scene[0], scene[-1])
    shared = range(max(scene[0], clip[0]), min(scene[-1], clip[1]) + 1) or scene
    first = shared[0] if start is None else start
    # A start that is given beyond the scene asks for the rest of the clip.
    last = shared[-1] if first <= shared[-1] else clip[1]
    return find_frame_range((), first, last if end is None else end)


def frames_spanning(times: Iterable[float]) -> range:
    """The whole frames from the first of these times to the last."""
    in_order = sorted(times)
    return find_frame_range((), math.floor(in_order[0]), math.ceil(in_order[-1]))
