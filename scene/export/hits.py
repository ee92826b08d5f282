"""The impacts and the shields' state, as data for an engine. docs/export.md has the layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...solvers.vectors import unit
from ..blender.arrays import moved, triple
from ..impacts.found import Impact
from ..raycast.meshes import is_one_mesh
from .clips import Span
from .gltf import Y_UP
from .stand_ins import StandIns

VERSION = 1


def described(spans: list[Span], impacts: Sequence[Impact], stand_ins: StandIns) -> dict[str, Any]:
    clips = []
    for clip, rows, times in spans:
        frames = clip.frames
        hits = [
            {"time": _plain(np.interp(hit.frame, frames, times))}
            | _placed(hit, stand_ins)
            | {"kind": hit.kind, "shot": hit.name, "broke": hit.broke}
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


def _placed(hit: Impact, stand_ins: StandIns) -> dict[str, Any]:
    """In the space of the target's node, or in the world if it has none."""
    if hit.target in stand_ins.copies and is_one_mesh(hit.target):
        node = stand_ins.node_of(hit.target)
        # glTF turns every object's own space to Y up. Bones and FBX keep Blender's.
        is_turned = not (stand_ins.layout.is_fbx or hit.target in stand_ins.shield_bones)
        # Under uneven scale, a normal goes the opposite way from a direction.
        scale = np.array(triple(hit.target.matrix_world.to_scale()))
        local = np.array([hit.local, unit(hit.local_normal * (scale**2 + 1e-30))])
        place, normal = moved(Y_UP, local) if is_turned else local
    else:
        node = None
        place, normal = moved(Y_UP, np.array([hit.location, hit.normal])) * [
            [stand_ins.layout.unit],
            [1],
        ]
    return {"node": node, "place": _plain(place), "normal": _plain(normal)}


def _plain(values: Any) -> Any:
    return values.round(6).tolist()
