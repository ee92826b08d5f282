"""What a guard remembers of its last solve, so that polished and baked blocks can be played again.

Unlike the record of the solve, this is no cache: what the animator has approved rests on it.
"""

import io
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.polish.performance import LANDMARK_COUNT
from ....solvers.polish.tracks import Track, align_rows, tile_identity
from ....solvers.vectors import widen_flags
from ...common.choices import Hands
from ...common.lookup import deduplicate
from ...common.metadata import pack_list, read_metadata, update_metadata
from .motion import Channel, Motion, Purpose
from .threats import ShotKey

_PROPERTY = "_played"
OPENED = "_opened"
"""The property in which a guard of an earlier release, which has no memory, keeps a snapshot."""
_OBJECTS = "played_objects"
"""The entry of the guard's metadata with the shots and the shields that the arrays refer to."""
HANDS = (None, Hands.LEFT, Hands.RIGHT, Hands.BOTH)
_NO_SPOT = (np.nan,) * 3


class KeptBlock(NamedTuple):
    """Says when the character acted on a shot, and where that struck."""

    frame: float
    cause: float
    """It changes when the shot does, or the guard's settings."""
    listed_frame: float
    """The frame that its volley had for the shot, or 0."""
    hand: int
    """The place in HANDS of the hand that took it."""
    shield: Object | None = None
    hit_frame: float = 0.0
    spot: tuple[float, ...] = _NO_SPOT
    """In the shield's own space."""


@dataclass
class Memory:
    """Holds what a guard played on F frames, and the performance that it played over."""

    frames: range
    planned_on: Array
    """The performance before any polish."""
    last_seen: Array
    """The performance at the last solve, or on a baked frame before it was baked."""
    rig_poses: Array
    chests: Array
    """(F, 4, 4) in the rig's space, where shots at the body were aimed."""
    unguarded: Array
    guarded: Array
    """(F, LANDMARK_COUNT, 3) landmarks in the rig's space, without the guard and with it."""
    is_polished: Array
    is_in_action: Array
    """(F,) whether the artist's own keys have the guard's motion, as after Bake Action."""
    baked: Array
    """(F,) the share of the motion that keys of either kind have."""
    clips: Array
    """The names of the artist's actions that played."""
    motion: Motion = field(default_factory=dict)
    """All of it, with the share that is baked."""
    blocks: dict[ShotKey, KeptBlock] = field(default_factory=dict)
    steadied: float = np.nan
    """The trace of the plan, if some blocks were played as before in place of that plan's."""

    @property
    def is_away(self) -> Array:
        """Return (F,) flags for the frames on which the guard moves anything."""
        flags = [track.away for track in self.motion.values()]
        return np.any([np.zeros(len(self.frames), bool), *flags], axis=0)

    def align(self, frames: range) -> "Memory":
        """Return the memory with a row for each of other frames."""
        if frames == self.frames:
            return self
        aligned = build_blank_memory(frames, self.planned_on.shape[1])
        first = self.frames.start
        for name in _ROW_FIELDS:
            setattr(
                aligned,
                name,
                align_rows(getattr(self, name), first, frames, getattr(aligned, name)),
            )
        for channel, (matrices, away) in self.motion.items():
            aligned.motion[channel] = Track(
                align_rows(matrices, first, frames, np.eye(4)), align_rows(away, first, frames, 0)
            )
        aligned.clips = self.clips
        aligned.blocks = self.blocks
        aligned.steadied = self.steadied
        return aligned


_ROW_FIELDS = [each.name for each in fields(Memory)][1:-4]


def build_blank_memory(frames: range, width: int) -> Memory:
    """Return the memory of a guard that has played nothing. A performance has `width` columns."""
    count = len(frames)
    return Memory(
        frames=frames,
        planned_on=np.full((count, width), np.nan),
        last_seen=np.full((count, width), np.nan),
        rig_poses=tile_identity(count),
        chests=np.full((count, 4, 4), np.nan),
        unguarded=np.zeros((count, LANDMARK_COUNT, 3)),
        guarded=np.zeros((count, LANDMARK_COUNT, 3)),
        is_polished=np.zeros(count, bool),
        is_in_action=np.zeros(count, bool),
        baked=np.zeros(count),
        clips=np.array([], str),
    )


def store_memory(guard: Object, rig: Object, memory: Memory) -> None:
    """Keep a memory on the guard's object."""
    shields = [each.shield for each in (*memory.motion, *memory.blocks.values())]
    objects = deduplicate([None, *shields, *(shot for shot, _ in memory.blocks)])
    arrays = {name: getattr(memory, name) for name in (*_ROW_FIELDS, "clips")}
    arrays["frames"] = np.array([memory.frames.start, memory.frames.stop])
    arrays["steadied"] = np.array(memory.steadied)
    bones = rig.pose.bones
    channels = [
        (*each[:2], bones.find(each.bone), objects.index(each.shield)) for each in memory.motion
    ]
    arrays["channels"] = np.array(channels, str)
    arrays["away"] = np.array([track.away for track in memory.motion.values()], bool)
    rows = [track.matrices[_mark_stored(each, track), :3] for each, track in memory.motion.items()]
    arrays["matrices"] = np.concatenate([np.empty((0, 3, 4)), *rows], dtype=np.float32)
    blocks = []
    for (shot, index), block in memory.blocks.items():
        shield = objects.index(block.shield)
        blocks.append(
            [objects.index(shot), index, shield, *block[:4], block.hit_frame, *block.spot]
        )
    arrays["blocks"] = np.array(blocks, float)
    stored = io.BytesIO()
    np.savez(stored, **arrays)
    # Written over an earlier value, bytes are cut off at their first zero.
    guard.pop(_PROPERTY, None)
    guard[_PROPERTY] = stored.getvalue()
    update_metadata(guard, **{_OBJECTS: pack_list(objects)})


def read_memory(guard: Object, rig: Object) -> Memory | None:
    """Return what a guard remembers, less what concerns deleted bones and objects."""
    if _PROPERTY not in guard:
        return None
    with np.load(io.BytesIO(guard[_PROPERTY])) as stored:
        arrays = dict(stored)
    objects = {int(index): obj for index, obj in read_metadata(guard).get(_OBJECTS, {}).items()}
    frames = range(*arrays["frames"].tolist())
    memory = Memory(frames, **{name: arrays[name] for name in (*_ROW_FIELDS, "clips")})
    memory.steadied = float(arrays.get("steadied", np.nan))

    bones = rig.pose.bones
    used = 0
    for (purpose, bone, index, shield), away in zip(
        arrays["channels"].tolist(), arrays["away"], strict=True
    ):
        if bone and bone not in bones:
            # A bone that was renamed keeps its place in the list.
            bone = bones[int(index)].name if int(index) < len(bones) else None
        channel = Channel(Purpose(purpose), bone or "", objects.get(int(shield)))
        track = Track(tile_identity(len(frames)), away)
        rows = np.flatnonzero(_mark_stored(channel, track))
        track.matrices[rows, :3] = arrays["matrices"][used : used + len(rows)]
        used += len(rows)
        if bone is not None and (channel.shield or channel.is_of_bone):
            memory.motion[channel] = track

    for shot, index, shield, *numbers in arrays["blocks"].tolist():
        obj = objects.get(int(shot))
        if obj:
            frame, cause, listed_frame, hand, hit_frame, *spot = numbers
            memory.blocks[obj, int(index)] = KeptBlock(
                frame,
                cause,
                listed_frame,
                int(hand),
                objects.get(int(shield)),
                hit_frame,
                tuple(spot),
            )
    return memory


def _mark_stored(channel: Channel, track: Track) -> Array:
    """Flag the rows of a track that are worth storing. A bone's others change nothing."""
    return widen_flags(track.away) | (not channel.is_of_bone)
