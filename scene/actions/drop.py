"""Dropping objects onto the evaluated meshes below them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, as_point, require_choice, require_number
from ...solvers.raycast import cast
from ...solvers.vectors import unit
from ..blender.lookup import Objects, as_objects, evaluated, require_editable
from ..blender.wording import counted, listed
from ..model.choices import LandBy
from ..model.outcomes import Outcome
from ..reading.characters import holders
from ..reading.hits import describe
from ..reading.meshes import Snapshot


@dataclass(frozen=True)
class _Landing:
    location: Array
    normal: Array
    on: Object


def drop_to_surface(
    objects: Objects,
    *,
    direction: ArrayLike = (0, 0, -1),
    by: str = LandBy.LOWEST,
    offset: float = 0.0,
    align: bool = False,
) -> Outcome:
    """Move each object along `direction` until its lowest point, or its ORIGIN, is on a surface.

    Children move with their parents, and an object above another lands on it once that has landed.
    """
    require_choice("by", by, list(LandBy))
    require_number("offset", offset)
    down = unit(as_point("direction", direction))
    if not down.any():
        raise ShieldCastError(n_("direction must not be zero"))
    chosen = dict.fromkeys(as_objects(objects))
    if not chosen:
        raise ShieldCastError(n_("There is nothing to drop: select some objects"))
    for obj in chosen:
        require_editable(obj)
        evaluated(obj, bpy.context.evaluated_depsgraph_get())
    movers = [obj for obj in chosen if chosen.keys().isdisjoint(holders(obj))]
    mover_of = {mover: mover for mover in movers}
    for obj in bpy.context.scene.objects:
        if carrier := next((h for h in holders(obj) if mover_of.get(h) == h), None):
            mover_of[obj] = carrier

    waiting, dropped, stranded = movers, [], []
    while waiting:
        shapes = _shapes(waiting, mover_of, by)
        landings = _landings(shapes, mover_of, down, offset)
        stranded += [obj.name for obj in waiting if obj not in landings]
        ready = [obj for obj, at in landings.items() if mover_of.get(at.on) not in landings]
        for obj in ready or list(landings)[:1]:
            _land(obj, shapes[obj], landings.pop(obj), down, offset, align)
            dropped.append(obj)
        waiting = list(landings)
    bpy.context.view_layer.update()
    outcome = Outcome(tuple(dropped), rpt_("Dropped {}").format(counted(len(dropped), "object")))
    if stranded:
        return outcome.warned(
            rpt_("Nothing is below {}: left in place").format(listed(stranded, 20))
        )
    return outcome


def _shapes(movers: list[Object], mover_of: dict[Object, Object], by: str) -> dict[Object, Array]:
    """The world points that each mover may touch down with."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    clouds = defaultdict(list)
    if by == LandBy.LOWEST:
        moving = set(movers)
        parts = [obj for obj, mover in mover_of.items() if mover in moving]
        parts = [obj for obj in parts if obj in moving or obj.visible_get()]
        with Snapshot(depsgraph, parts, loose=True) as snapshot:
            for instance, points in snapshot.points():
                clouds[mover_of[snapshot.owners[instance]]].append(points)
    return {
        obj: np.concatenate(clouds[obj] or [[obj.matrix_world.translation[:]]]) for obj in movers
    }


def _foot(points: Array, down: Array) -> Array:
    """The lowest point; of a flat base, its middle."""
    depths = points @ down
    lowest = points[depths >= depths.max() - 1e-5 * np.ptp(depths)]
    return (lowest.min(axis=0) + lowest.max(axis=0)) / 2


def _landings(
    shapes: dict[Object, Array], mover_of: dict[Object, Object], down: Array, offset: float
) -> dict[Object, _Landing]:
    feet = np.array([_foot(points, down) for points in shapes.values()])
    # Starting above the foot finds a surface that the object rests on, or has sunk into.
    lift = np.array([np.ptp(points @ down) / 2 for points in shapes.values()])
    lift += max(-offset, 0) + 1e-5 * (1 + np.abs(feet).max(axis=1))
    starts, directions = feet - down * lift[:, None], np.broadcast_to(down, feet.shape)
    with Snapshot(bpy.context.evaluated_depsgraph_get(), None) as snapshot:
        hits = cast(snapshot.instances, starts, directions, backfaces=True, every_hit=True)
        found = describe(snapshot, hits, starts, directions, smooth=False, every_hit=True)
    movers, landings = list(shapes), {}
    for row, ray in enumerate(found.ray.tolist()):
        obj, normal = movers[ray], found.normal[row]
        if obj not in landings and mover_of.get(found.instancer[row]) != obj:
            normal = -normal if normal @ down > 0 else normal
            landings[obj] = _Landing(found.location[row], normal, found.instancer[row])
    return landings


def _land(
    obj: Any, points: Array, landing: _Landing, down: Array, offset: float, align: bool
) -> None:
    turn, away = Matrix.Identity(3), -down
    if align:
        away = landing.normal
        turn = obj.matrix_world.col[2].xyz.rotation_difference(away).to_matrix()
    foot = _foot(points @ np.array(turn, float).T, -away)
    move = Matrix.Translation((landing.location + away * offset - foot).tolist()) @ turn.to_4x4()
    # Setting the matrix handles any parent, but respells the channels that should not change.
    kept = ["scale"] if align else ["scale", "rotation_euler", "rotation_quaternion"]
    before = {name: getattr(obj, name).copy() for name in kept}
    mirrored = obj.matrix_basis.is_negative
    obj.matrix_world = move @ obj.matrix_world
    for name in () if align and mirrored else kept:
        setattr(obj, name, before[name])
