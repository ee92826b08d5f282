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
            timecode = bpy.utils.smpte_from_frame(round(frame))
            seconds = round((frame - first_frame) / get_frame_rate(), 3)
            shot = _escape_formula(cue.shot)
            target = _escape_formula(cue.target)
            size = f"{cue.size:.4g}"
            writer.writerow([cue.event, f"{frame:.9g}", timecode, seconds, shot, target, size])


def _escape_formula(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
