"""Checks `--output` and `--report` before any work, so that no file is replaced by mistake."""

from pathlib import Path

import bpy

from ..errors import ShieldCastError, n_
from ..scene.common.options import Arguments

_BLEND = ".blend"
_JSON = ".json"
# How each kind of file begins. A .blend may be compressed, with Zstandard or with gzip.
_FILE_SIGNATURES = {
    _BLEND: (b"BLENDER", b"\x28\xb5\x2f\xfd", b"\x1f\x8b"),
    _JSON: (b"{",),
    ".glb": (b"glTF",),
    ".gltf": (b"{",),
    ".fbx": (b"Kaydara FBX", b"; FBX"),
}


def check_output_paths(arguments: Arguments, saves_blend: bool) -> Path | None:
    """Refuse a bad `--output` or `--report`, and return the absolute path of the output, if any.

    Unless the command `saves_blend`, the output's own suffix says what kind of file it is.
    """
    input_path = Path(bpy.data.filepath)
    overwrite = arguments.get("overwrite")
    output = arguments.get("output")
    if overwrite and not output:
        output = input_path
    report = arguments.get("report")

    if output and report and output.resolve() == report.resolve():
        raise ShieldCastError(n_("--report and --output are the same file: name one for each"))
    if output:
        if output.exists() and output.samefile(input_path) and not overwrite:
            raise ShieldCastError(
                n_("--output is the input file: name another, or add --overwrite")
            )
        _check_path("output", output, _BLEND if saves_blend else output.suffix.lower())
    if report:
        if report.exists() and report.samefile(input_path):
            raise ShieldCastError(n_("--report is the input file: name another"))
        _check_path("report", report, _JSON)
    return output.absolute() if output else None


def _check_path(flag: str, path: Path, kind: str) -> None:
    """Refuse a path that cannot take a file of this `kind`, which is a suffix such as ".blend"."""
    if not path.absolute().parent.is_dir():
        raise ShieldCastError(n_('The folder of --{} "{}" does not exist: create it'), flag, path)
    if not _is_suffix_allowed(path.suffix.lower(), kind):
        raise ShieldCastError(
            n_('--{} "{}" would get a {} file: end its name in {}'), flag, path, kind, kind
        )
    if path.is_dir() or _holds_another_kind(path, kind):
        raise ShieldCastError(
            n_('--{} "{}" exists, and is not a {} file: name another'), flag, path, kind
        )


def _is_suffix_allowed(suffix: str, kind: str) -> bool:
    if suffix == kind:
        return True
    if kind == _JSON:
        # Any name will do for a report, as long as it does not promise something else.
        return suffix not in _FILE_SIGNATURES
    return not suffix


def _holds_another_kind(path: Path, kind: str) -> bool:
    if not path.is_file() or kind not in _FILE_SIGNATURES:
        return False
    with path.open("rb") as file:
        beginning = file.read(64).lstrip()
    return bool(beginning) and not beginning.startswith(_FILE_SIGNATURES[kind])
