"""Describing the fight as plain data for a game engine. docs/export.md has the layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...solvers.export.tracks import Y_UP, transform_normal
from ...solvers.vectors import transform_points, unit
from ..common.lookup import get_frame_rate
from ..fight.impacts.found import Impact
from ..fight.outputs.cues import Firing
from ..raycast.meshes import is_one_mesh
from .clips import ClipSpan
from .stand_ins import StandIns

VERSION = 1
"""It rises only when a key changes its meaning."""


def describe_fight(
    spans: list[ClipSpan], impacts: Sequence[Impact], firings: list[Firing], stand_ins: StandIns
) -> dict[str, Any]:
    """Return the firings, the impacts and the shields of each clip, as JSON can hold them.

    Call it while the stand-ins' scene is current, whose frame rate has Time Stretching in it.
    """
    clips = []
    for span in spans:
        has_fight = not span.clip.is_action
        clips.append(
            {
                "name": span.clip.name,
                "times": _to_json(span.times),
                "firings": _describe_firings(span, firings, stand_ins) if has_fight else [],
                "impacts": _describe_impacts(span, impacts, stand_ins) if has_fight else [],
                "shields": _describe_shields(span, stand_ins),
            }
        )
    return {"version": VERSION, "clips": clips}


def _describe_firings(
    span: ClipSpan, firings: list[Firing], stand_ins: StandIns
) -> list[dict[str, Any]]:
    """Describe each shot that leaves its gun in the clip, or is on its way as that begins."""
    frames = span.clip.frames
    metres_per_unit = stand_ins.settings.metres_per_unit
    to_engine = Y_UP * metres_per_unit
    frame_rate = get_frame_rate()
    entries = []
    for name, arc, radius in firings:
        if arc["start"] <= frames[-1] and arc["end"] >= frames[0]:
            entry = {
                "time": _to_json(span.times[0] + (arc["start"] - frames[0]) / frame_rate),
                "shot": name,
                "place": _to_json(transform_points(to_engine, arc["point"])),
                "velocity": _to_json(transform_points(to_engine, arc["velocity"]) * frame_rate),
                "radius": radius * metres_per_unit,
            }
            entries.append(entry)
    return entries


def _describe_impacts(
    span: ClipSpan, impacts: Sequence[Impact], stand_ins: StandIns
) -> list[dict[str, Any]]:
    """Describe each impact within the clip."""
    frames = span.clip.frames
    entries = []
    for impact in impacts:
        if frames[0] <= impact.frame <= frames[-1]:
            entry = {
                "time": _to_json(np.interp(impact.frame, frames, span.times)),
                **_locate_impact(impact, stand_ins),
                "kind": impact.kind,
                "shot": impact.name,
                "broke": impact.broke,
            }
            entries.append(entry)
    return entries


def _describe_shields(span: ClipSpan, stand_ins: StandIns) -> list[dict[str, Any]]:
    """Describe the look of each shield and force field, on every frame of the clip."""
    return [
        {
            "node": stand_ins.get_node_name(shield),
            "colour": _to_json(looks[span.rows, :3]),
            "strength": _to_json(looks[span.rows, 3]),
            "charge": _to_json(looks[span.rows, 4]),
        }
        for shield, looks in stand_ins.samples.looks.items()
    ]


def _locate_impact(impact: Impact, stand_ins: StandIns) -> dict[str, Any]:
    """Describe where the impact is: on its target's node, or in the world if that has none."""
    target = impact.target
    if target not in stand_ins.copies or not is_one_mesh(target):
        location = transform_points(Y_UP, impact.location) * stand_ins.settings.metres_per_unit
        normal = transform_points(Y_UP, impact.normal)
        return {"node": None, "place": _to_json(location), "normal": _to_json(normal)}
    to_node = np.eye(4)
    # glTF turns every object's own space to Y up. Bones and FBX keep Blender's.
    if not (stand_ins.settings.is_fbx or target in stand_ins.shield_bones):
        copy = stand_ins.copies[target]
        is_skinned = bool(copy.modifiers)
        if is_skinned:
            # In glTF, a skinned mesh is in the space of its rig.
            to_node = np.array(copy.matrix_basis)
        to_node = Y_UP @ to_node
    scale = np.array(target.matrix_world.to_scale(), float)
    return {
        "node": stand_ins.get_node_name(target),
        "place": _to_json(transform_points(to_node, impact.local)),
        "normal": _to_json(unit(transform_normal(impact.local_normal, scale, to_node))),
    }


def _to_json(values: Any) -> Any:
    """Return a NumPy number or array as a float or as lists, to six decimals."""
    return values.round(6).tolist()
