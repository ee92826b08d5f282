"""Writes the JSON report of `--report`, which docs/command-line.md describes."""

import json
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from bpy.types import Object

from ..operators.update import FightCheck
from ..scene.common.arrays import as_triple, get_matrix_column
from ..scene.common.files import replace_safely
from ..scene.common.metadata import Role, find_objects
from ..scene.common.values import Outcome, Placed
from ..scene.fight.reports import Guarded, Impacts
from ..scene.shields.bake import Baked

VERSION = 1


def write_report(path: Path, command: str, outcome: Outcome) -> None:
    """Write what a command did to `path`. A file that is there is replaced whole or not at all."""
    report = {
        "version": VERSION,
        "command": command,
        "summary": outcome.summary,
        "warnings": outcome.warnings,
        **_gather_details(outcome),
    }
    text = json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    # A pipe or a device, such as /dev/stdout, is written to and never replaced.
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
        return
    with replace_safely(path.resolve()) as draft:
        draft.write_text(text, encoding="utf-8")


def _gather_details(outcome: Outcome) -> dict[str, Any]:
    """Return the entries of the report that depend on the kind of command."""
    solver = {"iterations": outcome.iterations, "error": outcome.error}
    if isinstance(outcome, Placed):
        rays = [
            {"source": source.label, "hit": _gather_hit(result)} for source, result in outcome.rays
        ]
        return {"rays": rays, **solver}
    if isinstance(outcome, Baked):
        results = []
        for result, notes in zip(outcome.results, outcome.notes, strict=True):
            results.append({"name": result.name, **asdict(notes)})
        return {"frames": [outcome.frames[0], outcome.frames[-1]], "results": results, **solver}
    if isinstance(outcome, Impacts):
        frames = [outcome.frames[0], outcome.frames[-1]]
        return {"frames": frames, "projectiles": _gather_shots(outcome)}
    if isinstance(outcome, FightCheck):
        return {"out_of_date": outcome.out_of_date}
    if isinstance(outcome, Guarded):
        shots = [vars(shot) | {"object": shot.object.name} for shot in outcome.unblocked]
        return {"unblocked": shots}
    return {"objects": [obj.name for obj in outcome.results]}


def _gather_hit(result: Object | None) -> dict[str, Any] | None:
    """Return where a result stands, in world space, or None for a ray that missed."""
    if result is None:
        return None
    matrix = result.matrix_world
    normal = get_matrix_column(matrix, 2).normalized()
    return {
        "result": result.name,
        "location": as_triple(matrix.translation),
        "normal": as_triple(normal),
    }


def _gather_shots(outcome: Impacts) -> list[dict[str, Any]]:
    """Return an entry for each impact, and then for each miss. A shot that bounces has several."""
    flares = find_objects(Role.FLARE, outcome.results)
    entries = []
    for impact, flare in zip_longest(outcome.impacts, flares):
        entries.append(
            {
                "name": impact.name,
                "object": impact.projectile.name,
                "index": impact.index,
                "impact": {
                    "frame": impact.frame,
                    "target": impact.target.name,
                    "kind": impact.kind,
                    "location": impact.location.tolist(),
                    "normal": impact.normal.tolist(),
                    "velocity": impact.velocity.tolist(),
                    "broke": impact.broke,
                    "result": flare.name if flare else None,
                },
            }
        )
    for shot in outcome.missed_shots:
        entries.append(
            {"name": shot.name, "object": shot.object.name, "index": shot.index, "impact": None}
        )
    return entries
