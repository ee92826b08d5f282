"""Over which frames some objects move."""

import math
import re
from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import ID, FCurve, NodeTree, Object

from ...errors import ShieldCastError, n_
from ..blender.compat import action_curves
from ..blender.drivers import drivers_of
from ..blender.keys import strips_of
from ..blender.lookup import node_groups_of
from ..model.limits import MOST_FRAMES, require_frame, require_within
from ..model.stamps import LAID_OVER, STAMP, Role, role_of

CLOCKED_MODIFIERS = {
    "WAVE",
    "MESH_CACHE",
    "MESH_SEQUENCE_CACHE",
    "CLOTH",
    "SOFT_BODY",
    "DYNAMIC_PAINT",
}


def frame_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """The frames from `start` to `end`. Either defaults to the animation of `objects`."""
    scene = bpy.context.scene
    # An imported clip leaves the scene at 1-250, so the scene's range is only the last resort.
    first, last = animated_range(objects) or (scene.frame_start, scene.frame_end)
    return _checked(first if start is None else start, last if end is None else end)


def _checked(start: int, end: int) -> range:
    require_frame("frame_start", start)
    require_frame("frame_end", end)
    if end < start:
        raise ShieldCastError(
            n_("The range ends at frame {}, before its start {}: swap them"), end, start
        )
    require_within(end - start + 1, MOST_FRAMES, n_("frames"), n_("set a shorter range"))
    return range(int(start), int(end) + 1)


def animated_range(objects: Iterable[Object]) -> tuple[int, int] | None:
    """The first and the last frame on which anything moves them; None if nothing does."""
    scene, ends = bpy.context.scene, []
    for obj in with_all_that_moves(objects):
        if role_of(obj) == Role.VOLLEY:
            ends += obj[STAMP].get("flying", ())
        if _runs_by_itself(obj):
            ends += [scene.frame_start, scene.frame_end]
        for block in animatable_parts(obj):
            ends += _ends_of_keys(block)
            if _is_endless(block):
                ends += [scene.frame_start, scene.frame_end]
    if not ends or min(ends) == max(ends):
        return None
    return math.floor(min(ends) + 1e-3), math.ceil(max(ends) - 1e-3)


def animatable_parts(obj: Object) -> list[ID]:
    parts = [obj, obj.data, getattr(obj.data, "shape_keys", None), *node_groups_of(obj)]
    return [part for part in parts if getattr(part, "animation_data", None)]


def with_all_that_moves(objects: Iterable[Object]) -> list[Object]:
    """The objects, with their parents and all that their constraints and drivers read."""
    found = list(dict.fromkeys(objects))
    seen = set(found)
    for obj in found:
        constraints = [*obj.constraints]
        for bone in obj.pose.bones if obj.pose else ():
            constraints += bone.constraints
        leaders = [obj.parent, *(getattr(modifier, "object", None) for modifier in obj.modifiers)]
        leaders += [getattr(constraint, "target", None) for constraint in constraints]
        for curve in drivers_of(obj):
            leaders += [end.id for variable in curve.driver.variables for end in variable.targets]
        new = {o for o in leaders if isinstance(o, Object) and role_of(o) not in LAID_OVER} - seen
        found += new
        seen |= new
    return found


def _ends_of_keys(block: Any) -> list[float]:
    animation = block.animation_data
    ends = [end for strip in strips_of(block) for end in (strip.frame_start, strip.frame_end)]
    # In tweak mode, the action is that of a strip, and plays where the strip does.
    if animation.action and not animation.use_tweak_mode:
        ends += animation.action.frame_range[:]
    return ends


def _is_endless(block: ID) -> bool:
    """Whether its motion goes on beyond its keys."""
    curves = [curve for curve in action_curves(block) if not curve.mute]
    if any(curve.modifiers or curve.extrapolation != "CONSTANT" for curve in curves):
        return True
    expressions = [c.driver.expression for c in drivers_of(block) if not is_our_switch(c)]
    return any(re.search(r"\bframe\b", expression) for expression in expressions)


def is_our_switch(curve: FCurve) -> bool:
    """A driver that hands a shot over to its new path at the impact. It names that path."""
    variables = curve.driver.variables
    return any(role_of(variable.targets[0].id) == Role.PATH for variable in variables)


def _runs_by_itself(obj: Object) -> bool:
    if obj.rigid_body and obj.rigid_body.type == "ACTIVE":
        return True
    if any(system.settings.type == "EMITTER" for system in obj.particle_systems):
        return True
    if any(modifier.type in CLOCKED_MODIFIERS for modifier in obj.modifiers):
        return True
    return any(_reads_the_time(tree) for tree in node_groups_of(obj) if not role_of(tree))


def _reads_the_time(tree: NodeTree) -> bool:
    if any(node.type in {"INPUT_SCENE_TIME", "SIMULATION_OUTPUT"} for node in tree.nodes):
        return True
    groups = {getattr(node, "node_tree", None) for node in tree.nodes}
    return any(_reads_the_time(group) for group in groups if group)
