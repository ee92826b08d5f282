"""The operators that generate a volley's shots: Add Volley and Deal Again."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.props import FloatProperty
from bpy.types import Collection, Context, Event, Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.lookup import as_objects, find_by_name
from ..scene.common.metadata import Role, find_objects, is_artists
from ..scene.common.options import Arguments, Rules, option, pointer_option, with_options
from ..scene.common.values import Outcome, Source
from ..scene.fight.commands.volleys import add_volley_job, deal_again_job
from ..scene.fight.guard.character import find_movable_shields
from ..scene.fight.reports import Volley
from .base import CommandOperator, poll_with
from .checklist import build_checklist_property
from .context import get_settings
from .layouts import draw_options, use_form_layout
from .options import call_with_options, gather_options
from .selection import (
    find_other_selected_objects,
    find_selected_pose_bones,
    find_shielded_characters,
    require_active_volley,
)

SIDEBAR_DEFAULTS = {"guard": True}
"""With these the button gives a guarded fight. A script gets the defaults of `VolleyOptions`."""
_MAIN_OPTIONS = ("count", "at", "ammunition", "rhythm", "speed", "seed")
"""The redo panel shows these, and folds the rest away."""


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


def _can_guard(character: Object) -> bool:
    """Return whether the character has a shield that a guard can move. A force field is none."""
    try:
        find_movable_shields(character)
    except ShieldCastError:
        return False
    return True


class SHIELD_CAST_OT_add_volley(CommandOperator):
    bl_idname = "shield_cast.add_volley"
    bl_label = "Add Volley"
    bl_description = (
        "Fire at all that is selected and has a shield. The other selected objects are the guns"
    )

    sides: build_checklist_property(
        "Sides", "The selected objects: targets are ticked, and the others are guns"
    )
    # A redo tells by this that the speed was not the artist's, so that it follows Ammunition.
    usual_speed: FloatProperty(default=-1, options={"HIDDEN", "SKIP_SAVE"})
    declared_options = gather_options(find_shielded_characters, _find_guns, add_volley_job)
    settings_group = "volley"

    @classmethod
    def suggest_options(cls, values: Arguments) -> Arguments:
        """Return the next seed, and a script's defaults for what the artist has not chosen."""
        # With the same seed, a second volley would lie exactly on the first.
        suggestions = {"seed": values["seed"] + len(find_objects(Role.VOLLEY))}
        for name in SIDEBAR_DEFAULTS:
            if not get_settings("volley").is_property_set(name):
                suggestions[name] = cls.declared_options[name].default
        return suggestions

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Fire at the selected characters that have shields, from the other selected objects."""
        targets = values.get("ticked_targets") or find_shielded_characters(values["character"])
        guns = _find_guns(targets, values["guns"], values["bone"])
        return call_with_options(add_volley_job, values, character=targets, guns=guns)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Start from a button, with the sidebar's defaults if a target can guard."""
        # The command makes the same refusal, and reports it.
        with suppress(ShieldCastError):
            named = context.scene.objects.get(self.properties.path_resolve("character"))
            if any(map(_can_guard, find_shielded_characters(named))):
                for name in SIDEBAR_DEFAULTS:
                    if not self.properties.is_property_set(name):
                        setattr(self, name, getattr(get_settings("volley"), name))
        return super().invoke(context, event)

    def read_own_properties(self) -> Arguments:
        """Return the redo panel's targets, and no speed if the artist has not changed that."""
        if self.properties.path_resolve("speed") == self.usual_speed:
            self.properties.property_unset("speed")
        self._has_chosen_speed = self.properties.is_property_set("speed")
        return self._read_ticked_targets()

    def _read_ticked_targets(self) -> Arguments:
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
        """Show the speed and the count that the volley was given in the redo panel."""
        self.set_properties(speed=outcome.shots["speed"], count=outcome.shots["count"])
        if not self._has_chosen_speed:
            self.usual_speed = outcome.shots["speed"]

    def draw(self, context: Context) -> None:
        """Draw a Target or Gun toggle for each selected object, and the main options."""
        layout = use_form_layout(self.layout)
        if len(self.sides) > 1:
            for side in self.sides:
                row = layout.row(heading=side.name, translate=False)
                row.prop(side, "use", text=n_("Target") if side.use else n_("Gun"), toggle=True)
        draw_options(layout, self, *[name for name in _MAIN_OPTIONS if name in self.drawn_options])
        header, body = layout.panel("SHIELD_CAST_add_volley_more", default_closed=True)
        header.label(text="More")
        if body:
            draw_options(
                body, self, *[name for name in self.drawn_options if name not in _MAIN_OPTIONS]
            )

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
    bl_description = "Generate new shots. Those that you edited or placed stay"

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
