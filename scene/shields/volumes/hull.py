"""The hull volume: a smooth convex skin around any meshes.

The "core" is the convex hull of the meshes, and the "skin" lies at an offset from it. A helper
object holds the skin, as the volume's own mesh dents, dissolves and breaks.
"""

import math

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.vectors import length
from ....solvers.volumes.cells import compute_area_normals, weld_triangles
from ....solvers.volumes.ellipsoid import find_enclosing_ellipsoid
from ....solvers.volumes.skin import SkinSolid
from ....solvers.volumes.solids import UNIT_SPHERE, Solid
from ...common.choices import Dimension
from ...common.helpers import find_modifiers, get_helpers, hold_helpers, new_helper
from ...common.lookup import get_mesh
from ...common.modifiers import remove_modifier
from ...common.nodes import VECTOR, GeometryTree, Value
from ...raycast.meshes import read_positions
from ..look.meshes import build_field_mesh, swap_mesh
from ..look.shaping import SKIN
from ..target import Enclosure, Inside
from .base import BodyPoints, Extent, Form, Skin, VolumeTarget
from .hull_nodes import add_deforming_skin
from .hull_skin import build_core, build_skin, read_skin_solid
from .traits import CELL_SIZE

_FIRST_SKIN = "first_skin"
"""A custom property of the skin's mesh: the points of the skin as it was fitted, in a flat list."""


class HullTarget(VolumeTarget):
    """Stands shields on a smooth convex skin."""

    KIND = "HULL"
    NAME = "Hull"
    ICON = "MESH_ICOSPHERE"
    DOMED = True
    HUGS_BODY = True
    EXTENTS = {
        Dimension.RADIUS: Extent((0, 1, 2), 1, n_("The radius of a sphere with as much surface")),
    }

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Return the skin's solid. Before it is made, as in a preview, it counts as a sphere."""
        if not self.volume:
            return UNIT_SPHERE
        helper = self._get_helper()
        if depsgraph and helper.modifiers:
            helper = helper.evaluated_get(depsgraph)
        return read_skin_solid(get_mesh(helper))

    def build_mesh(self, drawn: bool) -> bpy.types.Mesh:
        """Return the skin's mesh. Its cells are its faces, so another size takes another skin."""
        helper = self._get_helper()
        old_mesh = get_mesh(helper)
        if old_mesh.get(CELL_SIZE, 1) == self.cell_size:
            return old_mesh
        # It is always built around the first skin, or it would grow each time.
        first_skin = old_mesh.get(_FIRST_SKIN)
        if not first_skin:
            first_skin = build_core(read_positions(old_mesh)).points.ravel().tolist()
        core = build_core(np.reshape(first_skin, (-1, 3)))
        patch, _ = build_skin(core, 0, self.cell_size, may_subdivide=not helper.modifiers)
        mesh = build_field_mesh(self.NAME, patch, fixed=True)
        mesh[_FIRST_SKIN] = first_skin
        swap_mesh(helper, mesh)
        return mesh

    def has_intact_mesh(self, depsgraph: Depsgraph) -> bool:
        """Return whether the volume's mesh is still the triangles that its helper holds."""
        assert self.volume
        mesh = get_mesh(self.volume)
        helpers = get_helpers(self.volume)
        if not helpers or not mesh.polygons or len(mesh.loops) != 3 * len(mesh.polygons):
            return False
        return np.array_equal(read_positions(mesh), read_positions(get_mesh(helpers[0])))

    @classmethod
    def fit_form(cls, body: BodyPoints, margin: float) -> Form:
        """Return a skin that leaves the length `margin` around the body."""
        _, axes, _ = find_enclosing_ellipsoid(body.points, body.axes)
        middle = body.points.mean(axis=0)
        core = build_core((body.points - middle) @ axes)
        patch, offset = build_skin(core, margin, 1, may_subdivide=not body.followed)
        # In its own space, the skin has as much surface as the unit sphere.
        radius = math.sqrt(length(compute_area_normals(patch.points)).sum() / (4 * math.pi))
        vertices, _ = weld_triangles(patch.points)
        centre = vertices.mean(axis=0)
        patch = patch._replace(points=(patch.points - centre) / radius)
        skin = Skin(patch, offset / radius, body.followed)
        return Form(middle + axes @ centre, np.full(3, radius), axes, skin)

    def apply_form(self, form: Form) -> None:
        """Give the volume the form's radius, and its skin on a new helper."""
        volume = self.volume
        skin = form.skin
        assert volume and skin
        super().apply_form(form)
        for modifier in find_modifiers(volume, SKIN):
            remove_modifier(volume, modifier)
        mesh = build_field_mesh(self.NAME, skin.patch, fixed=True)
        helper = new_helper(f"Skin {volume.name}", mesh)
        swap_mesh(volume, mesh)
        hold_helpers(volume, [helper])
        if skin.followed:
            add_deforming_skin(volume, helper, skin, float(form.half_sizes[0]))

    def get_enclosure(self) -> Enclosure:
        """Return itself, as nodes can find where a ray leaves it."""
        return self

    def build_inside_nodes(self, tree: GeometryTree) -> Inside:
        """Add the nodes that describe its inside, by casting at the helper's skin."""
        skin = tree.object_info(self._get_helper())["Geometry"]
        normal = tree.step("FieldOnDomain", [tree.step("InputNormal")], data_type=VECTOR)

        def add_exit_nodes(start: Value, direction: Value) -> tuple[Value, Value]:
            inputs = {
                "Target Geometry": skin,
                "Attribute": normal,
                "Source Position": start,
                "Ray Direction": direction,
            }
            hit = tree.node("GeometryNodeRaycast", inputs, data_type=VECTOR)
            return hit["Hit Distance"], hit["Attribute"]

        return Inside(tree.measure_positions(skin)["Mean"], add_exit_nodes, SkinSolid.INSIDE)

    def _get_helper(self) -> Object:
        assert self.volume
        helpers = get_helpers(self.volume)
        if not helpers:
            raise ShieldCastError(n_('"{}" has lost its skin: press Fit Again'), self.volume.name)
        return helpers[0]


def is_deforming_hull(obj: Object) -> bool:
    """Return whether an object is a hull that follows its meshes on every frame."""
    return bool(find_modifiers(obj, SKIN))
