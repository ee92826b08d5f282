"""The target that is a hull: a smooth convex skin around any meshes.

A helper holds the skin, as the volume's own mesh dents, dissolves and breaks.
"""

import math
from functools import lru_cache

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.outlines import circle, loop
from ...solvers.vectors import cross, length, unit
from ...solvers.volumes.ellipsoid import ellipsoid_around
from ...solvers.volumes.solids import BALL, Solid
from ..blender.geometry_nodes import GeometryTree, remove_modifier
from ..blender.lookup import mesh_of
from ..blender.nodes import Value
from ..model.choices import Dimension
from ..model.stamps import Role
from ..reading.meshes import read_corner_vertices, read_positions
from ..results.field_meshes import field_mesh
from ..results.helpers import helpers_of, hold_helpers, new_helper
from ..results.shapes import swap_mesh
from ..results.shaping import SKIN
from ..results.shared import modifiers_for
from .base import Enclosure, Inside
from .cores import core_of
from .forms import Cloud, Form, Skin
from .hull_nodes import follow_meshes
from .skins import SkinSolid, skin_around
from .volume import Extent, VolumeTarget


class HullTarget(VolumeTarget):
    KIND = "HULL"
    ROLE = Role.HULL
    NAME = "Hull"
    ICON = "MESH_ICOSPHERE"
    DOMED = HUGS = True
    EXTENTS = {
        Dimension.RADIUS: Extent((0, 1, 2), 1, "The radius of a sphere with as much surface"),
    }

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Before it is made, as in a preview, it counts as a sphere."""
        return self._skin(depsgraph) if self.volume else BALL

    def mesh(self, drawn: bool) -> bpy.types.Mesh:
        return mesh_of(self._helper)

    def has_its_mesh(self, depsgraph: Depsgraph) -> bool:
        assert self.volume
        own, helpers = mesh_of(self.volume), helpers_of(self.volume)
        if not helpers or not own.polygons or len(own.loops) != 3 * len(own.polygons):
            return False
        return np.array_equal(read_positions(own), read_positions(mesh_of(helpers[0])))

    def unit_guides(self, depsgraph: Depsgraph) -> Array:
        solid, rings = self.solid(depsgraph), []
        for axis in range(3):
            ways = unit((np.roll(circle(64), axis, axis=1) * np.ptp(solid.bounds, axis=0)).T)
            rings.append(loop(solid.centre + (ways * solid.reach(ways)).T))
        return np.concatenate(rings)

    @classmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form:
        _, axes, _ = ellipsoid_around(cloud.points, cloud.axes)
        middle = cloud.points.mean(axis=0)
        core = core_of((cloud.points - middle) @ axes)
        patch, offset = skin_around(core, margin, may_be_fine=not cloud.followed)
        a, b, c = patch.points.transpose(1, 2, 0)
        radius = math.sqrt(length(cross(b - a, c - a)).sum() / (8 * math.pi))
        centre = np.unique(patch.points.reshape(-1, 3), axis=0).mean(axis=0)
        patch = patch._replace(points=(patch.points - centre) / radius)
        skin = Skin([patch], offset / radius, cloud.followed)
        return Form(middle + axes @ centre, np.full(3, radius), axes, skin)

    def take_form(self, form: Form) -> None:
        volume, skin = self.volume, form.skin
        assert volume and skin
        super().take_form(form)
        for modifier in modifiers_for(volume, SKIN):
            remove_modifier(volume, modifier)
        mesh = field_mesh(self.NAME, skin.patches, fixed=True)
        helper = new_helper(f"Skin {volume.name}", mesh)
        swap_mesh(volume, mesh)
        hold_helpers(volume, [helper])
        if skin.followed:
            follow_meshes(volume, helper, skin, float(form.half_sizes[0]))

    def enclosure(self) -> Enclosure:
        return self

    def parts(self) -> list[Object]:
        return [self.volume, self._helper] if self.volume else []

    def inside_nodes(self, tree: GeometryTree) -> Inside:
        skin = tree.object_info(self._helper)["Geometry"]
        normal = tree.step(
            "FieldOnDomain", [tree.step("InputNormal")], data_type="FLOAT_VECTOR", domain="POINT"
        )
        inputs = {"Geometry": skin, "Attribute": tree.position}
        centre = tree.node("GeometryNodeAttributeStatistic", inputs, data_type="FLOAT_VECTOR")[
            "Mean"
        ]

        def leaving(start: Value, way: Value) -> tuple[Value, Value]:
            inputs = {
                "Target Geometry": skin,
                "Attribute": normal,
                "Source Position": start,
                "Ray Direction": way,
            }
            found = tree.node("GeometryNodeRaycast", inputs, data_type="FLOAT_VECTOR")
            return found["Hit Distance"], found["Attribute"]

        return Inside(centre, leaving, SkinSolid.INSIDE)

    @property
    def _helper(self) -> Object:
        assert self.volume
        if not (helpers := helpers_of(self.volume)):
            raise ShieldCastError(n_('"{}" has lost its skin: press Fit Again'), self.volume.name)
        return helpers[0]

    def _skin(self, depsgraph: Depsgraph | None) -> SkinSolid:
        helper = self._helper
        mesh = mesh_of(
            helper.evaluated_get(depsgraph) if depsgraph and helper.modifiers else helper
        )
        return _solid_of(read_positions(mesh).tobytes(), read_corner_vertices(mesh).tobytes())


@lru_cache(maxsize=8)
def _solid_of(positions: bytes, corners: bytes) -> SkinSolid:
    """The same mesh gives the same solid, which then builds its tree only once."""
    points, vertices = np.frombuffer(positions, np.float32), np.frombuffer(corners, np.int32)
    return SkinSolid(points.reshape(-1, 3), vertices.reshape(-1, 3))


def is_following(obj: Object) -> bool:
    return bool(modifiers_for(obj, SKIN))
