"""Keeps a sound strip in the Sequencer for each cue, around what the artist does to the strips.

A strip moves with its cue, and so keeps its cuts, its fades, its sound and its meta strip. A
duplicate that was put elsewhere is the artist's.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import bpy
from bpy.types import Sound

from ...common.compat import (
    STRIP_END,
    STRIP_ORIGIN,
    STRIP_START,
    STRIP_TRIMS,
    ensure_sequencer_strips,
    get_strips,
)
from ...common.data import discard
from ...common.lookup import format_names, rpt_
from ...common.metadata import METADATA_KEY
from ...common.ownership import find_changes, read_values, write_values

_LAID = "shield_cast_cues"
"""A custom property of the scene: the cues that were given a strip, which may be deleted since."""
_CHANNELS = range(1, 129)
_UNCUT: dict[str, int] = dict.fromkeys(STRIP_TRIMS, 0)
_LEVELS = ("volume", "pan", "mute", "color_tag")
_FAR_AWAY = 500_000
"""Strips wait from this frame on as they move, or Blender would push them off each other."""


class WantedStrip(NamedTuple):
    """Describes the strip that one cue asks for."""

    cue: str
    """A text that stays the same as the cue moves."""
    event: str
    frame: int
    sound: Sound


@dataclass
class _Laid:
    """Holds the strip that we laid for one cue, or the parts that the artist has cut it into."""

    event: str
    frame: int
    parts: list[Any] = field(default_factory=list)

    def is_edited(self, sound: Sound | None) -> bool:
        """Return whether the artist has cut or moved it, or has replaced this `sound`."""
        strip, *others = self.parts
        is_cut = others or find_changes(_UNCUT, read_values(strip, STRIP_TRIMS))
        return bool(is_cut) or _read_origin(strip) != self.frame or strip.sound != sound


class _Sequencer:
    """Moves, adds and removes strips, each on a channel where it is on time."""

    def __init__(self) -> None:
        scene = bpy.context.scene
        ensure_sequencer_strips(scene)
        self._editor: Any = scene.sequence_editor
        self._metas: dict[Any, Any] = dict(_walk_strips(self._editor, None))
        """The meta strip that each strip is in, or None."""
        self._spans: defaultdict[object, dict[Any, range]] = defaultdict(dict)
        """By meta strip and channel, the frames that each strip takes."""
        self._waiting_frame = _FAR_AWAY
        for strip, meta in self._metas.items():
            self._spans[meta, strip.channel][strip] = _read_span(strip)
        homes = Counter(self._metas[strip] for strip in self.list_ours())
        self._home = homes.most_common(1)[0][0] if homes else None
        """New strips join the meta strip that has most of ours."""

    def list_ours(self) -> list[Any]:
        """Return the strips that we laid, with their parts and their duplicates."""
        return [strip for strip in self._metas if METADATA_KEY in strip]

    def remove(self, strip: Any) -> None:
        """Delete a strip."""
        meta = self._metas.pop(strip)
        self._spans[meta, strip.channel].pop(strip, None)
        get_strips(meta or self._editor).remove(strip)

    def add(self, wanted: WantedStrip) -> Any:
        """Add a strip that waits to be placed."""
        return self._add_to(self._home, wanted)

    def replace(self, strip: Any, wanted: WantedStrip) -> Any:
        """Delete a strip, and add one with its levels that waits to be placed."""
        meta = self._metas[strip]
        levels = read_values(strip, _LEVELS)
        self.remove(strip)
        new_strip = self._add_to(meta, wanted)
        write_values(new_strip, levels)
        return new_strip

    def lift(self, strip: Any) -> bool:
        """Have a strip wait to be placed. Return whether its meta strip let it be heard."""
        meta = self._metas[strip]
        span = self._spans[meta, strip.channel].pop(strip)
        _shift(strip, self._waiting_frame - span.start)
        self._waiting_frame += len(span)
        return not meta or span.start in _read_span(meta)

    def place(
        self, strip: Any, wanted: WantedStrip, offset: int = 0, is_heard: bool = True
    ) -> bool:
        """Put a waiting strip `offset` frames after its cue, if it can on its own channel.

        If no channel is free then, delete it and return False.
        """
        meta = self._metas[strip]
        shift = wanted.frame + offset - _read_origin(strip)
        waiting = _read_span(strip)
        span = range(waiting.start + shift, waiting.stop + shift)
        own_channel = [strip.channel] if METADATA_KEY in strip else []
        for channel in (*own_channel, *_CHANNELS):
            taken = self._spans[meta, channel]
            if any(span.start < other.stop and other.start < span.stop for other in taken.values()):
                continue
            settings = (meta or self._editor).channels[channel]
            if channel in own_channel or not (settings.mute or settings.lock):
                strip.channel = channel
                _shift(strip, shift)
                _mark(strip, wanted)
                taken[strip] = span
                self._widen_metas(meta if is_heard else None, span)
                return True
        self.remove(strip)
        return False

    def _add_to(self, meta: Any, wanted: WantedStrip) -> Any:
        strips = get_strips(meta or self._editor)
        name = _name_strip(wanted.event, wanted.frame)
        with _open_file(wanted.sound) as file:
            strip = strips.new_sound(name, file, 1, self._waiting_frame)
        # Blender 4 loads the file again for each strip.
        loaded = strip.sound
        strip.sound = wanted.sound
        if not loaded.users:
            discard([loaded])
        self._metas[strip] = meta
        self._waiting_frame = _read_span(strip).stop
        return strip

    def _widen_metas(self, meta: Any, span: range) -> None:
        """Move the handles of a meta strip and of those around it, or they would cut `span` off."""
        while meta:
            around = self._metas[meta]
            del self._spans[around, meta.channel][meta]
            if span.stop > getattr(meta, STRIP_END):
                setattr(meta, STRIP_END, span.stop)
            if span.start < getattr(meta, STRIP_START):
                setattr(meta, STRIP_START, span.start)
            self._spans[around, meta.channel][meta] = _read_span(meta)
            meta = around


def is_readable(sound: Sound) -> bool:
    """Return whether Blender can play the sound."""
    is_there = sound.packed_file or Path(bpy.path.abspath(sound.filepath)).is_file()
    return bool(is_there and sound.samplerate)


def lay_strips(
    wanted: list[WantedStrip], earlier_sounds: Mapping[str, Sound], *, restores_deleted: bool
) -> tuple[int, list[str]]:
    """Make our strips match those `wanted`. Return how many cues have one, and the warnings.

    `earlier_sounds` has the sound that each event's strips were laid with. A strip that the artist
    has deleted stays away, unless this `restores_deleted` or they have deleted them all.
    """
    scene = bpy.context.scene
    sequencer = _Sequencer()
    groups = _group_strips(sequencer.list_ours())
    laid_by_cue, unwanted = _match_strips(groups, wanted)
    deleted = set()
    if groups and not restores_deleted:
        deleted = {each.cue for each in wanted}.intersection(scene.get(_LAID, ()))
        deleted.difference_update(laid_by_cue)

    kept = []
    missing = []
    sounding = set()
    # Those that are settled go first, as a second of one sound on one frame would only be louder.
    settled = {*laid_by_cue, *deleted}
    for each in sorted(wanted, key=lambda each: each.cue not in settled):
        is_doubled = (each.event, each.frame) in sounding
        sounding.add((each.event, each.frame))
        laid = laid_by_cue.get(each.cue)
        if laid and is_doubled and not laid.is_edited(earlier_sounds.get(each.event)):
            unwanted.append(laid)
        elif laid:
            kept.append((each, laid))
        elif not is_doubled and each.cue not in deleted:
            missing.append(each)

    warnings = _drop_strips(sequencer, unwanted, earlier_sounds)
    crowded_out = _move_strips(sequencer, kept, earlier_sounds)
    unreadable = {sound for sound in {each.sound for each in missing} if not is_readable(sound)}
    for each in missing:
        if each.sound in unreadable:
            continue
        strip = sequencer.add(each)
        if not sequencer.place(strip, each):
            crowded_out += 1
    for sound in unreadable:
        text = rpt_('Cannot read the sound "{}", so new events get no strips: choose another')
        warnings.append(text.format(sound.filepath))
    if crowded_out:
        text = rpt_("No channel of the Sequencer is free for {:,} of the sounds: use shorter ones")
        warnings.append(text.format(crowded_out))
    heard = {strip[METADATA_KEY]["cue"] for strip in sequencer.list_ours()}
    scene.pop(_LAID, None)
    if heard:
        scene[_LAID] = sorted(heard | deleted)
    return len(heard), warnings


def _group_strips(strips: list[Any]) -> dict[tuple[str, str, int], _Laid]:
    """Return our strips by their cue, event and frame, and hand duplicates to the artist."""
    groups: dict[tuple[str, str, int], _Laid] = {}
    for strip in strips:
        metadata = strip[METADATA_KEY]
        if isinstance(metadata, str):
            # Earlier releases stored a text such as "Hit 12".
            event, frame = metadata.upper().split()
            metadata = {"cue": "", "event": event, "frame": int(frame)}
        key = metadata["cue"], metadata["event"], metadata["frame"]
        groups.setdefault(key, _Laid(*key[1:])).parts.append(strip)
    for laid in groups.values():
        # The parts of a strip that was cut play one sound from one frame.
        _, origin = min((abs(each - laid.frame), each) for each in map(_read_origin, laid.parts))
        for strip in laid.parts[:]:
            if _read_origin(strip) != origin:
                laid.parts.remove(strip)
                del strip[METADATA_KEY]
    return groups


def _match_strips(
    groups: Mapping[tuple[str, str, int], _Laid], wanted: list[WantedStrip]
) -> tuple[dict[str, _Laid], list[_Laid]]:
    """Return the strips that each wanted cue has, and those whose cue is gone.

    A cue whose shot was renamed knows its strips by their event and their frame.
    """
    cues = {each.cue for each in wanted}
    laid_by_cue = {}
    strays = defaultdict(list)
    for (cue, event, frame), laid in groups.items():
        if cue in cues and cue not in laid_by_cue:
            laid_by_cue[cue] = laid
        else:
            strays[event, frame].append(laid)
    for each in wanted:
        if each.cue not in laid_by_cue and strays[each.event, each.frame]:
            laid_by_cue[each.cue] = strays[each.event, each.frame].pop()
    return laid_by_cue, [laid for at_one_time in strays.values() for laid in at_one_time]


def _drop_strips(
    sequencer: _Sequencer, unwanted: list[_Laid], earlier_sounds: Mapping[str, Sound]
) -> list[str]:
    """Remove strips, but hand those that the artist has edited to them, with a warning."""
    names = []
    for laid in unwanted:
        if not laid.is_edited(earlier_sounds.get(laid.event)):
            sequencer.remove(laid.parts[0])
            continue
        for strip in laid.parts:
            del strip[METADATA_KEY]
            names.append(strip.name)
    text = rpt_("You edited the sound strip {}, so it stays, though its event is gone")
    return [text.format(format_names(names))] if names else []


def _move_strips(
    sequencer: _Sequencer,
    kept: list[tuple[WantedStrip, _Laid]],
    earlier_sounds: Mapping[str, Sound],
) -> int:
    """Give strips their cues' frames and sounds. Return for how many there was no room."""
    waiting = []
    for wanted, laid in kept:
        earlier_sound = earlier_sounds.get(laid.event)
        is_edited = laid.is_edited(earlier_sound)
        for strip in laid.parts:
            offset = _read_origin(strip) - laid.frame
            is_outdated = strip.sound == earlier_sound != wanted.sound
            if is_outdated and not is_edited:
                # Only a new strip gets the length of the new sound.
                waiting.append((sequencer.replace(strip, wanted), wanted, 0, True))
                continue
            if is_outdated:
                strip.sound = wanted.sound
            if wanted.frame == laid.frame:
                _mark(strip, wanted)
                continue
            if strip.name == _name_strip(laid.event, laid.frame):
                strip.name = _name_strip(wanted.event, wanted.frame)
            waiting.append((strip, wanted, offset, sequencer.lift(strip)))
    return sum(not sequencer.place(*arguments) for arguments in waiting)


def _mark(strip: Any, wanted: WantedStrip) -> None:
    strip[METADATA_KEY] = {"cue": wanted.cue, "event": wanted.event, "frame": wanted.frame}


def _name_strip(event: str, frame: int) -> str:
    return f"{event.title()} {frame}"


def _walk_strips(holder: Any, meta: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each strip of the Sequencer or of a meta strip, with the meta strip that it is in."""
    for strip in get_strips(holder):
        yield strip, meta
        if strip.type == "META":
            yield from _walk_strips(strip, strip)


def _read_span(strip: Any) -> range:
    return range(getattr(strip, STRIP_START), getattr(strip, STRIP_END))


def _read_origin(strip: Any) -> int:
    """Return the frame on which the strip's sound starts, or would start had it not been cut."""
    return round(getattr(strip, STRIP_ORIGIN) - getattr(strip, STRIP_TRIMS[0]))


def _shift(strip: Any, frames: int) -> None:
    """Move a strip in time. Blender moves its keys along."""
    setattr(strip, STRIP_ORIGIN, getattr(strip, STRIP_ORIGIN) + frames)


@contextmanager
def _open_file(sound: Sound) -> Iterator[str]:
    """Yield the path of a file with the sound. That of a packed one may be gone, or differ."""
    if not sound.packed_file:
        yield sound.filepath
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"packed{Path(sound.filepath).suffix}")
        path.write_bytes(sound.packed_file.data)  # pyright: ignore[reportArgumentType]
        yield str(path)
