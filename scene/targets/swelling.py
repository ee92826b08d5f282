"""A volume that swells for a hand at full stretch, so that the fingers stay behind the shield."""

from collections.abc import Sequence
from typing import NamedTuple

from bpy.types import Object

from ..blender.drivers import (
    Input,
    drive_field,
    drivers_of,
    remove_drivers,
    value_of,
    world_channel,
)
from ..blender.fields import add_field

SWELL = "swell"
_NEEDED = "_needed"


class Stretch(NamedTuple):
    """How far from a volume's middle the fingers get."""

    rig: Object
    middle: Sequence[str]
    wrists: Sequence[str]
    axes: str
    """Those of the world along which it counts."""
    fingers: float
    most: float
    """Beyond the radius."""


def swollen_radius(volume: Object, stretch: Stretch | None) -> tuple[str, dict[str, Input]]:
    """A driver's expression and its inputs. Earlier swelling is taken off."""
    remove_drivers(volume, {c.data_path for c in drivers_of(volume) if _NEEDED in c.data_path})
    for name in [name for name in list(volume.keys()) if name.startswith(_NEEDED) or name == SWELL]:
        del volume[name]
    inputs = {"radius": value_of(volume, '["radius"]')}
    if not stretch:
        return "radius", inputs
    add_field(
        volume,
        SWELL,
        stretch.most,
        "How far it grows for a hand at full stretch",
        "DISTANCE",
        least=0.0,
    )
    inputs[SWELL], needed = value_of(volume, f'["{SWELL}"]'), "0"
    for number, wrist in enumerate(stretch.wrists):
        squares = []
        for axis in stretch.axes:
            bones = {
                f"{axis}{place}": bone for place, bone in enumerate([wrist, *stretch.middle[:4]])
            }
            inputs |= {
                name: world_channel(stretch.rig, f"LOC_{axis}", b) for name, b in bones.items()
            }
            hand, *middle = bones
            squares.append(f"pow({hand}-({'+'.join(middle)})/{len(middle)},2)")
        expression = f"max({needed},sqrt({'+'.join(squares)})+{stretch.fingers:.6g})"
        inputs["needed"], needed = (
            drive_field(volume, f"{_NEEDED}{number}", expression, inputs),
            "needed",
        )
    return f"clamp(needed,radius,radius+{SWELL})", inputs
