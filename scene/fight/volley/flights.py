"""The flights of a volley's shots. They are worked out, and not read from the scene."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Self

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.flights import FLIGHT
from ....solvers.sweep.paths import Paths, thinned
from ....solvers.vectors import mark_run_starts
from ....solvers.volley.planning import DeflectTarget
from ...common.helpers import release_inputs
from ...common.lookup import is_linked
from ...common.metadata import Role, get_role
from ...common.timeline import frames_spanning
from ..projectiles.base import PathOverride, Shot, Shots, numbered
from .bolts import fade_frames, show_bolts, sizes_of
from .shots import StoredShot


class VolleyShots(Shots):
    CAN_JUMP = False
    NEEDS_PATHS = True

    def __init__(
        self,
        volley: Object,
        arcs: Array,
        model: Object | None,
        damages: Array,
        returns: Mapping[int, DeflectTarget],
    ) -> None:
        """`arcs` has one for each shot: its path if nothing is in the way."""
        self.volley = volley
        self.arcs = arcs
        self.count = len(arcs)
        self._model = model
        self._sizes = sizes_of(volley, arcs)
        self._damages = damages
        self._returns = returns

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

    def colours(self) -> Array:
        return np.where(self.arcs["tinted"][:, None], self.arcs["colour"], np.nan)

    def damages(self) -> Array:
        return self._damages

    def quarries(self) -> dict[int, DeflectTarget]:
        ids = enumerate(self.arcs["id"].tolist())
        return {row: self._returns[own] for row, own in ids if own in self._returns}

    def frames(self, at_least: range) -> range:
        """Those on which any is in the air, but not for long after the scene has ended."""
        last = max(bpy.context.scene.frame_end, at_least[-1]) + 2 * fade_frames()
        times = [*self.arcs["start"], *np.minimum(self.arcs["end"], last)]
        return frames_spanning([at_least[0], at_least[-1], *times])

    def shot(self, number: int) -> Shot:
        index = int(self.arcs["id"][number])
        return Shot(self.volley, index, numbered(self.volley.name, index))

    def lives(self) -> Array:
        return np.column_stack([self.arcs["start"], self.arcs["end"]])

    def flights(self) -> tuple[Array, Array]:
        flights = np.empty(self.count, FLIGHT)
        for name in FLIGHT.names or ():
            flights[name] = self.arcs[name]
        return flights, self._sizes

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        """Each flies its own arc until its new path begins."""
        paths = thinned(paths)
        following = np.roll(paths, -1)
        is_last = np.roll(mark_run_starts(paths["shot"]), -1)
        spans = np.where(is_last, 0, following["time"] - paths["time"])[:, None]
        later = self.arcs[paths["shot"]]
        deaths = np.minimum(later["end"], gone[paths["shot"]])
        later["start"] = paths["time"]
        later["end"] = np.where(is_last, deaths, np.minimum(following["time"], deaths))
        for name in ("point", "turn", "pull"):
            later[name] = paths[name]
        steps = (following["point"] - paths["point"]) / np.where(spans > 0, spans, np.inf)
        later["velocity"] = steps - paths["pull"] * spans / 2
        first = self.arcs.copy()
        np.minimum.at(first["end"], paths["shot"], paths["time"])
        arcs = np.concatenate([first, later[later["end"] > later["start"]]])
        return show_bolts(self.volley, arcs[np.lexsort((arcs["start"], arcs["id"]))], self._model)

    @staticmethod
    def blocks_on(obj: Object) -> list[PathOverride]:
        return [_Bolts(obj)] if get_role(obj) == Role.VOLLEY and not is_linked(obj) else []


class _Bolts(PathOverride):
    def suspend(self, undo: ExitStack) -> None:
        """Nothing reads what they draw."""

    def release(self) -> None:
        release_inputs(self.owner)
