"""The solver's limits as the sidebar shows them: a selected shield's, or else the next one's."""

from contextlib import suppress
from typing import Any

from bpy.types import Object

from ..errors import ShieldCastError
from ..scene.common.options import Arguments, get_options, option
from ..scene.shields.edit import edit
from ..scene.shields.motion import ResultSettings
from ..scene.shields.place import place_shield
from ..scene.shields.settings import read_settings
from .context import get_settings
from .selection import find_selected_results, prefer_active

LIMITS = ("tolerance", "max_iterations")


def find_selected_on_volumes() -> list[Object]:
    """Return the selected results that the bisection placed, which are those on a volume."""
    return [result for result in find_selected_results() if _read_if_on_volume(result)]


def read_shown_settings() -> tuple[Object, ResultSettings] | None:
    """Return the result whose limits the sidebar shows, with its settings, if there is one."""
    selected = find_selected_results()
    # The panel asks on each redraw, so of thousands of selected results only two are read.
    for result in (prefer_active(selected), *selected[:1]):
        settings = _read_if_on_volume(result) if result else None
        if result and settings:
            return result, settings
    return None


def read_shown_limits() -> Arguments:
    """Return the Tolerance and the Iteration Cap that the sidebar shows, by their names."""
    shown = read_shown_settings()
    owner = shown[1].target if shown else get_settings()
    return {name: getattr(owner, name) for name in LIMITS}


def declare_selected_limit(name: str) -> Any:
    """Declare a setting that reads a limit of the selected shields, and edits them when set."""
    declared = get_options(place_shield)[name]

    def set_limit(_: object, value: float) -> None:
        # A setter has no way to report. The panel greys the field out when this would be refused.
        with suppress(ShieldCastError):
            limit: Any = {name: value}
            unbaked = [obj for obj in find_selected_on_volumes() if not read_settings(obj).is_baked]
            edit(unbaked, **limit)

    return option(
        declared.default,
        **declared.settings,
        get=lambda _: read_shown_limits()[name],
        set=set_limit,
    )


def _read_if_on_volume(result: Object) -> ResultSettings | None:
    with suppress(ShieldCastError):
        settings = read_settings(result)
        if not settings.target.as_mesh_target():
            return settings
    return None
