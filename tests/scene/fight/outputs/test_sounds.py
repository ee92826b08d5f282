"""Sound strips follow their shots and keep the artist's edits, and cues have SMPTE's timecode."""

import csv
import wave

import bpy
import pytest
from fights import post
from flying import emitter, wall
from scenes import change, reopen
from shield_cast import api
from shield_cast.scene.common.compat import (
    STRIP_END,
    STRIP_ORIGIN,
    STRIP_START,
    ensure_sequencer_strips,
    get_action_curves,
    get_strips,
)
from shield_cast.scene.export.cue_sheet import format_timecode

needs_audio = pytest.mark.skipif(
    not bpy.app.build_options.audaspace, reason="This Blender has no audio"
)


def write_sound(path, seconds=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000 * seconds))
    return path


def fire_aloud(folder):
    """Return a volley of four shots, whose hits have a sound of 24 frames."""
    bpy.context.scene.frame_end = 60
    volley = api.add_volley(post(), count=4, response="VANISH", lights=False, sparks=0).shots
    api.set_sounds(hit=write_sound(folder / "hit.wav"))
    return volley


def span(strip):
    return getattr(strip, STRIP_START), getattr(strip, STRIP_END)


def list_strips(holder=None):
    strips = get_strips(holder) if holder else ensure_sequencer_strips(bpy.context.scene)
    return sorted(strips, key=span)


def spans(holder=None):
    return [span(strip) for strip in list_strips(holder)]


def hit_spans(length=24):
    return [(round(hit.frame), round(hit.frame) + length) for hit in api.impacts()]


def retime(volley, index, frames):
    listed = api.shots_of(volley)[index]
    return api.edit_shot(volley, listed.name, frame=listed.frame + frames)


@needs_audio
@pytest.mark.parametrize("cut", ["SOFT", pytest.param("HARD", marks=pytest.mark.slow)])
def test_edited_strips_stay_and_move_with_their_shots(cut, tmp_path):
    volley = fire_aloud(tmp_path)
    split, swapped, faded, deleted = list_strips()
    split.split(span(split)[0] + 10, cut)
    other = swapped.sound = bpy.data.sounds.load(str(write_sound(tmp_path / "other.wav")))
    change(faded, volume=0.25).keyframe_insert("volume", frame=span(faded)[0] + 2)
    setattr(faded, STRIP_ORIGIN, span(faded)[0] + 1)
    ensure_sequencer_strips(bpy.context.scene).remove(deleted)
    before = spans()
    assert not api.update_fight().warnings and spans() == before

    for index in range(4):
        retime(volley, index, -1)
    volley.name = "Renamed"
    assert spans() == [(start - 1, end - 1) for start, end in before] and swapped.sound == other
    (curve,) = get_action_curves(bpy.context.scene)
    assert curve.keyframe_points[0].co[:] == (span(faded)[0] + 2, 0.25)
    api.set_sounds(hit=tmp_path / "hit.wav")
    assert len(spans()) == 5 and hit_spans()[3] in spans()
    (warning,) = api.remove(volley).warnings
    assert "its event is gone" in warning and len(spans()) == 4


@needs_audio
@pytest.mark.slow
def test_a_duplicate_is_the_artists_and_another_sound_keeps_the_volume(tmp_path):
    volley = fire_aloud(tmp_path)
    first = change(list_strips()[0], volume=0.5)
    copy = ensure_sequencer_strips(bpy.context.scene).new_sound("A", first.sound.filepath, 9, 200)
    copy["shield_cast"] = first["shield_cast"].to_dict()
    retime(volley, 0, -2)
    api.set_sounds(hit=write_sound(tmp_path / "long.wav", 2))
    assert spans() == [*hit_spans(48), (200, 224)] and list_strips()[0].volume == 0.5
    assert not api.remove(volley).warnings and spans() == [(200, 224)]


@needs_audio
@pytest.mark.slow
def test_strips_stay_in_their_meta_strip_which_grows_with_them(tmp_path):
    volley = fire_aloud(tmp_path)
    strips = list_strips()
    meta = ensure_sequencer_strips(bpy.context.scene).new_meta("Hits", 9, 1)
    for strip in strips:
        strip.move_to_meta(meta)
    setattr(meta, STRIP_END, hit_spans()[-1][1])
    setattr(meta, STRIP_START, hit_spans()[0][0])
    retime(volley, 0, -2), retime(volley, 3, 3)
    assert spans(meta) == hit_spans() and spans() == [(hit_spans()[0][0], hit_spans()[-1][1])]
    volley["count"] = 6
    api.update_fight()
    assert spans(meta) == hit_spans() and len(spans(meta)) == 6 and list_strips() == [meta]


@needs_audio
@pytest.mark.slow
def test_a_packed_sound_needs_no_file(tmp_path):
    fire_aloud(tmp_path)
    bpy.ops.file.pack_all()
    (tmp_path / "hit.wav").unlink()
    volley = reopen(tmp_path / "packed.blend")["Volley"]
    retime(volley, 1, 1)
    volley["count"] = 5
    assert not api.update_fight().warnings
    assert spans() == hit_spans() and len(spans()) == 5 and len(bpy.data.sounds) == 1


@needs_audio
@pytest.mark.slow
def test_strips_of_an_earlier_release_are_taken_on(tmp_path):
    volley = fire_aloud(tmp_path)
    for strip in list_strips():
        change(strip, volume=0.5)["shield_cast"] = strip.name
    api.update_fight()
    retime(volley, 2, 1)
    assert spans() == hit_spans() and {strip.volume for strip in list_strips()} == {0.5}


@needs_audio
@pytest.mark.slow
def test_no_strip_is_late_when_the_channels_run_out(tmp_path):
    gun = emitter(600, frame_end=150)
    bpy.context.scene.frame_end = 170
    found = api.find_impacts(gun, wall(), look=api.Look("NONE"), sparks=0, lights=False)
    frames = {round(hit.frame) for hit in found.impacts}
    ensure_sequencer_strips(bpy.context.scene)
    bpy.context.scene.sequence_editor.channels[2].mute = True
    (warning,) = api.set_sounds(hit=write_sound(tmp_path / "long.wav", 8)).warnings
    starts = [start for start, _ in spans()]
    assert len(starts) == 127 and set(starts) < frames and f" {len(frames) - 127} " in warning
    assert 2 not in {strip.channel for strip in list_strips()}


@pytest.mark.parametrize(
    ("frame", "rate", "timecode"),
    [
        (86400, 24 / 1.001, "01:00:00:00"),
        (86399, 24 / 1.001, "00:59:59:23"),
        (108000, 30 / 1.001, "01:00:00:00"),
        (1799, 30 / 1.001, "00:00:59:29"),
        (90001, 25, "01:00:00:01"),
        (-1, 24, "23:59:59:23"),
    ],
)
def test_timecode_counts_whole_frames(frame, rate, timecode):
    assert format_timecode(frame, rate) == timecode


@pytest.mark.slow
def test_the_cue_sheet_has_that_timecode(tmp_path):
    scene = change(bpy.context.scene, frame_end=86440, frame_start=86400)
    change(scene.render, fps=24, fps_base=1.001)
    api.add_volley(post(), count=1, response="VANISH")
    api.write_cues(tmp_path / "cues.csv")
    with (tmp_path / "cues.csv").open(encoding="utf-8-sig", newline="") as file:
        *_, row = csv.DictReader(file)
    seconds, frames = divmod(round(float(row["frame"])) - 86400, 24)
    assert row["timecode"] == f"01:00:{seconds:02}:{frames:02}"
