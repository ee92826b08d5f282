"""Blocked shots. Each kind of shot has its own way to follow a new path."""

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
from .base import Kept, ObjectPool, Output, editable_objects

KINDS_OF_SHOT: tuple[type[Shots], ...] = (ObjectShots, ParticleShots, NodeShots, VolleyShots)


class BlockedShots(Output):
    def write(self, found: Found, stock: ObjectPool) -> list[str]:
        stock.helpers += found.shots.block(found.paths, found.swept.gone)
        return [text for kind in found.shots.kinds if len(found.paths) for text in kind.warnings()]

    def exported(self) -> list[Object]:
        blocked = set(filter(ObjectShots.blocks_on, editable_objects()))
        return [
            obj for obj in editable_objects() if not blocked.isdisjoint([obj, *list_parents(obj)])
        ]

    def losses(self, exported: list[Object]) -> list[str]:
        swarms = {block.owner: None for block in blocks() if block.owner not in exported}
        return warn_about(rpt_("the particles and points of {}"), swarms)


def blocks() -> list[PathOverride]:
    objects = editable_objects()
    return [block for obj in objects for kind in KINDS_OF_SHOT for block in kind.blocks_on(obj)]


def release_overrides(kept: Kept) -> None:
    """Put the shots back on their own paths, but for the artist's if those are kept."""
    for override in blocks():
        if not (kept.own_shots and is_artists(override.owner)):
            override.release()
