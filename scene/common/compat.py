"""Everything that differs between Blender 4.2 and 5.3, behind functions that work in them all."""

import atexit
import sys
import typing
from typing import Any, NamedTuple

import bpy
from bpy.types import ID, Action, FCurve, Light, Material, NodeTree, Object, PoseBone

_VERSION = bpy.app.version
_SLOTTED_ACTIONS = _VERSION >= (4, 4)
_MODIFIER_INPUTS_ARE_RNA = _VERSION >= (5, 2)
"""Before that, the inputs of a Geometry Nodes modifier are its custom properties."""
_LEAKS_CRASH_AT_EXIT = _VERSION < (4, 5) and not bpy.app.binary_path
"""As a Python module, Blender shuts down only once nothing refers to bpy."""

RELATIVE_PATHS: set[Any] = {"PATH_SUPPORTS_BLEND_RELATIVE"} if _VERSION >= (4, 5) else set()
"""The options of a file path property that may start with //."""
CAN_SWITCH_OFF_HAZE = _VERSION[:2] != (4, 3)
"""In 4.3, EEVEE makes the film opaque if anything is linked to the world's Volume."""


# Bones.


def is_bone_selected(bone: PoseBone) -> bool:
    """Return whether the bone is selected and not hidden."""
    holder = _get_selection_holder(bone)
    return holder.select and not holder.hide


def select_bone(bone: PoseBone, selected: bool) -> None:
    """Select or deselect the bone."""
    _get_selection_holder(bone).select = selected


def _get_selection_holder(bone: PoseBone) -> Any:
    """Return what has `select` and `hide`: the pose bone, or before Blender 5 its bone."""
    return bone if _VERSION >= (5, 0) else bone.bone


# Actions. A "player" is what plays one: animation data, an NLA strip or an `ActionPart`.


class ActionPart(NamedTuple):
    """An action, or from Blender 4.4 on one slot of it."""

    action: Action
    action_slot: Any = None


def get_action_curves(block: Any) -> Any:
    """Return the F-curves that the data-block's action holds for it."""
    animation = block.animation_data
    return get_played_curves(animation) if animation else ()


def get_played_curves(player: Any) -> Any:
    """Return the F-curves that animation data, an NLA strip or an `ActionPart` plays."""
    action = player.action
    if not action:
        return ()
    if not _SLOTTED_ACTIONS:
        return action.fcurves
    slot = player.action_slot
    if not slot:
        return ()
    for layer in action.layers[:]:
        for strip in layer.strips[:]:
            channelbag = strip.channelbag(slot)
            if channelbag:
                return channelbag.fcurves
    return ()


def ensure_curve(obj: Object | Light, path: str, index: int) -> FCurve:
    """Find or add an F-curve in the action that `obj` already has."""
    action: Any = obj.animation_data_create().action
    if _SLOTTED_ACTIONS:
        return action.fcurve_ensure_for_datablock(obj, path, index=index)
    return action.fcurves.find(path, index=index) or action.fcurves.new(path, index=index)


def ensure_object_part(action: Any, name: str) -> ActionPart:
    """Return an action's first part. From Blender 4.4 on, one with no slot gets an object's."""
    if _SLOTTED_ACTIONS and not action.slots:
        slot = action.slots.new("OBJECT", name)
        action.layers.new("Layer").strips.new(type="KEYFRAME").channelbags.new(slot)
    return split_action(action)[0]


def add_grouped_curve(part: ActionPart, path: str, index: int, group: str) -> FCurve:
    """Add an F-curve to a part that `ensure_object_part` gave, in the group of this name."""
    holder: Any = part.action
    if _SLOTTED_ACTIONS:
        holder = holder.layers[0].strips[0].channelbag(part.action_slot)
    curve = holder.fcurves.new(path, index=index)
    curve.group = holder.groups.get(group) or holder.groups.new(group)
    return curve


def is_action_empty(action: Any) -> bool:
    """Return whether the action has no F-curves, in any slot."""
    if not _SLOTTED_ACTIONS:
        return not action.fcurves
    for layer in action.layers:
        for strip in layer.strips:
            if any(channelbag.fcurves for channelbag in strip.channelbags):
                return False
    return True


def split_action(action: Any) -> list[ActionPart]:
    """Return a part for each of the action's slots, or before Blender 4.4 the whole as one."""
    if not _SLOTTED_ACTIONS:
        return [ActionPart(action)]
    return [ActionPart(action, slot) for slot in action.slots]


def get_played_part(player: Any) -> ActionPart:
    """Return the action and the slot that animation data or an NLA strip plays."""
    return ActionPart(player.action, getattr(player, "action_slot", None))


def play_part(animation: Any, part: ActionPart) -> None:
    """Assign the part's action and slot to the animation data."""
    animation.action = part.action
    if part.action_slot:
        animation.action_slot = part.action_slot


def is_slot_for(part: ActionPart, block: ID) -> bool:
    """Return whether the part is a slot with the data-block's type and name."""
    slot = part.action_slot
    return bool(slot) and slot.target_id_type == block.id_type and slot.name_display == block.name


def has_users(block: ID, beyond: int = 0) -> bool:
    """Return whether the data-block has more than `beyond` users."""
    # Blender 4.3 counts one too many for the action of a duplicate.
    if _VERSION[:2] == (4, 3) and isinstance(block, Action) and block.users == beyond + 1:
        real_users = bpy.data.user_map(subset=[block])[block]
        return len(real_users) + block.use_fake_user > beyond
    return block.users > beyond


def drop_system_copy(block: Any, key: str) -> None:
    """Delete the copy that Blender 5 makes of a custom property as it opens an older file.

    Nothing reads that copy, but it counts as a user of every data-block that it points at.
    """
    if _VERSION >= (5, 0):
        copies = block.bl_system_properties_get()
        if copies and key in copies:
            del copies[key]


# Letting go of bpy, so that it can shut down as a Python module.


def release_gltf_exporter() -> None:
    """Clear the caches of `typing`, in which the glTF exporter's annotations hold on to bpy."""
    if _LEAKS_CRASH_AT_EXIT:
        for clear_cache in vars(typing)["_cleanups"]:
            clear_cache()


def release_python_drivers() -> None:
    """Clear the drivers' namespace, or the bpy module crashes (4.2) or hangs (4.5) at exit."""
    if not bpy.app.binary_path:
        bpy.app.driver_namespace.clear()


def _release_modules(modules: dict[str, Any], prefix: str) -> None:
    """Empty the modules whose names start with `prefix`.

    Blender never frees a property's callbacks, and each holds on to its module's names.
    This uses no global, as a reload registers it again and the first call clears them.
    """
    for name, module in list(modules.items()):
        if name.startswith(prefix):
            vars(module).clear()


if _LEAKS_CRASH_AT_EXIT:
    atexit.register(_release_modules, sys.modules, __name__.removesuffix("scene.common.compat"))


# Nodes and their modifiers.

RENAMED_SOCKETS = {"Fac": "Factor", "Geometry": "Mesh"}
"""Node sockets that have another name in Blender 5."""

NODES_READ_CORNER_NORMALS = _VERSION >= (4, 5)
"""Before that, nodes see neither custom normals nor sharp edges."""


def ensure_node_tree(material: Material) -> NodeTree:
    """Return the material's node tree. Before Blender 5, this switches its nodes on."""
    if _VERSION < (5, 0):
        material.use_nodes = True
    assert material.node_tree
    return material.node_tree


def set_to_matrix_mode(node: Any) -> None:
    """Have a Transform Geometry node take a matrix."""
    if "Mode" in node.inputs:
        node.inputs["Mode"].default_value = "Matrix"
    else:
        node.mode = "MATRIX"


def set_modifier_input(modifier: Any, identifier: str, value: object) -> None:
    """Set the input of a Geometry Nodes modifier whose socket has this identifier."""
    if _MODIFIER_INPUTS_ARE_RNA:
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value


def get_modifier_input(modifier: Any, identifier: str) -> Any:
    """Return the value of a modifier's input, or None for one that has none, such as geometry."""
    if _MODIFIER_INPUTS_ARE_RNA:
        socket = getattr(modifier.properties.inputs, identifier, None)
        return getattr(socket, "value", None)
    return modifier.get(identifier)


def get_modifier_input_path(modifier: Any, identifier: str) -> str:
    """Return the data path from the object to a modifier's input."""
    if _MODIFIER_INPUTS_ARE_RNA:
        return f"{modifier.path_from_id()}.properties.inputs.{identifier}.value"
    return f'{modifier.path_from_id()}["{identifier}"]'


# The compositor and the Sequencer.

COMPOSITOR_OUTPUT = "NodeGroupOutput" if _VERSION >= (5, 0) else "CompositorNodeComposite"
COMPOSITOR_MATH = "ShaderNodeMath" if _VERSION >= (5, 0) else "CompositorNodeMath"

# Where a strip's content and its handles are, and how much is cut from it: first by a hard cut.
if _VERSION >= (5, 0) and "left_handle" in bpy.types.Strip.bl_rna.properties:
    STRIP_ORIGIN, STRIP_START, STRIP_END = "content_start", "left_handle", "right_handle"
    _HARD_TRIMS = "content_trim_start", "content_trim_end"
    STRIP_TRIMS = *_HARD_TRIMS, "left_handle_offset", "right_handle_offset"
else:
    STRIP_ORIGIN, STRIP_START, STRIP_END = "frame_start", "frame_final_start", "frame_final_end"
    _HARD_TRIMS = "animation_offset_start", "animation_offset_end"
    STRIP_TRIMS = *_HARD_TRIMS, "frame_offset_start", "frame_offset_end"


def get_compositors(scene: Any, *, running: bool = False) -> list[NodeTree]:
    """Return the scene's compositor trees in order; with `running`, only those switched on."""
    if _VERSION >= (5, 3):
        effects = scene.compositor_effects
        trees = [effect.node_group for effect in effects if effect.enable_for_render or not running]
    elif _VERSION >= (5, 0):
        trees = [scene.compositing_node_group]
    else:
        trees = [scene.node_tree] if scene.use_nodes or not running else []
    return [tree for tree in trees if tree]


def start_compositor(scene: Any) -> None:
    """Switch compositing on, in a scene where it is off. From Blender 5, that takes a new tree."""
    if _VERSION < (5, 0):
        scene.use_nodes = True
        return
    tree: Any = bpy.data.node_groups.new("Compositing", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    if _VERSION >= (5, 3):
        scene.compositor_effects.new(tree.name).node_group = tree
    else:
        scene.compositing_node_group = tree


def stop_compositor(scene: Any, tree: NodeTree) -> None:
    """Undo `start_compositor`. From Blender 5, that deletes `tree`."""
    if _VERSION < (5, 0):
        scene.use_nodes = False
        return
    for effect in list(getattr(scene, "compositor_effects", ())):
        if effect.node_group == tree:
            scene.compositor_effects.remove(effect)
    bpy.data.node_groups.remove(tree)


def set_to_bloom(glare: Any, threshold: float, strength: float) -> None:
    """Set a Glare node to high-quality bloom."""
    if "Type" in glare.inputs:
        glare.inputs["Type"].default_value = "Bloom"
        glare.inputs["Quality"].default_value = "High"
    else:
        glare.glare_type = "BLOOM"
        glare.quality = "HIGH"
    if "Strength" in glare.inputs:
        glare.inputs["Threshold"].default_value = threshold
        glare.inputs["Strength"].default_value = strength
        glare.inputs["Size"].default_value = 0.5
    else:
        glare.threshold = threshold
        # The older node adds up its halvings of the picture, and does not divide by their number.
        glare.mix = strength / 7 - 1
        glare.size = 8


def ensure_sequencer_strips(scene: Any) -> Any:
    """Return the strips of the scene's Sequencer, which is made if there is none."""
    return get_strips(scene.sequence_editor_create())


def get_strips(holder: Any) -> Any:
    """Return the strips at the top of the Sequencer, or of a meta strip."""
    return holder.strips if _VERSION >= (4, 4) else holder.sequences
