"""Adds a timeline marker at each impact."""

from collections import Counter

import bpy
from bpy.types import Object, TimelineMarker

from ...common.formats import Entries
from ...common.metadata import METADATA_KEY, pack_list, update_metadata
from ...common.timeline import to_timeline_frame
from ..impacts.found import Found, Impact
from ..impacts.records import find_impact_markers
from .base import ObjectPool, Output, limit_impact_count


class Markers(Output):
    """The markers of the groups that have Markers on."""

    def write(self, found: Found, pool: ObjectPool) -> list[str]:
        """Make the markers match the impacts, and list them on the fight.

        With too many impacts, return a warning.
        """
        indices, warnings = limit_impact_count(found.find_asking_groups("markers"))
        markers = [_describe_marker(found.impacts[index]) for index in indices]
        timeline = bpy.context.scene.timeline_markers
        # One that cuts to a camera has become the artist's.
        ours = [marker for marker in find_impact_markers() if not marker.camera]
        taken_over = _count_taken_over(pool.fight, ours)
        missing = Counter((marker["name"], marker["frame"]) for marker in markers)
        for marker in ours:
            if missing[marker.name, marker.frame]:
                missing[marker.name, marker.frame] -= 1
            else:
                timeline.remove(marker)
        for name, frame in missing.elements():
            if taken_over[name]:
                taken_over[name] -= 1
            else:
                timeline.new(name, frame=frame)
        update_metadata(pool.fight, markers=pack_list(markers))
        return warnings


def _count_taken_over(fight: Object, ours: list[TimelineMarker]) -> Counter[str]:
    """Count by name the listed markers that the artist has renamed, moved or deleted.

    Their impacts get no others. If no trace of any is left, as after appending, none counts.
    """
    listed = fight[METADATA_KEY].get("markers", {}).values()
    names = Counter(entry["name"] for entry in listed)
    frames = {entry["frame"] for entry in listed}
    timeline = bpy.context.scene.timeline_markers
    if not any(marker.name in names or marker.frame in frames for marker in timeline):
        return Counter()
    return names - Counter(marker.name for marker in ours)


def _describe_marker(impact: Impact) -> Entries:
    """Return the name and the frame of an impact's marker."""
    # Blender keeps 63 bytes of a marker's name.
    name = f"{impact.name} > {impact.target.name}".encode()[:63].decode(errors="ignore")
    return {"name": name, "frame": round(to_timeline_frame(impact.frame))}
