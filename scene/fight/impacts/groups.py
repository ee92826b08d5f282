"""Groups of shots, each with its own settings and targets: the volleys and the searches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import bpy
from bpy.types import Object

from ....errors import n_
from ...common.choices import MOST_SAMPLES, Response, require_within
from ...common.metadata import Role, find_objects, get_role, is_artists, is_volume
from ...common.timeline import find_animated_range, find_frame_range, frames_spanning
from ...common.visibility import gather_meshes
from ..projectiles.gather import shot_objects, without_parts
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
        ours = filter(get_role, self.targets)
        return meshes | {obj: str(get_role(obj)) if is_volume(obj) else SHIELD for obj in ours}


def group_of(
    search: Search, holder: Object | None = None, volleys: Mapping[Object, range] = {}
) -> Group:
    """`volleys` gives the frames on which each volley's shots fly."""
    given = shot_objects(search.projectiles)
    own = list(filter(is_artists, given))
    ends = [end for obj in given if obj in volleys for end in (volleys[obj][0], volleys[obj][-1])]
    if own or not ends:
        # The shots' animation if all have one; else the scene's range.
        moving = all(find_animated_range([obj]) for obj in own if obj.parent not in own)
        animated = find_frame_range(own if moving else (), None, None)
        ends += [animated[0], animated[-1]]
    if Response.BOUNCE in search.responses:
        # A shot flies on after its own keys end.
        ends.append(max(*ends, bpy.context.scene.frame_end))
    first = min(ends) if search.frame_start is None else search.frame_start
    frames = find_frame_range(
        (), first, max(ends) if search.frame_end is None else search.frame_end
    )
    way_out = n_("use fewer substeps, or a shorter range")
    require_within(len(frames) * search.substeps, MOST_SAMPLES, n_("samples"), way_out)
    shots = [*without_parts(own), *find_objects(Role.VOLLEY, given)]
    return Group(holder, search, shots, targets_of(search, given), frames)


def span_groups(groups: Sequence[Group]) -> range:
    """Return the frames from the first of any group to the last."""
    return frames_spanning(end for group in groups for end in (group.frames[0], group.frames[-1]))
