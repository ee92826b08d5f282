"""Gives each struck shield a ripple for each of its impacts, and opens it for them."""

from collections.abc import Iterator

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.look.hits import compute_ripple_powers
from ....solvers.vectors import length
from ...common.choices import Appear
from ...common.lookup import format_count, get_frame_rate, rpt_
from ...shields.appear import set_appear
from ...shields.look.opening import OPEN
from ...shields.look.ripples import MOST_AT_ONCE, RING, remove_ripples, show_rings
from ...shields.look.wear import can_wear
from ...shields.upgrade_look import has_old_look
from ..impacts.found import Found
from .base import ObjectPool, Output, list_editable_objects
from .tables import measure_struck_widths


class Ripples(Output):
    """A Ripples modifier on each shield and force field that is struck."""

    def write(self, found: Found, pool: ObjectPool) -> Iterator[str]:
        """Add the modifiers, and yield a warning if some impacts were too crowded to show."""
        left_out = 0
        for target, indices in found.group_by_target().items():
            if can_wear(target):
                left_out += show_rings(target, _build_rings(found, target, indices))
        # Those that open go by their rings, and shrink with the rings on them.
        opening = [obj for obj in list_editable_objects() if OPEN in obj]
        yield from set_appear(opening, Appear.WHEN_NEEDED)
        if left_out:
            text = rpt_("{} got no ripple, as one surface shows at most {} at once")
            yield text.format(format_count(left_out, "impact"), MOST_AT_ONCE)

    def clear(self) -> None:
        """Remove the modifiers from all objects of the scene."""
        for obj in list_editable_objects():
            remove_ripples(obj)


def _build_rings(found: Found, shield: Object, indices: list[int]) -> Array:
    """Return a RING row for each of the impacts at `indices`, which are all on `shield`."""
    impacts = found.rows[indices]
    widths = measure_struck_widths(impacts).clip(min=1e-9)
    speeds = length((impacts["velocity"] - impacts["target_velocity"]).T) * get_frame_rate()
    rings = np.zeros(len(impacts), RING)
    rings["place"] = impacts["local"]
    rings["frame"] = impacts["time"]
    rings["duration"] = found.read_setting("duration")[indices]
    rings["power"] = compute_ripple_powers(speeds / widths, impacts["size"] / widths)
    rings["colour"] = [found.colours[index] or (0, 0, 0) for index in indices]
    # An older look has no dents until it is upgraded.
    if not has_old_look(shield):
        rings["push"] = -impacts["local_normal"]
    return rings
