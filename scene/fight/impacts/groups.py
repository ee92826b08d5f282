"""Groups of shots, each with its own settings and targets: the volleys and the searches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import bpy
from bpy.types import Object

from ....errors import n_
from ...common.choices import MOST_SAMPLES, Response, require_within
from ...common.metadata import VOLUME_ROLES, Role, find_objects, get_role, is_artists
from ...common.timeline import find_animated_range, find_frame_range, find_spanning_frames
from ...common.visibility import gather_barriers, gather_meshes
from ...shields.look.shaping import has_look
from ..projectiles.gather import drop_shot_parts, gather_shot_objects
from .settings import BODY, SCENERY, SHIELD, Search
from .targets import gather_targets, is_rigged


@dataclass(frozen=True, eq=False)
class Group:
    """Holds the shots, targets and frames of a volley or a search, as the scene is now."""

    holder: Object | None
    search: Search
    shots: list[Object]
    """The objects that are shots, or that shots come from."""
    targets: list[Object]
    frames: range
    on_return: Sequence[Object] = ()
    """The targets that its shots pass through until they bounce: their guns."""
    has_arrows: bool = False
    """Whether its shots stick in every shield that is not made of energy, and throw chips."""

    @cached_property
    def kinds(self) -> dict[Object, str]:
        """The kind of each target: SHIELD, BODY, SCENERY, or a volume's role."""
        body = self._gather_body()
        barriers = set(gather_barriers())
        kinds = {}
        for obj in self.targets:
            role = get_role(obj)
            if role:
                kinds[obj] = str(role) if role in VOLUME_ROLES else SHIELD
            elif obj in barriers:
                kinds[obj] = SHIELD
            else:
                kinds[obj] = BODY if obj in body else SCENERY
        return kinds

    def list_solid_shields(self) -> list[Object]:
        """Return the shields among its targets that are props, and not made of energy."""
        return [obj for obj, kind in self.kinds.items() if kind == SHIELD and not has_look(obj)]

    def _gather_body(self) -> set[Object]:
        """Return the meshes that the search names as the body, or the rigged targets, or all."""
        if self.search.body is not None:
            return set(gather_meshes(self.search.body))
        rigged = {obj for obj in self.targets if is_rigged(obj)}
        return rigged or set(self.targets)


def build_search_group(
    search: Search, holder: Object | None = None, volley_spans: Mapping[Object, range] = {}
) -> Group:
    """Return a search's group. `volley_spans` has the frames on which each volley's shots fly."""
    projectiles = gather_shot_objects(search.projectiles)
    artists_shots = [obj for obj in projectiles if is_artists(obj)]
    spans = [volley_spans[obj] for obj in projectiles if obj in volley_spans]
    frames = _choose_frames(search, artists_shots, spans)
    advice = n_("use fewer substeps, or a shorter range")
    require_within(len(frames) * search.substeps, MOST_SAMPLES, n_("samples"), advice)
    shots = [*drop_shot_parts(artists_shots), *find_objects(Role.VOLLEY, projectiles)]
    return Group(holder, search, shots, gather_targets(search, projectiles), frames)


def span_groups(groups: Sequence[Group]) -> range:
    """Return the frames from the first of any group to the last."""
    ends = []
    for group in groups:
        ends += [group.frames[0], group.frames[-1]]
    return find_spanning_frames(ends)


def _choose_frames(search: Search, artists_shots: list[Object], spans: list[range]) -> range:
    """Return the frames to search. An end that is not set follows the shots and volleys' spans."""
    ranges = list(spans)
    if artists_shots or not spans:
        # The shots' animation counts if all have one, and else the scene's range.
        roots = [obj for obj in artists_shots if obj.parent not in artists_shots]
        are_all_animated = all(find_animated_range([obj]) for obj in roots)
        ranges.append(find_frame_range(artists_shots if are_all_animated else (), None, None))
    first = min(frames[0] for frames in ranges)
    last = max(frames[-1] for frames in ranges)
    if Response.BOUNCE in search.responses:
        # A shot flies on after its own keys end.
        last = max(last, bpy.context.scene.frame_end)
    if search.frame_start is not None:
        first = search.frame_start
    if search.frame_end is not None:
        last = search.frame_end
    return find_frame_range((), first, last)
