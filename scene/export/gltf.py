"""Adding the clips and the data to a glTF file that Blender wrote with no animation.

Blender's exporter cannot name clips that hold several objects, and multiplies by the frame rate's
base where it should divide.
"""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from ...solvers.checks import Array
from ...solvers.export.tracks import Y_UP, decompose_under, find_needed_keys
from ..common.metadata import METADATA_KEY
from .clips import ClipSpan
from .pointers import get_light_index, write_settings
from .stand_ins import StandIns

_FLOAT_COMPONENT = 5126
_POINTERS = "KHR_animation_pointer"

# A .glb file is a header, a chunk of JSON and a binary chunk.
_GLB_HEADER = struct.Struct("<4sII")
"""The letters "glTF", the version, and the file's length."""
_CHUNK_HEADER = struct.Struct("<I4s")
"""The chunk's length, and its type."""


class _Track(NamedTuple):
    """Holds one animated property, through all the clips."""

    target: dict[str, Any]
    """What it animates, as a glTF channel says that."""
    values: Array
    """(F, components)"""

    @property
    def accessor_type(self) -> str:
        """Return what glTF calls the type of its keys."""
        count = self.values.shape[1]
        return "SCALAR" if count == 1 or self.target["path"] == "weights" else f"VEC{count}"


def add_clips(path: Path, spans: list[ClipSpan], stand_ins: StandIns, hits: dict[str, Any]) -> None:
    """Rewrite the file at `path` with an animation for each span, and `hits` in its extras."""
    document, buffer = _read_file(path)
    document.setdefault("bufferViews", [])
    document.setdefault("accessors", [])
    roots = document["scenes"][0]["nodes"]
    tracks = list(_gather_tracks(document, roots, stand_ins, "", np.eye(4)))
    settings = write_settings(document, stand_ins)
    for pointer, values in settings:
        target = {"path": "pointer", "extensions": {_POINTERS: {"pointer": pointer}}}
        tracks.append(_Track(target, values.reshape(len(values), -1)))
    if settings and _POINTERS not in document.setdefault("extensionsUsed", []):
        document["extensionsUsed"].append(_POINTERS)
    document["animations"] = [_build_animation(document, buffer, span, tracks) for span in spans]
    # Another add-on may have put extras there.
    document.setdefault("extras", {})[METADATA_KEY] = hits
    _write_file(path, document, buffer)


def _gather_tracks(
    document: Any,
    node_indices: list[int],
    stand_ins: StandIns,
    rig_name: str,
    parent_matrices: Array,
) -> Iterator[_Track]:
    """Yield the tracks of these sibling nodes, and of all below them.

    Any bones among them belong to the stand-in `rig_name`. `parent_matrices` is (4, 4) or
    (F, 4, 4), in glTF's world space.
    """
    for index in node_indices:
        node = document["nodes"][index]
        # A node that another add-on has added may have no name.
        name = node.get("name", "")
        is_bone = (rig_name, name) in stand_ins.matrices
        object_name, bone_name = (rig_name, name) if is_bone else (name, "")
        matrices = parent_matrices
        channels = {}
        # A skinned mesh goes where its bones go.
        if (object_name, bone_name) in stand_ins.matrices and "skin" not in node:
            matrices = Y_UP @ stand_ins.matrices[object_name, bone_name]
            # Bones, cameras and lights keep their own axes.
            if not (is_bone or "camera" in node or get_light_index(node) is not None):
                matrices = matrices @ Y_UP.T
            locations, rotations, scales = decompose_under(parent_matrices, matrices)
            # glTF has a quaternion's W last.
            rotations = np.roll(rotations, -1, axis=1)
            channels = {"translation": locations, "rotation": rotations, "scale": scales}
        mesh = document["meshes"][node["mesh"]] if "mesh" in node else {}
        if "weights" in mesh:
            shape_names = mesh["extras"]["targetNames"]
            weights = [stand_ins.shape_values[name, shape_name] for shape_name in shape_names]
            channels["weights"] = np.column_stack(weights)
        for path, values in channels.items():
            yield _Track({"node": index, "path": path}, values)
        children = node.get("children", [])
        yield from _gather_tracks(document, children, stand_ins, object_name, matrices)


def _build_animation(
    document: Any, buffer: bytearray, span: ClipSpan, tracks: list[_Track]
) -> dict[str, Any]:
    """Add one clip's keys to the buffer, and return the glTF animation that plays them."""
    stored_times = span.times.astype(np.float32).tolist()
    bounds = {"min": stored_times[:1], "max": stored_times[-1:]}
    samplers = []
    channels = []
    for track in tracks:
        values = track.values[span.rows]
        is_needed = find_needed_keys(values)
        times = _add_accessor(document, buffer, span.times[is_needed], "SCALAR", **bounds)
        output = _add_accessor(document, buffer, values[is_needed], track.accessor_type)
        channels.append({"sampler": len(samplers), "target": track.target})
        samplers.append({"input": times, "output": output})
    return {"name": span.clip.name, "samplers": samplers, "channels": channels}


def _add_accessor(
    document: Any, buffer: bytearray, rows: Array, accessor_type: str, **bounds: object
) -> int:
    """Append `rows` to the buffer as 32-bit floats, and return the index of their new accessor."""
    values = rows.astype(np.float32)
    views = document["bufferViews"]
    views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": values.nbytes})
    buffer.extend(values.tobytes())
    accessor = {
        "bufferView": len(views) - 1,
        "componentType": _FLOAT_COMPONENT,
        "type": accessor_type,
        "count": values.size if accessor_type == "SCALAR" else len(values),
        **bounds,
    }
    document["accessors"].append(accessor)
    return len(document["accessors"]) - 1


def _read_file(path: Path) -> tuple[dict[str, Any], bytearray]:
    """Return the JSON document and the buffer of a .glb file, or of a .gltf file and its .bin."""
    content = path.read_bytes()
    if path.suffix.lower() == ".gltf":
        buffer_path = path.with_suffix(".bin")
        buffer = buffer_path.read_bytes() if buffer_path.exists() else b""
        return json.loads(content), bytearray(buffer)
    json_length, _ = _CHUNK_HEADER.unpack_from(content, _GLB_HEADER.size)
    json_start = _GLB_HEADER.size + _CHUNK_HEADER.size
    json_end = json_start + json_length
    buffer_start = json_end + _CHUNK_HEADER.size
    return json.loads(content[json_start:json_end]), bytearray(content[buffer_start:])


def _write_file(path: Path, document: Any, buffer: bytearray) -> None:
    """Write what `_read_file` reads."""
    document["buffers"] = [{"byteLength": len(buffer)}]
    if path.suffix.lower() == ".gltf":
        document["buffers"][0]["uri"] = quote(f"{path.stem}.bin")
        path.with_suffix(".bin").write_bytes(buffer)
        path.write_text(json.dumps(document))
        return
    text = json.dumps(document, separators=(",", ":")).encode()
    # A chunk's length has to be a multiple of four.
    text += b" " * (-len(text) % 4)
    chunks = _CHUNK_HEADER.pack(len(text), b"JSON") + text
    chunks += _CHUNK_HEADER.pack(len(buffer), b"BIN") + buffer
    path.write_bytes(_GLB_HEADER.pack(b"glTF", 2, _GLB_HEADER.size + len(chunks)) + chunks)
