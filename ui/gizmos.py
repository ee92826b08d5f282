"""The handles in the viewport that resize the active volume."""

from typing import Any

from bpy.types import Context, GizmoGroup
from mathutils import Matrix

from ..scene.common.arrays import as_triple, get_matrix_column
from ..scene.common.choices import Dimension
from ..scene.common.metadata import is_volume
from ..scene.shields.volumes.kinds import find_volume_kind
from .drawing import BLUE


class SHIELD_CAST_GGT_volume(GizmoGroup):
    """Shows a handle for each dimension of the active volume, such as its radius."""

    bl_idname = "SHIELD_CAST_GGT_volume"
    bl_label = "Volume Size"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        obj = context.active_object
        if not obj or not is_volume(obj) or context.mode != "OBJECT":
            return False
        return obj.is_editable and obj.select_get()

    def setup(self, context: Context) -> None:
        """Add a handle for every dimension that any kind of volume has."""
        for dimension in Dimension:
            arrow: Any = self.gizmos.new("GIZMO_GT_arrow_3d")
            arrow.draw_style = "BOX"
            arrow.length = 0.35
            arrow.scale_basis = 1.5
            arrow.color = BLUE
            arrow.alpha = 0.8
            arrow.color_highlight = (1, 1, 1)
            arrow.alpha_highlight = 1
            arrow.target_set_operator("shield_cast.resize_cylinder").field = dimension

    def draw_prepare(self, context: Context) -> None:
        """Put the handles of this volume's dimensions on its surface, and hide the others."""
        volume = context.active_object
        assert volume
        matrix = volume.matrix_world
        extents = find_volume_kind(volume).EXTENTS
        for arrow, dimension in zip(self.gizmos, Dimension, strict=True):
            arrow.hide = dimension not in extents or dimension not in volume
            if arrow.hide:
                continue
            centre_to_surface = get_matrix_column(matrix, extents[dimension].axes[0])
            location = as_triple(matrix.translation + centre_to_surface)
            rotation = centre_to_surface.to_track_quat("Z", "Y")
            arrow.matrix_basis = Matrix.LocRotScale(location, rotation, None)


CLASSES = (SHIELD_CAST_GGT_volume,)
