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
from ..fight.impacts.groups import group_of
from ..fight.outputs.base import editable_objects
from ..fight.projectiles.base import gravity
from ..fight.settings import HOLDERS, Fight, read_fight
from ..fight.volley.stored import generation_key
from ..shields.look.wear import BREAK_FRAME


def judge_older_checksums() -> dict[Object, bool]:
    """Return whether each fight's object that has checksums of format 4 is up to date."""
    verdicts = {}
    for holder in find_local_objects(Role.FIGHT):
        stored = holder[METADATA_KEY].get("checksums")
        if not stored or "settings" in stored:
            continue
        checksums = _work_out_as_format_4(read_fight())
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


def _work_out_as_format_4(fight: Fight) -> dict[str, str]:
    scene = bpy.context.scene
    guns = [gun.object for volley in fight.volleys.values() for gun in volley.guns if gun.object]
    watched: list[Object] = []
    for search in fight.searches.values():
        watched += group_of(search).targets
    watched += [gun for gun in guns if get_role(gun) != Role.GUN]
    if fight.volleys or fight.guards:
        watched += [*gather_scenery(), *gather_barriers()]
    watched = deduplicate([*watched, *[obj for obj in editable_objects() if BREAK_FRAME in obj]])

    objects = [*watched, *guns, *find_local_objects(*HOLDERS)]
    for search in fight.searches.values():
        objects += as_objects(search.projectiles)
    for guard in fight.guards.values():
        objects += as_objects(guard.shots)
    also = (
        sorted(obj[BREAK_FRAME] for obj in watched if BREAK_FRAME in obj),
        [
            (volley.dealt == generation_key(volley.recipe), bool(volley.recipe.model))
            for volley in fight.volleys.values()
        ],
        [len(find_local_objects(role)) for role in (Role.EFFECT, Role.FLARE, Role.REPLAY)],
        (scene.frame_start, scene.frame_end, gravity().round(6).tolist(), len(fight.warnings)),
    )
    digests = [digest_object(obj) for obj in gather_dependencies(objects)]
    return {
        bpy.app.version_string: combine_digests([whole for whole, _ in digests], *also),
        "portable": combine_digests([portable for _, portable in digests], *also),
    }
