"""`make bench`: seeded work, answers checked equal, medians and ratios from one run."""

import platform

import bpy
import numpy as np

from . import animation, fights, growth, hulls, particles, raycasts, searches

CASES = (
    fights.waiting,
    fights.with_a_set,
    fights.larger_fights,
    fights.carrying,
    fights.subdivided,
    fights.scattered,
    fights.fuller_fights,
    fights.film,
    raycasts.quads_and_triangles,
    raycasts.deforming,
    raycasts.mixed_faces,
    raycasts.cesium_man,
    raycasts.many_rays,
    raycasts.many_objects,
    raycasts.instances,
    raycasts.hover,
    raycasts.scaling,
    animation.bisection,
    animation.shields,
    animation.ripples,
    animation.live_rays,
    animation.keyed_shots,
    searches.bouncing,
    searches.wear,
    hulls.hulls,
    particles.particles,
    growth.growth,
)


def main(names: list[str]) -> int:
    print(f"Blender {bpy.app.version_string}, NumPy {np.__version__}, {platform.machine()}\n")
    print("| Work | Ours | Against | Ratio | Target | Also |\n|---|---|---|---|---|---|")
    for case in CASES:
        if not names or case.__name__ in names:
            bpy.ops.wm.read_homefile(use_empty=True)
            for row in case():
                print(row, flush=True)
    return 0
