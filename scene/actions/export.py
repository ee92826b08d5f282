"""Export for Engine: characters and their shields, as clips in glTF or FBX."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import Objects, as_objects, mesh_of
from ..blender.wording import counted
from ..export.clips import SCENE, Clip, action_clips
from ..export.losses import what_cannot_travel
from ..export.sampling import Samples, sampling
from ..export.stand_ins import Layout
from ..export.volleys import shots_as_objects
from ..export.writing import write_clips
from ..model.limits import MOST_EXPORTED_POSES, require_within
from ..model.outcomes import Outcome
from ..model.stamps import Role, is_field, objects_with, role_of, whole_of
from ..motion.recipes import read_recipe
from ..reading.characters import bodies, character_of, holders
from ..reading.ranges import frame_range
from ..reading.timeline import Job, blocked_drivers
from ..reading.visibility import may_be_seen
from ..shots.outputs.table import OUTPUTS
from ..targets.owners import owner_of

SUFFIXES = (".glb", ".gltf", ".fbx")


def exporting(
    filepath: str | Path,
    objects: Objects = (),
    *,
    frame_start: int | None = None,
    frame_end: int | None = None,
    clips: str | Iterable[str] = SCENE,
    from_zero: bool = False,
    deform_only: bool = False,
    skinned: bool = False,
) -> Job[Outcome]:
    """Write the visible results, their characters and `objects`. The suffix picks the format.

    `clips` is SCENE, ALL of the character's actions, or a list of their names. Actions start at
    time 0, and so does the scene's clip with `from_zero`. `deform_only` leaves control bones out.
    With `skinned`, each shield is skinned to a bone of its own in its character's skeleton.
    """
    path = Path(bpy.path.abspath(str(filepath))).absolute()
    if path.suffix.lower() not in SUFFIXES:
        raise ShieldCastError(
            n_('Cannot export "{}": end it in {}'), path.name, ", ".join(SUFFIXES)
        )
    if not path.parent.is_dir():
        raise ShieldCastError(n_('The folder "{}" does not exist: create it first'), path.parent)
    scene, is_scene = bpy.context.scene, clips == SCENE
    wanted = _exported(objects, with_impacts=is_scene)
    chosen = (
        [Clip(scene.name, frame_range(wanted, frame_start, frame_end))]
        if is_scene
        else action_clips(clips, wanted)
    )
    first, from_zero = chosen[0].frames[0], from_zero or not is_scene
    if first < 0 and not from_zero:
        raise ShieldCastError(
            n_(
                "The clip starts at frame {}, and Blender exports from frame 0 on: "
                "choose Start at Zero, or set a range"
            ),
            first,
        )
    volleys = [obj for obj in objects_with(Role.VOLLEY) if is_scene and may_be_seen(obj)]
    nodes = sum(1 + (len(obj.pose.bones) if obj.pose else 0) for obj in wanted)
    nodes += sum(len(mesh_of(volley).vertices) for volley in volleys)
    require_within(
        nodes * sum(len(clip.frames) for clip in chosen),
        MOST_EXPORTED_POSES,
        n_("poses"),
        n_("export fewer clips or frames at a time"),
    )
    for obj in wanted:
        if obj.mode == "EDIT":
            obj.update_from_editmode()

    layout = Layout(
        bool(deform_only),
        bool(skinned),
        scene.unit_settings.scale_length,
        path.suffix.lower() == ".fbx",
    )
    with ExitStack() as undo:
        shots = [s for volley in volleys for s in shots_as_objects(volley, chosen[0].frames, undo)]
        samples = yield from sampling([*wanted, *shots], chosen)
        losses = _written(path, samples, chosen, layout, from_zero)
    wanted += volleys
    warnings = blocked_drivers()
    if losses := [*losses, *what_cannot_travel(wanted, is_scene)]:
        warnings.append(rpt_("Left out: {}").format("; ".join(losses)))
    if first > 1 and not from_zero:
        warnings.append(
            rpt_("The clip waits until frame {}: choose Start at Zero for a game").format(first)
        )
    count = counted(len(wanted), "object")
    if is_scene:
        summary = rpt_('Exported {}, frames {}-{}, to "{}"').format(
            count, first, chosen[0].frames[-1], path
        )
    else:
        summary = rpt_('Exported {} and {} to "{}"').format(
            count, counted(len(chosen), "clip"), path
        )
    return Outcome(tuple(wanted), summary, tuple(warnings))


def _written(
    path: Path, samples: Samples, clips: list[Clip], layout: Layout, from_zero: bool
) -> list[str]:
    try:
        return write_clips(path, samples, clips, layout, from_zero)
    except (AttributeError, OSError, RuntimeError) as error:
        lines = [
            line for line in str(error).strip().splitlines() if not line.startswith("Location:")
        ]
        raise ShieldCastError(
            n_(
                "Blender's exporter failed ({}): check that the file is writable and the exporter "
                "is enabled in Preferences > Add-ons"
            ),
            lines[-1],
        ) from error


def _exported(extras: Objects, with_impacts: bool) -> list[Object]:
    everything = bpy.context.scene.objects
    written = [obj for output in OUTPUTS if with_impacts for obj in output.exported()]
    ours = [obj for obj in everything if role_of(whole_of(obj)) == Role.RESULT or is_field(obj)]
    ours = list(filter(may_be_seen, [*ours, *filter(role_of, written)]))
    leads = [obj for obj in [*as_objects(extras), *written] if not role_of(obj)]
    leads += filter(None, [owner_of(obj) for obj in ours if is_field(obj)])
    for result in objects_with(Role.RESULT, ours):
        recipe = read_recipe(result, partial=True)
        leads += [
            *filter(None, [recipe.source.object]),
            *recipe.members(),
            *recipe.target.members(),
        ]
    characters = {character_of(obj) for obj in leads}
    wanted = {*characters, *bodies(characters), *leads}
    wanted |= {holder for obj in [*wanted, *ours] for holder in holders(obj)}
    wanted = {obj for obj in wanted if not role_of(obj)}.union(ours)
    if not (found := [obj for obj in everything if obj in wanted]):
        raise ShieldCastError(
            n_("There is nothing to export: place a shield, or select a character")
        )
    return found
