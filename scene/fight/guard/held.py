"""Find the blocks that a guard has to leave as they are: those that were polished, or baked.

Both kinds are held in one way. On their frames the guard plays what it played before, less the
share that is now in keys, and their shots are aimed at their shields wherever those then are.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.matrices import invert_matrices
from ....solvers.polish.holds import (
    assign_polish,
    keep_runs_touching,
    mark_times,
    spread_flags,
    weigh_replay,
)
from ....solvers.polish.performance import (
    HIP_LANDMARKS,
    build_performance,
    mark_different_frames,
    measure_guard_left,
    sort_changes,
)
from ....solvers.polish.tracks import Track, build_idle_track, trace_tracks, weaken_offsets
from ....solvers.vectors import widen_flags
from ...common.animation import get_playing_strips
from ...common.guard_constraints import list_guard_constraints
from ...common.lookup import get_frame_rate
from ...common.metadata import is_artists
from ...rigs.anatomy import Anatomy
from ..sampling.samples import Samples
from .baked_strip import read_baked_shares
from .memory import KeptBlock, Memory, build_blank_memory
from .motion import Channel, Motion, Purpose, replay_motion
from .threats import ShotKey

POLISHED = "POLISHED"
BAKED = "BAKED"

# The most of a guard's motion that may be missing from the artist's keys, if they are to count as
# a bake of it: with no other sign of one, with the guard's constraints gone, and in another action.
_LEFT_BY_A_BAKE = 0.15
_LEFT_WITHOUT_CONSTRAINTS = 0.8
_LEFT_IN_ANOTHER_ACTION = 0.3
_SAME_CAUSE = 1e-3
_SAME_PLAN = 1e-2
_SAME_PLACE = 3e-3


class Holds:
    """Compares a character's performance with what its guard remembers, for one solve."""

    def __init__(
        self,
        anatomy: Anatomy,
        samples: Samples,
        memory: Memory | None,
        blocks: Mapping[ShotKey, KeptBlock],
        handed_back: Collection[ShotKey],
    ) -> None:
        """`blocks` are the remembered ones that still have a shot, timed as that is now."""
        self._anatomy = anatomy
        self._frames = samples.frames
        self._read_performance(samples)
        self._memory = self._recall(memory)
        self._blocks = dict(blocks)
        self._clips = list_clips(anatomy.rig)
        self._is_renewed = np.zeros(len(self._frames), bool)
        self._is_polished = self._memory.is_polished.copy()
        self._is_in_action = self._memory.is_in_action.copy()
        self._in_strip = read_baked_shares(anatomy.rig, self._frames)
        self._steadied = np.nan
        self._compare()
        self._polish_owners = self._assign_polish(handed_back)
        self.is_held = self._is_polished | (self.baked > 0)
        """(F,) flags for the frames that are played as before."""
        self.blocks = {key: each for key, each in blocks.items() if self.covers(each.frame)}
        """The blocks on those frames."""

    @property
    def baked(self) -> Array:
        """Return the (F,) share of the guard's motion that is in keys."""
        return np.maximum(self._in_strip, self._is_in_action)

    @property
    def is_bake_overridden(self) -> bool:
        """Return whether an action that replaces has taken the baked blocks out of the pose."""
        animation = self._anatomy.rig.animation_data
        if not (self._in_strip.any() and animation and animation.action):
            return False
        left = self._measure_left(self._in_strip == 1)
        return animation.action_blend_type == "REPLACE" and _LEFT_BY_A_BAKE < left < np.inf

    def covers(self, frame: float) -> bool:
        """Return whether the guard's motion is held at a time."""
        return bool(self.is_held[self._find_row(frame)])

    def get_state(self, frame: float) -> str:
        """Return why a held time is held."""
        return BAKED if self.baked[self._find_row(frame)] > 0 else POLISHED

    def list_states(self) -> dict[ShotKey, str]:
        """Return POLISHED or BAKED for each block that is either."""
        keys = list(self._blocks)
        states = {keys[owner]: POLISHED for owner in set(self._polish_owners.tolist()) - {-1}}
        return states | {key: self.get_state(block.frame) for key, block in self.blocks.items()}

    def get_chests(self) -> Array:
        """Return the (F, 4, 4) poses of the chest in the world that shots at the body go by."""
        return self._rig_poses @ self._keep_where_held(self._memory.chests, self._chests)

    def replay(
        self, planned: Motion, blocks: Mapping[ShotKey, KeptBlock], needs_steadying: bool
    ) -> Motion:
        """Return the `planned` motion for these `blocks`, with the earlier one where it is held.

        A guard `needs_steadying` if a change to one block of its plan moves the others' hits.
        """
        if not self.is_held.any() and not needs_steadying:
            return planned
        earlier = self._memory.blocks
        changed = []
        same = []
        for key in (earlier.keys() | blocks.keys()) - self.blocks.keys():
            versions = [each[key] for each in (earlier, blocks) if key in each]
            if len(versions) < 2 or abs(versions[0].cause - versions[1].cause) > _SAME_CAUSE:
                changed += [block.frame for block in versions]
            elif earlier[key].shield:
                same += [earlier[key].frame, earlier[key].hit_frame]
        times = np.array(changed) - self._frames.start
        is_kept = self.is_held
        if needs_steadying:
            is_kept = is_kept | self._steady(planned, np.array(same) - self._frames.start, times)
        weights = weigh_replay(is_kept, times, self._is_renewed, get_frame_rate())
        is_known = ~np.isnan(self._memory.last_seen[:, 0])
        motion = replay_motion(planned, self._follow_rig(), weights * is_known)
        # Where a guard that is gone has left baked keys, a new one adds nothing.
        return replay_motion(motion, {}, 1.0 * (self.is_held & ~is_known))

    def trace_held(self) -> Array:
        """Return a number for each frame, which changes with the performance if that is held."""
        return self._performance.sum(axis=1) * self.is_held

    def build_memory(
        self, motion: Motion, blocks: Mapping[ShotKey, KeptBlock], moves: Mapping[str, Array]
    ) -> Memory:
        """Return what to remember of this solve. `moves` has those of the joints that it moved."""
        before = self._memory
        guarded = self._landmarks.copy()
        for index, joint in enumerate(self._landmark_joints):
            if joint in moves:
                rotated = np.einsum("nij,nj->ni", moves[joint][:, :3, :3], guarded[:, index])
                guarded[:, index] = rotated + moves[joint][:, :3, 3]
        is_held = self.is_held[:, None]
        return Memory(
            frames=self._frames,
            planned_on=np.where(is_held, before.planned_on, self._performance),
            last_seen=np.where(self.baked[:, None] > 0, before.last_seen, self._performance),
            rig_poses=self._rig_poses,
            chests=self._keep_where_held(before.chests, self._chests),
            unguarded=self._keep_where_held(before.unguarded, self._landmarks),
            guarded=self._keep_where_held(before.guarded, guarded),
            is_polished=self._is_polished,
            is_in_action=self._is_in_action,
            baked=self.baked,
            clips=np.array(self._clips, str),
            motion=motion,
            blocks=dict(blocks),
            steadied=self._steadied,
        )

    def _steady(self, planned: Motion, same_times: Array, changed_times: Array) -> Array:
        """Flag the frames on which unchanged blocks are struck, if those are to stay as they were.

        They are while other blocks change, and afterwards for as long as the plan stays the same.
        """
        count = len(self._frames)
        trace = float(trace_tracks(count, planned.values()).sum())
        is_due = len(changed_times) or abs(trace - self._memory.steadied) < _SAME_PLAN
        if not is_due or not len(same_times):
            return np.zeros(count, bool)
        self._steadied = trace
        is_moved = mark_different_frames(self._memory.last_seen, self._performance, self.baked == 0)
        is_moved |= self._mark_moved_shields(planned)
        is_free = spread_flags(mark_times(count, changed_times) | is_moved | self._is_renewed, 1)
        return mark_times(count, same_times) & ~is_free

    def _mark_moved_shields(self, planned: Motion) -> Array:
        """Flag the frames on which a shield with no guard, or its volume, is not where it was."""
        is_moved = np.zeros(len(self._frames), bool)
        for channel, track in planned.items():
            if channel.purpose in {Purpose.UNGUARDED, Purpose.VOLUME}:
                earlier = self._memory.motion.get(channel, build_idle_track(len(is_moved)))
                is_moved |= np.abs(track.matrices - earlier.matrices).max(axis=(1, 2)) > _SAME_PLACE
        return is_moved

    def _read_performance(self, samples: Samples) -> None:
        anatomy = self._anatomy
        rig = anatomy.rig
        wrists = [anatomy.limbs[side].parts[-1][0] for side in (0, -1)]
        ends = [anatomy.neck[-1] if anatomy.neck else anatomy.chest, *wrists]
        self._landmark_joints = [anatomy.hips] * len(HIP_LANDMARKS) + ends
        names = [anatomy.hips, anatomy.chest, *ends]
        names += [joint for part in anatomy.parts for joint in part]
        names += [finger for limb in anatomy.limbs for finger in limb.fingers]
        self._rig_poses = samples.poses[rig]
        in_world = samples.bones[rig][:, [rig.pose.bones.find(name) for name in names]]
        joints = invert_matrices(self._rig_poses)[:, None] @ in_world
        self._chests = joints[:, 1].copy()

        # The box around a person's joints has a diagonal of about two metres.
        metre = anatomy.skeleton.size / 2
        hips = joints[:, 0, None]
        around_hips = (hips[..., :3, :3] @ HIP_LANDMARKS[..., None])[..., 0] * metre
        self._landmarks = np.hstack([around_hips + hips[..., :3, 3], joints[:, 2:5, :3, 3]])
        axes = self._rig_poses[:, :3, :3]
        places = self._landmarks @ axes.swapaxes(1, 2) + self._rig_poses[:, None, :3, 3]
        rig_scale = max(float(np.linalg.norm(axes[0], axis=0).mean()), 1e-30)
        joints[..., 3] /= metre
        self._performance = build_performance(places / (metre * rig_scale), joints)

    def _recall(self, memory: Memory | None) -> Memory:
        width = self._performance.shape[1]
        if not memory:
            return build_blank_memory(self._frames, width)
        memory = memory.align(self._frames)
        if memory.planned_on.shape[1] == width:
            return memory
        # Bones were added or removed, so nothing can be compared. What was polished stays so.
        planned_on = np.full_like(self._performance, np.inf)
        return replace(memory, planned_on=planned_on, last_seen=self._performance)

    def _compare(self) -> None:
        """Find the frames that are polished, new, or baked into the artist's own keys."""
        memory = self._memory
        is_clip_gone = not set(memory.clips.tolist()).issubset(self._clips)
        most_left = _LEFT_IN_ANOTHER_ACTION if is_clip_gone else _LEFT_WITHOUT_CONSTRAINTS
        if self._is_in_action.any() and self._measure_left(self._is_in_action) > most_left:
            self._is_in_action[:] = False
        # Where a bake eases out, our own keys have a share of the motion, and prove nothing.
        is_changed = mark_different_frames(memory.last_seen, self._performance, self.baked == 0)
        if is_changed.any() and not self._find_baked_action(is_changed):
            changes = sort_changes(
                memory.last_seen, self._performance, self.baked == 0, is_clip_gone
            )
            self._is_renewed = changes.renewed
            self._is_polished &= ~changes.renewed
            # Pushing a loop down into a strip changes the frames beyond the scene, and no others.
            is_polished = keep_runs_touching(changes.polished, self._mark_scene_frames())
            self._is_polished |= is_polished & widen_flags(memory.is_away)
        # Polish that was taken out again is none.
        is_different = mark_different_frames(memory.planned_on, self._performance, self.baked == 0)
        self._is_polished &= is_different | (self.baked > 0)

    def _find_baked_action(self, is_changed: Array) -> bool:
        """Note it if the guard's motion has gone into the artist's keys, and return whether so."""
        memory = self._memory
        is_away = widen_flags(memory.is_away)
        is_unbaked = memory.baked < 1
        played = {
            channel.bone
            for channel, track in memory.motion.items()
            if channel.is_of_bone and (track.away & is_unbaked).any()
        }
        bones = self._anatomy.rig.pose.bones
        constrained = {bone.name for bone in bones if list_guard_constraints(bone)}
        # An earlier release put its constraints on other bones, so none of today's went missing.
        is_older = not constrained.issubset(channel.bone for channel in memory.motion)
        lost = set() if is_older else played - constrained
        if lost and lost != played:
            return self._drop_baked_bones(lost, is_changed)
        is_keyed = self._mark_keyed_frames()
        left = self._measure_left(is_changed & is_away & is_keyed)
        if left > (_LEFT_WITHOUT_CONSTRAINTS if lost else _LEFT_BY_A_BAKE):
            return False
        # A block eases in by less than counts as a change.
        self._is_in_action |= is_away & is_keyed & spread_flags(is_changed, get_frame_rate() / 2)
        self._is_renewed = is_changed & is_away & ~self._is_in_action
        return True

    def _drop_baked_bones(self, lost: set[str], is_changed: Array) -> bool:
        """Hold the blocks without the offsets of some bones, if only those were baked."""
        motion = self._memory.motion
        channels = [channel for channel in motion if channel.is_of_bone and channel.bone in lost]
        is_away = np.any([motion[channel].away for channel in channels], axis=0)
        is_keyed = self._mark_keyed_frames()
        memory = self._memory
        # The keys of a bake move the pose toward the guard's, on all its frames.
        is_nearer = self._measure_left(is_away & is_keyed) < 1
        if not is_nearer or is_changed[is_away & self._mark_scene_frames()].mean() < 0.8:
            return False
        is_baked = is_keyed & spread_flags(is_changed, get_frame_rate() / 2)
        for channel in channels:
            matrices, away = motion[channel]
            motion[channel] = Track(weaken_offsets(matrices, 1.0 * ~is_baked), away & ~is_baked)
        self._is_polished |= is_changed & widen_flags(memory.is_away | is_away)
        return True

    def _measure_left(self, rows: Array) -> float:
        """Return how much of the guard's motion on some frames the performance lacks."""
        memory = self._memory
        rows = rows & self._mark_scene_frames()
        return measure_guard_left(
            self._landmarks[rows], memory.unguarded[rows], memory.guarded[rows]
        )

    def _mark_scene_frames(self) -> Array:
        scene = bpy.context.scene
        frames = np.array(self._frames)
        return (frames >= scene.frame_start) & (frames <= scene.frame_end)

    def _mark_keyed_frames(self) -> Array:
        """Flag the frames of the rig's action. Where it reaches an end of the scene, it goes on."""
        animation = self._anatomy.rig.animation_data
        scene = bpy.context.scene
        first, last = (
            animation.action.frame_range if animation and animation.action else (-np.inf, np.inf)
        )
        frames = np.array(self._frames).clip(scene.frame_start, scene.frame_end)
        return (frames >= first) & (frames <= last)

    def _assign_polish(self, handed_back: Collection[ShotKey]) -> Array:
        """Return each frame's polished block. Polish that has none left is a new performance."""
        times = np.array([block.frame - self._frames.start for block in self._blocks.values()])
        owners = assign_polish(self._is_polished, times, get_frame_rate())
        released = [index for index, key in enumerate(self._blocks) if key in handed_back]
        owners[np.isin(owners, released) & (self.baked == 0)] = -1
        self._is_renewed |= self._is_polished & (owners < 0)
        self._is_renewed |= mark_times(len(owners), times[released])
        self._is_polished &= owners >= 0
        return owners

    def _follow_rig(self) -> Motion:
        """Return the remembered motion, with the shields taken along if the rig has moved."""
        move = self._rig_poses @ invert_matrices(self._memory.rig_poses)
        motion: dict[Channel, Track] = {}
        for channel, track in self._memory.motion.items():
            is_in_world = channel.shield and channel.purpose != Purpose.GRIP
            motion[channel] = Track(move @ track.matrices, track.away) if is_in_world else track
        return motion

    def _keep_where_held(self, earlier: Array, current: Array) -> Array:
        """Return (F, ., .) values: the earlier ones on held frames that have them."""
        is_kept = self.is_held & ~np.isnan(self._memory.last_seen[:, 0])
        return np.where(is_kept[:, None, None], earlier, current)

    def _find_row(self, frame: float) -> int:
        return min(max(round(frame) - self._frames.start, 0), len(self._frames) - 1)


def list_clips(rig: Object) -> list[str]:
    """Return the names of the artist's actions that play on a rig."""
    players: list[Any] = (
        [rig.animation_data, *get_playing_strips(rig)] if rig.animation_data else []
    )
    actions = [player.action for player in players]
    return sorted({action.name for action in actions if action and is_artists(action)})
