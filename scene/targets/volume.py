"""What volumes share. A volume is a unit mesh whose world matrix says everything about it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_choice
from ...solvers.orientation import UP
from ...solvers.vectors import length, unit
from ...solvers.volumes.bisection import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    Crossings,
    check_limits,
)
from ...solvers.volumes.shield import Effort, Stands, Volumes
from ..blender.arrays import matrix_now, moved, read, triple
from ..blender.drivers import drive, remove_drivers, value_of
from ..blender.fields import add_field
from ..blender.lookup import mesh_of, require_posable
from ..model.choices import Caps, Dimension, Surface
from ..model.poses import Poses
from ..model.stamps import STAMP, Role, is_field, require_known_format, role_of, stamp
from ..model.values import Source, convert
from ..reading.rays import RayReader
from ..results.field_meshes import Patch
from ..results.objects import put_in_scene
from ..results.shaping import set_drawn
from ..results.sizes import size_on_volume
from .base import Pick, Solution, Target, Track
from .floors import lowest_on
from .live_rig import LiveRig
from .owners import leaders_of
from .swelling import Stretch, swollen_radius
from .volume_track import VolumeTrack

_EVEN = 1e-4


class Extent(NamedTuple):
    """A field that sizes a volume: the axes that it scales, and how much of it is one unit."""

    axes: tuple[int, ...]
    per_unit: int
    description: str


@dataclass(frozen=True)
class VolumeTarget(Target):
    SURFACE = Surface.VOLUME
    HOW_TO_FOLLOW = ("shield_cast.make_live",)
    ROLE: ClassVar[Role]
    NAME: ClassVar[str]
    ICON: ClassVar[Literal["MESH_CYLINDER", "MESH_UVSPHERE"]]
    EXTENTS: ClassVar[dict[Dimension, Extent]]

    volume: Object | None = None
    caps: str = Caps.FLAT
    tolerance: float = DEFAULT_TOLERANCE
    max_iterations: int = DEFAULT_MAX_ITERATIONS
    planned: Array | None = field(default=None, compare=False, metadata={"transient": True})
    """For a preview: the matrix of a volume that is yet to be made."""

    def __post_init__(self) -> None:
        require_choice("caps", self.caps, list(Caps))
        check_limits(self.tolerance, self.max_iterations)
        convert(self, tolerance=float, max_iterations=int)

    # What each kind gives.

    @staticmethod
    @abstractmethod
    def unit_mesh() -> tuple[Array, list[list[int]]]:
        """Its points and faces, at radius 1."""

    @staticmethod
    @abstractmethod
    def field_patches() -> list[Patch]:
        """Its surface as a force field."""

    @staticmethod
    @abstractmethod
    def unit_guides() -> Array:
        """(N, 2, 3) the lines of its outline."""

    @staticmethod
    @abstractmethod
    def unit_bisect(start: Array, end: Array, tolerance: float) -> Crossings: ...

    @staticmethod
    @abstractmethod
    def nearest(points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """For columns of points: the signed distance, and the outward normal."""

    @staticmethod
    @abstractmethod
    def half_sizes_around(offsets: Array) -> Array:
        """(3,) of the smallest that holds `offsets`, which are (N, 3) from its centre."""

    @abstractmethod
    def stand(self, volumes: Volumes, rays: Array, turns: Array, effort: Effort) -> Stands: ...

    @abstractmethod
    def drive(self, rig: LiveRig, bend: float) -> None:
        """The closed form of `stand`, as drivers."""

    # The volume as an object.

    @classmethod
    def new_volume(cls, location: Iterable[float], half_sizes: Sequence[float]) -> Object:
        volume = bpy.data.objects.new(cls.NAME, cls.wire_mesh())
        stamp(volume, cls.ROLE)
        volume.location = tuple(location)
        set_drawn(volume, False)
        cls.resize(volume, half_sizes)
        cls.drive_size(volume)
        put_in_scene([volume], Role.CYLINDER)
        return volume

    @classmethod
    def drive_size(cls, volume: Object, stretch: Stretch | None = None) -> None:
        """The fields drive the delta scale, which leaves the scale free for S and for keys."""
        remove_drivers(volume, {"delta_scale"})
        for name, extent in cls.EXTENTS.items():
            size, inputs = name.value, {name.value: value_of(volume, f'["{name}"]')}
            if name == Dimension.RADIUS:
                size, inputs = swollen_radius(volume, stretch)
            for axis in extent.axes:
                drive(volume, "delta_scale", axis, f"{size}/{extent.per_unit}", inputs)

    @classmethod
    def wire_mesh(cls) -> bpy.types.Mesh:
        points, faces = cls.unit_mesh()
        mesh = bpy.data.meshes.new(cls.NAME)
        mesh.from_pydata(points.tolist(), [], faces)
        return mesh

    @classmethod
    def resize(cls, volume: Object, half_sizes: Sequence[float]) -> None:
        for name, extent in cls.EXTENTS.items():
            value = half_sizes[extent.axes[0]] * extent.per_unit
            add_field(volume, name.value, value, extent.description, "DISTANCE", least=0.0)

    def matrix(self, depsgraph: Depsgraph) -> Array:
        """(4, 4) as it stands now. One that cannot be used is refused."""
        if self.planned is not None:
            return self.planned
        volume = self.checked(depsgraph)
        matrix = matrix_now(volume, depsgraph)
        if not self.has_size(matrix[None]).all():
            raise ShieldCastError(
                n_('"{}" has a zero radius or height: raise it, or clear the scale with Alt S'),
                volume.name,
            )
        return matrix

    def checked(self, depsgraph: Depsgraph) -> Object:
        """The volume, if it has a pose and its mesh is still the unit one."""
        volume = self.volume
        assert volume
        require_posable(volume, depsgraph)
        # A field's nodes take its mesh away at Strength 0.
        shown = volume if is_field(volume) else volume.evaluated_get(depsgraph)
        points = read(mesh_of(shown).vertices, "co", 3)
        require_known_format(volume, volume[STAMP]["format"])
        off_surface, _ = self.nearest(points.T.astype(float), np.ones(3))
        if volume.mode == "EDIT" or not len(points) or np.abs(off_surface).max() > _EVEN:
            raise ShieldCastError(
                n_(
                    'The mesh of "{}" is being edited or was changed, as Apply Scale does: '
                    "leave Edit Mode, undo, or add a new volume"
                ),
                volume.name,
            )
        return volume

    def has_size(self, matrices: Array) -> Array:
        """Which of its matrices hold any space. One that is not round is refused."""
        columns = matrices[:, :3, :3]
        products = columns.transpose(0, 2, 1) @ columns
        sizes = np.sqrt(products.diagonal(axis1=1, axis2=2))
        sized = sizes.min(axis=1) > 0
        # The axes that one field scales must be as long as the first of them.
        first = [extent.axes[0] for extent in self.EXTENTS.values() for _ in extent.axes]
        expected = sizes[sized][:, first]
        squareness = products[sized] / (expected[:, None] * expected[..., None])
        if np.abs(squareness - np.eye(3)).max(initial=0) > _EVEN:
            axes = ", ".join("XYZ"[axis] for axis in self.EXTENTS[Dimension.RADIUS].axes)
            raise ShieldCastError(
                n_(
                    '"{}" has an uneven scale, so it is not round: '
                    "give {} the same scale, or clear it with Alt S"
                ),
                self.volume.name,
                axes,
            )
        return sized

    # The volume as a target.

    def solve(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
        effort = Effort(self.tolerance, self.max_iterations)
        return self.solve_at(self._repeated(len(rays), depsgraph), rays, reader.turns, effort)

    def _repeated(self, count: int, depsgraph: Depsgraph) -> Volumes:
        lowest = lowest_on(self.volume.evaluated_get(depsgraph)) if self.volume else -np.inf
        return Volumes(
            np.broadcast_to(self.matrix(depsgraph), (count, 4, 4)), np.full(count, lowest)
        )

    def solve_at(self, volumes: Volumes, rays: Array, turns: Array, effort: Effort) -> Solution:
        matrices = volumes.matrices
        stands = self.stand(volumes, rays, turns, effort)
        poses = Poses.of(
            stands.location,
            stands.rotation,
            up=unit(matrices[:, :3, 2].T).T,
            radius=np.linalg.norm(matrices[:, :3, 0], axis=1),
            start=rays[:, 0],
            direction=unit((stands.location - rays[:, 0]).T).T,
            on_cap=stands.on_cap,
            outside=stands.outside,
            iterations=stands.crossings.iterations,
            error=stands.crossings.error,
            converged=stands.crossings.converged,
        )
        return Solution(poses, stands.start, stands.direction, self.volume)

    def track(self, reader: RayReader, smoothing: float) -> Track:
        volume = self.checked(bpy.context.evaluated_depsgraph_get())
        return VolumeTrack(
            self, volume, reader, Effort(self.tolerance, self.max_iterations, smoothing)
        )

    def default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float:
        return size_on_volume(self.matrix(depsgraph))

    def members(self) -> list[Object]:
        return [self.volume, *leaders_of(self.volume)] if self.volume else []

    def is_whole(self) -> bool:
        return self.volume is not None

    def require_live(self, name: str, is_beam: bool, depsgraph: Depsgraph) -> None:
        if is_beam:
            raise ShieldCastError(
                n_(
                    'The beam of "{}" ends on a volume, and cannot be live: '
                    "Bake it, or make the volume a force field and use Raycast"
                ),
                name,
            )
        self.matrix(depsgraph)

    def add_drivers(self, result: Object, source: Source, bend: float) -> None:
        assert self.volume
        self.drive(LiveRig(result, source, self.volume), bend)

    def changed(self, *, caps: str | None = None, volume: Target | None = None) -> Target | None:
        place = volume if isinstance(volume, VolumeTarget) else self
        return type(place)(place.volume, caps or self.caps, self.tolerance, self.max_iterations)

    def encloses(self, point: Array, depsgraph: Depsgraph) -> bool:
        local = moved(np.linalg.inv(self.matrix(depsgraph)), point)
        return bool(self.nearest(local[:, None], np.ones(3))[0] <= 0)

    def unit_reach(self, ways: Array) -> Array:
        """From the middle of the unit volume to its surface, along columns of unit vectors."""
        return length(self.unit_bisect(0 * ways, 2 * ways, 1e-7).location.T)

    def guides(self, depsgraph: Depsgraph) -> Array:
        return moved(self.matrix(depsgraph), self.unit_guides())

    def steps(self, source: Source, depsgraph: Depsgraph) -> Array:
        reader = RayReader([source], depsgraph)
        rays = reader.read(depsgraph)
        # The solver's answer after n halvings is the midpoint that it tries next.
        halvings = np.arange(self.solve(reader, rays, depsgraph).poses.iterations[0] + 1)
        rays = rays.repeat(len(halvings), axis=0)
        effort = Effort(self.tolerance, halvings)
        volumes = self._repeated(len(rays), depsgraph)
        return self.solve_at(volumes, rays, reader.turns, effort).poses.location

    @classmethod
    def claims(cls, obj: Object) -> bool:
        return role_of(obj) == cls.ROLE

    @classmethod
    def picks(
        cls, sight: Source, objects: list[Object], smooth: bool, depsgraph: Depsgraph
    ) -> Iterator[Pick]:
        for volume in objects:
            target = cls(volume)
            try:
                source = target._source_under(sight, depsgraph)
            except ShieldCastError:
                continue  # The Volume panel says what is wrong with it.
            if source:
                solution = target.solve_now([source], depsgraph)
                size = target.default_size(source, solution, depsgraph)
                yield Pick(target, source, volume, solution.poses, size)

    def _source_under(self, sight: Source, depsgraph: Depsgraph) -> Source | None:
        """A ray from just inside the surface, out through the spot that `sight` meets."""
        matrix = self.matrix(depsgraph)
        inverse = np.linalg.inv(matrix)
        start = moved(inverse, np.array(sight.origin))
        way = unit(inverse[:3, :3] @ sight.direction)
        end = start + way * (length(start) + 2)
        crossing = self.unit_bisect(start[:, None], end[:, None], 1e-7)
        if not crossing.hit[0]:
            return None
        normal = crossing.normal[0]
        inside = moved(matrix, crossing.location[0] - 0.01 * normal)
        return Source(origin=triple(inside), direction=triple(unit(matrix[:3, :3] @ normal)))

    @classmethod
    def flare_fit(cls, obj: Object, depsgraph: Depsgraph) -> tuple[float, float, Array]:
        matrix = matrix_now(obj, depsgraph)
        if not np.linalg.det(matrix):
            return 1.0, np.inf, UP
        return size_on_volume(matrix) / 3, float(length(matrix[:3, 0])), unit(matrix[:3, 2])
