"""Finding the settings in a glTF file that the samples give: of cameras, lamps and shields' colour.

Those that change are animated by KHR_animation_pointer. An engine that lacks the extension shows
them as on the first frame.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...solvers.checks import Array
from .stand_ins import StandIns

LIGHTS = "KHR_lights_punctual"


class Setting(NamedTuple):
    """Holds one property of a glTF document, through all the clips."""

    pointer: str
    """Where it is in the document, as a JSON pointer."""
    values: Array
    """(F,) or (F, components)"""


def write_settings(document: Any, stand_ins: StandIns) -> list[Setting]:
    """Give each setting its value on the first frame, and return those that change."""
    changing = []
    for setting in list(_gather_settings(document, stand_ins)):
        *steps, name = setting.pointer.split("/")[1:]
        holder = document
        for step in steps:
            holder = holder[int(step)] if step.isdigit() else holder.setdefault(step, {})
        holder[name] = setting.values[0].tolist()
        if np.ptp(setting.values, axis=0).any():
            changing.append(setting)
    return changing


def get_light_index(node: Any) -> int | None:
    """Return the index of a node's light, or None if it has none."""
    return node.get("extensions", {}).get(LIGHTS, {}).get("light")


def _gather_settings(document: Any, stand_ins: StandIns) -> Iterator[Setting]:
    originals = {copy.name: obj for obj, copy in stand_ins.copies.items()}
    samples = stand_ins.samples
    for node in document["nodes"]:
        obj = originals.get(node.get("name"))
        if not obj:
            continue
        light_index = get_light_index(node)
        if "camera" in node:
            yield from _gather_camera(document, node["camera"], samples.optics[obj])
        elif light_index is not None:
            yield from _gather_light(document, light_index, samples.optics[obj])
        elif "mesh" in node and obj in stand_ins.looks.recoloured:
            material_name = stand_ins.looks.recoloured[obj].name
            yield from _gather_colour(document, material_name, samples.looks[obj][:, :3])


def _gather_camera(document: Any, index: int, rows: Array) -> Iterator[Setting]:
    """Yield the settings of a camera, from (F,) rows of CAMERA_SETTINGS."""
    kind = document["cameras"][index]["type"]
    names = ["yfov"] if kind == "perspective" else ["xmag", "ymag"]
    for name in [*names, "znear", "zfar"]:
        yield Setting(f"/cameras/{index}/{kind}/{name}", rows[name])


def _gather_light(document: Any, index: int, rows: Array) -> Iterator[Setting]:
    """Yield the settings of a light, from (F,) rows of LAMP_SETTINGS."""
    light = document["extensions"][LIGHTS]["lights"][index]
    pointer = f"/extensions/{LIGHTS}/lights/{index}"
    yield Setting(f"{pointer}/color", (rows["color"] * light.get("color", 1)).clip(0, 1))
    yield Setting(f"{pointer}/intensity", rows["intensity"] * light.get("intensity", 1))
    if "range" in light:
        yield Setting(f"{pointer}/range", rows["range"])
    if "spot" in light:
        for name in ("innerConeAngle", "outerConeAngle"):
            yield Setting(f"{pointer}/spot/{name}", rows[name])


def _gather_colour(document: Any, material_name: str, colours: Array) -> Iterator[Setting]:
    """Yield the factors that give a white material these (F, 3) colours."""
    colours = colours.clip(0, 1)
    opaque_colours = np.column_stack([colours, np.ones(len(colours))])
    for index, material in enumerate(document["materials"]):
        if material.get("name") == material_name:
            pointer = f"/materials/{index}"
            yield Setting(f"{pointer}/emissiveFactor", colours)
            yield Setting(f"{pointer}/pbrMetallicRoughness/baseColorFactor", opaque_colours)
