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
        start = document["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get(
            "byteOffset", 0
        )
        return np.frombuffer(
            data, np.float32, accessor["count"] * _WIDTHS[accessor["type"]], start
        ).copy()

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
            rows = values_of(sampler["output"]).reshape(
                document["accessors"][sampler["input"]]["count"], -1
            )
            # The exporter keeps only the ends of a curve that never changes.
            rows = rows if len(rows) == total else rows[:1].repeat(total, axis=0)
            curves.append(
                (channel["target"], document["accessors"][sampler["output"]]["type"], rows)
            )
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


def _without_unused(document: dict[str, Any], data: bytearray) -> bytearray:
    """Drops the accessors of the long animation, with their bytes."""
    users = [(skin, "inverseBindMatrices") for skin in document.get("skins", ())]
    for primitive in (p for mesh in document.get("meshes", ()) for p in mesh["primitives"]):
        users += [(primitive, "indices")]
        users += [
            (group, name)
            for group in (primitive["attributes"], *primitive.get("targets", ()))
            for name in group
        ]
    users += [
        (s, end)
        for clip in document["animations"]
        for s in clip["samplers"]
        for end in ("input", "output")
    ]
    document["accessors"] = _renumbered(document["accessors"], users)
    holders = [*document["accessors"], *document.get("images", ())]
    holders += [
        a["sparse"][part]
        for a in document["accessors"]
        if "sparse" in a
        for part in ("indices", "values")
    ]
    document["bufferViews"] = _renumbered(
        document["bufferViews"], [(holder, "bufferView") for holder in holders]
    )
    kept = bytearray()
    for view in document["bufferViews"]:
        start, view["byteOffset"] = view.get("byteOffset", 0), len(kept)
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
    document["buffers"][0]["byteLength"] = len(data)
    text = json.dumps(document, separators=(",", ":")).encode()
    if path.suffix.lower() == ".gltf":
        path.with_suffix(".bin").write_bytes(data)
        path.write_bytes(text)
        return
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON")
        + text
        + struct.pack("<I4s", len(data), b"BIN")
        + data
    )
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
