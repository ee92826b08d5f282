"""The sidebar's settings in older files, which leave out each one that was at its default."""

from collections.abc import Iterator
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Scene

from ..common.formats import FORMAT
from ..common.metadata import role_of


def _older_scenes() -> Iterator[tuple[Scene, Any]]:
    for scene in bpy.data.scenes:
        settings: Any = scene.path_resolve("shield_cast")
        if scene.is_editable and settings.format < FORMAT:
            yield scene, settings


@persistent
def keep_older_defaults(*_: object) -> None:
    """A scene that an earlier release worked on keeps the defaults that it had."""
    for scene, settings in _older_scenes():
        if "shield_cast_impacts" not in scene and not any(map(role_of, scene.objects)):
            continue
        if settings.format < 3:
            settings.impacts.sparks = 0
            settings.impacts.lights = False
        # Guard came with format 3.
        if settings.format == 3 and not settings.guard.is_property_set("arms"):
            settings.guard.arms = False
        settings.volley.use_lifetime = settings.volley.is_property_set("lifetime")


@persistent
def write_format(*_path: object) -> None:
    """Settings are brought up to date on loading, so the number is all that changes."""
    for _, settings in _older_scenes():
        settings.format = FORMAT
