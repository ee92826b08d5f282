"""The timeline: which frames matter, and walking them as jobs that leave it as it was."""

import math
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import bpy
from bpy.types import ID, Collection, Depsgraph, FCurve, NodeTree, Object, Scene

from ...errors import ShieldCastError, n_
from .animation import (
    UnkeyedValues,
    animated_blocks,
    constraint_holders,
    drivers_of,
    pointer_names,
    strips_of,
)
from .arrays import as_array, read_property
from .choices import MOST_FRAMES, require_frame, require_within
from .compat import action_curves
from .data import set_if_changed, set_until
from .lookup import deduplicate, mesh_of, node_groups_of, rpt_, translate_error, warn_about
from .metadata import OVERLAY_ROLES, Role, is_artists, role_of
from .nodes import inputs_of

CLOCKED_MODIFIERS = {
    "WAVE",
    "MESH_CACHE",
    "MESH_SEQUENCE_CACHE",
    "CLOTH",
    "SOFT_BODY",
    "DYNAMIC_PAINT",
}


# Which frames matter.


def frame_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """The frames from `start` to `end`. Either defaults to the animation of `objects`."""
    scene = bpy.context.scene
    # An imported clip leaves the scene at 1-250, so the scene's range is only the last resort.
    first, last = animated_range(objects) or (scene.frame_start, scene.frame_end)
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


def moving_range(objects: list[Object], start: int | None, end: int | None) -> range:
    """`frame_range`, out to the scene's ends where they are seen to move beyond their keys."""
    scene = bpy.context.scene
    frames = frame_range(objects, start, end)
    pose = partial(_pose_of, list(filter(is_artists, gather_dependencies(objects))))
    earlier = start is None and changes_between(scene.frame_start, frames[0], pose)
    later = end is None and changes_between(frames[-1], scene.frame_end, pose)
    return frame_range(
        (), scene.frame_start if earlier else frames[0], scene.frame_end if later else frames[-1]
    )


def _pose_of(objects: list[Object], depsgraph: Depsgraph) -> bytes:
    parts = []
    for obj in (obj.evaluated_get(depsgraph) for obj in objects):
        parts.append(as_array([obj.matrix_world]))
        if obj.pose:
            parts.append(read_property(obj.pose.bones, "matrix", 16))
        elif obj.type == "MESH":
            parts.append(read_property(mesh_of(obj).vertices, "co", 3))
    return b"".join(part.tobytes() for part in parts)


def animated_range(objects: Iterable[Object]) -> tuple[int, int] | None:
    """The first and the last frame on which a known cause moves them; None if there is none."""
    scene = bpy.context.scene
    ends = []
    for obj in gather_dependencies(objects):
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


def gather_dependencies(objects: Iterable[Object]) -> list[Object]:
    """The objects, with their parents, what they instance, and all that they read."""
    found = deduplicate(objects)
    seen = set(found)
    for obj in found:
        leaders = _read_by(obj)
        leaders += [o for each in leaders if isinstance(each, Collection) for o in each.all_objects]
        new = {
            o for o in leaders if isinstance(o, Object) and role_of(o) not in OVERLAY_ROLES
        } - seen
        found += new
        seen |= new
    return found


def _read_by(obj: Object) -> list[Any]:
    constraints = [each for holder in constraint_holders(obj) for each in holder.constraints]
    ends = [end for each in constraints for end in getattr(each, "targets", ())]
    values = [obj.parent, obj.instance_collection]
    for holder in [*constraints, *ends, *obj.modifiers]:
        values += [getattr(holder, name) for name in pointer_names(holder)]
        if (group := getattr(holder, "node_group", None)) and is_artists(group):
            values += inputs_of(holder).values()
            values += [
                s.default_value
                for node in group.nodes
                for s in node.inputs
                if s.type in {"OBJECT", "COLLECTION"}
            ]
    for curve in (curve for block in animatable_parts(obj) for curve in drivers_of(block)):
        values += [end.id for variable in curve.driver.variables for end in variable.targets]
    return values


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
    drivers = [curve.driver for curve in drivers_of(block) if not is_our_switch(curve)]
    variables = [variable for driver in drivers for variable in driver.variables]
    if any(v.type == "CONTEXT_PROP" or isinstance(v.targets[0].id, Scene) for v in variables):
        return True
    return any(re.search(r"\bframe\b", driver.expression) for driver in drivers)


def is_our_switch(curve: FCurve) -> bool:
    """A driver that hands a shot over to its new path at the impact. It names that path."""
    variables = curve.driver.variables
    return any(role_of(variable.targets[0].id) == Role.PATH for variable in variables)


def is_simulated(obj: Object) -> bool:
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def _runs_by_itself(obj: Object) -> bool:
    if is_simulated(obj):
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


# Simulations.


class Simulation(NamedTuple):
    owner: ID
    first: int
    last: int


def unbaked_simulations() -> list[Simulation]:
    scene = bpy.context.scene
    found = [simulation for obj in scene.objects for simulation in _simulations_of(obj)]
    world = scene.rigidbody_world
    if world and world.enabled and not world.point_cache.is_baked:
        found.append(Simulation(scene, world.point_cache.frame_start, world.point_cache.frame_end))
    return found


def _simulations_of(obj: Object) -> Iterator[Simulation]:
    """Those of its modifiers that are not baked."""
    scene = bpy.context.scene
    for modifier in (modifier for modifier in obj.modifiers if modifier.show_viewport):
        for cache in _point_caches(modifier):
            if not cache.is_baked:
                yield Simulation(obj, cache.frame_start, cache.frame_end)
        if isinstance(modifier, bpy.types.ParticleSystemModifier):
            system = modifier.particle_system
            if system.settings.type == "EMITTER" and not system.point_cache.is_baked:
                first = min(scene.frame_start, math.floor(system.settings.frame_start))
                last = math.ceil(system.settings.frame_end + system.settings.lifetime) + 1
                yield Simulation(obj, first, last)
        for zone in simulation_zones(modifier):
            if zone.use_custom_simulation_frame_range:
                yield Simulation(obj, zone.frame_start, zone.frame_end)
            elif scene.use_custom_simulation_range:
                yield Simulation(obj, scene.simulation_frame_start, scene.simulation_frame_end)
            else:
                yield Simulation(obj, scene.frame_start, scene.frame_end)


def simulation_zones(modifier: Any) -> list[Any]:
    bakes = modifier.bakes if modifier.type == "NODES" else ()
    return [bake for bake in bakes if bake.node and bake.node.type == "SIMULATION_OUTPUT"]


def _point_caches(modifier: Any) -> list[bpy.types.PointCache]:
    if modifier.type in {"CLOTH", "SOFT_BODY"}:
        return [modifier.point_cache]
    if modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
        return [surface.point_cache for surface in modifier.canvas_settings.canvas_surfaces]
    if modifier.type == "PARTICLE_SYSTEM" and modifier.particle_system.use_hair_dynamics:
        return [modifier.particle_system.point_cache]
    return []


def _forget(simulation: Simulation) -> None:
    """Empty its cache. A jump of the playhead leaves wrong frames there, which nothing marks."""
    if isinstance(simulation.owner, Scene):
        cache = simulation.owner.rigidbody_world.point_cache
        cache.frame_step = cache.frame_step
    else:
        simulation.owner.update_tag()


# Walking the frames.

T = TypeVar("T")
Job = Generator[float, None, T]
"""Yields its progress from 0 to 1 and returns its result. Closing it early changes nothing."""


def run_job(job: Job[T], on_progress: Callable[[float], Any] = bool) -> T:
    try:
        while True:
            on_progress(next(job))
    except StopIteration as done:
        return done.value
    finally:
        job.close()


def scale_progress(job: Job[T], start: float, end: float) -> Job[T]:
    """The job, with its progress running from `start` to `end`."""
    with closing(job):
        try:
            while True:
                yield start + (end - start) * next(job)
        except StopIteration as done:
            return done.value


class Clock:
    """Goes to any time and shows what playback from the start would. Use it in `with`.

    Afterwards the frame is back, with the changes that were not keyed, and simulations hold what
    playback would have left. Time Stretching is off meanwhile, so frames are those of the keys.
    """

    def __init__(self, last: float) -> None:
        scene = bpy.context.scene
        self._scene = scene
        self._now = scene.frame_current + scene.frame_subframe
        self._simulations = unbaked_simulations()
        self._simulated_until = -math.inf
        # They must get as far as the playhead too, or going back to it would be a jump.
        self.run_up(math.ceil(max(last, scene.frame_current_final)) + 1)
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        scene = self._scene
        undo = self._undo
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        # Markers switch cameras.
        undo.callback(set_if_changed, scene, "camera", scene.camera)
        for simulation in self._simulations:
            if getattr(simulation.owner, "use_simulation_cache", True) is False:
                set_until(undo, simulation.owner, "use_simulation_cache", True)
            _forget(simulation)
        undo.callback(self._jump, self._now)
        undo.callback(set_if_changed, scene.render, "frame_map_new", scene.render.frame_map_new)
        undo.callback(self._simulate_to, scene.frame_current_final)
        set_if_changed(scene.render, "frame_map_new", scene.render.frame_map_old)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def go_to(self, time: float) -> Depsgraph:
        if self._simulate_to(time) != time:
            self._jump(time)
        return bpy.context.evaluated_depsgraph_get()

    def run_up(self, before: float) -> list[int]:
        """The frames to simulate before that time. Going to each in turn lets a job be watched."""
        frames = set[int]()
        for simulation in self._simulations:
            first = max(simulation.first, self._simulated_until + 1)
            span = range(int(first), min(simulation.last + 1, math.ceil(before)))
            way_out = n_("bake the simulations, or start them later")
            require_within(len(span), MOST_FRAMES, n_("frames of simulation"), way_out)
            frames.update(span)
        return sorted(frames)

    def _simulate_to(self, time: float) -> int | None:
        """Returns the last frame that it stepped to."""
        frame = None
        for frame in self.run_up(math.ceil(time) + 1):
            self._simulated_until = frame
            self._jump(frame)
        return frame

    def _jump(self, time: float) -> None:
        set_time(self._scene, time)


def set_time(scene: Scene, time: float) -> None:
    """Have Blender evaluate a scene at any time. No other code changes the frame to sample it."""
    scene.frame_set(math.floor(time), subframe=time % 1)


def refresh_frame() -> None:
    """Evaluate the current frame again, as a change of frame would, with the same camera."""
    scene = bpy.context.scene
    camera = scene.camera
    set_time(scene, scene.frame_current + scene.frame_subframe)
    set_if_changed(scene, "camera", camera)


def walk_frames(frames: Sequence[float], visit: Callable[[float, Depsgraph], Any]) -> Job[None]:
    """Calls `visit` on each frame, in rising order, with a `Clock`."""
    with Clock(frames[-1]) as clock:
        run_up = clock.run_up(frames[0])
        for done, frame in enumerate([*run_up, *frames]):
            depsgraph = clock.go_to(frame)
            if done >= len(run_up):
                visit(frame, depsgraph)
            yield (done + 1) / (len(run_up) + len(frames))


def changes_between(first: int, last: int, look: Callable[[Depsgraph], bytes]) -> bool:
    """Whether `look` gives different answers on a few frames. Uneven gaps fall in with no cycle."""
    seen = set()
    if first < last:
        frames = sorted({round(first + (last - first) * (step / 7) ** 2) for step in range(8)})
        run_job(walk_frames(frames, lambda _, depsgraph: seen.add(look(depsgraph))))
    return len(seen) > 1


def seen_at(frame: float) -> float:
    """The frame of the timeline that shows keys which stand on `frame`, under Time Stretching."""
    render = bpy.context.scene.render
    return frame * render.frame_map_new / render.frame_map_old


def blocked_drivers() -> list[str]:
    """A warning if Blender would not run some Python drivers, so that their motion is missing."""
    owners = {
        block
        for block in (animated_blocks() if bpy.app.autoexec_fail else ())
        for curve in drivers_of(block)
        if not (curve.driver.is_simple_expression or curve.driver.is_valid)
    }
    text = rpt_("The Python drivers of {} did not run: allow scripts in this file")
    return warn_about(text, sorted(owners, key=lambda block: block.name))


_OUR_PACKAGE = __name__.removesuffix("scene.common.timeline")


def has_foreign_handlers(*events: list[Any]) -> bool:
    """Return whether a script or another add-on runs on one of these lists of handlers."""
    modules = [str(getattr(handler, "__module__", "")) for event in events for handler in event]
    return not all(module.startswith(_OUR_PACKAGE) for module in modules)


class Updates:
    """Notes which objects Blender evaluates anew, after an edit or a change of frame."""

    def __init__(self, undo: ExitStack) -> None:
        """`undo` ends it."""
        self._reshaped: set[Object] = set()
        self._moved: set[Object] = set()
        handlers = bpy.app.handlers
        for event, handler in (
            (handlers.frame_change_post, self._note_frame),
            (handlers.depsgraph_update_post, self._note),
        ):
            event.append(handler)
            undo.callback(_remove_handler, event, handler)

    def take(self) -> tuple[set[Object], set[Object]]:
        """Return the objects that were reshaped, and those that were moved, since the last call."""
        updated = self._reshaped, self._moved
        self._reshaped = set()
        self._moved = set()
        return updated

    def _note_frame(self, scene: Scene, depsgraph: Depsgraph | None = None) -> None:
        self._note(scene, depsgraph)
        # Blender would evaluate what another handler has changed, and tell no one of it.
        if depsgraph and has_foreign_handlers(bpy.app.handlers.frame_change_post):
            depsgraph.update()

    def _note(self, _: Scene, depsgraph: Depsgraph | None = None) -> None:
        for update in depsgraph.updates if depsgraph else ():
            obj = update.id.original
            if isinstance(obj, Object):
                (self._reshaped if update.is_updated_geometry else self._moved).add(obj)


def _remove_handler(event: list[Any], handler: Any) -> None:
    # Opening a file has emptied the list already.
    if handler in event:
        event.remove(handler)


def shared_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """As `frame_range`, but by default only the part of their animation that the scene shows."""
    scene = frame_range((), None, None)
    clip = animated_range(objects) or (scene[0], scene[-1])
    shared = range(max(scene[0], clip[0]), min(scene[-1], clip[1]) + 1) or scene
    first = shared[0] if start is None else start
    # A start that is given beyond the scene asks for the rest of the clip.
    last = shared[-1] if first <= shared[-1] else clip[1]
    return frame_range((), first, last if end is None else end)


def frames_spanning(times: Iterable[float]) -> range:
    """The whole frames from the first of these times to the last."""
    in_order = sorted(times)
    return frame_range((), math.floor(in_order[0]), math.ceil(in_order[-1]))


def for_each(
    objects: list[Object], step: Callable[[Object], Any]
) -> Job[tuple[list[Any], list[str]]]:
    """What each step or job gave, and a warning for each refusal. It refuses only if all do."""
    done = []
    errors = []
    for place, obj in enumerate(objects):
        try:
            if isinstance(result := step(obj), Generator):
                result = yield from scale_progress(
                    result, place / len(objects), (place + 1) / len(objects)
                )
            done.append(result)
        except ShieldCastError as error:
            errors.append(error)
    if not done:
        raise errors[0] if errors else ShieldCastError(n_("Nothing is selected: click a character"))
    return done, list(map(translate_error, errors))
