"""Cages: a subdivided mesh without its Subdivision, to see cheaply whether a shot comes near it.

Subdividing takes some fifty times as long as posing, and the surface never leaves its cage's
bounds. So the surface is only worked out for the substeps in which a shot is near the cage.
"""

from contextlib import ExitStack, suppress

import bpy
import numpy as np
from bpy.types import Modifier, Object

from ....solvers.sweep.obstacles import MeshObstacle
from ...common.animation import find_animated_paths
from .meshes import is_simple_mesh

_SHRINKING = 2 / 3
"""The most that a subdivided surface lies from its own face of the cage, in edges."""


def add_cage(obj: Object, undo: ExitStack) -> Object | None:
    """Return a copy of the object that is in no scene and not subdivided; None if it has no use."""
    subdivision = _find_last_subdivision(obj)
    if not subdivision or obj.rigid_body or not is_simple_mesh(obj):
        return None
    if any(path.startswith(("modifiers", "hide_")) for path in find_animated_paths(obj)):
        return None
    cage = obj.copy()
    assert cage
    undo.callback(_remove, cage)
    cage.modifiers.remove(cage.modifiers[subdivision.name])
    return cage


def measure_margin(cage: MeshObstacle) -> float:
    """Return how far the subdivided surface may be from its cage, in world units."""
    longest_edge = cage.shape.topology.measure_longest_edge(cage.shape.positions)
    return _SHRINKING * longest_edge * float(np.linalg.norm(cage.matrix[:3, :3], axis=0).max())


def _find_last_subdivision(obj: Object) -> Modifier | None:
    shown = [modifier for modifier in obj.modifiers if modifier.show_viewport]
    last = shown[-1] if shown else None
    return last if isinstance(last, bpy.types.SubsurfModifier) and last.levels else None


def _remove(cage: Object) -> None:
    # Opening a file has removed it already.
    with suppress(ReferenceError):
        bpy.data.objects.remove(cage)
