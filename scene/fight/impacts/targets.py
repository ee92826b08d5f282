"""Finding what is in the way of shots, for a search and for `is_blocked`."""

import numpy as np
from bpy.types import Object
from numpy.typing import ArrayLike

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array, as_point_pairs
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.lines import cast_lines
from ...common.choices import require_size
from ...common.depsgraph import get_depsgraph
from ...common.lookup import Objects, as_objects, deduplicate, require_posable
from ...common.metadata import Role, find_whole, get_role, is_artists, is_volume
from ...common.rendered import go_by_render, is_in_render_layers
from ...common.visibility import (
    find_character,
    gather_barriers,
    gather_family_meshes,
    gather_meshes,
    gather_scenery,
    has_surface,
    list_parents,
)
from ...shields.look.wear import is_broken_now
from ...shields.volumes.kinds import find_volume_kind
from ..sampling.sampler import Sampler
from .settings import Search

_NEVER_STRUCK = {Role.FLARE, Role.REPLAY}


def is_rigged(obj: Object) -> bool:
    """Return whether the object is the artist's, and an armature carries or deforms it."""
    # Most of a set has neither a parent nor a modifier, and this runs on all of it.
    carrier = find_character(obj) if obj.parent or obj.modifiers else obj
    return bool(carrier.pose) and not get_role(obj)


def gather_targets(search: Search, shots: list[Object]) -> list[Object]:
    """Return all that a search's `shots` can strike. It refuses a target that has no pose."""
    if search.targets is None:
        scenery = gather_scenery()
        others = []
    else:
        scenery = []
        others = gather_meshes(search.targets)
    if search.shields:
        others += gather_barriers()
    others = [obj for obj in deduplicate(others) if get_role(find_whole(obj)) not in _NEVER_STRUCK]
    ignored = as_objects(search.ignore)
    scenery = _leave_out(scenery, shots, ignored)
    others = _leave_out(others, shots, ignored)
    if not scenery and not others:
        raise ShieldCastError(
            n_("There is nothing to hit: make a character, a shield or a volume active")
        )
    # The scenery needs no checks, as it is all the artist's and all in view.
    depsgraph = get_depsgraph()
    for target in others:
        require_posable(target, depsgraph)
        if is_volume(target):
            find_volume_kind(target)(target).checked(depsgraph)
    # A strapped prop is in both.
    return deduplicate([*scenery, *others])


@go_by_render()
def gather_named_targets(characters: list[Object], aimed_at: list[Object]) -> list[Object]:
    """Return the meshes of a volley's characters, and the artist's surfaces among `aimed_at`.

    They were named, so they stop shots even if they never render, as a stand-in for an actor.
    """
    meshes = gather_family_meshes(characters)
    with_meshes = set(map(find_character, meshes))
    for character in characters:
        if character not in with_meshes:
            meshes += gather_family_meshes([character])
    meshes += [obj for obj in aimed_at if is_artists(obj) and has_surface(obj)]
    return deduplicate(filter(is_in_render_layers, meshes))


def _leave_out(targets: list[Object], shots: list[Object], ignored: list[Object]) -> list[Object]:
    """Return the targets that are not ignored, and are neither a shot nor a part of one."""
    unwanted = {*shots, *ignored}
    targets = [obj for obj in targets if obj not in unwanted]
    if not shots:
        return targets
    flying = set(shots)
    return [obj for obj in targets if not obj.parent or flying.isdisjoint(list_parents(obj))]


def is_blocked(
    starts: ArrayLike, ends: ArrayLike, *, radius: float = 0.0, objects: Objects | None = None
) -> Array:
    """Return for each move whether a sphere of `radius` that makes it would strike a surface.

    `starts` and `ends` are (N, 3) points in the world. Surfaces block from both sides. Without
    `objects`, all that is visible counts, shields too.
    """
    starts, ends = as_point_pairs(starts=starts, ends=ends)
    require_size("radius", radius, at_least=0)
    targets = [*gather_scenery(), *gather_barriers()] if objects is None else gather_meshes(objects)
    targets = [obj for obj in targets if not is_broken_now(obj)]
    depsgraph = get_depsgraph()
    for target in targets:
        require_posable(target, depsgraph)
    sampler = Sampler.frozen(targets)
    lines = Moves.whole(starts, ends, radius)
    shares = cast_lines(sampler, sampler.number_objects(targets), lines, np.zeros(len(starts), int))
    return np.isfinite(shares)
