"""The motion of a result that Blender solves again by itself, with no Python.

Hooks carry each ray's first two vertices with its source. Its nodes are in live_ray_nodes.py.
"""

import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Constraint, Depsgraph, Object
from mathutils import Euler, Matrix

from ...errors import ShieldCastError, n_
from ...solvers.vectors import batches, unit
from ..blender.animation import constraints_to, drivers_of, remove_constraints, remove_drivers
from ..blender.arrays import Triple, column, triple
from ..blender.nodes import add_modifier
from ..core.choices import AXES, Aim, OnMiss
from ..core.helpers import helpers_of, hold_helpers, new_helper
from ..core.stamps import as_group
from ..core.timeline import with_all_that_moves
from ..core.values import Source
from ..core.visibility import character_of, keyed_hiding
from ..older.stamps import Entries
from ..raycast.hits import hangs_from, limb_groups
from ..raycast.meshes import renders_as_shown
from ..rigs.skeleton import Skeleton
from ..rigs.sources import RayReader, is_held_by, sighting_of
from ..volumes.traits import CLEARANCE
from .drivers import SCRATCH_PREFIX, LiveDrivers
from .motion import Motion, Recipe, Status
from .ray_nodes import (
    ALONG_NORMAL,
    FROM_SECOND,
    OUTWARD,
    TO_SECOND,
    Cast,
    Filter,
    Skipped,
    enclosed_ray_group,
    ray_group,
)
from .slots import (
    VERTICES,
    SharedHelper,
    Slot,
    drive_offset_and_roll,
    leave_helpers,
    scale_constraints,
    slot_mesh,
    slot_of,
)
from .target import Enclosure, Scope

_MOST_FILTERS = 16
"""In one helper. Each is a bit of a float."""
_TIP = 10
"""How far along its axis a source's second vertex lies, for an exact direction."""


@dataclass(frozen=True)
class RayWish:
    source: Source
    reach: float = 0.0
    hides: bool = False
    """On a miss. Else it waits at `held_point`, facing `held_normal`."""
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)


@dataclass(frozen=True)
class RayHelper(SharedHelper):
    scope: Scope | None
    """With none, each slot is only its source's own ray."""
    depth: int
    """How many children its sources hang from. Those at different depths cannot share a helper."""
    enclosure: Enclosure | None = None
    """In place of a scope."""

    def plan(self, children: list[Object]) -> Entries:
        members = self._members(children)
        groups = repr([(obj.vertex_groups.keys(), keyed_hiding(obj)) for obj in members])
        radial = self.scope.radial_volume() if self.scope else None
        switches = (
            [self.scope.backfaces, self.scope.smooth, self.scope.skip_limb] if self.scope else []
        )
        everything = [*members, *(radial[:1] if radial else ())]
        if self.enclosure:
            everything += self.enclosure.parts()
            switches = [CLEARANCE in everything[0]]
        return {
            "objects": as_group(everything),
            "settings": f"{switches} {zlib.crc32(groups.encode())}",
        }

    def build(self, slots: list[Slot]) -> list[tuple[Object, list[Slot]]]:
        members = self._members([slot.child for slot in slots])
        filter_of = cache(partial(self._filter, tuple(members)))
        by_filter: dict[Filter, list[Slot]] = defaultdict(list)
        for slot in slots:
            source = slot.wish.source
            by_filter[filter_of(source.object, source.bone, source.vertex >= 0)].append(slot)
        filters = list(by_filter)
        built = []
        for part in batches(len(filters), _MOST_FILTERS):
            own = [slot for kept in filters[part] for slot in by_filter[kept]]
            bits = [
                2.0**n * bool(kept) for n, kept in enumerate(filters[part]) for _ in by_filter[kept]
            ]
            built.append(
                (self._helper([slot.wish for slot in own], bits, filters[part], members), own)
            )
        return built

    def _members(self, children: list[Object]) -> list[Object]:
        """What moves with a child is left out: it would depend on itself."""
        if not self.scope:
            return []
        everything = [
            obj for obj in [*self.scope.solids(), *self.scope.blockers()] if obj.users_collection
        ]
        ours = set(children)
        return [
            obj for obj in dict.fromkeys(everything) if ours.isdisjoint(with_all_that_moves([obj]))
        ]

    def _filter(
        self, members: tuple[Object, ...], obj: Object | None, bone: str, is_vertex: bool
    ) -> Filter:
        """What is a source's own, by the rules of `first_not_own`."""
        if not obj or not self.scope:
            return ()
        shields = set(self.scope.blockers())
        limb = Skeleton(obj).limb(bone) if bone and self.scope.skip_limb else set()
        is_alone = len(set(members) - shields) == 1
        found = []
        for member in members:
            if member in shields:
                is_own = is_held_by(member, Source(obj, bone))
            elif bone:
                is_own = character_of(member) == obj and hangs_from(limb, member)
                if limb and not is_own and character_of(member) == obj and member.type == "MESH":
                    own, others = limb_groups(limb, member)
                    found += [Skipped(member, tuple(own), tuple(others))] if own else []
            else:
                is_own = member == obj and not is_vertex and not is_alone
            found += [Skipped(member)] if is_own else []
        return tuple(found)

    def _helper(
        self, wishes: list[RayWish], bits: list[float], filters: list[Filter], members: list[Object]
    ) -> Object:
        sources = [wish.source for wish in wishes]
        sighting = cache(sighting_of)
        surfaces = list(dict.fromkeys(s.object for s in sources if s.object and s.vertex >= 0))
        points = np.zeros((len(wishes), VERTICES, 3))
        hooks = defaultdict(list)
        modes = []
        for number, source in enumerate(sources):
            aim, bone, elbow = sighting(source.object, source.bone, source.aim)
            is_normal = source.vertex >= 0 and source.aim == Aim.AUTO
            modes.append(
                ALONG_NORMAL
                if is_normal
                else {Aim.LIMB: FROM_SECOND, Aim.RADIAL: OUTWARD}.get(
                    Aim.named(aim, "aim"), TO_SECOND
                )
            )
            if not source.object:
                points[number, :2] = (
                    source.origin,
                    source.origin + unit(np.array(source.direction)) * _TIP,
                )
                continue
            if aim in AXES:
                index, sign = AXES[aim]
                points[number, 1, index] = (
                    sign
                    * _TIP
                    / (max(map(abs, triple(source.object.matrix_world.to_scale()))) or 1)
                )
            hooks[source.object, bone].append(number * VERTICES)
            hooks[source.object, elbow if aim == Aim.LIMB else bone].append(number * VERTICES + 1)
        columns = {
            name: np.array([getattr(wish, name) for wish in wishes], float)
            for name in ("reach", "held_point", "held_normal")
        }
        columns |= {
            "mode": np.array(modes, float),
            "bit": np.array(bits),
            "turn": np.array([source.turn for source in sources]),
            "vertex": np.array([source.vertex for source in sources]),
            "surface": np.array(
                [surfaces.index(s.object) if s.object and s.vertex >= 0 else -1 for s in sources]
            ),
        }
        helper = slot_mesh("Rays", points.reshape(-1, 3), columns)
        for number, wish in enumerate(wishes):
            if wish.hides or wish.reach:
                helper.vertex_groups.new(name=str(number)).add(
                    [number * VERTICES + 3], 1, "REPLACE"
                )
        for (obj, bone), vertices in hooks.items():
            _hook(helper, obj, bone, vertices)
        if self.enclosure:
            add_modifier(helper, "Rays", enclosed_ray_group(len(wishes), surfaces, self.enclosure))
            return helper
        scope = self.scope
        size = max([1.0, *(max(triple(obj.dimensions)) / 10 for obj in members)])
        cast = None
        if scope:
            cast = Cast(
                members,
                set(scope.blockers()),
                filters,
                scope.backfaces,
                scope.smooth,
                scope.radial_volume(),
            )
        add_modifier(helper, "Rays", ray_group(len(wishes), surfaces, cast, size))
        return helper


def _hook(helper: Object, obj: Object, bone: str, vertices: list[int]) -> None:
    hook = helper.modifiers.new("Hook", "HOOK")
    assert isinstance(hook, bpy.types.HookModifier)
    hook.object = obj
    hook.subtarget = bone
    hook.falloff_type = "NONE"
    hook.vertex_indices_set(vertices)
    hook.matrix_inverse = Matrix()


def depth_of(source: Source) -> int:
    return sum(bool(slot_of(obj)) for obj in with_all_that_moves(filter(None, [source.object])))


def require_steady_vertices(source: Source) -> None:
    if source.object and source.vertex >= 0 and not renders_as_shown(source.object):
        raise ShieldCastError(
            n_(
                '"{}" has other vertices in renders than in the viewport, so its vertex group '
                "cannot be live: give its modifiers the same levels in both, or Bake"
            ),
            source.object.name,
        )


DRIVEN = frozenset({"location", "rotation_euler", "delta_rotation_euler"})


@dataclass(frozen=True)
class Live(Motion):
    KIND = "LIVE"

    on_miss: str = OnMiss.HIDE
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)
    """Where it was started. With HOLD it waits there during a miss."""

    def require_possible(self, name: str, recipe: Recipe, depsgraph: Depsgraph) -> None:
        RayReader([recipe.source], depsgraph)
        require_steady_vertices(recipe.source)
        recipe.target.require_live(name, bool(recipe.reach), depsgraph)

    def warnings(self, recipe: Recipe) -> list[str]:
        warnings = recipe.target.live_warnings()
        if self.on_miss == OnMiss.HOLD and not recipe.volume and not recipe.reach:
            warnings.append(
                rpt_(
                    "A live ray has no memory of its last hit, so during a miss it waits "
                    "where it is now: Bake to hold the last hit"
                )
            )
        return warnings

    def start(self, result: Object, recipe: Recipe) -> Self:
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

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        leave_helpers(result)
        for name in list(result.keys()):
            if name.startswith(SCRATCH_PREFIX):
                del result[name]

    def constraints(self, result: Object, recipe: Recipe) -> list[Constraint]:
        kinds = {"COPY_TRANSFORMS", "COPY_SCALE"}
        return constraints_to(result, kinds, [recipe.volume, None]) + scale_constraints(result)

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        driven = (curve.data_path for curve in drivers_of(result))
        scratch = {path for path in driven if path.startswith(f'["{SCRATCH_PREFIX}')}
        depth = {"delta_scale"} if recipe.bend else set()
        return {*DRIVEN, *scratch, *depth}

    def shared_helper(self, result: Object, recipe: Recipe) -> tuple[SharedHelper, Slot] | None:
        source = recipe.source
        if scope := recipe.target.node_scope():
            hides = self.on_miss == OnMiss.HIDE
            wish = RayWish(source, recipe.reach, hides, self.held_point, self.held_normal)
            return RayHelper(scope, depth_of(source)), Slot(result, wish)
        has_drivers = any(name.startswith(SCRATCH_PREFIX) for name in result.keys())  # noqa: SIM118
        if not has_drivers and (enclosure := recipe.target.enclosure()):
            return RayHelper(None, depth_of(source), enclosure), Slot(
                result, RayWish(source, recipe.reach)
            )
        if source.vertex < 0 or not helpers_of(result):
            return None
        along = replace(source, turn=0, aim=Aim.AUTO if source.aim == Aim.RADIAL else source.aim)
        return RayHelper(None, depth_of(along)), Slot(helpers_of(result)[0], RayWish(along))

    def status(self) -> Status:
        return Status(n_("Live"), "DRIVER")


def _for_drivers(result: Object, source: Source) -> Source:
    """Drivers cannot read a vertex, so they read an empty that moves with it."""
    if source.vertex < 0:
        return source
    stand_in = new_helper(f"Vertex {result.name}", None)
    hold_helpers(result, [stand_in])
    return Source(stand_in, aim=Aim.RADIAL if source.aim == Aim.RADIAL else Aim.Z, turn=source.turn)
