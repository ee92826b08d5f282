"""The target that is an ellipsoid: a sphere with three radii."""

from ...solvers.volumes.distances import to_ellipsoid
from ...solvers.volumes.ellipsoid import ellipsoid_around
from ..model.choices import Dimension
from ..model.stamps import Role
from .forms import Cloud, Form
from .sphere import SphereTarget
from .volume import Extent


class EllipsoidTarget(SphereTarget):
    KIND = "ELLIPSOID"
    ROLE = Role.ELLIPSOID
    NAME = "Ellipsoid"
    ICON = "META_ELLIPSOID"
    HUGS = True
    EXTENTS = {
        Dimension.RADIUS: Extent((0,), 1, "The radius across, before the object's own scale"),
        Dimension.RADIUS_Y: Extent((1,), 1, "The radius along, before the object's own scale"),
        Dimension.RADIUS_Z: Extent((2,), 1, "The radius upward, before the object's own scale"),
    }

    @classmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form:
        centre, axes, radii = ellipsoid_around(cloud.points, cloud.axes)
        radii, points = radii + max(margin, 0.01 * radii.max()), ((cloud.points - centre) @ axes).T
        # Longer radii alone leave less than the margin at the shoulders of a long shape.
        for _ in range(8):
            radii = radii + max(margin + to_ellipsoid(points, radii)[0].max(), 0)
        return Form(centre, radii, axes)

    def closed_form(self) -> None:
        """Any of its radii may be dragged later, and drivers know only one."""
