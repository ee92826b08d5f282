"""Gives a guard from before format 6 the memory by which polish and Bake Action are recognised.

Only a solve can make a memory, and that would make opening slow. So opening takes a snapshot of
the character's animation. Once that has been edited, the next command first solves the fight on
the snapshot, and keeps nothing of that solve but the memory.
"""

from collections.abc import Iterable
from contextlib import ExitStack, suppress

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError
from ..common.changes import digest_object
from ..common.jobs import run_job
from ..common.metadata import METADATA_KEY, Role, find_objects, pack_list
from ..fight.commands.remembering import remember_job
from ..fight.guard.held import list_clips
from ..fight.guard.memory import OPENED, read_memory, store_memory
from ..fight.solve import load_fight
from .snapshots import play_snapshot, take_snapshot


def find_older_guards(objects: Iterable[Object]) -> list[Object]:
    """Return the guards among some objects that are from before format 6, and have no snapshot."""
    guards = [obj for obj in find_objects(Role.GUARD, objects) if not obj.library]
    return [each for each in guards if each[METADATA_KEY]["format"] < 6 and OPENED not in each]


def keep_snapshots(guards: Iterable[Object]) -> None:
    """Store on each guard how its character is animated now."""
    for guard in guards:
        rig = guard[METADATA_KEY].get("character")
        if rig and rig.pose and not rig.library:
            guard[OPENED] = {
                "animation": take_snapshot(rig),
                "digest": _digest(rig),
                "clips": pack_list(list_clips(rig)),
            }


def remember_older_guards(guards: Iterable[Object]) -> None:
    """Turn the snapshots of the scene's `guards` into memories, if a character has been edited."""
    rigs = {guard: guard[METADATA_KEY].get("character") for guard in guards if OPENED in guard}
    edited = [
        guard for guard, rig in rigs.items() if rig and _digest(rig) != guard[OPENED]["digest"]
    ]
    if not edited:
        return
    clips = {guard: list(guard[OPENED]["clips"].values()) for guard in edited}
    # The command that follows names whatever is wrong with the fight.
    with suppress(ShieldCastError), ExitStack() as undo:
        fight = load_fight()
        for guard in edited:
            play_snapshot(rigs[guard], guard[OPENED]["animation"], undo)
        run_job(remember_job(fight))
    for guard in edited:
        _name_clips(guard, rigs[guard], clips[guard])


def _digest(rig: Object) -> str:
    return digest_object(rig, in_detail=True)[1]


def _name_clips(guard: Object, rig: Object, clips: list[str]) -> None:
    """Have a new memory name the artist's own actions, and not the snapshot's copies."""
    memory = read_memory(guard, rig)
    if memory:
        memory.clips = np.array(clips, str)
        store_memory(guard, rig, memory)
