"""What all kinds of volume share, as objects in the scene and as targets of rays.

A volume is a unit mesh whose world matrix says everything about it. Its size is in custom
properties, such as `radius`, which drive its delta scale.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array, require_choice
from ....solvers.look.fields import Patch
from ....solvers.vectors import length, transform_points, unit
from ....solvers.volumes.bisection import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, check_limits
from ....solvers.volumes.fitting import build_outline_rings, find_first_crossing, measure_distortion
from ....solvers.volumes.shield import (
    ShieldPoses,
    SolverSettings,
    Volumes,
    compute_size_on_volume,
    stand_on_solid,
)
from ....solvers.volumes.solids import UNIT, Solid
from ...common.animation import drive, make_custom_property_inputs, remove_drivers
from ...common.arrays import as_triple, read_property, read_world_matrix
from ...common.choices import Caps, Dimension, Surface
from ...common.data import add_float_property
from ...common.helpers import get_helpers
from ...common.lookup import get_mesh, require_posable
from ...common.metadata import (
    METADATA_KEY,
    Role,
    get_role,
    is_field,
    require_known_format,
    write_metadata,
)
from ...common.values import Poses, Source, convert_fields
from ...rigs.sources import RayReader
from ..look.materials import ensure_shield_material
from ..look.meshes import build_ring_mesh, swap_mesh
from ..objects import put_in_scene
from ..target import Pick, Solution, Target, Track
from .swell import Swell, set_swell
from .track import VolumeTrack
from .traits import (
    CELL_SIZE,
    CELL_SIZE_RANGE,
    find_followed_objects,
    is_fitted_to_hands,
    read_lowest_shield_height,
    set_drawn,
)

_SHAPE_TOLERANCE = 1e-4
"""How far a volume's mesh or matrix may be from its proper shape, as a share of its size."""


class Extent(NamedTuple):
    """Describes a custom property that sizes a volume."""

    axes: tuple[int, ...]
    """The axes that it scales."""
    per_unit: int
    """Its value at a scale of 1, which is 1 for a radius and 2 for a height."""
    description: str


class BodyPoints(NamedTuple):
    """Holds what a volume has to enclose."""

    points: Array
    """(N, 3) in the world. Only the outermost matter."""
    centre: Array
    """(3,) the middle of the body in its present pose."""
    axes: Array = np.eye(3)
    """(3, 3) the axes of the volume's owner, as columns."""
    followed: Sequence[Object] = ()
    """The meshes that a hull is to follow on every frame."""


class Skin(NamedTuple):
    """Holds a hull's surface. Lengths are in the hull's own space."""

    patch: Patch
    offset: float
    """Its distance from the convex core of its meshes."""
    followed: Sequence[Object]
    """The meshes that it follows on every frame, if any."""


class Form(NamedTuple):
    """Holds the place and the size that a fit gives a volume, in the world."""

    centre: Array
    half_sizes: Array
    """(3,) the scale of the unit solid along each of `axes`."""
    axes: Array = np.eye(3)
    """(3, 3) unit columns."""
    skin: Skin | None = None
    """Only a hull has one."""

    @property
    def matrix(self) -> Array:
        """Return the (4, 4) world matrix of a volume with this form."""
        matrix = np.eye(4)
        matrix[:3, :3] = self.axes * self.half_sizes
        matrix[:3, 3] = self.centre
        return matrix


@dataclass(frozen=True)
class VolumeTarget(Target):
    """Stands shields on the object `volume`. Each subclass is one kind of volume."""

    SURFACE = Surface.VOLUME
    HOW_TO_FOLLOW = ("shield_cast.make_live",)
    NAME: ClassVar[str]
    ICON: ClassVar[Literal["MESH_CYLINDER", "MESH_UVSPHERE", "META_ELLIPSOID", "MESH_ICOSPHERE"]]
    HUGS_BODY: ClassVar[bool] = False
    """It rotates with its owner, and its margin is a length and not a share of its radius."""
    MUST_BE_ROUND: ClassVar[bool] = False
    """Its X and Y must have one scale."""
    RING: ClassVar[tuple[float, ...]] = ()
    """The radius and the height of a circle on it that is clear of the body."""
    EXTENTS: ClassVar[dict[Dimension, Extent]]

    volume: Object | None = None
    caps: str = Caps.FLAT
    tolerance: float = DEFAULT_TOLERANCE
    max_iterations: int = DEFAULT_MAX_ITERATIONS
    planned: Array | None = field(default=None, compare=False, metadata={"transient": True})
    """For a preview: the (4, 4) matrix of a volume that is yet to be made."""

    def __post_init__(self) -> None:
        require_choice("caps", self.caps, list(Caps))
        check_limits(self.tolerance, self.max_iterations)
        convert_fields(self, tolerance=float, max_iterations=int)

    # What differs between the kinds.

    @abstractmethod
    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Return its shape in its own space: in that pose, or with none as it was fitted."""

    @abstractmethod
    def build_mesh(self, drawn: bool) -> bpy.types.Mesh:
        """Return a unit mesh: for a force field if `drawn`, and else for wire."""

    @classmethod
    @abstractmethod
    def fit_form(cls, body: BodyPoints, margin: float) -> Form:
        """Return the form of a volume of this kind that holds the body, with `margin` to spare."""

    def apply_form(self, form: Form) -> None:
        """Write a form's size to the volume's custom properties. This does not move it."""
        assert self.volume
        for name, extent in self.EXTENTS.items():
            value = form.half_sizes[extent.axes[0]] * extent.per_unit
            add_float_property(
                self.volume, name.value, value, extent.description, "DISTANCE", least=0.0
            )

    def build_outline(self, depsgraph: Depsgraph) -> Array:
        """Return the (N, 2, 3) lines of its outline, in its own space."""
        return build_outline_rings(self.solid(depsgraph))

    def solve_stands(
        self, volumes: Volumes, rays: Array, turns: Array, effort: SolverSettings
    ) -> ShieldPoses:
        """Call this kind's solver, with the arguments of `solve_at`."""
        return stand_on_solid(volumes, rays, turns, effort)

    def needs_new_cells(self) -> bool:
        """Return whether a force field's pattern was laid out for another size or shape."""
        assert self.volume
        return get_mesh(self.volume).get(CELL_SIZE, 1) != self.cell_size

    def has_intact_mesh(self, depsgraph: Depsgraph) -> bool:
        """Return whether all the vertices of the volume's mesh still lie on the unit solid."""
        assert self.volume
        # A force field's nodes take its mesh away at Strength 0.
        obj = self.volume if is_field(self.volume) else self.volume.evaluated_get(depsgraph)
        points = read_property(get_mesh(obj).vertices, "co", 3).T.astype(float)
        if not points.size:
            return False
        distances, _ = self.solid().measure_nearest(points, UNIT)
        return np.abs(distances).max() <= _SHAPE_TOLERANCE

    # The volume as an object.

    @classmethod
    def new_volume(cls, form: Form) -> Object:
        """Add a wire volume of the form's size to the scene, at the origin."""
        volume = bpy.data.objects.new(cls.NAME, bpy.data.meshes.new(cls.NAME))
        write_metadata(volume, Role(cls.KIND))
        set_drawn(volume, False)
        target = cls(volume)
        target.apply_form(form)
        target.assign_mesh(drawn=False)
        cls.drive_size(volume)
        put_in_scene(volume)
        return volume

    @classmethod
    def drive_size(cls, volume: Object, swell: Swell | None = None) -> None:
        """Drive the delta scale from the extents, which leaves the scale free for S and keys."""
        remove_drivers(volume, {"delta_scale"})
        for name, extent in cls.EXTENTS.items():
            if name == Dimension.RADIUS:
                size, inputs = set_swell(volume, swell)
            else:
                size, inputs = name.value, make_custom_property_inputs(volume, name.value)
            for axis in extent.axes:
                drive(volume, "delta_scale", axis, f"{size}/{extent.per_unit}", inputs)

    @classmethod
    def list_size_paths(cls) -> set[str]:
        """Return the data paths whose keys would change a volume's size."""
        return {"scale"} | {f'["{name}"]' for name in cls.EXTENTS}

    def assign_mesh(self, drawn: bool) -> None:
        """Replace the volume's mesh: with a force field's if `drawn`, and else with wire."""
        assert self.volume
        # One that only carries shields must not hide the character behind a cage.
        if self.RING and is_fitted_to_hands(self.volume) and not drawn:
            mesh = build_ring_mesh(self.NAME, *self.RING)
        else:
            mesh = self.build_mesh(drawn)
        mesh[CELL_SIZE] = self.cell_size
        swap_mesh(self.volume, mesh)
        if drawn and not mesh.materials:
            mesh.materials.append(ensure_shield_material())

    @property
    def cell_size(self) -> float:
        """Return the size of a force field's cells, as a share of the usual size."""
        assert self.volume
        return float(np.clip(self.volume.get(CELL_SIZE, 1), *CELL_SIZE_RANGE))

    def matrix(self, depsgraph: Depsgraph | None = None) -> Array:
        """Return its (4, 4) world matrix as it stands now. One that cannot be used is refused."""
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

    def measure_half_sizes(self) -> Array:
        """Return its (3,) half sizes in the world, along its own axes."""
        return length(self.matrix()[:3, :3])

    def checked(self, depsgraph: Depsgraph) -> Object:
        """Return the volume, but refuse one that has no pose or whose mesh was changed."""
        volume = self.volume
        assert volume
        require_posable(volume, depsgraph)
        require_known_format(volume, volume[METADATA_KEY]["format"])
        if volume.mode == "EDIT" or not self.has_intact_mesh(depsgraph):
            raise ShieldCastError(
                n_(
                    'The mesh of "{}" is being edited or was changed, as Apply Scale does: '
                    "leave Edit Mode, undo, or press Fit Again"
                ),
                volume.name,
            )
        return volume

    def has_size(self, matrices: Array) -> Array:
        """Return which of its (N, 4, 4) matrices hold any space. A distorted one is refused."""
        has_size, distortion = measure_distortion(matrices, self.MUST_BE_ROUND)
        if distortion <= _SHAPE_TOLERANCE:
            return has_size
        if self.MUST_BE_ROUND:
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
        """Return where the (N, 2, 3) rays that `reader` gave leave the volume now."""
        effort = SolverSettings(self.tolerance, self.max_iterations)
        return self.solve_at(self._read_volumes(len(rays), depsgraph), rays, reader.turns, effort)

    def solve_at(
        self, volumes: Volumes, rays: Array, turns: Array, effort: SolverSettings
    ) -> Solution:
        """Return where each of (N, 2, 3) rays, fanned by (N,) radians, leaves its own volume."""
        matrices = volumes.matrices
        stands = self.solve_stands(volumes, rays, turns, effort)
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

    def _read_volumes(self, count: int, depsgraph: Depsgraph) -> Volumes:
        """Return the volume as it stands now, repeated for each of `count` rays."""
        lowest_height = -np.inf
        if self.volume:
            lowest_height = read_lowest_shield_height(self.volume.evaluated_get(depsgraph))
        return Volumes(
            np.broadcast_to(self.matrix(depsgraph), (count, 4, 4)),
            np.full(count, lowest_height),
            [self.solid(depsgraph)] * count,
        )

    def track(self, reader: RayReader, smoothing: float) -> Track:
        """Return a track that follows the reader's rays on this volume over many frames."""
        volume = self.checked(bpy.context.evaluated_depsgraph_get())
        effort = SolverSettings(self.tolerance, self.max_iterations, smoothing)
        return VolumeTrack(self, volume, reader, effort)

    def find_default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float:
        """Return a width for a shield that suits the volume's size."""
        return compute_size_on_volume(self.matrix(depsgraph))

    def parts(self) -> list[Object]:
        """Return the volume and its helpers, which nodes read."""
        return [self.volume, *get_helpers(self.volume)] if self.volume else []

    def list_members(self) -> list[Object]:
        """Return the volume and the objects that it follows."""
        return [self.volume, *find_followed_objects(self.volume)] if self.volume else []

    def is_whole(self) -> bool:
        """Return whether the volume still exists."""
        return self.volume is not None

    def require_live(self, name: str, is_beam: bool, depsgraph: Depsgraph) -> None:
        """Refuse a live beam where nodes cannot end it, and a volume that cannot be used."""
        if is_beam and not self.get_enclosure():
            raise ShieldCastError(
                n_(
                    'The beam of "{}" ends on a cylinder, and cannot be live: '
                    "Bake it, or make the cylinder a force field and use Raycast"
                ),
                name,
            )
        self.matrix(depsgraph)

    def changed(self, *, volume: Target | None = None, **fields: Any) -> Target | None:
        """Return a target like this one, on another volume or with other caps or limits."""
        other = volume if isinstance(volume, VolumeTarget) else self
        kept = {name: getattr(self, name) for name in ("caps", "tolerance", "max_iterations")}
        given = {name: value for name, value in fields.items() if value is not None}
        return type(other)(other.volume, **(kept | given))

    def encloses(self, point: Array, depsgraph: Depsgraph) -> bool:
        """Return whether a (3,) point in the world is inside the volume."""
        local_point = transform_points(np.linalg.inv(self.matrix(depsgraph)), point)
        return bool(self.solid(depsgraph).holds(local_point[:, None])[0])

    def build_guide_lines(self, depsgraph: Depsgraph) -> Array:
        """Return the (N, 2, 3) lines of its outline, in the world."""
        return transform_points(self.matrix(depsgraph), self.build_outline(depsgraph))

    def steps(self, source: Source, depsgraph: Depsgraph) -> Array:
        """Return the (N, 3) guesses that the bisection makes for one ray, in the world."""
        reader = RayReader([source], depsgraph)
        rays = reader.read(depsgraph)
        # The solver's answer after n halvings is the midpoint that it tries next.
        halvings = np.arange(self.solve(reader, rays, depsgraph).poses.iterations[0] + 1)
        rays = rays.repeat(len(halvings), axis=0)
        effort = SolverSettings(self.tolerance, halvings)
        volumes = self._read_volumes(len(rays), depsgraph)
        return self.solve_at(volumes, rays, reader.turns, effort).poses.location

    @classmethod
    def claims(cls, obj: Object) -> bool:
        """Return whether an object is a volume of this kind."""
        return get_role(obj) == cls.KIND

    @classmethod
    def picks(
        cls, sight: Source, objects: list[Object], smooth: bool, depsgraph: Depsgraph
    ) -> Iterator[Pick]:
        """Yield a pick for each of the volumes `objects` that the line of sight meets."""
        for volume in objects:
            target = cls(volume)
            try:
                source = target._find_source_under(sight, depsgraph)
            except ShieldCastError:
                continue  # The Volume panel says what is wrong with it.
            if source:
                solution = target.solve_now([source], depsgraph)
                size = target.find_default_size(source, solution, depsgraph)
                yield Pick(target, source, volume, solution.poses, size)

    def _find_source_under(self, sight: Source, depsgraph: Depsgraph) -> Source | None:
        """Return a ray from just inside the surface, out through the spot that `sight` meets."""
        matrix = self.matrix(depsgraph)
        inverse = np.linalg.inv(matrix)
        start = transform_points(inverse, np.array(sight.origin))
        direction = inverse[:3, :3] @ sight.direction
        crossing = find_first_crossing(self.solid(depsgraph), start, direction)
        if crossing is None:
            return None
        location, normal = crossing
        inside = transform_points(matrix, location - 0.01 * normal)
        return Source(origin=as_triple(inside), direction=as_triple(unit(matrix[:3, :3] @ normal)))
