"""Handles for the radius and the height of a cylinder."""

from typing import Any

from bpy.types import Context, GizmoGroup
from mathutils import Matrix

from ..operators.resize import FIELD_AXES
from ..scene.records import Role, role_of
from .drawing import WALL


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
        return obj.is_editable and obj.select_get() and all(field in obj for field in FIELD_AXES)

    def setup(self, context: Context) -> None:
        for field in FIELD_AXES:
            arrow: Any = self.gizmos.new("GIZMO_GT_arrow_3d")
            arrow.draw_style, arrow.length, arrow.scale_basis = "BOX", 0.35, 1.5
            arrow.color, arrow.alpha = WALL, 0.8
            arrow.color_highlight, arrow.alpha_highlight = (1, 1, 1), 1
            arrow.target_set_operator("shield_cast.resize_cylinder").field = field

    def draw_prepare(self, context: Context) -> None:
        matrix: Any = context.active_object.matrix_world
        for arrow, axis in zip(self.gizmos, FIELD_AXES.values(), strict=True):
            reach = matrix.col[axis].xyz
            turn = reach.to_track_quat("Z", "Y")
            arrow.matrix_basis = Matrix.LocRotScale(matrix.translation + reach, turn, None)
