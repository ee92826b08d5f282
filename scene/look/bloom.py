"""Bloom: one Glare node, just ahead of the compositor's output."""

import itertools
from typing import Any

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Node, NodeTree, Scene
from mathutils import Vector

from ...errors import ShieldCastError, n_
from ..blender.compat import COMPOSITOR_OUTPUT, compositor_of, set_to_bloom, switch_compositor
from ..core.stamps import STAMP
from ..core.values import Outcome
from ..older.stamps import FORMAT

_THRESHOLD = 1.0
_STRENGTH = 0.6


def bloom_in(scene: Scene) -> Node | None:
    tree = compositor_of(scene)
    return next((node for node in tree.nodes if STAMP in node), None) if tree else None


def add_bloom() -> Outcome:
    """Make all that is bright glow, in renders and in the viewport. Your own nodes stay."""
    scene = bpy.context.scene
    _require_own_compositor(scene)
    if bloom_in(scene):
        return Outcome((), rpt_("The scene has bloom already"))
    had_nodes = bool(compositor_of(scene))
    was_on = switch_compositor(scene, True)
    tree = compositor_of(scene)
    assert tree
    output = _node_of(tree, COMPOSITOR_OUTPUT)
    picture = output.inputs[0]
    source = (
        picture.links[0].from_socket
        if picture.links
        else _node_of(tree, "CompositorNodeRLayers").outputs[0]
    )
    glare = tree.nodes.new("CompositorNodeGlare")
    glare.name = glare.label = "Shield Cast Bloom"
    glare.location = output.location - Vector((100, 200))
    set_to_bloom(glare, _THRESHOLD, _STRENGTH)
    _join(tree, [source], [glare.inputs[0]])
    _join(tree, [glare.outputs[0]], [picture])

    warnings = []
    if had_nodes and not (was_on and scene.render.use_compositing):
        warnings.append(rpt_("Your own compositor nodes were off, and now run too"))
    glare[STAMP] = {
        "format": FORMAT,
        "was_on": was_on,
        "nodes": len(tree.nodes) - 1,
        "was_rendered": scene.render.use_compositing,
        "was_in_view": _show_in_viewports("DISABLED", "ALWAYS"),
    }
    scene.render.use_compositing = True
    return Outcome((), rpt_("Added bloom"), tuple(warnings))


def remove_bloom() -> Outcome:
    """Take the bloom out, and join the nodes on each side of it again."""
    scene = bpy.context.scene
    _require_own_compositor(scene)
    tree = compositor_of(scene)
    glare = bloom_in(scene)
    if not tree or not glare:
        return Outcome((), rpt_("The scene has no bloom"))
    before = glare[STAMP].to_dict()
    sources = [link.from_socket for link in glare.inputs[0].links or ()]
    ends = [link.to_socket for link in glare.outputs[0].links or ()]
    tree.nodes.remove(glare)
    _join(tree, sources, ends)
    # Nodes that the artist has added since must go on running.
    if not before["was_on"] and len(tree.nodes) <= before["nodes"]:
        switch_compositor(scene, False)
    scene.render.use_compositing = bool(before["was_rendered"])
    if not before["was_in_view"]:
        _show_in_viewports("ALWAYS", "DISABLED")
    return Outcome((), rpt_("Removed bloom"))


def _require_own_compositor(scene: Scene) -> None:
    tree = compositor_of(scene)
    if tree and not tree.is_editable:
        raise ShieldCastError(
            n_('The compositor nodes "{}" are linked from another file: make them local'), tree.name
        )


def _join(tree: NodeTree, sources: list[Any], ends: list[Any]) -> None:
    for source, end in itertools.product(sources, ends):
        tree.links.new(source, end)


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
    areas = [area for screen in bpy.data.screens for area in screen.areas]
    shadings = [
        s.shading for area in areas for s in area.spaces if isinstance(s, bpy.types.SpaceView3D)
    ]
    had_other = any(shading.use_compositor != old for shading in shadings)
    for shading in shadings:
        if shading.use_compositor == old:
            shading.use_compositor = new
    return had_other
