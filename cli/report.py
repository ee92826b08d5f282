"""The JSON report, described in docs/command-line.md."""

import itertools
import json
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bpy.types import Object

from ..operators.adapters import Freshness
from ..scene.common.arrays import column, triple
from ..scene.common.files import replacing
from ..scene.common.metadata import Role, objects_with
from ..scene.common.values import Outcome, Placed
from ..scene.fight.reports import Guarded, Impacts
from ..scene.shields.bake import Baked

VERSION = 1


def write_report(path: Path, command: str, outcome: Outcome) -> None:
    report = {
        "version": VERSION,
        "command": command,
        "summary": outcome.summary,
        "warnings": outcome.warnings,
        **_details(outcome),
    }
    text = json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False)
    # A pipe or a device, such as /dev/stdout, is written to and never replaced.
    is_stream = path.exists() and not path.is_file()
    with nullcontext(path) if is_stream else replacing(path.resolve()) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def _details(outcome: Outcome) -> dict[str, Any]:
    solver = {"iterations": outcome.iterations, "error": outcome.error}
    if isinstance(outcome, Placed):
        rays = [{"source": s.label, "hit": _placement(r)} for s, r in outcome.rays]
        return {"rays": rays, **solver}
    if isinstance(outcome, Baked):
        pairs = zip(outcome.results, outcome.notes, strict=True)
        results = [{"name": result.name, **asdict(notes)} for result, notes in pairs]
        return {"frames": [outcome.frames[0], outcome.frames[-1]], "results": results, **solver}
    if isinstance(outcome, Impacts):
        return {"frames": [outcome.frames[0], outcome.frames[-1]], "projectiles": _shots(outcome)}
    if isinstance(outcome, Freshness):
        return {"out_of_date": outcome.out_of_date}
    if isinstance(outcome, Guarded):
        shots = [vars(shot) | {"object": shot.object.name} for shot in outcome.unblocked]
        return {"unblocked": shots}
    return {"objects": [obj.name for obj in outcome.results]}


def _placement(result: Object | None) -> dict[str, Any] | None:
    if result is None:
        return None
    matrix = result.matrix_world
    normal = column(matrix, 2).normalized()
    return {"result": result.name, "location": triple(matrix.translation), "normal": triple(normal)}


def _shots(found: Impacts) -> list[dict[str, Any]]:
    """An entry for each impact, so a shot that bounces and strikes again has several."""
    flares = objects_with(Role.FLARE, found.results)
    struck = [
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
                "result": flare and flare.name,
            },
        }
        for impact, flare in itertools.zip_longest(found.impacts, flares)
    ]
    missed = [
        {"name": shot.name, "object": shot.object.name, "index": shot.index, "impact": None}
        for shot in found.missed_shots
    ]
    return struck + missed
