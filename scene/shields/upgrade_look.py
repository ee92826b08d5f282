"""The Upgrade Look command, which gives today's look to what an older release made.

Each material and node group of ours records the edition of the look that it was built with. None
is ever rewritten, so an older file keeps its look until the artist asks for the new one.
"""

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
    """Return whether this is the first, plain material, which reads no property of a shield."""
    return _is_older_than(material, SHIELD, edition=2)


def has_old_look(obj: Object, edition: int = 3) -> bool:
    """Return whether the object's shield material is older than `edition`.

    Edition 3 brought cracks and dents, and 4 the rings in a shot's own colour.
    """
    if obj.type != "MESH":
        return False
    # The mesh's material is asked, as a tinted copy of it may stand in for it on the object.
    materials = mesh_of(obj).materials
    return len(materials) > 0 and _is_older_than(materials[0], SHIELD, edition)


def _is_older_than(data_block: ID | None, purpose: str, edition: int) -> bool:
    """Return whether a material or a node group is ours for `purpose`, from before `edition`."""
    if not data_block or purpose_of(data_block) != purpose:
        return False
    return read_metadata(data_block)["edition"] < edition


def with_old_look(objects: Iterable[Object]) -> list[Object]:
    """Return those of `objects` that Upgrade Look would change."""
    return [obj for obj in objects if _can_be_upgraded(obj)]


def _can_be_upgraded(obj: Object) -> bool:
    """Return whether `obj` is an old beam, or an old shield or field still in our material."""
    if role_of(obj) != Role.RESULT and not is_field(obj):
        return False
    if any(_is_older_than(group, BEAM, edition=2) for group in node_groups_of(obj)):
        return True
    if not has_old_look(obj, edition=4) or not purpose_of(obj.active_material):
        return False
    return bool(is_field(obj) or shape_of(obj))


def upgrade_look(objects: Objects | None = None) -> Outcome:
    """Give older shields, fields and beams today's look: `objects`, or the whole scene's.

    Their colours and keys are kept, and their old material stays in the file.
    """
    candidates = bpy.context.scene.objects if objects is None else as_objects(objects)
    outdated = with_old_look(candidates)
    linked = [obj for obj in outdated if is_linked(obj)]
    local = [obj for obj in outdated if not is_linked(obj)]
    settings_by_result = {
        result: read_settings(result, partial=True) for result in objects_with(Role.RESULT, local)
    }

    old_materials = set()
    for obj in local:
        for material in mesh_of(obj).materials[:1]:
            if material:
                material.use_fake_user = True
                old_materials.add(material)
    with discarding_together():
        for obj in local:
            obj.material_slots[0].link = "DATA"
            _upgrade_object(obj, settings_by_result.get(obj))
    bpy.context.view_layer.update()

    kept = sorted(old_materials, key=lambda material: material.name)
    warnings = (
        *warn_about(rpt_("The old material stays in the file: {}"), kept),
        *warn_about(rpt_("Linked from another file, so upgrade them there: {}"), linked),
    )
    summary = rpt_("Upgraded {}").format(format_count(len(local), "object"))
    return Outcome(tuple(local), summary, warnings).noted("".join(allow_for_layers()))


def _upgrade_object(obj: Object, settings: ResultSettings | None) -> None:
    """Give today's mesh, material and nodes to a force field, a beam or a shield."""
    shape = shape_of(obj) or Shape.DISC
    if is_field(obj):
        mesh_of(obj).materials[0] = shield_material()
        renew_shaping(obj, grows=False)
    elif settings and settings.reach:
        swap_mesh(obj, beam_mesh())
        renew_beam(obj, settings.reach)
    elif settings:
        curve = Curve(settings.bend, settings.target.DOMED)
        swap_mesh(obj, shield_mesh(shape, curve, obj.get("roll", 0.0), [shield_material()]))
        if has_look(obj):
            renew_shaping(obj, grows=True)
        else:
            give_look(obj, DEFAULT_LOOK, grows=True)
        keep_curve(obj, settings.volume, curve)
