"""Lists of names to tick, which Blender keeps among an operator's properties."""

from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty
from bpy.types import Context, PropertyGroup

from ..errors import ShieldCastError, n_
from ..scene.common.lookup import find_by_name
from ..scene.common.timeline import Job
from ..scene.common.values import Outcome
from .base import CommandOperator
from .layouts import draw_options, form
from .selection import characters_with_shields, chosen_guns


class ShieldCastTick(PropertyGroup):
    use: BoolProperty(name="Use", description="Whether this one is chosen", default=True)


def ticks(name: str, description: str) -> Any:
    return CollectionProperty(
        name=name, description=description, type=ShieldCastTick, options={"SKIP_SAVE"}
    )


class AddVolley(CommandOperator):
    sides: ticks("Sides", "The selected objects: targets are ticked, and the others are guns")

    def running(self, **ready: object) -> Job[Outcome]:
        objects = bpy.context.scene.objects
        if self.sides:
            chosen = [
                find_by_name(objects, side.name, n_("object")) for side in self.sides if side.use
            ]
            if not chosen:
                raise ShieldCastError(n_("All are guns: make one of them a target"))
            ready["character"] = chosen
        elif not any(map(self.properties.is_property_set, ("character", "guns"))):
            targets = characters_with_shields(None)
            guns = dict.fromkeys(gun.object for gun in chosen_guns(targets, None, ""))
            for obj in filter(None, [*targets, *guns]):
                side = self.sides.add()
                side.name = obj.name
                side.use = obj in targets
        return (yield from super().running(**ready))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        for side in self.sides if len(self.sides) > 1 else ():
            row = layout.row(heading=side.name, translate=False)
            row.prop(side, "use", text="Target" if side.use else "Gun", toggle=True)
        draw_options(layout, self, *self.drawn)
