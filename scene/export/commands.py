"""Export for Engine: characters and their shields, as clips in glTF or FBX."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.choices import MOST_EXPORTED_POSES, Clips, require_within
from ..common.files import replacing
from ..common.lookup import (
    Objects,
    armature_of,
    as_objects,
    format_count,
    mesh_of,
    metres_per_unit,
    rpt_,
    warn_about,
)
from ..common.metadata import Role, is_artists, is_beam, is_field, objects_with, role_of, whole_of
from ..common.options import FRAME_END, FRAME_START, Rules, option, with_options
from ..common.timeline import CLOCKED_MODIFIERS, Job, blocked_drivers, moving_range
from ..common.values import Outcome
from ..common.visibility import character_of, gather_meshes, holders, may_be_seen
from ..fight.commands.update import impacts, update_if_stale_job
from ..fight.outputs.cues import cues
from ..fight.outputs.writing import OUTPUTS
from ..fight.projectiles.node_points import has_own_nodes
from ..shields.look.commands import has_keyed_look
from ..shields.look.wear import is_worn
from ..shields.settings import read_settings
from ..shields.volumes.traits import DOME, owner_of
from .clips import Clip, action_clips, sampling, spans_of
from .hits import write_cue_sheet
from .looks import shots_as_objects
from .props import effects_as_objects
from .stand_ins import Layout
from .write import leaving_no_trace, write_clips

SUFFIXES = (".glb", ".gltf", ".fbx")
_MOVING_MODIFIERS = CLOCKED_MODIFIERS | {"HOOK", "SURFACE_DEFORM", "MESH_DEFORM"}


def what_cannot_travel(objects: list[Object], is_scene: bool) -> list[str]:
    """Phrases for the warning: what plays in Blender, and will not in the file."""
    ours = list(filter(role_of, objects))
    artists = list(filter(is_artists, objects))
    kinds = {
        rpt_("the keys on the colour, glow or pattern of {}"): filter(has_keyed_look, ours),
        rpt_("the cut at the floor of {}"): (
            obj for obj in ours if is_field(obj) and obj.get(DOME)
        ),
        rpt_("the cracks in {}"): filter(is_worn, ours),
        rpt_("the flare of {}"): filter(is_beam, ours),
        rpt_("the particles and points of {}"): (obj for obj in artists if obj.particle_systems),
        rpt_("any instances of {}"): filter(_may_have_instances, artists),
        rpt_("the motion that modifiers give {}"): filter(_is_moved_by_modifiers, artists),
        rpt_("the curves of the Bendy Bones of {}"): filter(_has_bendy_bones, artists),
        rpt_("Preserve Volume on {}"): filter(_preserves_volume, artists),
    }
    losses = [loss for output in OUTPUTS for loss in output.losses(objects)]
    losses += [loss for text, found in kinds.items() for loss in warn_about(text, found)]
    if is_scene and any(obj.type == "LIGHT" for obj in objects_with(Role.EFFECT)):
        losses.append(rpt_("the lights that the effects cast"))
    if not is_scene and objects_with(Role.FIGHT):
        losses.append(rpt_("the impacts and the guard, which belong to the scene's clip"))
    return losses


def _preserves_volume(obj: Object) -> bool:
    return any(getattr(modifier, "use_deform_preserve_volume", False) for modifier in obj.modifiers)


def _may_have_instances(obj: Object) -> bool:
    return obj.instance_type != "NONE" or has_own_nodes(obj)


def _is_moved_by_modifiers(obj: Object) -> bool:
    return any(modifier.type in _MOVING_MODIFIERS for modifier in obj.modifiers)


def _has_bendy_bones(obj: Object) -> bool:
    bones = armature_of(obj).bones if obj.pose else ()
    return any(bone.use_deform and bone.bbone_segments > 1 for bone in bones)


@with_options
def export_job(
    filepath: str | Path,
    objects: Objects = (),
    *,
    frame_start: int | None = FRAME_START,
    frame_end: int | None = FRAME_END,
    clips: str | Iterable[str] = option(Clips.SCENE, "Clips", "Which animations to write"),
    from_zero: bool = option(
        True,
        "Start at Zero",
        "Start the scene's clip at time 0, as actions always do",
        Rules(shown=lambda clips: clips == Clips.SCENE),
    ),
    deform_only: bool = option(
        True, "Deforming Bones Only", "Leave out control bones. The pose stays the same"
    ),
    skinned: bool = option(
        False,
        "Skin to Bones",
        "Give each shield a bone in the skeleton, as Unreal's skeletal import needs",
    ),
    effects: bool = option(
        True,
        "Effects",
        "Add flashes, rings, sparks, marks and shards as meshes. A game may draw its own",
        Rules(shown=lambda clips: clips == Clips.SCENE),
    ),
) -> Job[Outcome]:
    """Write the visible results, their characters and `objects`. The suffix picks the format.

    `clips` is SCENE, ALL of the character's actions, or a list of their names. Actions start at
    time 0, and so does the scene's clip with `from_zero`. `deform_only` leaves control bones out.
    With `skinned`, each shield is skinned to a bone of its own in its character's skeleton.
    Without `effects`, the file has the shots and the data, but nothing shows at a hit.
    """
    path = _checked_path(filepath, SUFFIXES)
    scene = bpy.context.scene
    is_scene = clips == Clips.SCENE
    solved = (yield from update_if_stale_job()) if is_scene else None
    wanted = _exported(objects, with_impacts=is_scene)
    if is_scene:
        chosen = [Clip(scene.name, moving_range(wanted, frame_start, frame_end))]
    else:
        chosen = action_clips(clips, wanted)
    frames = chosen[0].frames
    first = frames[0] if is_scene and not from_zero else 0
    if first < 0:
        raise ShieldCastError(
            n_(
                "The clip starts at frame {}, and Blender exports from frame 0 on: "
                "choose Start at Zero, or set a range"
            ),
            first,
        )
    volleys = [obj for obj in objects_with(Role.VOLLEY) if is_scene and may_be_seen(obj)]
    nodes = len(wanted) + sum(len(obj.pose.bones) for obj in wanted if obj.pose)
    nodes += sum(len(mesh_of(volley).vertices) for volley in volleys)
    require_within(
        nodes * sum(len(clip.frames) for clip in chosen),
        MOST_EXPORTED_POSES,
        n_("poses"),
        n_("export fewer clips or frames at a time"),
    )
    for obj in wanted:
        obj.update_from_editmode()

    layout = Layout(deform_only, skinned, metres_per_unit(), path.suffix.lower() == ".fbx")
    with replacing(path) as draft:
        samples = yield from sampling(wanted, chosen)
        with leaving_no_trace() as undo:
            if effects and is_scene:
                samples.worlds.update(effects_as_objects(samples.worlds, frames))
            for volley in volleys:
                samples.worlds.update(shots_as_objects(volley, frames))
            losses = write_clips(draft, samples, spans_of(chosen, first), layout, undo)
    wanted += volleys
    losses += what_cannot_travel(wanted, is_scene)
    warnings = blocked_drivers()
    if losses:
        warnings.append(rpt_("Left out: {}").format("; ".join(losses)))
    content = (
        rpt_("frames {}-{}").format(frames[0], frames[-1])
        if is_scene
        else format_count(len(chosen), "clip")
    )
    summary = rpt_('Exported {}, {}, to "{}"').format(
        format_count(len(wanted), "object"), content, path
    )
    return _after(solved, Outcome(tuple(wanted), summary, tuple(warnings)))


def write_cues_job(filepath: str | Path) -> Job[Outcome]:
    """A CSV for a sound editor: each firing, hit, ricochet and break, at its time in the film."""
    path = _checked_path(filepath, [".csv"])
    solved = yield from update_if_stale_job()
    if not (rows := cues(impacts())):
        raise ShieldCastError(n_("The scene has no fight: add a volley, or find impacts"))
    with replacing(path) as draft:
        write_cue_sheet(draft, rows)
    return _after(solved, Outcome((), rpt_('Wrote {:,} cues to "{}"').format(len(rows), path)))


def _checked_path(filepath: str | Path, suffixes: Sequence[str]) -> Path:
    path = Path(bpy.path.abspath(str(filepath))).absolute()
    if path.suffix.lower() not in suffixes:
        raise ShieldCastError(
            n_('Cannot export "{}": end it in {}'), path.name, ", ".join(suffixes)
        )
    if not path.parent.is_dir():
        raise ShieldCastError(n_('The folder "{}" does not exist: create it first'), path.parent)
    return path


def _after(solved: Outcome | None, outcome: Outcome) -> Outcome:
    if not solved:
        return outcome
    outcome = outcome.noted(rpt_("The fight was out of date, and was solved first"))
    return outcome.warned(*solved.warnings)


def _exported(extras: Objects, with_impacts: bool) -> list[Object]:
    """What we made and is visible, the objects that lead it, and all that carries either."""
    everything = bpy.context.scene.objects
    written = [obj for output in OUTPUTS if with_impacts for obj in output.exported()]
    ours = [obj for obj in everything if role_of(whole_of(obj)) == Role.RESULT or is_field(obj)]
    ours = list(filter(may_be_seen, [*ours, *filter(role_of, written)]))
    leads = list(filter(is_artists, [*as_objects(extras), *written]))
    leads += filter(None, map(owner_of, filter(is_field, ours)))
    for result in objects_with(Role.RESULT, ours):
        recipe = read_settings(result, partial=True)
        leads += filter(None, [recipe.source.object, *recipe.members(), *recipe.target.members()])
    characters = set(map(character_of, leads))
    wanted = {*gather_meshes(characters), *leads}
    wanted |= {holder for obj in [*wanted, *ours] for holder in holders(obj)}
    wanted = {*filter(is_artists, wanted), *ours}
    if not (found := [obj for obj in everything if obj in wanted]):
        raise ShieldCastError(
            n_("There is nothing to export: place a shield, or select a character")
        )
    return found
