"""Lists the moments of the fight that make a sound, and lays a Sequencer strip at each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import bpy
from bpy.types import Sound

from ....errors import ShieldCastError, n_
from ...common.arrays import get_matrix_column
from ...common.compat import RELATIVE_PATHS
from ...common.data import discard
from ...common.lookup import rpt_
from ...common.metadata import Role, find_objects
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
from .strips import WantedStrip, is_readable, lay_strips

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
                sounds[event] = _load_sound(str(file))
        fight = find_fight_object()
        wanted = _list_wanted_strips(sounds, read_impacts(fight) if fight else ())
        count, warnings = lay_strips(wanted, _read_sounds(), restores_deleted=True)
        scene[_SOUNDS] = sounds
    finally:
        # A refusal must leave no sound in the file.
        new_sounds = set(bpy.data.sounds) - earlier_sounds
        discard(sound for sound in new_sounds if not sound.users)
    return Outcome((), rpt_("Sound strips: {:,}").format(count), tuple(warnings))


class SoundStrips(Output):
    """The sound strips, once the artist has chosen sounds."""

    def write(self, found: Found, pool: ObjectPool) -> list[str]:
        """Make the strips match the cues, and return any warnings."""
        sounds = _read_sounds()
        if not sounds:
            return []
        wanted = _list_wanted_strips(sounds, found.impacts)
        _, warnings = lay_strips(wanted, sounds, restores_deleted=False)
        return warnings


def _read_sounds() -> dict[str, Sound]:
    """Return the sound that the artist has chosen for each kind of event."""
    stored_sounds = bpy.context.scene.get(_SOUNDS, {})
    return {event: sound for event, sound in stored_sounds.items() if sound}


def _load_sound(file: str) -> Sound:
    sound = bpy.data.sounds.load(file, check_existing=True)
    if not is_readable(sound):
        raise ShieldCastError(
            n_('Cannot read the sound "{}", so the strips stay as they were: choose another'),
            sound.filepath,
        )
    return sound


def _list_wanted_strips(sounds: Mapping[str, Sound], hits: Iterable[Impact]) -> list[WantedStrip]:
    """Return a strip for each cue whose event has a sound."""
    wanted = []
    counts = Counter()
    for cue in gather_cues(hits):
        if cue.event not in sounds:
            continue
        # A shot may ricochet several times, and a shield may break again.
        subject = f"{cue.event} {cue.target if cue.event == 'BREAK' else cue.shot}"
        counts[subject] += 1
        frame = round(to_timeline_frame(cue.frame))
        wanted.append(
            WantedStrip(f"{subject} {counts[subject]}", cue.event, frame, sounds[cue.event])
        )
    return wanted
