"""Running Blender's exporters on stand-ins, in a scene of their own."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, Scene

from ..blender.animation import UnkeyedValues, write_keys
from ..blender.compat import release_gltf_exporter
from ..blender.data import discard, set_until
from ..blender.files import replacing
from .clips import Clip, Samples
from .gltf import add_extras, cut_into_clips
from .hits import KEY, described, stored_impacts
from .stand_ins import Layout, StandIns

_KINDS_OF_DATA = ("objects", "meshes", "armatures", "materials", "images", "actions", "scenes")


def write_clips(
    path: Path, samples: Samples, clips: list[Clip], layout: Layout, from_zero: bool
) -> list[str]:
    """Returns what was lost on the way. The clips play one after another on the stage."""
    render = bpy.context.scene.render
    window = bpy.context.window or bpy.context.window_manager.windows[0]
    rate = (render.fps, render.fps_base)
    first = 0 if from_zero else clips[0].frames[0]
    is_fbx = layout.is_fbx
    impacts = stored_impacts()
    times = [(first + np.arange(len(clip.frames))) * rate[1] / rate[0] for clip in clips]
    count = sum(len(clip.frames) for clip in clips)
    with ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        undo.callback(release_gltf_exporter)
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        names_back = undo.enter_context(ExitStack())
        undo.callback(_remove_all_but, _all_data())
        stage = bpy.data.scenes.new("Scene")
        assert stage
        stage.render.fps, stage.render.fps_base = rate
        stage.frame_end = first + count - 1
        stage.frame_start = first
        undo.enter_context(bpy.context.temp_override(window=window))
        set_until(undo, window, "scene", stage)

        stand_ins = StandIns(samples, layout, stage, folder)
        bones = {bone.name for rig in samples.poses for bone in rig.pose.bones}
        for original, copy in stand_ins.copies.items():
            name = original.name
            if not original.library:
                set_until(names_back, original, "name", f".{original.session_uid}")
            # three.js finds an FBX mesh by its name, and would find the bone.
            is_taken = is_fbx and copy.type == "MESH" and name in bones
            copy.name = f"{name} Mesh" if is_taken else name

        def show(scene: Scene, *_: object) -> None:
            stand_ins.show(min(max(scene.frame_current - first, 0), count - 1))

        bpy.app.handlers.frame_change_pre.append(show)
        undo.callback(bpy.app.handlers.frame_change_pre.remove, show)
        stage.frame_set(first)
        hits = described(clips, times, impacts, samples.looks, stand_ins, layout)
        with replacing(path) as draft:
            if is_fbx:
                _write_fbx(draft, stage, clips if from_zero else [])
                draft.with_suffix(".hits.json").write_text(json.dumps(hits))
            else:
                _write_gltf(draft)
                named = [(clip.name, own) for clip, own in zip(clips, times, strict=True)]
                cut_into_clips(draft, named)
                add_extras(draft, {KEY: hits})
        return stand_ins.losses


def _all_data() -> set[ID]:
    return {block for kind in _KINDS_OF_DATA for block in getattr(bpy.data, kind)}


def _remove_all_but(kept: set[ID]) -> None:
    discard(_all_data() - kept)


def _write_gltf(path: Path) -> None:
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLB" if path.suffix.lower() == ".glb" else "GLTF_SEPARATE",
        use_active_scene=True,
        # Only this mode samples what has no keys.
        export_animation_mode="SCENE",
        export_anim_scene_split_object=False,
        export_frame_range=True,
        export_optimize_animation_size=False,
        export_optimize_animation_keep_anim_object=True,
    )


def _write_fbx(path: Path, stage: Scene, takes: list[Clip]) -> None:
    """The exporter makes a take of each NLA strip, and samples every object for it."""
    bearer = stage.objects[0]
    start = 0
    for clip in takes:
        animation = bearer.animation_data_create()
        end = start + len(clip.frames) - 1
        bearer["take"] = 0.0
        write_keys(bearer, '["take"]', [start, max(end, start + 0.5)], [0, 0])
        assert animation and animation.action
        animation.nla_tracks.new().strips.new(clip.name, start, animation.action).name = clip.name
        animation.action = None
        start = end + 1
    bpy.ops.export_scene.fbx(
        filepath=str(path),
        add_leaf_bones=False,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=bool(takes),
        bake_anim_simplify_factor=0,
        path_mode="COPY",
        embed_textures=True,
    )
