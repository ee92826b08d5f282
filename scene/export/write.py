"""Running Blender's exporters on stand-ins, in a scene of their own."""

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
from ..common.data import discard, set_until
from ..common.lookup import frames_per_second
from ..common.timeline import seen_at
from ..fight.commands.update import impacts
from ..fight.outputs.cues import firings
from .clips import Samples, Span
from .gltf import add_clips
from .hits import described
from .stand_ins import Layout, StandIns, borrow_name


@contextmanager
def leaving_no_trace() -> Iterator[ExitStack]:
    """All data that is made meanwhile is removed. The stack closes after that."""
    earlier = set(bpy.data.user_map())
    with ExitStack() as undo:
        undo.callback(release_gltf_exporter)
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        try:
            yield undo
        finally:
            discard(bpy.data.user_map().keys() - earlier)


def write_clips(
    path: Path, samples: Samples, spans: list[Span], layout: Layout, undo: ExitStack
) -> list[str]:
    """Call it within `leaving_no_trace`. Returns what was lost on the way."""
    found = impacts()
    shots = list(firings())
    try:
        with _on_a_stage(undo), TemporaryDirectory() as folder:
            stand_ins = StandIns(samples, layout, Path(folder), undo)
            hits = {"file": path.name} | described(spans, found, shots, stand_ins)
            if layout.is_fbx:
                _write_fbx(path, stand_ins, spans)
            else:
                _write_gltf(path)
                add_clips(path, spans, stand_ins, hits)
        path.with_suffix(".hits.json").write_text(json.dumps(hits))
    except (AttributeError, RuntimeError) as error:
        raise ShieldCastError(
            n_("Blender's exporter failed ({}): check that it is enabled in Preferences > Add-ons"),
            str(error).split("Location:")[0].strip().splitlines()[-1],
        ) from error
    return stand_ins.losses


@contextmanager
def _on_a_stage(undo: ExitStack) -> Iterator[None]:
    """Meanwhile an empty scene is the current one."""
    window = bpy.context.window or bpy.context.window_manager.windows[0]
    render = bpy.context.scene.render
    name = bpy.context.scene.name
    # An FBX take has the name of its scene.
    borrow_name(bpy.data.scenes, name, undo)
    stage = bpy.data.scenes.new(name)
    stage.render.fps = render.fps
    stage.render.fps_base = render.fps_base * seen_at(1)
    with bpy.context.temp_override(window=window), ExitStack() as back:
        set_until(back, window, "scene", stage)
        yield


def _write_gltf(path: Path) -> None:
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


def _write_fbx(path: Path, stand_ins: StandIns, spans: list[Span]) -> None:
    """The clips play one after another, while the exporter samples them."""
    stage = bpy.context.scene
    first = round(spans[0].times[0] * frames_per_second())
    last_row = spans[-1].rows.stop - 1
    stage.frame_end = first + last_row
    stage.frame_start = first
    stage.frame_set(first)
    has_takes = bool(spans[0].clip.parts)
    for span in spans if has_takes else ():
        _add_take(stage.objects[0], span)

    def show(*_: object) -> None:
        stand_ins.show(min(max(stage.frame_current - first, 0), last_row))

    bpy.app.handlers.frame_change_pre.append(show)
    with ExitStack() as undo:
        undo.callback(bpy.app.handlers.frame_change_pre.remove, show)
        # It prints a false warning for each object that shares a mesh.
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


def _add_take(bearer: Object, span: Span) -> None:
    """The exporter makes a take of each NLA strip, and samples every object for it."""
    bearer["take"] = 0.0
    write_keys(bearer, '["take"]', [span.rows.start, span.rows.stop - 1], [0, 0])
    animation = bearer.animation_data
    assert animation and animation.action
    strip = animation.nla_tracks.new().strips.new("", span.rows.start, animation.action)
    strip.name = span.clip.name
    animation.action = None
