"""Whether the fight is out of date. The scene itself is asked where its targets and guns are."""

import math
from collections.abc import Container, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ..common.arrays import read_rows, read_world_matrix, transform_points
from ..common.changes import checksums_of
from ..common.lookup import as_objects, deduplicate, metres_per_unit
from ..common.metadata import (
    METADATA_KEY,
    STRENGTH,
    Role,
    is_artists,
    local_objects,
    role_of,
    update_metadata,
)
from ..common.timeline import Job, Updates, run_job, unbaked_simulations, walk_frames
from ..common.visibility import Visibility, gather_barriers, gather_scenery, has_surface
from ..raycast.meshes import is_one_mesh
from ..shields.look.wear import CUE
from .guard.threats import guarded_frames
from .impacts.groups import group_of
from .impacts.obstacles import Obstacle
from .impacts.records import keep_table, kept_table, stored_impacts
from .impacts.targets import TargetReader
from .outputs.base import editable_objects
from .outputs.writing import outputs_suspended
from .projectiles.base import gravity
from .settings import HOLDERS, Fight, read_fight
from .volley.stored import generation_key

_TABLE = "Footprints"
_FOOTPRINT = np.dtype([("sines", float, 3), ("cosines", float, 3), ("frame", int)])
_ROUNDING = 5e-6
"""Of a point's place, as a share of its distance: versions of Blender round differently."""
_MARK = np.array([0.37, 0.59, 0.83, 1.0])


class Footprints:
    """For each frame, a few numbers that change when any point of some objects does."""

    def __init__(
        self, objects: list[Object], undo: ExitStack | None = None, swept: Container[Object] = ()
    ) -> None:
        """Meshes that are `swept` are not read a second time: the sweep hands them over."""
        meshes = [
            obj for obj in objects if is_artists(obj) and has_surface(obj) and obj not in swept
        ]
        self._meshes = TargetReader(meshes, Updates(undo) if undo and meshes else None)
        # Ripples and wear reshape ours, and Turn Guns turns the empties.
        self._ours = Visibility(obj for obj in objects if role_of(obj) and has_surface(obj))
        self._empties = [obj for obj in objects if not has_surface(obj)]
        self._sums: WeakKeyDictionary[object, Array] = WeakKeyDictionary()
        self.rows: dict[float, Array] = {}
        self.slack = 0.0

    def reading(self, frames: Sequence[float]) -> Job[None]:
        if frames:
            yield from walk_frames(frames, self.read)

    def read(self, frame: float, depsgraph: Depsgraph, swept: Iterable[Obstacle] = ()) -> None:
        obstacles: Any = [*swept, *self._meshes.read(depsgraph).values()]
        marks = [
            (each.matrix, self._sum_of(each.shape), len(each.shape.positions)) for each in obstacles
        ]
        for obj in self._ours.shown():
            marks.append((read_world_matrix(obj, depsgraph), _MARK * (1 + obj.get(STRENGTH, 1)), 1))
        marks += [(read_world_matrix(obj, depsgraph), _MARK, 1) for obj in self._empties]
        places = np.reshape([matrix[:3] @ mark for matrix, mark, _ in marks], (-1, 3))
        spread = sum(count * (1 + matrix[:3, 3] @ matrix[:3, 3]) for matrix, _, count in marks)
        self.slack = 1e-4 + _ROUNDING * math.sqrt(spread)
        # Plain sums would not notice two like things that move apart.
        self.rows[frame] = np.append(np.sin(places).sum(axis=0), np.cos(places).sum(axis=0))

    def differs(self, stored: Any, depsgraph: Depsgraph) -> bool:
        """From one stored row, whose frame is current."""
        self.read(stored["frame"], depsgraph)
        before = np.append(stored["sines"], stored["cosines"])
        return bool(np.abs(self.rows[stored["frame"]] - before).max() > self.slack)

    def _sum_of(self, shape: Any) -> Array:
        """Of its points, each with a weight of its own. A rigid mesh is summed only once."""
        if shape not in self._sums:
            weights = _weights(len(shape.positions))
            self._sums[shape] = np.append(weights @ shape.positions, weights.sum()) + _MARK
        return self._sums[shape]


@lru_cache(maxsize=16)
def _weights(count: int) -> Array:
    weights = np.random.RandomState(0).choice([-1.0, 1.0], count)
    return weights - weights.mean()


def watched_by(fight: Fight) -> list[Object]:
    """All that the fight's shots can meet, and the guns."""
    objects = [obj for own in fight.searches.values() for obj in group_of(own).targets]
    objects += [gun.object for own in fight.volleys.values() for gun in own.guns if gun.object]
    objects = [obj for obj in objects if role_of(obj) != Role.GUN]
    if fight.volleys or fight.guards:
        objects += [*gather_scenery(), *gather_barriers()]
    return deduplicate([*objects, *(obj for obj in editable_objects() if CUE in obj)])


def frames_without_shots(fight: Fight) -> list[int]:
    """Those that matter to a fight that is only guards and breaks."""
    frames = {frame for recipe in fight.guards.values() for frame in guarded_frames(recipe, {})}
    return sorted(frames | {round(obj[CUE]) for obj in editable_objects() if CUE in obj})


def note_as_solved(footprints: Footprints | None) -> None:
    for record in local_objects(Role.FIGHT):
        rows = footprints.rows.items() if footprints else ()
        table = np.array([(*np.split(row, 2), frame) for frame, row in rows], _FOOTPRINT)
        keep_table(record, _TABLE, table, "sines")
        update_metadata(record, checksums=_checksums(read_fight()))


def is_out_of_date() -> bool:
    """Whether anything that the fight rests on has changed since it was solved."""
    if looks_out_of_date():
        return True
    if not (records := local_objects(Role.FIGHT)):
        return False
    stored = {row["frame"]: row for row in _stored_footprints(records[0])}
    if not stored:
        return have_old_impacts_moved(records[0])
    changes = []
    with outputs_suspended(), ExitStack() as undo:
        now = Footprints(watched_by(read_fight()), undo)
        walking = walk_frames(
            sorted(stored), lambda frame, graph: changes.append(now.differs(stored[frame], graph))
        )
        with closing(walking):
            return any(changes and changes[-1] for _ in walking)


def looks_out_of_date() -> bool:
    """The same, as far as it shows without leaving the current frame. It changes nothing."""
    records = local_objects(Role.FIGHT)
    if len(records) != 1:
        return bool(records or local_objects(*HOLDERS, Role.EFFECT, Role.GUN))
    fight = read_fight()
    before = records[0][METADATA_KEY]["checksums"]
    if any(before.get(name, now) != now for name, now in _checksums(fight).items()):
        return True
    stored = _stored_footprints(records[0])
    current = stored[stored["frame"] == bpy.context.scene.frame_current_final]
    depsgraph = bpy.context.evaluated_depsgraph_get()
    # After a jump of the playhead, a simulation shows what playback never would.
    if unbaked_simulations():
        return False
    return any(Footprints(watched_by(fight)).differs(row, depsgraph) for row in current)


def _stored_footprints(record: Object) -> Array:
    return read_rows(kept_table(record, _TABLE), _FOOTPRINT, "sines")


def _checksums(fight: Fight) -> dict[str, str]:
    """Of the settings and the keys, which also speak for the frames that are not in view."""
    scene = bpy.context.scene
    watched = watched_by(fight)
    shots = [own.projectiles for own in fight.searches.values()]
    shots += [own.shots for own in fight.guards.values()]
    guns = [gun.object for own in fight.volleys.values() for gun in own.guns if gun.object]
    objects = [
        *watched,
        *guns,
        *local_objects(*HOLDERS),
        *(obj for own in shots for obj in as_objects(own)),
    ]
    also = (
        sorted(obj[CUE] for obj in watched if CUE in obj),
        [
            (own.dealt == generation_key(own.recipe), bool(own.recipe.model))
            for own in fight.volleys.values()
        ],
        [len(local_objects(role)) for role in (Role.EFFECT, Role.FLARE, Role.REPLAY)],
        (scene.frame_start, scene.frame_end, gravity().round(6).tolist(), len(fight.warnings)),
    )
    return dict(
        zip((bpy.app.version_string, "portable"), checksums_of(objects, *also), strict=True)
    )


def have_old_impacts_moved(fight: Object) -> bool:
    """A converted fight has no footprints, but it has the place of each hit on its target."""
    hits = {hit.frame: hit for hit in stored_impacts(fight) if hit.target and hit.local.any()}
    gaps = [0.0]

    def visit(frame: float, depsgraph: Depsgraph) -> None:
        hit = hits[frame]
        if is_one_mesh(hit.target) or role_of(hit.target):
            gaps.append(
                math.dist(
                    transform_points(read_world_matrix(hit.target, depsgraph), hit.local),
                    hit.location,
                )
            )

    if hits:
        run_job(walk_frames(sorted(hits), visit))
    return max(gaps) > 0.02 / metres_per_unit()
