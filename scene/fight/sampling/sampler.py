"""The sampler: all that a solve knows of its targets over time comes from here.

It is the `Targets` and the `SceneShots` of solvers/sweep, whose protocols describe the methods of
the same names. It poses only what a question is about, and only when that is asked.

A target's "parts" are its triangles at one time, and its "outline" is a cheaper stand-in that is
good only for bounding it. A "survey" finds a box around all the space that each target passes
through from one frame to the next. The "set" is the scenery: all but the characters and shields.
A guard's "followers" are the objects that move when its constraints do.
"""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import compress
from typing import Self

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.pose_hash import HASH_SIZE, hash_spheres
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.changes import Change
from ....solvers.sweep.jumps import INSTANT, measure_spin
from ....solvers.sweep.obstacles import Parts
from ....solvers.sweep.reach import ReachTable, Stride
from ....solvers.sweep.rules import ShotStates
from ....solvers.sweep.targets import Reach
from ...common.depsgraph import get_depsgraph
from ...common.lookup import deduplicate
from ...common.metadata import get_role
from ...common.updates import Updates
from ...common.visibility import find_character
from ..projectiles.gather import ShotSet
from .hashing import PoseHasher, ShotHashes
from .moving import SET, MovingObjects
from .posing import Dependents, Poser, find_dependents, is_moved_by_handlers
from .reader import TargetReader
from .still import StillTargets

_SHOT_STATES_HELD = 2_000_000
"""The most that is cached of the artist's own shots, in shots times sampled times."""
_PATROL = 12
"""With no sign of a spin between frames, one frame in so many is checked. That costs a pose."""
_FAST_TURN = 2
"""An Euler angle that changes by more radians than this in a frame is a sign of a spin."""


class StillObjectMovedError(Exception):
    """A handler has changed an object that seemed to be still. Sample again, trusting none."""


class Sampler:
    """Samples some objects, each known to the solvers by its place in `objects`."""

    def __init__(
        self,
        objects: Iterable[Object],
        dependents: Dependents,
        undo: ExitStack,
        fighters: Iterable[Object] = (),
    ) -> None:
        """Use `over_time` or `frozen` to make one."""
        self.objects = deduplicate(objects)
        self.is_moving = np.array([obj in dependents.moving for obj in self.objects], bool)
        self.is_defended = np.array(list(map(_is_defended, self.objects)), bool)
        self.patrols_every_frame = False
        """A caller sets this to have every frame checked for spin."""
        self.last_frame = -math.inf
        """How far a sweep may go. Simulations are stepped that far before anything is asked."""
        self.shot_hashes: dict[bool, ShotHashes] = {}
        """Of the artist's own shots, by whether guard constraints were on as they were read."""
        self._numbers = {obj: number for number, obj in enumerate(self.objects)}
        self._followers_by_holder = dependents.followers
        followers = set[Object]().union(*dependents.followers.values())
        self._followers = [obj for obj in self.objects if obj in followers]
        self._reader = TargetReader(dependents.deforming, is_moved_by_handlers())
        self._still = StillTargets(self.objects, self._reader)
        all_fighters = followers.union(fighters)
        self._moving = MovingObjects(
            self._reader, dependents.deforming, all_fighters, self._read_extras, undo
        )
        self.posers = self._moving.posers
        self._reach = ReachTable(np.flatnonzero(self.is_moving))
        self._angles: dict[tuple[Poser, float], Array] = {}
        self._calm_frames: set[tuple[Poser, int]] = set()
        """Those on which nothing spun."""
        self._shots: ShotSet | None = None
        self._shot_hashes: ShotHashes | None = None
        self._shot_states: OrderedDict[float, ShotStates] = OrderedDict()
        self._updates: Updates | None = None
        """Watches the still objects, if a handler could move one."""

    @classmethod
    def over_time(
        cls,
        objects: list[Object],
        undo: ExitStack,
        *,
        leaders: Mapping[Object, Collection[Object]] = {},
        released: Iterable[Object] = (),
        fighters: Iterable[Object] = (),
        trusts_still: bool = True,
    ) -> Self:
        """Return a sampler for any frames. Call it before the fight's outputs are suspended.

        `undo` removes its scratch scenes and restores the frame. `fighters` are the characters'
        meshes. The `released` objects are about to be put back on their own paths, which may move
        them though they are still now.
        """
        dependents = find_dependents(leaders)
        for obj in released:
            dependents.moving.add(obj)
            dependents.deforming.add(obj)
        if not is_moved_by_handlers():
            return cls(objects, dependents, undo, fighters)
        dependents.moving.update(() if trusts_still else objects)
        sampler = cls(objects, dependents._replace(deforming=dependents.moving), undo, fighters)
        if not sampler.is_moving.all():
            sampler._updates = Updates(undo)
        return sampler

    @classmethod
    def frozen(cls, objects: Iterable[Object]) -> Self:
        """Return a sampler that takes everything as it is now, and changes nothing."""
        return cls(objects, Dependents({}, set(), set()), ExitStack())

    def number_objects(self, objects: Iterable[Object]) -> Array:
        """Return the numbers of some of its objects."""
        return np.array([self._numbers[obj] for obj in objects], int)

    def forget_followers(self) -> None:
        """Drop what was read of all that a guard moves. Call it when its constraints change."""
        self.posers.restore_frame()
        self._reach.forget(self.number_objects(self._followers))
        self._moving.forget(self._followers)

    def describe_change(self, holder: Object | None, frames: Array) -> Change:
        """Return a change on some frames to all that a guard or volley moves, or that any does."""
        moved = self._followers_by_holder.get(holder, ()) if holder else self._followers
        return Change(self.number_objects(obj for obj in self._followers if obj in moved), frames)

    def has_seen_motion(self) -> bool:
        """Return whether any target was seen to move."""
        return self._reach.has_motion()

    # The targets.

    def bound_still(self, targets: Array) -> Array:
        return self._still.bound(targets)

    def load_still(self, targets: Array) -> None:
        self._still.load(targets.tolist())

    def parts_at(self, target: int, time: float) -> Parts:
        if self.is_moving[target]:
            return self._moving.sample(self.objects[target], time)
        return self._still.get_parts(target)

    def outline_at(self, target: int, time: float) -> Parts:
        if self.is_moving[target]:
            return self._moving.sample_outline(self.objects[target], time)
        return self._still.get_parts(target)

    def resplit(self, target: int, time: float) -> None:
        self._moving.resplit(self.objects[target], time)

    def count_frames_held(self) -> int:
        return self._moving.count_frames_held(compress(self.objects, self.is_moving))

    def reach_on(self, frames: Array, targets: Array) -> Reach:
        return self._reach.look_up(frames, targets)

    def survey_job(self, frames: Array, targets: Array) -> Iterator[None]:
        is_missing = ~self._reach.are_known(frames, targets)
        # A handler may move anything on any frame, so then each must be seen.
        rows = np.flatnonzero(is_missing.any(axis=1) | bool(self._updates))
        if not len(rows):
            return
        group_by_poser = cache(
            lambda flags: self._group_by_poser(compress(targets.tolist(), flags))
        )
        last_frame = max(int(frames[-1]), self.last_frame)
        # A stride, which is one target over one frame, holds on to its meshes until it is in the
        # table. Take few enough at once to stay well within the cache of meshes.
        frames_at_once = max(self.count_frames_held() // 4, 1)
        strides: list[Stride] = []
        for done, row in enumerate(rows.tolist(), start=1):
            frame = int(frames[row])
            for poser, missing in group_by_poser(tuple(is_missing[row].tolist())).items():
                # The last stride ends one frame on, and a simulation needs the next to get there.
                yield from poser.run_up_job(last_frame + 2)
                strides += self._survey_frame(poser, frame, missing)
            # The angles are read with every pose, so they also tell which frames have been posed.
            if self._updates and (self.posers.real, frame + 1) not in self._angles:
                self._moving.pose(self.posers.real, frame + 1)
            if not done % frames_at_once:
                self._reach.note(strides)
                strides = []
            yield
        self._reach.note(strides)

    def _group_by_poser(self, targets: Iterable[int]) -> dict[Poser, list[int]]:
        numbers = list(targets)
        posers = self._moving.prepare_outlines([self.objects[target] for target in numbers])
        groups = defaultdict(list)
        for target, poser in zip(numbers, posers, strict=True):
            groups[poser].append(target)
        return groups

    def _survey_frame(self, poser: Poser, frame: int, targets: list[int]) -> list[Stride]:
        def sample_all(time: float) -> list[Parts]:
            sample = self._moving.sample_outline
            return [sample(self.objects[target], time, poser) for target in targets]

        befores = sample_all(frame)
        afters = sample_all(frame + 1)
        spins = [(0, 0.0)] * len(targets)
        if self._may_spin(poser, frame):
            spins = list(map(measure_spin, befores, sample_all(frame + INSTANT), afters))
        strides = [
            Stride(frame, target, before, after, *spin)
            for target, before, after, spin in zip(targets, befores, afters, spins, strict=True)
        ]
        if not any(stride.spin_substeps for stride in strides):
            self._calm_frames.add((poser, frame))
        return strides

    def _may_spin(self, poser: Poser, frame: int) -> bool:
        is_due = self.patrols_every_frame or not frame % _PATROL
        if is_due or (poser, frame - 1) not in self._calm_frames:
            return True
        before = self._angles.get((poser, frame))
        after = self._angles.get((poser, frame + 1))
        if before is None or after is None or before.shape != after.shape:
            return True
        return bool(len(after) and np.abs(after - before).max() > _FAST_TURN)

    def _read_extras(self, poser: Poser, time: float, depsgraph: Depsgraph) -> None:
        """Read what else is wanted of a pose, besides its targets."""
        if not time % 1:
            self._angles[poser, time] = poser.read_angles()
        if self._updates:
            reshaped, moved = self._updates.pop_updated()
            changed = self.number_objects(self._numbers.keys() & (reshaped | moved))
            if not self.is_moving[changed].all():
                raise StillObjectMovedError
        if self._shots and poser is self.posers.real and time not in self._shot_states:
            self._hold_shots(self._shots, time, depsgraph)

    # The artist's own shots.

    def follow_shots(self, shots: ShotSet, hashes: ShotHashes | None = None) -> None:
        """Answer for these shots from now on, and add each whole frame that is read to `hashes`."""
        self._shot_hashes = hashes
        self._shots = shots if shots.scene_count else None
        self._shot_states.clear()
        # The real scene is posed for them anyway, and all its objects with it.
        if shots.needs_poses:
            self._moving.use_real_scene()

    def shots_at(self, time: float) -> ShotStates:
        assert self._shots
        if time not in self._shot_states:
            if self._shots.needs_poses:
                self._moving.pose(self.posers.real, time)
            else:
                self._hold_shots(self._shots, time, get_depsgraph())
        return self._shot_states[time]

    def find_intended_moves(self, frame: int) -> tuple[Array, Moves] | None:
        return self._shots and self._shots.find_intended_moves(frame)

    def _hold_shots(self, shots: ShotSet, time: float, depsgraph: Depsgraph) -> None:
        while len(self._shot_states) * shots.scene_count > _SHOT_STATES_HELD:
            self._shot_states.popitem(last=False)
        states = self._shot_states[time] = shots.read(time, depsgraph)
        if self._shot_hashes and not time % 1:
            self._shot_hashes.by_frame[int(time)] = hash_spheres(states.points, states.sizes)

    # The pose hash.

    def start_hashing(self) -> None:
        """Hash all that is read from now on, until `hash_job` ends."""
        self._reader.hasher = PoseHasher()

    def hash_job(self, frames: range, targets: Array) -> Iterator[float]:
        """Hash what is still missing of `targets` on these frames, and yield the progress."""
        still = targets[~self.is_moving[targets]].tolist()
        hashes = self._reader.hashes
        self._still.measure([each for each in still if (self.objects[each], None) not in hashes])
        # All that moves is surveyed, as the sweeps will ask for it and a pose serves many.
        moving = np.flatnonzero(self.is_moving)
        for done, _ in enumerate(self.survey_job(np.array(frames[:-1], int), moving)):
            yield min(done / len(frames), 1)
        if len(frames) == 1:
            for target in moving.tolist():
                self.parts_at(target, frames[0])
        self._reader.hasher = None

    def sum_hashes(self, frames: range, objects: Iterable[Object]) -> Array:
        """Return the (frames, HASH_SIZE) hashes of some of the objects that were hashed."""
        hashes = self._reader.hashes
        total = np.zeros((len(frames), HASH_SIZE))
        for obj in objects:
            if not self.is_moving[self._numbers[obj]]:
                total += hashes[obj, None]
            elif frames:
                total += [hashes[obj, frame] for frame in frames]
        return total

    # What a later edit of some shots can reuse from this solve.

    def pack_set(self) -> dict[str, Array]:
        """Return where the set is, so that a later solve can skip what is far from its shots."""
        is_set = np.array([self._moving.choose_purpose(obj) == SET for obj in self.objects], bool)
        moving = np.flatnonzero(is_set & self.is_moving)
        return {**self._pack_reach(moving), **self._still.pack(is_set)}

    def unpack_set(self, arrays: Mapping[str, Array]) -> None:
        """Take the word of `pack_set` for the objects that still have the same names."""
        self._unpack_reach(arrays)
        self._still.unpack(arrays, self._numbers_by_name)

    def pack_followers(self) -> dict[str, Array]:
        """Return where all that a guard moves is, under the constraints that are on now."""
        return self._pack_reach(self.number_objects(self._followers))

    def unpack_followers(self, arrays: Mapping[str, Array], changes: Iterable[Change]) -> None:
        """Take the word of `pack_followers`, but not for what has changed since."""
        self._unpack_reach(arrays)
        for change in changes:
            self._reach.forget(change.targets, change.strides)

    @cached_property
    def _numbers_by_name(self) -> dict[str, int]:
        return {obj.name: number for number, obj in enumerate(self.objects)}

    def _pack_reach(self, targets: Array) -> dict[str, Array]:
        names = np.array([self.objects[target].name for target in targets], str)
        return {"moving_names": names, **self._reach.pack(targets)}

    def _unpack_reach(self, arrays: Mapping[str, Array]) -> None:
        numbers = [self._numbers_by_name.get(name, -1) for name in arrays["moving_names"].tolist()]
        self._reach.unpack(arrays, np.array(numbers, int))


def _is_defended(obj: Object) -> bool:
    """Return whether the object is one of ours, such as a shield, or belongs to an armature."""
    if get_role(obj):
        return True
    # Most props have neither, and this spares them the search for a rig.
    if not obj.parent and not obj.modifiers:
        return False
    return find_character(obj).type == "ARMATURE"
