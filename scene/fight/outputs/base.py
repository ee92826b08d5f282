"""What every output of the fight can do, and the objects that outputs use again."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ....solvers.checks import Array
from ...common.animation import remove_drivers, remove_keys
from ...common.choices import MOST_FLARES
from ...common.data import lock_in_place
from ...common.helpers import get_purpose, hold_helpers, release_inputs
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, find_local_objects, write_metadata
from ...shields.objects import put_in_scene
from ..impacts.found import Found

SHARDS = "SHARDS"
"""The purpose of the effect that shows the pieces of a broken shield."""

_WRITTEN = {
    *("location", "rotation_quaternion", "scale", "color", "energy"),
    *(f'["{name}"]' for name in ("lit", "tint", *"rgb", "impact_age")),
}
"""All that outputs key or drive on those objects."""


class Kept(NamedTuple):
    """What the last solve wrote that a note has not changed, and that so stays as it is."""

    constraints: Container[Object]
    """The guards whose constraints and helpers stay."""
    turned_guns: bool
    wear: Container[Object]
    """The shields whose cracks and pieces stay."""
    own_shots: bool
    """Whether the path overrides of the artist's own shots stay."""
    pose_hashes: bool


NOTHING_KEPT = Kept((), False, (), False, False)


class ObjectPool:
    """The objects that the last solve left.

    Each is used again if it is still needed, so that what the artist did to it stays.
    """

    def __init__(self, fight: Object, kept: Kept) -> None:
        self.fight = fight
        self.kept = kept
        self.helpers: list[Object] = []
        """For the fight to hold. They are in no collection, and would be lost on saving."""
        self.flares: dict[int, Object] = {}
        """By the places of their impacts."""
        self.names: dict[Object, str] = {}
        """Of new objects. One that is left over may have that name until it is removed."""
        self._unused: defaultdict[object, list[Object]] = defaultdict(list)
        for obj in find_local_objects(Role.EFFECT, Role.FLARE):
            purpose = get_purpose(obj)
            follows = obj[METADATA_KEY].get("follows")
            if purpose == SHARDS and follows in kept.wear:
                continue
            self._unused[purpose, follows].append(obj)
            # At once, so that the new helpers get their names.
            release_inputs(obj)
            hold_helpers(obj, [])

    def used_again(self, purpose: str, follows: Object | None = None) -> Object | None:
        if not (earlier := self._unused[purpose, follows]):
            return None
        obj = earlier.pop(0)
        blocks: list[Any] = [obj, obj.data] if obj.type == "LIGHT" else [obj]
        for block in blocks:
            remove_drivers(block, _WRITTEN)
            remove_keys(block, _WRITTEN)
        return obj

    def effect(
        self, name: str, purpose: str, new_data: Callable[[], Any], follows: Object | None = None
    ) -> Object:
        if not (effect := self.used_again(purpose, follows)):
            effect = bpy.data.objects.new(name, new_data())
            write_metadata(effect, Role.EFFECT, purpose=purpose, follows=follows)
            self.names[effect] = name
            lock_in_place(effect)
            effect.visible_shadow = False
            effect.visible_camera = effect.type != "LIGHT"
            put_in_scene(effect)
            # A lamp's outline would cover the character. Renders take no notice of this.
            effect.hide_set(effect.type == "LIGHT")
        stand_at_origin(effect, self.fight)
        return effect

    def leftovers(self) -> list[Object]:
        return [obj for objects in self._unused.values() for obj in objects]


class Output(ABC):
    @abstractmethod
    def write(self, found: Found, stock: ObjectPool) -> Iterable[str] | None:
        """Gives warnings."""

    def clear(self) -> None:
        """Take back what it wrote on objects that are not in the stock."""

    def exported(self) -> list[Object]:
        """What it adds to an export of the scene's clip."""
        return []

    def losses(self, exported: list[Object]) -> list[str]:
        """What of it an export cannot carry."""
        return []


def stand_at_origin(obj: Object, parent: Object | None = None) -> None:
    """What a solve writes is in the world's space, whatever the artist has parented it to."""
    obj.parent = parent
    obj.matrix_parent_inverse = obj.matrix_basis = Matrix()


def editable_objects() -> list[Object]:
    return [obj for obj in bpy.context.scene.objects if not obj.library]


def few_enough(asked: Array) -> tuple[list[int], list[str]]:
    """For an output that takes a datablock for each impact: the places, or else a warning."""
    if len(places := np.flatnonzero(asked.any(axis=1))) <= MOST_FLARES:
        return places.tolist(), []
    text = rpt_(
        "With over {:,} impacts, none gets an object or a marker: "
        "the list, the flashes and the ripples have them all"
    )
    return [], [text.format(MOST_FLARES)]
