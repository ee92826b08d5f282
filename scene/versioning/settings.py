"""Handlers that bring the sidebar's settings in older files up to date.

A .blend file leaves out each setting that was at its default. So where a default has changed
since, the old one has to be written back.
"""

from collections.abc import Iterator
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Scene

from ..common.formats import FORMAT
from ..common.metadata import get_role


@persistent
def keep_older_defaults(*_: object) -> None:
    """After loading, give each scene that an earlier release worked on the defaults that it had."""
    for scene, settings in _find_older_scenes():
        if not _has_our_data(scene):
            continue
        if settings.format < 3:
            settings.impacts.sparks = 0
            settings.impacts.lights = False
        # Guard came with format 3.
        if settings.format == 3 and not settings.guard.is_property_set("arms"):
            settings.guard.arms = False
        if settings.format < 4:
            settings.volley.use_lifetime = settings.volley.is_property_set("lifetime")
        if settings.format < 6:
            if not settings.is_property_set("volume"):
                settings.volume = "CYLINDER"
            settings.volley.use_count = settings.volley.is_property_set("count")
            for name, default in (("at", "SHIELDS"), ("guard", False)):
                if not settings.volley.is_property_set(name):
                    setattr(settings.volley, name, default)


@persistent
def write_format(*_path: object) -> None:
    """Before saving, mark each scene's settings as being in today's format.

    They were brought up to date on loading, so the number is all that changes.
    """
    for _, settings in _find_older_scenes():
        settings.format = FORMAT


def _find_older_scenes() -> Iterator[tuple[Scene, Any]]:
    """Yield each editable scene whose settings are in an older format, with those settings."""
    for scene in bpy.data.scenes:
        settings: Any = scene.path_resolve("shield_cast")
        if scene.is_editable and settings.format < FORMAT:
            yield scene, settings


def _has_our_data(scene: Scene) -> bool:
    """Return whether the scene holds anything that Shield Cast made."""
    return "shield_cast_impacts" in scene or any(get_role(obj) for obj in scene.objects)
