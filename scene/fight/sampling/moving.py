"""Objects that move: posing each at the times that are asked for, and holding the latest poses."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack

import bpy
from bpy.types import Depsgraph, Object

from ....solvers.sweep.obstacles import MeshObstacle, Parts
from ...common.depsgraph import get_depsgraph
from ...common.metadata import get_role
from ...common.simulations import find_unbaked_simulations
from ...common.visibility import has_surface
from .cages import add_cage, measure_margin
from .posing import RIGS, Poser, Posers, ScratchPoser
from .reader import TargetReader

SKINS = "skins"
"""The purpose of the poser for the characters' meshes that deform."""
SET = "set"
"""The purpose of the poser for all that is no part of a fighter."""

_BYTES_HELD = 128e6
_BYTES_FOR_A_VERTEX = 14
_BYTES_FOR_AN_INSTANCE = 200
_BYTES_FOR_AN_OBJECT = 2000
_POSES_IN_A_FRAME = 1.5
"""On average, as some frames get substeps."""


class MovingObjects:
    """Gives any object at any time. A pose is dear, so each serves all objects that it can."""

    def __init__(
        self,
        reader: TargetReader,
        deforming: set[Object],
        fighters: set[Object],
        on_pose: Callable[[Poser, float, Depsgraph], None],
        undo: ExitStack,
    ) -> None:
        """`fighters` are the characters' meshes. `on_pose` is called before objects are read."""
        self.posers = Posers(undo)
        self._reader = reader
        self._deforming = deforming
        self._fighters = fighters
        self._on_pose = on_pose
        self._undo = undo
        self._poser_by_object: dict[Object, Poser] = {}
        self._read_together: defaultdict[tuple[Poser, bool], set[Object]] = defaultdict(set)
        """By poser, and for whole frames or for substeps: the objects to read at each pose."""
        self._held: OrderedDict[tuple[Object, float], tuple[Parts, int]] = OrderedDict()
        """The latest poses that were used, each with its size in bytes."""
        self._bytes_held = 0
        self._outlines: dict[Object, Object] = {}
        """For each object that was outlined: its cage, or else itself."""
        self._margins: dict[Object, float] = {}

    def choose_purpose(self, obj: Object) -> str:
        """Return the purpose of the object's poser."""
        if get_role(obj) or not has_surface(obj):
            return RIGS
        if obj not in self._fighters:
            return SET
        # A prop that a character carries is as cheap to pose as a shield.
        return SKINS if obj in self._deforming else RIGS

    def use_real_scene(self) -> None:
        """Pose everything in the real scene from now on."""
        if not self.posers.must_use_real:
            self.posers.must_use_real = True
            self._poser_by_object.clear()

    def prepare_outlines(self, objects: list[Object]) -> list[Poser]:
        """Return the poser of each object's outline, which from now on reads it on whole frames."""
        outlines = list(map(self._find_outline, objects))
        posers = self._share_skins_poser(objects, self._find_posers(outlines))
        for outline, poser in zip(outlines, posers, strict=True):
            self._read_together[poser, True].add(outline)
        return posers

    def sample(self, obj: Object, time: float, poser: Poser | None = None) -> Parts:
        """Return the object as it is at `time`. It has a poser of its own, if none is given."""
        key = obj, time
        if key not in self._held:
            poser = poser or self._find_posers([obj])[0]
            # What has a cage is dear to read, and is read only when it is asked for.
            if self._outlines.get(obj, obj) == obj:
                self._read_together[poser, not time % 1].add(obj)
            self.pose(poser, time, obj)
        self._held.move_to_end(key)
        return self._held[key][0]

    def sample_outline(self, obj: Object, time: float, poser: Poser | None = None) -> Parts:
        """Return the object's cage at `time` if it has one, and else the object."""
        outline = self._find_outline(obj)
        parts = self.sample(outline, time, poser)
        cage = parts.get(0) if outline is not obj else None
        if isinstance(cage, MeshObstacle):
            if outline not in self._margins:
                self._margins[outline] = measure_margin(cage)
            cage.margin = self._margins[outline]
        return parts

    def resplit(self, obj: Object, time: float) -> None:
        """Read how the object's faces split into triangles at `time`, unless that is known."""
        parts = self.sample(obj, time)
        obstacles = map(parts.get, range(parts.count))
        if any(isinstance(each, MeshObstacle) and not each.shape.is_split for each in obstacles):
            (poser,) = self._find_posers([obj])
            self._reader.objects.resplit(obj, parts, poser.go_to(time))

    def pose(self, poser: Poser, time: float, wanted: Object | None = None) -> None:
        """Go to a time, and read the `wanted` object and all that is likely to be asked for."""
        depsgraph = poser.go_to(time)
        self._on_pose(poser, time, depsgraph)
        others = self._read_together[poser, not time % 1] - {wanted}
        objects = [obj for obj in others if (obj, time) not in self._held]
        # It comes last, so that making room for the others cannot drop it.
        if wanted:
            objects.append(wanted)
        for obj, parts in zip(objects, self._reader.read(objects, depsgraph, time), strict=True):
            self._hold(obj, time, parts)

    def forget(self, objects: Iterable[Object]) -> None:
        """Drop every pose of these objects."""
        forgotten = {each for obj in objects for each in (obj, self._outlines.get(obj))}
        for key in [key for key in self._held if key[0] in forgotten]:
            self._bytes_held -= self._held.pop(key)[1]

    def count_frames_held(self, objects: Iterable[Object]) -> int:
        """Return how many frames of these objects can be held at once."""
        depsgraph = get_depsgraph()
        size = 1
        for obj in objects:
            size += _BYTES_FOR_AN_OBJECT
            # Only a subdivided mesh's cage is held, and its evaluated data is slow to ask for.
            has_cage = self._find_outline(obj) is not obj
            mesh = obj.data if has_cage else obj.evaluated_get(depsgraph).data
            if isinstance(mesh, bpy.types.Mesh) and obj in self._deforming:
                size += _BYTES_FOR_A_VERTEX * len(mesh.vertices)
        return int(_BYTES_HELD / size / _POSES_IN_A_FRAME)

    def _hold(self, obj: Object, time: float, parts: Parts) -> None:
        size = _BYTES_FOR_AN_OBJECT + _BYTES_FOR_AN_INSTANCE * parts.count
        first = parts.get(0)
        if isinstance(first, MeshObstacle) and obj in self._deforming:
            size += _BYTES_FOR_A_VERTEX * len(first.shape.positions)
        while self._held and self._bytes_held + size > _BYTES_HELD:
            self._bytes_held -= self._held.popitem(last=False)[1][1]
        self._held[obj, time] = parts, size
        self._bytes_held += size

    def _share_skins_poser(self, objects: list[Object], posers: list[Poser]) -> list[Poser]:
        """Return the posers, with that of the skins in place of that of the rigs.

        To pose a skin is to pose its rig, so its shields then come at little cost.
        """
        purposes = list(map(self.choose_purpose, objects))
        if SKINS not in purposes or RIGS not in purposes:
            return posers
        of_skins = posers[purposes.index(SKINS)]
        of_rigs = posers[purposes.index(RIGS)]
        if not (isinstance(of_skins, ScratchPoser) and isinstance(of_rigs, ScratchPoser)):
            return posers
        of_skins.include(
            obj for obj, poser in zip(objects, posers, strict=True) if poser is of_rigs
        )
        return [of_skins if poser is of_rigs else poser for poser in posers]

    def _find_posers(self, objects: list[Object]) -> list[Poser]:
        new_by_purpose = defaultdict(list)
        for obj in objects:
            if obj not in self._poser_by_object:
                new_by_purpose[self.choose_purpose(obj)].append(obj)
        for purpose, new in new_by_purpose.items():
            self._poser_by_object |= dict.fromkeys(new, self.posers.choose(purpose, new))
        return [self._poser_by_object[obj] for obj in objects]

    def _find_outline(self, obj: Object) -> Object:
        # A hash is of the true surface, so while hashing that has to be worked out anyway.
        if self._reader.hasher or self.posers.must_use_real:
            return obj
        if obj not in self._outlines:
            self._outlines[obj] = self._add_cage(obj) or obj
        outline = self._outlines[obj]
        return obj if outline == obj else outline

    def _add_cage(self, obj: Object) -> Object | None:
        cage = add_cage(obj, self._undo) if obj in self._deforming else None
        if not cage:
            return None
        poser = self.posers.choose(f"cage for {self.choose_purpose(obj)}", [cage])
        # The real scene does not have it.
        if poser is self.posers.real:
            return None
        self._deforming.add(cage)
        self._poser_by_object[cage] = poser
        # A new scene takes seconds to prepare a Subdivision, and the real one keeps it prepared.
        if not find_unbaked_simulations():
            self._poser_by_object[obj] = self.posers.real
        return cage
