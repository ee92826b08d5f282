"""Bringing metadata of older formats up to today's, one step at a time.

A step works on plain dictionaries and spells its strings out: it describes files that exist, so
it must not follow later changes to the code.
"""

from collections.abc import Callable
from typing import Any

FORMAT = 6
"""The format that this release stores."""

Entries = dict[str, Any]
"""Metadata, or a part of it, as a plain dictionary."""


def migrate_entries(entries: Entries) -> Entries:
    """Bring the entries of a data-block's metadata to today's format in place, and return them."""
    while entries["format"] < FORMAT:
        step = _STEPS[entries["format"]]
        step(entries)
        entries["format"] += 1
    return entries


def _migrate_from_1(entries: Entries) -> None:
    """Give the one material of format 1 a purpose, and a result's target and motion a kind."""
    if entries["role"] == "MATERIAL":
        entries |= {"purpose": "SHIELD", "edition": 1}
    settings = entries.get("recipe")
    if settings:
        _add_target_kind(settings)
        _add_motion(settings, entries.pop("baked", None))


def _add_target_kind(settings: Entries) -> None:
    """Move a result's `kind` into its target, and say what the target's cylinder is for."""
    target = settings["target"]
    target["kind"] = settings.pop("kind")
    cylinder = target.pop("cylinder", None)
    if target["kind"] == "CYLINDER":
        target["volume"] = cylinder
    elif cylinder:
        target["radial_from"] = {"kind": "CYLINDER", "volume": cylinder}


def _add_motion(settings: Entries, bake_checksums: Entries | None) -> None:
    """Replace a result's `live` and `pin`, and the checksums of its bake, with one `motion`."""
    is_live = bool(settings.pop("live"))
    if "pin" in settings:
        motion = {"kind": "PINNED", "spot": settings.pop("pin"), "follows": is_live}
    else:
        motion = {"kind": "LIVE" if is_live else "STILL"}
    if bake_checksums is not None:
        motion = {"kind": "BAKED", "resumes": motion, "checksums": bake_checksums}
    settings["motion"] = motion


def _migrate_from_2(entries: Entries) -> None:
    """Mark the checksum of a bake as one of keys alone, which is all that format 2 covered."""
    motion = entries.get("recipe", {}).get("motion", {})
    if motion.get("made_for"):
        motion["made_for"] = f"keys {motion['made_for']}"


def _migrate_from_3(entries: Entries) -> None:
    """Do nothing: a fight spans many objects, so scene/versioning/fights.py converts it."""


def _migrate_from_4(entries: Entries) -> None:
    """Mark a volley whose `guard` custom property is still a tick, and not yet a request.

    scene/versioning/ticks.py compares the two and removes the mark. The fight's checksums need the
    scene, so scene/versioning/checksums.py converts those. Its table "Footprints" is not read, and
    the next solve replaces it with "Poses".
    """
    if entries["role"] == "VOLLEY":
        entries.setdefault("guarded", False)


def _migrate_from_5(entries: Entries) -> None:
    """Do nothing: what format 6 adds has defaults that keep a stored fight as it is."""


_STEPS: dict[int, Callable[[Entries], None]] = {
    1: _migrate_from_1,
    2: _migrate_from_2,
    3: _migrate_from_3,
    4: _migrate_from_4,
    5: _migrate_from_5,
}
