"""Moving what an older release made to today's look."""

from collections.abc import Iterable

import bpy
from bpy.types import ID, Material, Object

from ..common.choices import Shape
from ..common.data import discarding_together
from ..common.helpers import purpose_of
from ..common.lookup import (
    Objects,
    as_objects,
    format_count,
    is_linked,
    mesh_of,
    node_groups_of,
    rpt_,
    warn_about,
)
from ..common.metadata import Role, is_field, objects_with, read_metadata, role_of
from ..common.values import DEFAULT_LOOK, Outcome
from .look.beams import BEAM, beam_mesh, renew_beam
from .look.materials import SHIELD, shield_material
from .look.meshes import Curve, shape_of, shield_mesh, swap_mesh
from .look.shaping import allow_for_layers, give_look, has_look, keep_curve, renew_shaping
from .motion import ResultSettings
from .settings import read_settings


def is_first_look(material: Material | None) -> bool:
    """A plain material, which reads none of a shield's fields."""
    return _is_before(material, SHIELD, 2)


def has_old_look(obj: Object, edition: int = 3) -> bool:
    """By its mesh's material, as a tinted copy of that may stand in for it.

    Edition 3 brought cracks and dents, and 4 the rings in a shot's own colour.
    """
    materials = mesh_of(obj).materials[:1] if obj.type == "MESH" else ()
    return any(_is_before(material, SHIELD, edition) for material in materials)


def _is_before(block: ID | None, purpose: str, edition: int) -> bool:
    return (
        bool(block) and purpose_of(block) == purpose and read_metadata(block)["edition"] < edition
    )


def with_old_look(objects: Iterable[Object]) -> list[Object]:
    """Those that Upgrade Look would change."""
    ours = [obj for obj in objects if role_of(obj) == Role.RESULT or is_field(obj)]
    return list(filter(_can_be_upgraded, ours))


def _can_be_upgraded(obj: Object) -> bool:
    if any(_is_before(group, BEAM, 2) for group in node_groups_of(obj)):
        return True
    has_our_material = has_old_look(obj, 4) and purpose_of(obj.active_material)
    return bool(has_our_material and (is_field(obj) or shape_of(obj)))


def upgrade_look(objects: Objects | None = None) -> Outcome:
    """Give older shields, fields and beams today's look: `objects`, or the whole scene's.

    Their colours and keys are kept, and their old material stays in the file.
    """
    old = with_old_look(bpy.context.scene.objects if objects is None else as_objects(objects))
    foreign = list(filter(is_linked, old))
    old = [obj for obj in old if not is_linked(obj)]
    recipes = {obj: read_settings(obj, partial=True) for obj in objects_with(Role.RESULT, old)}
    materials = {material for obj in old for material in mesh_of(obj).materials[:1] if material}
    for material in materials:
        material.use_fake_user = True
    with discarding_together():
        for obj in old:
            obj.material_slots[0].link = "DATA"
            _upgrade(obj, recipes.get(obj))
    bpy.context.view_layer.update()
    warnings = [
        *warn_about(
            rpt_("The old material stays in the file: {}"), sorted(materials, key=lambda m: m.name)
        ),
        *warn_about(rpt_("Linked from another file, so upgrade them there: {}"), foreign),
    ]
    summary = rpt_("Upgraded {}").format(format_count(len(old), "object"))
    return Outcome(tuple(old), summary, tuple(warnings)).noted("".join(allow_for_layers()))


def _upgrade(obj: Object, recipe: ResultSettings | None) -> None:
    shape = shape_of(obj) or Shape.DISC
    if is_field(obj):
        mesh_of(obj).materials[0] = shield_material()
        renew_shaping(obj, grows=False)
    elif recipe and recipe.reach:
        swap_mesh(obj, beam_mesh())
        renew_beam(obj, recipe.reach)
    elif recipe:
        curve = Curve(recipe.bend, recipe.target.DOMED)
        swap_mesh(obj, shield_mesh(shape, curve, obj.get("roll", 0.0), [shield_material()]))
        if has_look(obj):
            renew_shaping(obj, grows=True)
        else:
            give_look(obj, DEFAULT_LOOK, grows=True)
        keep_curve(obj, recipe.volume, curve)
