"""The director's notes: each changes one shot of a volley, and names any other that it moved."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils.bvhtree import BVHTree
from numpy.typing import ArrayLike

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array, as_point, require_number
from ....solvers.orientation import UP
from ....solvers.vectors import transform_points, unit
from ...common.arrays import Triple, as_triple, read_world_matrix
from ...common.choices import LARGEST_NUMBER, require_frame
from ...common.clock import walk_frames_job
from ...common.jobs import Job, run_job
from ...common.lookup import (
    find_by_name,
    format_names,
    get_evaluated,
    get_metres_per_unit,
    get_original,
    require_posable,
    rpt_,
)
from ...common.metadata import Role, find_whole, get_role
from ...common.options import option, with_options
from ...common.values import Source
from ...common.visibility import find_character, gather_barriers, gather_scenery, has_surface
from ...raycast.hits import raycast
from ...rigs.sources import RayReader
from ...shields.look.wear import is_broken_now
from ..impacts.found import Found, Impact
from ..impacts.targets import is_blocked
from ..outputs.writing import outputs_suspended
from ..projectiles.base import numbered
from ..reports import Volley
from ..settings import Fight, require_fireable
from ..solve import recolour_job, solve_job
from ..volley.aim import Aims
from ..volley.listing import listing
from ..volley.settings import as_gun
from ..volley.shots import (
    ADDED,
    AT_A_SHIELD,
    AT_THE_BODY,
    BY_HAND,
    StoredShot,
    free_numbers,
    in_time_order,
)
from ..volley.stage import turrets_of
from ..volley.stored import ListedVolley
from .update import impacts
from .volleys import fight_of

KEEP: Any = "KEEP"
"""For an argument that is left out, as None gives a shot its volley's setting back."""
_UNMOVED = 0.005
"""In metres."""


def _note(label: str, description: str, shown: object = None, **settings: Any) -> Any:
    """With nothing `shown`, it is an object."""
    if shown is None:
        settings = {"type": Object, "poll": lambda _, obj: isinstance(obj, Object)}
    return option(KEEP, label, description, shown=shown, **settings)


@with_options
def edit_shot_job(
    volley: Object,
    name: str,
    *,
    frame: int = _note("Frame", "On which it lands", 1),
    gun: Object | Source = _note("Gun", "What fires it"),
    target: Object = _note("Target", "The shield, character or object that it lands on"),
    size: float | None = _note("Size", "Its radius", 0.02, subtype="DISTANCE", min=0, step=1),
    colour: Triple | None = _note(
        "Colour", "Of the shot and its hit", (1.0,) * 3, subtype="COLOR", min=0, soft_max=1
    ),
    damage: float | None = _note(
        "Damage", "The share of a shield's charge that it takes", 0.0, min=0
    ),
    arc: float | None = _note(
        "Arc", "Lob it this high above the straight line", 0.0, subtype="DISTANCE"
    ),
    swerve: float | None = _note(
        "Swerve", "Bend it this far to its right", 0.0, subtype="DISTANCE"
    ),
    deflect_to: Object | None = _note("Deflect To", "What its ricochet is sent at"),
) -> Job[Volley]:
    """Change one shot. None gives it the volley's setting again, or ends its deflection."""
    given = {key: value for key, value in locals().items() if key in _CHECKS and value is not KEEP}
    fight, volley = fight_of(volley)
    before = _named(fight, volley, name)
    (shown,) = listing(volley, [before])
    # What is only shown, and not changed, goes on following the volley.
    given = {
        key: value for key, value in given.items() if not _is_as_shown(value, getattr(shown, key))
    }
    changes = {key: _CHECKS[key](key, value) for key, value in given.items()}
    shot = before.edited(**changes)
    if shot.gun:
        require_fireable(replace(fight.volleys[volley].recipe, guns=shot.gun))
    if "target" in changes:
        shot = _onto_target(shot, before)
    return (yield from _noting(fight, volley, shot.number, shot, changes))


def remove_shot_job(volley: Object, name: str) -> Job[Volley]:
    """Take one shot out of its volley."""
    fight, volley = fight_of(volley)
    return (yield from _noting(fight, volley, _named(fight, volley, name).number, None))


def shoot_here_job(volley: Object, target: Object, point: ArrayLike, name: str = "") -> Job[Volley]:
    """Add a shot to a volley, which lands on the current frame at `point` on `target`.

    With a `name`, that shot lands there instead, on its own frame.
    """
    target = get_original(target)
    place = as_point("point", point)
    fight, volley = fight_of(volley)
    own = fight.volleys[volley]
    depsgraph = bpy.context.evaluated_depsgraph_get()
    get_evaluated(target, depsgraph)
    if not has_surface(target):
        raise ShieldCastError(
            n_('"{}" has no surface to land on: click a shield or a mesh'), target.name
        )
    if is_broken_now(find_whole(target)):
        raise ShieldCastError(
            n_('"{}" is broken on this frame: go to one on which it is whole'), target.name
        )
    spot = _spot_on(target, place, depsgraph)
    if name:
        shot = _named(fight, volley, name).edited(target=target, spot=spot, goal=BY_HAND)
    else:
        frame = round(bpy.context.scene.frame_current_final)
        gun = _best_gun(own, target, place, depsgraph)
        shot = StoredShot(next(free_numbers(own.shots)), frame, gun, target, spot, BY_HAND, ADDED)
    return (yield from _noting(fight, volley, shot.number, shot))


def _noting(
    fight: Fight,
    volley: Object,
    number: int,
    shot: StoredShot | None,
    changed: Collection[str] | None = None,
) -> Job[Volley]:
    """Puts `shot` in place of that of this number."""
    own = fight.volleys[volley]
    shots = [other for other in own.shots if other.number != number]
    fight.volleys[volley] = replace(
        own, shots=tuple(in_time_order([*shots, *filter(None, [shot])]))
    )
    name = numbered(volley.name, number)

    def check(all_aims: list[Aims], found: Found) -> None:
        (aims,) = (aims for aims in all_aims if aims.volley == volley)
        first = min(own.frames[0], bpy.context.scene.frame_start)
        for each, start in zip(aims.shots, aims.starts, strict=True):
            if each.number == number and "frame" in (changed or ()) and start < first:
                raise ShieldCastError(
                    n_('"{}" would have no time to fly: choose frame {} or later'),
                    name,
                    math.ceil(each.frame + first - start),
                )
        if "deflect_to" in (changed or ()) and name in (
            found.shots.shot(n).name for n in found.turned_away
        ):
            raise ShieldCastError(
                n_('"{}" cannot be sent behind its shield: choose something in front of it'), name
            )

    before = _landings(impacts())
    if changed is not None and set(changed) <= {"colour"}:
        solved = yield from recolour_job(fight)
    else:
        solved = yield from solve_job(fight, check, is_note=True)
    after = _landings(solved.found.impacts)
    others = [other for other in dict.fromkeys([*before, *after]) if other != name]
    outcome = solved.of_volley(volley)
    if changed_too := [
        other for other in others if not _is_same(before.get(other), after.get(other))
    ]:
        outcome = outcome.with_warnings(
            rpt_("That also changed {}").format(format_names(changed_too))
        )
    summary = rpt_('Changed "{}"') if len(shots) < len(own.shots) else rpt_('Added "{}"')
    summary = summary if shot else rpt_('Removed "{}"')
    return replace(outcome, summary=summary.format(name))


def _is_as_shown(value: Any, shown: Any) -> bool:
    if isinstance(shown, Source) and not isinstance(value, Source):
        return value == shown.object
    if isinstance(shown, float | tuple):
        with suppress(TypeError, ValueError):
            return np.array_equal(np.array(value, np.float32), np.array(shown, np.float32))
    return value is shown or (type(value) is type(shown) and value == shown)


def _landings(hits: Sequence[Impact]) -> dict[str, Impact]:
    return {hit.name: hit for hit in reversed(hits)}


def _is_same(one: Impact | None, other: Impact | None) -> bool:
    if not one or not other:
        return False
    gap = math.dist(one.location, other.location) * get_metres_per_unit()
    return (one.target, one.broke) == (other.target, other.broke) and gap <= _UNMOVED


def _named(fight: Fight, volley: Object, name: str) -> StoredShot:
    shots = {numbered(volley.name, shot.number): shot for shot in fight.volleys[volley].shots}
    return find_by_name(shots, str(name), n_("shot"))


def _spot_on(target: Object, place: Array, depsgraph: Depsgraph) -> Triple:
    """As it will be stored, so that the next solve gives the very same flight."""
    return as_triple(
        transform_points(np.linalg.pinv(read_world_matrix(target, depsgraph)), place).astype(
            np.float32
        )
    )


def _onto_target(shot: StoredShot, before: StoredShot) -> StoredShot:
    """On another shield it keeps its spot. On anything else, it goes for the middle."""
    target = shot.target
    assert target
    if find_character(target).pose and not get_role(target):
        return replace(shot, target=find_character(target), spot=(0, 0, 0), goal=AT_THE_BODY)
    if get_role(target) == Role.RESULT:
        spot = (
            before.spot if before.target and get_role(before.target) == Role.RESULT else (0, 0, 0)
        )
        return replace(shot, spot=spot, goal=AT_A_SHIELD)
    spots = [as_triple(np.mean(target.bound_box, axis=0))]

    def find_surface(_: float, depsgraph: Depsgraph) -> None:
        middle = transform_points(read_world_matrix(target, depsgraph), np.array(spots[0]))
        for muzzle, _ in RayReader(filter(None, [shot.gun]), depsgraph).read(depsgraph):
            hits = raycast(muzzle, middle - muzzle, objects=[target])
            spots.extend(_spot_on(target, place, depsgraph) for place in hits.location[hits.hit])

    with outputs_suspended():
        run_job(walk_frames_job([shot.frame], find_surface))
    return replace(shot, spot=spots[-1], goal=BY_HAND)


def _best_gun(own: ListedVolley, target: Object, place: Array, depsgraph: Depsgraph) -> Source:
    """Of those that see the place, the one that faces it best."""
    if not (guns := own.guns):
        raise ShieldCastError(
            n_("The volley's guns were deleted: press Deal Again to get new ones")
        )
    spot = _spot_on(target, place, depsgraph)
    # A tree of its own: in Blender 5.3, the one that a mesh keeps can outlive its vertices.
    tree = BVHTree.FromObject(target, depsgraph) if target.type == "MESH" else None
    normal = tree and tree.find_nearest(spot)[1]
    ways = RayReader(guns, depsgraph).read(depsgraph)[:, 0] - place
    facings = (
        unit(ways.T).T @ read_world_matrix(target, depsgraph)[:3, :3] @ as_triple(normal or UP)
    )
    turrets = turrets_of(guns, own.recipe.characters)
    solids = [obj for obj in [*gather_scenery(), *gather_barriers()] if obj not in turrets]
    is_hidden = is_blocked(place + ways, place + ways * 0.002, objects=solids)
    return guns[np.lexsort((-facings, is_hidden))[0]]


def _frame(name: str, value: float) -> int:
    require_frame(name, value)
    return round(value)


def _object(_: str, obj: Object) -> Object:
    require_posable(obj := get_original(obj), bpy.context.evaluated_depsgraph_get())
    return obj


def _or_none(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda name, value: None if value is None else check(name, value)


def _number(name: str, value: float, **limits: float) -> float:
    require_number(name, value, at_most=LARGEST_NUMBER, **limits)
    return float(np.float32(value))


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "frame": _frame,
    "gun": lambda _, gun: as_gun(gun),
    "target": _object,
    "deflect_to": _or_none(lambda name, obj: find_character(_object(name, obj))),
    "size": _or_none(partial(_number, above=0)),
    "damage": _or_none(partial(_number, at_least=0)),
    "arc": _or_none(partial(_number, at_least=-LARGEST_NUMBER)),
    "swerve": _or_none(partial(_number, at_least=-LARGEST_NUMBER)),
    "colour": _or_none(
        lambda name, rgb: tuple(_number(name, part, at_least=0) for part in as_point(name, rgb))
    ),
}
