"""The drag behind the cylinder's gizmos. As an operator it is one undo step, and Esc cancels it."""

from typing import Any

from bpy.types import Context, Event, Operator
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils.geometry import intersect_line_line

from ..scene.options import choice
from ..scene.records import Role, role_of
from ..scene.wording import length_text
from .base import refuse

FIELD_AXES = {"radius": 0, "height": 2}

_SMALLEST_SHARE = 0.01


class SHIELD_CAST_OT_resize_cylinder(Operator):
    """Drag to resize the cylinder"""

    bl_idname = "shield_cast.resize_cylinder"
    bl_label = "Resize Cylinder"
    bl_options = {"UNDO", "INTERNAL", "BLOCKING"}

    field: choice(
        "Field", "What to change", *((name, name.title(), f"The {name}") for name in FIELD_AXES)
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        ready = context.region_data and role_of(context.active_object) == Role.CYLINDER
        return bool(ready) or refuse(cls, "Make a cylinder active in a 3D viewport")

    def invoke(self, context: Context, event: Event) -> set[Any]:
        cylinder: Any = context.active_object
        self._before = cylinder[self.field]
        self._centre = cylinder.matrix_world.translation.copy()
        self._reach = cylinder.matrix_world.col[FIELD_AXES[self.field]].xyz
        self._grabbed = self._share(context, event)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        cancelled = event.type in {"ESC", "RIGHTMOUSE"}
        share = 1 if cancelled else 1 + self._share(context, event) - self._grabbed
        cylinder: Any = context.active_object
        cylinder[self.field] = value = self._before * max(share, _SMALLEST_SHARE)
        cylinder.update_tag()
        if cancelled or (event.type == "LEFTMOUSE" and event.value == "RELEASE"):
            context.area.header_text_set(None)
            return {"CANCELLED" if cancelled else "FINISHED"}
        context.area.header_text_set(f"{self.field.title()}: {length_text(value)}")
        return {"RUNNING_MODAL"}

    def _share(self, context: Context, event: Event) -> float:
        """Where the mouse is along the handle's axis: 0 at the centre, 1 at the old surface."""
        view: Any = (
            context.region,
            context.region_data,
            (event.mouse_region_x, event.mouse_region_y),
        )
        eye, sight = region_2d_to_origin_3d(*view), region_2d_to_vector_3d(*view)
        nearest: Any = intersect_line_line(
            self._centre, self._centre + self._reach, eye, eye + sight
        )
        if not nearest or not self._reach.length:
            return 1
        return (nearest[0] - self._centre).dot(self._reach) / self._reach.length_squared
