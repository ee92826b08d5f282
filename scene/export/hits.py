"""The impacts and the shields' state, as data for an engine. docs/export.md has the layout."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import ArrayLike

from ...solvers.checks import Array
from ...solvers.vectors import unit
from ..blender.arrays import read_attribute, triple
from ..core.stamps import STAMP, stamp_of
from ..impacts.records import records_of
from ..raycast.meshes import is_one_mesh, read_positions
from .clips import Clip
from .stand_ins import Layout, StandIns

VERSION = 1
KEY = "shield_cast"
_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


class Stored(NamedTuple):
    """One impact, as a search's record has it."""

    frame: float
    target: Object | None
    world: Array
    local: Array
    """Each is (2, 3): the place, and the normal."""
    facts: dict[str, Any]


def stored_impacts() -> list[Stored]:
    """Of all the scene's searches, in order of time."""
    found = []
    for record in records_of(bpy.context.scene).values():
        notes = stamp_of(record)
        if "targets" not in notes or not record.vertices:
            continue
        frames, targets, normals, places, own_normals = (
            read_attribute(record, name)
            for name in ("frame", "target", "normal", "local", "local_normal")
        )
        worlds = np.stack([read_positions(record), normals], axis=1)
        for row, frame in enumerate(frames.tolist()):
            target = notes["targets"].get(str(targets[row]))
            # Under uneven scale, a normal goes the opposite way from a direction.
            scale = np.array(triple(target.matrix_world.to_scale())) if target else np.ones(3)
            local = np.array([places[row], unit(own_normals[row] * (scale**2 + 1e-30))])
            facts = {"kind": notes["kinds"][row], "shot": notes["names"][row]}
            facts["broke"] = row in notes["breaking"]
            found.append(Stored(frame, target, worlds[row], local, facts))
    return sorted(found, key=lambda impact: impact.frame)


def has_older_impacts() -> bool:
    """Those of a release that did not store what they struck."""
    records = records_of(bpy.context.scene).values()
    return any("targets" not in record[STAMP] and record.vertices for record in records)


def described(
    clips: list[Clip],
    times: list[Array],
    impacts: list[Stored],
    looks: Mapping[Object, Array],
    stand_ins: StandIns,
    layout: Layout,
) -> dict[str, Any]:
    """`times` has the seconds of each clip's frames."""
    described_clips = []
    first = 0
    for clip, seconds in zip(clips, times, strict=True):
        rows = slice(first, first := first + len(seconds))
        frames = clip.frames
        own = [hit for hit in impacts if not clip.parts and frames[0] <= hit.frame <= frames[-1]]
        shields = [
            {
                "node": stand_ins.node_of(obj)[0],
                "colour": _plain(values[rows, :3]),
                "strength": _plain(values[rows, 3]),
                "charge": _plain(values[rows, 4]),
            }
            for obj, values in looks.items()
        ]
        hits = [
            {"time": _plain(np.interp(hit.frame, frames, seconds))}
            | _placed(hit, stand_ins, layout)
            | hit.facts
            for hit in own
        ]
        described_clips.append(
            {"name": clip.name, "times": _plain(seconds), "impacts": hits, "shields": shields}
        )
    return {"version": VERSION, "clips": described_clips}


def _placed(hit: Stored, stand_ins: StandIns, layout: Layout) -> dict[str, Any]:
    if hit.target and hit.target in stand_ins.copies and is_one_mesh(hit.target):
        node, is_bone = stand_ins.node_of(hit.target)
        # glTF turns every object's own space to Y up. Bones and FBX keep Blender's.
        place, normal = hit.local if is_bone or layout.is_fbx else hit.local @ _Y_UP.T
    else:
        node = None
        (place, normal) = hit.world @ _Y_UP.T * [[layout.unit], [1]]
    return {"node": node, "place": _plain(place), "normal": _plain(normal)}


def _plain(values: ArrayLike) -> Any:
    return np.round(np.asarray(values, float), 6).tolist()
