"""Builds the hidden mesh objects whose Geometry Nodes cast the rays of live results.

One helper casts many rays, and has a slot of four vertices for each (see slots.py). Its modifiers
work in two steps:

1. Hook modifiers carry the first two vertices of each slot along with the ray's source. The first
   is then the ray's start, and the second gives its direction.
2. A Geometry Nodes modifier (ray_nodes.py) casts the rays, and moves each slot to its hit.
"""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...solvers.vectors import split_into_batches, unit
from ..common.arrays import Triple, as_triple
from ..common.choices import AXES, Aim
from ..common.formats import Entries
from ..common.lookup import deduplicate, get_mesh
from ..common.metadata import pack_list
from ..common.modifiers import add_modifier
from ..common.timeline import gather_dependencies
from ..common.values import Source
from ..common.visibility import find_character, list_keyed_hiding
from ..rigs.self_hits import build_limb_votes, is_parented_to_bones
from ..rigs.skeleton import Skeleton
from ..rigs.sources import is_held_by, resolve_source_aim
from .aim_point import AimPoint
from .cast_nodes import GroupVotes, SkipList
from .mesh_target import MeshTarget
from .ray_nodes import (
    ALONG_NORMAL,
    FROM_SECOND,
    OUTWARD,
    TO_POINT,
    TO_SECOND,
    build_poses_at_sources,
    build_poses_on_meshes,
    build_poses_on_volume,
    build_source_rays,
)
from .slots import (
    VERTICES_PER_SLOT,
    SharedHelper,
    Slot,
    SlotTree,
    add_scale_group,
    add_slot_helper,
    find_slot,
)
from .target import Enclosure
from .volumes.traits import CLEARANCE

_MAX_SKIP_LISTS = 16
"""The most that one helper can tell apart, as each takes one bit of a float attribute."""
_AXIS_LENGTH = 10
"""How far along its source's axis a slot's second vertex lies. Far, for an exact direction."""
_DIRECTION_MODES: dict[str, int] = {
    Aim.LIMB: FROM_SECOND,
    Aim.RADIAL: OUTWARD,
    Aim.TARGET: TO_POINT,
}


@dataclass(frozen=True)
class RayRequest:
    """The ray that a helper is to cast for one slot. The fields are stored on the helper."""

    source: Source
    reach: float = 0.0
    """How long a beam is when it misses, or 0 for a result that is not a beam."""
    hides: bool = False
    """Whether a miss scales the result to nothing. If not, it waits at the held pose."""
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)


def count_upstream_slots(source: Source) -> int:
    """Return how many of the objects that move `source` are themselves carried by a slot."""
    upstream = gather_dependencies([source.object] if source.object else [])
    return sum(1 for obj in upstream if find_slot(obj))


@dataclass(frozen=True)
class RayHelper(SharedHelper):
    """A kind of helper that casts rays: at meshes, or out of a volume.

    With neither a `mesh_target` nor an `enclosure` it casts nothing, and each slot only stands at
    the start of its ray and points along it.
    """

    upstream_slots: int
    """Keeps a ray apart from one that starts on its result: one helper would depend on itself."""
    mesh_target: MeshTarget | None = None
    enclosure: Enclosure | None = None

    def describe_inputs(self, children: list[Object]) -> Entries:
        """Return the objects and the settings that are built into the helper's nodes."""
        objects = self._gather_targets(children)
        # The nodes name the targets' vertex groups, and have drivers on their keyed visibility.
        details = repr([(obj.vertex_groups.keys(), list_keyed_hiding(obj)) for obj in objects])
        switches: list[float] = []
        if self.mesh_target:
            target = self.mesh_target
            switches = [target.backfaces, target.smooth, target.skip_limb]
            if target.radial_from:
                objects += target.radial_from.list_members()[:1]
            toward = self._find_aim_point(children)
            if toward and toward.object:
                objects.append(toward.object)
                switches += toward.point
        elif self.enclosure:
            objects = self.enclosure.parts()
            has_floor = CLEARANCE in objects[0]
            switches = [has_floor]
        return {
            "objects": pack_list(objects),
            "settings": f"{switches} {zlib.crc32(details.encode())}",
        }

    def build(self, slots: list[Slot]) -> dict[Object, list[Slot]]:
        """Build as few helpers as the slots' skip lists allow, and return each with its slots."""
        targets = self._gather_targets([slot.child for slot in slots])
        toward = self._find_aim_point([slot.child for slot in slots])
        find_skip_list = cache(partial(self._find_skip_list, targets))
        slots_by_skip_list = defaultdict(list)
        for slot in slots:
            source = slot.request.source
            skip_list = find_skip_list(source.object, source.bone, source.vertex >= 0)
            slots_by_skip_list[skip_list].append(slot)

        helpers = {}
        for batch in split_into_batches(len(slots_by_skip_list), _MAX_SKIP_LISTS):
            skip_lists = list(slots_by_skip_list)[batch]
            helper_slots = []
            skip_bits = []
            for bit, skip_list in enumerate(skip_lists):
                for slot in slots_by_skip_list[skip_list]:
                    helper_slots.append(slot)
                    skip_bits.append(2.0**bit)
            requests = [slot.request for slot in helper_slots]
            helper = self._build_helper(requests, skip_bits, skip_lists, targets, toward)
            helpers[helper] = helper_slots
        return helpers

    def _gather_targets(self, children: list[Object]) -> list[Object]:
        """Return the meshes and the shields that the rays can hit.

        What moves with one of the helper's `children` is left out: it would depend on itself.
        """
        if not self.mesh_target:
            return []
        candidates = dict.fromkeys(
            [
                *self.mesh_target.list_meshes(),
                *self.mesh_target.gather_blocking_shields(),
            ]
        )
        carried = set(children)
        targets = []
        for obj in candidates:
            if obj.users_collection and carried.isdisjoint(gather_dependencies([obj])):
                targets.append(obj)
        return targets

    def _find_aim_point(self, children: list[Object]) -> AimPoint | None:
        """Return the point for Target aim, unless it moves with one of the helper's `children`."""
        toward = self.mesh_target.toward if self.mesh_target else None
        if (
            toward
            and toward.object
            and set(children).isdisjoint(gather_dependencies([toward.object]))
        ):
            return toward
        return None

    def _find_skip_list(
        self, targets: list[Object], source_object: Object | None, bone: str, is_vertex: bool
    ) -> SkipList:
        """Return what a source's ray passes through: its own shield, object or limb.

        These are the rules by which `first_not_own` solves a ray that is not live.
        """
        if not source_object or not self.mesh_target:
            return ()
        shields = set(self.mesh_target.gather_blocking_shields())
        has_one_target = len(set(targets) - shields) == 1
        limb = set()
        if bone and self.mesh_target.skip_limb:
            limb = Skeleton(source_object).find_limb(bone)

        skipped = []
        for target in targets:
            if target in shields:
                if is_held_by(target, Source(source_object, bone)):
                    skipped.append((target, ()))
            elif not bone:
                if target == source_object and not is_vertex and not has_one_target:
                    skipped.append((target, ()))
            elif limb and find_character(target) == source_object:
                if is_parented_to_bones(limb, target):
                    skipped.append((target, ()))
                elif target.type == "MESH":
                    votes = _gather_group_votes(limb, target)
                    if votes:
                        skipped.append((target, votes))
        return tuple(skipped)

    def _build_helper(
        self,
        requests: list[RayRequest],
        skip_bits: list[float],
        skip_lists: list[SkipList],
        targets: list[Object],
        toward: AimPoint | None,
    ) -> Object:
        """Build one helper. A request's entry in `skip_bits` is 2 ** the index of its skip list."""
        vertex_sources = [request.source for request in requests if request.source.vertex >= 0]
        source_meshes = deduplicate(source.object for source in vertex_sources if source.object)
        helper = _add_hooked_mesh(requests, skip_bits, source_meshes, toward)

        tree = SlotTree("Rays", len(requests))
        radial_from = self.mesh_target.radial_from if self.mesh_target else None
        start, direction = build_source_rays(tree, source_meshes, radial_from)
        if self.mesh_target:
            poses = build_poses_on_meshes(
                tree, start, direction, self.mesh_target, targets, skip_lists
            )
        elif self.enclosure:
            poses = build_poses_on_volume(tree, start, direction, self.enclosure)
        else:
            poses = build_poses_at_sources(tree, start, direction)
        add_modifier(helper, "Rays", tree.finish_with_poses(poses, targets))
        return helper


def _gather_group_votes(limb: set[str], skin: Object) -> GroupVotes:
    """Return the limb's vertex groups, and those of other bones that share vertices with them."""
    votes = build_limb_votes(limb, skin)
    limb_groups = {group for group, vote in votes.items() if vote > 0}
    if not limb_groups:
        return ()
    overlapping = set()
    for vertex in get_mesh(skin).vertices:
        groups = {entry.group for entry in vertex.groups if entry.weight}
        if not limb_groups.isdisjoint(groups):
            overlapping |= groups
    return tuple(
        (skin.vertex_groups[group].name, votes[group]) for group in votes if group in overlapping
    )


def _add_hooked_mesh(
    requests: list[RayRequest],
    skip_bits: list[float],
    source_meshes: list[Object],
    toward: AimPoint | None,
) -> Object:
    """Add a helper with no nodes yet, in which each slot's first two vertices follow its ray."""
    # The rays of a fan share their answer.
    resolve_aim = cache(resolve_source_aim)
    # A hooked vertex is given in the space of its hook's object or bone, and others in the world.
    points = np.zeros((len(requests), VERTICES_PER_SLOT, 3))
    vertices_by_hook = defaultdict(list)
    rows = []
    for index, request in enumerate(requests):
        source = request.source
        obj = source.object
        aim, bone, elbow = resolve_aim(obj, source.bone, source.aim)
        first_vertex = index * VERTICES_PER_SLOT
        if obj:
            vertices_by_hook[obj, bone].append(first_vertex)
        else:
            points[index] = source.origin
        if toward and source.aim == Aim.TARGET:
            aim = Aim.TARGET
            vertices_by_hook[toward.object, toward.bone].append(first_vertex + 1)
            points[index, 1] = toward.point
        elif obj:
            second_bone = elbow if aim == Aim.LIMB else bone
            vertices_by_hook[obj, second_bone].append(first_vertex + 1)
            if aim in AXES:
                axis, sign = AXES[aim]
                scale = max(map(abs, as_triple(obj.matrix_world.to_scale())))
                points[index, 1, axis] = sign * _AXIS_LENGTH / (scale or 1)
        else:
            points[index, 1] += unit(np.array(source.direction)) * _AXIS_LENGTH
        rows.append(_build_row(request, aim, skip_bits[index], source_meshes))

    helper = add_slot_helper("Rays", points, rows)
    for index, request in enumerate(requests):
        if request.hides or request.reach:
            add_scale_group(helper, index)
    for (obj, bone), vertices in vertices_by_hook.items():
        _add_hook(helper, obj, bone, vertices)
    return helper


def _build_row(
    request: RayRequest, aim: str, skip_bit: float, source_meshes: list[Object]
) -> dict[str, Any]:
    """Return the attributes from which the nodes read one request. `aim` is never AUTO."""
    source = request.source
    is_vertex = source.vertex >= 0
    if is_vertex and source.aim == Aim.AUTO:
        mode = ALONG_NORMAL
    else:
        mode = _DIRECTION_MODES.get(aim, TO_SECOND)
    return {
        "reach": float(request.reach),
        "held_point": request.held_point,
        "held_normal": request.held_normal,
        "mode": mode,
        "bit": skip_bit,
        "turn": source.turn,
        "vertex": source.vertex,
        "surface": source_meshes.index(source.object) if source.object and is_vertex else -1,
    }


def _add_hook(helper: Object, obj: Object, bone: str, vertices: list[int]) -> None:
    """Add a Hook modifier that carries `vertices` rigidly with an object, or with its bone."""
    hook = helper.modifiers.new("Hook", "HOOK")
    assert isinstance(hook, bpy.types.HookModifier)
    hook.object = obj
    hook.subtarget = bone
    hook.falloff_type = "NONE"
    hook.vertex_indices_set(vertices)
    hook.matrix_inverse = Matrix()
