"""Aiming: each listed shot is planned backwards, from where it lands to when it leaves its gun."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.orientation import UP, orient_to_normals, to_quaternions
from ....solvers.vectors import dot, length, transform_each, unit
from ....solvers.volley.planning import DeflectTarget, launch_times, muzzles_at
from ....solvers.wear import DamageEvent
from ...common.arrays import read_world_matrix
from ...common.choices import Response
from ...common.depsgraph import get_depsgraph
from ...common.jobs import Job
from ...common.lookup import get_frame_rate, rpt_
from ...common.metadata import find_whole, is_volume
from ...common.values import Source
from ...common.visibility import find_character, has_surface, may_be_seen
from ...rigs.sources import RayReader
from ..guard.threats import Threat
from ..impacts.found import Impact
from ..impacts.settings import SCENERY
from ..projectiles.base import numbered
from ..sampling.posing import Posers
from ..sampling.sampler import RIGS
from ..sampling.samples import Samples
from .bolts import ARC, fade_frames
from .flights import VolleyShots
from .settings import VolleySettings
from .shots import A_MISS, AT_A_SHIELD, AT_THE_BODY, StoredShot

LEAD = 0.005
"""A shot lands this much before its frame, so that the frame shows the hit."""
_LEAST_FACING = 0.02
"""Any flatter, and a shot would graze its shield or strike it from behind."""


class Aims:
    """The ends of the flights of a volley's shots: those that have a gun and a target."""

    def __init__(
        self, volley: Object, recipe: VolleySettings, shots: Sequence[StoredShot], take: Samples
    ) -> None:
        self.volley = volley
        self.recipe = recipe
        self.shots = [shot for shot in shots if shot.gun and shot.target]
        self._lost = [shot for shot in shots if not (shot.gun and shot.target)]
        self.guns: list[Any] = [shot.gun for shot in self.shots]
        self.targets: list[Any] = [shot.target for shot in self.shots]
        self.frames = np.array([shot.frame for shot in self.shots])
        self.landings = self.frames - LEAD
        rows = list(zip(self.targets, map(take.row, self.frames), strict=True))
        self.poses = np.reshape([take.anchors(obj)[row] for obj, row in rows], (-1, 4, 4))
        """Of each one's target, as it lands."""
        self._are_up = [take.are_up[obj][row] for obj, row in rows]
        self.starts = np.empty(len(rows))
        self.muzzles = np.empty((len(rows), 3))
        middles = cache(partial(_middles, take))
        self.returns = {s.number: middles(s.deflect_to) for s in self.shots if s.deflect_to}
        """For each shot that is deflected, the track of what it is sent at."""
        self.moving_guns: set[Source] = set()
        for gun in set(self.guns):
            self._launch(gun, take)

    @property
    def points(self) -> Array:
        return transform_each(self.poses, np.reshape([shot.spot for shot in self.shots], (-1, 3)))

    def impossible(self) -> dict[int, str]:
        """By their numbers, the shots that are not fired, each with the reason."""
        reasons = {shot.number: rpt_("its gun or its target was deleted") for shot in self._lost}
        facings = -dot(unit(self._arrivals().T), unit(self.poses[:, :3, 2].T))
        for shot, target, is_up, cosine in zip(
            self.shots, self.targets, self._are_up, facings, strict=True
        ):
            if shot.goal != AT_A_SHIELD:
                continue
            if not is_up or not may_be_seen(target):
                reasons[shot.number] = rpt_("its shield is not up then")
            elif cosine < _LEAST_FACING and not is_volume(target):
                reasons[shot.number] = rpt_("its shield faces away from its gun")
        return reasons

    def expected(self, blow: DamageEvent) -> Iterator[Threat]:
        """The hit of each shot that is fired, if nothing comes between. `blow` is the volley's."""
        impossible = self.impossible()
        seconds = (self.landings - self.starts).clip(1e-9) / get_frame_rate()
        velocities = self._arrivals() / seconds[:, None]
        rows = zip(self.shots, self.targets, self.landings, self.points, velocities, strict=True)
        for shot, target, frame, point, velocity in rows:
            if shot.number not in impossible:
                size = shot.size or self.volley["size"]
                hit = Impact(
                    self.volley, target, "", frame, point, UP, shot.number, "", velocity, size
                )
                own = blow if shot.damage is None else blow._replace(damage=shot.damage)
                yield Threat(hit, {}, own, self.returns.get(shot.number))

    def flights(self) -> VolleyShots:
        """Each goes on past its spot for a while, so that it can miss."""
        recipe = self.recipe
        impossible = self.impossible()
        fired = np.array([shot.number not in impossible for shot in self.shots], bool)
        goals = np.array([shot.goal for shot in self.shots], int)
        lives = np.where(goals == AT_A_SHIELD, 1, 2 * fade_frames())
        ends = self.landings + np.maximum(recipe.lifetime or 0, lives)
        if recipe.response == Response.STOP:
            ends = np.maximum(ends, bpy.context.scene.frame_end + fade_frames() + 1)
        arcs = np.zeros(len(fired), ARC)
        arcs["id"] = [shot.number for shot in self.shots]
        arcs["start"] = self.starts
        arcs["point"] = self.muzzles
        spans = np.maximum(self.landings - self.starts, 1e-9)[:, None]
        arcs["velocity"] = (self.points - self.muzzles + 4 * self._bulges()) / spans
        arcs["pull"] = -8 * self._bulges() / spans**2
        for row, shot in enumerate(self.shots):
            if track := self.returns.get(shot.number):
                speed = length(arcs["velocity"][row] + arcs["pull"][row] * spans[row])
                arrival = track.met_from(self.points[row], self.landings[row], speed)
                ends[row] = max(ends[row], arrival + 2 * fade_frames())
        arcs["end"] = arcs["fades"] = ends
        arcs["size"] = self._own("size", 0)
        arcs["tinted"] = [shot.colour is not None for shot in self.shots]
        arcs["colour"] = np.reshape(self._own("colour", (0, 0, 0)), (-1, 3))
        arcs["turn"] = to_quaternions(orient_to_normals(arcs["velocity"]))
        return VolleyShots(
            self.volley, arcs[fired], recipe.model, self._own("damage", np.nan)[fired], self.returns
        )

    def _own(self, name: str, usual: object) -> Array:
        values = (getattr(shot, name) for shot in self.shots)
        return np.array([usual if value is None else value for value in values], float)

    def _arrivals(self) -> Array:
        """Each one's velocity as it lands, times the length of its flight."""
        return self.points - self.muzzles - 4 * self._bulges()

    def _bulges(self) -> Array:
        """From the middle of each straight line to the middle of the flight."""
        right = unit(np.cross(self.points - self.muzzles, UP).T).T
        arcs = self._own("arc", self.recipe.arc)
        return np.outer(arcs, UP) + right * self._own("swerve", self.recipe.swerve)[:, None]

    def _launch(self, gun: Source, take: Samples) -> None:
        own = np.array([each == gun for each in self.guns])
        track = take.muzzles_of(gun)
        assert self.recipe.speed
        speed = self.recipe.speed / get_frame_rate()
        times = launch_times(track, self.points[own], self.landings[own] - take.frames[0], speed)
        self.starts[own] = take.frames[0] + times
        self.muzzles[own] = muzzles_at(track, times)
        if np.ptp(track, axis=0).any():
            self.moving_guns.add(gun)


def _middles(take: Samples, obj: Object) -> DeflectTarget:
    """Of a character's chest, or of an object's bounds."""
    middle = np.mean(obj.bound_box, axis=0) if has_surface(obj) else np.zeros(3)
    anchors = take.anchors(obj)
    return DeflectTarget(take.frames[0], anchors[:, :3, :3] @ middle + anchors[:, :3, 3])


def read_ends_job(volleys: Iterable[Aims], guarded: Container[Object], posers: Posers) -> Job[None]:
    """Ends each flight where its gun and its shield are in the scene, with the guards on.

    A gun does not move straight from one frame to the next, and a guard moves shields and arms.
    """
    wanted: defaultdict[float, list[Callable[[Depsgraph], None]]] = defaultdict(list)
    reader_of = cache(lambda gun: RayReader([gun], get_depsgraph()))

    def read_muzzle(aims: Aims, row: int, depsgraph: Depsgraph) -> None:
        aims.muzzles[row] = reader_of(aims.guns[row]).read(depsgraph)[0, 0]

    def read_pose(aims: Aims, row: int, depsgraph: Depsgraph) -> None:
        aims.poses[row] = read_world_matrix(aims.targets[row], depsgraph)

    for aims in volleys:
        for row, (gun, target) in enumerate(zip(aims.guns, aims.targets, strict=True)):
            if gun in aims.moving_guns or (gun.object and find_character(gun.object) in guarded):
                wanted[aims.starts[row]].append(partial(read_muzzle, aims, row))
            if target in guarded and not target.pose:
                wanted[aims.frames[row]].append(partial(read_pose, aims, row))
    if not wanted:
        return
    # The take has put them all on this poser already.
    posers.rest()
    poser = posers.choose(RIGS, [])
    for done, time in enumerate(sorted(wanted)):
        for _ in poser.run_up_job(time):
            yield done / len(wanted)
        for read in wanted[time]:
            read(poser.go_to(time))
        yield done / len(wanted)
    posers.rest()


def remarks_on(aims: Aims, impacts: Mapping[str, list[Impact]]) -> dict[int, str]:
    """By their numbers, the shots that do not get to their spots, each with the reason."""
    reasons = {}
    for shot, target in zip(aims.shots, aims.targets, strict=True):
        first = next(iter(impacts[numbered(aims.volley.name, shot.number)]), None)
        if first and first.frame < shot.frame - 2 * LEAD and find_whole(first.target) != target:
            is_meant = shot.goal in {AT_THE_BODY, A_MISS} and first.kind != SCENERY
            if not is_meant:
                reasons[shot.number] = rpt_('"{}" is in the way').format(first.target.name)
    return reasons | aims.impossible()
