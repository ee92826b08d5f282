"""Refusing a fight that cannot be solved, before any work is done and with the scene untouched."""

from collections.abc import Iterable
from numbers import Real

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.choices import LARGEST_NUMBER
from ..common.lookup import get_frame_rate, translate_error
from ..common.metadata import METADATA_KEY, STRENGTH, Role, find_local_objects, get_role, is_artists
from ..common.visibility import gather_family_meshes
from .guard.settings import read_guard_settings
from .projectiles.base import format_shot_name
from .settings import HOLDERS, Fight
from .volley.aim import Aims
from .volley.shots import StoredShot, read_stored_shots
from .volley.stored import read_characters, read_volley_settings

_MOST_SECONDS_OUTSIDE = 10
"""How long before or after the scene a shot may be put. A solve reads every frame up to it."""
_MOST_SECONDS_OF_FLIGHT = 30


def require_no_edit_mode() -> None:
    """Refuse if an object is in Edit Mode, unless it looks the same there as outside it."""
    if not bpy.context.mode.startswith("EDIT"):
        return
    for obj in bpy.context.objects_in_mode:
        is_deformed = obj.modifiers or getattr(obj.data, "shape_keys", None)
        if obj.type != "MESH" or is_deformed or not is_artists(obj):
            raise ShieldCastError(
                n_('"{}" is in Edit Mode, where it has no pose: switch to Object or Pose Mode'),
                obj.name,
            )


def require_solvable(fight: Fight) -> None:
    """Refuse numbers that were typed wrong, and shots that were changed beyond all sense."""
    for obj in bpy.context.scene.objects:
        is_in_fight = METADATA_KEY in obj and (get_role(obj) in HOLDERS or STRENGTH in obj)
        if is_in_fight and obj not in fight.dropped:
            _require_sound_numbers(obj)
    for holder in find_local_objects(Role.VOLLEY, Role.GUARD):
        if holder not in {*fight.volleys, *fight.guards, *fight.dropped}:
            _require_sound_settings(holder)
    for volley, listed in fight.volleys.items():
        # A volley that is being added has stored nothing yet.
        is_stored = "fired_by" in volley[METADATA_KEY]
        before = {_describe_flight(shot) for shot in read_stored_shots(volley)} if is_stored else ()
        changed = [shot for shot in listed.shots if _describe_flight(shot) not in before]
        frames = listed.frames if changed else range(0)
        for shot in changed:
            name = format_shot_name(volley.name, shot.number)
            require_near_the_scene(name, shot.frame, [frames[0], frames[-1]])
            _require_apart(name, shot)


def require_near_the_scene(name: str, frame: float, also_near: Iterable[float]) -> None:
    """Refuse a frame for this shot or shield that is far from the scene's and from `also_near`."""
    scene = bpy.context.scene
    margin = _MOST_SECONDS_OUTSIDE * get_frame_rate()
    ends = [scene.frame_start, scene.frame_end, *also_near]
    if not min(ends) - margin <= frame <= max(ends) + margin:
        raise ShieldCastError(
            n_(
                'Frame {:.0f} for "{}" is far outside frames {:.0f}-{:.0f}: '
                "choose a nearer one, or lengthen the scene"
            ),
            frame,
            name,
            min(ends),
            max(ends),
        )


def require_short_flights(all_aims: Iterable[Aims]) -> None:
    """Refuse a shot that would leave its gun ages before both its landing and the scene."""
    frame_rate = get_frame_rate()
    for aims in all_aims:
        for shot, start in zip(aims.shots, aims.starts, strict=True):
            earliest = min(shot.frame, bpy.context.scene.frame_start)
            if start < earliest - _MOST_SECONDS_OF_FLIGHT * frame_rate:
                raise ShieldCastError(
                    n_('"{}" would fly for {:,.0f} seconds: raise Speed, or move its gun nearer'),
                    format_shot_name(aims.volley.name, shot.number),
                    (shot.frame - start) / frame_rate,
                )


def _require_sound_settings(holder: Object) -> None:
    """Refuse a volley or a guard that would be left out only for a setting that was typed wrong."""
    if not read_characters(holder):
        return
    try:
        if get_role(holder) == Role.VOLLEY:
            read_volley_settings(holder)
        else:
            read_guard_settings(holder)
    except ShieldCastError as error:
        raise ShieldCastError(
            n_('A setting of "{}" cannot be used. {}'), holder.name, translate_error(error)
        ) from None


def _require_apart(name: str, shot: StoredShot) -> None:
    """Refuse a shot of this name that would land on its own gun."""
    gun = shot.gun.object if shot.gun else None
    if gun and shot.target in {gun, *gather_family_meshes([gun])}:
        raise ShieldCastError(
            n_(
                '"{}" cannot land on "{}", which fires it: choose another gun or target, '
                "or send it back with Deflect To"
            ),
            name,
            gun.name,
        )


def _require_sound_numbers(obj: Object) -> None:
    """Refuse NaN or infinity in the custom properties of one of our objects, or a bad size."""
    numbers = {name: value for name, value in obj.items() if isinstance(value, float)}
    if get_role(obj) == Role.VOLLEY:
        numbers |= {
            "size": obj.get("size"),
            "glow": obj.get("glow"),
            "colour": float(np.array(obj.color).sum()),
        }
    for name, value in numbers.items():
        least = 0 if name in {"size", "glow"} else -LARGEST_NUMBER
        is_sound = isinstance(value, Real) and least <= float(value) <= LARGEST_NUMBER
        if not is_sound and not name.startswith("_"):
            raise ShieldCastError(
                n_('The {} of "{}" is {!r}, which cannot be used: set another number'),
                name.replace("_", " ").title(),
                obj.name,
                value,
            )


def _describe_flight(shot: StoredShot) -> tuple[object, ...]:
    return shot.number, shot.frame, shot.gun, shot.target
