"""Spreads the rays of a fan, which all start out with the direction of its middle ray."""

from ..checks import Array
from ..orientation import UP, orient_to_normals
from ..vectors import rotate, unit


def spread_fans(directions: Array, angles: Array) -> Array:
    """Return (N, 3) `directions` at unit length, each rotated by its one of (N,) `angles`.

    A fan opens in the plane that holds its middle ray and is as level as it can be. The angles are
    in radians, and a zero direction stays zero.
    """
    axes = orient_to_normals(directions, UP)[..., 1]
    return unit(rotate(directions.T, axes.T, angles)).T
