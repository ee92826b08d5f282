"""Blender's own glTF and FBX exporters, with the settings that keep shields on their character."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Collection, Object

from ...errors import ShieldCastError, n_
from ..blender.compat import release_gltf_exporter
from ..blender.files import replacing
from ..blender.lookup import Objects, as_objects
from ..blender.wording import counted
from ..model.outcomes import Outcome
from ..model.stamps import VOLUME_ROLES, Role, role_of, whole_of
from ..motion.recipes import read_recipe
from ..reading.characters import bodies, character_of, holders
from ..reading.ranges import frame_range
from ..reading.timeline import Clock

SUFFIXES = (".glb", ".gltf", ".fbx")


def export(
    filepath: str | Path,
    objects: Objects = (),
    *,
    frame_start: int | None = None,
    frame_end: int | None = None,
) -> Outcome:
    """Write the visible results, their characters and `objects` as one clip.

    The suffix picks the format. Live shields are sampled as they move, so they need no bake.
    """
    path = Path(bpy.path.abspath(str(filepath))).absolute()
    if path.suffix.lower() not in SUFFIXES:
        raise ShieldCastError(
            n_('Cannot export "{}": end it in {}'), path.name, ", ".join(SUFFIXES)
        )
    if not path.parent.is_dir():
        raise ShieldCastError(n_('The folder "{}" does not exist: create it first'), path.parent)
    wanted = _exported(objects)
    frames = frame_range(wanted, frame_start, frame_end)
    if frames[0] < 0:
        raise ShieldCastError(
            n_(
                "The clip starts at frame {}, and Blender exports from frame 0 on: "
                "move the keys, or set a range"
            ),
            frames[0],
        )
    with _staged(wanted, frames) as collection:
        write = _write_fbx if path.suffix.lower() == ".fbx" else _write_gltf
        try:
            with replacing(path) as draft:
                write(draft, collection)
        except (AttributeError, OSError, RuntimeError) as error:
            raise ShieldCastError(
                n_(
                    "Blender's exporter failed ({}): check that the file is writable and the "
                    "exporter is enabled in Preferences > Add-ons"
                ),
                str(error).strip().splitlines()[-1],
            ) from error
    count = counted(len(wanted), "object")
    return Outcome(
        tuple(wanted),
        rpt_('Exported {}, frames {}-{}, to "{}"').format(count, frames[0], frames[-1], path),
    )


def _exported(extras: Objects) -> list[Object]:
    scene = bpy.context.scene
    results = [
        obj
        for obj in scene.objects
        if role_of(whole_of(obj)) in {Role.RESULT, Role.FLARE} and obj.visible_get()
    ]
    leads = [obj for obj in as_objects(extras) if not role_of(obj)]
    for result in (obj for obj in results if role_of(obj) == Role.RESULT):
        recipe = read_recipe(result, partial=True)
        leads += filter(None, [recipe.source.object])
        leads += [*recipe.members(), *recipe.target.members()]
    characters = {character_of(obj) for obj in leads}
    wanted = {*results, *characters, *bodies(characters), *leads}
    wanted |= {holder for obj in wanted for holder in holders(obj)}
    hidden = {*VOLUME_ROLES, Role.HELPER}
    if not (
        found := [obj for obj in scene.objects if obj in wanted and role_of(obj) not in hidden]
    ):
        raise ShieldCastError(
            n_("There is nothing to export: place a shield, or select a character")
        )
    return found


@contextmanager
def _staged(objects: list[Object], frames: range) -> Iterator[Collection]:
    """The scene as the exporters need it. They change the mode and the frame and leave them so."""
    scene, active = bpy.context.scene, bpy.context.view_layer.objects.active
    with ExitStack() as undo:
        if active and active.mode != "OBJECT":
            mode = active.mode
            bpy.ops.object.mode_set(mode="OBJECT")
            undo.callback(bpy.ops.object.mode_set, mode=mode)
        undo.enter_context(Clock(frames[-1])).go_to(frames[-1])
        for name in ("frame_start", "frame_end", "frame_step"):
            undo.callback(setattr, scene, name, getattr(scene, name))
        scene.frame_start, scene.frame_end, scene.frame_step = frames[0], frames[-1], 1
        collection = bpy.data.collections.new("Shield Cast Export")
        undo.callback(bpy.data.collections.remove, collection)
        for obj in objects:
            collection.objects.link(obj)
        undo.callback(release_gltf_exporter)
        yield collection


def _write_gltf(path: Path, collection: Collection) -> None:
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLB" if path.suffix.lower() == ".glb" else "GLTF_SEPARATE",
        collection=collection.name,
        use_active_scene=True,
        # The default mode drops driver motion, and gives each object a clip of its own.
        export_animation_mode="SCENE",
        export_anim_scene_split_object=False,
        export_frame_range=True,
        # Applying modifiers loses shape keys.
        export_apply=not any(getattr(obj.data, "shape_keys", None) for obj in collection.objects),
    )


def _write_fbx(path: Path, collection: Collection) -> None:
    bpy.ops.export_scene.fbx(
        filepath=str(path),
        collection=collection.name,
        add_leaf_bones=False,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=False,
        bake_anim_simplify_factor=0,
    )
