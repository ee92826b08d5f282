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
from ...common.data import lock_in_place
from ...common.helpers import get_purpose, hold_helpers, release_inputs
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, find_local_objects, write_metadata
from ...common.owned_animation import Rewrite
from ...common.ownership import read_made
from ...shields.objects import put_in_scene
from ..impacts.found import Found

SHARDS = "SHARDS"
"""The purpose of the effect that shows the pieces of a broken shield."""

_TRANSFORM_PATHS = ("location", "rotation_quaternion", "scale")
_KEYED_PROPERTIES = ("lit", "tint", "r", "g", "b", "impact_age")
_KEYED_PATHS = {*_TRANSFORM_PATHS, *(f'["{name}"]' for name in _KEYED_PROPERTIES)}
"""All that outputs key on the objects of the pool."""
_SET_PATHS = (*_TRANSFORM_PATHS, "rotation_mode", '["lit"]')
"""All that they set there without keys, and that the artist may change."""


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
        self.rewrites: dict[Object, Rewrite] = {}
        """For each object that an output has taken, what the artist had done to it."""
        self._unused: defaultdict[object, list[Object]] = defaultdict(list)
        in_scene = find_local_objects(Role.EFFECT, Role.FLARE)
        # What the artist has deleted lives on in the fight's list.
        elsewhere = set(read_made(fight)).difference(in_scene)
        self._deleted = [obj for obj in elsewhere if not obj.users_collection]
        # Lamps serve in the order in which they were made, whatever they are called.
        for obj in sorted(in_scene, key=lambda obj: obj[METADATA_KEY].get("number", 0)):
            purpose = get_purpose(obj)
            follows = obj[METADATA_KEY].get("follows")
            if purpose == SHARDS and follows in kept.wear:
                continue
            self._unused[purpose, follows].append(obj)
            # The old helpers go at once, so that the new ones get their names.
            release_inputs(obj)
            hold_helpers(obj, [])

    def reuse_object(self, purpose: str, follows: Object | None = None) -> Object | None:
        """Take an object out of the pool, less the keys that outputs wrote, if there is one.

        What the output then keys and sets on it gives way to the artist's changes in `finish`.
        """
        unused = self._unused[purpose, follows]
        if not unused:
            return None
        return self.take_object(unused[0])

    def take_object(self, obj: Object) -> Object:
        """Take this very object out of the pool, as `reuse_object` does, and return it."""
        self._unused[get_purpose(obj), obj[METADATA_KEY].get("follows")].remove(obj)
        self.rewrites[obj] = build_rewrite(obj)
        self.rewrites[obj].clear()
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
            lock_in_place(effect)
            effect.visible_shadow = False
            effect.visible_camera = effect.type != "LIGHT"
            put_in_scene(effect)
            self.add_effect(effect, name)
        # A lamp that the artist places may hang on anything. All else is written for the world.
        is_placed = effect.type == "LIGHT" and self.rewrites[effect].has_artists_value("location")
        if effect.parent != self.fight and not is_placed:
            reset_transform(effect, self.fight)
            # Keep Transform may have written them, in the space of a parent that is now gone.
            self.rewrites[effect].forget_values(_TRANSFORM_PATHS)
        return effect

    def add_effect(self, effect: Object, name: str) -> None:
        """Take in an effect that is new in the scene, and wants this name."""
        self.names[effect] = name
        self.rewrites[effect] = build_rewrite(effect)
        reset_transform(effect, self.fight)

    def finish(self) -> None:
        """Store what the outputs wrote on their objects, and put the artist's changes back."""
        for flare in self.flares.values():
            if flare not in self.rewrites:
                self.rewrites[flare] = build_rewrite(flare)
        for rewrite in self.rewrites.values():
            rewrite.finish()

    def list_leftovers(self) -> list[Object]:
        """Return the objects that are to go: the unused, and those that the artist has deleted."""
        return [*self.list_unused(), *self._deleted]

    def list_unused(self) -> list[Object]:
        """Return the objects of the scene that no output has taken."""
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


def build_rewrite(obj: Object) -> Rewrite:
    """Return the rewrite of all that outputs key and set on an effect or a flare."""
    return Rewrite(obj, _KEYED_PATHS, _SET_PATHS)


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
