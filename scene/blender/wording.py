"""Numbers and names as they appear in messages."""

from collections.abc import Iterable

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import ID

from ...errors import ShieldCastError, n_

_NOUNS = {
    "bake": (n_("{:,} bake"), n_("{:,} bakes")),
    "clip": (n_("{:,} clip"), n_("{:,} clips")),
    "time": (n_("{:,} time"), n_("{:,} times")),
    "impact": (n_("{:,} impact"), n_("{:,} impacts")),
    "object": (n_("{:,} object"), n_("{:,} objects")),
    "ray": (n_("{:,} ray"), n_("{:,} rays")),
    "shot": (n_("{:,} shot"), n_("{:,} shots")),
    "gun": (n_("{:,} gun"), n_("{:,} guns")),
    "shield": (n_("{:,} shield"), n_("{:,} shields")),
    "result": (n_("{:,} result"), n_("{:,} results")),
}


def translated(error: ShieldCastError) -> str:
    """The error's message in the artist's language."""
    template = rpt_(error.template)
    return template.format(*error.values) if error.values else template


def counted(number: int, noun: str) -> str:
    one, many = _NOUNS[noun]
    return rpt_(one if number == 1 else many).format(number)


def listed(names: list[str], most: int = 5) -> str:
    """Names for a message, with a long list cut short."""
    shown = ", ".join(f'"{name}"' for name in names[:most])
    if len(names) <= most:
        return shown
    return rpt_("{} and {:,} more").format(shown, len(names) - most)


def length_text(length: float) -> str:
    """A length in the scene's units."""
    units = bpy.context.scene.unit_settings
    if units.system == "NONE":
        return f"{length:.3g}"
    return bpy.utils.units.to_string(
        units.system, "LENGTH", length * units.scale_length, precision=3
    )


def spans_text(spans: Iterable[tuple[int, int]]) -> str:
    return ", ".join(f"{first}-{last}" if first < last else str(first) for first, last in spans)


def lost(template: str, objects: Iterable[ID]) -> list[str]:
    names = [obj.name for obj in objects]
    return [template.format(listed(names))] if names else []
