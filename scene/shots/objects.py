"""Shots that are objects."""

import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from .paths import Positions, Shots


class ObjectShots(Shots):
    def __init__(self, objects: list[Object]) -> None:
        self.objects, self.count = objects, len(objects)

    def read(self, wanted: Array, depsgraph: Depsgraph) -> Positions:
        numbers = np.flatnonzero(wanted)
        flying = [self.objects[number] for number in numbers.tolist()]
        origins = [obj.evaluated_get(depsgraph).matrix_world.translation[:] for obj in flying]
        points = np.array(origins, float).reshape(-1, 3)
        if not (finite := np.isfinite(points).all(axis=1)).all():
            broken = flying[finite.argmin()]
            raise ShieldCastError(
                n_('"{}" is at NaN or infinity: repair its animation'), broken.name
            )
        return Positions(numbers, points)
