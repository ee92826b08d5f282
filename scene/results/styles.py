"""The looks that the presets give."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Object

from ..blender.arrays import Triple
from ..model.choices import Pattern, Preset
from ..model.values import COLOUR


class Style(NamedTuple):
    colour: Triple
    pattern: Pattern
    glow: float
    bolts: Triple


STYLES = {
    Preset.ENERGY: Style(COLOUR, Pattern.HEXAGONS, 1.0, (1.0, 0.16, 0.02)),
    Preset.MAGIC: Style((0.5, 0.07, 1.0), Pattern.NOISE, 1.4, (0.12, 1.0, 0.1)),
    Preset.HARD_LIGHT: Style((1.0, 0.38, 0.03), Pattern.PLAIN, 1.3, (0.05, 0.45, 1.0)),
}


def preset_with(colour: Any) -> Preset | None:
    return next(
        (p for p, s in STYLES.items() if np.allclose(s.colour, colour[:3], atol=1e-4)), None
    )


def style_of(shields: Iterable[Object]) -> Style:
    """That of the first shield which has one."""
    presets = filter(None, (preset_with(shield.color) for shield in shields))
    return STYLES[next(presets, Preset.ENERGY)]
