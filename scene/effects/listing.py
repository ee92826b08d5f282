"""The list of impacts, which is also where a search's recipe is kept."""

import numpy as np

from ..blender.arrays import table_mesh
from ..blender.data import discard
from ..core.helpers import discard_with_data, helpers_of
from ..core.stamps import Role, as_group, packed, stamp
from ..impacts.found import Found, body_name
from ..impacts.recipe import BODY
from ..impacts.records import record_named, scenes_with, set_record
from ..impacts.search import setting_of
from ..look.shaping import has_look
from ..wear.output import gaps_seen_by
from .base import Output


class Listing(Output):
    def write(self, found: Found) -> None:
        search = found.search
        impacts = found.impacts
        rows = found.rows
        targets = {obj: row for row, obj in enumerate(found.by_target())}
        columns = {name: rows[name] for name in ("normal", "local", "local_normal")}
        columns["target"] = np.array([targets[impact.target] for impact in impacts], int)
        columns["frame"] = rows["time"]
        record = table_mesh(".Impacts", found.rows["point"], columns)
        setting = setting_of(search)
        shields = list(filter(has_look, setting.targets))
        stamp(
            record,
            Role.LOG,
            search=search.name,
            options=packed(search),
            checksum=setting.checksum(),
            names=[impact.name for impact in impacts],
            kinds=[str(impact.kind) for impact in impacts],
            breaking=[row for row, impact in enumerate(impacts) if impact.broke],
            targets=as_group(targets),
            shields=as_group(shields),
            gaps=gaps_seen_by(shields),
            body=next((body_name(found, hit) for hit in impacts if hit.kind == BODY), None),
            reached_body=len({impact.name for impact in impacts if impact.kind == BODY}),
        )
        set_record(search.name, record)

    def clear(self, name: str) -> None:
        if record := record_named(name):
            set_record(name, None)
            if not scenes_with(record):
                discard_with_data(helpers_of(record))
                discard([record])
