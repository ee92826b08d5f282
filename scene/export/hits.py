"""The fight as data: for an engine, and as a cue sheet. The manual has both layouts."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...solvers.vectors import unit
from ..common.arrays import transform_points, triple
from ..common.lookup import frames_per_second
from ..common.timeline import seen_at
from ..fight.impacts.found import Impact
from ..fight.outputs.cues import Cue, Firing
from ..raycast.meshes import is_one_mesh
from .clips import Span
from .gltf import Y_UP
from .stand_ins import StandIns

VERSION = 1


def described(
    spans: list[Span], hits: Sequence[Impact], shots: list[Firing], stand_ins: StandIns
) -> dict[str, Any]:
    clips = []
    to_engine = Y_UP * stand_ins.layout.unit
    # The stage's rate has Time Stretching in it.
    rate = frames_per_second()
    for clip, rows, times in spans:
        frames = clip.frames
        fired = [
            {
                "time": _plain(times[0] + (arc["start"] - frames[0]) / rate),
                "shot": name,
                "place": _plain(transform_points(to_engine, arc["point"])),
                "velocity": _plain(transform_points(to_engine, arc["velocity"]) * rate),
                "radius": size * stand_ins.layout.unit,
            }
            for name, arc, size in shots
            if not clip.parts and arc["start"] <= frames[-1] and arc["end"] >= frames[0]
        ]
        landed = [
            {"time": _plain(np.interp(hit.frame, frames, times))}
            | _placed(hit, stand_ins)
            | {"kind": hit.kind, "shot": hit.name, "broke": hit.broke}
            for hit in hits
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
            {
                "name": clip.name,
                "times": _plain(times),
                "firings": fired,
                "impacts": landed,
                "shields": shields,
            }
        )
    return {"version": VERSION, "clips": clips}


def _placed(hit: Impact, stand_ins: StandIns) -> dict[str, Any]:
    """In the space of the target's node, or in the world if it has none."""
    target = hit.target
    if target not in stand_ins.copies or not is_one_mesh(target):
        place = transform_points(Y_UP, hit.location) * stand_ins.layout.unit
        return {
            "node": None,
            "place": _plain(place),
            "normal": _plain(transform_points(Y_UP, hit.normal)),
        }
    space = np.eye(4)
    # glTF turns every object's own space to Y up. Bones and FBX keep Blender's.
    if not (stand_ins.layout.is_fbx or target in stand_ins.shield_bones):
        copy = stand_ins.copies[target]
        # There, a skinned mesh is in the space of its rig.
        space = Y_UP @ (np.array(copy.matrix_basis) if copy.modifiers else space)
    # Under uneven scale, a normal goes the opposite way from a direction.
    normal = hit.local_normal * (np.square(triple(target.matrix_world.to_scale())) + 1e-30)
    return {
        "node": stand_ins.node_of(target),
        "place": _plain(transform_points(space, hit.local)),
        "normal": _plain(unit(normal @ np.linalg.pinv(space[:3, :3]))),
    }


def _plain(values: Any) -> Any:
    return values.round(6).tolist()


def write_cue_sheet(path: Path, rows: list[Cue]) -> None:
    first = bpy.context.scene.frame_start
    # Excel takes a file for UTF-8 only if it begins with the byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["event", "frame", "timecode", "seconds", "shot", "target", "size"])
        for cue in rows:
            frame = round(seen_at(cue.frame), 1)
            timecode = bpy.utils.smpte_from_frame(round(frame))
            seconds = round((frame - first) / frames_per_second(), 3)
            names = map(_as_text, [cue.shot, cue.target])
            sheet.writerow(
                [cue.event, f"{frame:.9g}", timecode, seconds, *names, f"{cue.size:.4g}"]
            )


def _as_text(name: str) -> str:
    """A spreadsheet would run some names as formulas."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
