"""The motion of a result that Blender solves again by itself, with no Python.

Where drivers cannot do it, a helper does. Hooks carry each ray's first two vertices with its
source, and the nodes in ray_nodes.py cast it.
"""

import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, Object
from mathutils import Euler, Matrix

from ...errors import ShieldCastError, n_
from ...solvers.vectors import batches, unit
from ..common.animation import constraints_to, drivers_of
from ..common.arrays import Triple, column, triple
from ..common.choices import AXES, Aim, OnMiss
from ..common.compat import NODES_READ_CORNER_NORMALS
from ..common.formats import Entries
from ..common.helpers import helpers_of, hold_helpers, new_helper
from ..common.lookup import deduplicate, mesh_of, rpt_, warn_about
from ..common.metadata import as_group
from ..common.nodes import add_modifier
from ..common.timeline import gather_dependencies
from ..common.values import Source
from ..common.visibility import character_of, keyed_hiding
from ..raycast.meshes import can_be_followed
from ..rigs.self_hits import hangs_from, limb_votes
from ..rigs.skeleton import Skeleton
from ..rigs.sources import RayReader, is_held_by, sighting_of
from .drivers import SCRATCH_PREFIX, LiveDrivers
from .mesh_target import MeshTarget
from .motion import DRIVEN, Motion, ResultSettings, Status
from .ray_nodes import (
    ALONG_NORMAL,
    FROM_SECOND,
    OUTWARD,
    TO_SECOND,
    Filter,
    Votes,
    hitting,
    leaving,
    source_rays,
    starting,
)
from .slots import (
    VERTICES,
    SharedHelper,
    Sharing,
    Slot,
    SlotTree,
    drive_offset_and_roll,
    scale_constraints,
    slot_mesh,
    slot_of,
)
from .target import Enclosure
from .volumes.traits import CLEARANCE

_MOST_FILTERS = 16
"""In one helper. Each is a bit of a float."""
_MODES: dict[str, int] = {Aim.LIMB: FROM_SECOND, Aim.RADIAL: OUTWARD}

_TIP = 10
"""How far along its axis a source's second vertex lies, for an exact direction."""


@dataclass(frozen=True)
class Live(Motion):
    KIND = "LIVE"

    on_miss: str = OnMiss.HIDE
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)
    """Where it was started. With HOLD it waits there during a miss."""

    def require_possible(self, name: str, recipe: ResultSettings, depsgraph: Depsgraph) -> None:
        source = recipe.source
        RayReader([source], depsgraph)
        if source.object and source.vertex >= 0 and not can_be_followed(source.object):
            raise ShieldCastError(
                n_(
                    '"{}" has other vertices in renders than in the viewport, or on other frames, '
                    "so its vertex group cannot be live: give its modifiers the same levels in "
                    "both, or Bake"
                ),
                source.object.name,
            )
        recipe.target.require_live(name, bool(recipe.reach), depsgraph)

    def warnings(self, recipe: ResultSettings) -> list[str]:
        if not (scope := recipe.target.node_scope()):
            return []
        unseen = rpt_(
            "A live ray does not see the particles or the instanced children of {}: "
            "Bake to hit them"
        )
        warnings = warn_about(unseen, filter(is_unseen_live, scope.solids()))
        if scope.smooth and not NODES_READ_CORNER_NORMALS:
            edited = rpt_(
                "Before Blender 4.5, a live ray does not see the custom normals or the sharp "
                "edges of {}: Bake to face along them"
            )
            warnings += warn_about(edited, filter(_has_edited_normals, scope.solids()))
        if self.on_miss == OnMiss.HOLD and not recipe.reach:
            warnings.append(
                rpt_(
                    "A live ray has no memory of its last hit, so during a miss it waits "
                    "where it is now: Bake to hold the last hit"
                )
            )
        return warnings

    def start(self, result: Object, recipe: ResultSettings) -> Self:
        normal = column(result.matrix_world, 2).normalized()
        point = result.matrix_world.translation - normal * result.get("offset", 0.0)
        result.rotation_mode = "XYZ"
        if recipe.reach:
            result.delta_scale.z = 1
        if (add_drivers := not recipe.reach and recipe.target.closed_form()) and recipe.volume:
            source = _for_drivers(result, recipe.source)
            add_drivers(LiveDrivers(result, source, recipe.volume), recipe.bend)
        else:
            drive_offset_and_roll(result, Euler())
        if self.on_miss == OnMiss.HIDE:
            return self
        return replace(self, held_point=triple(point), held_normal=triple(normal))

    def stop(self, result: Object, recipe: ResultSettings) -> None:
        super().stop(result, recipe)
        for name in _scratch_of(result):
            del result[name]

    def constraints(self, result: Object, recipe: ResultSettings) -> list[Constraint]:
        kinds = {"COPY_TRANSFORMS", "COPY_SCALE"}
        return constraints_to(result, kinds, [recipe.volume, None]) + scale_constraints(result)

    def channels(self, result: Object, recipe: ResultSettings) -> set[str]:
        driven = {curve.data_path for curve in drivers_of(result)}
        scratch = {path for path in driven if path.startswith(f'["{SCRATCH_PREFIX}')}
        depth = {"delta_scale"} if recipe.bend else set()
        return DRIVEN | scratch | depth

    def shared_helper(self, result: Object, recipe: ResultSettings) -> Sharing | None:
        source = recipe.source
        if scope := recipe.target.node_scope():
            hides = self.on_miss == OnMiss.HIDE
            wish = RayWish(source, recipe.reach, hides, self.held_point, self.held_normal)
            return RayHelper(scope, _depth_of(source)), Slot(result, wish)
        if not _scratch_of(result) and (enclosure := recipe.target.enclosure()):
            wish = RayWish(source, recipe.reach)
            return RayHelper(None, _depth_of(source), enclosure), Slot(result, wish)
        if source.vertex < 0 or not helpers_of(result):
            return None
        along = replace(source, turn=0, aim=Aim.AUTO if source.aim == Aim.RADIAL else source.aim)
        return RayHelper(None, _depth_of(along)), Slot(helpers_of(result)[0], RayWish(along))

    def status(self) -> Status:
        return Status(n_("Live"), "DRIVER")


def is_unseen_live(obj: Object) -> bool:
    """Whether it has instances that nodes cannot read."""
    return bool(obj.particle_systems) or obj.instance_type in {"VERTS", "FACES"}


def _has_edited_normals(obj: Object) -> bool:
    mesh = obj.type == "MESH" and mesh_of(obj)
    return bool(mesh and (mesh.has_custom_normals or "sharp_edge" in mesh.attributes))


def _scratch_of(result: Object) -> list[str]:
    """The intermediate values of its drivers."""
    return [name for name, _ in result.items() if name.startswith(SCRATCH_PREFIX)]


def _for_drivers(result: Object, source: Source) -> Source:
    """Drivers cannot read a vertex, so they read an empty that moves with it."""
    if source.vertex < 0:
        return source
    stand_in = new_helper(f"Vertex {result.name}", None)
    hold_helpers(result, [stand_in])
    return Source(stand_in, aim=Aim.RADIAL if source.aim == Aim.RADIAL else Aim.Z, turn=source.turn)


def _depth_of(source: Source) -> int:
    return sum(bool(slot_of(obj)) for obj in gather_dependencies(filter(None, [source.object])))


@dataclass(frozen=True)
class RayWish:
    """What a slot's nodes are to cast."""

    source: Source
    reach: float = 0.0
    hides: bool = False
    """On a miss. Else it waits at `held_point`, facing `held_normal`."""
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)


@dataclass(frozen=True)
class RayHelper(SharedHelper):
    scope: MeshTarget | None
    """With none, each slot is only its source's own ray."""
    depth: int
    """How many children its sources hang from. Those at different depths cannot share a helper."""
    enclosure: Enclosure | None = None
    """In place of a scope."""

    def plan(self, children: list[Object]) -> Entries:
        objects = self._members(children)
        groups = repr([(obj.vertex_groups.keys(), keyed_hiding(obj)) for obj in objects])
        switches = []
        if scope := self.scope:
            switches = [scope.backfaces, scope.smooth, scope.skip_limb]
            objects += scope.radial_from.members()[:1] if scope.radial_from else ()
        elif self.enclosure:
            objects = self.enclosure.parts()
            switches = [CLEARANCE in objects[0]]
        return {
            "objects": as_group(objects),
            "settings": f"{switches} {zlib.crc32(groups.encode())}",
        }

    def build(self, slots: list[Slot]) -> dict[Object, list[Slot]]:
        members = self._members([slot.child for slot in slots])
        filter_of = cache(partial(self._filter, members))
        by_filter = defaultdict(list)
        for slot in slots:
            source = slot.wish.source
            by_filter[filter_of(source.object, source.bone, source.vertex >= 0)].append(slot)
        built = {}
        for part in batches(len(by_filter), _MOST_FILTERS):
            filters = list(by_filter)[part]
            own = [slot for kept in filters for slot in by_filter[kept]]
            bits = [2.0**bit for bit, kept in enumerate(filters) for _ in by_filter[kept]]
            built[self._helper([slot.wish for slot in own], bits, filters, members)] = own
        return built

    def _members(self, children: list[Object]) -> list[Object]:
        """What moves with a child is left out: it would depend on itself."""
        targets = [*self.scope.solids(), *self.scope.blockers()] if self.scope else []
        ours = set(children)
        return [
            obj
            for obj in dict.fromkeys(targets)
            if obj.users_collection and ours.isdisjoint(gather_dependencies([obj]))
        ]

    def _filter(
        self, members: list[Object], obj: Object | None, bone: str, is_vertex: bool
    ) -> Filter:
        """What is a source's own, by the rules of `first_not_own`."""
        if not obj or not self.scope:
            return ()
        shields = set(self.scope.blockers())
        limb = Skeleton(obj).limb(bone) if bone and self.scope.skip_limb else set()
        is_alone = len(set(members) - shields) == 1
        found = []
        for member in members:
            votes = ()
            if member in shields:
                is_own = is_held_by(member, Source(obj, bone))
            elif not bone:
                is_own = member == obj and not is_vertex and not is_alone
            elif character_of(member) != obj or not limb:
                continue
            elif not (is_own := hangs_from(limb, member)) and member.type == "MESH":
                votes = _votes(limb, member)
            if is_own or votes:
                found.append((member, votes))
        return tuple(found)

    def _helper(
        self, wishes: list[RayWish], bits: list[float], filters: list[Filter], members: list[Object]
    ) -> Object:
        sources = [wish.source for wish in wishes]
        surfaces = deduplicate(s.object for s in sources if s.object and s.vertex >= 0)
        helper = _hooked_mesh(wishes, bits, surfaces)
        tree = SlotTree("Rays", len(wishes))
        start, way = source_rays(tree, surfaces, self.scope.radial_from if self.scope else None)
        if self.scope:
            poses = hitting(tree, start, way, self.scope, members, filters)
        elif self.enclosure:
            poses = leaving(tree, start, way, self.enclosure)
        else:
            poses = starting(tree, start, way)
        add_modifier(helper, "Rays", tree.fill(poses, members))
        return helper


def _votes(limb: set[str], skin: Object) -> Votes:
    """The limb's vertex groups, against those of the other bones that share vertices with them."""
    votes = limb_votes(limb, skin)
    own = {group for group, vote in votes.items() if vote > 0}
    mixed = set()
    for vertex in mesh_of(skin).vertices if own else ():
        groups = {entry.group for entry in vertex.groups if entry.weight}
        if not own.isdisjoint(groups):
            mixed |= groups
    return tuple(
        (skin.vertex_groups[group].name, votes[group]) for group in votes if group in mixed
    )


def _hooked_mesh(wishes: list[RayWish], bits: list[float], surfaces: list[Object]) -> Object:
    """A helper with no nodes yet, whose slots start with the two vertices of their rays."""
    sighting = cache(sighting_of)
    points = np.zeros((len(wishes), VERTICES, 3))
    hooks = defaultdict(list)
    rows = []
    for number, wish in enumerate(wishes):
        source = wish.source
        obj = source.object
        aim, bone, elbow = sighting(obj, source.bone, source.aim)
        if obj:
            hooks[obj, bone].append(number * VERTICES)
            hooks[obj, elbow if aim == Aim.LIMB else bone].append(number * VERTICES + 1)
        else:
            points[number] = source.origin
            points[number, 1] += unit(np.array(source.direction)) * _TIP
        if obj and aim in AXES:
            axis, sign = AXES[aim]
            scale = max(map(abs, triple(obj.matrix_world.to_scale())))
            points[number, 1, axis] = sign * _TIP / (scale or 1)
        is_vertex = source.vertex >= 0
        mode = _MODES.get(aim, TO_SECOND)
        rows.append(
            {
                "reach": float(wish.reach),
                "held_point": wish.held_point,
                "held_normal": wish.held_normal,
                "mode": ALONG_NORMAL if is_vertex and source.aim == Aim.AUTO else mode,
                "bit": bits[number],
                "turn": source.turn,
                "vertex": source.vertex,
                "surface": surfaces.index(obj) if obj and is_vertex else -1,
            }
        )
    helper = slot_mesh("Rays", points, rows)
    for number, wish in enumerate(wishes):
        if wish.hides or wish.reach:
            scale_group = helper.vertex_groups.new(name=str(number))
            scale_group.add([number * VERTICES + 3], 1, "REPLACE")
    for (obj, bone), vertices in hooks.items():
        hook = helper.modifiers.new("Hook", "HOOK")
        assert isinstance(hook, bpy.types.HookModifier)
        hook.object = obj
        hook.subtarget = bone
        hook.falloff_type = "NONE"
        hook.vertex_indices_set(vertices)
        hook.matrix_inverse = Matrix()
    return helper
