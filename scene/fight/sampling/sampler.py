"""The sampler: all that a solve knows of the scene over time comes from here.

It answers the solvers' questions (`solvers.sweep.targets.Targets`) as they are asked, and poses
only what a question is about. What does not move is read once, and only if a shot comes near it.
"""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, partial
from itertools import compress
from typing import Self

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.pose_hash import HASH_SIZE
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.jumps import INSTANT, measure_spin
from ....solvers.sweep.obstacles import MeshObstacle, Parts
from ....solvers.sweep.reach import ReachTable, Stride
from ....solvers.sweep.rules import ShotStates
from ....solvers.sweep.targets import Reach
from ...common.animation import find_all_constraints_to
from ...common.depsgraph import get_depsgraph
from ...common.guard_constraints import gather_guard_helpers
from ...common.lookup import deduplicate
from ...common.metadata import get_role, is_artists, is_volume
from ...common.updates import Updates
from ...common.visibility import find_character, has_surface
from ..projectiles.gather import ShotSet
from .cages import add_cage, measure_margin
from .hashing import PoseHasher
from .meshes import ObjectReader, bound_simple_meshes, is_simple_mesh
from .posing import Dependents, Poser, Posers, find_dependents, is_moved_by_handlers

RIGS = "rigs"
"""The purpose of the poser for what is cheap to pose: rigs, guns, shields and volumes."""
_SET = "set"

_BYTES_HELD = 128e6
_BYTES_FOR_A_VERTEX = 14
_BYTES_FOR_AN_OBJECT = 2000
_SHOT_STATES_HELD = 2_000_000
_STRIDES_AT_ONCE = 256
_PATROL = 12
"""With no sign of a spin, one frame in so many is looked into. That costs a pose."""
_FAST_TURN = 2
"""In radians a frame. An Euler angle counts whole turns, which a matrix does not."""


class StillObjectMovedError(Exception):
    """A handler has changed an object that seemed to be still. Sample again, trusting none."""


class Sampler:
    """Samples numbered objects. `undo` takes its scratch scenes away and restores the frame."""

    def __init__(
        self,
        objects: Iterable[Object],
        dependents: Dependents,
        undo: ExitStack,
        fighters: Iterable[Object] = (),
    ) -> None:
        """`fighters` are the characters' meshes, which are posed apart from the set."""
        self.objects = deduplicate(objects)
        self.numbers = {obj: number for number, obj in enumerate(self.objects)}
        self.is_moving = np.array([obj in dependents.moving for obj in self.objects], bool)
        self.is_defended = np.array(list(map(_is_defended, self.objects)), bool)
        self.posers = Posers(undo)
        self.patrols_every_frame = False
        self.last_frame = -math.inf
        """How far a sweep may go. Simulations are stepped that far before anything is asked."""
        self._followers = dependents.followers
        self._fighters = dependents.followers.union(fighters)
        self._undo = undo
        self._cages: dict[int, int] = {}
        """By target, the number of the cage that outlines it, or else its own."""
        self._margins: dict[int, float] = {}
        self._sampled = list(self.objects)
        """The objects, and after them the cages."""
        self._reader = ObjectReader(dependents.deforming, is_moved_by_handlers())
        self._deforming = dependents.deforming
        is_watching = self.posers.must_use_real and dependents.moving is not _NOTHING.moving
        self._updates = Updates(undo) if is_watching and not self.is_moving.all() else None

        self._still_boxes = np.full((2, 3, len(self.objects)), np.nan)
        self._is_bounded = np.zeros(len(self.objects), bool)
        self._still_parts: dict[int, Parts] = {}
        self._reach = ReachTable(np.flatnonzero(self.is_moving))
        self._held: OrderedDict[tuple[int, float], tuple[Parts, int]] = OrderedDict()
        self._bytes_held = 0
        self._poser_of: dict[int, Poser] = {}
        self._read_together: defaultdict[tuple[Poser, bool], set[int]] = defaultdict(set)
        """By poser, and for whole frames or not: the targets to read while it is at a time."""
        self._angles: dict[tuple[Poser, float], Array] = {}
        self._calm_frames: set[tuple[Poser, int]] = set()
        """Those on which nothing spun."""
        self._hasher: PoseHasher | None = None
        self._hashes: dict[tuple[int, float | None], Array] = {}
        self._shots: ShotSet | None = None
        self._shot_states: OrderedDict[float, ShotStates] = OrderedDict()

    @classmethod
    def over_time(
        cls,
        objects: list[Object],
        undo: ExitStack,
        *,
        leaders: Iterable[Object] = (),
        released: Iterable[Object] = (),
        fighters: Iterable[Object] = (),
        trusts_still: bool = True,
    ) -> Self:
        """Return a sampler for any frames. Call it before the fight's outputs are suspended.

        `leaders` are the objects that a guard may move. The `released` ones are about to be put
        back on their own paths, which may move them though they are still now.
        """
        constrained = [
            holder.id_data for holder, _ in find_all_constraints_to(gather_guard_helpers())
        ]
        dependents = find_dependents({*leaders, *constrained})  # pyright: ignore[reportArgumentType]
        for obj in released:
            dependents.moving.add(obj)
            dependents.deforming.add(obj)
        if is_moved_by_handlers():
            dependents.moving.update(() if trusts_still else objects)
            dependents = dependents._replace(deforming=dependents.moving)
        return cls(objects, dependents, undo, fighters)

    @classmethod
    def frozen(cls, objects: Iterable[Object]) -> Self:
        """Return a sampler that takes everything as it is now, and changes nothing."""
        return cls(objects, _NOTHING, ExitStack())

    def number_objects(self, objects: Iterable[Object]) -> Array:
        """Return the numbers of some of its objects."""
        return np.array([self.numbers[obj] for obj in objects], int)

    def forget_followers(self) -> None:
        """Drop what was read of all that a guard moves. Call it when its constraints change."""
        self.posers.rest()
        followers = {self.numbers[obj] for obj in self._followers if obj in self.numbers}
        self._reach.forget(list(followers))
        followers.update([self._cages.get(target, target) for target in followers])
        for key in [key for key in self._held if key[0] in followers]:
            self._bytes_held -= self._held.pop(key)[1]

    # What does not move.

    def bound_still(self, targets: Array) -> Array:
        missing = targets[~self._is_bounded[targets]]
        if len(missing):
            depsgraph = get_depsgraph()
            objects = [self.objects[target] for target in missing.tolist()]
            is_simple = np.array([is_artists(obj) and is_simple_mesh(obj) for obj in objects], bool)
            simple = missing[is_simple]
            boxes = bound_simple_meshes([self.objects[target] for target in simple.tolist()])
            self._still_boxes[..., simple] = boxes
            self._is_bounded[simple] = np.isfinite(boxes).all(axis=(0, 1))
            self._measure_still(missing[~self._is_bounded[missing]].tolist(), depsgraph)
        return self._still_boxes[..., targets]

    def load_still(self, targets: Array) -> None:
        missing = [target for target in targets.tolist() if target not in self._still_parts]
        if missing:
            self._still_parts |= self._read(missing, get_depsgraph(), None)

    def _measure_still(self, targets: list[int], depsgraph: Depsgraph) -> None:
        for target, parts in self._read(targets, depsgraph, None, triangles=False).items():
            self._still_boxes[..., target] = parts.box
            self._is_bounded[target] = True

    # What moves.

    def survey_job(self, frames: Array, targets: Array) -> Iterator[None]:
        is_missing = ~self._reach.are_known(frames, targets)
        # A handler may move anything on any frame, so then each must be seen.
        rows = np.flatnonzero(is_missing.any(axis=1) | bool(self._updates))

        @cache
        def group_by_poser(flags: tuple[bool, ...]) -> dict[Poser, list[int]]:
            return self._group_outlines(list(compress(targets.tolist(), flags)))

        last_frame = max([*frames[-1:].tolist(), self.last_frame])
        strides: list[Stride] = []
        for frame, flags in zip(frames[rows].tolist(), is_missing[rows].tolist(), strict=True):
            for poser, missing in group_by_poser(tuple(flags)).items():
                yield from poser.run_up_job(last_frame + 2)
                strides += self._survey_frame(poser, frame, missing)
            if self._updates and (self.posers.real, frame + 1) not in self._angles:
                self._pose(self.posers.real, frame + 1)
            # They hold on to their meshes until they are noted.
            if len(strides) > _STRIDES_AT_ONCE or self._bytes_held > _BYTES_HELD / 2:
                self._reach.note(strides)
                strides = []
            yield
        self._reach.note(strides)

    def reach_on(self, frames: Array, targets: Array) -> Reach:
        return self._reach.look_up(frames, targets)

    def parts_at(self, target: int, time: float) -> Parts:
        if not self.is_moving[target]:
            self.load_still(np.array([target]))
            return self._still_parts[target]
        return self._sample(target, time)

    def outline_at(self, target: int, time: float) -> Parts:
        if not self.is_moving[target]:
            return self.parts_at(target, time)
        cage = self._find_outline(target)
        parts = self._sample(cage, time)
        obstacle = parts.get(0) if cage != target else None
        if isinstance(obstacle, MeshObstacle):
            if cage not in self._margins:
                self._margins[cage] = measure_margin(obstacle)
            obstacle.margin = self._margins[cage]
        return parts

    def _find_outline(self, target: int) -> int:
        # A hash is of the true surface, so while hashing that has to be worked out anyway.
        if self._hasher or self.posers.must_use_real:
            return target
        if target not in self._cages:
            self._cages[target] = self._add_cage(target)
        return self._cages[target]

    def _group_outlines(self, targets: list[int]) -> dict[Poser, list[int]]:
        """Group targets by the poser of their outlines, which will read those together."""
        outlines = list(map(self._find_outline, targets))
        self._choose_posers(outlines)
        groups = defaultdict(list)
        for target, outline in zip(targets, outlines, strict=True):
            groups[self._poser_of[outline]].append(target)
            self._read_together[self._poser_of[outline], True].add(outline)
        return groups

    def _add_cage(self, target: int) -> int:
        """Return the number of a new cage for the target, or the target's own if it gets none."""
        obj = self.objects[target]
        cage = add_cage(obj, self._undo) if obj in self._deforming else None
        poser = cage and self.posers.choose(f"cage for {self._choose_purpose(obj)}", [cage])
        if not cage or not poser or poser is self.posers.real:
            return target
        self._deforming.add(cage)
        self._sampled.append(cage)
        self._poser_of[len(self._sampled) - 1] = poser
        return len(self._sampled) - 1

    def _sample(self, target: int, time: float) -> Parts:
        key = target, time
        if key not in self._held:
            if target not in self._poser_of:
                self._choose_posers([target])
            poser = self._poser_of[target]
            # What has a cage is read only when it is asked for, and not along with others.
            is_caged = self._cages.get(target, target) != target
            if not is_caged:
                self._read_together[poser, not time % 1].add(target)
            self._pose(poser, time, target)
        self._held.move_to_end(key)
        return self._held[key][0]

    def resplit(self, target: int, time: float) -> None:
        parts = self.parts_at(target, time)
        obstacles = map(parts.get, range(parts.count))
        if any(isinstance(each, MeshObstacle) and not each.shape.is_split for each in obstacles):
            depsgraph = self._poser_of[target].go_to(time)
            self._reader.resplit(self.objects[target], parts, depsgraph)

    def count_frames_held(self) -> int:
        depsgraph = get_depsgraph()
        size = 1
        for target in np.flatnonzero(self.is_moving).tolist():
            obj = self.objects[target]
            size += _BYTES_FOR_AN_OBJECT
            if obj.type == "MESH" and obj in self._deforming:
                size += _BYTES_FOR_A_VERTEX * len(obj.evaluated_get(depsgraph).data.vertices)  # pyright: ignore[reportAttributeAccessIssue]
        # Some frames get substeps.
        return int(_BYTES_HELD / size / 1.5)

    def has_seen_motion(self) -> bool:
        """Return whether any target was seen to move."""
        return self._reach.has_motion()

    def _choose_posers(self, targets: list[int]) -> None:
        new = defaultdict(list)
        for target in targets:
            if target not in self._poser_of:
                new[self._choose_purpose(self.objects[target])].append(target)
        for purpose, numbers in new.items():
            poser = self.posers.choose(purpose, [self.objects[number] for number in numbers])
            self._poser_of |= dict.fromkeys(numbers, poser)

    def _choose_purpose(self, obj: Object) -> str:
        if get_role(obj) or not has_surface(obj):
            return RIGS
        return f"skin of {find_character(obj).name_full}" if obj in self._fighters else _SET

    def _survey_frame(self, poser: Poser, frame: int, targets: list[int]) -> list[Stride]:
        befores = [self.outline_at(target, frame) for target in targets]
        afters = [self.outline_at(target, frame + 1) for target in targets]
        strides = list(map(partial(Stride, frame), targets, befores, afters))
        if self._may_spin(poser, frame):
            for number, (_, target, before, after, *_) in enumerate(strides):
                spin = measure_spin(before, self.outline_at(target, frame + INSTANT), after)
                strides[number] = Stride(frame, target, before, after, *spin)
        if not any(stride.spin_substeps for stride in strides):
            self._calm_frames.add((poser, frame))
        return strides

    def _may_spin(self, poser: Poser, frame: int) -> bool:
        if self.patrols_every_frame or not frame % _PATROL:
            return True
        if (poser, frame - 1) not in self._calm_frames:
            return True
        before = self._angles.get((poser, frame))
        after = self._angles.get((poser, frame + 1))
        if before is None or after is None or before.shape != after.shape:
            return True
        return bool(len(after) and np.abs(after - before).max() > _FAST_TURN)

    def _pose(self, poser: Poser, time: float, wanted: int | None = None) -> None:
        """Go to a time, and read all that is likely to be asked of it."""
        depsgraph = poser.go_to(time)
        is_whole = not time % 1
        if self._updates and is_whole:
            self._require_still_unchanged(self._updates)
        if is_whole:
            self._angles[poser, time] = poser.read_angles()
        if self._shots and poser is self.posers.real and time not in self._shot_states:
            self._hold_shots(self._shots, time, depsgraph)
        together = self._read_together[poser, is_whole] - {wanted}
        targets = [target for target in together if (target, time) not in self._held]
        # The one that is wanted comes last, so that making room for the others cannot drop it.
        targets += [] if wanted is None else [wanted]
        for target, parts in self._read(targets, depsgraph, time).items():
            size = _measure_bytes(parts) if self._sampled[target] in self._deforming else 0
            while self._held and self._bytes_held + size > _BYTES_HELD:
                self._bytes_held -= self._held.popitem(last=False)[1][1]
            self._held[target, time] = parts, size + _BYTES_FOR_AN_OBJECT
            self._bytes_held += size + _BYTES_FOR_AN_OBJECT

    def _require_still_unchanged(self, updates: Updates) -> None:
        reshaped, moved = updates.take()
        for obj in reshaped | moved:
            if obj in self.numbers and not self.is_moving[self.numbers[obj]]:
                raise StillObjectMovedError

    def _read(
        self, targets: list[int], depsgraph: Depsgraph, time: float | None, triangles: bool = True
    ) -> dict[int, Parts]:
        """Read targets as they are posed. `time` is None for those that do not move."""
        objects = [self._sampled[target] for target in targets]
        with_meshes = [obj for obj in objects if not is_volume(obj)]
        meshes_of = self._reader.read_meshes(with_meshes, depsgraph, triangles=triangles)
        parts = {}
        for target, obj in zip(targets, objects, strict=True):
            meshes = meshes_of.get(obj)
            parts[target] = (
                meshes.as_parts() if meshes else self._reader.read_volume(obj, depsgraph)
            )
            if self._hasher and not (time or 0) % 1:
                self._hashes[target, time] = self._hasher.hash_object(obj, meshes, depsgraph)
        return parts

    # The pose hash.

    def start_hashing(self) -> None:
        """Hash all that is read from now on, until `hash_job` ends."""
        self._hasher = PoseHasher()

    def hash_job(self, frames: range, targets: Array) -> Iterator[float]:
        """Survey and hash what is still missing of `targets` on these frames, with progress."""
        still = targets[~self.is_moving[targets]].tolist()
        missing = [target for target in still if (target, None) not in self._hashes]
        if missing:
            self._measure_still(missing, get_depsgraph())
        # All that moves is surveyed, as the sweeps will ask for it and a pose serves many.
        moving = np.flatnonzero(self.is_moving)
        for done, _ in enumerate(self.survey_job(np.array(frames[:-1], int), moving)):
            yield min(done / len(frames), 1)
        for target in moving.tolist() if len(frames) == 1 else ():
            self.parts_at(target, frames[0])
        self._hasher = None

    def sum_hashes(self, frames: range, targets: Array) -> Array:
        """Return the (frames, HASH_SIZE) hashes of some of the targets that were hashed."""
        total = np.zeros((len(frames), HASH_SIZE))
        for target in targets.tolist():
            if not self.is_moving[target]:
                total += self._hashes[target, None]
            elif frames:
                total += [self._hashes[target, frame] for frame in frames]
        return total

    # The artist's own shots.

    def follow_shots(self, shots: ShotSet) -> None:
        """Answer for these shots from now on."""
        self._shots = shots if shots.scene_count else None
        self._shot_states.clear()
        if shots.needs_poses and not self.posers.must_use_real:
            # The real scene is posed for them anyway, and all its objects with it.
            self.posers.must_use_real = True
            self._poser_of.clear()

    def shots_at(self, time: float) -> ShotStates:
        assert self._shots
        if time not in self._shot_states:
            if self._shots.needs_poses:
                self._pose(self.posers.real, time)
            else:
                self._hold_shots(self._shots, time, get_depsgraph())
        return self._shot_states[time]

    def intended_moves(self, frame: int) -> tuple[Array, Moves] | None:
        return self._shots and self._shots.intended(frame)

    def _hold_shots(self, shots: ShotSet, time: float, depsgraph: Depsgraph) -> None:
        while len(self._shot_states) * shots.scene_count > _SHOT_STATES_HELD:
            self._shot_states.popitem(last=False)
        self._shot_states[time] = shots.read(time, depsgraph)

    # What a note can take from the last solve.

    def pack_set(self) -> dict[str, Array]:
        """Return where the set is, so that a note need not pose or read what is far from it."""
        is_set = np.array([self._choose_purpose(obj) == _SET for obj in self.objects], bool)
        moving = np.flatnonzero(is_set & self.is_moving)
        bounded = np.flatnonzero(is_set & self._is_bounded).tolist()
        still = [target for target in bounded if not is_simple_mesh(self.objects[target])]
        return {
            "moving_names": np.array([self.objects[target].name for target in moving], str),
            "still_names": np.array([self.objects[target].name for target in still], str),
            "still_boxes": self._still_boxes[..., still],
            **self._reach.pack(moving),
        }

    def unpack_set(self, arrays: Mapping[str, Array]) -> None:
        """Take the word of `pack_set` for the objects that still have the same names."""
        names = {obj.name: number for number, obj in enumerate(self.objects)}
        moving, still = (
            np.array([names.get(name, -1) for name in arrays[key].tolist()], int)
            for key in ("moving_names", "still_names")
        )
        self._reach.unpack(arrays, moving)
        self._still_boxes[..., still[still >= 0]] = arrays["still_boxes"][..., still >= 0]
        self._is_bounded[still[still >= 0]] = True


_NOTHING = Dependents(set(), set(), set())


def _is_defended(obj: Object) -> bool:
    is_alone = not obj.parent and not obj.modifiers
    return bool(get_role(obj) or (not is_alone and find_character(obj).pose))


def _measure_bytes(parts: Parts) -> int:
    first = parts.get(0)
    vertices = len(first.shape.positions) if isinstance(first, MeshObstacle) else 0
    return _BYTES_FOR_A_VERTEX * (vertices + 10 * parts.count)
