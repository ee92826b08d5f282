"""Drawing the small pictures that stand in for our shaders in a game engine.

A picture is one colour with a varying opacity. Each opacity is (PIXELS, PIXELS), from 0 to 1, and
covers the unit square of UVs, row by row from the bottom.
"""

import math

import numpy as np

from ..checks import Array

PIXELS = 256
_FIELD_TILE = np.array([2, 2 * math.sqrt(3)])
"""The width and the height after which a force field's picture repeats, in cells."""


def build_pixels(colour: tuple[float, float, float], opacity: Array | float) -> Array:
    """Return (PIXELS, PIXELS, 4) float32 RGBA from a linear colour and an opacity."""
    pixels = np.empty((PIXELS, PIXELS, 4), np.float32)
    # The pixels of an 8-bit picture are in sRGB.
    pixels[..., :3] = np.power(colour, 1 / 2.2)
    pixels[..., 3] = opacity
    return pixels


def draw_flare() -> Array:
    """Return the opacity of a round glow that fades from its middle."""
    u, v = _get_centred_uvs()
    return np.clip(1 - np.hypot(u, v) / 0.43, 0, 1) ** 3


def draw_field(pattern: str) -> Array:
    """Return the opacity of one tile of a force field. `pattern` is HEXAGONS, NOISE or PLAIN."""
    uvs = np.dstack(_get_centred_uvs()) + 0.5
    return 0.15 + 0.4 * _draw_pattern(uvs * _FIELD_TILE, pattern)


def draw_shield(outline: Array, cells_across: float, pattern: str) -> Array:
    """Return the opacity of a shield: a solid rim, a halo inside that, and its pattern.

    `outline` is (N, 2) points around the origin, for a shield of width 1.
    """
    u, v = _get_centred_uvs()
    x, y = outline.T
    edge_radius = np.interp(np.arctan2(v, u), np.arctan2(y, x), np.hypot(x, y), period=math.tau)
    to_edge = edge_radius - np.hypot(u, v)
    halo = np.clip(1 - to_edge / 0.2, 0, 1) ** 2
    lines = _draw_pattern(np.dstack([u, v]) * cells_across, pattern)
    body = 0.15 + 0.5 * halo + lines * (0.3 + 0.5 * halo)
    is_rim = to_edge < 0.015
    return np.where(is_rim, 1, np.minimum(body, 1))


def unwrap_field(cells: Array, tallness: float) -> Array:
    """Return (N, 2) UVs that lay the picture of `draw_field` over a force field.

    `cells` is (N, 3): how many cells each corner is across, how many up, and how many more up for
    each unit of `tallness`, which is the field's height over its width.
    """
    across, up, stretched_up = cells.T
    return np.column_stack([across, up + stretched_up * tallness]) / _FIELD_TILE


def _get_centred_uvs() -> tuple[Array, Array]:
    """Return the U and the V of each pixel's centre, from -0.5 to 0.5."""
    v, u = (np.indices((PIXELS, PIXELS)) + 0.5) / PIXELS - 0.5
    return u, v


def _draw_pattern(points: Array, pattern: str) -> Array:
    """Return how much of the pattern's lines there is at `points`, (..., 2) in cells."""
    if pattern == "NOISE":
        x, y = np.moveaxis(points / _FIELD_TILE * math.tau, -1, 0)
        waves = np.sin(x + 1.3 * np.sin(y)) + np.sin(y + np.cos(x)) / 2
        return np.clip(1 - 5 * np.abs(waves), 0, 1)
    if pattern == "HEXAGONS":
        # The centres of the hexagons lie on two rectangular grids, half a step apart.
        to_centre = np.minimum(_measure_to_grid(points, 0), _measure_to_grid(points, 0.5))
        return np.clip((to_centre - 0.445) / 0.04, 0, 1)
    return np.zeros(points.shape[:-1])


def _measure_to_grid(points: Array, shift: float) -> Array:
    """Return the distance to the nearest centre of one grid, such that 0.5 is a hexagon's edge."""
    step = _FIELD_TILE / 2
    offsets = np.abs(((points / step + shift) % 1 - 0.5) * step)
    return np.maximum(offsets[..., 0], offsets @ (0.5, math.sqrt(0.75)))
