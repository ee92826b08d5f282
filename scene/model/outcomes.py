"""What commands return."""

from dataclasses import dataclass, replace
from typing import Self

from bpy.types import Object

from .values import Source


@dataclass(frozen=True)
class Outcome:
    """What a command did."""

    results: tuple[Object, ...]
    summary: str
    warnings: tuple[str, ...] = ()
    iterations: int = 0
    error: float = 0.0
    """The most iterations and the largest error of any bisection in the command."""

    def noted(self, remark: str) -> Self:
        """For what needs nothing of the artist."""
        return replace(self, summary=f"{self.summary}. {remark}") if remark else self

    def warned(self, *warnings: str) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))


@dataclass(frozen=True, kw_only=True)
class Placed(Outcome):
    rays: tuple[tuple[Source, Object | None], ...]
    """Each source, with its result or None for a miss."""
