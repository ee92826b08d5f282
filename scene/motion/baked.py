"""The motion of a result that plays keys."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..blender.compat import action_curves
from ..blender.keys import CONSTANT, LINEAR, checksum, is_as_written, remove_keys, write_keys
from ..model.choices import OnMiss
from ..model.migrations import Entries
from ..model.packing import unpacked
from ..model.values import Pin
from .base import Motion, Recipe, Status


def interpolation_of(path: str, recipe: Recipe) -> int:
    """The delta scale hides and flattens, from one frame to the next. A beam's is its length."""
    return CONSTANT if path == "delta_scale" and not recipe.reach else LINEAR


@dataclass(frozen=True)
class Keyed(Motion):
    KIND = "BAKED"

    resumes: Motion
    """What moves the result again once the keys are cleared."""
    checksums: dict[str, str] = field(default_factory=dict)
    """For each keyed path. They tell the bake's keys from the artist's."""
    made_for: str = ""
    """A checksum of the animation that it follows; empty in format 1."""
    smoothing: float = 0.0
    on_miss: str = OnMiss.HOLD
    """With which an export solves it again for another clip."""
    frames: range = field(default=range(0), metadata={"transient": True})
    to_write: dict[str, Array] = field(default_factory=dict, metadata={"transient": True})

    def start(self, result: Object, recipe: Recipe) -> Self:
        result.rotation_mode = "QUATERNION"
        for path, values in self.to_write.items():
            write_keys(result, path, self.frames, values, interpolation_of(path, recipe))
        return replace(self, checksums={path: checksum(result, path) for path in self.to_write})

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_keys(result, set(self.checksums))
        if "delta_scale" in self.checksums:
            result.delta_scale = (1, 1, 1)

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        return set(self.checksums)

    def status(self) -> Status:
        return Status(n_("Baked"), "KEYFRAME_HLT")

    def require_untouched(self, result: Object, recipe: Recipe) -> None:
        for path, expected in sorted(self.checksums.items()):
            curves = [curve for curve in action_curves(result) if curve.data_path == path]
            plain = all(is_as_written(curve, interpolation_of(path, recipe)) for curve in curves)
            if curves and not (plain and checksum(result, path) == expected):
                raise ShieldCastError(
                    n_('"{}" has your own keys on {}: use Clear Bake to discard them'),
                    result.name,
                    path,
                )

    @property
    def pin(self) -> Pin | None:
        return self.resumes.pin

    @property
    def unbaked(self) -> Motion:
        return self.resumes

    @classmethod
    def restored(cls, entries: Entries, restore: Callable[[Entries], Motion]) -> Self:
        return unpacked(cls, entries, resumes=restore(entries["resumes"]))
