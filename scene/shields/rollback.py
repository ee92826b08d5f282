"""Takes back what a command has done to results and volumes, if it is refused or cancelled."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import bpy
from bpy.types import Object

from ...errors import ShieldCastError
from ..common.changes import POSE_PROPERTIES
from ..common.metadata import is_volume
from .motion import ResultSettings
from .objects import remove_our_objects
from .repairs import repair_results
from .settings import has_lost_source, is_stranded, read_settings, write_settings
from .switching import start_motion, stop_motion

_POSE_CHANNELS = (*POSE_PROPERTIES, "delta_rotation_euler", "delta_scale")


@contextmanager
def roll_back_on_failure(results: Iterable[Object] = ()) -> Iterator[None]:
    """If the `with` ends early, put these results back, and take out the volumes that came."""
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        undo.callback(repair_results)
        volumes = set(filter(is_volume, bpy.data.objects))
        undo.callback(_remove_new_volumes, volumes, {obj for obj in volumes if not obj.users_scene})
        for result in results:
            # One that cannot be solved is refused before anything changes.
            with suppress(ShieldCastError):
                settings = read_settings(result, partial=True)
                if result.is_editable and not has_lost_source(result, settings):
                    pose = {name: getattr(result, name)[:] for name in _POSE_CHANNELS}
                    undo.callback(_put_back, result, settings, is_stranded(result, settings), pose)
        yield
        undo.pop_all()


def _put_back(
    result: Object, settings: ResultSettings, was_stranded: bool, pose: dict[str, Any]
) -> None:
    """Give a result the settings, the motion and the pose that it had."""
    # It may have been deleted in another window.
    with suppress(ReferenceError):
        current = read_settings(result, partial=True)
        if current != settings or was_stranded:
            if not settings.is_baked:
                stop_motion(result, current)
            if was_stranded or settings.is_baked:
                write_settings(result, settings)
            else:
                start_motion(result, settings)
        for name, value in pose.items():
            setattr(result, name, value)


def _remove_new_volumes(known: set[Object], deleted: set[Object]) -> None:
    """Remove the volumes that are not `known`, and unlink those that the artist had `deleted`."""
    for volume in list(filter(is_volume, bpy.context.scene.objects)):
        if volume not in known:
            remove_our_objects(volume)
        elif volume in deleted:
            for collection in volume.users_collection:
                collection.objects.unlink(volume)
