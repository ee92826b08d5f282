"""A ring on the shield for each impact. All the searches that strike one shield share its table."""

from contextlib import ExitStack

import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...solvers.vectors import length
from ..blender.arrays import column
from ..blender.data import set_until
from ..blender.lookup import counted, frames_per_second, lost
from ..core.helpers import modifiers_for
from ..core.values import Outcome
from ..impacts.found import Found
from ..impacts.records import number_for
from ..look.shaping import has_look
from ..older.looks import has_old_look
from .base import Output, editable_objects, warning
from .ripple_nodes import MOST_AT_ONCE, RING, RIPPLES, rings_on, ripple_powers, set_rings


class Ripples(Output):
    def write(self, found: Found) -> Outcome | None:
        search = found.search
        left_out = 0
        for target, places in found.by_target().items():
            if has_look(target) and not target.library:
                impacts = found.rows[places]
                width = column(target.matrix_world, 0).length or 1.0
                speeds = length((impacts["velocity"] - impacts["target_velocity"]).T)
                rings = np.zeros(len(impacts), RING)
                rings["place"] = impacts["local"]
                rings["frame"] = impacts["time"]
                rings["duration"] = search.duration
                rings["search"] = number_for(search.name)
                rings["power"] = ripple_powers(
                    speeds * frames_per_second() / width, impacts["size"] / width
                )
                if not has_old_look(target):
                    rings["push"] = -impacts["local_normal"]
                left_out += set_rings(target, np.append(rings_on(target), rings))
        if not left_out:
            return None
        text = rpt_("{} got no ripple, as one surface shows at most {} at once")
        return warning(text.format(counted(left_out, "impact"), MOST_AT_ONCE))

    def clear(self, name: str) -> None:
        for obj in editable_objects():
            if modifiers_for(obj, RIPPLES):
                rings = rings_on(obj)
                set_rings(obj, rings[rings["search"] != number_for(name)])

    def suspend(self, undo: ExitStack) -> None:
        for obj in editable_objects():
            for modifier in modifiers_for(obj, RIPPLES):
                set_until(undo, modifier, "show_viewport", False)

    def losses(self, exported: list[Object]) -> list[str]:
        return lost(
            rpt_("the ripples on {}, which an engine can draw from the data"),
            (o for o in exported if modifiers_for(o, RIPPLES)),
        )
