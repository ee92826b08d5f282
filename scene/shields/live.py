"""The Live motion: Blender keeps a result on its ray's hit by itself, with no Python per frame.

A result is an object, such as a shield, that stands where a ray from a source meets a target. The
target is either some meshes, or a volume: a convex solid around a character, which the ray leaves.
A beam is a result that is stretched back along its ray, and is told by a `reach` above zero.

This module chooses one of two mechanisms for each result, and sets it up or removes it:

- **Drivers** on the result compute the hit from a formula (drivers.py). They are used on volumes
  that have such a formula, the cylinder and the ellipsoids, unless the result is a beam. Unless the
  source is a vertex, they need no other object, and so survive duplicating without the add-on.
- **Geometry Nodes** cast the ray in every other case (ray_helper.py). They run on a helper, a
  hidden mesh that many results share. Each result is parented to a few of its vertices, its slot.

`Live.start` adds only what belongs to one result. The shared helpers are built afterwards, by
`repair_results`, which asks every result what it needs through `Live.request_slot`.
"""

from dataclasses import dataclass, replace
from typing import Self

from bpy.types import Constraint, Depsgraph, Object
from mathutils import Euler

from ...errors import ShieldCastError, n_
from ..common.animation import find_constraints_to, get_drivers
from ..common.arrays import Triple, as_triple, get_matrix_column
from ..common.choices import Aim, OnMiss
from ..common.compat import NODES_READ_CORNER_NORMALS
from ..common.helpers import get_helpers, hold_helpers, new_helper
from ..common.lookup import get_mesh, rpt_, warn_about
from ..common.values import Source
from ..raycast.meshes import can_be_followed
from ..rigs.sources import RayReader
from .drivers import SCRATCH_PREFIX, LiveDrivers
from .motion import DRIVEN_PATHS, Motion, ResultSettings, Status
from .ray_helper import RayHelper, RayRequest, count_upstream_slots
from .slots import Slot, SlotRequest, drive_offset_and_roll, find_scale_constraints


@dataclass(frozen=True)
class Live(Motion):
    """Makes a result follow its ray. The fields are stored with the result's settings."""

    KIND = "LIVE"

    on_miss: str = OnMiss.HIDE
    """While the ray misses the meshes, HIDE scales the result to nothing, and HOLD parks it."""
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)
    """Where HOLD parks it, in world space: the hit at the time when it was made live.

    Nodes keep nothing from one frame to the next, so they cannot hold the latest hit.
    """

    def require_possible(self, name: str, settings: ResultSettings, depsgraph: Depsgraph) -> None:
        """Raise `ShieldCastError` if the result called `name` cannot be made live."""
        source = settings.source
        # Making a reader checks the source, and raises if its ray cannot be read.
        RayReader([source], depsgraph)
        if source.object and _starts_at_vertex(source) and not can_be_followed(source.object):
            raise ShieldCastError(
                n_(
                    '"{}" has other vertices in renders than in the viewport, or on other frames, '
                    "so its vertex group cannot be live: give its modifiers the same levels in "
                    "both, or Bake"
                ),
                source.object.name,
            )
        is_beam = bool(settings.reach)
        settings.target.require_live(name, is_beam, depsgraph)

    def list_limitations(self, settings: ResultSettings) -> list[str]:
        """Return a warning for each thing that a bake would get right here, and nodes do not."""
        mesh_target = settings.target.as_mesh_target()
        if not mesh_target:
            return []
        meshes = mesh_target.list_meshes()
        message = rpt_(
            "A live ray does not see the particles or the instanced children of {}: "
            "Bake to hit them"
        )
        warnings = warn_about(message, filter(has_unreadable_instances, meshes))
        if mesh_target.smooth and not NODES_READ_CORNER_NORMALS:
            message = rpt_(
                "Before Blender 4.5, a live ray does not see the custom normals or the sharp "
                "edges of {}: Bake to face along them"
            )
            warnings += warn_about(message, filter(_has_edited_normals, meshes))
        # A beam that misses is not parked: it runs on to its full reach.
        if self.on_miss == OnMiss.HOLD and not settings.reach:
            warnings.append(
                rpt_(
                    "A live ray has no memory of its last hit, so during a miss it waits "
                    "where it is now: Bake to hold the last hit"
                )
            )
        return warnings

    def start(self, result: Object, settings: ResultSettings) -> Self:
        """Add drivers to a result that stands still at its hit, and return the motion to store."""
        # A result's Z axis is the surface normal, and its "offset" property lifts it along that.
        normal = get_matrix_column(result.matrix_world, 2).normalized()
        hit_point = result.matrix_world.translation - normal * result.get("offset", 0.0)

        result.rotation_mode = "XYZ"
        if settings.reach:
            # A static beam keeps its length in the delta scale. A live one is scaled by its slot.
            result.delta_scale.z = 1
            add_formula_drivers = None
        else:
            add_formula_drivers = settings.target.find_formula_drivers()

        if add_formula_drivers and settings.volume:
            source = settings.source
            if _starts_at_vertex(source):
                source = _add_vertex_empty(result, source)
            add_formula_drivers(LiveDrivers(result, source, settings.volume), settings.bend)
        else:
            # The slot will carry the result to the hit, which leaves only these two to drivers.
            drive_offset_and_roll(result, Euler())

        if self.on_miss == OnMiss.HIDE:
            return self
        return replace(self, held_point=as_triple(hit_point), held_normal=as_triple(normal))

    def request_slot(self, result: Object, settings: ResultSettings) -> SlotRequest | None:
        """Return what a started result needs from a shared helper, or None if it needs none."""
        source = settings.source

        # On meshes, nodes cast the ray.
        mesh_target = settings.target.as_mesh_target()
        if mesh_target:
            request = RayRequest(
                source,
                settings.reach,
                hides=self.on_miss == OnMiss.HIDE,
                held_point=self.held_point,
                held_normal=self.held_normal,
            )
            helper = RayHelper(count_upstream_slots(source), mesh_target=mesh_target)
            return SlotRequest(helper, Slot(result, request))

        # On a volume, nodes find where the ray leaves it, unless `start` added formula drivers.
        has_formula_drivers = bool(_find_scratch_properties(result))
        enclosure = None if has_formula_drivers else settings.target.get_enclosure()
        if enclosure:
            helper = RayHelper(count_upstream_slots(source), enclosure=enclosure)
            return SlotRequest(helper, Slot(result, RayRequest(source, settings.reach)))

        # Drivers move the result. Only the empty from `_add_vertex_empty` still needs a slot, which
        # keeps it on the vertex and pointing along the ray.
        if _starts_at_vertex(source) and get_helpers(result):
            vertex_empty = get_helpers(result)[0]
            # The drivers themselves aim a Radial ray, and turn a ray to its angle within a fan.
            aim = Aim.AUTO if source.aim == Aim.RADIAL else source.aim
            request = RayRequest(replace(source, turn=0, aim=aim))
            return SlotRequest(RayHelper(count_upstream_slots(source)), Slot(vertex_empty, request))
        return None

    def stop(self, result: Object, settings: ResultSettings) -> None:
        """Remove the result's drivers, constraints, slot parent and scratch properties."""
        super().stop(result, settings)
        for name in _find_scratch_properties(result):
            del result[name]

    def find_constraints(self, result: Object, settings: ResultSettings) -> list[Constraint]:
        """Return the constraints that either mechanism added, and none of the artist's."""
        # Formula drivers come with two constraints to the volume. None stands for a deleted volume.
        types = {"COPY_TRANSFORMS", "COPY_SCALE"}
        to_volume = find_constraints_to(result, types, [settings.volume, None])
        return to_volume + find_scale_constraints(result)

    def find_data_paths(self, result: Object, settings: ResultSettings) -> set[str]:
        """Return the data paths of the result whose drivers belong to this motion."""
        paths = set(DRIVEN_PATHS)
        for curve in get_drivers(result):
            if curve.data_path.startswith(f'["{SCRATCH_PREFIX}'):
                paths.add(curve.data_path)
        if settings.bend:
            # A curved shield's depth is driven too, so that it keeps the curve of its volume.
            paths.add("delta_scale")
        return paths

    def get_status(self) -> Status:
        """Return the label and the icon that the panel shows for a live result."""
        return Status(n_("Live"), "DRIVER")


def has_unreadable_instances(obj: Object) -> bool:
    """Return whether `obj` has instances that Geometry Nodes cannot read, such as particles."""
    return bool(obj.particle_systems) or obj.instance_type in {"VERTS", "FACES"}


def _has_edited_normals(obj: Object) -> bool:
    """Return whether `obj` is a mesh with custom normals or sharp edges."""
    if obj.type != "MESH":
        return False
    mesh = get_mesh(obj)
    return mesh.has_custom_normals or "sharp_edge" in mesh.attributes


def _starts_at_vertex(source: Source) -> bool:
    """Return whether the ray starts at a mesh's vertex, not at an object, a bone or a point."""
    return source.vertex >= 0


def _find_scratch_properties(result: Object) -> list[str]:
    """Return the names of the custom properties that hold formula drivers' intermediate values."""
    return [name for name, _ in result.items() if name.startswith(SCRATCH_PREFIX)]


def _add_vertex_empty(result: Object, source: Source) -> Source:
    """Add a hidden empty to stand in for the source's vertex, and return a source on that empty.

    Drivers cannot read a vertex, but they can read an empty that moves with it.
    """
    empty = new_helper(f"Vertex {result.name}", None)
    hold_helpers(result, [empty])
    aim = Aim.RADIAL if source.aim == Aim.RADIAL else Aim.Z
    return Source(empty, aim=aim, turn=source.turn)
