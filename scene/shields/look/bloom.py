"""Adds and removes bloom: a group around a Glare node, ahead of each output of the compositor."""

import itertools
from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import CompositorNodeOutputFile, Node, NodeTree, Scene
from mathutils import Vector

from ....errors import ShieldCastError, n_
from ...common.animation import drive, make_property_input
from ...common.compat import (
    COMPOSITOR_MATH,
    COMPOSITOR_OUTPUT,
    get_compositors,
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
_HALO_VALUE = 0.7
"""The sRGB value of a halo's brightest channel, before its alpha. Up to here AgX is much alike."""
_TOES = {"AgX": 0.022}
"""By the view transform, how far its dark values lie below those of sRGB."""
# What a driver reads for these choices of a file's format.
_RGBA = 32
_EXR = 23
_MULTILAYER = 28


def has_bloom(scene: Scene) -> bool:
    """Return whether one of the scene's running compositors has our bloom."""
    return bool(_find_bloom_nodes(get_compositors(scene, running=True)))


def add_bloom() -> Outcome:
    """Make all that is bright glow, in renders and in the viewport. Your own nodes stay."""
    scene = bpy.context.scene
    if has_bloom(scene):
        return Outcome((), rpt_("The scene has bloom already"))
    _require_editable(get_compositors(scene, running=True))
    # One in an effect that is switched off would double the glow later.
    remove_bloom()
    artists_trees = get_compositors(scene)
    was_on = bool(get_compositors(scene, running=True))
    if not was_on:
        start_compositor(scene)
    trees = get_compositors(scene, running=True)
    last_tree = trees[-1]
    picture = _ensure_node(last_tree, COMPOSITOR_OUTPUT).inputs[0]
    if not picture.links:
        last_tree.links.new(_ensure_node(last_tree, "CompositorNodeRLayers").outputs[0], picture)
    # Each bloom node keeps this, for `remove_bloom` to put things back.
    earlier_state = {
        "format": FORMAT,
        "was_on": was_on,
        "nodes": len(last_tree.nodes),
        "was_rendered": scene.render.use_compositing,
        "was_in_view": _switch_viewport_compositor("DISABLED", "ALWAYS"),
    }
    _insert_bloom(picture, scene.render.image_settings, earlier_state)
    for node in _gather_nodes(trees):
        if isinstance(node, CompositorNodeOutputFile):
            for socket in node.inputs or ():
                if _is_fed_by_render(socket):
                    _insert_bloom(socket, node.format, earlier_state)
    warnings = ()
    if last_tree in artists_trees and not (was_on and scene.render.use_compositing):
        warnings = (rpt_("Your own compositor nodes were off, and now run too"),)
    scene.render.use_compositing = True
    return Outcome((), rpt_("Added bloom"), warnings)


def remove_bloom() -> Outcome:
    """Take the bloom out, and join the nodes on each side of it again."""
    scene = bpy.context.scene
    blooms = _find_bloom_nodes(get_compositors(scene))
    if not blooms:
        return Outcome((), rpt_("The scene has no bloom"))
    _require_editable(bloom.id_data for bloom in blooms)
    earlier_state = blooms[0][METADATA_KEY].to_dict()
    tree = blooms[0].id_data
    for bloom in blooms:
        for incoming, outgoing in itertools.product(bloom.inputs[0].links, bloom.outputs[0].links):
            bloom.id_data.links.new(incoming.from_socket, outgoing.to_socket)
        for socket in bloom.inputs:
            socket.driver_remove("default_value")
        bloom.id_data.nodes.remove(bloom)
    # Nodes that the artist has added since must go on running.
    if not earlier_state["was_on"] and len(tree.nodes) <= earlier_state["nodes"]:
        stop_compositor(scene, tree)
    scene.render.use_compositing = bool(earlier_state["was_rendered"])
    if not earlier_state["was_in_view"]:
        _switch_viewport_compositor("ALWAYS", "DISABLED")
    return Outcome((), rpt_("Removed bloom"))


def _gather_nodes(trees: Iterable[NodeTree]) -> list[Node]:
    nodes = []
    for tree in trees:
        nodes.extend(tree.nodes)
    return nodes


def _find_bloom_nodes(trees: list[NodeTree]) -> list[Any]:
    distinct_trees = dict.fromkeys(trees)
    return [node for node in _gather_nodes(distinct_trees) if METADATA_KEY in node]


def _require_editable(trees: Iterable[NodeTree]) -> None:
    for tree in trees:
        if not tree.is_editable:
            raise ShieldCastError(
                n_('The compositor nodes "{}" are linked from another file: make them local'),
                tree.name,
            )


def _is_fed_by_render(socket: Any) -> bool:
    """Return whether an input gets colours from the rendered picture, and not only from passes."""
    for link in socket.links:
        source = link.from_socket
        node = link.from_node
        is_render = node.type in {"R_LAYERS", "GROUP_INPUT"} and source == node.outputs[0]
        if source.type == "RGBA" and (is_render or any(map(_is_fed_by_render, node.inputs))):
            return True
    return False


def _insert_bloom(socket: Any, file_format: Any, earlier_state: Entries) -> None:
    """Put a bloom node ahead of an input `socket`, whose picture is saved in `file_format`."""
    tree = socket.id_data
    bloom = tree.nodes.new("CompositorNodeGroup")
    bloom.node_tree = ensure_node_group("BLOOM", 2, _build_bloom_group)
    bloom.name = bloom.label = "Shield Cast Bloom"
    bloom.location = socket.node.location - Vector((100, 200))
    bloom[METADATA_KEY] = earlier_state
    bloom.inputs[2].default_value = _TOES.get(bpy.context.scene.view_settings.view_transform, 0)
    tree.links.new(socket.links[0].from_socket, bloom.inputs[0])
    tree.links.new(bloom.outputs[0], socket)
    # An EXR holds light that has no alpha. Any other file with an alpha would lose the halo.
    owner = file_format.id_data
    path = file_format.path_from_id()
    if owner.is_embedded_data:
        owner = bpy.context.scene
        path = f"node_tree.{path}"
    inputs = {
        "mode": make_property_input(owner, f"{path}.color_mode"),
        "kind": make_property_input(owner, f"{path}.file_format"),
    }
    halo_has_alpha = f"mode=={_RGBA} and kind!={_EXR} and kind!={_MULTILAYER}"
    drive(tree, bloom.inputs[1].path_from_id("default_value"), -1, halo_has_alpha, inputs)


def _build_bloom_group() -> NodeTree:
    tree = Tree.group("Shield Cast Bloom", "CompositorNodeTree")
    picture = tree.input("Image", "Color")
    halo_has_alpha = tree.input(
        "Halo Has Alpha", "Float", "At 1, the halo shows on transparent film"
    )
    toe = tree.input("Toe", "Float", "How much darker than sRGB the view shows a faint halo")
    glare = tree.node("CompositorNodeGlare", [picture])
    set_to_bloom(glare.node, _THRESHOLD, _STRENGTH)
    plain = tree.node("CompositorNodeSeparateColor", [picture])
    glowing = tree.node("CompositorNodeSeparateColor", [glare.first])

    def add_math(operation: str, *operands: Operand) -> Value:
        return tree.node(COMPOSITOR_MATH, operands, operation=operation).first

    def encode(light: Value) -> Value:
        """Add nodes for the sRGB value of an amount of light."""
        curve = add_math("POWER", add_math("MAXIMUM", light, 0.0031308), 1 / 2.4)
        curve = add_math("MULTIPLY_ADD", curve, 1.055, -0.055)
        return add_math("MINIMUM", curve, add_math("MULTIPLY", light, 12.92))

    def decode(value: Value) -> Value:
        """Add nodes for the amount of light of an sRGB value."""
        curve = add_math("POWER", add_math("MULTIPLY_ADD", value, 1 / 1.055, 0.055 / 1.055), 2.4)
        return add_math("MULTIPLY", curve, add_math("GREATER_THAN", value, 0))

    channels = ("Red", "Green", "Blue")
    halos = [add_math("SUBTRACT", glowing[name], plain[name]) for name in channels]
    shown = [add_math("MAXIMUM", add_math("SUBTRACT", encode(halo), toe), 0) for halo in halos]
    brightest = add_math("MAXIMUM", add_math("MAXIMUM", shown[0], shown[1]), shown[2])
    cover = add_math("MINIMUM", add_math("MULTIPLY", brightest, 1 / _HALO_VALUE), 1)
    alpha = add_math("MAXIMUM", plain["Alpha"], add_math("MULTIPLY", cover, halo_has_alpha))

    # Editors and browsers multiply a PNG's sRGB values by its alpha, and not its light. So the
    # halo gets the light whose value, times the alpha, is the value that it has on opaque film.
    is_thin = add_math("MULTIPLY", add_math("LESS_THAN", alpha, 1), halo_has_alpha)
    parts = []
    for name, halo, value in zip(channels, halos, shown, strict=True):
        straight = decode(add_math("DIVIDE", value, alpha))
        gain = add_math("SUBTRACT", add_math("MULTIPLY", straight, alpha), halo)
        parts.append(add_math("MULTIPLY_ADD", gain, is_thin, glowing[name]))
    combined = tree.node("CompositorNodeCombineColor", [*parts, alpha])
    return tree.finish({"Image": ("Color", combined.first)})


def _ensure_node(tree: NodeTree, kind: str) -> Node:
    """Return the tree's active node of this kind, or a new one."""
    nodes = [node for node in tree.nodes if node.bl_idname == kind and not node.mute]
    if nodes:
        return max(nodes, key=lambda node: getattr(node, "is_active_output", False))
    node = tree.nodes.new(kind)
    node.location.x = 400 if node.inputs else -200
    return node


def _switch_viewport_compositor(old: str, new: Any) -> bool:
    """Set the compositor to `new` in the 3D Viewports that have `old`. Return if any had not."""
    had_other = False
    for screen in bpy.data.screens:
        for area in screen.areas:
            for space in area.spaces:
                if not isinstance(space, bpy.types.SpaceView3D):
                    continue
                if space.shading.use_compositor == old:
                    space.shading.use_compositor = new
                else:
                    had_other = True
    return had_other
