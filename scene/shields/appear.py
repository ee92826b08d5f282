"""Whether shields are always up, or appear only when they are needed."""

from collections.abc import Iterable

from bpy.types import Object

from ..common.choices import Appear
from ..common.lookup import rpt_, warn_about
from .look.opening import can_open, opens_when_needed, remove_opening, show_opening
from .settings import read_settings


def read_appear(shield: Object) -> Appear:
    """Return when a shield appears."""
    return Appear.WHEN_NEEDED if opens_when_needed(shield) else Appear.ALWAYS


def set_appear(shields: Iterable[Object], appear: str) -> list[str]:
    """Have local shields appear ALWAYS or WHEN_NEEDED, and return a warning about any that cannot.

    They follow the hits that they show, so the fight needs no Update.
    """
    unfit = []
    for shield in shields:
        if appear == Appear.ALWAYS:
            remove_opening(shield)
        elif can_open(shield):
            show_opening(shield, read_settings(shield, partial=True).source)
        else:
            unfit.append(shield)
    return list(
        warn_about(rpt_("Appear does not apply to empties, beams and your own models: {}"), unfit)
    )
