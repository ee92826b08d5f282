"""Live rays: one helper casts all the rays at a target, so that they share its tree of bounds.

Hooks carry each ray's first two vertices with its source. Its nodes are in live_ray_nodes.py.
"""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ...solvers.vectors import batches, unit
from ..blender.arrays import Triple, triple
from ..blender.geometry_nodes import add_modifier
from ..model.choices import AXES, Aim
from ..model.migrations import Entries
from ..model.packing import as_group
from ..model.values import Source
from ..reading.characters import character_of
from ..reading.own_skin import hangs_from, limb_groups
from ..reading.ranges import with_all_that_moves
from ..reading.rays import sighting_of
from ..reading.rebuilding import renders_as_shown
from ..reading.skeleton import Skeleton
from ..reading.stored_sources import is_held_by
from ..reading.visibility import keyed_hiding
from ..targets.base import Enclosure, Scope
from ..targets.floors import CLEARANCE
from .live_ray_nodes import (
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
from .slots import VERTICES, Rig, Slot, slot_mesh, slot_of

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
class RayRig(Rig):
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
        filters, built = list(by_filter), []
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
        sources, sighting = [wish.source for wish in wishes], cache(sighting_of)
        surfaces = list(dict.fromkeys(s.object for s in sources if s.object and s.vertex >= 0))
        points, hooks, modes = np.zeros((len(wishes), VERTICES, 3)), defaultdict(list), []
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
        scope, size = self.scope, max([1.0, *(max(triple(obj.dimensions)) / 10 for obj in members)])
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
    hook.object, hook.subtarget, hook.falloff_type = obj, bone, "NONE"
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
