"""Aim a volley's listed shots: read the two ends of each, and name the flights between them.

Each shot is planned backwards, from where it lands to when it leaves its gun. The arithmetic is
in `solvers.volley.aiming`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.guard.threats import Hit, Threat
from ....solvers.vectors import transform_each
from ....solvers.volley.aiming import (
    LEAD,
    AimedShots,
    Lifetimes,
    ShotList,
    aim_shots,
    launch_shots,
)
from ....solvers.volley.goals import A_MISS, AT_A_SHIELD, AT_THE_BODY
from ....solvers.volley.launches import DeflectTarget, build_deflect_target, has_motion
from ....solvers.wear import DamageEvent
from ...common.arrays import read_world_matrix
from ...common.choices import Response
from ...common.depsgraph import get_depsgraph
from ...common.jobs import Job
from ...common.lookup import get_frame_rate, rpt_
from ...common.metadata import find_whole, is_artists, is_strapped, is_volume
from ...common.values import Source
from ...common.visibility import has_surface, is_barrier, may_be_seen
from ...rigs.carriers import find_wielder
from ...rigs.sources import RayReader
from ...shields.characters import find_owning_character
from ...shields.props import read_face_matrix
from ..guard.threats import ListedThreat, ShotKey
from ..impacts.found import Impact
from ..impacts.settings import BODY, SCENERY
from ..projectiles.base import format_shot_name
from ..sampling.posing import RIGS, Posers
from ..sampling.samples import Samples
from .bolts import ARC, get_fade_frames
from .defences import aim_for_defence
from .flights import VolleyShots
from .settings import VolleySettings
from .shots import StoredShot


class Aims:
    """The aimed shots of one volley. A row is an index into `shots`, `guns` and `targets`."""

    def __init__(
        self,
        volley: Object,
        settings: VolleySettings,
        shots: Sequence[StoredShot],
        samples: Samples,
    ) -> None:
        """Aim the shots at their targets as `samples` has them, which is with no guard on."""
        self.volley = volley
        self.settings = settings
        self.shots: list[StoredShot] = []
        """Those that still have a gun and a target."""
        self.guns: list[Source] = []
        self.targets: list[Object] = []
        self._orphans: list[StoredShot] = []
        for listed_shot in shots:
            shot = aim_for_defence(listed_shot, samples.bones)
            if shot.gun and shot.target:
                self.shots.append(shot)
                self.guns.append(shot.gun)
                self.targets.append(shot.target)
            else:
                self._orphans.append(shot)

        self._are_up: list[bool] = []
        poses = np.empty((len(self.shots), 4, 4))
        for row, (shot, target) in enumerate(zip(self.shots, self.targets, strict=True)):
            frame_row = samples.row(shot.frame)
            self._are_up.append(samples.are_up[target][frame_row])
            poses[row] = samples.get_anchor_matrices(target)[frame_row]
        # A prop has axes of its own, so its pose and its spots are turned to those of its face.
        read_face = cache(read_face_matrix)
        self._faces = np.reshape([read_face(target) for target in self.targets], (-1, 4, 4))
        listed = _build_shot_list(self.shots, poses @ self._faces, settings, samples)
        self._list = listed._replace(spots=transform_each(np.linalg.inv(self._faces), listed.spots))

        indices: dict[Source, int] = {}
        gun_indices = np.array([indices.setdefault(gun, len(indices)) for gun in self.guns], int)
        tracks = {gun: samples.get_muzzles(gun) for gun in indices}
        self.moving_guns = {gun for gun, track in tracks.items() if has_motion(track)}
        assert settings.speed
        speed = settings.speed / get_frame_rate()
        self._launches = launch_shots(
            self._list, gun_indices, list(tracks.values()), samples.frames.start, speed
        )
        self._aimed: AimedShots | None = None

    @property
    def starts(self) -> Array:
        """Return the time at which each shot leaves its gun."""
        return self._launches.times

    def set_muzzle(self, row: int, location: Array) -> None:
        """Start a shot from another point in the world, at the same time."""
        self._launches.muzzles[row] = location
        self._aimed = None

    def move_launch(self, row: int, location: Array) -> None:
        """Start a shot from another point in the world, at the time that keeps its speed."""
        assert self.settings.speed
        distance = math.dist(location, self._list.points[row])
        duration = distance / self.settings.speed * get_frame_rate()
        self._launches.times[row] = self._list.landings[row] - duration
        self.set_muzzle(row, location)

    def find_sighting_points(self) -> Array:
        """Return (shots, 3) where each would land if it flew straight on as it leaves its gun."""
        flights = self._aim().flights
        return flights["point"] + flights["velocity"] * (self._list.landings - self.starts)[:, None]

    def set_target_pose(self, row: int, matrix: Array) -> None:
        """Land a shot on its spot with its target at another (4, 4) world matrix."""
        self._list.poses[row] = matrix @ self._faces[row]
        self._aimed = None

    def lead_through(self, row: int, time: float, point: Array) -> None:
        """Shift a shot's aim, so that it passes a (3,) point in the world at `time`."""
        flight = self._aim().flights[row]
        elapsed = time - flight["start"]
        if elapsed <= 0:
            return
        passed = flight["point"] + (flight["velocity"] + flight["pull"] * elapsed / 2) * elapsed
        duration = self._list.landings[row] - flight["start"]
        self._list.poses[row, :3, 3] += (point - passed) * duration / elapsed
        self._aimed = None

    def find_impossible(self) -> dict[int, str]:
        """Return the numbers of the shots that are not fired, each with the reason."""
        reasons = {shot.number: rpt_("its gun or its target was deleted") for shot in self._orphans}
        are_from_behind = self._aim().are_from_behind
        is_shown = cache(may_be_seen)
        for row, (shot, target) in enumerate(zip(self.shots, self.targets, strict=True)):
            if shot.goal != AT_A_SHIELD:
                continue
            is_unstrapped = is_artists(target) and not is_strapped(target)
            if not self._are_up[row] or not is_shown(target) or is_unstrapped:
                reasons[shot.number] = rpt_("its shield is not up then")
            elif are_from_behind[row] and not is_volume(target):
                reasons[shot.number] = rpt_("its shield faces away from its gun")
        return reasons

    def list_threats(self, damage: DamageEvent) -> Iterator[ListedThreat]:
        """Yield the hit of each fired shot, if nothing comes between. `damage` is the volley's."""
        aimed = self._aim()
        landings = self._list.landings
        for row in self.find_fired_rows():
            shot = self.shots[row]
            threat = Threat(
                hit=Hit(landings[row], aimed.points[row], aimed.velocities[row]),
                size=shot.size or self.volley["size"],
                damage=damage if shot.damage is None else damage._replace(damage=shot.damage),
                deflect_target=self._list.deflect_targets.get(row),
                defence=shot.defence,
                side=shot.side,
            )
            key = (self.volley, shot.number)
            yield ListedThreat(key, self.targets[row], threat, shot.goal == AT_THE_BODY)

    def build_flights(self) -> VolleyShots:
        """Return the shots that are fired, for a sweep."""
        rows = self.find_fired_rows()
        shots = [self.shots[row] for row in rows]
        flights = self._aim().flights[rows]
        arcs = np.zeros(len(rows), ARC)
        for name in flights.dtype.names or ():
            arcs[name] = flights[name]
        arcs["fades"] = flights["end"]
        arcs["id"] = [shot.number for shot in shots]
        arcs["size"] = _fill_in([shot.size for shot in shots], 0)
        arcs["tinted"] = [shot.colour is not None for shot in shots]
        arcs["colour"] = _fill_in([shot.colour for shot in shots], (0, 0, 0)).reshape(-1, 3)
        damages = _fill_in([shot.damage for shot in shots], np.nan)
        deflect_targets = {
            self.shots[row].number: target for row, target in self._list.deflect_targets.items()
        }
        return VolleyShots(self.volley, arcs, self.settings.model, damages, deflect_targets)

    def find_fired_rows(self) -> list[int]:
        """Return the rows of the shots that are possible."""
        impossible = self.find_impossible()
        return [row for row, shot in enumerate(self.shots) if shot.number not in impossible]

    def _aim(self) -> AimedShots:
        """Return the flights, which are worked out again only after one of their ends has moved."""
        if self._aimed is None:
            lifetimes = Lifetimes(self.settings.lifetime or 0, get_fade_frames())
            if self.settings.response == Response.STOP or self.settings.has_arrows:
                # A shot that sticks is seen until the scene ends.
                until = bpy.context.scene.frame_end + get_fade_frames() + 1
                lifetimes = lifetimes._replace(until=until)
            self._aimed = aim_shots(self._list, self._launches, lifetimes, get_frame_rate())
        return self._aimed


def _build_shot_list(
    shots: Sequence[StoredShot], poses: Array, settings: VolleySettings, samples: Samples
) -> ShotList:
    """Return some shots as arrays. `poses` are the (shots, 4, 4) anchors of their spots."""
    read_deflect_target = cache(partial(_read_deflect_target, samples))
    deflect_targets = {}
    for row, shot in enumerate(shots):
        if shot.deflect_to:
            deflect_targets[row] = read_deflect_target(shot.deflect_to)
    return ShotList(
        frames=np.array([shot.frame for shot in shots]),
        goals=np.array([shot.goal for shot in shots], int),
        poses=poses,
        spots=np.reshape([shot.spot for shot in shots], (-1, 3)),
        arcs=_fill_in([shot.arc for shot in shots], settings.arc),
        swerves=_fill_in([shot.swerve for shot in shots], settings.swerve),
        deflect_targets=deflect_targets,
        loft=settings.preset.loft,
    )


def _fill_in(values: Iterable[object], default: object) -> Array:
    """Return the values as an array, with `default` for each None."""
    return np.array([default if value is None else value for value in values], float)


def _read_deflect_target(samples: Samples, obj: Object) -> DeflectTarget:
    """Return the track of a character's chest, or of the middle of an object's bounds."""
    corners = np.array(obj.bound_box) if has_surface(obj) else np.zeros((1, 3))
    return build_deflect_target(samples.frames[0], samples.get_anchor_matrices(obj), corners)


def read_ends_job(
    all_aims: Iterable[Aims], guarded: Container[Object], posers: Posers
) -> Job[None]:
    """End each flight where its gun and its shield are in the scene, with the guards on.

    A gun does not move straight from one frame to the next, and a guard moves shields and arms.
    `guarded` are the objects that guards move.
    """
    reads_by_time: defaultdict[float, list[Callable[[Depsgraph], None]]] = defaultdict(list)

    @cache
    def ensure_reader(gun: Source) -> RayReader:
        return RayReader([gun], get_depsgraph())

    def read_muzzle(aims: Aims, row: int, depsgraph: Depsgraph) -> None:
        aims.set_muzzle(row, ensure_reader(aims.guns[row]).read(depsgraph)[0, 0])

    def read_pose(aims: Aims, row: int, depsgraph: Depsgraph) -> None:
        aims.set_target_pose(row, read_world_matrix(aims.targets[row], depsgraph))

    for aims in all_aims:
        for row, (gun, target) in enumerate(zip(aims.guns, aims.targets, strict=True)):
            if gun in aims.moving_guns or (gun.object and find_wielder(gun.object) in guarded):
                reads_by_time[aims.starts[row]].append(partial(read_muzzle, aims, row))
            if target in guarded and not target.pose:
                reads_by_time[aims.shots[row].frame].append(partial(read_pose, aims, row))
    if not reads_by_time:
        return

    posers.restore_frame()
    # Reading the samples has put all these objects on this poser already.
    poser = posers.choose(RIGS, [])
    for _ in poser.run_up_job(max(reads_by_time) + 2):
        yield 0.0
    for done, time in enumerate(sorted(reads_by_time)):
        progress = done / len(reads_by_time)
        for read in reads_by_time[time]:
            read(poser.go_to(time))
        yield progress
    posers.restore_frame()


def explain_stopped_shots(
    aims: Aims, impacts: Mapping[str, list[Impact]], blocked: Container[ShotKey]
) -> dict[int, str]:
    """Return the numbers of the shots that do not get to their spots, each with the reason.

    `impacts` has those of each shot, by its name. `blocked` are those that a guard goes to meet.
    """
    reasons = {}
    for shot, target in zip(aims.shots, aims.targets, strict=True):
        shot_impacts = impacts[format_shot_name(aims.volley.name, shot.number)]
        if not shot_impacts:
            continue
        first = shot_impacts[0]
        if first.frame >= shot.frame - 2 * LEAD or find_whole(first.target) == target:
            continue
        if (
            (aims.volley, shot.number) in blocked
            and first.kind not in {BODY, SCENERY}
            and not is_barrier(target)
        ):
            continue
        # A shot that goes for the body, or past it, is there to be blocked.
        is_meant = shot.goal in {AT_THE_BODY, A_MISS} and first.kind != SCENERY
        if first.kind == BODY and find_owning_character(first.target) != target:
            is_meant = False
        if not is_meant:
            reasons[shot.number] = rpt_('"{}" is in the way').format(first.target.name)
    return reasons | aims.find_impossible()
