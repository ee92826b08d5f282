"""The record of the last solve, from which a note takes all that it does not change.

It is only a shortcut: with none, or with one of another fight, a note solves everything. So it
knows objects by their names, and a rename or a copy costs one full solve.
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

_FIELD = "_solve"
_LAYOUT = 2
"""Raise it when the arrays change, or what a solve would find does."""

Arrays = Mapping[str, Array]
Record = Mapping[str, Arrays]
"""Named arrays, in a section for each step of the solve."""


def read_record(fight: Fight) -> Record | None:
    """Return the record of the last solve, if that was of these very volleys, guards and guns."""
    for holder in find_local_objects(Role.FIGHT):
        for helper in get_helpers(holder):
            if _FIELD not in helper:
                continue
            record: dict[str, dict[str, Array]] = {}
            with np.load(io.BytesIO(helper[_FIELD])) as stored:
                for key in stored.files:
                    section, name = key.split(":")
                    record.setdefault(section, {})[name] = stored[key]
            return record if str(record["fight"]["identity"]) == _identify(fight) else None
    return None


def store_record(holder: Object, fight: Fight, record: Record) -> None:
    """Keep a record on a helper of the fight's object. Only a volley takes notes and needs one."""
    if not fight.volleys:
        return
    arrays = {"fight:identity": np.array(_identify(fight))}
    for section, named in record.items():
        arrays |= {f"{section}:{name}": array for name, array in named.items()}
    stored = io.BytesIO()
    np.savez(stored, **arrays)  # pyright: ignore[reportArgumentType]
    helper = new_helper("Solve", None)
    helper[_FIELD] = stored.getvalue()
    hold_helpers(holder, [*get_helpers(holder), helper])


def _identify(fight: Fight) -> str:
    holders = [*fight.volleys, *fight.searches, *fight.guards]
    guns = [gun.object for volley in fight.volleys.values() for gun in volley.guns if gun.object]
    names = [obj.name for obj in holders], sorted({gun.name for gun in guns if is_artists(gun)})
    return repr((_LAYOUT, bpy.app.version_string, *names))
