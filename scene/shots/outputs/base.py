"""What every output of a search can do."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import ClassVar

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...blender.temporary import set_until
from ...model.limits import MOST_FLARES
from ...model.outcomes import Outcome
from ...model.stamps import Role, objects_with
from ...results.objects import remove_made
from ...results.shared import purpose_of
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


class EffectOutput(Output):
    """One whose objects only show the impacts, and stay behind in an export."""

    PURPOSE: ClassVar[str]
    LOSS: ClassVar[str]

    def made(self) -> list[Object]:
        return [
            obj
            for obj in objects_with(Role.EFFECT, editable_objects())
            if purpose_of(obj) == self.PURPOSE
        ]

    def clear(self, name: str) -> None:
        remove_made(
            [obj for obj in self.made() if search_name(obj) == name and not obj.override_library]
        )

    def suspend(self, undo: ExitStack) -> None:
        for modifier in (modifier for obj in self.made() for modifier in obj.modifiers):
            set_until(undo, modifier, "show_viewport", False)

    def losses(self, exported: list[Object]) -> list[str]:
        return [rpt_(self.LOSS)] if self.made() else []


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
        "the list, the flashes and the ripples have them all"
    )
    return warning(text.format(MOST_FLARES))
