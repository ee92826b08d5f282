"""The checksums of fights of formats 4 and 5, which went by the viewport.

Those of format 4 covered the fight's settings and the scene in one.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import Object

from ..common.animation import find_animated_blocks, get_playing_strips
from ..common.changes import combine_digests, digest_object
from ..common.data import set_temporarily
from ..common.depsgraph import freeze_depsgraph
from ..common.helpers import get_helpers, hold_helpers
from ..common.jobs import run_job
from ..common.lookup import as_objects, deduplicate
from ..common.metadata import METADATA_KEY, Role, find_local_objects, get_role, update_metadata
from ..common.timeline import gather_dependencies
from ..common.visibility import gather_barriers, gather_scenery
from ..fight.freshness import (
    IN_DETAIL,
    checksum_scene_job,
    checksum_settings,
    gather_guns,
    gather_hashed,
    gather_watched,
    store_checksums,
)
from ..fight.impacts.groups import build_search_group
from ..fight.impacts.records import POSE_TABLE, find_table_helper
from ..fight.outputs.base import list_editable_objects
from ..fight.projectiles.base import get_gravity
from ..fight.sampling.render_state import is_shown_as_rendered
from ..fight.settings import HOLDERS, Fight, read_fight
from ..fight.volley.anchors import store_anchors
from ..fight.volley.stored import build_generation_key
from ..shields.look.wear import BREAK_FRAME


def judge_older_checksums() -> dict[Object, bool]:
    """Return whether each fight's object that has older checksums is up to date."""
    verdicts = {}
    for holder in find_local_objects(Role.FIGHT):
        stored = holder[METADATA_KEY].get("checksums")
        if not stored or IN_DETAIL in stored:
            continue
        compute = _compute_format_5 if "settings" in stored else _compute_format_4
        with freeze_depsgraph(), _close_meta_strips():
            checksums = compute(read_fight())
        # One that another version of Blender stored has only the portable checksum in common.
        verdicts[holder] = all(
            stored.get(name, checksum) == checksum for name, checksum in checksums.items()
        )
    return verdicts


def replace_checksums(verdicts: Mapping[Object, bool]) -> None:
    """Give these fights today's checksums. One that was out of date gets some that never match."""
    for holder, is_up_to_date in verdicts.items():
        if is_up_to_date:
            fight = read_fight()
            _drop_older_pose_hashes(holder, fight)
            for volley, listed in fight.volleys.items():
                store_anchors(volley, listed.shots)
            store_checksums(holder, fight)
        else:
            update_metadata(holder, checksums={"settings": "out of date", IN_DETAIL: True})


@contextmanager
def _close_meta_strips() -> Iterator[None]:
    """Mute what is in the NLA's meta strips inside a `with`, as older checksums did not see it."""
    with ExitStack() as undo:
        for block in find_animated_blocks():
            for strip in get_playing_strips(block):
                for inner in strip.strips:
                    set_temporarily(undo, inner, "mute", True)
        yield


def _drop_older_pose_hashes(holder: Object, fight: Fight) -> None:
    """Remove the fight's pose hashes unless they are of what would be hashed today.

    Until its next Update, the places of its hits then stand in for them.
    """
    table = find_table_helper(holder, POSE_TABLE)
    hashed = gather_hashed(gather_watched(fight))
    is_same = set(hashed) == set(gather_hashed(_gather_format_5_watched(fight)))
    if table and not (is_same and is_shown_as_rendered(hashed)):
        hold_helpers(holder, [helper for helper in get_helpers(holder) if helper != table])


def _compute_format_5(fight: Fight) -> dict[str, str]:
    """Return the checksums that format 5 would have stored for the scene as it is now."""
    of_scene = run_job(checksum_scene_job(fight, _gather_format_5_watched(fight), in_detail=False))
    return {"settings": checksum_settings(fight, in_detail=False), **of_scene}


def _gather_format_5_watched(fight: Fight) -> list[Object]:
    characters = [guard.character for guard in fight.guards.values()]
    return deduplicate([*_gather_watched(fight), *characters])


def _compute_format_4(fight: Fight) -> dict[str, str]:
    """Return the checksums that format 4 would have stored for the scene as it is now.

    They are compared with those in files that exist, so what goes into them must not change.
    """
    scene = bpy.context.scene
    watched = _gather_watched(fight)
    objects = [*watched, *gather_guns(fight), *find_local_objects(*HOLDERS)]
    for search in fight.searches.values():
        objects += as_objects(search.projectiles)
    for guard in fight.guards.values():
        objects += as_objects(guard.shots)

    break_frames = sorted(obj[BREAK_FRAME] for obj in watched if BREAK_FRAME in obj)
    volley_states = [
        (
            listed.generated_with == build_generation_key(listed.settings),
            bool(listed.settings.model),
        )
        for listed in fight.volleys.values()
    ]
    counts = [len(find_local_objects(role)) for role in (Role.EFFECT, Role.FLARE, Role.REPLAY)]
    of_scene = (
        scene.frame_start,
        scene.frame_end,
        get_gravity().round(6).tolist(),
        len(fight.warnings),
    )
    facts = (break_frames, volley_states, counts, of_scene)
    digests = [digest_object(obj) for obj in gather_dependencies(objects)]
    return {
        bpy.app.version_string: combine_digests([whole for whole, _ in digests], *facts),
        "portable": combine_digests([portable for _, portable in digests], *facts),
    }


def _gather_watched(fight: Fight) -> list[Object]:
    """Return what format 4 watched: all targets, the artist's guns, and what breaks on cue."""
    watched = []
    for search in fight.searches.values():
        watched += build_search_group(search).targets
    watched += [gun for gun in gather_guns(fight) if get_role(gun) != Role.GUN]
    if fight.volleys or fight.guards:
        watched += [*gather_scenery(), *gather_barriers()]
    watched += [obj for obj in list_editable_objects() if BREAK_FRAME in obj]
    return deduplicate(watched)
