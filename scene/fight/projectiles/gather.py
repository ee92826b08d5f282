"""Which shots some objects stand for."""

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
from ....solvers.sweep.paths import Paths
from ....solvers.sweep.rules import ShotStates
from ....solvers.volley.planning import DeflectTarget
from ...common.choices import require_few_enough
from ...common.depsgraph import get_depsgraph
from ...common.lookup import Objects, as_objects, require_posable
from ...common.metadata import Role, get_role, is_artists
from ...common.timeline import find_animated_range
from ...common.visibility import list_parents
from .base import Shot, Shots
from .node_points import DOMAINS, NodeShots, has_own_nodes
from .objects import ObjectShots
from .particles import ParticleShots, emitting_systems


class ShotSet:
    """Shots of several kinds, numbered one kind after another."""

    def __init__(
        self, given: list[Object], blocked: set[Object], planned: Iterable[Shots], undo: ExitStack
    ) -> None:
        """`planned` shots are known already, as a volley's are. They are numbered last."""
        self._planned = list(planned)
        tops = list(filter(is_artists, given))
        self._candidates = {
            obj: [NodeShots(obj, domain, undo) for domain in DOMAINS]
            for obj in tops
            if has_own_nodes(obj)
        }
        self._particles = [
            ParticleShots(obj, place, obj in blocked)
            for obj in tops
            for place in emitting_systems(obj)
        ]
        self._plain = [obj for obj in tops if not emitting_systems(obj)]
        self._bodies = ObjectShots([obj for obj in self._plain if obj not in self._candidates])
        self.kinds: list[Shots] = []
        self._in_scene: list[Shots] = []
        self._firsts = np.zeros(1, int)

    def rehearsing(self) -> list[Shots]:
        candidates = [shots for both in self._candidates.values() for shots in both]
        return [
            shots for shots in [self._bodies, *self._particles, *candidates] if shots.rehearses()
        ]

    def settle(self) -> None:
        """After the rehearsal: a node object whose points never move is one shot itself."""
        nodes = [shots for both in self._candidates.values() for shots in both if shots.flies]
        shaped = [
            obj
            for obj in self._plain
            if obj in self._candidates and not any(s.flies for s in self._candidates[obj])
        ]
        kinds = [self._bodies, ObjectShots(shaped), *self._particles, *nodes, *self._planned]
        self.kinds = [shots for shots in kinds if shots.count]
        self._in_scene = [shots for shots in self.kinds if shots not in self._planned]
        self._firsts = np.cumsum([0, *(shots.count for shots in self.kinds)])

    @property
    def count(self) -> int:
        return int(self._firsts[-1])

    @property
    def scene_count(self) -> int:
        """How many are read from the scene."""
        return sum(shots.count for shots in self._in_scene)

    @property
    def needs_poses(self) -> bool:
        """Whether the scene must be at a time to show where they are then."""
        return any(shots.NEEDS_POSES for shots in self._in_scene)

    def flights(self) -> tuple[Array, Array]:
        """Return a FLIGHT row and a radius for each shot."""
        of_kinds = [(np.empty(0, FLIGHT), np.empty(0)), *[shots.flights() for shots in self.kinds]]
        flights, sizes = zip(*of_kinds, strict=True)
        return np.concatenate(flights), np.concatenate(sizes)

    def shot(self, number: int) -> Shot:
        kind = int(self._firsts.searchsorted(number, "right")) - 1
        return self.kinds[kind].shot(number - int(self._firsts[kind]))

    def for_each(self, value_of: Callable[[Object], Any]) -> Array:
        """A row for each shot: the value for the object that it is, or comes from."""
        rows = [
            np.repeat([*map(value_of, kind.objects())], kind.count // len(kind.objects()), axis=0)
            for kind in self.kinds
        ]
        return np.concatenate(rows) if rows else np.empty(0)

    def lives(self) -> Array:
        return np.concatenate([np.empty((0, 2)), *(shots.lives() for shots in self.kinds)])

    def colours(self) -> Array:
        return np.concatenate([np.empty((0, 3)), *(shots.colours() for shots in self.kinds)])

    def damages(self) -> Array:
        return np.concatenate([[], *(shots.damages() for shots in self.kinds)])

    def quarries(self) -> dict[int, DeflectTarget]:
        kinds = zip(self.kinds, self._firsts.tolist(), strict=False)
        return {first + n: own for shots, first in kinds for n, own in shots.quarries().items()}

    def can_jump(self) -> Array:
        flags = np.array([shots.CAN_JUMP for shots in self.kinds], bool)
        return flags.repeat(np.diff(self._firsts))

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        states = [shots.read(time, depsgraph) for shots in self._in_scene]
        if len(states) == 1:
            return states[0]

        def turns(numbers: Array) -> Array:
            found = np.empty((len(numbers), 4))
            for state, (first, stop) in zip(states, pairwise(self._firsts), strict=False):
                if (rows := (numbers >= first) & (numbers < stop)).any():
                    found[rows] = state.turns(numbers[rows] - first)
            return found

        points = np.concatenate([np.empty((0, 3)), *(state.points for state in states)])
        return ShotStates(points, np.concatenate([[], *(state.sizes for state in states)]), turns)

    def intended(self, frame: int) -> tuple[Array, Moves] | None:
        # Only objects have such paths, and they are numbered first.
        return self._bodies.intended(frame)

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        helpers = []
        for shots, (first, stop) in zip(self.kinds, pairwise(self._firsts), strict=True):
            own = paths[(paths["shot"] >= first) & (paths["shot"] < stop)]
            own["shot"] -= first
            if len(own) or shots.NEEDS_PATHS:
                helpers += shots.block(own, gone[first:stop])
        return helpers


def shot_objects(projectiles: Objects) -> list[Object]:
    given = [obj for obj in as_objects(projectiles) if get_role(obj) in {None, Role.VOLLEY}]
    if not given:
        raise ShieldCastError(n_("There are no shots: put moving objects in the collection"))
    require_few_enough(len(given))
    depsgraph = get_depsgraph()
    for obj in filter(is_artists, given):
        require_posable(obj, depsgraph)
    return given


def without_parts(given: list[Object]) -> list[Object]:
    """An object with children is one shot. An empty that never moves only holds shots together."""
    everyone = set(given)
    parents = {obj.parent for obj in given}
    folders = {
        obj
        for obj in everyone & parents
        if obj and obj.type == "EMPTY" and not find_animated_range([obj])
    }
    carriers = everyone - folders
    return [obj for obj in given if obj not in folders and carriers.isdisjoint(list_parents(obj))]
