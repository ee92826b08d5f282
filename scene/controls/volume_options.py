"""The options of the commands that add an ellipsoid, a hull or a force field."""

from dataclasses import dataclass

from bpy.types import Context, Object

from ...errors import n_
from ..blender.arrays import triple
from ..blender.lookup import by_name
from ..core.choices import FieldShape
from ..core.options import distance, option
from ..core.stamps import role_of
from ..core.values import Look, Outcome
from ..volumes.fields import add_force_field
from .settings import settings_of


@dataclass(frozen=True)
class Around:
    around: str = option("", "Object", "What to put it around, in place of the selection")
    margin: float = distance("Margin", "The room around the object. At 0 it suits its size", min=0)


@dataclass(frozen=True)
class Deforming:
    deform: bool = option(False, "Every Frame", "The hull follows the mesh as it deforms")


@dataclass(frozen=True)
class EllipsoidOptions(Around):
    follow: bool = option(True, "Follow", "Move and turn with the object")
    whole_clip: bool = option(False, "Whole Clip", "Hold the object on every frame of its clip")


@dataclass(frozen=True)
class HullOptions(Deforming, EllipsoidOptions):
    pass


@dataclass(frozen=True)
class ForceFieldOptions(Deforming, Around):
    shape: FieldShape = option(FieldShape.AUTO, "Shape", "The shape of the force field")


def objects_meant(context: Context, options: Around) -> list[Object]:
    """The one that leads comes first."""
    if options.around:
        return [by_name(context.scene.objects, options.around, n_("object"))]
    chosen = dict.fromkeys([context.active_object, *context.selected_objects])
    return [
        obj for obj in chosen if obj and not role_of(obj) and obj.type not in {"LIGHT", "CAMERA"}
    ]


def force_field(context: Context, options: ForceFieldOptions) -> Outcome:
    panel = settings_of(context)
    return add_force_field(
        objects_meant(context, options),
        shape=options.shape,
        margin=options.margin or None,
        deform=options.deform,
        look=Look(colour=triple(panel.colour), pattern=panel.pattern, glow=panel.glow),
    )
