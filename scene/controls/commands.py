"""Every command, declared once. The operators and the command line are made from this table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.arrays import Triple
from ..blender.lookup import Objects, counted, distinct, rpt_
from ..core.choices import Clips, Preset
from ..core.options import (
    Arguments,
    FrameOptions,
    named,
    option,
    options_in,
    reference,
    stored_options,
    with_options,
)
from ..core.stamps import STRENGTH, Role, is_volume, objects_with, role_of
from ..core.timeline import Job, for_each
from ..core.values import Look, Outcome, Source
from ..core.visibility import ancestors, character_of
from ..effects.cues import set_sounds
from ..effects.layers import add_effect_layer, remove_effect_layer
from ..export.commands import exporting, writing_cues
from ..fight.decided import HOLDERS
from ..fight.freshness import is_out_of_date
from ..fight.notes import editing_shot, removing_shot, shooting_here
from ..fight.reports import Impacts
from ..fight.solve import updating_fight
from ..fight.stored import impacts, remove, updating
from ..guard.commands import clear_guard, guarding_all, plannable
from ..guard.recipe import GuardOptions, GuardRecipe, guard_of
from ..impacts.commands import clear_impacts, finding_impacts
from ..impacts.recipe import FilmOptions
from ..look.bloom import add_bloom, remove_bloom
from ..look.commands import STYLES, apply_preset, key_strength
from ..look.shaping import has_look
from ..older.looks import upgrade_look
from ..raycast.drop import drop_to_surface
from ..shields.bake import Baked, baking
from ..shields.edit import adding_shields, edit
from ..shields.place import PIN, SMOOTH, is_usable_volume, place_on_meshes, place_shield
from ..shields.recipes import character_behind, is_baked, is_still_on_moving, read_recipe
from ..shields.switching import clear_bake, make_live, pin
from ..volley.commands import adding_volley, dealing_again
from ..volumes.commands import (
    add_cylinder,
    add_ellipsoid,
    add_hull,
    add_sphere,
    fit_again,
    size_text,
)
from ..volumes.fields import add_force_field, show_field
from ..wear.commands import break_here, cancel_break, nearest_hit
from .declaring import Command, panel_settings
from .selection import (
    SHOTS,
    body_to_fit,
    bones_to_shield,
    character_in_hand,
    characters_to_shield,
    characters_with_shields,
    chosen_guns,
    chosen_targets,
    meshes_to_hit,
    objects_to_drop,
    objects_to_fit,
    objects_to_key,
    objects_to_restyle,
    ours_in_hand,
    raycast_sources,
    results_to_change,
    selected_results,
    shield_sources,
    shields_in_hand,
    shots_to_find,
    shots_to_guard,
    volley_in_hand,
    volume_to_change,
)
from .shot_in_hand import settings_of_shot, shot_in_hand


def _selected(outcome: Outcome) -> Outcome:
    """Select the new results in place of older ones, ready for Bake. Nothing else is deselected."""
    for result in selected_results() if outcome.results else ():
        result.select_set(False)
    for result in outcome.results:
        result.select_set(True)
    return outcome


def _placed(outcome: Outcome) -> Outcome:
    if any(map(is_still_on_moving, map(read_recipe, outcome.results[:1]))):
        outcome = outcome.warned(
            rpt_("Its source is animated, but it is still: tick Live, or Bake")
        )
    return _selected(outcome)


def _added(volume: Object) -> Outcome:
    return Outcome((volume,), rpt_('Added "{}": {}').format(volume.name, size_text(volume)))


def _frames(outcome: Baked | Impacts) -> Arguments:
    return {"frame_start": outcome.frames[0], "frame_end": outcome.frames[-1]}


def _next_seed(seed: int) -> Arguments:
    """A second volley would otherwise lie exactly on the first."""
    return {"seed": seed + len(objects_with(Role.VOLLEY))}


def _as_guarded(character: Object | None) -> Arguments:
    """Once there is a guard, the panel shows its settings."""
    guard = guard_of(character_behind(character_in_hand(character)))
    return stored_options(guard, GuardOptions) if guard else {}


def _fit_in_panel() -> Arguments:
    """What the artist has set there for a cylinder or a sphere. The rest stays as it was fitted."""
    panel = panel_settings()
    is_round = role_of(volume_to_change()) in {Role.CYLINDER, Role.SPHERE}
    names = filter(panel.is_property_set, ("margin", "follow", "whole_clip") if is_round else ())
    return {name: getattr(panel, name) for name in names}


def _look_if_new() -> Look | None:
    """One that was a field before keeps its own."""
    return None if STRENGTH in volume_to_change() else _field_look()


def _field_look() -> Look:
    panel = panel_settings()
    return Look(colour=panel.colour, pattern=panel.pattern, glow=panel.glow)


def _require_baked() -> None:
    if not any(map(is_baked, selected_results())):
        raise ShieldCastError(n_("Select a baked result"))


@with_options
def _volume_to_use(
    volume: str | None,
    cylinder: Object | None = reference(Object, "Use", "A volume to stand on", is_usable_volume),
) -> Object | str | None:
    return cylinder or volume


@with_options
def _place_at_mouse(
    look: Look,
    target: Object | None = named("Target", "The mesh or the volume to place on"),
    origin: Triple = option((0.0, 0.0, 0.0), "Origin", "Where the ray starts"),
    direction: Triple = option((0.0, 0.0, -1.0), "Direction", "The way it points"),
    smooth: bool = SMOOTH,
    pin: bool = PIN,
) -> Outcome:
    source = Source(origin=origin, direction=direction)
    if not is_volume(target):
        return place_on_meshes(
            source, objects=target, backfaces=True, smooth=smooth, look=look, pin=pin
        )
    panel = panel_settings()
    return place_shield(
        source,
        cylinder=target,
        look=look,
        tolerance=panel.tolerance,
        max_iterations=panel.max_iterations,
    )


@with_options
def _shoot_here(
    volley: Object,
    target: Object | None = named("Target", "The shield or the mesh to land on"),
    point: Triple = option((0.0, 0.0, 0.0), "Point", "Where to land, in the world", subtype="XYZ"),
    name: str = option("", "Shot", "A shot to land there, in place of a new one"),
) -> Job[Outcome]:
    if not target:
        raise ShieldCastError(n_("There is no target: name a shield or a mesh"))
    return shooting_here(volley, target, point, name)


def _break_here(shields: list[Object]) -> Outcome:
    scene = bpy.context.scene
    if hit := nearest_hit(shields or filter(has_look, scene.objects), scene.frame_current_final):
        return break_here(*hit)
    if not shields:
        raise ShieldCastError(n_("No shield is hit on this frame: select the one to break"))
    return break_here(shields[0])


@wraps(add_force_field)
def _add_force_fields(around: list[Object], **options: Any) -> Job[Outcome]:
    """One for each character, and for each object with what hangs on it."""
    leads = {
        obj: character_of([obj, *(o for o in ancestors(obj) if o in around)][-1]) for obj in around
    }

    def add(lead: Object) -> Outcome:
        return add_force_field([obj for obj in around if leads[obj] == lead], **options)

    done, refusals = yield from for_each(distinct(leads.values()), add)
    return Outcome.joined(done).warned(*refusals)


@with_options
def _guard(
    squad: list[Object], options: GuardOptions, frames: FrameOptions, shots: Objects | None = SHOTS
) -> Job[Outcome]:
    def recipe_for(own: Object) -> GuardRecipe:
        against = shots_to_guard(own, squad, shots)
        return plannable(GuardRecipe(own, against, **vars(options), **vars(frames)))

    recipes, refusals = yield from for_each(squad, recipe_for)
    return Outcome.joined((yield from guarding_all(recipes))).warned(*refusals)


def _cancel_break(shields: list[Object]) -> Outcome:
    if not shields:
        raise ShieldCastError(n_("No shield is selected: select the one that breaks"))
    return cancel_break(shields[0])


@dataclass(frozen=True, kw_only=True)
class Freshness(Outcome):
    out_of_date: bool


def _freshness() -> Freshness:
    if is_out_of_date():
        return Freshness((), rpt_("The fight is out of date: update it"), out_of_date=True)
    return Freshness((), rpt_("Nothing is out of date"), out_of_date=False)


def _impacts() -> Impacts:
    hits = impacts()
    scene = bpy.context.scene
    summary = rpt_("The fight has {}").format(counted(len(hits), "impact"))
    frames = range(scene.frame_start, scene.frame_end + 1)
    return Impacts((), summary, frames=frames, impacts=hits, missed=())


def _updating(objects: list[Object]) -> Job[Outcome]:
    return updating([obj for obj in objects if role_of(obj) in {Role.RESULT, Role.FIGHT, *HOLDERS}])


@with_options
def _apply_preset(
    preset: Preset = option(Preset.ENERGY, "Preset", "The look of the whole effect"),
) -> Outcome:
    for name in ("colour", "pattern", "glow"):
        setattr(panel_settings(), name, getattr(STYLES[preset], name))
    return apply_preset(preset, objects_to_restyle())


def _upgrade_look() -> Outcome:
    for name in options_in(FilmOptions):
        panel_settings("impacts").property_unset(name)
    return upgrade_look()


def _clips(clips: str, actions: Sequence[str] = ()) -> str | list[str]:
    """Naming `actions` is enough to choose them."""
    return list(actions) if actions or clips == Clips.CHOSEN else clips


_CHARACTER = {"character": character_in_hand}
_SHOT = {"volley": volley_in_hand, "name": shot_in_hand}
_RESULTS = {"results": results_to_change}
_AROUND = {"around": objects_to_fit}
_SOURCE = ("source_type", "vertex_group")

_COMMANDS = (
    Command(
        "add_shields",
        "Add Shields",
        "Give the character a live shield for each hand, or in Pose Mode for each selected bone",
        adding_shields,
        {"bones": bones_to_shield, "character": characters_to_shield},
        panel="",
        then=_selected,
    ),
    Command(
        "add_volley",
        "Add Volley",
        "Fire at all that is selected and has a shield. The other selected objects are the guns",
        adding_volley,
        {"character": characters_with_shields, "guns": chosen_guns},
        panel="volley",
        usual=_next_seed,
        found=lambda volley: {"speed": volley.shots["speed"]},
    ),
    Command(
        "shoot_here",
        "Shoot Here",
        "Click a shield or any surface, and one more shot lands there on the current frame",
        _shoot_here,
        {"volley": volley_in_hand},
        poll=volley_in_hand,
        hidden=["name"],
    ),
    Command(
        "edit_shot",
        "Edit Shot",
        "Change this shot, and no other",
        editing_shot,
        _SHOT,
        usual=settings_of_shot,
        poll=volley_in_hand,
        hidden=["name"],
    ),
    Command(
        "remove_shot",
        "Remove Shot",
        "Take this shot out of its volley",
        removing_shot,
        _SHOT,
        poll=volley_in_hand,
        hidden=["name"],
    ),
    Command(
        "deal_again",
        "Deal Again",
        "Deal other shots. Those that you edited or placed stay",
        dealing_again,
        {"volley": volley_in_hand},
        found=lambda volley: {"seed": volley.shots["seed"]},
        poll=volley_in_hand,
    ),
    Command(
        "guard",
        "Guard",
        "Move the shields to meet the shots that would reach the body",
        _guard,
        {"squad": characters_with_shields},
        panel="guard",
        usual=_as_guarded,
    ),
    Command(
        "clear_guard",
        "Clear Guard",
        "Give the character's shields and arms their own motion back",
        clear_guard,
        _CHARACTER,
    ),
    Command(
        "find_impacts",
        "Find Impacts",
        "Find when and where each shot meets a shield, a volume or a posed mesh, and block it",
        finding_impacts,
        {"projectiles": shots_to_find, "targets": chosen_targets},
        panel="impacts",
        found=_frames,
        hidden=("projectiles", "projectile", "name", "pattern"),
        cli="impacts",
    ),
    Command(
        "update_fight",
        "Update Fight",
        "Solve the fight again, for the scene as it is now",
        updating_fight,
    ),
    Command(
        "impacts",
        "List Impacts",
        "Report the impacts of the fight as it was last solved",
        _impacts,
        cli="list-impacts",
    ),
    Command(
        "is_out_of_date",
        "Check Fight",
        "Play the fight, and report whether anything has changed since it was solved",
        _freshness,
    ),
    Command(
        "clear_impacts",
        "Clear Impacts",
        "Put the shots back on their own paths, and remove the flares, the ripples and the list",
        clear_impacts,
    ),
    Command(
        "break_here",
        "Break Here",
        "Break the shield on this frame, or at the hit that it shows. Earlier hits lead up to it",
        _break_here,
        {"shields": shields_in_hand},
    ),
    Command(
        "cancel_break",
        "Cancel Break",
        "Take Break Here back, so that the shield breaks only when its charge runs out",
        _cancel_break,
        {"shields": shields_in_hand},
    ),
    Command(
        "update",
        "Update",
        "Work it out again, for the scene as it is now",
        _updating,
        {"objects": ours_in_hand},
    ),
    Command(
        "remove",
        "Remove",
        "Remove it, with all that it added to the scene",
        remove,
        {"objects": ours_in_hand},
    ),
    Command(
        "add_cylinder",
        "Add Cylinder",
        "Fit an upright cylinder around the active object, or around all meshes of an armature",
        add_cylinder,
        {"around": body_to_fit},
        panel="",
        then=_added,
        poll=body_to_fit,
    ),
    Command(
        "add_sphere",
        "Add Sphere",
        "Fit a sphere around the active object, or around all meshes of an armature",
        add_sphere,
        {"around": body_to_fit},
        panel="",
        then=_added,
        poll=body_to_fit,
    ),
    Command(
        "add_ellipsoid",
        "Add Ellipsoid",
        "Fit an ellipsoid along the selected objects and their children",
        add_ellipsoid,
        _AROUND,
        then=_added,
    ),
    Command(
        "add_hull",
        "Add Hull",
        "Fit a smooth convex skin around the selected objects and their children",
        add_hull,
        _AROUND,
        then=_added,
    ),
    Command(
        "add_force_field",
        "Add Force Field",
        "Put a force field around the selected objects, in the shape that fits them",
        _add_force_fields,
        {**_AROUND, "look": _field_look},
    ),
    Command(
        "show_field",
        "Force Field",
        "Draw the volume as a force field, which blocks shots and beams like a shield",
        show_field,
        {"volume": volume_to_change, "look": _look_if_new},
        poll=volume_to_change,
    ),
    Command(
        "fit_again",
        "Fit Again",
        "Fit the volume to its character again. One from Add Shields fits the hands over the clip",
        fit_again,
        {"volume": volume_to_change},
        usual=_fit_in_panel,
        poll=volume_to_change,
    ),
    Command(
        "place_shield",
        "Place Shield",
        "Place a shield where the line from each selected bone or object leaves its volume",
        place_shield,
        {"sources": shield_sources},
        panel="",
        then=_placed,
        hidden=(*_SOURCE, "cylinder"),
        cli="place",
    ),
    Command(
        "raycast",
        "Raycast",
        "Place a result where the ray from each selected bone or object meets a posed mesh",
        place_on_meshes,
        {"sources": raycast_sources, "aimed_at": chosen_targets, "objects": meshes_to_hit},
        panel="",
        then=_selected,
        hidden=(*_SOURCE, "curved"),
    ),
    Command(
        "place_at_mouse",
        "Place",
        "Place a result on the mesh or the volume under the mouse",
        _place_at_mouse,
        panel="",
        then=_selected,
        cli=None,
    ),
    Command(
        "drop_to_surface",
        "Drop to Surface",
        "Move the selected objects onto the meshes below them",
        drop_to_surface,
        {"objects": objects_to_drop},
        poll=objects_to_drop,
    ),
    Command(
        "edit",
        "Edit",
        "Change this for all the selected results",
        edit,
        {**_RESULTS, "volume": _volume_to_use},
        poll=results_to_change,
    ),
    Command(
        "make_live",
        "Make Live",
        "Make the selected results follow their sources, even in a file opened without the add-on",
        make_live,
        _RESULTS,
        panel="",
        poll=results_to_change,
    ),
    Command(
        "pin",
        "Pin to Skin",
        "Keep the selected results on their spot of the surface as it deforms",
        pin,
        _RESULTS,
        poll=results_to_change,
    ),
    Command(
        "bake",
        "Bake",
        "Solve the selected results on every frame, and write the motion as keys",
        baking,
        _RESULTS,
        panel="bake",
        found=_frames,
        poll=results_to_change,
    ),
    Command(
        "clear_bake",
        "Clear Bake",
        "Remove the baked keys of the selected results. Those that were live are live again",
        clear_bake,
        _RESULTS,
        poll=_require_baked,
    ),
    Command(
        "key_strength",
        "Key Strength",
        "Key the Strength from this frame on: down if it is up now, else up",
        key_strength,
        {"objects": objects_to_key},
        hidden=["field"],
    ),
    Command(
        "apply_preset",
        "Apply Preset",
        "Give one look to the shields and shots of what is selected, or else of the whole scene",
        _apply_preset,
    ),
    Command(
        "upgrade_look",
        "Upgrade Look",
        "Give this scene's older shields today's look. Their old material stays in the file",
        _upgrade_look,
    ),
    Command(
        "add_bloom",
        "Add Bloom",
        "Make all that is bright glow, in renders and in the viewport",
        add_bloom,
    ),
    Command("remove_bloom", "Remove Bloom", "Take the bloom out of the compositor", remove_bloom),
    Command(
        "export",
        "Export for Engine",
        "Export the characters, their shields and the selection as clips, in glTF or FBX",
        exporting,
        {"objects": lambda: bpy.context.selected_objects, "clips": _clips},
        panel="bake",
        writes="a .glb, .gltf or .fbx",
    ),
    Command(
        "add_effect_layer",
        "Add Effect Layer",
        "Add a view layer with the effect alone over transparent film, for compositing",
        add_effect_layer,
    ),
    Command(
        "remove_effect_layer",
        "Remove Effect Layer",
        "Take the effect's view layers and its light group out",
        remove_effect_layer,
    ),
    Command(
        "write_cues",
        "Write Cues",
        "Write each firing, hit, ricochet and break to a spreadsheet, for a sound editor",
        writing_cues,
        writes="a .csv",
    ),
    Command(
        "set_sounds",
        "Set Sounds",
        "Put these sounds into the Sequencer at each such event, now and after every Update",
        set_sounds,
        panel="sounds",
    ),
)
COMMANDS = {command.name: command for command in _COMMANDS}
