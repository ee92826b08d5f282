"""The rows of the sidebar's one list: a volley's shots, and the hits of the artist's own."""

from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ..scene.common.arrays import read_attribute
from ..scene.common.lookup import get_mesh
from ..scene.common.metadata import METADATA_KEY, Role, get_role
from ..scene.fight.impacts.records import IMPACTS, find_fight_object, find_table
from ..solvers.checks import Array
from .active_shot import activate_row, clear_active_shot, find_active_row, has_shot_list
from .context import get_settings
from .selection import find_active_volley


class Row(NamedTuple):
    """Says what one row of the list shows."""

    is_own: bool
    """Whether it is a hit of the artist's own shots, and not a shot of the volley."""
    place: int
    """Its index in the fight's table of impacts, or else in the volley's list."""


class ShotRows:
    """Merges the active volley's shots and the hits of the artist's own, in order of time."""

    def __init__(self) -> None:
        self.volley = find_active_volley()
        shot_frames = _read_shot_frames(self.volley)
        hit_places, hit_frames = _find_own_hits()
        order = np.argsort(np.append(shot_frames, hit_frames), kind="stable")
        self._is_own = order >= len(shot_frames)
        self._places = np.append(np.arange(len(shot_frames)), hit_places)[order]

    def __len__(self) -> int:
        return len(self._places)

    def get_row(self, index: int) -> Row | None:
        """Return the row that has this index, if there is one."""
        if not 0 <= index < len(self):
            return None
        return Row(bool(self._is_own[index]), int(self._places[index]))

    def find_active_index(self) -> int:
        """Return the index of the volley's active shot, or else of the active hit, or -1."""
        place = find_active_row(self.volley)
        is_own = place < 0
        if is_own:
            place = get_settings("impacts").shown
        indices = np.flatnonzero((self._is_own == is_own) & (self._places == place))
        return int(indices[0]) if len(indices) else -1

    def activate(self, index: int) -> None:
        """Make the row with this index the active one, and go to its frame."""
        row = self.get_row(index)
        if not row:
            return
        get_settings("impacts").shown = row.place if row.is_own else -1
        if not row.is_own:
            activate_row(row.place)
        elif self.volley:
            clear_active_shot(self.volley)


def _read_shot_frames(volley: Object | None) -> Array:
    """Return the (S,) frames of a volley's shots."""
    if not volley or not has_shot_list(volley) or not get_mesh(volley).vertices:
        return np.empty(0)
    return read_attribute(get_mesh(volley), "frame")


def _find_own_hits() -> tuple[Array, Array]:
    """Return the (H,) indices of the impacts that are no volley's, and their (H,) frames."""
    fight = find_fight_object()
    table = find_table(fight, IMPACTS) if fight else None
    if not fight or not table or not table.vertices:
        return np.empty(0, int), np.empty(0)
    objects = fight[METADATA_KEY]["objects"]
    volleys = [int(index) for index, obj in objects.items() if get_role(obj) == Role.VOLLEY]
    places = np.flatnonzero(~np.isin(read_attribute(table, "projectile"), volleys))
    return places, read_attribute(table, "frame")[places]
