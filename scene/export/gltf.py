"""Cutting the one long animation in a glTF file into named clips, with their true times.

Blender's exporter cannot name clips that hold several objects, and multiplies by the frame rate's
base where it should divide.
"""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ...solvers.checks import Array

_FLOAT = 5126
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}


def cut_into_clips(path: Path, clips: list[tuple[str, Array]]) -> None:
    """Each clip is a name, and the time in seconds of each of its frames."""
    document, data = _read(path)
    total = sum(len(times) for _, times in clips)

    def values_of(index: int) -> Array:
        accessor = document["accessors"][index]
        view = document["bufferViews"][accessor["bufferView"]]
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        count = accessor["count"] * _WIDTHS[accessor["type"]]
        return np.frombuffer(data, np.float32, count, start).copy()

    def add(values: Array, kind: str) -> int:
        data.extend(bytes(-len(data) % 4))
        values = values.astype(np.float32)
        document["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes}
        )
        data.extend(values.tobytes())
        accessor = {
            "bufferView": len(document["bufferViews"]) - 1,
            "componentType": _FLOAT,
            "type": kind,
            "count": values.size // _WIDTHS[kind],
        }
        document["accessors"].append(accessor)
        return len(document["accessors"]) - 1

    curves = []
    for animation in document.pop("animations", ()):
        for channel in animation["channels"]:
            sampler = animation["samplers"][channel["sampler"]]
            count = document["accessors"][sampler["input"]]["count"]
            kind = document["accessors"][sampler["output"]]["type"]
            rows = values_of(sampler["output"]).reshape(count, -1)
            # The exporter keeps only the ends of a curve that never changes.
            rows = rows if len(rows) == total else rows[:1].repeat(total, axis=0)
            curves.append((channel["target"], kind, rows))
    first = 0
    for name, times in clips if curves else ():
        timing = add(times, "SCALAR")
        document["accessors"][timing] |= {
            "min": [float(np.float32(times[0]))],
            "max": [float(np.float32(times[-1]))],
        }
        samplers = [
            {"input": timing, "output": add(rows[first : first + len(times)], kind)}
            for _, kind, rows in curves
        ]
        channels = [
            {"sampler": place, "target": target} for place, (target, _, _) in enumerate(curves)
        ]
        document.setdefault("animations", []).append(
            {"name": name, "samplers": samplers, "channels": channels}
        )
        first += len(times)
    if curves:
        _write(path, document, _without_unused(document, data))


def add_extras(path: Path, extras: dict[str, Any]) -> None:
    document, data = _read(path)
    _write(path, document | {"extras": extras}, data)


def _without_unused(document: dict[str, Any], data: bytearray) -> bytearray:
    """Drops the accessors of the long animation, with their bytes."""
    users = [(skin, "inverseBindMatrices") for skin in document.get("skins", ())]
    for primitive in (p for mesh in document.get("meshes", ()) for p in mesh["primitives"]):
        users += [(primitive, "indices")]
        for group in (primitive["attributes"], *primitive.get("targets", ())):
            users += [(group, name) for name in group]
    for clip in document["animations"]:
        users += [(sampler, end) for sampler in clip["samplers"] for end in ("input", "output")]
    document["accessors"] = _renumbered(document["accessors"], users)
    holders = [*document["accessors"], *document.get("images", ())]
    for sparse in (accessor["sparse"] for accessor in holders[:] if "sparse" in accessor):
        holders += [sparse["indices"], sparse["values"]]
    viewers = [(holder, "bufferView") for holder in holders]
    document["bufferViews"] = _renumbered(document["bufferViews"], viewers)
    kept = bytearray()
    for view in document["bufferViews"]:
        start = view.get("byteOffset", 0)
        view["byteOffset"] = len(kept)
        kept += data[start : start + view["byteLength"]] + bytes(-view["byteLength"] % 4)
    return kept


def _renumbered(items: list[Any], users: list[tuple[dict[str, Any], str]]) -> list[Any]:
    places: dict[int, int] = {}
    for user, name in users:
        if name in user:
            user[name] = places.setdefault(user[name], len(places))
    return [items[old] for old in places]


def _read(path: Path) -> tuple[dict[str, Any], bytearray]:
    content = path.read_bytes()
    if path.suffix.lower() == ".gltf":
        beside = path.with_suffix(".bin")
        return json.loads(content), bytearray(beside.read_bytes() if beside.exists() else b"")
    (size,) = struct.unpack_from("<I", content, 12)
    return json.loads(content[20 : 20 + size]), bytearray(content[28 + size :])


def _write(path: Path, document: dict[str, Any], data: bytearray) -> None:
    if data:
        document["buffers"][0]["byteLength"] = len(data)
    text = json.dumps(document, separators=(",", ":")).encode()
    if path.suffix.lower() == ".gltf":
        if data:
            path.with_suffix(".bin").write_bytes(data)
        path.write_bytes(text)
        return
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(data), b"BIN") + data if data else b""
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
