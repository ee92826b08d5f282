"""Tell which arm holds a shield, or a gun."""

from bpy.types import Object

from ...common.metadata import Role, get_role
from ...common.values import Source
from ...rigs.anatomy import Anatomy
from ...rigs.carriers import find_carrier
from ...shields.settings import read_settings


def find_holding_arm(shield: Object, anatomy: Anatomy) -> int | None:
    """Return the index in `anatomy.limbs` of the arm that holds a shield, or None."""
    if get_role(shield) != Role.RESULT:
        return find_source_arm(Source(shield), anatomy)
    source = read_settings(shield).source
    return anatomy.find_arm_index(source.bone) if source.object == anatomy.rig else None


def find_source_arm(source: Source, anatomy: Anatomy) -> int | None:
    """Return the index of the arm that a source is a bone of, or that carries its object."""
    obj, rig = source.object, anatomy.rig
    if not obj:
        return None
    return anatomy.find_arm_index(source.bone if obj == rig else find_carrier(obj, rig))
