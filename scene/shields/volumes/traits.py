"""Read and set what a volume has besides its shape: its floor, its owner, and how it is drawn."""

import math

from bpy.types import Object

from ....errors import n_
from ...common.animation import drive_custom_property, make_property_input, make_transform_input
from ...common.data import add_float_property
from ...common.metadata import is_field, read_metadata
from ...common.visibility import find_character

# The names of a volume's custom properties.
FLOOR = "floor"
"""The floor's height as the artist sets it, which may be measured from the rig's origin."""
GROUND = "_ground"
"""The floor's height in the world, which a driver works out."""
CLEARANCE = "clearance"
"""The least height of a shield's centre above the floor."""
DOME = "dome"
"""Whether a force field ends at the floor."""
CELL_SIZE = "cell_size"
"""A share of the usual size. A force field's mesh holds the one that it was made for."""
SWELL = "swell"
"""How far the radius may grow for a hand at full stretch."""

CELL_SIZE_RANGE = (0.3, 2.0)


def set_floor(volume: Object, height: float, base: Object | None) -> None:
    """Put a volume's floor at `height` in the world. It rises and falls with a `base`'s origin."""
    inputs = {"level": make_property_input(volume, f'["{FLOOR}"]')}
    if base:
        inputs["base"] = make_transform_input(base, "LOC_Z")
        height -= base.matrix_world.translation.z
    add_float_property(volume, FLOOR, height, n_("The height of the floor"), "DISTANCE")
    drive_custom_property(volume, GROUND, "+".join(inputs), inputs)


def set_clearance(volume: Object, clearance: float) -> None:
    """Keep the centres of the shields on a volume at least this far above its floor."""
    add_float_property(
        volume, CLEARANCE, clearance, n_("From the floor up to a shield's centre"), "DISTANCE"
    )


def is_fitted_to_hands(volume: Object) -> bool:
    """Return whether a volume was fitted to the reach of some bones, and not around a body."""
    return CLEARANCE in volume


def read_lowest_shield_height(posed: Object) -> float:
    """Return the least world Z of a shield's centre on an evaluated volume, which may be -inf."""
    return posed.get(GROUND, 0.0) + posed.get(CLEARANCE, -math.inf)


def read_dome_floor(posed: Object) -> float:
    """Return the world Z at which an evaluated force field ends, or -inf if it is whole."""
    if is_field(posed) and posed.get(DOME):
        return posed.get(GROUND, 0.0)
    return -math.inf


def find_followed_objects(volume: Object) -> list[Object]:
    """Return the targets of a volume's constraints."""
    targets = [getattr(constraint, "target", None) for constraint in volume.constraints]
    return [target for target in targets if target]


def find_volume_owner(volume: Object) -> Object | None:
    """Return the object that a volume follows or was fitted to, or None if it stands free."""
    fitted_to = read_metadata(volume).get("owner")
    followed = find_followed_objects(volume)
    return followed[0] if followed else fitted_to


def is_owned_by_another(volume: Object, obj: Object | None) -> bool:
    """Return whether `obj` is on one rigged character, and the volume belongs to something else."""
    character = find_character(obj) if obj else None
    owner = find_volume_owner(volume)
    return bool(character and character.pose and owner and find_character(owner) != character)


def set_drawn(volume: Object, drawn: bool) -> None:
    """Draw a volume as a surface, or as wire that never renders."""
    volume.display_type = "TEXTURED" if drawn else "WIRE"
    volume.hide_render = not drawn
    volume.visible_shadow = False
    # The viewport's own Cycles and EEVEE previews do not heed hide_render.
    for ray_type in ("camera", "diffuse", "glossy", "transmission", "volume_scatter"):
        setattr(volume, f"visible_{ray_type}", drawn)
