"""Where a command may write. A bad path is refused before the work, not after it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy

from ..errors import ShieldCastError, n_

_BLEND = ".blend"
_REPORT = ".json"
# How each kind of file begins. A .blend may be compressed, with Zstandard or with gzip.
_BEGINNINGS = {
    _BLEND: (b"BLENDER", b"\x28\xb5\x2f\xfd", b"\x1f\x8b"),
    _REPORT: (b"{",),
    ".glb": (b"glTF",),
    ".gltf": (b"{",),
    ".fbx": (b"Kaydara FBX", b"; FBX"),
}


def checked_output(given: Mapping[str, Any]) -> Path | None:
    """Checks `--output` and `--report`, and returns where to save."""
    source = Path(bpy.data.filepath)
    output = given.get("output") or (source if given.get("overwrite") else None)
    report = given.get("report")
    if output and report and output.resolve() == report.resolve():
        raise ShieldCastError(n_("--report and --output are the same file: name one for each"))
    if output:
        if output.exists() and output.samefile(source) and not given.get("overwrite"):
            raise ShieldCastError(
                n_("--output is the input file: name another, or add --overwrite")
            )
        _check("output", output, output.suffix.lower() if given["command"] == "export" else _BLEND)
    if report:
        if report.exists() and report.samefile(source):
            raise ShieldCastError(n_("--report is the input file: name another"))
        _check("report", report, _REPORT)
    return output and output.absolute()


def _check(flag: str, path: Path, kind: str) -> None:
    if not path.absolute().parent.is_dir():
        raise ShieldCastError(n_('The folder of --{} "{}" does not exist: create it'), flag, path)
    suffix = path.suffix.lower()
    # Any name will do for a report, as long as it does not promise something else.
    allowed = suffix not in _BEGINNINGS if kind == _REPORT else not suffix
    if suffix != kind and not allowed:
        raise ShieldCastError(
            n_('--{} "{}" would get a {} file: end its name in {}'), flag, path, kind, kind
        )
    if path.is_dir() or (path.is_file() and kind in _BEGINNINGS and not _is_of_kind(path, kind)):
        raise ShieldCastError(
            n_('--{} "{}" exists, and is not a {} file: name another'), flag, path, kind
        )


def _is_of_kind(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        beginning = file.read(64).lstrip()
    return not beginning or beginning.startswith(_BEGINNINGS[kind])
