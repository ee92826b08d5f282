"""Fit cylinders, spheres and ellipsoids around points, and measure volumes that are in place.

Points are (N, 3). Half sizes are (3,): the scale of a unit solid along its own axes.
"""

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..outlines import close_outline, make_circle
from ..vectors import length, unit
from .cells import Cells, build_even_cells, compute_area_normals
from .ellipsoid import find_enclosing_ellipsoid
from .solids import UNIT_SPHERE, Solid

_OUTLINE_SEGMENTS = 64


def fit_cylinder(points: Array, centre: Array, margin: float) -> tuple[Array, Array]:
    """Return the centre and the half sizes of an upright cylinder around `points`.

    Its axis runs through `centre`, and `margin` is a share of its radius.
    """
    x, y, z = (points - centre).T
    half_height = np.ptp(z) / 2
    # A flat or needle-thin object still gets a solid.
    radius = max(np.hypot(x, y).max(), half_height / 10)
    half_sizes = np.array([radius, radius, max(half_height, radius / 20)])
    return centre + UP * (z.min() + half_height), half_sizes + radius * margin


def fit_sphere(points: Array, centre: Array, margin: float) -> Array:
    """Return the half sizes of a sphere at `centre` around `points`; `margin` is a share of it."""
    radius = length((points - centre).T).max()
    return np.full(3, radius * (1 + margin))


def fit_ellipsoid(points: Array, object_axes: Array, margin: float) -> tuple[Array, Array, Array]:
    """Return the centre, the half sizes and the (3, 3) axes of an ellipsoid around `points`.

    It keeps to `object_axes` where those suit it. `margin` is a length.
    """
    centre, axes, radii = find_enclosing_ellipsoid(points, object_axes)
    radii = radii + max(margin, 0.01 * radii.max())
    local_points = ((points - centre) @ axes).T
    # Longer radii alone leave less than the margin at the shoulders of a long shape.
    for _ in range(8):
        signed_distances, _ = UNIT_SPHERE.measure_nearest(local_points, radii)
        radii = radii + max(margin + signed_distances.max(), 0)
    return centre, radii, axes


def find_deciding_points(points: Array, centre: Array) -> Array:
    """Return the (4, 3) points that decide the size of a cylinder or a sphere at `centre`."""
    offsets = (points - centre).T
    x, y, z = offsets
    return points[[z.argmin(), z.argmax(), np.hypot(x, y).argmax(), length(offsets).argmax()]]


def lay_out_ellipsoid_cells(radii: Array, cell_size: float) -> Cells:
    """Return cells on the unit sphere that are even once it is stretched by `radii`."""

    def project_from_origin(directions: Array) -> Array:
        return directions / length((directions / radii).T)[:, None]

    def project_to_nearest(points: Array) -> Array:
        heights, normals = UNIT_SPHERE.measure_nearest(points.T, radii)
        return points - (normals * heights).T

    cells = build_even_cells(project_from_origin, project_to_nearest, radii, cell_size)
    return cells._replace(middles=cells.middles / radii)


def sample_silhouette(corners: Array, direction: Array, count: int) -> Array:
    """Return (count, 3) points on a convex shape, evenly spread as seen along `direction`.

    `corners` is (triangles, 3, 3). The same shape always gives the same points.
    """
    areas = np.abs(direction @ compute_area_normals(corners))
    random = np.random.default_rng(0)
    triangles = random.choice(corners, count, p=areas / areas.sum())
    return (random.dirichlet((1, 1, 1), (count, 1)) @ triangles)[:, 0]


def build_outline_rings(solid: Solid) -> Array:
    """Return (N, 2, 3) lines on a solid's surface: a ring around each of its axes."""
    rings = []
    for axis in range(3):
        ring = np.roll(make_circle(_OUTLINE_SEGMENTS), axis, axis=1)
        directions = unit((ring * np.ptp(solid.bounds, axis=0)).T)
        rings.append(close_outline(solid.centre + (directions * solid.reach(directions)).T))
    return np.concatenate(rings)


def build_cylinder_outline() -> Array:
    """Return (N, 2, 3) lines on the unit cylinder: its two rims, and eight uprights."""
    bottom = make_circle(_OUTLINE_SEGMENTS, -1)
    top = make_circle(_OUTLINE_SEGMENTS, 1)
    uprights = np.stack([bottom, top], axis=1)[:: _OUTLINE_SEGMENTS // 8]
    return np.concatenate([close_outline(bottom), close_outline(top), uprights])


def measure_distortion(matrices: Array, must_be_round: bool) -> tuple[Array, float]:
    """Return which of (N, 4, 4) matrices hold any space, and the worst shear among those.

    With `must_be_round`, unequal scales in X and Y count as shear too.
    """
    axes = matrices[:, :3, :3]
    products = axes.transpose(0, 2, 1) @ axes
    scales = np.sqrt(products.diagonal(axis1=1, axis2=2))
    has_size = scales.min(axis=1) > 0
    expected = scales[has_size][:, [0, 0, 2] if must_be_round else [0, 1, 2]]
    cosines = products[has_size] / (expected[:, None] * expected[..., None])
    return has_size, np.abs(cosines - np.eye(3)).max(initial=0)


def measure_distances_outside(solid: Solid, matrix: Array, points: Array) -> Array:
    """Return the (N,) distances to a solid that a (4, 4) matrix places; 0 for points inside it."""
    half_sizes = np.maximum(length(matrix[:3, :3]), 1e-30)
    local_points = (points - matrix[:3, 3]) @ unit(matrix[:3, :3])
    signed_distances, _ = solid.measure_nearest(local_points.T, half_sizes)
    return np.maximum(signed_distances, 0)


def find_first_crossing(solid: Solid, start: Array, direction: Array) -> tuple[Array, Array] | None:
    """Return the (3,) point and normal where a ray in a solid's own space first meets it."""
    end = start + unit(direction) * (length(start) + 2 * np.abs(solid.bounds).max())
    crossing = solid.bisect(start[:, None], end[:, None], 1e-7)
    if not crossing.hit[0]:
        return None
    return crossing.location[0], crossing.normal[0]
