"""Cues: the moments of the fight that make a sound, and a strip in the Sequencer for each."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import bpy
from bpy.types import Sound

from ....errors import ShieldCastError, n_
from ....solvers.vectors import run_starts
from ...common.arrays import column
from ...common.compat import RELATIVE_PATHS, strips_in
from ...common.data import discard
from ...common.lookup import rpt_, translate_error
from ...common.metadata import METADATA_KEY, Role, objects_with
from ...common.options import option, with_options
from ...common.timeline import seen_at
from ...common.values import Outcome
from ...shields.look.wear import Wear, is_worn
from ..impacts.found import Found, Impact
from ..impacts.records import fight_object, stored_impacts
from ..projectiles.base import numbered
from ..volley.bolts import shown_arcs, sizes_of
from .base import ObjectPool, Output

_SOUNDS = "shield_cast_sounds"
"""On the scene: the sound for each kind of event."""


class Cue(NamedTuple):
    frame: float
    """Of the keys, so before Time Stretching."""
    event: str
    shot: str
    target: str
    size: float


Firing = tuple[str, Any, float]
"""A shot's name, its first arc, and its radius."""


def firings() -> Iterator[Firing]:
    for volley in objects_with(Role.VOLLEY):
        arcs = shown_arcs(volley)
        arcs = arcs[run_starts(arcs["id"])]
        for arc, size in zip(arcs, sizes_of(volley, arcs).tolist(), strict=True):
            yield numbered(volley.name, int(arc["id"])), arc, size


def cues(hits: Iterable[Impact]) -> list[Cue]:
    """In order of time. A shot's first impact is a HIT, and each later one a RICOCHET."""
    found = []
    first_targets = {}
    breaking = {}
    for hit in hits:
        event = "RICOCHET" if hit.name in first_targets else "HIT"
        found.append(Cue(hit.frame, event, hit.name, hit.target.name, hit.size))
        first_targets.setdefault(hit.name, hit.target.name)
        breaking[hit.target, round(hit.frame, 2)] = hit.name
    for name, arc, size in firings():
        found.append(Cue(arc["start"], "FIRE", name, first_targets.get(name, ""), size))
    for shield in filter(is_worn, bpy.context.scene.objects):
        for frame, _ in Wear.on(shield).gaps():
            shot = breaking.get((shield, round(frame, 2)), "")
            found.append(
                Cue(frame, "BREAK", shot, shield.name, column(shield.matrix_world, 0).length)
            )
    return sorted(found, key=lambda cue: round(cue.frame, 2))


def _sound_file(name: str, description: str) -> str:
    return option("", name, description, subtype="FILE_PATH", options=RELATIVE_PATHS)


@with_options
def set_sounds(
    *,
    fire: str = _sound_file("Fire", "The sound of a gun"),
    hit: str = _sound_file("Hit", "The sound of a shot's first impact"),
    ricochet: str = _sound_file("Ricochet", "The sound of its later impacts"),
    breaking: str = _sound_file("Break", "The sound of a shield that breaks"),
) -> Outcome:
    """A sound strip at each such event, now and after every Update. No file means no strips."""
    files = {"FIRE": fire, "HIT": hit, "RICOCHET": ricochet, "BREAK": breaking}
    scene = bpy.context.scene
    earlier = set(bpy.data.sounds)
    with ExitStack() as undo:
        undo.callback(lambda: discard(s for s in set(bpy.data.sounds) - earlier if not s.users))
        sounds = {
            event: bpy.data.sounds.load(str(file), check_existing=True)
            for event, file in files.items()
            if file
        }
        fight = fight_object()
        count = _lay_strips(sounds, stored_impacts(fight) if fight else ())
        scene[_SOUNDS] = sounds
    return Outcome((), rpt_("Sound strips: {:,}").format(count))


class SoundStrips(Output):
    def write(self, found: Found, stock: ObjectPool) -> Iterator[str]:
        try:
            if sounds := bpy.context.scene.get(_SOUNDS):
                _lay_strips(
                    {event: sound for event, sound in sounds.items() if sound}, found.impacts
                )
        except ShieldCastError as error:
            yield translate_error(error)


def _lay_strips(sounds: Mapping[str, Sound], hits: Iterable[Impact]) -> int:
    """One that is still right stays, with its volume and all else that the artist gave it."""
    for sound in sounds.values():
        is_there = sound.packed_file or Path(bpy.path.abspath(sound.filepath)).is_file()
        if not (is_there and sound.samplerate):
            raise ShieldCastError(
                n_('Cannot read the sound "{}", so the strips stay as they were: choose another'),
                sound.filepath,
            )
    wanted = {}
    for cue in cues(hits):
        if sound := sounds.get(cue.event):
            frame = round(seen_at(cue.frame))
            # Two of one sound on one frame would only be louder.
            wanted[f"{cue.event.title()} {frame}", sound] = frame
    count = len(wanted)
    strips = strips_in(bpy.context.scene)
    for strip in [strip for strip in strips if METADATA_KEY in strip]:
        if wanted.pop((strip[METADATA_KEY], strip.sound), None) is None:
            strips.remove(strip)
    for (name, sound), frame in wanted.items():
        strip = strips.new_sound(name, sound.filepath, 1, frame)
        strip[METADATA_KEY] = name
        # Blender 4 loads the file again for each strip.
        loaded = strip.sound
        strip.sound = sound
        discard({loaded} - {sound})
        # Setting it moves the strip up to the first channel that is free.
        strip.channel = 1
    return count
