"""Adding volumes and force fields, and Fit Again."""

from typing import ClassVar

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context

from ..errors import n_
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_options, form
from ..scene.controls.options import FitOptions
from ..scene.controls.selection import volume_in_hand
from ..scene.controls.settings import settings_of
from ..scene.controls.volume_options import (
    EllipsoidOptions,
    ForceFieldOptions,
    HullOptions,
    force_field,
    objects_meant,
)
from ..scene.core.choices import FieldShape, Volume
from ..scene.core.stamps import role_of
from ..scene.core.values import Outcome
from ..scene.volumes.commands import add_around, fit_again, size_text
from ..scene.volumes.kinds import volume_kind, volume_kind_named
from .base import Command, refuse


class _AddVolume(Command):
    kind: ClassVar[Volume]

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not context.active_object or role_of(context.active_object):
            return refuse(cls, n_("Make a character or a mesh active first"))
        return super().poll(context)

    def run(self, context: Context) -> Outcome:
        options = self.chosen(FitOptions, settings_of(context))
        assert context.active_object
        made = add_around(volume_kind_named(self.kind), context.active_object, **vars(options))
        return Outcome((made,), rpt_('Added "{}": {}').format(made.name, size_text(made)))


@with_options(FitOptions)
class SHIELD_CAST_OT_add_cylinder(_AddVolume):
    """Fit an upright cylinder around the active object, or around all meshes of an armature"""

    bl_idname = "shield_cast.add_cylinder"
    bl_label = "Add Cylinder"
    kind = Volume.CYLINDER


@with_options(FitOptions)
class SHIELD_CAST_OT_add_sphere(_AddVolume):
    """Fit a sphere around the active object, or around all meshes of an armature"""

    bl_idname = "shield_cast.add_sphere"
    bl_label = "Add Sphere"
    kind = Volume.SPHERE


class _AddHugging(Command):
    kind: ClassVar[Volume]
    group: ClassVar[type[EllipsoidOptions]]

    def run(self, context: Context) -> Outcome:
        options = self.chosen(self.group, None)
        given = {name: value for name, value in vars(options).items() if name != "around"}
        given["margin"] = options.margin or None
        made = add_around(volume_kind_named(self.kind), objects_meant(context, options), **given)
        return Outcome((made,), rpt_('Added "{}": {}').format(made.name, size_text(made)))


@with_options(EllipsoidOptions)
class SHIELD_CAST_OT_add_ellipsoid(_AddHugging):
    """Fit an ellipsoid along the selected objects and their children"""

    bl_idname = "shield_cast.add_ellipsoid"
    bl_label = "Add Ellipsoid"
    kind = Volume.ELLIPSOID
    group = EllipsoidOptions


@with_options(HullOptions)
class SHIELD_CAST_OT_add_hull(_AddHugging):
    """Fit a smooth convex skin around the selected objects and their children"""

    bl_idname = "shield_cast.add_hull"
    bl_label = "Add Hull"
    kind = Volume.HULL
    group = HullOptions


@with_options(ForceFieldOptions)
class SHIELD_CAST_OT_add_force_field(Command):
    """Put a force field around the selected objects, in the shape that fits them"""

    bl_idname = "shield_cast.add_force_field"
    bl_label = "Add Force Field"

    def run(self, context: Context) -> Outcome:
        return force_field(context, self.chosen(ForceFieldOptions, None))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_options(layout, self, ForceFieldOptions, "shape", "margin")
        if self.properties.shape in {FieldShape.AUTO, FieldShape.HULL}:  # pyright: ignore[reportAttributeAccessIssue]
            layout.prop(self, "deform")


@with_options(FitOptions)
class SHIELD_CAST_OT_fit_again(Command):
    """Fit the volume to its character again. One from Add Shields fits the hands over the clip"""

    bl_idname = "shield_cast.fit_again"
    bl_label = "Fit Again"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(volume_in_hand(context)) or refuse(cls, n_("There is no volume to fit"))

    def run(self, context: Context) -> Outcome:
        volume = volume_in_hand(context)
        assert volume
        # The panel's margin is a share of a radius, which these kinds have no use for.
        if volume_kind(volume).HUGS:
            return fit_again(volume, **self.given())
        return fit_again(volume, **vars(self.chosen(FitOptions, settings_of(context))))
