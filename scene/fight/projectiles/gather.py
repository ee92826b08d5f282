"""Finding the shots that some objects stand for, and numbering them as one set."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.flights import FLIGHT
from ....solvers.sweep.paths import Paths, slice_shots
from ....solvers.sweep.rules import ShotStates
from ....solvers.sweep.shot_states import concatenate_states
from ....solvers.volley.launches import DeflectTarget
from ...common.choices import require_few_enough
from ...common.depsgraph import get_depsgraph
from ...common.lookup import Objects, as_objects, require_posable
from ...common.metadata import Role, get_role, is_artists
from ...common.timeline import find_animated_range
from ...common.visibility import list_parents
from .base import Shot, Shots
from .node_points import DOMAINS, NodeShots, has_own_nodes
from .objects import ObjectShots
from .particles import ParticleShots, find_emitting_systems


class ShotSet:
    """Holds S shots of several kinds, numbered one kind after another.

    It is empty until `settle`, which comes after the rehearsal of the kinds that need one.
    """

    def __init__(
        self, objects: list[Object], blocked: set[Object], planned: Iterable[Shots], undo: ExitStack
    ) -> None:
        """Sort `objects` into kinds. The shots of those in `blocked` may get new paths.

        `planned` shots are known already, as a volley's are, and are numbered last. `undo` takes
        away what is added to the scene to read the others.
        """
        self._planned = list(planned)
        self._node_candidates: dict[Object, list[NodeShots]] = {}
        self._particles: list[ParticleShots] = []
        artists_objects = list(filter(is_artists, objects))
        for obj in filter(has_own_nodes, artists_objects):
            self._node_candidates[obj] = [NodeShots(obj, domain, undo) for domain in DOMAINS]
        plain_objects = []
        for obj in artists_objects:
            systems = find_emitting_systems(obj)
            self._particles += [ParticleShots(obj, index, obj in blocked) for index in systems]
            if not systems and obj not in self._node_candidates:
                plain_objects.append(obj)
        self._objects = ObjectShots(plain_objects)
        self.kinds: list[Shots] = []
        self._scene_kinds: list[Shots] = []
        self._first_numbers = np.zeros(1, int)
        """The number of each kind's first shot, and then the count of all."""

    def list_kinds_to_rehearse(self) -> list[Shots]:
        """Return the kinds that must see every whole frame before the search."""
        kinds: list[Shots] = [self._objects, *self._particles]
        for candidates in self._node_candidates.values():
            kinds += candidates
        return [kind for kind in kinds if kind.needs_rehearsal()]

    def settle(self) -> None:
        """Number the shots. A node object whose points never moved is one shot itself."""
        node_kinds = []
        whole_objects = []
        for obj, candidates in self._node_candidates.items():
            flying = [kind for kind in candidates if kind.flies]
            node_kinds += flying
            if not flying and not find_emitting_systems(obj):
                whole_objects.append(obj)
        scene_kinds = [self._objects, ObjectShots(whole_objects), *self._particles, *node_kinds]
        self._scene_kinds = [kind for kind in scene_kinds if kind.count]
        self.kinds = self._scene_kinds + [kind for kind in self._planned if kind.count]
        self._first_numbers = np.cumsum([0] + [kind.count for kind in self.kinds])

    @property
    def count(self) -> int:
        """Return how many shots there are."""
        return int(self._first_numbers[-1])

    @property
    def scene_count(self) -> int:
        """Return how many shots are read from the scene. They are numbered first."""
        return sum(kind.count for kind in self._scene_kinds)

    @property
    def needs_poses(self) -> bool:
        """Return whether the scene must be at a time to show where the shots are then."""
        return any(kind.NEEDS_POSES for kind in self._scene_kinds)

    def get_flights(self) -> tuple[Array, Array]:
        """Return (S,) FLIGHT rows and (S,) radii. A shot that starts at NaN has to be read."""
        all_flights = [np.empty(0, FLIGHT)]
        all_radii = [np.empty(0)]
        for kind in self.kinds:
            flights, radii = kind.get_flights()
            all_flights.append(flights)
            all_radii.append(radii)
        return np.concatenate(all_flights), np.concatenate(all_radii)

    def get_shot(self, number: int) -> Shot:
        """Return the shot that has this number."""
        index = int(self._first_numbers.searchsorted(number, "right")) - 1
        return self.kinds[index].get_shot(number - int(self._first_numbers[index]))

    def map_objects(self, get_value: Callable[[Object], Any]) -> Array:
        """Return a row for each shot: the value for the object that it is, or comes from."""
        rows = []
        for kind in self.kinds:
            values = [get_value(obj) for obj in kind.get_objects()]
            rows.append(np.repeat(values, kind.count // len(values), axis=0))
        return np.concatenate(rows) if rows else np.empty(0)

    def get_lives(self) -> Array:
        """Return the (S, 2) times of birth and death."""
        return np.concatenate([np.empty((0, 2))] + [kind.get_lives() for kind in self.kinds])

    def get_colours(self) -> Array:
        """Return (S, 3) colours, with NaN for each shot that has none of its own."""
        return np.concatenate([np.empty((0, 3))] + [kind.get_colours() for kind in self.kinds])

    def get_damages(self) -> Array:
        """Return (S,) damages, with NaN for each shot that has none of its own."""
        return np.concatenate([np.empty(0)] + [kind.get_damages() for kind in self.kinds])

    def get_deflect_targets(self) -> dict[int, DeflectTarget]:
        """Return what some of the shots are deflected to, by their numbers."""
        targets = {}
        for kind, first in zip(self.kinds, self._first_numbers.tolist(), strict=False):
            for number, target in kind.get_deflect_targets().items():
                targets[first + number] = target
        return targets

    def mark_jumpers(self) -> Array:
        """Return (S,) flags for the shots that can be somewhere else at once."""
        flags = np.array([kind.CAN_JUMP for kind in self.kinds], bool)
        return flags.repeat(np.diff(self._first_numbers))

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        """Return the states of the shots that are read from the scene."""
        return concatenate_states([kind.read(time, depsgraph) for kind in self._scene_kinds])

    def find_intended_moves(self, frame: int) -> tuple[Array, Moves] | None:
        """Return the rigid bodies that are turned aside after `frame`, and their intended moves."""
        # Only objects have such moves, and they are numbered first.
        return self._objects.find_intended_moves(frame)

    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Make the shots follow `paths` until they are `gone`, (S,). Return the new helpers."""
        helpers = []
        for kind, (first, stop) in zip(self.kinds, pairwise(self._first_numbers), strict=True):
            kind_paths = slice_shots(paths, first, stop)
            if len(kind_paths) or kind.NEEDS_PATHS:
                helpers += kind.override_paths(kind_paths, gone[first:stop])
        return helpers


def gather_shot_objects(projectiles: Objects) -> list[Object]:
    """Return the artist's objects and the volleys among `projectiles`, or raise if unusable."""
    objects = [obj for obj in as_objects(projectiles) if get_role(obj) in {None, Role.VOLLEY}]
    if not objects:
        raise ShieldCastError(n_("There are no shots: put moving objects in the collection"))
    require_few_enough(len(objects))
    depsgraph = get_depsgraph()
    for obj in filter(is_artists, objects):
        require_posable(obj, depsgraph)
    return objects


def drop_shot_parts(objects: list[Object]) -> list[Object]:
    """Return the objects that are not part of another, as an object with children is one shot.

    An empty that never moves is no shot: it only holds shots together.
    """
    parents = {obj.parent for obj in objects}
    holders = set()
    for obj in objects:
        if obj in parents and obj.type == "EMPTY" and not find_animated_range([obj]):
            holders.add(obj)
    shots = set(objects) - holders
    return [obj for obj in objects if obj in shots and shots.isdisjoint(list_parents(obj))]
