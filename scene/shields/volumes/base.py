"""What volumes share. A volume is a unit mesh whose world matrix says everything about it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array, require_choice
from ....solvers.orientation import UP
from ....solvers.outlines import circle, loop
from ....solvers.vectors import batches, last_true, length, unit
from ....solvers.volumes.bisection import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, check_limits
from ....solvers.volumes.shield import Effort, Stands, Volumes, stand_on_solid
from ....solvers.volumes.solids import UNIT, Solid
from ...common.animation import drive, fields_of, remove_drivers
from ...common.arrays import as_array, read_property, read_world_matrix, transform_points, triple
from ...common.choices import Caps, Dimension, Surface
from ...common.data import add_field
from ...common.helpers import helpers_of
from ...common.lookup import mesh_of, require_posable
from ...common.metadata import (
    METADATA_KEY,
    Role,
    is_field,
    require_known_format,
    role_of,
    write_metadata,
)
from ...common.values import Poses, Source, convert
from ...rigs.sources import RayReader
from ..look.materials import shield_material
from ..look.meshes import Patch, ring_mesh, swap_mesh
from ..objects import put_in_scene, size_on_volume
from ..target import Pick, Solution, Target, Track
from .traits import (
    CELL_SIZE,
    CELL_SIZES,
    Stretch,
    follows_hands,
    leaders_of,
    lowest_on,
    swollen_radius,
)

_EVEN = 1e-4

_RESULTS_AT_ONCE = 32


class Extent(NamedTuple):
    """A field that sizes a volume: the axes that it scales, and how much of it is one unit."""

    axes: tuple[int, ...]
    per_unit: int
    description: str


class Cloud(NamedTuple):
    points: Array
    """(N, 3) in the world. Only the outermost matter."""
    centre: Array
    """The middle of the body in its present pose."""
    axes: Array = np.eye(3)
    """The owner's own, as columns."""
    followed: Sequence[Object] = ()
    """The meshes that a hull is to follow on every frame."""


class Skin(NamedTuple):
    """A hull's surface. Lengths are in its own space."""

    patch: Patch
    offset: float
    """From the convex core of its meshes."""
    followed: Sequence[Object]


class Form(NamedTuple):
    centre: Array
    half_sizes: Array
    axes: Array = np.eye(3)
    skin: Skin | None = None

    @property
    def matrix(self) -> Array:
        matrix = np.eye(4)
        matrix[:3, :3] = self.axes * self.half_sizes
        matrix[:3, 3] = self.centre
        return matrix


@dataclass(frozen=True)
class VolumeTarget(Target):
    SURFACE = Surface.VOLUME
    HOW_TO_FOLLOW = ("shield_cast.make_live",)
    NAME: ClassVar[str]
    ICON: ClassVar[Literal["MESH_CYLINDER", "MESH_UVSPHERE", "META_ELLIPSOID", "MESH_ICOSPHERE"]]
    HUGS: ClassVar[bool] = False
    """It turns with its owner, and its margin is a length. Else that is a share of its radius."""
    IS_ROUND: ClassVar[bool] = False
    """Its X and Y must have one scale."""
    RING: ClassVar[tuple[float, ...]] = ()
    """The radius and the height of a circle on it that is clear of the body."""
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

    @abstractmethod
    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Its shape in that pose; with none, as it was fitted."""

    @abstractmethod
    def mesh(self, drawn: bool) -> bpy.types.Mesh:
        """For a force field, or else for wire."""

    def unit_guides(self, depsgraph: Depsgraph) -> Array:
        """(N, 2, 3) the lines of its outline: a ring around each axis."""
        solid = self.solid(depsgraph)
        rings = []
        for axis in range(3):
            ways = unit((np.roll(circle(64), axis, axis=1) * np.ptp(solid.bounds, axis=0)).T)
            rings.append(loop(solid.centre + (ways * solid.reach(ways)).T))
        return np.concatenate(rings)

    @classmethod
    @abstractmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form: ...

    def show_mesh(self, drawn: bool) -> None:
        assert self.volume
        # One that only carries shields must not hide the character behind a cage.
        is_quiet = self.RING and follows_hands(self.volume) and not drawn
        mesh = ring_mesh(self.NAME, *self.RING) if is_quiet else self.mesh(drawn)
        mesh[CELL_SIZE] = self.cell_size
        swap_mesh(self.volume, mesh)
        if drawn and not mesh.materials:
            mesh.materials.append(shield_material())

    @property
    def cell_size(self) -> float:
        assert self.volume
        return float(np.clip(self.volume.get(CELL_SIZE, 1), *CELL_SIZES))

    def needs_new_cells(self) -> bool:
        assert self.volume
        return mesh_of(self.volume).get(CELL_SIZE, 1) != self.cell_size

    def take_form(self, form: Form) -> None:
        assert self.volume
        for name, extent in self.EXTENTS.items():
            value = form.half_sizes[extent.axes[0]] * extent.per_unit
            add_field(self.volume, name.value, value, extent.description, "DISTANCE", least=0.0)

    def stand(self, volumes: Volumes, rays: Array, turns: Array, effort: Effort) -> Stands:
        return stand_on_solid(volumes, rays, turns, effort)

    # The volume as an object.

    @classmethod
    def new_volume(cls, form: Form) -> Object:
        volume = bpy.data.objects.new(cls.NAME, bpy.data.meshes.new(cls.NAME))
        write_metadata(volume, Role(cls.KIND))
        set_drawn(volume, False)
        cls(volume).take_form(form)
        cls(volume).show_mesh(drawn=False)
        cls.drive_size(volume)
        put_in_scene(volume)
        return volume

    @classmethod
    def drive_size(cls, volume: Object, stretch: Stretch | None = None) -> None:
        """The fields drive the delta scale, which leaves the scale free for S and for keys."""
        remove_drivers(volume, {"delta_scale"})
        for name, extent in cls.EXTENTS.items():
            size = name.value
            inputs = fields_of(volume, size)
            if name == Dimension.RADIUS:
                size, inputs = swollen_radius(volume, stretch)
            for axis in extent.axes:
                drive(volume, "delta_scale", axis, f"{size}/{extent.per_unit}", inputs)

    def matrix(self, depsgraph: Depsgraph | None = None) -> Array:
        """(4, 4) as it stands now. One that cannot be used is refused."""
        if self.planned is not None:
            return self.planned
        depsgraph = depsgraph or bpy.context.evaluated_depsgraph_get()
        volume = self.checked(depsgraph)
        matrix = read_world_matrix(volume, depsgraph)
        if not self.has_size(matrix[None]).all():
            raise ShieldCastError(
                n_('"{}" has a zero radius or height: raise it, or clear the scale with Alt S'),
                volume.name,
            )
        return matrix

    def radii(self) -> Array:
        """Along its own three axes."""
        return length(self.matrix()[:3, :3])

    def checked(self, depsgraph: Depsgraph) -> Object:
        """The volume, if it has a pose and its mesh is still the unit one."""
        volume = self.volume
        assert volume
        require_posable(volume, depsgraph)
        require_known_format(volume, volume[METADATA_KEY]["format"])
        if volume.mode == "EDIT" or not self.has_its_mesh(depsgraph):
            raise ShieldCastError(
                n_(
                    'The mesh of "{}" is being edited or was changed, as Apply Scale does: '
                    "leave Edit Mode, undo, or press Fit Again"
                ),
                volume.name,
            )
        return volume

    def has_its_mesh(self, depsgraph: Depsgraph) -> bool:
        assert self.volume
        # A field's nodes take its mesh away at Strength 0.
        shown = self.volume if is_field(self.volume) else self.volume.evaluated_get(depsgraph)
        points = read_property(mesh_of(shown).vertices, "co", 3).T.astype(float)
        return bool(points.size) and np.abs(self.solid().nearest(points, UNIT)[0]).max() <= _EVEN

    def has_size(self, matrices: Array) -> Array:
        """Which of its matrices hold any space. One that is out of shape is refused."""
        columns = matrices[:, :3, :3]
        products = columns.transpose(0, 2, 1) @ columns
        sizes = np.sqrt(products.diagonal(axis1=1, axis2=2))
        sized = sizes.min(axis=1) > 0
        expected = sizes[sized][:, [0, 0, 2] if self.IS_ROUND else [0, 1, 2]]
        squareness = products[sized] / (expected[:, None] * expected[..., None])
        if np.abs(squareness - np.eye(3)).max(initial=0) <= _EVEN:
            return sized
        if self.IS_ROUND:
            raise ShieldCastError(
                n_(
                    '"{}" has an uneven scale, so it is not round: '
                    "give X, Y the same scale, or clear it with Alt S"
                ),
                self.volume.name,
            )
        raise ShieldCastError(
            n_('"{}" is sheared by the scale of its parent: apply that scale, or unparent it'),
            self.volume.name,
        )

    # The volume as a target.

    def solve(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
        effort = Effort(self.tolerance, self.max_iterations)
        return self.solve_at(self._repeated(len(rays), depsgraph), rays, reader.turns, effort)

    def _repeated(self, count: int, depsgraph: Depsgraph) -> Volumes:
        lowest = lowest_on(self.volume.evaluated_get(depsgraph)) if self.volume else -np.inf
        return Volumes(
            np.broadcast_to(self.matrix(depsgraph), (count, 4, 4)),
            np.full(count, lowest),
            [self.solid(depsgraph)] * count,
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
        effort = Effort(self.tolerance, self.max_iterations, smoothing)
        return VolumeTrack(self, volume, reader, effort)

    def default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float:
        return size_on_volume(self.matrix(depsgraph))

    def parts(self) -> list[Object]:
        return [self.volume, *helpers_of(self.volume)] if self.volume else []

    def members(self) -> list[Object]:
        return [self.volume, *leaders_of(self.volume)] if self.volume else []

    def is_whole(self) -> bool:
        return self.volume is not None

    def require_live(self, name: str, is_beam: bool, depsgraph: Depsgraph) -> None:
        if is_beam and not self.enclosure():
            raise ShieldCastError(
                n_(
                    'The beam of "{}" ends on a cylinder, and cannot be live: '
                    "Bake it, or make the cylinder a force field and use Raycast"
                ),
                name,
            )
        self.matrix(depsgraph)

    def changed(self, *, caps: str | None = None, volume: Target | None = None) -> Target | None:
        place = volume if isinstance(volume, VolumeTarget) else self
        return type(place)(place.volume, caps or self.caps, self.tolerance, self.max_iterations)

    def encloses(self, point: Array, depsgraph: Depsgraph) -> bool:
        local = transform_points(np.linalg.inv(self.matrix(depsgraph)), point)
        return bool(self.solid(depsgraph).holds(local[:, None])[0])

    def guides(self, depsgraph: Depsgraph) -> Array:
        return transform_points(self.matrix(depsgraph), self.unit_guides(depsgraph))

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
        return role_of(obj) == cls.KIND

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
        start = transform_points(inverse, np.array(sight.origin))
        way = unit(inverse[:3, :3] @ sight.direction)
        solid = self.solid(depsgraph)
        end = start + way * (length(start) + 2 * np.abs(solid.bounds).max())
        crossing = solid.bisect(start[:, None], end[:, None], 1e-7)
        if not crossing.hit[0]:
            return None
        normal = crossing.normal[0]
        inside = transform_points(matrix, crossing.location[0] - 0.01 * normal)
        return Source(origin=triple(inside), direction=triple(unit(matrix[:3, :3] @ normal)))

    @classmethod
    def flare_fit(cls, obj: Object, depsgraph: Depsgraph) -> tuple[float, Array]:
        matrix = read_world_matrix(obj, depsgraph)
        if not np.linalg.det(matrix):
            return 1.0, UP
        return size_on_volume(matrix) / 3, unit(matrix[:3, 2])


@dataclass
class VolumeTrack(Track):
    """Only reads on each frame; the bisection then solves all frames at once."""

    target: VolumeTarget
    volume: Object
    reader: RayReader
    effort: Effort
    _frames: list[tuple[Array, Matrix, float, Solid]] = field(default_factory=list)

    def sample(self, depsgraph: Depsgraph) -> None:
        posed = self.volume.evaluated_get(depsgraph)
        rays = self.reader.read(depsgraph)
        solid = self.target.solid(depsgraph)
        self._frames.append((rays, posed.matrix_world.copy(), lowest_on(posed), solid))

    def poses(self) -> Iterable[Poses]:
        rays, matrices, lowest, solids = zip(*self._frames, strict=True)
        matrices = as_array(matrices)
        sized = self.target.has_size(matrices)
        held = last_true(sized)
        matrices = matrices[held] if sized.any() else np.broadcast_to(np.eye(4), matrices.shape)
        rays = np.stack(rays, axis=1)[:, held]  # (results, frames, 2, 3)
        frames = len(held)
        for part in batches(len(rays), _RESULTS_AT_ONCE):
            count = part.stop - part.start
            volumes = Volumes(
                np.tile(matrices, (count, 1, 1)), np.array(lowest * count), solids * count
            )
            turns = self.reader.turns[part].repeat(frames)
            effort = replace(self.effort, tracks=count)
            solved = self.target.solve_at(volumes, np.concatenate(rays[part]), turns, effort)
            for rows in batches(count * frames, frames):
                yield replace(solved.poses[rows], hit=sized)


def set_drawn(volume: Object, drawn: bool) -> None:
    """As a surface, or as wire that never renders."""
    volume.display_type = "TEXTURED" if drawn else "WIRE"
    volume.hide_render = not drawn
    volume.visible_shadow = False
    # The viewport's own Cycles and EEVEE previews do not heed hide_render.
    for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter"):
        setattr(volume, f"visible_{ray}", drawn)
