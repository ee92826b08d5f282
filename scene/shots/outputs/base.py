"""What every output of a search can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...blender.wording import listed
from ...model.limits import MOST_FLARES
from ...model.outcomes import Outcome
from ...model.stamps import Role, objects_with
from ..found import Found
from ..recipe import Search
from ..records import search_name


class Output(ABC):
    def trail(self, search: Search) -> float:
        """For how many frames it needs each struck spot followed."""
        return 0

    @abstractmethod
    def write(self, found: Found) -> Outcome | None: ...

    @abstractmethod
    def clear(self, name: str) -> None:
        """Take back what it wrote for the search of this name."""

    def suspend(self, undo: ExitStack) -> None:
        """Keep what it wrote from being read by a search, until `undo` closes."""

    def exported(self) -> list[Object]:
        """What it adds to an export of the scene's clip."""
        return []

    def losses(self, exported: list[Object]) -> list[str]:
        """What of it an export cannot carry."""
        return []


def editable_objects() -> list[Object]:
    return [obj for obj in bpy.context.scene.objects if not obj.library]


def made_by(name: str, role: Role) -> list[Object]:
    return [obj for obj in objects_with(role, editable_objects()) if search_name(obj) == name]


def warning(text: str) -> Outcome:
    return Outcome((), "", (text,))


def too_many(found: Found) -> Outcome | None:
    """For an output that takes a datablock for each impact."""
    if len(found.impacts) <= MOST_FLARES:
        return None
    text = rpt_(
        "With over {:,} impacts, none gets an object or a marker: "
        "the list and the ripples have them all"
    )
    return warning(text.format(MOST_FLARES))


def lost(template: str, objects: Iterable[Object]) -> list[str]:
    names = [obj.name for obj in objects]
    return [template.format(listed(names))] if names else []
