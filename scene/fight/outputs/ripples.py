"""A ring on the shield for each impact."""

from collections.abc import Iterator

import numpy as np

from ....solvers.vectors import length
from ...common.arrays import column
from ...common.lookup import format_count, frames_per_second, rpt_
from ...shields.look.ripples import MOST_AT_ONCE, RING, remove_ripples, ripple_powers, show_rings
from ...shields.look.wear import can_wear
from ...shields.upgrade_look import has_old_look
from ..impacts.found import Found
from .base import ObjectPool, Output, editable_objects


class Ripples(Output):
    def write(self, found: Found, stock: ObjectPool) -> Iterator[str]:
        left_out = 0
        for target, places in found.by_target().items():
            if can_wear(target):
                impacts = found.rows[places]
                width = column(target.matrix_world, 0).length or 1.0
                speeds = length((impacts["velocity"] - impacts["target_velocity"]).T)
                rings = np.zeros(len(impacts), RING)
                rings["place"] = impacts["local"]
                rings["frame"] = impacts["time"]
                rings["duration"] = found.setting("duration")[places]
                rings["power"] = ripple_powers(
                    speeds * frames_per_second() / width, impacts["size"] / width
                )
                rings["colour"] = [found.colours[at] or (0, 0, 0) for at in places]
                if not has_old_look(target):
                    rings["push"] = -impacts["local_normal"]
                left_out += show_rings(target, rings)
        if left_out:
            text = rpt_("{} got no ripple, as one surface shows at most {} at once")
            yield text.format(format_count(left_out, "impact"), MOST_AT_ONCE)

    def clear(self) -> None:
        for obj in editable_objects():
            remove_ripples(obj)
