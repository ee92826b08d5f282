"""Getting the scene's depsgraph, without paying for it at every step of a solve.

Linking an object or switching a constraint makes Blender rebuild the whole depsgraph at its next
update, which takes a tenth of a second with 2,000 objects. A solve does that many times, and in
between asks only about things that it has not changed.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.types import Depsgraph

_frozen: list[Depsgraph] = []


def get_depsgraph() -> Depsgraph:
    """Return the context's depsgraph. It is brought up to date first, unless it is frozen."""
    if _frozen and _frozen[-1] == bpy.context.view_layer.depsgraph:
        return _frozen[-1]
    return bpy.context.evaluated_depsgraph_get()


@contextmanager
def freeze_depsgraph() -> Iterator[None]:
    """Meanwhile, `get_depsgraph` leaves pending changes pending. A refusal takes them in."""
    _frozen.append(bpy.context.evaluated_depsgraph_get())
    try:
        yield
    except BaseException:
        bpy.context.view_layer.update()
        raise
    finally:
        _frozen.pop()
