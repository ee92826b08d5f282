"""Add Volley and Shoot Here."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ...solvers.checks import as_point
from ...solvers.orientation import UP
from ...solvers.vectors import unit
from ..blender.arrays import matrix_now, moved, triple
from ..blender.lookup import evaluated, original_of
from ..core.stamps import whole_of
from ..core.timeline import Job
from ..core.visibility import barriers, has_surface, scenery
from ..fight.decided import require_fireable
from ..fight.reports import Volley
from ..fight.solve import solving, stored_fight
from ..impacts.targets import is_blocked
from ..rigs.skeleton import Build
from ..rigs.sources import RayReader
from ..wear.state import is_broken_now
from .recipe import VolleyRecipe
from .shots import BY_HAND, ListedShot
from .stage import turrets_of
from .stored import ListedVolley, add_volley_object, recipe_in


def adding_volley(recipe: VolleyRecipe) -> Job[Volley]:
    fight = stored_fight()
    require_fireable(recipe)
    build = Build(recipe.character)
    volley = fight.new_holder(add_volley_object(recipe.character, build))
    fight.volleys[volley] = ListedVolley(recipe)
    return (yield from solving(fight)).of_volley(volley)


def shooting_here(volley: Object, target: Object, point: ArrayLike) -> Job[Volley]:
    """Add a shot to a volley, which lands on the current frame at `point` on `target`."""
    volley = original_of(volley)
    target = original_of(target)
    place = as_point("point", point)
    recipe = recipe_in(volley)
    fight = stored_fight(about=volley)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    posed = evaluated(target, depsgraph)
    if not has_surface(target):
        raise ShieldCastError(
            n_('"{}" has no surface to land on: click a shield or a mesh'), target.name
        )
    if is_broken_now(whole_of(target)):
        raise ShieldCastError(
            n_('"{}" is broken on this frame: go to one on which it is whole'), target.name
        )
    if not recipe.guns:
        raise ShieldCastError(
            n_('The guns of "{}" were deleted: change its Seed to get new ones'), volley.name
        )
    pose = matrix_now(target, depsgraph)
    spot = triple(moved(np.linalg.pinv(pose), place).astype(np.float32))
    is_found, _, normal, _ = (
        posed.closest_point_on_mesh(spot) if target.type == "MESH" else [None] * 4
    )
    muzzles = RayReader(recipe.guns, depsgraph).read(depsgraph)[:, 0]
    facings = unit((muzzles - place).T).T @ pose[:3, :3] @ triple(normal if is_found else UP)
    turrets = turrets_of(recipe.guns, recipe.character)
    solids = [obj for obj in [*scenery(), *barriers()] if obj not in turrets]
    is_hidden = is_blocked(muzzles, place + (muzzles - place) * 0.002, objects=solids)
    own = fight.volleys[volley]
    number = max((shot.number for shot in own.shots), default=-1) + 1
    frame = round(bpy.context.scene.frame_current_final)
    gun = recipe.guns[np.lexsort((-facings, is_hidden))[0]]
    shot = ListedShot(number, frame, gun, target, spot, BY_HAND)
    fight.volleys[volley] = replace(own, shots=(*own.shots, shot))
    return (yield from solving(fight)).of_volley(volley)
