"""Independent answers, sharing no code with the product: closed form and brute force."""

import numpy as np


def closed_form(cylinder, starts, ends):
    """hit, location, normal and surface of each segment's first crossing, by the quadratic."""
    height = np.linalg.norm(cylinder.high - cylinder.low)
    up = (cylinder.high - cylinder.low) / height
    offset, step = starts - cylinder.low, ends - starts
    level, rise = offset @ up, step @ up
    offset, run = offset - np.outer(level, up), step - np.outer(rise, up)
    a, b = np.einsum("ij,ij->i", run, run), np.einsum("ij,ij->i", offset, run)
    c = np.einsum("ij,ij->i", offset, offset) - cylinder.radius**2
    with np.errstate(all="ignore"):
        root = np.sqrt(b * b - a * c)
        wall_in = np.where(a > 0, (-b - root) / a, np.where(c <= 0, -np.inf, np.nan))
        wall_out = np.where(a > 0, (-b + root) / a, np.inf)
        bottom, top = -level / rise, (height - level) / rise
        cap_in, cap_out = np.minimum(bottom, top), np.maximum(bottom, top)
        enter, leave = np.maximum(wall_in, cap_in), np.minimum(wall_out, cap_out)
        entering = enter > 0
        t = np.where(entering, enter, leave)
        hit = (enter <= leave) & (t >= 0) & (t <= 1)
        t = np.where(hit, t, np.nan)[:, None]
    on_cap = np.where(entering, cap_in > wall_in, cap_out < wall_out)
    surface = (np.where(entering, -1, 1) * np.sign(rise) * on_cap * hit).astype(int)
    normal = np.where(on_cap[:, None], np.outer(surface, up), (offset + run * t) / cylinder.radius)
    return hit, starts + step * t, normal, surface


def brute_force(triangles, origins, directions, backfaces=False):
    """Each ray's distance (inf for a miss) and normal, by Möller-Trumbore on every triangle."""
    a, ab, ac = triangles[:, 0], *(triangles[:, 1:] - triangles[:, :1]).transpose(1, 0, 2)
    normals = np.cross(ab, ac)
    distances, nearest = [], []
    with np.errstate(all="ignore"):
        for origin, direction in zip(origins, directions, strict=True):
            direction = direction / np.linalg.norm(direction)
            facing, offset = -(normals @ direction), origin - a
            moment = np.cross(offset, direction)
            u, v = (ac * moment).sum(axis=1) / facing, -(ab * moment).sum(axis=1) / facing
            t = (offset * normals).sum(axis=1) / facing
            met = (u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0) & (backfaces | (facing > 0))
            t = np.where(met, t, np.inf)
            distances.append(t.min())
            nearest.append(normals[t.argmin()] / np.linalg.norm(normals[t.argmin()]))
    return np.array(distances), np.array(nearest)


def rays_at(triangles, count, seed=0):
    """Rays from all around: most at the triangles, and some past them."""
    random = np.random.default_rng(seed)
    size = np.linalg.norm(np.ptp(triangles.reshape(-1, 3), axis=0))
    chosen = triangles[random.integers(len(triangles), size=count)]
    aims = np.einsum("nk,nkc->nc", random.dirichlet([1, 1, 1], count), chosen)
    aims[::4] += random.normal(size=aims[::4].shape) * size / 4
    origins = aims + random.normal(size=(count, 3)) * size / 2
    return origins, aims - origins


def close(actual, expected, within=1e-4):
    assert np.size(actual), "there is nothing to compare"
    np.testing.assert_allclose(actual, np.broadcast_to(expected, np.shape(actual)), 0, within)
