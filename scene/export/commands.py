"""The commands Export for Engine, which writes clips in glTF or FBX, and Write Cues."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.choices import MOST_EXPORTED_POSES, Clips, require_within
from ..common.files import replace_safely
from ..common.jobs import Job
from ..common.lookup import Objects, as_objects, format_count, get_mesh, get_metres_per_unit, rpt_
from ..common.metadata import (
    Role,
    find_objects,
    find_whole,
    get_role,
    is_artists,
    is_field,
    is_strapped,
)
from ..common.options import FRAME_END, FRAME_START, Rules, option, with_options
from ..common.rendered import go_by_render
from ..common.timeline import find_moving_range, warn_about_blocked_drivers
from ..common.values import Outcome
from ..common.visibility import find_character, gather_meshes, list_movers, may_be_seen
from ..fight.commands.update import impacts, update_if_stale_job
from ..fight.outputs.cues import gather_cues
from ..fight.outputs.writing import OUTPUTS
from ..fight.sampling.render_state import show_as_rendered
from ..fight.volley.stored import read_characters
from ..shields.settings import read_settings
from ..shields.volumes.traits import find_volume_owner
from .bolts import build_bolts
from .clips import Clip, ClipSpan, gather_action_clips, lay_out_clips
from .cue_sheet import write_cue_sheet
from .losses import describe_losses
from .props import build_props, gather_scorched
from .samples import sample_clips_job
from .stand_ins import FileSettings
from .write import discard_new_data, write_clips

SUFFIXES = (".glb", ".gltf", ".fbx")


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
    """Write the results that render, their characters and `objects`. The suffix picks the format.

    `clips` is SCENE, ALL of the character's actions, or a list of their names. Actions start at
    time 0, and so does the scene's clip with `from_zero`. `deform_only` leaves control bones out.
    With `skinned`, each shield is skinned to a bone of its own in its character's skeleton.
    Without `effects`, the file has the shots and the data, but nothing shows at a hit.
    """
    path = _resolve_path(filepath, SUFFIXES)
    is_scene = clips == Clips.SCENE
    update_outcome = (yield from update_if_stale_job()) if is_scene else None
    with go_by_render():
        volleys = list(filter(may_be_seen, find_objects(Role.VOLLEY))) if is_scene else []
        extras = as_objects(objects)
        for volley in volleys:
            extras += read_characters(volley)
        exported = _gather_objects(extras, with_fight=is_scene)
    for obj in exported:
        obj.update_from_editmode()

    has_props = effects and is_scene
    # Scorch marks move with their part of the set, even if that is not in the file.
    carriers = [obj for obj in gather_scorched() if obj not in exported] if has_props else []
    is_fbx = path.suffix.lower() == ".fbx"
    settings = FileSettings(deform_only, skinned, get_metres_per_unit(), is_fbx)
    with replace_safely(path) as draft:
        with show_as_rendered(lambda: exported + carriers):
            if is_scene:
                frames = find_moving_range(exported, frame_start, frame_end)
                chosen_clips = [Clip(bpy.context.scene.name, frames)]
            else:
                chosen_clips = gather_action_clips(clips, exported)
                frames = chosen_clips[0].frames
            spans = _lay_out_from(frames[0] if is_scene and not from_zero else 0, chosen_clips)
            _require_few_enough_poses(exported, volleys, chosen_clips)
            samples = yield from sample_clips_job(exported + carriers, chosen_clips)
        with discard_new_data() as undo:
            if has_props:
                samples.matrices.update(build_props(samples.matrices, frames))
            for carrier in carriers:
                del samples.matrices[carrier]
            for volley in volleys:
                samples.matrices.update(build_bolts(volley, frames))
            losses = write_clips(draft, samples, spans, settings, undo)
    losses += describe_losses(exported + volleys, is_scene, is_fbx)
    outcome = _report_export(path, exported + volleys, chosen_clips, is_scene, losses)
    return _mention_update(outcome, update_outcome)


def write_cues_job(filepath: str | Path) -> Job[Outcome]:
    """Write a CSV for a sound editor: each firing, hit, ricochet and break, in the film's time."""
    path = _resolve_path(filepath, [".csv"])
    update_outcome = yield from update_if_stale_job()
    rows = gather_cues(impacts())
    if not rows:
        raise ShieldCastError(n_("The scene has no fight: add a volley, or find impacts"))
    with replace_safely(path) as draft:
        write_cue_sheet(draft, rows)
    outcome = Outcome((), rpt_('Wrote {:,} cues to "{}"').format(len(rows), path))
    return _mention_update(outcome, update_outcome)


def _resolve_path(filepath: str | Path, suffixes: Sequence[str]) -> Path:
    """Return the path as an absolute one. Refuse another suffix, or a folder that is missing."""
    path = Path(bpy.path.abspath(str(filepath))).absolute()
    if path.suffix.lower() not in suffixes:
        raise ShieldCastError(
            n_('Cannot export "{}": end it in {}'), path.name, ", ".join(suffixes)
        )
    if not path.parent.is_dir():
        raise ShieldCastError(n_('The folder "{}" does not exist: create it first'), path.parent)
    return path


def _gather_objects(extras: list[Object], with_fight: bool) -> list[Object]:
    """Return the objects to export, in the scene's order.

    They are ours that render, the artist's that lead them, strapped props, `extras`, the
    meshes of the characters among those, and all that carries any of them.
    """
    scene_objects = bpy.context.scene.objects
    fight_objects = []
    if with_fight:
        for output in OUTPUTS:
            fight_objects += output.list_exported()

    ours = [
        obj for obj in scene_objects if get_role(find_whole(obj)) == Role.RESULT or is_field(obj)
    ]
    ours += [obj for obj in fight_objects if not is_artists(obj)]
    ours = [obj for obj in ours if may_be_seen(obj)]

    leaders = [obj for obj in [*extras, *fight_objects] if is_artists(obj)]
    leaders += [obj for obj in scene_objects if is_strapped(find_whole(obj)) and may_be_seen(obj)]
    for obj in ours:
        leaders += _find_leaders(obj)
    characters = {find_character(leader) for leader in leaders}
    related = {*gather_meshes(characters), *leaders}
    for obj in [*related, *ours]:
        related.update(list_movers(obj))

    wanted = {obj for obj in related if is_artists(obj)}.union(ours)
    exported = [obj for obj in scene_objects if obj in wanted]
    if not exported:
        raise ShieldCastError(
            n_("There is nothing to export: place a shield, or select a character")
        )
    return exported


def _find_leaders(obj: Object) -> list[Object]:
    """Return the objects that a force field or a result takes its place from."""
    leaders = []
    if is_field(obj):
        leaders = [find_volume_owner(obj)]
    elif get_role(obj) == Role.RESULT:
        settings = read_settings(obj, partial=True)
        leaders = [
            settings.source.object,
            *settings.list_members(),
            *settings.target.list_members(),
        ]
    return [leader for leader in leaders if leader]


def _lay_out_from(first_frame: int, clips: list[Clip]) -> list[ClipSpan]:
    """Return the spans of clips that start on `first_frame` in the file. Refuse one below 0."""
    if first_frame < 0:
        raise ShieldCastError(
            n_(
                "The clip starts at frame {}, and Blender exports from frame 0 on: "
                "choose Start at Zero, or set a range"
            ),
            first_frame,
        )
    return lay_out_clips(clips, first_frame)


def _require_few_enough_poses(
    objects: list[Object], volleys: list[Object], clips: list[Clip]
) -> None:
    """Refuse an export whose objects, bones and shots, times its frames, are over the limit."""
    bone_count = sum(len(obj.pose.bones) for obj in objects if obj.pose)
    shot_count = sum(len(get_mesh(volley).vertices) for volley in volleys)
    frame_count = sum(len(clip.frames) for clip in clips)
    require_within(
        (len(objects) + bone_count + shot_count) * frame_count,
        MOST_EXPORTED_POSES,
        n_("poses"),
        n_("export fewer clips or frames at a time"),
    )


def _report_export(
    path: Path, objects: list[Object], clips: list[Clip], is_scene: bool, losses: list[str]
) -> Outcome:
    """Return the outcome of an export. `losses` has phrases for what it leaves out."""
    warnings = warn_about_blocked_drivers()
    if losses:
        warnings.append(rpt_("Left out: {}").format("; ".join(losses)))
    if is_scene:
        frames = clips[0].frames
        content = rpt_("frames {}-{}").format(frames[0], frames[-1])
    else:
        content = format_count(len(clips), "clip")
    object_count = format_count(len(objects), "object")
    summary = rpt_('Exported {}, {}, to "{}"').format(object_count, content, path)
    return Outcome(tuple(objects), summary, tuple(warnings))


def _mention_update(outcome: Outcome, update_outcome: Outcome | None) -> Outcome:
    """Add to `outcome` that the fight had to be solved first, if so, with that solve's warnings."""
    if not update_outcome:
        return outcome
    outcome = outcome.with_remark(rpt_("The fight was out of date, and was solved first"))
    return outcome.with_warnings(*update_outcome.warnings)
