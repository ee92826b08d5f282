"""Adding the clips and the data to a glTF file that Blender wrote with no animation.

Blender's exporter cannot name clips that hold several objects, and multiplies by the frame rate's
base where it should divide.
"""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ...solvers.checks import Array
from ...solvers.quaternions import decompose
from ..common.metadata import METADATA_KEY
from .clips import Span
from .stand_ins import StandIns

Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""From Blender's axes to glTF's."""
_FLOAT = 5126
_KINDS = {"translation": "VEC3", "rotation": "VEC4", "scale": "VEC3", "weights": "SCALAR"}


def add_clips(path: Path, spans: list[Span], stand_ins: StandIns, hits: dict[str, Any]) -> None:
    document, data = _read(path)
    views = document.setdefault("bufferViews", [])
    accessors = document.setdefault("accessors", [])

    def add(rows: Array, kind: str, **bounds: object) -> int:
        values = rows.astype(np.float32)
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes})
        data.extend(values.tobytes())
        count = values.size if kind == "SCALAR" else len(values)
        accessor = {"bufferView": len(views) - 1, "componentType": _FLOAT, "type": kind}
        accessors.append(accessor | {"count": count} | bounds)
        return len(accessors) - 1

    curves = list(_curves(document, document["scenes"][0]["nodes"], stand_ins, "", np.eye(4)))
    document["animations"] = []
    for clip, rows, times in spans:
        ends = times.astype(np.float32).tolist()
        samplers = []
        channels = []
        for node, channel, values in curves:
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": channel}})
            kept = _needed(values[rows])
            timing = add(times[kept], "SCALAR", min=ends[:1], max=ends[-1:])
            samplers.append({"input": timing, "output": add(values[rows][kept], _KINDS[channel])})
        document["animations"].append(
            {"name": clip.name, "samplers": samplers, "channels": channels}
        )
    _write(path, document | {"extras": {METADATA_KEY: hits}}, data)


def _needed(rows: Array) -> Array:
    """All but those within a stretch that does not change."""
    steps = np.diff(rows, axis=0, prepend=np.inf, append=np.inf).round(9)
    return np.logical_or(steps[:-1], steps[1:]).sum(axis=1) > 0


def _curves(
    document: Any, siblings: list[int], stand_ins: StandIns, rig: str, above: Array
) -> Iterator[tuple[int, str, Array]]:
    """Of these nodes and all below them. Any bones are `rig`'s, and their parent is at `above`."""
    for number in siblings:
        node = document["nodes"][number]
        name = node["name"]
        is_bone = (rig, name) in stand_ins.worlds
        key = (rig, name) if is_bone else (name, "")
        world = above
        # A skinned mesh goes where its bones go.
        if key in stand_ins.worlds and "skin" not in node:
            world = Y_UP @ stand_ins.worlds[key]
            # Bones, cameras and lights keep their own axes.
            if not (is_bone or "camera" in node or "extensions" in node):
                world = world @ Y_UP.T
            locations, turns, scales = decompose(np.linalg.pinv(above) @ world)
            yield number, "translation", locations
            yield number, "rotation", np.roll(turns, -1, axis=1)
            yield number, "scale", scales
        mesh = document["meshes"][node["mesh"]] if "mesh" in node else {}
        if "weights" in mesh:
            weights = [stand_ins.weights[name, shape] for shape in mesh["extras"]["targetNames"]]
            yield number, "weights", np.column_stack(weights)
        yield from _curves(document, node.get("children", []), stand_ins, key[0], world)


def _read(path: Path) -> tuple[dict[str, Any], bytearray]:
    content = path.read_bytes()
    if path.suffix.lower() == ".gltf":
        beside = path.with_suffix(".bin")
        return json.loads(content), bytearray(beside.read_bytes() if beside.exists() else b"")
    (size,) = struct.unpack_from("<I", content, 12)
    return json.loads(content[20 : 20 + size]), bytearray(content[28 + size :])


def _write(path: Path, document: Any, data: bytearray) -> None:
    document["buffers"] = [{"byteLength": len(data)}]
    if path.suffix.lower() == ".gltf":
        document["buffers"][0]["uri"] = quote(f"{path.stem}.bin")
        path.with_suffix(".bin").write_bytes(data)
        path.write_text(json.dumps(document))
        return
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(data), b"BIN") + data
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
