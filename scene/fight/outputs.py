"""The outputs of a search. They are written in this order, and cleared in the opposite one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy

from ..blender.animation import UnkeyedValues
from ..blender.data import discarding_together
from ..core.values import Outcome
from ..effects.base import Output
from ..effects.blocked import BlockedShots
from ..effects.flares import Flares
from ..effects.flashes import Flashes, SeeThrough
from ..effects.lights import Lights
from ..effects.listing import Listing
from ..effects.markers import Markers
from ..effects.ripples import Ripples
from ..effects.sparks import Sparks
from ..impacts.found import Found
from ..impacts.recipe import Search
from ..shields.objects import noting_let_go
from ..wear.output import WornShields

OUTPUTS: tuple[Output, ...] = (
    WornShields(),
    Listing(),
    Flares(),
    Markers(),
    BlockedShots(),
    Ripples(),
    Flashes(),
    Sparks(),
    Lights(),
    SeeThrough(),
)


@contextmanager
def outputs_suspended() -> Iterator[None]:
    """Meanwhile, every shot is on its own path and every shield is as the artist left it."""
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        for output in OUTPUTS:
            output.suspend(undo)
        yield


def longest_trail(search: Search) -> float:
    return max(output.trail(search) for output in OUTPUTS)


def write_outputs(found: Found) -> Outcome:
    """In place of those of the search with the same name."""
    unkeyed = UnkeyedValues()
    let_go = clear_outputs(found.search.name)
    outcomes = [outcome for output in OUTPUTS if (outcome := output.write(found))]
    unkeyed.restore()
    bpy.context.view_layer.update()
    results = tuple(result for outcome in outcomes for result in outcome.results)
    warnings = dict.fromkeys(text for outcome in outcomes for text in outcome.warnings)
    return Outcome(
        results, ". ".join(filter(None, (each.summary for each in outcomes))), (*let_go, *warnings)
    )


def clear_outputs(name: str) -> list[str]:
    """Returns warnings."""
    with noting_let_go() as warnings, discarding_together():
        for output in reversed(OUTPUTS):
            output.clear(name)
    bpy.context.view_layer.update()
    return warnings
