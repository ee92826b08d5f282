"""Lists the moments of the fight that make a sound, and lays a Sequencer strip at each."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import bpy
from bpy.types import Sound

from ....errors import ShieldCastError, n_
from ...common.arrays import get_matrix_column
from ...common.compat import RELATIVE_PATHS, ensure_sequencer_strips
from ...common.data import discard
from ...common.lookup import rpt_, translate_error
from ...common.metadata import METADATA_KEY, Role, find_objects
from ...common.options import option, with_options
from ...common.timeline import to_timeline_frame
from ...common.values import Outcome
from ...shields.look.wear import Wear, is_worn
from ..impacts.found import Found, Impact
from ..impacts.records import find_fight_object, read_impacts
from ..projectiles.base import format_shot_name
from ..volley.bolts import find_arc_radii
from .base import ObjectPool, Output
from .flashes import read_first_arcs

_SOUNDS = "shield_cast_sounds"
"""A custom property of the scene, with the sound for each kind of event."""


class Cue(NamedTuple):
    """A moment that makes a sound."""

    frame: float
    """It is counted as keys are, so before Time Stretching."""
    event: str
    """FIRE, HIT, RICOCHET or BREAK."""
    shot: str
    target: str
    size: float
    """The shot's radius, or for a break the shield's width."""


Firing = tuple[str, Any, float]
"""A shot's name, its first arc, and its radius."""


def gather_firings() -> Iterator[Firing]:
    """Yield each shot of the scene's volleys, as it leaves its gun."""
    for volley in find_objects(Role.VOLLEY):
        arcs = read_first_arcs(volley)
        for arc, size in zip(arcs, find_arc_radii(volley, arcs).tolist(), strict=True):
            yield format_shot_name(volley.name, int(arc["id"])), arc, size


def gather_cues(hits: Iterable[Impact]) -> list[Cue]:
    """Return the cues of these impacts, and of the scene's guns and breaks, in order of time.

    A shot's first impact is a HIT, and each later one a RICOCHET.
    """
    all_cues = []
    first_targets = {}
    shots_by_target_and_frame = {}
    for hit in hits:
        event = "RICOCHET" if hit.name in first_targets else "HIT"
        all_cues.append(Cue(hit.frame, event, hit.name, hit.target.name, hit.size))
        first_targets.setdefault(hit.name, hit.target.name)
        shots_by_target_and_frame[hit.target, round(hit.frame, 2)] = hit.name
    for shot, arc, size in gather_firings():
        all_cues.append(Cue(arc["start"], "FIRE", shot, first_targets.get(shot, ""), size))
    for shield in filter(is_worn, bpy.context.scene.objects):
        width = get_matrix_column(shield.matrix_world, 0).length
        for frame, _ in Wear.on(shield).list_gaps():
            shot = shots_by_target_and_frame.get((shield, round(frame, 2)), "")
            all_cues.append(Cue(frame, "BREAK", shot, shield.name, width))
    return sorted(all_cues, key=lambda cue: round(cue.frame, 2))


def _declare_sound_option(name: str, description: str) -> str:
    return option("", name, description, subtype="FILE_PATH", options=RELATIVE_PATHS)


@with_options
def set_sounds(
    *,
    fire: str = _declare_sound_option("Fire", "The sound of a gun"),
    hit: str = _declare_sound_option("Hit", "The sound of a shot's first impact"),
    ricochet: str = _declare_sound_option("Ricochet", "The sound of its later impacts"),
    breaking: str = _declare_sound_option("Break", "The sound of a shield that breaks"),
) -> Outcome:
    """Lay a sound strip at each such event, now and after every Update. No file means no strips."""
    files = {"FIRE": fire, "HIT": hit, "RICOCHET": ricochet, "BREAK": breaking}
    scene = bpy.context.scene
    earlier_sounds = set(bpy.data.sounds)
    try:
        sounds = {}
        for event, file in files.items():
            if file:
                sounds[event] = bpy.data.sounds.load(str(file), check_existing=True)
        fight = find_fight_object()
        count = _lay_strips(sounds, read_impacts(fight) if fight else ())
        scene[_SOUNDS] = sounds
    finally:
        # A refusal must leave no sound in the file.
        new_sounds = set(bpy.data.sounds) - earlier_sounds
        discard(sound for sound in new_sounds if not sound.users)
    return Outcome((), rpt_("Sound strips: {:,}").format(count))


class SoundStrips(Output):
    """The sound strips, once the artist has chosen sounds."""

    def write(self, found: Found, pool: ObjectPool) -> Iterator[str]:
        """Lay the strips again, or yield a warning if a sound cannot be read."""
        stored_sounds = bpy.context.scene.get(_SOUNDS)
        if not stored_sounds:
            return
        sounds = {event: sound for event, sound in stored_sounds.items() if sound}
        try:
            _lay_strips(sounds, found.impacts)
        except ShieldCastError as error:
            yield translate_error(error)


def _require_readable(sound: Sound) -> None:
    is_there = sound.packed_file or Path(bpy.path.abspath(sound.filepath)).is_file()
    if not (is_there and sound.samplerate):
        raise ShieldCastError(
            n_('Cannot read the sound "{}", so the strips stay as they were: choose another'),
            sound.filepath,
        )


def _lay_strips(sounds: Mapping[str, Sound], hits: Iterable[Impact]) -> int:
    """Make our strips match the cues whose event has a sound, and return how many there are.

    A strip that is still right stays, with its volume and all else that the artist gave it.
    """
    for sound in sounds.values():
        _require_readable(sound)
    missing = {}
    for cue in gather_cues(hits):
        sound = sounds.get(cue.event)
        if sound:
            frame = round(to_timeline_frame(cue.frame))
            # Two of one sound on one frame would only be louder.
            missing[f"{cue.event.title()} {frame}", sound] = frame
    count = len(missing)

    strips = ensure_sequencer_strips(bpy.context.scene)
    our_strips = [strip for strip in strips if METADATA_KEY in strip]
    for strip in our_strips:
        key = (strip[METADATA_KEY], strip.sound)
        if key in missing:
            del missing[key]
        else:
            strips.remove(strip)
    for (name, sound), frame in missing.items():
        strip = strips.new_sound(name, sound.filepath, 1, frame)
        strip[METADATA_KEY] = name
        # Blender 4 loads the file again for each strip.
        loaded = strip.sound
        strip.sound = sound
        discard({loaded} - {sound})
        # Setting it moves the strip up to the first channel that is free.
        strip.channel = 1
    return count
