"""A cache of the last solve's arrays, saved in the file, so that editing a shot is quick.

Such an edit is called a note. It reuses the results for all the shots that it cannot affect.
If the record is missing, or is of another fight, the note solves everything instead. As that only
costs time, the record may know objects by their names: a rename or a copy costs one full solve.
"""

import io
from collections.abc import Mapping

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ..common.helpers import get_helpers, hold_helpers, new_helper
from ..common.metadata import Role, find_local_objects, is_artists
from .settings import Fight

_PROPERTY = "_solve"
_VERSION = 5
"""Raise it when the arrays change their layout, or a solve would give other results."""

Arrays = Mapping[str, Array]
Record = Mapping[str, Arrays]
"""Named arrays, in a section for each step of the solve."""


def read_record(fight: Fight) -> Record | None:
    """Return the record of the last solve, or None if that was not of this very fight."""
    for holder in find_local_objects(Role.FIGHT):
        for helper in get_helpers(holder):
            if _PROPERTY not in helper:
                continue
            record: dict[str, dict[str, Array]] = {}
            with np.load(io.BytesIO(helper[_PROPERTY])) as stored:
                for key in stored.files:
                    section, name = key.split(":")
                    record.setdefault(section, {})[name] = stored[key]
            return record if str(record["fight"]["identity"]) == _identify(fight) else None
    return None


def store_record(holder: Object, fight: Fight, record: Record) -> None:
    """Keep a record on a new hidden empty, which belongs to `holder`, the scene's Fight object.

    The caller has deleted the last one. Only volleys can be edited, so without one none is kept.
    """
    if not fight.volleys:
        return
    arrays = {"fight:identity": np.array(_identify(fight))}
    for section, named in record.items():
        arrays |= {f"{section}:{name}": array for name, array in named.items()}
    stored = io.BytesIO()
    np.savez(stored, **arrays)  # pyright: ignore[reportArgumentType]
    helper = new_helper("Solve", None)
    helper[_PROPERTY] = stored.getvalue()
    hold_helpers(holder, [*get_helpers(holder), helper])


def _identify(fight: Fight) -> str:
    """Return a text that differs for another fight, another Blender or another kind of record."""
    part_names = [obj.name for obj in (*fight.volleys, *fight.searches, *fight.guards)]
    guns = [gun.object for volley in fight.volleys.values() for gun in volley.guns if gun.object]
    # A solve may add guns of its own, so only those that the artist made count.
    gun_names = sorted({gun.name for gun in guns if is_artists(gun)})
    return repr((_VERSION, bpy.app.version_string, part_names, gun_names))
