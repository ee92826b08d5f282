"""When and where shots meet a shield, a volume or a posed mesh, and what becomes of them."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number, require_whole
from ..blender.arrays import column
from ..blender.lookup import Objects, frames_per_second, require_editable, require_posable
from ..blender.unkeyed import UnkeyedValues
from ..blender.wording import counted, listed
from ..model.choices import Response, Spawn
from ..model.limits import (
    DEFAULT_DURATION,
    DEFAULT_SUBSTEPS,
    LARGEST_NUMBER,
    MOST_BOUNCINESS,
    MOST_FLARES,
    MOST_SAMPLES,
    require_size,
    require_within,
)
from ..model.outcomes import Outcome
from ..model.stamps import Role, is_volume, role_of, whole_of
from ..model.values import DEFAULT_LOOK, Look
from ..reading.characters import ancestors, barriers, bodies, character_of, scenery
from ..reading.ranges import animated_range, frame_range
from ..reading.timeline import Job, blocked_drivers
from ..results.dressing import is_dressed
from ..results.objects import check_look
from ..results.ripples import MOST_AT_ONCE, add_ripples, ripple_powers
from ..shots.aftermath import spots_on
from ..shots.clearing import clear_impacts
from ..shots.courses import gravity
from ..shots.flares import FlareTracks, Impact, add_markers, spawn_flares
from ..shots.gathering import projectiles_in
from ..shots.log import write_log
from ..shots.paths import Shot
from ..shots.search import Rules
from ..shots.sweeping import Sweep, sweeping
from ..targets.kinds import volume_kind


@dataclass(frozen=True, kw_only=True)
class Impacts(Outcome):
    frames: range
    impacts: tuple[Impact, ...]
    """In order of time. If there are flares, `results` has one for each."""
    missed: tuple[Object, ...]
    """The objects that met nothing, and the emitters of which no shot did."""
    missed_shots: tuple[Shot, ...] = ()
    """Every shot that met nothing, particles and points too."""
    blind_spots: tuple[str, ...] = ()
    """The warnings which say that the search could not see the motion."""

    @property
    def reached_body(self) -> list[Object]:
        return [impact.projectile for impact in self.impacts if impact.kind == "BODY"]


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
    own_size: bool = False,
    response: str = Response.PASS,
    bounciness: float = 1.0,
    fall: bool = False,
) -> Job[Impacts]:
    """Find when and where each shot meets `targets`, or anything visible, and block it.

    `projectiles` holds objects, particle emitters and node objects. A shot is a sphere of `radius`,
    or of its `own_size`. With `shields`, visible shields and force fields are targets too.

    `response` is PASS, VANISH, STOP or BOUNCE. A bounce keeps `bounciness` of the speed, and with
    `fall` the shot then drops under gravity. Each impact gets a ripple and a flare of the given
    `look`, for `duration` frames. All that an earlier search left is replaced.
    """
    require_size("radius", radius, at_least=0)
    require_whole("substeps", substeps, at_least=1)
    require_number("duration", duration, above=0, at_most=LARGEST_NUMBER)
    require_number("bounciness", bounciness, at_least=0, at_most=MOST_BOUNCINESS)
    check_look(look)
    if look.spawn == Spawn.BEAM:
        raise ShieldCastError(
            n_("An impact has no ray for a beam: choose another Type for the flares")
        )
    pull = gravity() * bool(fall)
    rules = Rules(radius, bool(own_size), Response.named(response, "response"), bounciness, pull)
    given = projectiles_in(projectiles)
    targets = _targets(targets, given, shields)
    frames = _default_frames(given, frame_start, frame_end, rules.response)
    require_within(
        len(frames) * substeps,
        MOST_SAMPLES,
        n_("samples"),
        n_("use fewer substeps, or a shorter range"),
    )
    for obj in given if rules.response != Response.PASS else ():
        require_editable(obj)
    tracks = FlareTracks(duration if ride and look.spawn != Spawn.NONE else 0)

    # Nothing is written until the last frame is swept, so cancelling has nothing to undo.
    run = yield from sweeping(given, targets, frames, int(substeps), rules, tracks)

    unkeyed = UnkeyedValues()
    impacts = _impacts(run, targets)
    warnings = []
    if through := [impact.name for impact in impacts if impact.kind == "BODY"]:
        warnings.append(rpt_("Reached the body: {}").format(listed(list(dict.fromkeys(through)))))
    is_crowd = len(impacts) > MOST_FLARES
    if is_crowd and (markers or look.spawn != Spawn.NONE):
        warnings.append(
            rpt_(
                "With over {:,} impacts, none gets an object or a marker: "
                "the list and the ripples have them all"
            ).format(MOST_FLARES)
        )
    clear_impacts()
    flares = []
    if look.spawn != Spawn.NONE and not is_crowd:
        flares = spawn_flares(impacts, tracks.of(run.strikes), look, duration)
    marked = add_markers(impacts, flares) if markers and not is_crowd else []
    helpers = run.volley.respond(run.courses, rules.response)
    ripples, left_out = _add_ripples(run, duration)
    helpers += ripples
    if left_out:
        warnings.append(
            rpt_("{} got no ripple, as one surface shows at most {} at once").format(
                counted(left_out, "impact"), MOST_AT_ONCE
            )
        )
    unkeyed.restore()
    bpy.context.view_layer.update()
    write_log(impacts, [*given, *targets], helpers, marked)

    missed = [
        run.volley.shot(n)
        for n in np.setdiff1d(np.arange(run.volley.count), run.strikes["shot"]).tolist()
    ]
    struck, blind_spots = {impact.projectile for impact in impacts}, _blind_spots(run, frames)
    warnings += [
        warning for shots in run.volley.kinds for warning in shots.warnings(rules.response)
    ]
    return Impacts(
        tuple(flares),
        rpt_("Found {} from {}").format(
            counted(len(impacts), "impact"), counted(run.volley.count, "projectile")
        ),
        (*warnings, *blind_spots),
        frames=frames,
        impacts=tuple(impacts),
        missed=tuple(dict.fromkeys(shot.object for shot in missed if shot.object not in struck)),
        missed_shots=tuple(missed),
        blind_spots=tuple(blind_spots),
    )


def _default_frames(
    given: list[Object], start: int | None, end: int | None, response: Response
) -> range:
    """The shots' animation if all have one; else the scene's range."""
    moving = all(animated_range([obj]) for obj in given if obj.parent not in given)
    frames = frame_range(given if moving else (), start, end)
    if end is None and response == Response.BOUNCE:
        # A shot flies on after its own keys end.
        return frame_range((), frames[0], max(frames[-1], bpy.context.scene.frame_end))
    return frames


def _targets(named: Objects | None, projectiles: list[Object], shields: bool) -> list[Object]:
    targets = bodies(scenery() if named is None else named)
    if shields:
        targets += barriers()
    flying = set(projectiles)
    targets = [
        obj
        for obj in dict.fromkeys(targets)
        if flying.isdisjoint([obj, *ancestors(obj)])
        and role_of(whole_of(obj)) not in {Role.FLARE, Role.REPLAY}
    ]
    if not targets:
        raise ShieldCastError(
            n_("There is nothing to hit: make a character, a shield or a volume active")
        )
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for target in targets:
        require_posable(target, depsgraph)
        if is_volume(target):
            volume_kind(target)(target).checked(depsgraph)
    return targets


def _impacts(run: Sweep, targets: list[Object]) -> list[Impact]:
    rigged = {obj for obj in targets if character_of(obj).pose and not role_of(obj)}
    strikes, impacts = run.strikes, []
    locations = spots_on(strikes["corners"], strikes["contact"])
    for strike, location in zip(strikes, locations, strict=True):
        shot, target = (
            run.volley.shot(int(strike["shot"])),
            run.parts.owners[strike["contact"]["part"]],
        )
        normal, kind = strike["contact"]["normal"].copy(), _kind(target, rigged)
        impacts.append(
            Impact(
                shot.object,
                target,
                kind,
                float(strike["time"]),
                location,
                normal,
                shot.index,
                shot.name,
            )
        )
    return impacts


def _add_ripples(run: Sweep, duration: float) -> tuple[list[Object], int]:
    """Returns their helpers, and how many impacts got none."""
    helpers, left_out = [], 0
    for part in np.unique(run.strikes["contact"]["part"]).tolist():
        target = run.parts.owners[part]
        if is_dressed(target) and not target.library:
            strikes = run.strikes[run.strikes["contact"]["part"] == part]
            width = column(target.matrix_world, 0).length or 1.0
            speeds = strikes["speed"] * frames_per_second() / width
            powers = ripple_powers(speeds, strikes["size"] / width)
            helper, dropped = add_ripples(
                target, strikes["on_target"], strikes["time"], powers, duration
            )
            helpers.append(helper)
            left_out += dropped
    return helpers, left_out


def _blind_spots(run: Sweep, frames: range) -> list[str]:
    if len(frames) == 1:
        return [rpt_("One frame holds no motion: search a range of frames")]
    if not run.volley.count or not run.saw_motion:
        return [
            rpt_("Nothing moved on frames {}-{}: check the shots and the range").format(
                frames[0], frames[-1]
            ),
            *blocked_drivers(),
        ]
    return blocked_drivers()


def _kind(target: Object, rigged: set[Object]) -> str:
    """Where some targets are rigged, they are the body and the other meshes are scenery."""
    if role := role_of(target):
        return role if is_volume(target) else "SHIELD"
    return "BODY" if target in rigged or not rigged else "SCENERY"
