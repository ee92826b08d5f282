"""The impacts and the shields' state, as data for an engine. docs/export.md has the layout."""

from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.vectors import unit
from ..blender.arrays import moved, read_attribute, triple
from ..core.stamps import STAMP, stamp_of
from ..impacts.records import records_of
from ..raycast.meshes import is_one_mesh, read_positions
from .clips import Span
from .gltf import Y_UP
from .stand_ins import StandIns

VERSION = 1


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


def described(spans: list[Span], impacts: list[Stored], stand_ins: StandIns) -> dict[str, Any]:
    clips = []
    for clip, rows, times in spans:
        frames = clip.frames
        hits = [
            {"time": _plain(np.interp(hit.frame, frames, times))}
            | _placed(hit, stand_ins)
            | hit.facts
            for hit in impacts
            if not clip.parts and frames[0] <= hit.frame <= frames[-1]
        ]
        shields = [
            {
                "node": stand_ins.node_of(obj),
                "colour": _plain(values[rows, :3]),
                "strength": _plain(values[rows, 3]),
                "charge": _plain(values[rows, 4]),
            }
            for obj, values in stand_ins.samples.looks.items()
        ]
        clips.append(
            {"name": clip.name, "times": _plain(times), "impacts": hits, "shields": shields}
        )
    return {"version": VERSION, "clips": clips}


def _placed(hit: Stored, stand_ins: StandIns) -> dict[str, Any]:
    """In the space of the target's node, or in the world if it has none."""
    if hit.target in stand_ins.copies and is_one_mesh(hit.target):
        node = stand_ins.node_of(hit.target)
        # glTF turns every object's own space to Y up. Bones and FBX keep Blender's.
        is_turned = not (stand_ins.layout.is_fbx or hit.target in stand_ins.shield_bones)
        place, normal = moved(Y_UP, hit.local) if is_turned else hit.local
    else:
        node = None
        place, normal = moved(Y_UP, hit.world) * [[stand_ins.layout.unit], [1]]
    return {"node": node, "place": _plain(place), "normal": _plain(normal)}


def _plain(values: Any) -> Any:
    return values.round(6).tolist()
