"""Reading posed objects as the sweep takes them, and hashing their poses on the way."""

from collections.abc import Container

from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweep.obstacles import Parts
from ...common.metadata import is_volume
from .hashing import PoseHasher
from .meshes import ObjectReader


class TargetReader:
    """Reads meshes and volumes alike."""

    def __init__(self, deforming: Container[Object], may_be_edited: bool) -> None:
        self.objects = ObjectReader(deforming, may_be_edited)
        self.hasher: PoseHasher | None = None
        """While it has one, all that is read on a whole frame is hashed."""
        self.hashes: dict[tuple[Object, float | None], Array] = {}
        """By object and frame. What does not move has None for its frame."""

    def read(
        self,
        objects: list[Object],
        depsgraph: Depsgraph,
        time: float | None,
        triangles: bool = True,
    ) -> list[Parts]:
        """Return each object as it is posed. Without `triangles`, it can only be measured."""
        with_meshes = [obj for obj in objects if not is_volume(obj)]
        meshes_by_object = self.objects.read_meshes(with_meshes, depsgraph, triangles=triangles)
        is_whole_frame = time is None or not time % 1
        all_parts = []
        for obj in objects:
            meshes = meshes_by_object.get(obj)
            all_parts.append(
                meshes.as_parts() if meshes else self.objects.read_volume(obj, depsgraph)
            )
            if self.hasher and is_whole_frame:
                self.hashes[obj, time] = self.hasher.hash_object(obj, meshes, depsgraph)
        return all_parts
