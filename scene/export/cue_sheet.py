"""Writing the fight's events as a CSV file for a sound editor, as in docs/compositing.md."""

import csv
from pathlib import Path

import bpy

from ..common.lookup import get_frame_rate
from ..common.timeline import to_timeline_frame
from ..fight.outputs.cues import Cue


def write_cue_sheet(path: Path, cues: list[Cue]) -> None:
    """Write a row for each cue, at the time when it is seen under Time Stretching."""
    first_frame = bpy.context.scene.frame_start
    # Excel takes a file for UTF-8 only if it begins with the byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["event", "frame", "timecode", "seconds", "shot", "target", "size"])
        for cue in cues:
            frame = round(to_timeline_frame(cue.frame), 1)
            timecode = format_timecode(round(to_timeline_frame(cue.frame)), get_frame_rate())
            seconds = round((frame - first_frame) / get_frame_rate(), 3)
            shot = _escape_formula(cue.shot)
            target = _escape_formula(cue.target)
            size = f"{cue.size:.4g}"
            writer.writerow([cue.event, f"{frame:.9g}", timecode, seconds, shot, target, size])


def format_timecode(frame: int, frame_rate: float) -> str:
    """Return a frame's SMPTE timecode, of the kind that drops no numbers.

    It counts whole frames to a second, so 24 of them at 23.976, and starts again after 24 hours.
    """
    seconds, frames = divmod(frame, max(round(frame_rate), 1))
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours % 24:02}:{minutes:02}:{seconds:02}:{frames:02}"


def _escape_formula(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
