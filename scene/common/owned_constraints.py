"""Carries what the artist changed on a guard constraint over to the one that replaces it.

Each solve makes these constraints anew. The changes are kept on the guard or the volley that a
constraint serves, its keeper, so they also outlast a solve in which a bone is not needed.
"""

from collections import defaultdict
from typing import Any

from bpy.types import Constraint, FCurve, Object, PoseBone

from .animation import find_all_constraints_to, get_drivers
from .formats import Entries
from .guard_constraints import gather_guard_helpers
from .metadata import METADATA_KEY, pack_list, update_metadata
from .owned_animation import describe_driver, find_driver, restore_driver, sign_driver
from .ownership import find_changes, read_values, read_written, store_written, write_values

_CHANGES = "changed_constraints"
"""The entry of a keeper's metadata that lists the artist's changes."""
_DRIVER = "driver"
"""Among a constraint's values, the driver of its influence."""
_KEEPER = "keeper"


def own_constraint(holder: Object | PoseBone, constraint: Any, keeper: Object) -> None:
    """Store a new constraint's settings as ours, and give it the artist's changes to the last one.

    Call it when the constraint is complete. Its target is the helper that it follows.
    """
    helper = constraint.target
    written = {_KEEPER: keeper, constraint.type: _read_constraint(constraint)}
    store_written(helper, read_written(helper) | written)
    place = _describe_place(holder, constraint)
    for entry in _read_stored_changes(keeper):
        if entry["place"] == place:
            _apply_changes(constraint, entry["changes"])


def keep_constraint_changes() -> None:
    """Store the artist's changes to the scene's guard constraints on their keepers.

    Call it before a solve, and while those constraints are not suspended.
    """
    entries_by_keeper = defaultdict(list)
    for holder, constraint in find_all_constraints_to(gather_guard_helpers()):
        keeper, changes = _find_changes(constraint)
        if keeper:
            entry = {"place": _describe_place(holder, constraint), "changes": changes}
            entries_by_keeper[keeper].append(entry)
    for keeper, entries in entries_by_keeper.items():
        stored = _read_stored_changes(keeper)
        places = [entry["place"] for entry in entries]
        idle = [entry for entry in stored if entry["place"] not in places]
        kept = [entry for entry in (*idle, *entries) if entry["changes"]]
        if kept != stored:
            update_metadata(keeper, **{_CHANGES: pack_list(kept) or None})


def summarize_constraint_changes(constraints: list[Any]) -> list[str]:
    """Return a text for each of these guard constraints whose effect the artist has changed."""
    summaries = []
    for constraint in constraints:
        _, changes = _find_changes(constraint)
        for name in ("name", "enabled", "mute"):
            changes.pop(name, None)
        if changes.get(_DRIVER):
            changes[_DRIVER] = sign_driver(_find_influence_driver(constraint))
        if changes:
            summaries.append(repr(sorted(changes.items())))
    return sorted(summaries)


def _find_changes(constraint: Any) -> tuple[Object | None, Entries]:
    """Return the constraint's keeper, and the values that are the artist's."""
    helper = constraint.target
    written = read_written(helper)
    # An earlier release stored no settings, but it left no constraint muted.
    ours = written.get(constraint.type, {"enabled": True})
    keeper = written.get(_KEEPER) or helper[METADATA_KEY].get("guard")
    current = _read_constraint(constraint)
    changes = find_changes(ours, current)
    if _DRIVER in changes:
        curve = _find_influence_driver(constraint)
        changes[_DRIVER] = describe_driver(curve) if curve else {}
        if "influence" in current:
            changes["influence"] = current["influence"]
    return keeper, changes


def _read_constraint(constraint: Constraint) -> Entries:
    """Return the constraint's settings. An influence that a driver sets is none of them."""
    curve = _find_influence_driver(constraint)
    values = read_values(constraint) | {_DRIVER: sign_driver(curve)}
    if curve and not curve.mute:
        del values["influence"]
    return values


def _apply_changes(constraint: Constraint, changes: Entries) -> None:
    curve = _find_influence_driver(constraint)
    if changes.get(_DRIVER):
        curve = curve or constraint.driver_add("influence")
        assert isinstance(curve, FCurve)
        restore_driver(curve, changes[_DRIVER])
    elif _DRIVER in changes and curve:
        owner: Any = curve.id_data
        owner.animation_data.drivers.remove(curve)
    write_values(constraint, changes)


def _find_influence_driver(constraint: Any) -> FCurve | None:
    """Return the driver of the constraint's influence. On a library override, its helper has it."""
    owner = constraint.id_data
    path = constraint.path_from_id("influence")
    if not owner.override_library:
        return find_driver(owner, path)
    curves = get_drivers(constraint.target)
    return next((curve for curve in curves if curve.data_path.endswith(path)), None)


def _describe_place(holder: Object | PoseBone, constraint: Constraint) -> Entries:
    """Return what a constraint has in common with the one that replaces it."""
    bone = holder.name if isinstance(holder, PoseBone) else ""
    return {"object": holder.id_data, "bone": bone, "type": constraint.type}


def _read_stored_changes(keeper: Object) -> list[Entries]:
    stored = keeper[METADATA_KEY].get(_CHANGES)
    return list(stored.to_dict().values()) if stored else []
