"""The drag behind a volume's gizmos. As an operator it is one undo step, and Esc cancels it."""

from typing import Any

from bpy.app.translations import pgettext_iface as iface_
from bpy.props import EnumProperty
from bpy.types import Context, Event, Operator
from mathutils.geometry import intersect_line_line

from ..errors import n_
from ..scene.blender.arrays import column
from ..scene.blender.lookup import length_text
from ..scene.controls.view import line_of_sight
from ..scene.core.choices import Dimension
from ..scene.core.stamps import is_volume
from ..scene.volumes.commands import renew_pattern
from ..scene.volumes.kinds import volume_kind
from .base import refuse

_SMALLEST_SHARE = 0.01


class SHIELD_CAST_OT_resize_cylinder(Operator):
    """Drag to resize the volume"""

    bl_idname = "shield_cast.resize_cylinder"
    bl_label = "Resize Volume"
    bl_options = {"UNDO", "INTERNAL", "BLOCKING"}

    field: EnumProperty(name="Field", description="What to change", items=Dimension.items())

    @classmethod
    def poll(cls, context: Context) -> bool:
        ready = context.region_data and is_volume(context.active_object)
        return bool(ready) or refuse(cls, n_("Make a volume active in a 3D viewport"))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        volume = context.active_object
        assert volume
        extent = volume_kind(volume).EXTENTS.get(self.field)
        if not extent:
            return {"CANCELLED"}
        self._before = volume[self.field]
        self._centre = volume.matrix_world.translation.copy()
        self._reach = column(volume.matrix_world, extent.axes[0])
        self._grabbed = self._share(context, event)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        cancelled = event.type in {"ESC", "RIGHTMOUSE"}
        share = 1 if cancelled else 1 + self._share(context, event) - self._grabbed
        volume = context.active_object
        assert volume
        volume[self.field] = value = self._before * max(share, _SMALLEST_SHARE)
        volume.update_tag()
        if cancelled or (event.type == "LEFTMOUSE" and event.value == "RELEASE"):
            context.area.header_text_set(None)
            if not cancelled:
                renew_pattern(volume)
            return {"CANCELLED" if cancelled else "FINISHED"}
        context.area.header_text_set(
            f"{iface_(Dimension.named(self.field, 'field').label)}: {length_text(value)}"
        )
        return {"RUNNING_MODAL"}

    def _share(self, context: Context, event: Event) -> float:
        """Where the mouse is along the handle's axis: 0 at the centre, 1 at the old surface."""
        eye, sight = line_of_sight(context, event.mouse_x, event.mouse_y)
        nearest = intersect_line_line(self._centre, self._centre + self._reach, eye, eye + sight)
        if not nearest or not self._reach.length:
            return 1
        return (nearest[0] - self._centre).dot(self._reach) / self._reach.length_squared
