"""Modifiers that make new vertices, and whether renders get the same ones as the viewport."""

import bpy
from bpy.types import Modifier, Object

_KEEP_VERTICES = frozenset(
    """ARMATURE CAST CLOTH COLLISION CORRECTIVE_SMOOTH CURVE DATA_TRANSFER DISPLACE HOOK
    LAPLACIANDEFORM LAPLACIANSMOOTH LATTICE MESH_CACHE MESH_DEFORM NORMAL_EDIT PARTICLE_SYSTEM
    SHRINKWRAP SIMPLE_DEFORM SMOOTH SOFT_BODY SURFACE SURFACE_DEFORM UV_PROJECT UV_WARP
    VERTEX_WEIGHT_EDIT VERTEX_WEIGHT_MIX VERTEX_WEIGHT_PROXIMITY WARP WAVE WEIGHTED_NORMAL
    """.split()  # noqa: SIM905 - a list literal would take thirty lines
)

_SUBDIVIDERS = {"SUBSURF", "MULTIRES"}


def renders_as_shown(obj: Object) -> bool:
    render = bpy.context.scene.render
    shown, rendered = (
        (render.simplify_subdivision, render.simplify_subdivision_render)
        if render.use_simplify
        else (99, 99)
    )
    for modifier in _rebuilders(obj):
        levels = (
            min(getattr(modifier, "levels", 0), shown),
            min(getattr(modifier, "render_levels", 0), rendered),
        )
        if not (modifier.show_viewport and modifier.show_render) or levels[0] != levels[1]:
            return False
    return True


def keeps_its_vertices(obj: Object) -> bool:
    """Whether each has one number on every frame, and in renders too."""
    return not _rebuilders(obj) or (is_only_subdivided(obj) and renders_as_shown(obj))


def is_only_subdivided(obj: Object) -> bool:
    """Then each point of its surface has a rest position of its own, the same at every level."""
    kinds = {modifier.type for modifier in _rebuilders(obj)}
    return bool(kinds) and kinds <= _SUBDIVIDERS


def _rebuilders(obj: Object) -> list[Modifier]:
    enabled = (m for m in obj.modifiers if m.show_viewport or m.show_render)
    return [modifier for modifier in enabled if modifier.type not in _KEEP_VERTICES]
