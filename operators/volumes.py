"""The operators for volumes and force fields: adding, showing, fitting and resizing them."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.props import EnumProperty
from bpy.types import Context, Event, Object, Operator
from mathutils.geometry import intersect_line_line

from ..errors import ShieldCastError, n_
from ..scene.common.arrays import get_matrix_column
from ..scene.common.choices import Dimension
from ..scene.common.jobs import Job, for_each_job
from ..scene.common.lookup import deduplicate, format_length, rpt_
from ..scene.common.metadata import STRENGTH, Role, get_role, is_volume
from ..scene.common.options import Arguments, object_name_option, with_options
from ..scene.common.values import Look, Outcome
from ..scene.common.visibility import find_character, list_parents
from ..scene.shields.volumes.commands import (
    add_cylinder,
    add_ellipsoid,
    add_hull,
    add_sphere,
    fit_again,
    format_volume_size,
)
from ..scene.shields.volumes.fields import add_force_field, show_field
from ..scene.shields.volumes.kinds import find_volume_kind
from .base import CommandOperator, fail_poll, poll_with
from .context import get_settings, require_editable_scene
from .options import call_with_options, gather_options
from .picking import find_line_of_sight
from .selection import require_active_volume

_MIN_RESIZE_FACTOR = 0.01


def _require_active_body() -> Object:
    """Return the active object, and refuse if there is none or Shield Cast made it."""
    require_editable_scene()
    active = bpy.context.active_object
    if not active or get_role(active):
        raise ShieldCastError(n_("Make a character or a mesh active first"))
    return active


@with_options
def _find_objects_to_enclose(
    around: Object | None = object_name_option(
        "Object", "What to put it around, in place of the selection"
    ),
) -> list[Object]:
    """Return the named object, or else the active one and then the others that are selected."""
    if around:
        return [around]
    objects = []
    for obj in dict.fromkeys([bpy.context.active_object, *bpy.context.selected_objects]):
        if obj and not get_role(obj) and obj.type not in {"LIGHT", "CAMERA"}:
            objects.append(obj)
    return objects


def _describe_new_volume(volume: Object) -> Outcome:
    return Outcome(
        (volume,), rpt_('Added "{}": {}').format(volume.name, format_volume_size(volume))
    )


def _read_field_look() -> Look:
    """Return the look that the sidebar gives a new force field."""
    settings = get_settings()
    return Look(colour=settings.colour, pattern=settings.pattern, glow=settings.glow)


class SHIELD_CAST_OT_add_cylinder(CommandOperator):
    bl_idname = "shield_cast.add_cylinder"
    bl_label = "Add Cylinder"
    bl_description = (
        "Fit an upright cylinder around the active object, or around all meshes of an armature"
    )

    declared_options = gather_options(add_cylinder)
    settings_group = ""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, _require_active_body)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Add a cylinder around the active object."""
        volume = call_with_options(add_cylinder, values, around=_require_active_body())
        return _describe_new_volume(volume)


class SHIELD_CAST_OT_add_sphere(CommandOperator):
    bl_idname = "shield_cast.add_sphere"
    bl_label = "Add Sphere"
    bl_description = "Fit a sphere around the active object, or around all meshes of an armature"

    declared_options = gather_options(add_sphere)
    settings_group = ""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, _require_active_body)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Add a sphere around the active object."""
        volume = call_with_options(add_sphere, values, around=_require_active_body())
        return _describe_new_volume(volume)


class SHIELD_CAST_OT_add_ellipsoid(CommandOperator):
    bl_idname = "shield_cast.add_ellipsoid"
    bl_label = "Add Ellipsoid"
    bl_description = "Fit an ellipsoid along the selected objects and their children"

    declared_options = gather_options(_find_objects_to_enclose, add_ellipsoid)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Add one ellipsoid around all the selected objects."""
        objects = _find_objects_to_enclose(values["around"])
        return _describe_new_volume(call_with_options(add_ellipsoid, values, around=objects))


class SHIELD_CAST_OT_add_hull(CommandOperator):
    bl_idname = "shield_cast.add_hull"
    bl_label = "Add Hull"
    bl_description = "Fit a smooth convex skin around the selected objects and their children"

    declared_options = gather_options(_find_objects_to_enclose, add_hull)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Add one hull around all the selected objects."""
        objects = _find_objects_to_enclose(values["around"])
        return _describe_new_volume(call_with_options(add_hull, values, around=objects))


def _find_field_owner(obj: Object, selected: list[Object]) -> Object:
    """Return the character, or the topmost selected ancestor, whose force field covers `obj`."""
    topmost = obj
    for ancestor in list_parents(obj):
        if ancestor in selected:
            topmost = ancestor
    return find_character(topmost)


class SHIELD_CAST_OT_add_force_field(CommandOperator):
    bl_idname = "shield_cast.add_force_field"
    bl_label = "Add Force Field"
    bl_description = "Put a force field around the selected objects, in the shape that fits them"

    declared_options = gather_options(_find_objects_to_enclose, add_force_field, skip=["look"])

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Add a field for each selected character, and for each object with what hangs on it."""
        objects = _find_objects_to_enclose(values["around"])
        look = _read_field_look()
        owners = {obj: _find_field_owner(obj, objects) for obj in objects}

        def add_field(owner: Object) -> Outcome:
            covered = [obj for obj in objects if owners[obj] == owner]
            return call_with_options(add_force_field, values, around=covered, look=look)

        outcomes, refusals = yield from for_each_job(deduplicate(owners.values()), add_field)
        return Outcome.joined(outcomes).with_warnings(*refusals)


class SHIELD_CAST_OT_show_field(CommandOperator):
    bl_idname = "shield_cast.show_field"
    bl_label = "Force Field"
    bl_description = "Draw the volume as a force field, which blocks shots and beams like a shield"

    declared_options = gather_options(show_field)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_active_volume)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Show or hide the force field of the sidebar's volume."""
        volume = require_active_volume()
        # A volume that was a field before keeps its own look.
        look = None if STRENGTH in volume else _read_field_look()
        return call_with_options(show_field, values, volume=volume, look=look)


class SHIELD_CAST_OT_fit_again(CommandOperator):
    bl_idname = "shield_cast.fit_again"
    bl_label = "Fit Again"
    bl_description = (
        "Fit the volume to its character again. One from Add Shields fits the hands over the clip"
    )

    declared_options = gather_options(fit_again)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_active_volume)

    @classmethod
    def suggest_options(cls, values: Arguments) -> Arguments:
        """Return what the artist has set under New Volume, if this is a cylinder or a sphere.

        All other options stay as the volume was fitted.
        """
        if get_role(require_active_volume()) not in {Role.CYLINDER, Role.SPHERE}:
            return {}
        settings = get_settings()
        names = ("margin", "follow", "whole_clip")
        return {name: getattr(settings, name) for name in names if settings.is_property_set(name)}

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Fit the sidebar's volume again."""
        return call_with_options(fit_again, values, volume=require_active_volume())


class SHIELD_CAST_OT_resize_cylinder(Operator):
    # The gizmo's handles call an operator, so that a drag is one undo step and Esc cancels it.
    bl_idname = "shield_cast.resize_cylinder"
    bl_label = "Resize Volume"
    bl_description = "Drag to resize the volume"
    bl_options = {"UNDO", "INTERNAL", "BLOCKING"}

    field: EnumProperty(name="Field", description="What to change", items=Dimension.items())

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.region_data and is_volume(context.active_object):
            return True
        return fail_poll(cls, n_("Make a volume active in a 3D viewport"))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Note the active volume's size and where its handle was grabbed."""
        volume = context.active_object
        assert volume
        extent = find_volume_kind(volume).EXTENTS.get(self.field)
        if not extent:
            return {"CANCELLED"}
        self._initial_size = volume[self.field]
        self._centre = volume.matrix_world.translation.copy()
        self._axis = get_matrix_column(volume.matrix_world, extent.axes[0])
        self._grabbed_at = self._project_mouse_on_axis(context, event)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        """Resize the volume as the mouse moves, until the button is released."""
        if event.type in {"ESC", "RIGHTMOUSE"}:
            self._resize(context, 1)
            context.area.header_text_set(None)
            return {"CANCELLED"}
        factor = 1 + self._project_mouse_on_axis(context, event) - self._grabbed_at
        size = self._resize(context, max(factor, _MIN_RESIZE_FACTOR))
        if event.type == "LEFTMOUSE" and event.value == "RELEASE":
            context.area.header_text_set(None)
            return {"FINISHED"}
        label = iface_(Dimension.named(self.field, "field").label)
        context.area.header_text_set(f"{label}: {format_length(size)}")
        return {"RUNNING_MODAL"}

    def _resize(self, context: Context, factor: float) -> float:
        """Set the size to `factor` times what it was before the drag, and return it."""
        volume = context.active_object
        assert volume
        size = self._initial_size * factor
        volume[self.field] = size
        volume.update_tag()
        return size

    def _project_mouse_on_axis(self, context: Context, event: Event) -> float:
        """Return where the mouse is on the handle's axis: 0 at the centre, 1 at the old surface."""
        eye, sight = find_line_of_sight(context, event.mouse_x, event.mouse_y)
        nearest = intersect_line_line(self._centre, self._centre + self._axis, eye, eye + sight)
        if not nearest or not self._axis.length:
            return 1
        return (nearest[0] - self._centre).dot(self._axis) / self._axis.length_squared
