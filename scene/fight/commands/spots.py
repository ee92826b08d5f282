"""Where a shot that the director places lands on its target, and which gun fires it."""

from dataclasses import replace

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils.bvhtree import BVHTree

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.orientation import UP
from ....solvers.vectors import transform_points
from ....solvers.volley.goals import AT_A_SHIELD, AT_THE_BODY, BY_HAND
from ....solvers.volley.placing import choose_muzzle, find_sight_lines, to_stored_spot
from ...common.arrays import Triple, as_triple, read_world_matrix
from ...common.clock import walk_frames_job
from ...common.jobs import run_job
from ...common.lookup import get_evaluated
from ...common.metadata import Role, find_whole, get_role, is_strapped
from ...common.rendered import go_by_render
from ...common.values import Source
from ...common.visibility import find_character, gather_barriers, gather_scenery, has_surface
from ...raycast.hits import raycast
from ...rigs.sources import RayReader
from ...shields.look.wear import is_broken_now
from ...shields.props import read_front_middle
from ..impacts.targets import is_blocked
from ..outputs.writing import suspend_outputs
from ..sampling.render_state import show_as_rendered
from ..volley.shots import StoredShot
from ..volley.stored import ListedVolley
from ..volley.turrets import gather_turrets


def require_landable(target: Object, depsgraph: Depsgraph) -> None:
    """Refuse a target that has no pose or no surface, or that is broken on the current frame."""
    get_evaluated(target, depsgraph)
    if not has_surface(target):
        raise ShieldCastError(
            n_('"{}" has no surface to land on: click a shield or a mesh'), target.name
        )
    if is_broken_now(find_whole(target)):
        raise ShieldCastError(
            n_('"{}" is broken on this frame: go to one on which it is whole'), target.name
        )


def find_spot(target: Object, location: Array, depsgraph: Depsgraph) -> Triple:
    """Return a (3,) location in the world as a shot's spot, in the target's own space."""
    return as_triple(to_stored_spot(read_world_matrix(target, depsgraph), location))


def aim_at_new_target(shot: StoredShot, before: StoredShot) -> StoredShot:
    """Return a shot whose target was just changed, with a spot and a goal that suit the new one.

    From one shield to another it keeps its spot. On anything else, it goes for the middle.
    """
    target = shot.target
    assert target
    if is_strapped(find_whole(target)):
        prop = find_whole(target)
        middle = read_front_middle(prop)
        return replace(shot, target=prop, spot=as_triple(middle), goal=AT_A_SHIELD)
    character = find_character(target)
    if character.pose and not get_role(target):
        return replace(shot, target=character, spot=(0, 0, 0), goal=AT_THE_BODY)
    if get_role(target) == Role.RESULT:
        was_on_a_shield = get_role(before.target) == Role.RESULT
        return replace(shot, spot=before.spot if was_on_a_shield else (0, 0, 0), goal=AT_A_SHIELD)
    return replace(shot, spot=_find_facing_spot(target, shot), goal=BY_HAND)


def _find_facing_spot(target: Object, shot: StoredShot) -> Triple:
    """Return where a ray from the shot's gun to the target's middle meets it on the shot's frame.

    With no gun or no hit, that is the middle itself.
    """
    local_middle = np.mean(target.bound_box, axis=0)
    spot = as_triple(local_middle)
    guns = [shot.gun] if shot.gun else []

    def cast_ray(_frame: float, depsgraph: Depsgraph) -> None:
        nonlocal spot
        middle = transform_points(read_world_matrix(target, depsgraph), local_middle)
        for muzzle, _ in RayReader(guns, depsgraph).read(depsgraph):
            # The solve refuses a shot at its own gun by name.
            if np.array_equal(middle, muzzle):
                continue
            hits = raycast(muzzle, middle - muzzle, objects=[target])
            if hits.hit[0]:
                spot = find_spot(target, hits.location[0], depsgraph)

    needed = [target, *[gun.object for gun in guns if gun.object]]
    with show_as_rendered(lambda: needed), suspend_outputs():
        run_job(walk_frames_job([shot.frame], cast_ray))
    return spot


def choose_gun(
    listed: ListedVolley, target: Object, location: Array, depsgraph: Depsgraph
) -> Source:
    """Return the gun that faces a (3,) world location on the target best, of those that see it."""
    guns = listed.guns
    if not guns:
        raise ShieldCastError(
            n_("The volley's guns were deleted: press Deal Again to get new ones")
        )
    # A shot at a turret comes from another gun, if there is one.
    guns = [gun for gun in guns if gun.object != target] or guns
    normal = _find_local_normal(target, find_spot(target, location, depsgraph), depsgraph)
    matrix = read_world_matrix(target, depsgraph)
    with go_by_render():
        turrets = gather_turrets(guns, listed.settings.characters)
        obstacles = [obj for obj in [*gather_scenery(), *gather_barriers()] if obj not in turrets]
    with show_as_rendered(lambda: [*obstacles, *[gun.object for gun in guns if gun.object]]):
        muzzles = RayReader(guns, depsgraph).read(depsgraph)[:, 0]
        starts, ends = find_sight_lines(muzzles, location)
        is_hidden = is_blocked(starts, ends, objects=obstacles)
    return guns[choose_muzzle(muzzles, is_hidden, location, matrix, normal)]


def _find_local_normal(target: Object, spot: Triple, depsgraph: Depsgraph) -> Array:
    """Return the (3,) normal of a mesh at a spot, in its own space. Anything else faces up."""
    normal = None
    if target.type == "MESH":
        # A tree of its own: in Blender 5.3, the one that a mesh keeps can outlive its vertices.
        tree = BVHTree.FromObject(target, depsgraph)
        normal = tree.find_nearest(spot)[1] if tree else None
    return np.array(normal or UP, float)
