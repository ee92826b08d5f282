"""Writing the file: running Blender's exporters on stand-ins, in a temporary scene."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.animation import UnkeyedValues, write_keys
from ..common.compat import release_gltf_exporter
from ..common.data import discard, set_if_changed
from ..common.lookup import get_frame_rate
from ..common.timeline import to_timeline_frame
from ..fight.commands.update import impacts
from ..fight.outputs.cues import gather_firings
from .clips import ClipSpan
from .gltf import add_clips
from .hits import describe_fight
from .samples import Samples
from .stand_ins import FileSettings, StandIns, borrow_name


@contextmanager
def discard_new_data() -> Iterator[ExitStack]:
    """Delete, at the end, every data-block that was made meanwhile.

    Yield a stack of things to undo, which closes after that.
    """
    existing_blocks = set(bpy.data.user_map())
    with ExitStack() as undo:
        undo.callback(release_gltf_exporter)
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        try:
            yield undo
        finally:
            discard(bpy.data.user_map().keys() - existing_blocks)


def write_clips(
    path: Path, samples: Samples, spans: list[ClipSpan], settings: FileSettings, undo: ExitStack
) -> list[str]:
    """Write the file and its data beside it. Return a phrase for each thing that was lost.

    Call it within `discard_new_data`, whose stack is `undo`.
    """
    # These are read while the artist's scene is still the current one.
    all_impacts = impacts()
    all_firings = list(gather_firings())
    try:
        with _enter_empty_scene(undo), TemporaryDirectory() as folder:
            struck = {impact.target for impact in all_impacts}
            stand_ins = StandIns(samples, settings, struck, Path(folder), undo)
            fight = describe_fight(spans, all_impacts, all_firings, stand_ins)
            hits = {"file": path.name, **fight}
            if settings.is_fbx:
                _write_fbx(path, stand_ins, spans)
            else:
                _write_gltf(path)
                add_clips(path, spans, stand_ins, hits)
        path.with_name(f"{path.name}.hits.json").write_text(json.dumps(hits))
    except (AttributeError, RuntimeError) as error:
        # An operator's error holds a whole traceback, whose last line gives the cause.
        cause = str(error).split("Location:")[0].strip().splitlines()[-1]
        raise ShieldCastError(
            n_("Blender's exporter failed ({}): check that it is enabled in Preferences > Add-ons"),
            cause,
        ) from error
    return stand_ins.losses


@contextmanager
def _enter_empty_scene(undo: ExitStack) -> Iterator[None]:
    """Make a new, empty scene the current one for a while, with the same name and format."""
    window = bpy.context.window or bpy.context.window_manager.windows[0]
    render = bpy.context.scene.render
    name = bpy.context.scene.name
    # An FBX take has the name of its scene.
    borrow_name(bpy.data.scenes, name, undo)
    scene = bpy.data.scenes.new(name)
    for setting in ("fps", "resolution_x", "resolution_y", "pixel_aspect_x", "pixel_aspect_y"):
        setattr(scene.render, setting, getattr(render, setting))
    # A sample is a frame of the keys, which Time Stretching makes longer or shorter.
    scene.render.fps_base = render.fps_base * to_timeline_frame(1)
    # The glTF exporter would show its scene in the window anyway.
    with bpy.context.temp_override(window=window), _preserve_windows():
        window.scene = scene
        # A script may have overridden these with its own.
        with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
            yield


@contextmanager
def _preserve_windows() -> Iterator[None]:
    """Afterwards, give each window its scene back, with all that a change of scene resets."""
    settings = []
    windows = bpy.context.window_manager.windows
    for window in windows:
        settings += [(window, "scene"), (window, "view_layer")]
    for window in windows:
        for area in window.screen.areas:
            for space in area.spaces:
                if isinstance(space, bpy.types.SpaceView3D):
                    views = filter(None, [space.region_3d, *space.region_quadviews])
                    settings += [(space, "camera"), *((view, "view_perspective") for view in views)]
    values = [getattr(holder, name) for holder, name in settings]
    scene_cameras = {window.scene: window.scene.camera for window in windows}
    try:
        yield
    finally:
        for (holder, name), value in zip(settings, values, strict=True):
            set_if_changed(holder, name, value)
        # A viewport passes its camera on to the scene.
        for scene, camera in scene_cameras.items():
            set_if_changed(scene, "camera", camera)


def _write_gltf(path: Path) -> None:
    """Write the current scene as it stands, with no animation."""
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLB" if path.suffix.lower() == ".glb" else "GLTF_SEPARATE",
        use_active_scene=True,
        export_animations=False,
        export_current_frame=True,
        export_cameras=True,
        export_lights=True,
        # Two exports into one folder may have pictures of the same name.
        export_texture_dir=f"{path.stem}_textures",
    )


def _write_fbx(path: Path, stand_ins: StandIns, spans: list[ClipSpan]) -> None:
    """Write the current scene, playing the clips one after another as the exporter samples them."""
    scene = bpy.context.scene
    first_frame = round(spans[0].times[0] * get_frame_rate())
    last_row = spans[-1].rows.stop - 1
    scene.frame_end = first_frame + last_row
    scene.frame_start = first_frame
    scene.frame_set(first_frame)
    has_takes = spans[0].clip.is_action
    if has_takes:
        for span in spans:
            _add_take(scene.objects[0], span)

    def pose_stand_ins(*_: object) -> None:
        row = scene.frame_current - first_frame
        stand_ins.set_pose(min(max(row, 0), last_row))

    bpy.app.handlers.frame_change_pre.append(pose_stand_ins)
    with ExitStack() as undo:
        undo.callback(bpy.app.handlers.frame_change_pre.remove, pose_stand_ins)
        # The exporter prints a false warning for each object that shares a mesh.
        undo.enter_context(redirect_stdout(None))
        bpy.ops.export_scene.fbx(
            filepath=str(path),
            add_leaf_bones=False,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=has_takes,
            # Idle props need no keys. With several takes, three.js misplays a file without them.
            bake_anim_simplify_factor=0 if has_takes else 1e-4,
            path_mode="COPY",
            embed_textures=True,
        )


def _add_take(obj: Object, span: ClipSpan) -> None:
    """Add an NLA strip over the span's rows to `obj`, which may be any object.

    The exporter makes an FBX take of each strip, and samples every object for it.
    """
    obj["take"] = 0.0
    write_keys(obj, '["take"]', [span.rows.start, span.rows.stop - 1], [0, 0])
    animation = obj.animation_data
    assert animation and animation.action
    strip = animation.nla_tracks.new().strips.new("", span.rows.start, animation.action)
    strip.name = span.clip.name
    animation.action = None
