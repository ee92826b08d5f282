"""The artist's objects that hang on ours, and what becomes of them when ours are removed."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object
from mathutils import Matrix

from ..blender.arrays import triple
from ..blender.compat import action_curves
from ..blender.lookup import is_linked
from ..blender.wording import lost
from ..model.stamps import LAID_OVER, role_of


def let_go_of(doomed: set[Object]) -> None:
    """What hangs on them stays where it is now, and at the size that it has when it is seen."""
    for obj, holder in _hangers().items():
        if holder in doomed and obj not in doomed:
            world = obj.matrix_world.copy()
            if obj.parent == holder and not holder.matrix_world.determinant():
                world = _at_full_size(holder) @ obj.matrix_parent_inverse @ obj.matrix_basis
            obj.parent = None if obj.parent in doomed else obj.parent
            obj.matrix_world = world


@contextmanager
def noting_let_go() -> Iterator[list[str]]:
    """Afterwards, the list has a warning if anything lost what it hung on."""
    before, warnings = _hangers(), []
    yield warnings
    text = rpt_("What {} hung on is gone, and it stays where it was: parent it again")
    warnings += lost(text, sorted(before.keys() - _hangers().keys(), key=lambda obj: obj.name))


def _hangers() -> dict[Object, Object]:
    found = {}
    for obj in bpy.context.scene.objects:
        if not role_of(obj) and not is_linked(obj):
            holders = [obj.parent, *(getattr(c, "target", None) for c in obj.constraints)]
            ours = [each for each in holders if role_of(each) not in {None, *LAID_OVER}]
            found |= {obj: ours[0]} if ours else {}
    return found


def _at_full_size(holder: Object) -> Matrix:
    """A flare has no size before its impact, or after it."""
    curves = [curve for curve in action_curves(holder) if curve.data_path == "scale"]
    scale = [max(key.co.y for key in curve.keyframe_points) for curve in curves]
    location, turn = holder.matrix_world.translation, holder.rotation_quaternion
    return Matrix.LocRotScale(triple(location), turn, scale if len(scale) == 3 else None)
