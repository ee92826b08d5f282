"""The operators that generate a volley's shots: Add Volley and Deal Again."""

import bpy
from bpy.types import Collection, Context, Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.lookup import as_objects, find_by_name
from ..scene.common.metadata import Role, find_objects, is_artists
from ..scene.common.options import Arguments, Rules, option, pointer_option, with_options
from ..scene.common.values import Outcome, Source
from ..scene.fight.commands.volleys import add_volley_job, deal_again_job
from ..scene.fight.reports import Volley
from .base import CommandOperator, poll_with
from .checklist import build_checklist_property
from .layouts import draw_options, use_form_layout
from .options import call_with_options, gather_options
from .selection import (
    find_other_selected_objects,
    find_selected_pose_bones,
    find_shielded_characters,
    require_active_volley,
)


@with_options
def _find_guns(
    targets: list[Object],
    guns: Collection | None = pointer_option(
        Collection,
        "Guns",
        "A gun, or a collection of them, in place of the selection",
        is_artists,
        Rules(or_object=True, in_panel=False),
    ),
    bone: str = option("", "Bone", "The bone of that gun to fire from", Rules(in_panel=False)),
) -> list[Source]:
    """Return the named guns, or else the selected objects and bones that are not targets."""
    if guns:
        return [Source(obj, bone) for obj in as_objects(guns)]
    sources = []
    for obj in find_other_selected_objects(targets):
        bones = find_selected_pose_bones(obj)
        if bones:
            sources += [Source(obj, name) for name in bones]
        else:
            sources.append(Source(obj))
    return sources


class SHIELD_CAST_OT_add_volley(CommandOperator):
    bl_idname = "shield_cast.add_volley"
    bl_label = "Add Volley"
    bl_description = (
        "Fire at all that is selected and has a shield. The other selected objects are the guns"
    )

    sides: build_checklist_property(
        "Sides", "The selected objects: targets are ticked, and the others are guns"
    )
    declared_options = gather_options(find_shielded_characters, _find_guns, add_volley_job)
    settings_group = "volley"

    @classmethod
    def suggest_options(cls, values: Arguments) -> Arguments:
        """Return another seed for each volley, or the second would lie exactly on the first."""
        return {"seed": values["seed"] + len(find_objects(Role.VOLLEY))}

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Fire at the selected characters that have shields, from the other selected objects."""
        targets = values.get("ticked_targets") or find_shielded_characters(values["character"])
        guns = _find_guns(targets, values["guns"], values["bone"])
        return call_with_options(add_volley_job, values, character=targets, guns=guns)

    def read_own_properties(self) -> Arguments:
        """Return the targets that are ticked in the redo panel. The first run fills that list."""
        if not self.sides:
            is_set = self.properties.is_property_set
            if not is_set("character") and not is_set("guns"):
                self._list_sides()
            return {}
        objects = bpy.context.scene.objects
        names = [side.name for side in self.sides if side.use]
        if not names:
            raise ShieldCastError(n_("All are guns: make one of them a target"))
        return {"ticked_targets": [find_by_name(objects, name, n_("object")) for name in names]}

    def store_outcome(self, outcome: Volley) -> None:
        """Show the speed that the shots were given in the redo panel."""
        self.set_properties(speed=outcome.shots["speed"])

    def draw(self, context: Context) -> None:
        """Draw a Target or Gun toggle for each selected object, and then the options."""
        layout = use_form_layout(self.layout)
        if len(self.sides) > 1:
            for side in self.sides:
                row = layout.row(heading=side.name, translate=False)
                row.prop(side, "use", text="Target" if side.use else "Gun", toggle=True)
        draw_options(layout, self, *self.drawn_options)

    def _list_sides(self) -> None:
        targets = find_shielded_characters()
        gun_objects = dict.fromkeys(gun.object for gun in _find_guns(targets))
        for obj in [*targets, *gun_objects]:
            if obj:
                side = self.sides.add()
                side.name = obj.name
                side.use = obj in targets


class SHIELD_CAST_OT_deal_again(CommandOperator):
    bl_idname = "shield_cast.deal_again"
    bl_label = "Deal Again"
    bl_description = "Deal other shots. Those that you edited or placed stay"

    declared_options = gather_options(require_active_volley, deal_again_job)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_active_volley)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Generate new shots for the sidebar's volley."""
        volley = require_active_volley(values["volley"])
        return call_with_options(deal_again_job, values, volley=volley)

    def store_outcome(self, outcome: Volley) -> None:
        """Show the new seed in the redo panel."""
        self.set_properties(seed=outcome.shots["seed"])
