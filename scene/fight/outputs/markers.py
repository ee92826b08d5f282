"""Adds a timeline marker at each impact."""

import bpy

from ...common.formats import Entries
from ...common.metadata import pack_list, update_metadata
from ...common.timeline import to_timeline_frame
from ..impacts.found import Found, Impact
from ..impacts.records import find_impact_markers
from .base import ObjectPool, Output, limit_impact_count


class Markers(Output):
    """The markers of the groups that have Markers on."""

    def write(self, found: Found, pool: ObjectPool) -> list[str]:
        """Add the markers and list them on the fight. With too many, return a warning."""
        indices, warnings = limit_impact_count(found.find_asking_groups("markers"))
        markers = [_describe_marker(found.impacts[index]) for index in indices]
        for marker in markers:
            bpy.context.scene.timeline_markers.new(marker["name"], frame=marker["frame"])
        update_metadata(pool.fight, markers=pack_list(markers))
        return warnings

    def clear(self) -> None:
        """Remove the markers that the fight lists, as a marker can hold no metadata itself.

        One that the artist has renamed or moved is theirs.
        """
        timeline = bpy.context.scene.timeline_markers
        for marker in find_impact_markers():
            timeline.remove(marker)


def _describe_marker(impact: Impact) -> Entries:
    """Return the name and the frame of an impact's marker."""
    # Blender keeps 63 bytes of a marker's name.
    name = f"{impact.name} > {impact.target.name}".encode()[:63].decode(errors="ignore")
    return {"name": name, "frame": round(to_timeline_frame(impact.frame))}
