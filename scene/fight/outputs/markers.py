"""A timeline marker at each impact."""

import bpy

from ...common.formats import Entries
from ...common.metadata import as_group, update_metadata
from ...common.timeline import seen_at
from ..impacts.found import Found, Impact
from ..impacts.records import markers_of_impacts
from .base import ObjectPool, Output, few_enough


class Markers(Output):
    def write(self, found: Found, stock: ObjectPool) -> list[str]:
        places, warnings = few_enough(found.asked_for("markers"))
        markers = [_marker_for(found.impacts[place]) for place in places]
        for marker in markers:
            bpy.context.scene.timeline_markers.new(marker["name"], frame=marker["frame"])
        update_metadata(stock.fight, markers=as_group(markers))
        return warnings

    def clear(self) -> None:
        """A marker can hold no stamp. One that the artist has renamed or moved is theirs."""
        timeline = bpy.context.scene.timeline_markers
        for marker in markers_of_impacts():
            timeline.remove(marker)


def _marker_for(impact: Impact) -> Entries:
    # Blender keeps 63 bytes of a marker's name.
    name = f"{impact.name} > {impact.target.name}".encode()[:63].decode(errors="ignore")
    return {"name": name, "frame": round(seen_at(impact.frame))}
