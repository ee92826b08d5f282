"""The target that is the real triangles of posed meshes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import UP, facing
from ...solvers.rays.raycast import cast, joined
from ...solvers.vectors import rotate, unit
from ..common.choices import Aim, Surface
from ..common.formats import Entries
from ..common.metadata import Role, is_artists, is_volume, role_of, unpack, unpack_objects
from ..common.values import Poses, Source, convert
from ..common.visibility import Visibility, gather_meshes, gather_scenery, has_surface, without_fog
from ..raycast.hits import describe
from ..raycast.meshes import Snapshot
from ..rigs.self_hits import first_not_own
from ..rigs.sources import RayReader, shields_that_block
from .objects import size_on, width_of
from .target import FrameByFrame, Pick, Solution, Target, Track
from .volumes.traits import dome_floor

_SIZE_ON_NOTHING = 0.2
_FLARE_ON_A_SHIELD = 0.3
"""As a share of the shield's width."""


@dataclass(frozen=True)
class MeshTarget(Target):
    KIND = "MESH"
    SURFACE = Surface.MESH
    HOW_TO_FOLLOW = ("shield_cast.make_live", "shield_cast.pin")

    objects: tuple[Object, ...] | Collection | None = None
    """None stands for all that is visible."""
    backfaces: bool = False
    smooth: bool = False
    skip_limb: bool = True
    radial_from: Target | None = None
    """The volume that Radial aims out of. It is not hit."""
    shields: bool = False
    """Visible shields and force fields are hit too, from both sides."""

    def __post_init__(self) -> None:
        convert(self, backfaces=bool, smooth=bool, skip_limb=bool, shields=bool)

    def meshes(self) -> list[Object] | None:
        return None if self.objects is None else gather_meshes(self.objects)

    def solids(self) -> list[Object]:
        meshes = self.meshes()
        return gather_scenery() if meshes is None else meshes

    def blockers(self) -> list[Object]:
        return shields_that_block() if self.shields else []

    def solve(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
        shields = Visibility(self.blockers()).shown()
        meshes = self.solids() if shields else self.meshes()
        return self._solve(meshes, shields, reader, rays, depsgraph)

    def _solve(
        self,
        meshes: list[Object] | None,
        shields: list[Object],
        reader: RayReader,
        rays: Array,
        depsgraph: Depsgraph,
    ) -> Solution:
        origins = rays[:, 0]
        directions = self._directions(reader, rays, depsgraph)
        aimed = np.flatnonzero(directions.any(axis=1))
        with Snapshot(depsgraph, None if meshes is None else [*meshes, *shields]) as snapshot:
            every_hit = bool(shields) or any(source.object for source in reader.sources)
            two_sided = [self.backfaces or owner in shields for owner in snapshot.owners]
            batches = cast(
                snapshot.instances,
                origins[aimed],
                directions[aimed],
                backfaces=two_sided,
                every_hit=every_hit,
            )
            hits = joined(batches)
            hits["ray"] = aimed[hits["ray"]]
            if shields:
                floors = [
                    dome_floor(obj.evaluated_get(depsgraph)) if is_volume(obj) else -np.inf
                    for obj in snapshot.owners
                ]
                heights = origins[hits["ray"], 2] + directions[hits["ray"], 2] * hits["distance"]
                hits = hits[heights >= np.take(floors, hits["instance"])]
            hits = first_not_own(snapshot, hits, reader.sources, self.skip_limb, set(shields))
            found = describe(snapshot, [hits], origins, directions, smooth=self.smooth)
        rotation = facing(np.nan_to_num(found.normal))
        poses = Poses.of(
            found.location, rotation, hit=found.hit, start=origins, direction=directions
        )
        struck = next(iter(found.instancer[found.hit]), None)
        return Solution(poses, origins, directions, struck)

    def track(self, reader: RayReader, smoothing: float) -> Track:
        meshes = Visibility(self.solids())
        shields = Visibility(self.blockers())

        def solve(depsgraph: Depsgraph) -> Poses:
            rays = reader.read(depsgraph)
            return self._solve(meshes.shown(), shields.shown(), reader, rays, depsgraph).poses

        return FrameByFrame(solve)

    def node_scope(self) -> Self:
        return self

    def _directions(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Array:
        directions = rays[:, 1]
        radial = np.array([source.aim == Aim.RADIAL for source in reader.sources])
        if radial.any():
            if not self.radial_from:
                raise ShieldCastError(
                    n_(
                        "Radial aim needs a cylinder or a sphere to aim out of: "
                        "add one in the Volume panel"
                    )
                )
            outward = self.radial_from.solve(reader.unturned(), rays, depsgraph).direction
            directions = np.where(radial[:, None], outward, directions)
        # A fan opens in the plane that holds its middle ray and is as level as it can be.
        upright = facing(directions, UP)[..., 1]
        return unit(rotate(directions.T, upright.T, reader.turns)).T

    def default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float:
        rig = source.object if source.bone else None
        character = rig if rig and gather_meshes([rig]) else solution.struck
        return size_on(character, depsgraph) if character else _SIZE_ON_NOTHING

    def members(self) -> list[Object]:
        return self.meshes() or []

    def is_whole(self) -> bool:
        return self.objects != ()

    def skin(self, name: str) -> list[Object] | None:
        return self.meshes()

    @classmethod
    def restored(cls, entries: Entries, **ready: object) -> Self:
        if "objects" in entries:
            ready["objects"] = unpack_objects(entries["objects"])
        return unpack(cls, entries, **ready)

    @classmethod
    def claims(cls, obj: Object) -> bool:
        return has_surface(obj) and not is_volume(obj)

    @classmethod
    def picks(
        cls, sight: Source, objects: list[Object], smooth: bool, depsgraph: Depsgraph
    ) -> Iterator[Pick]:
        artists = tuple(without_fog(filter(is_artists, objects)))
        target = cls(artists, backfaces=True, smooth=smooth)
        solution = target.solve_now([sight], depsgraph)
        if solution.struck:
            size = target.default_size(sight, solution, depsgraph)
            yield Pick(target, sight, solution.struck, solution.poses, size)

    @classmethod
    def flare_fit(cls, obj: Object, depsgraph: Depsgraph) -> tuple[float, Array]:
        if role_of(obj) == Role.RESULT:
            return _FLARE_ON_A_SHIELD * width_of(obj) or 1.0, UP
        return size_on(obj, depsgraph) or 1.0, UP
