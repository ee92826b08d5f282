"""Bloom: a group around a Glare node, just ahead of each output of the compositor's picture."""

import itertools
from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import CompositorNodeOutputFile, Node, NodeTree, Scene
from mathutils import Vector

from ....errors import ShieldCastError, n_
from ...common.animation import drive, value_of
from ...common.compat import (
    COMPOSITOR_MATH,
    COMPOSITOR_OUTPUT,
    compositors_of,
    set_to_bloom,
    start_compositor,
    stop_compositor,
)
from ...common.formats import FORMAT, Entries
from ...common.helpers import ensure_node_group
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY
from ...common.nodes import Operand, Tree, Value
from ...common.values import Outcome

_THRESHOLD = 1.0
_STRENGTH = 0.6
_RGBA = 32
_EXR = 23
_MULTILAYER = 28
"""What a driver reads for these choices of a file's format."""


def has_bloom(scene: Scene) -> bool:
    return bool(_blooms_in(compositors_of(scene, running=True)))


def add_bloom() -> Outcome:
    """Make all that is bright glow, in renders and in the viewport. Your own nodes stay."""
    scene = bpy.context.scene
    if has_bloom(scene):
        return Outcome((), rpt_("The scene has bloom already"))
    _require_editable(compositors_of(scene, running=True))
    # One in an effect that is switched off would double the glow later.
    remove_bloom()
    own = compositors_of(scene)
    was_on = bool(compositors_of(scene, running=True))
    if not was_on:
        start_compositor(scene)
    *_, last = trees = compositors_of(scene, running=True)
    picture = _node_of(last, COMPOSITOR_OUTPUT).inputs[0]
    if not picture.links:
        last.links.new(_node_of(last, "CompositorNodeRLayers").outputs[0], picture)
    before = {
        "format": FORMAT,
        "was_on": was_on,
        "nodes": len(last.nodes),
        "was_rendered": scene.render.use_compositing,
        "was_in_view": _show_in_viewports("DISABLED", "ALWAYS"),
    }
    _insert(picture, scene.render.image_settings, before)
    for node in [node for tree in trees for node in tree.nodes]:
        if isinstance(node, CompositorNodeOutputFile):
            for socket in filter(_shows_the_render, node.inputs or ()):
                _insert(socket, node.format, before)
    warnings = ()
    if last in own and not (was_on and scene.render.use_compositing):
        warnings = (rpt_("Your own compositor nodes were off, and now run too"),)
    scene.render.use_compositing = True
    return Outcome((), rpt_("Added bloom"), warnings)


def remove_bloom() -> Outcome:
    """Take the bloom out, and join the nodes on each side of it again."""
    scene = bpy.context.scene
    blooms = _blooms_in(compositors_of(scene))
    if not blooms:
        return Outcome((), rpt_("The scene has no bloom"))
    _require_editable(bloom.id_data for bloom in blooms)
    before = blooms[0][METADATA_KEY].to_dict()
    tree = blooms[0].id_data
    for bloom in blooms:
        for into, out in itertools.product(bloom.inputs[0].links, bloom.outputs[0].links):
            bloom.id_data.links.new(into.from_socket, out.to_socket)
        for socket in bloom.inputs:
            socket.driver_remove("default_value")
        bloom.id_data.nodes.remove(bloom)
    # Nodes that the artist has added since must go on running.
    if not before["was_on"] and len(tree.nodes) <= before["nodes"]:
        stop_compositor(scene, tree)
    scene.render.use_compositing = bool(before["was_rendered"])
    if not before["was_in_view"]:
        _show_in_viewports("ALWAYS", "DISABLED")
    return Outcome((), rpt_("Removed bloom"))


def _blooms_in(trees: list[NodeTree]) -> list[Any]:
    return [node for tree in dict.fromkeys(trees) for node in tree.nodes if METADATA_KEY in node]


def _require_editable(trees: Iterable[NodeTree]) -> None:
    for tree in trees:
        if not tree.is_editable:
            raise ShieldCastError(
                n_('The compositor nodes "{}" are linked from another file: make them local'),
                tree.name,
            )


def _shows_the_render(socket: Any) -> bool:
    """Whether it is fed colours that come from the rendered picture, and not only from passes."""
    for link in socket.links:
        source = link.from_socket
        node = link.from_node
        is_render = node.type in {"R_LAYERS", "GROUP_INPUT"} and source == node.outputs[0]
        if source.type == "RGBA" and (is_render or any(map(_shows_the_render, node.inputs))):
            return True
    return False


def _insert(end: Any, settings: Any, before: Entries) -> None:
    """`settings` are those of the file that `end` is saved to."""
    tree = end.id_data
    bloom = tree.nodes.new("CompositorNodeGroup")
    bloom.node_tree = ensure_node_group("BLOOM", 1, _build)
    bloom.name = bloom.label = "Shield Cast Bloom"
    bloom.location = end.node.location - Vector((100, 200))
    bloom[METADATA_KEY] = before
    tree.links.new(end.links[0].from_socket, bloom.inputs[0])
    tree.links.new(bloom.outputs[0], end)
    # An EXR holds light that has no alpha. Any other file with an alpha would lose the halo.
    owner = settings.id_data
    path = settings.path_from_id()
    if owner.is_embedded_data:
        owner = bpy.context.scene
        path = f"node_tree.{path}"
    inputs = {
        "mode": value_of(owner, f"{path}.color_mode"),
        "kind": value_of(owner, f"{path}.file_format"),
    }
    covers = f"mode=={_RGBA} and kind!={_EXR} and kind!={_MULTILAYER}"
    drive(tree, bloom.inputs[1].path_from_id("default_value"), -1, covers, inputs)


def _build() -> NodeTree:
    tree = Tree.group("Shield Cast Bloom", "CompositorNodeTree")
    picture = tree.input("Image", "Color")
    covers = tree.input("Halo Has Alpha", "Float", "At 1, the halo shows on transparent film")
    glare = tree.node("CompositorNodeGlare", [picture])
    set_to_bloom(glare.node, _THRESHOLD, _STRENGTH)
    plain, glowing = (
        tree.node("CompositorNodeSeparateColor", [each], mode="HSV")
        for each in (picture, glare.first)
    )

    def math(operation: str, *operands: Operand) -> Value:
        return tree.node(COMPOSITOR_MATH, operands, operation=operation, use_clamp=True).first

    # In this mode, the third output is the brightest of the three colours.
    halo = math("SUBTRACT", glowing["Blue"], plain["Blue"])
    # As opaque as it looks bright.
    cover = math("MULTIPLY", math("POWER", halo, 0.5), covers)
    alpha = math("MAXIMUM", plain["Alpha"], cover)
    colour = tree.node("CompositorNodeSeparateColor", [glare.first])
    parts = [colour["Red"], colour["Green"], colour["Blue"], alpha]
    return tree.finish({"Image": ("Color", tree.node("CompositorNodeCombineColor", parts).first)})


def _node_of(tree: NodeTree, kind: str) -> Node:
    """The active one of this kind, or a new one."""
    nodes = [node for node in tree.nodes if node.bl_idname == kind and not node.mute]
    if nodes:
        return max(nodes, key=lambda node: getattr(node, "is_active_output", False))
    node = tree.nodes.new(kind)
    node.location.x = 400 if node.inputs else -200
    return node


def _show_in_viewports(old: str, new: Any) -> bool:
    """Returns whether any had another setting than `old`."""
    spaces = [s for screen in bpy.data.screens for area in screen.areas for s in area.spaces]
    shadings = [space.shading for space in spaces if isinstance(space, bpy.types.SpaceView3D)]
    had_other = any(shading.use_compositor != old for shading in shadings)
    for shading in shadings:
        if shading.use_compositor == old:
            shading.use_compositor = new
    return had_other
