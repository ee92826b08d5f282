"""Looks after results whose source, target or volume was deleted.

They stay where they were. One that has lost only its volume gets it back from Update.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import bpy
from bpy.types import Object

from ...errors import ShieldCastError
from ..common.choices import Aim, Volume
from ..common.jobs import run_job
from ..common.lookup import deduplicate, is_linked
from ..common.metadata import Role, find_objects, get_role
from ..common.visibility import find_character
from .motion import ResultSettings
from .objects import measure_result_width, put_in_scene
from .repairs import is_following
from .settings import has_lost_source, is_stranded, read_settings, write_settings
from .switching import stop_motion
from .volumes.base import VolumeTarget
from .volumes.commands import (
    add_volume_around,
    ensure_reach_volume,
    find_character_to_fit,
    find_character_volumes,
)
from .volumes.kinds import build_volume_target, find_nearest_volumes, find_volume_kind_by_name
from .volumes.reach import measure_reach_job
from .volumes.traits import is_fitted_to_hands


def stop_stranded_results() -> list[Object]:
    """Stop the results that follow something which is gone, and return them.

    This must come before the scene is next evaluated, which would move them to the world's origin.
    Their settings keep their motion, for Update to start again.
    """
    stopped = []
    for result in filter(is_following, find_objects(Role.RESULT)):
        with suppress(ShieldCastError):
            settings = read_settings(result, partial=True)
            if is_stranded(result, settings):
                stop_motion(result, settings)
                stopped.append(result)
    return stopped


def restore_volumes(results: Iterable[Object]) -> None:
    """Give a volume to each of the results whose own was deleted."""
    hand_shields: dict[tuple[Object, str], dict[Object, ResultSettings]] = defaultdict(dict)
    for result in filter(has_lost_volume, results):
        settings = read_settings(result, partial=True)
        source = settings.source
        kind = settings.target.KIND
        if settings.volume:
            # X only takes a volume out of its collections, for as long as a shield points at it.
            put_in_scene(settings.volume)
        elif source.object and source.bone and source.aim == Aim.RADIAL:
            hand_shields[find_character(source.object), kind][result] = settings
        else:
            volume = find_nearest_volumes([source], kind)[0] or add_volume_around(
                find_volume_kind_by_name(kind), find_character_to_fit(source)
            )
            _set_volume(result, settings, volume)

    for (rig, kind), shields in hand_shields.items():
        # One that other shields stand on must keep its fit.
        volumes = find_character_volumes(rig, find_volume_kind_by_name(kind))
        volume = next(filter(is_fitted_to_hands, volumes), None)
        if not volume:
            bones = deduplicate(settings.source.bone for settings in shields.values())
            reach = run_job(measure_reach_job(rig, bones))
            width = max(map(measure_result_width, shields))
            volume = ensure_reach_volume(reach, Volume(kind), width)
        for shield, settings in shields.items():
            _set_volume(shield, settings, volume)


def find_stranded_shields(rig: Object) -> list[Object]:
    """Return the shields of the rig's bones whose volume was deleted."""
    shields = []
    for result in filter(has_lost_volume, find_objects(Role.RESULT)):
        source = read_settings(result, partial=True).source
        if source.object == rig and source.bone:
            shields.append(result)
    return shields


def has_lost_volume(result: Object) -> bool:
    """Return whether it is a local result that has its source, but whose volume was deleted."""
    if get_role(result) != Role.RESULT or is_linked(result):
        return False
    try:
        settings = read_settings(result, partial=True)
    except ShieldCastError:
        return False
    if not isinstance(settings.target, VolumeTarget) or has_lost_source(result, settings):
        return False
    volume = settings.target.volume
    if not volume:
        return True
    is_in_scene = volume.name in bpy.context.scene.objects
    return not (is_in_scene or volume.library or volume.users_collection)


def _set_volume(result: Object, settings: ResultSettings, volume: Object) -> None:
    target = settings.target.changed(volume=build_volume_target(volume))
    write_settings(result, replace(settings, target=target))
