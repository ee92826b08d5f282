"""Whether the fight is out of date: whether the scene is still the one that it was solved in.

A solve stores a fingerprint of what it rested on. That has checksums of keys and settings, which
need no change of frame, and the pose hash of each frame, which notices any other cause.
"""

import math
from collections.abc import Iterable
from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.pose_hash import are_different
from ...solvers.vectors import transform_points
from ..common.animation import find_all_constraints_to, get_constraint_holders
from ..common.arrays import read_rows, read_world_matrix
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
    update_metadata,
)
from ..common.simulations import find_unbaked_simulations
from ..common.timeline import find_spanning_frames, gather_dependencies
from ..common.visibility import gather_barriers, gather_scenery
from ..raycast.meshes import is_one_mesh
from ..shields.look.wear import BREAK_FRAME
from .impacts.groups import build_search_group
from .impacts.records import POSE_TABLE, find_table, read_impacts, store_table
from .outputs.base import list_editable_objects
from .outputs.blocked import gather_path_overrides
from .outputs.writing import suspend_outputs
from .projectiles.base import get_gravity
from .sampling.sampler import Sampler
from .settings import HOLDERS, Fight, read_fight
from .volley.stored import build_generation_key

_POSE_ROW = np.dtype(
    [
        *((name, float, 3) for name in ("sines", "cosines", "free_sines", "free_cosines")),
        ("frame", int),
    ]
)
"""The hash of one frame: of all that is watched, and of the part that the fight does not move."""
_SETTINGS = "settings"
_PORTABLE = "portable"
_OBJECTS_AT_ONCE = 20
_MOST_DRIFT = 0.02
"""In metres, of an old fight's hit from its target."""


def gather_watched(fight: Fight) -> list[Object]:
    """Return all that the fight's shots can meet, the artist's guns, and the guarded rigs."""
    objects = [
        obj for search in fight.searches.values() for obj in build_search_group(search).targets
    ]
    objects += [obj for obj in _gather_guns(fight) if get_role(obj) != Role.GUN]
    if fight.volleys or fight.guards:
        objects += [*gather_scenery(), *gather_barriers()]
    objects += [guard.character for guard in fight.guards.values()]
    return deduplicate([*objects, *_gather_cued()])


def gather_hashed(watched: Iterable[Object]) -> list[Object]:
    """Return those that could change with no sign of it in their checksums."""
    return [obj for obj in watched if not is_plain(obj)]


def store_pose_hashes(
    holder: Object, sampler: Sampler, frames: range, hashed: list[Object]
) -> None:
    """Keep what the sampler has hashed on the fight's object. Call it after the outputs."""
    whole = sampler.sum_hashes(frames, hashed)
    free = sampler.sum_hashes(frames, _keep_free(hashed))
    table = np.zeros(len(frames), _POSE_ROW)
    table["frame"] = frames
    table["sines"], table["cosines"] = whole[:, :3], whole[:, 3:6]
    table["free_sines"], table["free_cosines"] = free[:, :3], free[:, 3:6]
    store_table(holder, POSE_TABLE, table, "sines")


def store_checksums(holder: Object, fight: Fight) -> None:
    """Note that the fight was solved in the scene as it is now."""
    of_scene = run_job(_checksum_scene_job(fight, gather_watched(fight)))
    update_metadata(holder, checksums={_SETTINGS: _checksum_settings(fight), **of_scene})


def store_settings_checksum(holder: Object, fight: Fight) -> None:
    """Note that a note has changed the fight's settings. What else was out of date, stays so."""
    checksums = holder[METADATA_KEY]["checksums"].to_dict()
    update_metadata(holder, checksums=checksums | {_SETTINGS: _checksum_settings(fight)})


def are_settings_as_solved(fight: Fight) -> bool:
    """Return whether the volleys, guards, searches and breaks in the scene are as last solved."""
    holders = find_local_objects(Role.FIGHT)
    if len(holders) != 1:
        return False
    return holders[0][METADATA_KEY]["checksums"].get(_SETTINGS) == _checksum_settings(fight)


def is_out_of_date() -> bool:
    """Whether anything that the fight rests on has changed since it was solved."""
    if run_job(glance_job()):
        return True
    holders = find_local_objects(Role.FIGHT)
    if not holders:
        return False
    if not find_table(holders[0], POSE_TABLE):
        return _have_impacts_moved(holders[0])
    table = _read_pose_table(holders[0])
    if not len(table):
        return False
    frames = find_spanning_frames(table["frame"].tolist())
    hashed = gather_hashed(gather_watched(read_fight()))
    with ExitStack() as undo:
        released = [override.owner for override in gather_path_overrides()]
        sampler = Sampler.over_time(hashed, undo, released=released, trusts_still=False)
        undo.callback(bpy.context.view_layer.update)
        undo.enter_context(freeze_depsgraph())
        undo.enter_context(suspend_outputs())
        undo.enter_context(suspend_guard_constraints())
        undo.callback(sampler.posers.restore_frame)
        targets = sampler.number_objects(hashed)
        sampler.start_hashing()
        for _ in sampler.hash_job(frames, targets):
            pass
    stored = np.column_stack([table["sines"], table["cosines"]])
    return are_different(sampler.sum_hashes(frames, hashed), stored)


def glance_job() -> Job[bool]:
    """Tell the same as far as it shows on the current frame, in short steps. It changes nothing."""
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
    checksums = yield from _checksum_scene_job(fight, watched)
    if any(stored.get(name, checksum) != checksum for name, checksum in checksums.items()):
        return True
    table = _read_pose_table(holders[0])
    current = table[table["frame"] == bpy.context.scene.frame_current_final]
    # After a jump of the playhead, a simulation shows what playback never would.
    if not len(current) or find_unbaked_simulations():
        return False
    yield 1.0
    free = _keep_free(gather_hashed(watched))
    sampler = Sampler.frozen(free)
    targets = sampler.number_objects(free)
    for first in range(0, len(free), _OBJECTS_AT_ONCE):
        yield 1.0
        sampler.start_hashing()
        yield from sampler.hash_job(range(0), targets[first : first + _OBJECTS_AT_ONCE])
    stored_hash = np.column_stack([current["free_sines"], current["free_cosines"]])
    return are_different(sampler.sum_hashes(range(1), free), stored_hash)


def _read_pose_table(holder: Object) -> Array:
    return read_rows(find_table(holder, POSE_TABLE), _POSE_ROW, "sines")


def _gather_guns(fight: Fight) -> list[Object]:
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


def _checksum_settings(fight: Fight) -> str:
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
    )
    _, portable = run_job(compute_checksums_job(holders, *also))
    return portable


def _checksum_scene_job(fight: Fight, watched: list[Object]) -> Job[dict[str, str]]:
    """Of keys and settings, which also speak for the frames that are not in view."""
    scene = bpy.context.scene
    shots = [search.projectiles for search in fight.searches.values()]
    shots += [guard.shots for guard in fight.guards.values()]
    objects = [*watched, *_gather_guns(fight)]
    objects += [obj for each in shots for obj in as_objects(each)]
    also = scene.frame_start, scene.frame_end, get_gravity().round(6).tolist()
    # A volley carries its guns, but is in the checksum of the settings.
    holders = set(find_local_objects(*HOLDERS))
    whole, portable = yield from compute_checksums_job(objects, *also, leave_out=holders)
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
