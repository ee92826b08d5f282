"""A timeline marker at each impact."""

import bpy

from ..core.stamps import as_group, restamp, stamp_of
from ..core.timeline import seen_at
from ..core.values import Outcome
from ..impacts.found import Found, Impact
from ..impacts.records import record_named
from ..older.stamps import Entries
from ..shields.objects import remove_markers
from .base import Output, too_many


class Markers(Output):
    def write(self, found: Found) -> Outcome | None:
        record = record_named(found.search.name)
        if not found.search.markers or not record:
            return None
        if refusal := too_many(found):
            return refusal
        markers = list(map(marker_for, found.impacts))
        for marker in markers:
            bpy.context.scene.timeline_markers.new(marker["name"], frame=marker["frame"])
        restamp(record, markers=as_group(markers))
        return None

    def clear(self, name: str) -> None:
        if record := record_named(name):
            remove_markers(stamp_of(record).get("markers", {}).values())


def marker_for(impact: Impact) -> Entries:
    # Blender keeps 63 bytes of a marker's name.
    name = f"{impact.name} > {impact.target.name}".encode()[:63].decode(errors="ignore")
    return {"name": name, "frame": round(seen_at(impact.frame))}
