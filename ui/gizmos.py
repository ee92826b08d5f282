"""Handles for the radius and the height of a cylinder."""

from typing import Any

from bpy.types import Context, GizmoGroup
from mathutils import Matrix, Vector

from ..scene.records import Role, role_of
from .drawing import WALL

# The field, the axis that its handle slides along, and how far the surface moves for each unit.
_HANDLES = (("radius", 0, 1.0), ("height", 2, 0.5))


class SHIELD_CAST_GGT_cylinder(GizmoGroup):
    bl_idname = "SHIELD_CAST_GGT_cylinder"
    bl_label = "Cylinder Size"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        obj = context.active_object
        if not obj or role_of(obj) != Role.CYLINDER or context.mode != "OBJECT":
            return False
        return obj.is_editable and obj.select_get() and "radius" in obj and "height" in obj

    def setup(self, context: Context) -> None:
        for _ in _HANDLES:
            arrow: Any = self.gizmos.new("GIZMO_GT_arrow_3d")
            arrow.draw_style, arrow.length = "BOX", 0.5
            arrow.color, arrow.alpha = WALL, 0.8
            arrow.color_highlight, arrow.alpha_highlight = (1, 1, 1), 1
            arrow.use_draw_modal = True

    def refresh(self, context: Context) -> None:
        cylinder: Any = context.active_object
        matrix = cylinder.matrix_world
        for arrow, (name, axis, share) in zip(self.gizmos, _HANDLES, strict=True):
            turn = Vector((0, 0, 1)).rotation_difference(matrix.col[axis].xyz)
            # The arrow stands the field's value along its Z, so that Z carries the object's scale.
            scale = abs(cylinder.scale[axis]) * share
            arrow.matrix_space = Matrix.LocRotScale(matrix.translation, turn, [scale] * 3)
            arrow.target_set_prop("offset", cylinder, f'["{name}"]')
