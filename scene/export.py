"""Blender's own glTF and FBX exporters, with the settings that keep shields on their character."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Collection, Object

from ..solvers.checks import ShieldCastError
from .characters import bodies, character_of, holders
from .compat import release_gltf_exporter
from .cylinders import leaders_of
from .lookup import Objects, as_objects
from .recipes import MeshTarget, Outcome
from .records import Role, read_recipe, role_of
from .solve import target_objects
from .timeline import frame_range, time_restored
from .wording import counted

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
        raise ShieldCastError(f'Cannot export "{path.name}": end it in {", ".join(SUFFIXES)}')
    if not path.parent.is_dir():
        raise ShieldCastError(f'The folder "{path.parent}" does not exist: create it first')
    cast = _cast_list(objects)
    frames = frame_range(cast, frame_start, frame_end)
    if frames[0] < 0:
        raise ShieldCastError(
            f"The clip starts at frame {frames[0]}, and Blender exports from frame 0 on: "
            "move the keys, or set a range"
        )
    with _staged(cast, frames) as collection:
        try:
            (_write_fbx if path.suffix.lower() == ".fbx" else _write_gltf)(path, collection)
        except (AttributeError, RuntimeError) as error:
            raise ShieldCastError(
                f"Blender's exporter failed ({str(error).strip().splitlines()[-1]}): check that "
                "the file is writable and the exporter is enabled in Preferences > Add-ons"
            ) from error
    span = f"frames {frames[0]}-{frames[-1]}"
    return Outcome(tuple(cast), f'Exported {counted(len(cast), "object")}, {span}, to "{path}"')


def _cast_list(extras: Objects) -> list[Object]:
    scene = bpy.context.scene
    results = [
        obj
        for obj in scene.objects
        if role_of(obj) in {Role.RESULT, Role.IMPACT} and obj.visible_get()
    ]
    leads = [obj for obj in as_objects(extras) if not role_of(obj)]
    for result in (obj for obj in results if role_of(obj) == Role.RESULT):
        recipe = read_recipe(result, partial=True)
        leads += filter(None, [recipe.source.object, recipe.pin and recipe.pin.object])
        if isinstance(recipe.target, MeshTarget):
            leads += target_objects(recipe.target) or ()
        elif recipe.target.cylinder:
            leads += leaders_of(recipe.target.cylinder)
    characters = {character_of(obj) for obj in filter(None, leads)}
    cast = {*results, *characters, *bodies(characters), *filter(None, leads)}
    cast |= {holder for obj in cast for holder in holders(obj)}
    hidden = {Role.CYLINDER, Role.HELPER}
    if not (found := [obj for obj in scene.objects if obj in cast and role_of(obj) not in hidden]):
        raise ShieldCastError("There is nothing to export: place a shield, or select a character")
    return found


@contextmanager
def _staged(objects: list[Object], frames: range) -> Iterator[Collection]:
    """The scene as the exporters need it. They change the mode and the frame and leave them so."""
    scene, active = bpy.context.scene, bpy.context.view_layer.objects.active
    with ExitStack() as undo:
        if active and active.mode != "OBJECT":
            mode: Any = active.mode
            bpy.ops.object.mode_set(mode="OBJECT")
            undo.callback(bpy.ops.object.mode_set, mode=mode)
        undo.enter_context(time_restored())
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
