"""The output that puts blocked shots on their new paths. Each kind of shot does that itself."""

from bpy.types import Object

from ...common.lookup import rpt_, warn_about
from ...common.metadata import is_artists
from ...common.visibility import list_parents
from ..impacts.found import Found
from ..projectiles.base import PathOverride, Shots
from ..projectiles.node_points import NodeShots
from ..projectiles.objects import ObjectShots
from ..projectiles.particles import ParticleShots
from ..volley.flights import VolleyShots
from .base import Kept, ObjectPool, Output, list_editable_objects

_KINDS_OF_SHOT: tuple[type[Shots], ...] = (ObjectShots, ParticleShots, NodeShots, VolleyShots)


class BlockedShots(Output):
    """Makes shots vanish, stick or bounce at their impacts."""

    def write(self, found: Found, pool: ObjectPool) -> list[str]:
        """Override the shots' paths, and return warnings about their playback."""
        pool.helpers += found.shots.override_paths(found.paths, found.swept.gone)
        warnings = []
        if len(found.paths):
            for kind in found.shots.kinds:
                warnings += kind.warn_about_playback()
        return warnings

    def list_exported(self) -> list[Object]:
        """Return the blocked shots that are objects, with all their children."""
        objects = list_editable_objects()
        blocked = set(filter(ObjectShots.find_overrides, objects))
        return [obj for obj in objects if not blocked.isdisjoint([obj, *list_parents(obj)])]

    def describe_losses(self, exported: list[Object]) -> list[str]:
        """Return a warning about the blocked shots whose objects are not among `exported`."""
        owners = [
            override.owner for override in gather_path_overrides() if override.owner not in exported
        ]
        return warn_about(rpt_("the particles and points of {}"), dict.fromkeys(owners))


def gather_path_overrides() -> list[PathOverride]:
    """Return the path overrides of every kind, on all the objects that can be edited."""
    overrides = []
    for obj in list_editable_objects():
        for kind in _KINDS_OF_SHOT:
            overrides += kind.find_overrides(obj)
    return overrides


def release_overrides(kept: Kept) -> None:
    """Put the shots back on their own paths, but for the artist's if those are kept."""
    for override in gather_path_overrides():
        if not (kept.own_shots and is_artists(override.owner)):
            override.release()
