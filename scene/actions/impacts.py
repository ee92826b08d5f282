"""When and where projectiles first meet a shield, a cylinder or a posed mesh."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number, require_whole
from ...solvers.orientation import triangle_frames
from ..blender.lookup import Objects, as_objects, evaluated
from ..blender.wording import counted, listed
from ..model.limits import DEFAULT_DURATION, DEFAULT_SUBSTEPS, require_few_enough
from ..model.outcomes import Outcome
from ..model.stamps import Role, is_volume, objects_with, role_of, whole_of
from ..model.values import DEFAULT_LOOK, Look
from ..reading.characters import ancestors, bodies, character_of, has_surface
from ..reading.timeline import Job, frame_range, walk
from ..results.objects import check_look, remove
from ..shots.flares import Impact, spawn_flares
from ..shots.objects import ObjectShots
from ..shots.search import Search
from ..targets.kinds import by_kind, volume_kind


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
    look: Look = DEFAULT_LOOK,
    duration: float = DEFAULT_DURATION,
    ride: bool = True,
    markers: bool = False,
) -> Job[Impacts]:
    """Find when and where each projectile first meets `targets`, or anything visible.

    With `shields`, visible shields block too. Each impact gets a flare of the given `look`, which
    lasts `duration` frames and with `ride` moves with the spot. Earlier flares are replaced.
    """
    require_number("radius", radius, at_least=0)
    require_whole("substeps", substeps, at_least=1)
    require_number("duration", duration, above=0)
    check_look(look)
    projectiles = projectiles_in(projectiles)
    targets = _targets(targets, projectiles, shields)
    frames = default_frames(projectiles, frame_start, frame_end)
    steps = np.arange((len(frames) - 1) * int(substeps) + 1)
    shots, kinds = ObjectShots(projectiles), by_kind(targets)
    search = Search(shots.count, radius, duration if ride else 0)

    def visit(time: float, depsgraph: Depsgraph) -> None:
        obstacles = [kind.obstacles(objects, depsgraph) for kind, objects in kinds.items()]
        search.advance(time, shots.read(search.flying, depsgraph), obstacles)

    # Nothing is written until the last frame is swept, so cancelling has nothing to undo.
    yield from walk((frames[0] + steps / int(substeps)).tolist(), visit)

    strikes = search.strikes()
    rigged = {obj for obj in targets if character_of(obj).pose}
    impacts = [
        Impact(
            projectile=projectiles[strike.shot],
            target=strike.spot.part[0],
            kind=_kind(strike.spot.part[0], rigged),
            frame=strike.time,
            location=strike.spot.weights @ strike.corners[0],
            normal=triangle_frames(strike.corners[0][None])[0, :, 2],
        )
        for strike in strikes
    ]
    remove(obj for obj in objects_with(Role.FLARE) if not obj.library)
    flares = spawn_flares(impacts, strikes, look, duration=duration, markers=markers)
    through = [impact.projectile.name for impact in impacts if impact.kind == "BODY"]
    return Impacts(
        tuple(flares),
        rpt_("Found {} from {}").format(
            counted(len(impacts), "impact"), counted(len(projectiles), "projectile")
        ),
        (rpt_("Reached the body: {}").format(listed(through)),) if through else (),
        frames=frames,
        impacts=tuple(impacts),
        missed=tuple(compress(projectiles, search.flying)),
    )


def projectiles_in(projectiles: Objects) -> list[Object]:
    given = as_objects(projectiles)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for obj in given:
        # One that is only hidden by keys until it is fired still has a path.
        if not obj.evaluated_get(depsgraph).is_evaluated:
            evaluated(obj, depsgraph)
    if not (found := [obj for obj in given if not role_of(obj)]):
        raise ShieldCastError(n_("There are no projectiles: put moving objects in the collection"))
    require_few_enough(len(found))
    return found


def _targets(named: Objects | None, projectiles: list[Object], shields: bool) -> list[Object]:
    visible = [obj for obj in bpy.context.view_layer.objects if obj.visible_get()]
    targets = bodies([obj for obj in visible if not role_of(obj)] if named is None else named)
    if shields:
        targets += [
            obj for obj in visible if role_of(whole_of(obj)) == Role.RESULT and has_surface(obj)
        ]
    flying = set(projectiles)
    targets = [
        obj
        for obj in dict.fromkeys(targets)
        if flying.isdisjoint([obj, *ancestors(obj)]) and role_of(whole_of(obj)) != Role.FLARE
    ]
    if not targets:
        raise ShieldCastError(
            n_("There is nothing to hit: make a character, a shield or a volume active")
        )
    for volume in filter(is_volume, targets):
        volume_kind(volume)(volume).checked(bpy.context.evaluated_depsgraph_get())
    return targets


def _kind(target: Object, rigged: set[Object]) -> str:
    """Where some targets are rigged, they are the body and the other meshes are scenery."""
    if role := role_of(target):
        return role if is_volume(target) else "SHIELD"
    return "BODY" if target in rigged or not rigged else "SCENERY"
