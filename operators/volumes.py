"""Add Cylinder, Add Sphere and Fit Again."""

from typing import ClassVar

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context

from ..errors import n_
from ..scene.actions.fitting import add_around
from ..scene.actions.volumes import fit_again, size_text
from ..scene.controls.declaring import with_options
from ..scene.controls.options import FitOptions
from ..scene.controls.selection import volume_in_hand
from ..scene.controls.settings import settings_of
from ..scene.model.choices import Volume
from ..scene.model.outcomes import Outcome
from ..scene.model.stamps import role_of
from ..scene.targets.kinds import volume_kind_named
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
        return fit_again(volume, **vars(self.chosen(FitOptions, settings_of(context))))
