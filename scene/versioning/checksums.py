"""The checksums of a fight of format 4, which covered its settings and the scene in one."""

from collections.abc import Mapping

import bpy
from bpy.types import Object

from ..common.changes import combine_digests, digest_object
from ..common.lookup import as_objects, deduplicate
from ..common.metadata import METADATA_KEY, Role, find_local_objects, get_role, update_metadata
from ..common.timeline import gather_dependencies
from ..common.visibility import gather_barriers, gather_scenery
from ..fight.freshness import store_checksums
from ..fight.impacts.groups import build_search_group
from ..fight.outputs.base import list_editable_objects
from ..fight.projectiles.base import get_gravity
from ..fight.settings import HOLDERS, Fight, read_fight
from ..fight.volley.stored import build_generation_key
from ..shields.look.wear import BREAK_FRAME


def judge_older_checksums() -> dict[Object, bool]:
    """Return whether each fight's object that has checksums of format 4 is up to date."""
    verdicts = {}
    for holder in find_local_objects(Role.FIGHT):
        stored = holder[METADATA_KEY].get("checksums")
        if not stored or "settings" in stored:
            continue
        checksums = _compute_older_checksums(read_fight())
        # One that another version of Blender stored has only the portable checksum in common.
        verdicts[holder] = all(
            stored.get(name, checksum) == checksum for name, checksum in checksums.items()
        )
    return verdicts


def replace_checksums(verdicts: Mapping[Object, bool]) -> None:
    """Give these fights today's checksums. One that was out of date gets some that never match."""
    for holder, is_up_to_date in verdicts.items():
        if is_up_to_date:
            store_checksums(holder, read_fight())
        else:
            update_metadata(holder, checksums={"settings": "out of date"})


def _compute_older_checksums(fight: Fight) -> dict[str, str]:
    """Return the checksums that format 4 would have stored for the scene as it is now.

    They are compared with those in files that exist, so what goes into them must not change.
    """
    scene = bpy.context.scene
    guns = []
    for listed in fight.volleys.values():
        guns += [gun.object for gun in listed.guns if gun.object]
    watched = _gather_watched(fight, guns)
    objects = [*watched, *guns, *find_local_objects(*HOLDERS)]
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


def _gather_watched(fight: Fight, guns: list[Object]) -> list[Object]:
    """Return what format 4 watched: all targets, the artist's guns, and what breaks on cue."""
    watched = []
    for search in fight.searches.values():
        watched += build_search_group(search).targets
    watched += [gun for gun in guns if get_role(gun) != Role.GUN]
    if fight.volleys or fight.guards:
        watched += [*gather_scenery(), *gather_barriers()]
    watched += [obj for obj in list_editable_objects() if BREAK_FRAME in obj]
    return deduplicate(watched)
