"""A volley's shots, as a kind of shot. Their flights are worked out, not read from the scene."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Self

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.paths import Paths
from ....solvers.volley.bolts import divert_arcs, extract_flights
from ....solvers.volley.launches import DeflectTarget
from ...common.helpers import release_inputs
from ...common.lookup import is_linked
from ...common.metadata import Role, get_role
from ...common.timeline import find_spanning_frames
from ..projectiles.base import PathOverride, Shot, Shots, format_shot_name
from .bolts import find_arc_radii, get_fade_frames, show_bolts
from .shots import StoredShot


class VolleyShots(Shots):
    """Holds the S shots that a volley fires."""

    CAN_JUMP = False
    NEEDS_PATHS = True

    def __init__(
        self,
        volley: Object,
        arcs: Array,
        model: Object | None,
        damages: Array,
        deflect_targets: Mapping[int, DeflectTarget],
    ) -> None:
        """Take (S,) ARC rows of how the shots fly if nothing is in the way, and (S,) `damages`.

        `deflect_targets` goes by the arcs' ids.
        """
        self.volley = volley
        self.arcs = arcs
        self.count = len(arcs)
        self._model = model
        self._radii = find_arc_radii(volley, arcs)
        self._damages = damages
        self._deflect_targets = deflect_targets

    @classmethod
    def unpack(
        cls,
        volley: Object,
        model: Object | None,
        arrays: Mapping[str, Array],
        shots: Iterable[StoredShot],
    ) -> Self:
        """Return the flights that `pack` gave, in the colours that these `shots` have now."""
        colours = {shot.number: shot.colour for shot in shots}
        arcs = arrays["arcs"].copy()
        for arc in arcs:
            colour = colours[int(arc["id"])]
            arc["tinted"] = colour is not None
            arc["colour"] = colour or 0
        return cls(volley, arcs, model, arrays["damages"], {})

    def pack(self) -> dict[str, Array]:
        """Return the flights as plain arrays."""
        return {"arcs": self.arcs, "damages": self._damages}

    def get_shot(self, number: int) -> Shot:
        """Return the shot on this row of `arcs`. Its index is its id in the volley."""
        index = int(self.arcs["id"][number])
        return Shot(self.volley, index, format_shot_name(self.volley.name, index))

    def get_flights(self) -> tuple[Array, Array]:
        """Return (S,) FLIGHT rows and (S,) radii."""
        return extract_flights(self.arcs), self._radii

    def get_lives(self) -> Array:
        """Return the (S, 2) times at which the flights start and end."""
        return np.column_stack([self.arcs["start"], self.arcs["end"]])

    def get_colours(self) -> Array:
        """Return (S, 3) colours, with NaN for each shot that has the volley's."""
        return np.where(self.arcs["tinted"][:, None], self.arcs["colour"], np.nan)

    def get_damages(self) -> Array:
        """Return (S,) damages, with NaN for each shot that does the volley's."""
        return self._damages

    def get_deflect_targets(self) -> dict[int, DeflectTarget]:
        """Return what some of the shots are deflected to, by their rows in `arcs`."""
        targets = {}
        for row, shot_id in enumerate(self.arcs["id"].tolist()):
            if shot_id in self._deflect_targets:
                targets[row] = self._deflect_targets[shot_id]
        return targets

    def find_frames(self, at_least: range) -> range:
        """Return the frames on which any shot flies, but not for long after the scene's end."""
        last = max(bpy.context.scene.frame_end, at_least[-1]) + 2 * get_fade_frames()
        times = [*self.arcs["start"], *np.minimum(self.arcs["end"], last)]
        return find_spanning_frames([at_least[0], at_least[-1], *times])

    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Draw each shot on its own arc until its new path begins, and return the helpers."""
        return show_bolts(self.volley, divert_arcs(self.arcs, paths, gone), self._model)

    @staticmethod
    def find_overrides(obj: Object) -> list[PathOverride]:
        """Return an override if the object is a volley of this file."""
        is_local_volley = get_role(obj) == Role.VOLLEY and not is_linked(obj)
        return [_BoltsOverride(obj)] if is_local_volley else []


class _BoltsOverride(PathOverride):
    def suspend(self, undo: ExitStack) -> None:
        """Do nothing, as no search reads what a volley draws."""

    def release(self) -> None:
        release_inputs(self.owner)
