"""Whether the fight is out of date: whether the scene is still the one that it was solved in.

A solve stores a fingerprint of what it rested on. That has checksums of keys and settings, which
need no change of frame, and the pose hash of each frame, which notices any other cause.
"""

import math
from collections.abc import Iterable
from contextlib import ExitStack

import bpy
from bpy.types import Depsgraph, Object

from ...solvers.pose_hash import are_different
from ...solvers.vectors import transform_points
from ..common.animation import (
    MOTION_PATHS,
    find_all_constraints_to,
    find_animated_paths,
    get_constraint_holders,
)
from ..common.arrays import read_world_matrix
from ..common.changes import compute_checksums_job, is_plain
from ..common.clock import walk_frames_job
from ..common.depsgraph import freeze_depsgraph
from ..common.guard_constraints import gather_guard_helpers, suspend_guard_constraints
from ..common.jobs import Job, run_job
from ..common.lookup import as_objects, deduplicate, get_metres_per_unit
from ..common.metadata import (
    METADATA_KEY,
    OVERLAY_ROLES,
    Role,
    find_local_objects,
    get_role,
    is_artists,
    is_strapped,
    update_metadata,
)
from ..common.owned_constraints import summarize_constraint_changes
from ..common.rendered import go_by_render
from ..common.simulations import find_unbaked_simulations, gather_effectors
from ..common.timeline import gather_dependencies, may_have_unkeyed_values
from ..common.visibility import (
    gather_barriers,
    gather_scenery,
    has_surface,
    list_parents,
    may_be_seen,
)
from ..raycast.meshes import is_one_mesh
from ..shields.look.wear import BREAK_FRAME
from .checks import require_no_edit_mode
from .impacts.groups import build_search_group
from .impacts.records import read_impacts
from .impacts.search import hash_shots_job
from .impacts.targets import gather_named_targets
from .outputs.base import list_editable_objects
from .outputs.blocked import gather_path_overrides
from .outputs.writing import suspend_outputs
from .pose_table import PoseTable, read_pose_table, store_pose_table
from .projectiles.base import get_gravity
from .sampling.hashing import ShotHashes
from .sampling.render_state import is_shown_as_rendered, show_as_rendered
from .sampling.sampler import Sampler
from .settings import HOLDERS, Fight, read_fight
from .volley.stored import build_generation_key

IN_DETAIL = "in detail"
"""The entry that marks checksums as today's, which go by the render."""
_SETTINGS = "settings"
_PORTABLE = "portable"
_OBJECTS_AT_ONCE = 20
_MOST_DRIFT = 0.02
"""In metres, of an old fight's hit from its target."""


@go_by_render()
def gather_watched(fight: Fight) -> list[Object]:
    """Return all that the fight's shots can meet or are sent at, its guns, and the guarded rigs."""
    objects = [
        obj for search in fight.searches.values() for obj in build_search_group(search).targets
    ]
    objects += [obj for obj in gather_guns(fight) if _may_move_by_itself(obj)]
    if fight.volleys or fight.guards:
        objects += [*gather_scenery(), *gather_barriers()]
    characters = [guard.character for guard in fight.guards.values()]
    objects += [*characters, *_gather_cued(), *_gather_aimed_at(fight)]
    for listed in fight.volleys.values():
        characters += listed.settings.characters
    return deduplicate([*objects, *gather_named_targets(deduplicate(characters), [])])


def gather_read_objects(fight: Fight) -> list[Object]:
    """Return every object whose pose a solve of the fight may read."""
    objects = [*gather_watched(fight), *gather_guns(fight), *_gather_shots(fight)]
    for listed in fight.volleys.values():
        objects += [*listed.settings.characters, *listed.targets]
    objects += [obj for obj in bpy.context.scene.objects if obj.type == "CAMERA"]
    # A shield's volume, the parts of a shot and the controls of a rig are read too.
    return gather_dependencies(gather_hashed(objects)) + objects


def gather_hashed(watched: Iterable[Object]) -> list[Object]:
    """Return those that could change with no sign of it in their checksums."""
    return [obj for obj in watched if not is_plain(obj)]


def store_pose_hashes(
    holder: Object, sampler: Sampler, frames: range, hashed: list[Object]
) -> None:
    """Keep what the sampler has hashed on the fight's object. Call it after the outputs."""
    whole = sampler.sum_hashes(frames, hashed)
    free = sampler.sum_hashes(frames, _keep_free(hashed))
    store_pose_table(holder, PoseTable(frames, whole, free, sampler.shot_hashes))


def store_checksums(holder: Object, fight: Fight) -> None:
    """Note that the fight was solved in the scene as it is now."""
    of_scene = run_job(checksum_scene_job(fight, gather_watched(fight)))
    checksums = {_SETTINGS: checksum_settings(fight), **of_scene, IN_DETAIL: True}
    update_metadata(holder, checksums=checksums)


def store_settings_checksum(holder: Object, fight: Fight) -> None:
    """Note that a note has changed the fight's settings. What else was out of date, stays so."""
    checksums = holder[METADATA_KEY]["checksums"].to_dict()
    update_metadata(holder, checksums=checksums | {_SETTINGS: checksum_settings(fight)})


def are_settings_as_solved(fight: Fight) -> bool:
    """Return whether the volleys, guards, searches and breaks in the scene are as last solved."""
    holders = find_local_objects(Role.FIGHT)
    if len(holders) != 1:
        return False
    return holders[0][METADATA_KEY]["checksums"].get(_SETTINGS) == checksum_settings(fight)


def is_out_of_date() -> bool:
    """Whether anything that the fight rests on has changed since it was solved."""
    holders = find_local_objects(Role.FIGHT)
    if holders:
        require_no_edit_mode()
    if run_job(glance_job(at_pose=False)):
        return True
    if not holders:
        return False
    fight = read_fight()
    with show_as_rendered(lambda: gather_read_objects(fight)):
        table = read_pose_table(holders[0])
        return _have_poses_changed(fight, table) if table else _have_impacts_moved(holders[0])


def _have_poses_changed(fight: Fight, table: PoseTable) -> bool:
    """Play the fight's frames, and return whether a target or a shot is unlike its stored hash."""
    if not table.frames:
        return False
    hashed = gather_hashed(gather_watched(fight))
    with ExitStack() as undo:
        released = [override.owner for override in gather_path_overrides()]
        sampler = Sampler.over_time(hashed, undo, released=released, trusts_still=False)
        undo.callback(bpy.context.view_layer.update)
        undo.enter_context(freeze_depsgraph())
        undo.enter_context(suspend_outputs())
        if _have_shots_changed(sampler, table.shots.get(True)):
            return True
        undo.enter_context(suspend_guard_constraints())
        undo.callback(sampler.posers.restore_frame)
        sampler.forget_followers()
        sampler.start_hashing()
        if _have_shots_changed(sampler, table.shots.get(False)):
            return True
        for _ in sampler.hash_job(table.frames, sampler.number_objects(hashed)):
            pass
    return are_different(sampler.sum_hashes(table.frames, hashed), table.whole)


def _have_shots_changed(sampler: Sampler, stored: ShotHashes | None) -> bool:
    if not stored or not stored.by_frame:
        return False
    now = run_job(hash_shots_job(sampler, stored)).by_frame
    if not now.keys() >= stored.by_frame.keys():
        return True
    return any(are_different(now[frame], before) for frame, before in stored.by_frame.items())


def glance_job(at_pose: bool = True) -> Job[bool]:
    """Tell the same as far as it shows on the current frame, in short steps. It changes nothing.

    Without `at_pose`, it compares only keys and settings.
    """
    holders = find_local_objects(Role.FIGHT)
    if len(holders) != 1:
        return bool(holders or find_local_objects(*HOLDERS, Role.EFFECT, Role.GUN))
    yield 0.0
    fight = read_fight()
    yield 0.0
    if not are_settings_as_solved(fight):
        return True
    yield 0.0
    watched = gather_watched(fight)
    stored = holders[0][METADATA_KEY]["checksums"].to_dict()
    checksums = yield from checksum_scene_job(fight, watched)
    if any(stored.get(name, checksum) != checksum for name, checksum in checksums.items()):
        return True
    return at_pose and (yield from _glance_at_pose_job(holders[0], watched))


def _glance_at_pose_job(holder: Object, watched: list[Object]) -> Job[bool]:
    """Return whether the viewport shows the current frame, and that is unlike its stored hash."""
    table = read_pose_table(holder)
    frame = bpy.context.scene.frame_current_final
    # After a jump of the playhead, a simulation shows what playback never would.
    if not table or frame % 1 or int(frame) not in table.frames or find_unbaked_simulations():
        return False
    yield 1.0
    free = _keep_free(gather_hashed(watched))
    if not is_shown_as_rendered(free):
        return False
    sampler = Sampler.frozen(free)
    targets = sampler.number_objects(free)
    for first in range(0, len(free), _OBJECTS_AT_ONCE):
        yield 1.0
        sampler.start_hashing()
        yield from sampler.hash_job(range(0), targets[first : first + _OBJECTS_AT_ONCE])
    stored_hash = table.free[table.frames.index(int(frame))]
    if not are_different(sampler.sum_hashes(range(1), free), stored_hash):
        return False
    return not any(map(may_have_unkeyed_values, gather_dependencies(free)))


def _gather_shots(fight: Fight) -> list[Object]:
    shots = [search.projectiles for search in fight.searches.values()]
    shots += [guard.shots for guard in fight.guards.values()]
    return [obj for each in shots for obj in as_objects(each)]


def _gather_aimed_at(fight: Fight) -> list[Object]:
    """Return what shots land on or are deflected to, less what a fight watches in any case."""
    objects = []
    for listed in fight.volleys.values():
        known = {*listed.settings.characters, *[gun.object for gun in listed.guns]}
        for obj in filter(is_artists, listed.targets):
            if (obj not in known or has_surface(obj)) and not is_strapped(obj):
                objects.append(obj)
    with go_by_render():
        return [obj for obj in objects if not (has_surface(obj) and may_be_seen(obj))]


def _may_move_by_itself(gun: Object) -> bool:
    """Return whether a gun is the artist's, or one of ours that does more than stand there."""
    if is_artists(gun) or any(map(is_artists, gather_dependencies([gun]))):
        return True
    return any(find_animated_paths(obj) & MOTION_PATHS for obj in [gun, *list_parents(gun)])


def gather_guns(fight: Fight) -> list[Object]:
    """Return the objects that the volleys fire from."""
    return [gun.object for volley in fight.volleys.values() for gun in volley.guns if gun.object]


def _gather_cued() -> list[Object]:
    return [obj for obj in list_editable_objects() if BREAK_FRAME in obj]


def _keep_free(objects: list[Object]) -> list[Object]:
    """Return those whose hash is the same whether the fight's constraints are on or off."""
    moved = set()
    for obj in list_editable_objects():
        constraints = [
            each for holder in get_constraint_holders(obj) for each in holder.constraints
        ]
        if any(get_role(getattr(each, "target", None)) in OVERLAY_ROLES for each in constraints):
            moved.add(obj)
    if not moved:
        return objects
    free = []
    for obj in objects:
        leaders = gather_dependencies([obj])
        if obj.pose and not any(obj.constraints):
            # A rig is hashed by its channels, which no constraint on a bone changes.
            leaders.remove(obj)
        # One of ours may follow anything, through nodes that `gather_dependencies` passes over.
        if moved.isdisjoint(leaders) and not any(map(get_role, leaders)):
            free.append(obj)
    return free


def checksum_settings(fight: Fight, in_detail: bool = True) -> str:
    """Of the fight's own objects, and of whether all that it wrote is still there."""
    holders = find_local_objects(*HOLDERS)
    constraints = find_all_constraints_to(gather_guard_helpers())
    also = (
        sorted(obj[BREAK_FRAME] for obj in _gather_cued()),
        sorted(
            (
                volley.generated_with == build_generation_key(volley.settings),
                bool(volley.settings.model),
            )
            for volley in fight.volleys.values()
        ),
        [len(find_local_objects(role)) for role in (Role.EFFECT, Role.FLARE, Role.REPLAY)],
        sum(constraint.enabled for _, constraint in constraints),
        # Those that cannot be solved are left out of the fight.
        len(holders) - len(fight.volleys) - len(fight.searches) - len(fight.guards),
        *summarize_constraint_changes([constraint for _, constraint in constraints]),
    )
    # A note that aims at something new must solve everything, to have the hashes of that too.
    aimed_at = _gather_aimed_at(fight) if in_detail else []
    _, portable = run_job(compute_checksums_job([*holders, *aimed_at], *also, in_detail=in_detail))
    return portable


def checksum_scene_job(
    fight: Fight, watched: list[Object], in_detail: bool = True
) -> Job[dict[str, str]]:
    """Of keys and settings, which also speak for the frames that are not in view."""
    scene = bpy.context.scene
    objects = [*watched, *gather_guns(fight), *_gather_shots(fight)]
    also = [scene.frame_start, scene.frame_end, get_gravity().round(6).tolist()]
    if in_detail:
        also += [scene.render.fps_base, get_metres_per_unit()]
        objects += gather_effectors(_gather_shots(fight))
    # A volley carries its guns, but is in the checksum of the settings.
    holders = set(find_local_objects(*HOLDERS))
    whole, portable = yield from compute_checksums_job(
        objects, *also, leave_out=holders, in_detail=in_detail
    )
    return {bpy.app.version_string: whole, _PORTABLE: portable}


def _have_impacts_moved(holder: Object) -> bool:
    """An older fight has no pose hashes, but it has each hit's place on its target."""
    hits = {hit.frame: hit for hit in read_impacts(holder) if hit.target and hit.local.any()}
    drifts = [0.0]

    def measure_drift(frame: float, depsgraph: Depsgraph) -> None:
        hit = hits[frame]
        if is_one_mesh(hit.target) or get_role(hit.target):
            place = transform_points(read_world_matrix(hit.target, depsgraph), hit.local)
            drifts.append(math.dist(place, hit.location))

    if hits:
        run_job(walk_frames_job(sorted(hits), measure_drift))
    return max(drifts) > _MOST_DRIFT / get_metres_per_unit()
