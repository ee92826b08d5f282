"""Everything that differs between Blender 4.2 and 5.3."""

import atexit
import sys
import typing
from typing import Any, NamedTuple

import bpy
from bpy.types import ID, Action, FCurve, Light, Material, NodeTree, Object, PoseBone

_SLOTTED_ACTIONS = bpy.app.version >= (4, 4)
_LEAKS_CRASH_AT_EXIT = bpy.app.version < (4, 5) and not bpy.app.binary_path
"""As a Python module, Blender shuts down only once nothing refers to bpy."""


def is_bone_selected(bone: PoseBone) -> bool:
    return _flags_of(bone).select and not _flags_of(bone).hide


def select_bone(bone: PoseBone, selected: bool) -> None:
    _flags_of(bone).select = selected


def _flags_of(bone: PoseBone) -> Any:
    return bone if bpy.app.version >= (5, 0) else bone.bone


def action_curves(block: Any) -> Any:
    """The F-curves that the block's action holds for it."""
    return curves_of(block.animation_data) if block.animation_data else ()


def curves_of(player: Any) -> Any:
    """The F-curves that animation data, or an NLA strip, plays."""
    if not player.action:
        return ()
    if not _SLOTTED_ACTIONS:
        return player.action.fcurves
    for layer in player.action.layers if player.action_slot else ():
        for strip in layer.strips:
            if bag := strip.channelbag(player.action_slot):
                return bag.fcurves
    return ()


def ensure_curve(obj: Object | Light, path: str, index: int) -> FCurve:
    """A curve in the action that `obj` already has."""
    action: Any = obj.animation_data_create().action
    if _SLOTTED_ACTIONS:
        return action.fcurve_ensure_for_datablock(obj, path, index=index)
    return action.fcurves.find(path, index=index) or action.fcurves.new(path, index=index)


def is_action_empty(action: Any) -> bool:
    if not _SLOTTED_ACTIONS:
        return not action.fcurves
    strips = [strip for layer in action.layers for strip in layer.strips]
    return not any(bag.fcurves for strip in strips for bag in strip.channelbags)


def has_users(block: ID, beyond: int = 0) -> bool:
    """Blender 4.3 counts one too many for the action of a duplicate."""
    if block.users == beyond + 1 and bpy.app.version[:2] == (4, 3) and isinstance(block, Action):
        return len(bpy.data.user_map(subset=[block])[block]) + block.use_fake_user > beyond
    return block.users > beyond


def release_gltf_exporter() -> None:
    """Its annotations stay in typing's caches."""
    if _LEAKS_CRASH_AT_EXIT:
        for clear_cache in vars(typing)["_cleanups"]:
            clear_cache()


def release_python_drivers() -> None:
    """Their namespace holds on to bpy, and the module then crashes (4.2) or hangs (4.5) at exit."""
    if not bpy.app.binary_path:
        bpy.app.driver_namespace.clear()


def _release_modules(modules: dict[str, Any], prefix: str) -> None:
    """Blender never frees a property's callbacks, and each holds on to its module's names.

    It uses no global, as a reload registers it again and the first call clears them.
    """
    for name, module in list(modules.items()):
        if name.startswith(prefix):
            vars(module).clear()


if _LEAKS_CRASH_AT_EXIT:
    atexit.register(_release_modules, sys.modules, __name__.removesuffix("scene.common.compat"))


def node_tree_of(material: Material) -> NodeTree:
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    assert material.node_tree
    return material.node_tree


RENAMED_SOCKETS = {"Fac": "Factor", "Geometry": "Mesh"}
"""Node sockets that have another name in Blender 5."""


def transform_by_matrix(node: Any) -> None:
    if "Mode" in node.inputs:
        node.inputs["Mode"].default_value = "Matrix"
    else:
        node.mode = "MATRIX"


def set_modifier_input(modifier: Any, identifier: str, value: object) -> None:
    if bpy.app.version >= (5, 2):
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value


def modifier_input(modifier: Any, identifier: str) -> Any:
    if bpy.app.version >= (5, 2):
        return getattr(getattr(modifier.properties.inputs, identifier, None), "value", None)
    return modifier.get(identifier)


def modifier_input_path(modifier: Any, identifier: str) -> str:
    if bpy.app.version >= (5, 2):
        return f"{modifier.path_from_id()}.properties.inputs.{identifier}.value"
    return f'{modifier.path_from_id()}["{identifier}"]'


NODES_READ_CORNER_NORMALS = bpy.app.version >= (4, 5)
"""Before that, nodes see neither custom normals nor sharp edges."""

RELATIVE_PATHS: set[Any] = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
"""Options for a file path that may start with //."""


class ActionPart(NamedTuple):
    """An action, or from Blender 4.4 on one slot of it."""

    action: Action
    action_slot: Any = None


def parts_of(action: Any) -> list[ActionPart]:
    return (
        [ActionPart(action, slot) for slot in action.slots]
        if _SLOTTED_ACTIONS
        else [ActionPart(action)]
    )


def part_played_by(player: Any) -> ActionPart:
    return ActionPart(player.action, getattr(player, "action_slot", None))


def play_part(animation: Any, part: ActionPart) -> None:
    animation.action = part.action
    if part.action_slot:
        animation.action_slot = part.action_slot


def is_slot_for(part: ActionPart, block: ID) -> bool:
    slot = part.action_slot
    return bool(slot) and (slot.target_id_type, slot.name_display) == (block.id_type, block.name)


def compositors_of(scene: Any, *, running: bool = False) -> list[NodeTree]:
    """Its node trees in their order; or only those that are switched on."""
    if bpy.app.version >= (5, 3):
        trees = [
            e.node_group for e in scene.compositor_effects if e.enable_for_render or not running
        ]
    elif bpy.app.version >= (5, 0):
        trees = [scene.compositing_node_group]
    else:
        trees = [scene.node_tree] if scene.use_nodes or not running else []
    return list(filter(None, trees))


def start_compositor(scene: Any) -> None:
    """For a scene where none is running. From Blender 5, that takes a new tree."""
    if bpy.app.version < (5, 0):
        scene.use_nodes = True
        return
    tree: Any = bpy.data.node_groups.new("Compositing", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    if bpy.app.version >= (5, 3):
        scene.compositor_effects.new(tree.name).node_group = tree
    else:
        scene.compositing_node_group = tree


def stop_compositor(scene: Any, tree: NodeTree) -> None:
    if bpy.app.version < (5, 0):
        scene.use_nodes = False
        return
    for effect in list(getattr(scene, "compositor_effects", ())):
        if effect.node_group == tree:
            scene.compositor_effects.remove(effect)
    bpy.data.node_groups.remove(tree)


COMPOSITOR_OUTPUT = "NodeGroupOutput" if bpy.app.version >= (5, 0) else "CompositorNodeComposite"


COMPOSITOR_MATH = "ShaderNodeMath" if bpy.app.version >= (5, 0) else "CompositorNodeMath"


def set_to_bloom(glare: Any, threshold: float, strength: float) -> None:
    if "Type" in glare.inputs:
        glare.inputs["Type"].default_value = "Bloom"
        glare.inputs["Quality"].default_value = "High"
    else:
        glare.glare_type = "BLOOM"
        glare.quality = "HIGH"
    if "Strength" in glare.inputs:
        for name, value in (("Threshold", threshold), ("Strength", strength), ("Size", 0.5)):
            glare.inputs[name].default_value = value
    else:
        # There, the glare is not divided among its halvings.
        glare.threshold = threshold
        glare.mix = strength / 7 - 1
        glare.size = 8


def strips_in(scene: Any) -> Any:
    """Those of its Sequencer."""
    editor = scene.sequence_editor_create()
    return editor.strips if bpy.app.version >= (4, 4) else editor.sequences
