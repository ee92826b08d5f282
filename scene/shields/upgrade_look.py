"""The Upgrade Look command, which gives today's look to what an older release made.

Each material and node group of ours records the edition of the look that it was built with. None
is ever rewritten, so an older file keeps its look until the artist asks for the new one.
"""

from collections.abc import Iterable

import bpy
from bpy.types import ID, Material, Object

from ..common.choices import Shape
from ..common.data import batch_discards
from ..common.helpers import get_purpose
from ..common.lookup import (
    Objects,
    as_objects,
    format_count,
    get_mesh,
    get_node_groups,
    is_linked,
    rpt_,
    warn_about,
)
from ..common.metadata import Role, find_objects, get_role, is_field, read_metadata
from ..common.values import DEFAULT_LOOK, Outcome
from .look.beams import BEAM, build_beam_mesh, renew_beam
from .look.materials import SHIELD, ensure_shield_material
from .look.meshes import Curvature, build_shield_mesh, find_shield_shape, swap_mesh
from .look.shaping import (
    drive_curvature,
    give_look,
    has_look,
    raise_transparent_bounces,
    renew_shaping,
)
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
    materials = get_mesh(obj).materials
    return len(materials) > 0 and _is_older_than(materials[0], SHIELD, edition)


def _is_older_than(data_block: ID | None, purpose: str, edition: int) -> bool:
    """Return whether a material or a node group is ours for `purpose`, from before `edition`."""
    if not data_block or get_purpose(data_block) != purpose:
        return False
    return read_metadata(data_block)["edition"] < edition


def gather_upgradable(objects: Iterable[Object]) -> list[Object]:
    """Return those of `objects` that Upgrade Look would change."""
    return [obj for obj in objects if _can_be_upgraded(obj)]


def _can_be_upgraded(obj: Object) -> bool:
    """Return whether `obj` is an old beam, or an old shield or field still in our material."""
    if get_role(obj) != Role.RESULT and not is_field(obj):
        return False
    if any(_is_older_than(group, BEAM, edition=2) for group in get_node_groups(obj)):
        return True
    if not has_old_look(obj, edition=4) or not get_purpose(obj.active_material):
        return False
    return bool(is_field(obj) or find_shield_shape(obj))


def upgrade_look(objects: Objects | None = None) -> Outcome:
    """Give older shields, fields and beams today's look: `objects`, or the whole scene's.

    Their colours and keys are kept, and their old material stays in the file.
    """
    candidates = bpy.context.scene.objects if objects is None else as_objects(objects)
    outdated = gather_upgradable(candidates)
    linked = [obj for obj in outdated if is_linked(obj)]
    local = [obj for obj in outdated if not is_linked(obj)]
    settings_by_result = {
        result: read_settings(result, partial=True) for result in find_objects(Role.RESULT, local)
    }

    old_materials = set()
    for obj in local:
        for material in get_mesh(obj).materials[:1]:
            if material:
                material.use_fake_user = True
                old_materials.add(material)
    with batch_discards():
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
    raise_transparent_bounces()
    return Outcome(tuple(local), summary, warnings)


def _upgrade_object(obj: Object, settings: ResultSettings | None) -> None:
    """Give today's mesh, material and nodes to a force field, a beam or a shield."""
    shape = find_shield_shape(obj) or Shape.DISC
    if is_field(obj):
        get_mesh(obj).materials[0] = ensure_shield_material()
        renew_shaping(obj, grows=False)
    elif settings and settings.reach:
        swap_mesh(obj, build_beam_mesh())
        renew_beam(obj, settings.reach)
    elif settings:
        curve = Curvature(settings.bend, settings.target.DOMED)
        swap_mesh(
            obj, build_shield_mesh(shape, curve, obj.get("roll", 0.0), [ensure_shield_material()])
        )
        if has_look(obj):
            renew_shaping(obj, grows=True)
        else:
            give_look(obj, DEFAULT_LOOK, grows=True)
        drive_curvature(obj, settings.volume, curve)
