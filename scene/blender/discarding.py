"""Deleting data. Each deletion searches the whole file, so many are gathered into one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import bpy
from bpy.types import ID

_gathered: list[list[ID]] = []


def discard(blocks: Iterable[ID]) -> None:
    """Delete them now, or at the end of `discarding_together`."""
    if _gathered:
        _gathered[0].extend(blocks)
    elif doomed := list(set(blocks)):
        bpy.data.batch_remove(doomed)


@contextmanager
def discarding_together() -> Iterator[None]:
    _gathered.append([])
    try:
        yield
    finally:
        discard(_gathered.pop())


@contextmanager
def discarding_nothing() -> Iterator[None]:
    """For a depsgraph handler, as Blender goes on to use every block of the update."""
    _gathered.insert(0, [])
    try:
        yield
    finally:
        _gathered.pop(0)
