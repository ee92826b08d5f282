"""Stamps of older formats, brought up to today's one step at a time.

A step works on plain dictionaries and spells its strings out: it describes files that exist, so
it must not follow later changes to the code.
"""

from collections.abc import Callable
from typing import Any

FORMAT = 5

Entries = dict[str, Any]


def migrated(entries: Entries) -> Entries:
    while entries["format"] < FORMAT:
        _STEPS[entries["format"]](entries)
        entries["format"] += 1
    return entries


def _from_1(entries: Entries) -> None:
    if entries["role"] == "MATERIAL":
        entries |= {"purpose": "SHIELD", "edition": 1}
    if recipe := entries.get("recipe"):
        _name_the_target(recipe)
        _name_the_motion(recipe, entries.pop("baked", None))


def _name_the_target(recipe: Entries) -> None:
    target = recipe["target"]
    target["kind"] = recipe.pop("kind")
    cylinder = target.pop("cylinder", None)
    if target["kind"] == "CYLINDER":
        target["volume"] = cylinder
    elif cylinder:
        target["radial_from"] = {"kind": "CYLINDER", "volume": cylinder}


def _name_the_motion(recipe: Entries, checksums: Entries | None) -> None:
    live = bool(recipe.pop("live"))
    if "pin" in recipe:
        motion = {"kind": "PINNED", "spot": recipe.pop("pin"), "follows": live}
    else:
        motion = {"kind": "LIVE" if live else "STILL"}
    if checksums is not None:
        motion = {"kind": "BAKED", "resumes": motion, "checksums": checksums}
    recipe["motion"] = motion


def _from_2(entries: Entries) -> None:
    motion = entries.get("recipe", {}).get("motion", {})
    if motion.get("made_for"):
        motion["made_for"] = f"keys {motion['made_for']}"


def _from_3(entries: Entries) -> None:
    """A fight spans many objects, so fights.py brings it up to date."""


def _from_4(entries: Entries) -> None:
    """Mark a volley whose `guard` custom property is still a tick, and not yet a request.

    scene/versioning/ticks.py compares the two and removes the mark. The fight's checksums need the
    scene, so scene/versioning/checksums.py converts those. Its table "Footprints" is not read, and
    the next solve replaces it with "Poses".
    """
    if entries["role"] == "VOLLEY":
        entries.setdefault("guarded", False)


_STEPS: dict[int, Callable[[Entries], None]] = {1: _from_1, 2: _from_2, 3: _from_3, 4: _from_4}
