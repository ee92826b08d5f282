"""The target that is the real triangles of posed meshes, as the Raycast command hits them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import orient_to_normals
from ...solvers.rays.fans import spread_fans
from ...solvers.rays.raycast import cast, join_hits
from ..common.choices import Aim, Surface
from ..common.formats import Entries
from ..common.metadata import is_artists, is_volume, unpack, unpack_objects
from ..common.values import Poses, Source, convert_fields
from ..common.visibility import Visibility, drop_fog, gather_meshes, gather_scenery, has_surface
from ..raycast.hits import describe_hits
from ..raycast.meshes import Snapshot
from ..rigs.self_hits import skip_self_hits
from ..rigs.sources import RayReader, gather_ray_barriers
from .aim_point import AimPoint
from .objects import measure_default_size
from .target import FrameByFrame, Pick, Solution, Target, Track
from .volumes.traits import read_dome_floor

_SIZE_WITHOUT_HIT = 0.2
"""The default width of a result when there is no character or mesh to judge it by."""


@dataclass(frozen=True)
class MeshTarget(Target):
    """Some meshes, and the options for hitting them."""

    KIND = "MESH"
    SURFACE = Surface.MESH
    HOW_TO_FOLLOW = ("shield_cast.make_live", "shield_cast.pin")

    objects: tuple[Object, ...] | Collection | None = None
    """The objects to hit. None stands for all that is visible."""
    backfaces: bool = False
    """Whether faces are hit from behind as well."""
    smooth: bool = False
    """Whether a result faces along the shading normal, and not the face's."""
    skip_limb: bool = True
    """Whether a ray from a bone passes through the skin of that bone's limb."""
    radial_from: Target | None = None
    """The volume that Radial aims out of. It is not hit."""
    shields: bool = False
    """Whether visible shields and force fields are hit too, from both sides."""
    toward: AimPoint | None = None
    """The point that rays with Target aim go toward. aiming.py chooses it."""

    def __post_init__(self) -> None:
        convert_fields(self, backfaces=bool, smooth=bool, skip_limb=bool, shields=bool)

    def gather_named_meshes(self) -> list[Object] | None:
        """Return the meshes that `objects` names, or None if it stands for all that is visible."""
        return None if self.objects is None else gather_meshes(self.objects)

    def list_meshes(self) -> list[Object]:
        """Return the meshes that `objects` names, or else all the scenery."""
        meshes = self.gather_named_meshes()
        return gather_scenery() if meshes is None else meshes

    def gather_blocking_shields(self) -> list[Object]:
        """Return the shields and the force fields that stop the rays too."""
        return gather_ray_barriers() if self.shields else []

    def solve(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
        """Return where each of the (N, 2, 3) rays first hits a face that counts."""
        shields = Visibility(self.gather_blocking_shields()).list_shown()
        meshes = self.list_meshes() if shields else self.gather_named_meshes()
        return self._cast_at(meshes, shields, reader, rays, depsgraph)

    def _cast_at(
        self,
        meshes: list[Object] | None,
        shields: list[Object],
        reader: RayReader,
        rays: Array,
        depsgraph: Depsgraph,
    ) -> Solution:
        """Cast the rays at `meshes` and `shields`, or at all that is visible if given None."""
        origins = rays[:, 0]
        directions = self._find_directions(reader, rays, depsgraph)
        aimed_rows = np.flatnonzero(directions.any(axis=1))
        objects = None if meshes is None else [*meshes, *shields]
        with Snapshot(depsgraph, objects) as snapshot:
            # The first hit may be one that the ray is to pass through.
            every_hit = bool(shields) or any(source.object for source in reader.sources)
            two_sided = [self.backfaces or owner in shields for owner in snapshot.owners]
            batches = cast(
                snapshot.instances,
                origins[aimed_rows],
                directions[aimed_rows],
                backfaces=two_sided,
                every_hit=every_hit,
            )
            hits = join_hits(batches)
            hits["ray"] = aimed_rows[hits["ray"]]
            if shields:
                # The part of a dome that is under the ground stops nothing.
                floors = [_read_floor(obj, depsgraph) for obj in snapshot.owners]
                heights = origins[hits["ray"], 2] + directions[hits["ray"], 2] * hits["distance"]
                hits = hits[heights >= np.take(floors, hits["instance"])]
            hits = skip_self_hits(snapshot, hits, reader.sources, self.skip_limb, set(shields))
            first_hits = describe_hits(snapshot, [hits], origins, directions, smooth=self.smooth)
        rotation = orient_to_normals(np.nan_to_num(first_hits.normal))
        poses = Poses.of(
            first_hits.location, rotation, hit=first_hits.hit, start=origins, direction=directions
        )
        struck = next(iter(first_hits.instancer[first_hits.hit]), None)
        return Solution(poses, origins, directions, struck)

    def _find_directions(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Array:
        """Return the (N, 3) unit directions to cast along, with the aims and the fans worked in."""
        directions = rays[:, 1]
        is_radial = np.array([source.aim == Aim.RADIAL for source in reader.sources])
        if is_radial.any():
            if not self.radial_from:
                raise ShieldCastError(
                    n_(
                        "Radial aim needs a cylinder or a sphere to aim out of: "
                        "add one under New Volume"
                    )
                )
            outward = self.radial_from.solve(reader.unturned(), rays, depsgraph).direction
            directions = np.where(is_radial[:, None], outward, directions)
        if self.toward:
            is_toward = np.array([source.aim == Aim.TARGET for source in reader.sources])
            to_point = self.toward.read_location(depsgraph) - rays[:, 0]
            directions = np.where(is_toward[:, None], to_point, directions)
        return spread_fans(directions, reader.turns)

    def track(self, reader: RayReader, smoothing: float) -> Track:
        """Return a track that casts at whatever is shown on each frame. It does no smoothing."""
        meshes = Visibility(self.list_meshes())
        shields = Visibility(self.gather_blocking_shields())

        def solve_frame(depsgraph: Depsgraph) -> Poses:
            rays = reader.read(depsgraph)
            return self._cast_at(
                meshes.list_shown(), shields.list_shown(), reader, rays, depsgraph
            ).poses

        return FrameByFrame(solve_frame)

    def as_mesh_target(self) -> Self:
        """Return the target itself, as nodes cast a live ray at its meshes."""
        return self

    def find_default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float:
        """Return a width that suits the source's character, or else the object that was hit."""
        rig = source.object if source.bone else None
        character = rig if rig and gather_meshes([rig]) else solution.struck
        return measure_default_size(character, depsgraph) if character else _SIZE_WITHOUT_HIT

    def list_members(self) -> list[Object]:
        """Return the meshes that the target names."""
        return self.gather_named_meshes() or []

    def is_whole(self) -> bool:
        """Return False once all the named objects, or the one aimed at, have been deleted."""
        return self.objects != () and not (self.toward and self.toward.object is None)

    def skin(self, name: str) -> list[Object] | None:
        """Return the meshes that the target names, or None for all that is visible."""
        return self.gather_named_meshes()

    @classmethod
    def restored(cls, entries: Entries, **ready: object) -> Self:
        """Return the target that `entries` store, less any objects that were deleted."""
        if "objects" in entries:
            ready["objects"] = unpack_objects(entries["objects"])
        if "toward" in entries:
            ready["toward"] = AimPoint.restore(entries["toward"])
        return unpack(cls, entries, **ready)

    @classmethod
    def claims(cls, obj: Object) -> bool:
        """Return whether `obj` has faces to hit, and is not a volume."""
        return has_surface(obj) and not is_volume(obj)

    @classmethod
    def picks(
        cls, sight: Source, objects: list[Object], smooth: bool, depsgraph: Depsgraph
    ) -> Iterator[Pick]:
        """Yield the nearest hit on the artist's own meshes among `objects`, if there is one."""
        meshes = tuple(drop_fog(filter(is_artists, objects)))
        target = cls(meshes, backfaces=True, smooth=smooth)
        solution = target.solve_now([sight], depsgraph)
        if solution.struck:
            size = target.find_default_size(sight, solution, depsgraph)
            yield Pick(target, sight, solution.struck, solution.poses, size)


def _read_floor(obj: Object, depsgraph: Depsgraph) -> float:
    """Return the height below which `obj` cannot be hit. Only a dome has one."""
    return read_dome_floor(obj.evaluated_get(depsgraph)) if is_volume(obj) else -np.inf
