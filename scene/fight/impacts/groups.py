"""Groups of shots with their own settings, and whose settings hold when they are swept together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import starmap

import bpy
import numpy as np
from bpy.types import Object

from ....errors import n_
from ....solvers.checks import Array
from ...common.choices import MOST_SAMPLES, Response, require_within
from ...common.metadata import Role, is_artists, is_volume, objects_with, role_of
from ...common.timeline import animated_range, frame_range
from ...common.visibility import gather_meshes
from ..projectiles.gather import ShotSet, shot_objects, without_parts
from .obstacles import Parts
from .settings import BODY, SCENERY, SHIELD, Search
from .targets import is_rigged, targets_of


@dataclass(frozen=True, eq=False)
class Group:
    """A volley or a named search, as the scene is now."""

    holder: Object | None
    search: Search
    shots: list[Object]
    """The objects that are shots, or that shots come from."""
    targets: list[Object]
    frames: range
    on_return: Sequence[Object] = ()
    """The targets that its shots pass through until they bounce: their guns."""

    @cached_property
    def kinds(self) -> dict[Object, str]:
        """Where some targets are rigged, they are the body and the other meshes are scenery."""
        body = set(filter(is_rigged, self.targets)) or set(self.targets)
        if self.search.body is not None:
            body = set(gather_meshes(self.search.body))
        meshes = {obj: BODY if obj in body else SCENERY for obj in self.targets}
        ours = filter(role_of, self.targets)
        return meshes | {obj: str(role_of(obj)) if is_volume(obj) else SHIELD for obj in ours}


def group_of(
    search: Search, holder: Object | None = None, volleys: Mapping[Object, range] = {}
) -> Group:
    """`volleys` gives the frames on which each volley's shots fly."""
    given = shot_objects(search.projectiles)
    own = list(filter(is_artists, given))
    ends = [end for obj in given if obj in volleys for end in (volleys[obj][0], volleys[obj][-1])]
    if own or not ends:
        # The shots' animation if all have one; else the scene's range.
        moving = all(animated_range([obj]) for obj in own if obj.parent not in own)
        animated = frame_range(own if moving else (), None, None)
        ends += [animated[0], animated[-1]]
    if Response.BOUNCE in search.responses:
        # A shot flies on after its own keys end.
        ends.append(max(*ends, bpy.context.scene.frame_end))
    first = min(ends) if search.frame_start is None else search.frame_start
    frames = frame_range((), first, max(ends) if search.frame_end is None else search.frame_end)
    way_out = n_("use fewer substeps, or a shorter range")
    require_within(len(frames) * search.substeps, MOST_SAMPLES, n_("samples"), way_out)
    shots = [*without_parts(own), *objects_with(Role.VOLLEY, given)]
    return Group(holder, search, shots, targets_of(search, given), frames)


class Precedence:
    """A shot has one flight, however many groups it is in. It meets the targets of them all.

    Its size and its fall are those of its first group. At an impact, the settings that hold are
    those of its first group that has that target.
    """

    def __init__(self, groups: Sequence[Group], shots: ShotSet, parts: Parts) -> None:
        self.groups = groups
        self._parts = parts
        own = [set(group.shots) for group in groups]
        members = shots.for_each(lambda obj: [obj in each for each in own])
        self.members = members.reshape(shots.count, len(groups)).astype(bool)
        """(shots, groups)"""
        self._following = self.members.copy()
        self._sees = cache(self._groups_that_see)
        self._returning = np.zeros(shots.count, bool)
        self._spans = np.array([(group.frames[0], group.frames[-1]) for group in groups], float)

    def of_groups(self, name: str) -> Array:
        """A setting of each group. None is no limit."""
        values = [getattr(group.search, name) for group in self.groups]
        return np.array([np.inf if value is None else value for value in values])

    def of_shots(self, name: str) -> Array:
        return self.of_groups(name)[self.members.argmax(axis=1)]

    def spans(self) -> Array:
        """(shots, 2) the times between which each is followed."""
        first = np.where(self.members, self._spans[:, 0], np.inf).min(axis=1)
        return np.column_stack(
            [first, np.where(self.members, self._spans[:, 1], -np.inf).max(axis=1)]
        )

    def covers(self, impacts: Array) -> Array:
        """(impacts, groups) the groups that each is an impact of."""
        pairs = zip(
            impacts["part"].tolist(), self._returning[impacts["shot"]].tolist(), strict=True
        )
        sees = np.reshape([*starmap(self._sees, pairs)], (-1, len(self.groups))) > 0
        times = impacts["time"][:, None]
        in_time = (self._spans[:, 0] <= times) & (times <= self._spans[:, 1])
        return self._following[impacts["shot"]] & sees & in_time

    def turn_back(self, shots: Array) -> Array:
        """Of shots that bounce, those that can strike their guns from now on."""
        has_guns = (self.members[shots] & [bool(g.on_return) for g in self.groups]).any(axis=1)
        turned = shots[has_guns & ~self._returning[shots]]
        self._returning[turned] = True
        return turned

    def responses(self, impacts: Array) -> Array:
        pairs = impacts[["group", "part"]].tolist()
        response_to = cache(self._response_to)
        return np.array([response_to(*pair) for pair in pairs], object)

    def are_followed(self, shots: Array, covers: Array) -> Array:
        """After impacts with these `covers`. A group that blocks nothing wants only the first."""
        self._following[shots] &= ~covers | self.of_groups("blocks")
        return np.count_nonzero(self._following[shots], axis=1) > 0

    def _groups_that_see(self, part: int, is_returning: bool) -> list[bool]:
        obj = self._parts.owners[part]
        return [obj in g.kinds and (is_returning or obj not in g.on_return) for g in self.groups]

    def _response_to(self, number: int, part: int) -> str:
        group = self.groups[number]
        return str(group.search.response_to(group.kinds[self._parts.owners[part]]))
