"""Posing some objects at any time, without evaluating the rest of the scene.

The objects are linked into a scratch scene, whose depsgraph then holds only them and what they
depend on. Whatever would move differently there, such as a simulation, is posed in the real scene.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, Material, NodeTree, Object, Scene, ShaderNodeTree

from ....solvers.checks import Array
from ...common.animation import (
    UnkeyedValues,
    find_all_constraints_to,
    get_drivers,
    get_playing_curves,
)
from ...common.arrays import read_property
from ...common.clock import Clock, refresh_frame, set_time
from ...common.guard_constraints import gather_guard_helpers
from ...common.metadata import is_artists
from ...common.updates import Updates, has_foreign_handlers
from ...common.visibility import list_keyed_hiding

RIGS = "rigs"
"""The purpose of the poser for what is cheap to pose: rigs, guns, shields, props and volumes."""

_SCENE_MODIFIERS = {"CLOTH", "DYNAMIC_PAINT", "FLUID", "PARTICLE_SYSTEM", "SOFT_BODY"}
_SCENE_NODES = {"GeometryNodeBake", "GeometryNodeInputActiveCamera", "GeometryNodeSimulationOutput"}
_RENDER_SETTINGS = ("fps", "fps_base", "use_simplify", "simplify_subdivision")


def is_moved_by_handlers() -> bool:
    """Return whether a script or another add-on may move things when the frame changes."""
    handlers = bpy.app.handlers
    return has_foreign_handlers(handlers.frame_change_pre, handlers.frame_change_post)


class Dependents(NamedTuple):
    """What Blender says can change, whatever the cause."""

    followers: dict[Object | None, set[Object]]
    """By guard or volley, the objects that move when its constraints do."""
    moving: set[Object]
    """Those, and all that move with time."""
    deforming: set[Object]
    """Those of them whose geometry changes too."""


def find_dependents(leaders: Mapping[Object, Collection[Object]]) -> Dependents:
    """Ask Blender what depends on `leaders` and what on time, without leaving the frame.

    The leaders are what each guard or volley constrains: rigs, shields and turning guns. What else
    has a guard constraint now leads under None, as that is about to be switched off.
    """
    constrained: list[Any] = find_all_constraints_to(gather_guard_helpers())
    others = {holder.id_data for holder, _ in constrained}.difference(*leaders.values())
    followers = {}
    reshaped = set()
    bpy.context.view_layer.update()
    with ExitStack() as undo:
        undo.callback(UnkeyedValues().restore)
        updates = Updates(undo)
        for holder, objects in [*leaders.items(), (None, others)]:
            for leader in objects:
                leader.update_tag()
            bpy.context.view_layer.update()
            reshaped_by_these, moved = updates.pop_updated()
            followers[holder] = reshaped_by_these | moved
            reshaped |= reshaped_by_these
        refresh_frame()
        reshaped_in_time, moved_in_time = updates.pop_updated()
    moving = reshaped_in_time.union(moved_in_time, *followers.values())
    return Dependents(followers, moving, reshaped | reshaped_in_time)


class ScenePoser:
    """Poses the real scene, as playback from the start would. Its clock starts on first use."""

    def __init__(self, undo: ExitStack) -> None:
        self._clock: Clock | None = None
        self._undo = undo.enter_context(ExitStack())
        self._time: float | None = None
        self._rotating: list[Any] = []

    def go_to(self, time: float) -> Depsgraph:
        """Return the depsgraph at `time`."""
        if time == self._time:
            return bpy.context.evaluated_depsgraph_get()
        self._time = time
        return self._start(time).go_to(time)

    def run_up_job(self, time: float) -> Iterator[None]:
        """Step the simulations up to `time`, yielding after each frame.

        Do so before going back and forth, as cloth that resumes from its cache drifts a little.
        """
        for frame in self._start(time).list_run_up_frames(time):
            self.go_to(frame)
            yield

    def read_angles(self) -> Array:
        """Return the Euler angles of all objects and bones, as they are posed now."""
        return np.concatenate([read_property(each, "rotation_euler", 3) for each in self._rotating])

    def restore_frame(self) -> None:
        """Go back to the artist's frame."""
        self._undo.close()
        self._clock = self._time = None

    def _start(self, time: float) -> Clock:
        if not self._clock:
            self._clock = self._undo.enter_context(Clock(time))
            # Blender goes on playing its old copy of an action after a script adds a modifier.
            for action in bpy.data.actions:
                action.update_tag()
            objects = bpy.context.scene.objects
            self._rotating = [objects, *[obj.pose.bones for obj in objects if obj.pose]]
        return self._clock


class ScratchPoser:
    """Poses objects in a scene of their own. It has the methods of a `ScenePoser`."""

    def __init__(self, undo: ExitStack) -> None:
        real = bpy.context.scene
        self._scene = bpy.data.scenes.new(".Shield Cast")
        undo.callback(_remove_scene, self._scene)
        for name in _RENDER_SETTINGS:
            if getattr(self._scene.render, name) != getattr(real.render, name):
                setattr(self._scene.render, name, getattr(real.render, name))
        self._linked: set[Object] = set()
        self._animated: list[Object] = []
        self._time: float | None = None

    def include(self, objects: Iterable[Object]) -> bool:
        """Add objects. Returns False if they, or what they depend on, need the real scene."""
        new = set(objects) - self._linked
        if not new:
            return True
        for obj in new:
            self._scene.collection.objects.link(obj)
        self._linked |= new
        self._time = None
        depsgraph = self.go_to(bpy.context.scene.frame_current)
        blocks = _find_evaluated_blocks(depsgraph) - {self._scene}
        objects = [block for block in blocks if isinstance(block, Object)]
        self._animated = [obj for obj in objects if _may_turn_by_angles(obj)]
        return not any(map(_needs_real_scene, blocks | new))

    def go_to(self, time: float) -> Depsgraph:
        if time != self._time:
            set_time(self._scene, time)
            self._time = time
        return self._depsgraph

    @property
    def _depsgraph(self) -> Depsgraph:
        depsgraph = self._scene.view_layers[0].depsgraph
        assert depsgraph
        return depsgraph

    def run_up_job(self, time: float) -> Iterator[None]:
        return iter(())

    def read_angles(self) -> Array:
        if not self._animated:
            return np.empty(0)
        depsgraph = self._depsgraph
        posed = [obj.evaluated_get(depsgraph) for obj in self._animated]
        of_objects = np.reshape([obj.rotation_euler[:] for obj in posed], (-1, 3))
        of_bones = [read_property(obj.pose.bones, "rotation_euler", 3) for obj in posed if obj.pose]
        return np.concatenate([of_objects, *of_bones])

    def restore_frame(self) -> None:
        self._time = None


Poser = ScenePoser | ScratchPoser


class Posers:
    """Hands out a poser for each purpose, so that posing a rig does not pose its skin."""

    def __init__(self, undo: ExitStack) -> None:
        self._undo = undo
        self.real = ScenePoser(undo)
        self.must_use_real = is_moved_by_handlers()
        self._by_purpose: dict[str, Poser] = {}

    def choose(self, purpose: str, objects: Iterable[Object]) -> Poser:
        """Return the quickest poser that is right for these objects, and the purpose's others."""
        if self.must_use_real:
            return self.real
        if purpose not in self._by_purpose:
            self._by_purpose[purpose] = ScratchPoser(self._undo)
        poser = self._by_purpose[purpose]
        if isinstance(poser, ScratchPoser) and not poser.include(objects):
            poser = self._by_purpose[purpose] = self.real
        return poser

    def restore_frame(self) -> None:
        """Give the artist's frame back. Call it before reading or changing the scene."""
        for poser in [self.real, *self._by_purpose.values()]:
            poser.restore_frame()


def _remove_scene(scene: Scene) -> None:
    # Opening a file has removed it already.
    with suppress(ReferenceError):
        bpy.data.scenes.remove(scene)


def _find_evaluated_blocks(depsgraph: Depsgraph) -> set[ID]:
    """Return the originals of all the data-blocks in a depsgraph that can affect a pose."""
    # `depsgraph.ids` leaves out what only a constraint, a modifier or a driver reads.
    data = bpy.data
    candidates = [*data.objects, *data.scenes, *data.node_groups, *data.shape_keys, *data.textures]
    blocks = {block for block in candidates if block.evaluated_get(depsgraph).is_evaluated}
    return blocks | {obj.data for obj in blocks if isinstance(obj, Object) and obj.data}


def _needs_real_scene(block: ID | None) -> bool:
    """Return whether a data-block reads its scene, or has a cache or a visibility in it."""
    if block is None or isinstance(block, Material | ShaderNodeTree):
        return False
    if isinstance(block, Scene) or _has_scene_drivers(block):
        return True
    if isinstance(block, NodeTree):
        return is_artists(block) and any(node.bl_idname in _SCENE_NODES for node in block.nodes)
    if not isinstance(block, Object):
        return False
    return bool(
        block.rigid_body
        or block.mode not in {"OBJECT", "POSE"}
        or block.type == "META"
        or block.instance_type in {"VERTS", "FACES"}
        or list_keyed_hiding(block)
        or any(modifier.type in _SCENE_MODIFIERS for modifier in block.modifiers)
        or any(
            constraint.type.endswith(("_SOLVER", "FOLLOW_TRACK"))
            for constraint in block.constraints
        )
    )


def _has_scene_drivers(block: ID) -> bool:
    if not hasattr(block, "animation_data") or not is_artists(block):
        return False
    for curve in get_drivers(block):
        driver = curve.driver
        # Python can read anything, such as bpy.context.scene.
        if driver.type == "SCRIPTED" and not driver.is_simple_expression:
            return True
        if any(variable.type == "CONTEXT_PROP" for variable in driver.variables):
            return True
    return False


def _may_turn_by_angles(obj: Object) -> bool:
    if not obj.animation_data or not is_artists(obj):
        return False
    curves = [*get_playing_curves(obj), *get_drivers(obj)]
    return any(curve.data_path.endswith("rotation_euler") for curve in curves)
