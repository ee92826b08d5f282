"""The interface of the fight's outputs, and the pool of objects that they use again."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.sweep.rules import MOST_FLARES
from ...common.animation import remove_drivers, remove_keys
from ...common.data import lock_in_place
from ...common.helpers import get_purpose, hold_helpers, release_inputs
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, find_local_objects, write_metadata
from ...shields.objects import put_in_scene
from ..impacts.found import Found

SHARDS = "SHARDS"
"""The purpose of the effect that shows the pieces of a broken shield."""

_ANIMATED_PATHS = {
    "location",
    "rotation_quaternion",
    "scale",
    "color",
    "energy",
    '["lit"]',
    '["tint"]',
    '["r"]',
    '["g"]',
    '["b"]',
    '["impact_age"]',
}
"""All that outputs key or drive on the objects of the pool."""


class Kept(NamedTuple):
    """Lists what the last solve wrote that a note has not changed, and that so stays as it is."""

    constraints: Container[Object]
    """The guards whose constraints and helpers stay."""
    turned_guns: bool
    """Whether the constraints that turn guns along their shots stay."""
    wear: Container[Object]
    """The shields whose cracks and pieces stay."""
    own_shots: bool
    """Whether the path overrides of the artist's own shots stay."""
    pose_hashes: bool
    """Whether the table of pose hashes stays."""


NOTHING_KEPT = Kept(constraints=(), turned_guns=False, wear=(), own_shots=False, pose_hashes=False)


class ObjectPool:
    """Hands out the effects and flares that the last solve left.

    Each is used again if it is still needed, so that what the artist did to it stays.
    """

    def __init__(self, fight: Object, kept: Kept) -> None:
        self.fight = fight
        self.kept = kept
        self.helpers: list[Object] = []
        """The helpers that the fight must hold. In no collection, they would be lost on saving."""
        self.flares: dict[int, Object] = {}
        """The flares, by the indices of their impacts."""
        self.names: dict[Object, str] = {}
        """The names that new objects want. A leftover may have that name until it is removed."""
        self._unused: defaultdict[object, list[Object]] = defaultdict(list)
        for obj in find_local_objects(Role.EFFECT, Role.FLARE):
            purpose = get_purpose(obj)
            follows = obj[METADATA_KEY].get("follows")
            if purpose == SHARDS and follows in kept.wear:
                continue
            self._unused[purpose, follows].append(obj)
            # The old helpers go at once, so that the new ones get their names.
            release_inputs(obj)
            hold_helpers(obj, [])

    def reuse_object(self, purpose: str, follows: Object | None = None) -> Object | None:
        """Take an object out of the pool and clear what outputs animated on it, if there is one."""
        unused = self._unused[purpose, follows]
        if not unused:
            return None
        obj = unused.pop(0)
        data_blocks: list[Any] = [obj, obj.data] if obj.type == "LIGHT" else [obj]
        for data_block in data_blocks:
            remove_drivers(data_block, _ANIMATED_PATHS)
            remove_keys(data_block, _ANIMATED_PATHS)
        return obj

    def ensure_effect(
        self, name: str, purpose: str, new_data: Callable[[], Any], follows: Object | None = None
    ) -> Object:
        """Return an effect object under the fight: one from the pool, or else a new one.

        `new_data` makes the mesh or the light of a new one.
        """
        effect = self.reuse_object(purpose, follows)
        if not effect:
            effect = bpy.data.objects.new(name, new_data())
            write_metadata(effect, Role.EFFECT, purpose=purpose, follows=follows)
            self.names[effect] = name
            lock_in_place(effect)
            is_light = effect.type == "LIGHT"
            effect.visible_shadow = False
            effect.visible_camera = not is_light
            put_in_scene(effect)
            # A lamp's outline would cover the character. Renders take no notice of this.
            effect.hide_set(is_light)
        reset_transform(effect, self.fight)
        return effect

    def list_leftovers(self) -> list[Object]:
        """Return the objects that no output has taken."""
        leftovers = []
        for objects in self._unused.values():
            leftovers += objects
        return leftovers


class Output(ABC):
    """Writes one kind of thing that the impacts leave in the scene."""

    @abstractmethod
    def write(self, found: Found, pool: ObjectPool) -> Iterable[str] | None:
        """Write this output for the impacts that were found, and return any warnings."""

    def clear(self) -> None:
        """Remove what this output wrote on objects that are not in the pool."""

    def list_exported(self) -> list[Object]:
        """Return the objects that this output adds to an export of the scene's clip."""
        return []

    def describe_losses(self, exported: list[Object]) -> list[str]:
        """Describe the parts of this output that an export of these objects cannot carry."""
        return []


def reset_transform(obj: Object, parent: Object | None = None) -> None:
    """Give the object this parent, and no transform of its own.

    What a solve writes is in world space, whatever the artist has parented it to.
    """
    obj.parent = parent
    obj.matrix_parent_inverse = Matrix()
    obj.matrix_basis = Matrix()


def list_editable_objects() -> list[Object]:
    """Return the scene's objects that are not linked from a library."""
    return [obj for obj in bpy.context.scene.objects if not obj.library]


def limit_impact_count(asked: Array) -> tuple[list[int], list[str]]:
    """Return the indices of the impacts that get a data-block each, and any warning.

    `asked` has a row of flags for each impact. If too many rows have one set, no impact gets any.
    """
    indices = np.flatnonzero(asked.any(axis=1))
    if len(indices) <= MOST_FLARES:
        return indices.tolist(), []
    text = rpt_(
        "With over {:,} impacts, none gets an object or a marker: "
        "the list, the flashes and the ripples have them all"
    )
    return [], [text.format(MOST_FLARES)]
