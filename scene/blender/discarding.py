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
