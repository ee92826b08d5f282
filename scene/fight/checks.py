"""Refusing a fight that cannot be solved, before any work is done and with the scene untouched."""

from collections.abc import Iterable
from numbers import Real

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.choices import LARGEST_NUMBER
from ..common.lookup import get_frame_rate
from ..common.metadata import METADATA_KEY, STRENGTH, Role, get_role, is_artists
from ..common.visibility import gather_family_meshes
from .projectiles.base import format_shot_name
from .settings import HOLDERS, Fight
from .volley.shots import StoredShot, read_stored_shots
from .volley.stored import ListedVolley

_MOST_SECONDS_OUTSIDE = 10
"""How long before or after the scene a shot may be put. A solve reads every frame up to it."""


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
    for volley, listed in fight.volleys.items():
        # A volley that is being added has stored nothing yet.
        is_stored = "fired_by" in volley[METADATA_KEY]
        before = {_describe_flight(shot) for shot in read_stored_shots(volley)} if is_stored else ()
        changed = [shot for shot in listed.shots if _describe_flight(shot) not in before]
        if changed:
            _require_near_the_scene(volley, listed, changed)
        for shot in changed:
            require_apart(format_shot_name(volley.name, shot.number), shot)


def require_apart(name: str, shot: StoredShot) -> None:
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
        numbers |= {"size": obj.get("size"), "glow": obj.get("glow"), "colour": sum(obj.color)}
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


def _require_near_the_scene(
    volley: Object, listed: ListedVolley, shots: Iterable[StoredShot]
) -> None:
    """Refuse any of these shots that lands long before or after the scene and the volley."""
    scene = bpy.context.scene
    margin = round(_MOST_SECONDS_OUTSIDE * get_frame_rate())
    frames = listed.frames
    first = min(scene.frame_start, frames[0])
    last = max(scene.frame_end, frames[-1])
    for shot in shots:
        if not first - margin <= shot.frame <= last + margin:
            raise ShieldCastError(
                n_(
                    '"{}" would land on frame {}, far outside frames {}-{}: '
                    "choose a nearer frame, or lengthen the scene"
                ),
                format_shot_name(volley.name, shot.number),
                shot.frame,
                first,
                last,
            )
