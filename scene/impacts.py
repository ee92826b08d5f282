"""When and where projectiles first meet a shield, a cylinder or a posed mesh."""

from collections.abc import Iterable
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ..solvers.checks import Array, ShieldCastError, require_number, require_whole
from ..solvers.orientation import triangle_frames
from ..solvers.vectors import unit
from .characters import ancestors, bodies, character_of, has_surface
from .cylinders import posed_cylinder
from .flares import Impact, Trail, spawn_flares
from .lookup import Objects, as_objects, evaluated
from .recipes import Look, Outcome, require_few_enough
from .records import Role, role_of
from .results import check_look, objects_with, remove
from .sweeping import Contact, Sample, Spot
from .timeline import Job, frame_range, walk
from .wording import counted, listed

DEFAULT_SUBSTEPS = 4
DEFAULT_DURATION = 12.0

_DEFAULT_LOOK = Look()


@dataclass(frozen=True, kw_only=True)
class Impacts(Outcome):
    frames: range
    impacts: tuple[Impact, ...]
    """In order of time, one for each of `results`."""
    missed: tuple[Object, ...]
    """The projectiles that met nothing."""

    @property
    def reached_body(self) -> list[Object]:
        return [impact.projectile for impact in self.impacts if impact.kind == "BODY"]


class _Search:
    """Follows every projectile from one sample of the timeline to the next."""

    def __init__(
        self, projectiles: list[Object], targets: list[Object], radius: float, ride_for: float
    ) -> None:
        self.found: dict[int, tuple[Spot, Trail]] = {}
        self._projectiles, self._radius, self._ride_for = projectiles, radius, ride_for
        self._cylinders = objects_with(Role.CYLINDER, targets)
        self._meshes = [obj for obj in targets if obj not in self._cylinders]
        self._flying = np.arange(len(projectiles))
        self._headings = np.zeros((len(projectiles), 3))
        self._centres = np.zeros((len(projectiles), 3))
        self._riders: list[tuple[Spot, Trail]] = []
        self._last: tuple[float, Sample] | None = None

    def visit(self, time: float, depsgraph: Depsgraph) -> None:
        sample, flying = Sample(self._meshes, self._cylinders, depsgraph), self._flying
        centres = self._read_centres(depsgraph)
        if self._last and len(flying):
            # The nose, a radius ahead of the centre, is what touches.
            starts = self._centres[flying] + self._headings[flying] * self._radius
            headings = unit((centres - self._centres[flying]).T).T
            moved = headings.any(axis=1)
            self._headings[flying[moved]] = headings[moved]
            ends = centres + self._headings[flying] * self._radius
            self._record(sample.contacts(self._last[1], starts, ends), self._last[0], time)
        self._centres[flying], self._last = centres, (time, sample)
        self._ride(time, sample)

    def _read_centres(self, depsgraph: Depsgraph) -> Array:
        flying = [self._projectiles[index] for index in self._flying.tolist()]
        points = [obj.evaluated_get(depsgraph).matrix_world.translation[:] for obj in flying]
        centres = np.array(points, float).reshape(-1, 3)
        if not (finite := np.isfinite(centres).all(axis=1)).all():
            broken = flying[finite.argmin()]
            raise ShieldCastError(f'"{broken.name}" is at NaN or infinity: repair its animation')
        return centres

    def _record(self, contacts: Iterable[Contact], before: float, now: float) -> None:
        latest_first = sorted(contacts, key=lambda contact: -contact.fraction)
        first = {int(self._flying[contact.projectile]): contact for contact in latest_first}
        for index, contact in first.items():
            time = before + (now - before) * contact.fraction
            self.found[index] = contact.spot, Trail(contact.spot.weights, [time], [contact.corners])
            self._riders += [self.found[index]] if self._ride_for else []
        self._flying = np.setdiff1d(self._flying, list(first), assume_unique=True)

    def _ride(self, time: float, sample: Sample) -> None:
        if time % 1:
            return
        for spot, trail in self._riders:
            # Blender merges keys that are closer than a hundredth of a frame.
            if time > trail.times[-1] + 0.02 and (corners := sample.corners_of(spot)) is not None:
                trail.times.append(time)
                trail.corners.append(corners)
        self._riders = [r for r in self._riders if time < r[1].times[0] + self._ride_for]


def default_frames(projectiles: Iterable[Object], start: int | None, end: int | None) -> range:
    """The projectiles' keys if all have some; else the scene's range."""
    projectiles = list(projectiles)
    keyed = all(obj.animation_data and not obj.animation_data.drivers for obj in projectiles)
    keyed = keyed and not any(obj.constraints for obj in projectiles)
    return frame_range(projectiles if keyed else (), start, end)


def finding_impacts(
    projectiles: Objects,
    targets: Objects | None = None,
    *,
    frame_start: int | None = None,
    frame_end: int | None = None,
    radius: float = 0.0,
    substeps: int = DEFAULT_SUBSTEPS,
    shields: bool = True,
    look: Look = _DEFAULT_LOOK,
    duration: float = DEFAULT_DURATION,
    ride: bool = True,
    markers: bool = False,
) -> Job[Impacts]:
    """Nothing is written until the last frame is swept, so cancelling has nothing to undo."""
    require_number("radius", radius, at_least=0)
    require_whole("substeps", substeps, at_least=1)
    require_number("duration", duration, above=0)
    check_look(look)
    projectiles = projectiles_in(projectiles)
    targets = _targets(targets, projectiles, shields)
    frames = default_frames(projectiles, frame_start, frame_end)
    steps = np.arange((len(frames) - 1) * int(substeps) + 1)
    search = _Search(projectiles, targets, radius, duration if ride else 0)

    yield from walk((frames[0] + steps / int(substeps)).tolist(), search.visit)

    found = sorted(search.found.items(), key=lambda item: (item[1][1].times[0], item[0]))
    rigged = {obj for obj in targets if character_of(obj).pose}
    impacts = [
        Impact(
            projectiles[index],
            target := spot.part[0],
            _kind(target, rigged),
            trail.times[0],
            trail.weights @ trail.corners[0],
            triangle_frames(trail.corners[0][None])[0, :, 2],
        )
        for index, (spot, trail) in found
    ]
    remove(obj for obj in objects_with(Role.IMPACT) if not obj.library)
    trails = [trail for _, (_, trail) in found]
    flares = spawn_flares(impacts, trails, look, duration=duration, markers=markers)
    through = [impact.projectile.name for impact in impacts if impact.kind == "BODY"]
    return Impacts(
        tuple(flares),
        f"Found {counted(len(impacts), 'impact')} from {counted(len(projectiles), 'projectile')}",
        (f"Reached the body: {listed(through)}",) if through else (),
        frames=frames,
        impacts=tuple(impacts),
        missed=tuple(obj for index, obj in enumerate(projectiles) if index not in search.found),
    )


def projectiles_in(projectiles: Objects) -> list[Object]:
    given = as_objects(projectiles)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for obj in given:
        # One that is only hidden by keys until it is fired still has a path.
        if not obj.evaluated_get(depsgraph).is_evaluated:
            evaluated(obj, depsgraph)
    if not (found := [obj for obj in given if not role_of(obj)]):
        raise ShieldCastError("There are no projectiles: put moving objects in the collection")
    require_few_enough(len(found))
    return found


def _targets(named: Objects | None, projectiles: list[Object], shields: bool) -> list:
    visible = [obj for obj in bpy.context.view_layer.objects if obj.visible_get()]
    targets = bodies([obj for obj in visible if not role_of(obj)] if named is None else named)
    if shields:
        targets += [obj for obj in objects_with(Role.RESULT, visible) if has_surface(obj)]
    flying = set(projectiles)
    targets = [
        obj
        for obj in dict.fromkeys(targets)
        if flying.isdisjoint([obj, *ancestors(obj)]) and role_of(obj) != Role.IMPACT
    ]
    if not targets:
        raise ShieldCastError(
            "There is nothing to hit: make a character, a shield or a cylinder active"
        )
    for cylinder in objects_with(Role.CYLINDER, targets):
        posed_cylinder(cylinder, bpy.context.evaluated_depsgraph_get())
    return targets


def _kind(target: Object, rigged: set[Object]) -> str:
    """Where some targets are rigged, they are the body and the other meshes are scenery."""
    if role := role_of(target):
        return "CYLINDER" if role == Role.CYLINDER else "SHIELD"
    return "BODY" if target in rigged or not rigged else "SCENERY"
