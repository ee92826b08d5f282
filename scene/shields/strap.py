"""The Strap Shield command, which makes a prop of the artist's a shield on a character's arm.

The prop becomes the child of a bone. Its seat goes into its parent inverse, so its own transform,
its mesh and its children are never changed.
"""

from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_number
from ...solvers.straps import build_turn, turn_over
from ...solvers.vectors import unit
from ..common.animation import get_drivers, get_playing_curves
from ..common.arrays import read_world_matrix
from ..common.changes import POSE_PROPERTIES
from ..common.choices import LARGEST_NUMBER, Choice
from ..common.data import set_temporarily
from ..common.depsgraph import get_depsgraph
from ..common.formats import FORMAT, Entries
from ..common.guard_constraints import suspend_guard_constraints
from ..common.lookup import get_evaluated, get_original, require_local, rpt_, warn_about
from ..common.metadata import (
    METADATA_KEY,
    STRAP,
    Role,
    find_whole,
    get_role,
    is_strapped,
    pack_list,
    read_metadata,
)
from ..common.options import distance_option, option, with_options
from ..common.values import Outcome
from ..common.visibility import find_character, is_a_body, list_parents
from ..rigs.anatomy import Anatomy
from ..rigs.carriers import find_armature_modifiers, find_carrier, find_followed_bone
from .characters import find_owning_character, gather_character_barriers
from .props import measure_carried_face, read_posed_matrix
from .seats import Seating, find_seat, read_arm_joints
from .settings import read_settings

_TRANSFORM_WORDS = ("location", "rotation", "scale", "delta_", "constraints")
"""The data paths that start with these move an object."""


class Side(Choice):
    """Says which arm carries a prop."""

    AUTO = "AUTO", 0, "Auto", "The arm that carries it already, or else the left"
    LEFT = "LEFT", 1, "Left", "The character's left arm"
    RIGHT = "RIGHT", 2, "Right", "The character's right arm"


@with_options
def strap_shield(
    character: Object,
    prop: Object,
    hand: str | None = option(None, "Hand", "Which arm carries the prop", shown=Side.AUTO),
    *,
    flip: bool = option(False, "Flip", "Have its other side face out"),
    turn: float = option(0.0, "Turn", "Turn it about its middle", subtype="ANGLE", step=500),
    slide: float = distance_option("Slide", "Move it along the forearm, toward the hand"),
    fist: bool = option(False, "In the Fist", "The hand holds it, and not the forearm"),
) -> Outcome:
    """Make `prop` a shield on an arm of `character`. `remove` gives it back as it was.

    `hand` is LEFT or RIGHT; by default the arm that already carries it, else LEFT. A loose prop is
    seated on the outside of the forearm, or with `fist` in the hand. One that is on the arm keeps
    its place. `flip`, `turn` in radians and `slide` change either.
    """
    side = Side.AUTO if hand is None else Side.named(hand, "hand")
    for name, number in (("turn", turn), ("slide", slide)):
        require_number(name, number, at_least=-LARGEST_NUMBER, at_most=LARGEST_NUMBER)
    seating = Seating(bool(flip), turn, slide, bool(fist))
    prop = find_whole(get_original(prop))
    rig = find_owning_character(get_original(character))
    anatomy = _require_arms(rig)
    carrier = find_carrier(prop, rig)
    _require_strappable(prop, rig, carrier)
    carrying_arm = anatomy.find_arm_index(carrier)
    arm = _choose_arm(anatomy, side, carrying_arm)
    in_the_way = [obj for obj in _gather_shields_on_arm(anatomy, arm) if obj != prop]
    for other in filter(is_strapped, in_the_way):
        raise ShieldCastError(
            n_('That arm carries "{}" already: Remove it, or choose the other hand'), other.name
        )

    limb = anatomy.limbs[arm]
    is_in_fist = carrier in {*limb.parts[3], *limb.fingers}
    keeps_place = arm == carrying_arm and (is_in_fist or not fist)
    is_a_child = _is_carried_by_parents(prop, rig)
    keeps_parent = keeps_place and is_a_child
    if not keeps_parent:
        _require_still(prop, rig)
    with suspend_guard_constraints():
        if keeps_place:
            bone = carrier
            matrix = _adjust_place(prop, anatomy, arm, seating)
        else:
            # Under IK, only the last segment of a forearm twists with the hand.
            bone = limb.parts[3][0] if fist else limb.parts[2][-1]
            matrix = find_seat(prop, anatomy, arm, seating)

        stored = read_metadata(prop)[STRAP] if is_strapped(prop) else {}
        if not keeps_parent or flip or turn or slide:
            stored = stored or _describe_place(prop, rig)
            if not keeps_parent:
                _hang_from_bone(prop, rig, bone)
            _move_by_parent_inverse(prop, matrix)
        _mark_as_strapped(prop, stored)

    summary = rpt_('Strapped "{}" to "{}" of "{}"').format(prop.name, bone, rig.name)
    shared = rpt_("That arm now carries the prop, and no longer holds {}: Remove that shield")
    return Outcome((prop,), summary, tuple(warn_about(shared, in_the_way)))


def unstrap(prop: Object, undo: ExitStack) -> None:
    """Undo all that Strap Shield did to a prop. What the artist has changed since then stays.

    If `undo` closes, the prop is strapped on again.
    """
    stored = read_metadata(prop)[STRAP]
    undo.callback(bpy.context.view_layer.update)
    undo.callback(_mark_as_strapped, prop, stored)
    del prop[METADATA_KEY]
    prop.update_tag()
    if not stored:
        return
    # Any change of the parenting resets the inverse, so that is put back last.
    undo.callback(setattr, prop, "matrix_parent_inverse", prop.matrix_parent_inverse.copy())
    for name in ("parent_bone", "parent_type"):
        undo.callback(setattr, prop, name, getattr(prop, name))
    parent = stored.get("parent")
    set_temporarily(undo, prop, "parent", parent if parent and parent.users_scene else None)
    prop.parent_type = stored["parent_type"] if prop.parent else "OBJECT"
    prop.parent_bone = stored["parent_bone"]
    prop.matrix_parent_inverse = _to_matrix(stored["parent_inverse"])
    for constraint in prop.constraints:
        if constraint.name in stored["constraints"].values():
            set_temporarily(undo, constraint, "enabled", True)
    for name in stored["modifiers"].values():
        modifier: Any = prop.modifiers.get(name)
        if modifier and modifier.type == "ARMATURE" and not modifier.object:
            set_temporarily(undo, modifier, "object", stored.get("rig"))
    if stored["had_parent"] and not prop.parent:
        for name in POSE_PROPERTIES:
            undo.callback(setattr, prop, name, getattr(prop, name)[:])
        prop.matrix_world = _to_matrix(stored["space"]) @ prop.matrix_basis
    bpy.context.view_layer.update()


def _mark_as_strapped(prop: Object, stored: Entries) -> None:
    """Make a prop count as a shield. `stored` is what `unstrap` needs to give it back."""
    prop[METADATA_KEY] = {"format": FORMAT, STRAP: stored}
    prop.update_tag()


def find_strapped_arms(anatomy: Anatomy) -> dict[Object, int | None]:
    """Return the props that are strapped to a rig, each with the index of the arm that has it."""
    rig = anatomy.rig
    props = filter(is_strapped, gather_character_barriers(rig))
    return {prop: anatomy.find_arm_index(find_carrier(prop, rig)) for prop in props}


# What is refused.


def _require_arms(rig: Object) -> Anatomy:
    """Return the character's anatomy, or refuse one that has no posed arm."""
    if not rig.pose:
        raise ShieldCastError(
            n_('"{}" has no arm to strap a shield to: choose a rigged character'), rig.name
        )
    if rig.mode == "EDIT":
        raise ShieldCastError(
            n_('"{}" is in Edit Mode, so it has no pose: leave Edit Mode'), rig.name
        )
    get_evaluated(rig, get_depsgraph())
    try:
        return Anatomy(rig)
    except ShieldCastError as error:
        raise ShieldCastError(
            n_(
                '"{}" has no arm to strap a shield to: '
                "that takes two legs to stand on, and a hand with an upper arm and a forearm"
            ),
            rig.name,
        ) from error


def _require_strappable(prop: Object, rig: Object, carrier: str) -> None:
    """Refuse what is no prop of the artist's, or cannot be changed."""
    require_local(prop)
    if get_role(prop):
        raise ShieldCastError(
            n_('"{}" was made by Shield Cast: choose a model of your own'), prop.name
        )
    is_skin = is_a_body(prop) and not carrier and find_character(prop).pose
    if is_skin or prop in list_parents(rig):
        raise ShieldCastError(
            n_('"{}" is a part of a character: choose a prop that is an object of its own'),
            prop.name,
        )
    get_evaluated(prop, get_depsgraph())


def _require_still(prop: Object, rig: Object) -> None:
    """Refuse a prop that would not stay on a bone, as something else moves it."""
    curves = [*get_playing_curves(prop), *get_drivers(prop)]
    for curve in curves:
        values = {key.co.y for key in curve.keyframe_points}
        if curve.data_path.startswith(_TRANSFORM_WORDS) and len(values) != 1 and not curve.mute:
            raise ShieldCastError(
                n_('"{}" has keys or drivers that would take it off the arm: clear them'), prop.name
            )
    for constraint in prop.constraints:
        if constraint.enabled and constraint.influence and not find_followed_bone(constraint, rig):
            raise ShieldCastError(
                n_('The constraint "{}" would take "{}" off the arm: disable it'),
                constraint.name,
                prop.name,
            )
    if prop.rigid_body and prop.rigid_body.type == "ACTIVE" and not prop.rigid_body.kinematic:
        raise ShieldCastError(
            n_('"{}" is a rigid body, and would fall off the arm: tick Animated'), prop.name
        )


def _choose_arm(anatomy: Anatomy, side: Side, carrying_arm: int | None) -> int:
    """Return the index of the arm that is to carry the prop. The left one comes first."""
    if side == Side.AUTO:
        return carrying_arm or 0
    for index, limb in enumerate(anatomy.limbs):
        if limb.side == (1 if side == Side.LEFT else -1):
            return index
    raise ShieldCastError(
        n_('"{}" has no arm on that side: choose the other hand'), anatomy.rig.name
    )


def _gather_shields_on_arm(anatomy: Anatomy, arm: int) -> list[Object]:
    """Return the props and the energy shields that an arm has."""
    shields = [prop for prop, index in find_strapped_arms(anatomy).items() if index == arm]
    for shield in gather_character_barriers(anatomy.rig):
        if get_role(shield) == Role.RESULT:
            source = read_settings(shield, partial=True).source
            if source.object == anatomy.rig and anatomy.find_arm_index(source.bone) == arm:
                shields.append(shield)
    return shields


def _is_carried_by_parents(prop: Object, rig: Object) -> bool:
    """Return whether a prop hangs from the rig, and needs no constraint or weights to follow it."""
    is_constrained = any(find_followed_bone(constraint, rig) for constraint in prop.constraints)
    return rig in list_parents(prop) and not (is_constrained or find_armature_modifiers(prop, rig))


# Moving it.


def _adjust_place(prop: Object, anatomy: Anatomy, arm: int, seating: Seating) -> Array:
    """Return the (4, 4) world matrix of a prop that is on the arm, flipped, turned and slid."""
    rig = anatomy.rig
    face = measure_carried_face(prop, rig)
    to_world = read_posed_matrix(prop) @ face.to_own
    change = np.eye(4)
    change[:3, :3] = build_turn(seating.turn)
    if seating.flip:
        change = turn_over(change)
        # It takes up the same depth as before.
        change[2, 3] = face.triangles[..., 2].min() + face.triangles[..., 2].max()
    _, elbow, wrist = read_arm_joints(anatomy, arm)
    along = to_world[:3, :2].T @ (wrist - elbow)
    change[:3, 3] += unit(np.append(along, 0)) * seating.slide
    return to_world @ change @ np.linalg.inv(face.to_own)


def _describe_place(prop: Object, rig: Object) -> Entries:
    """Return all that `unstrap` needs to put a prop back."""
    constraints = [each.name for each in prop.constraints if find_followed_bone(each, rig)]
    modifiers = [each.name for each in find_armature_modifiers(prop, rig)]
    entries = {
        "had_parent": bool(prop.parent),
        "parent": prop.parent,
        "parent_type": prop.parent_type,
        "parent_bone": prop.parent_bone,
        "parent_inverse": _to_numbers(prop.matrix_parent_inverse),
        "space": _to_numbers(prop.matrix_world @ prop.matrix_basis.inverted_safe()),
        "constraints": pack_list(constraints),
        "modifiers": pack_list(modifiers),
        "rig": rig if modifiers else None,
    }
    return {name: entry for name, entry in entries.items() if entry is not None}


def _hang_from_bone(prop: Object, rig: Object, bone: str) -> None:
    """Make a prop the child of a bone, in place of the constraints or weights that it had."""
    for constraint in prop.constraints:
        if find_followed_bone(constraint, rig):
            constraint.enabled = False
    for modifier in find_armature_modifiers(prop, rig):
        modifier.object = None
    prop.parent = rig
    prop.parent_type = "BONE"
    prop.parent_bone = bone


def _move_by_parent_inverse(prop: Object, matrix: Array) -> None:
    """Give a prop a (4, 4) world matrix, and leave its own transform as it is."""
    prop.matrix_parent_inverse = Matrix()
    from_basis = np.linalg.inv(np.array(prop.matrix_basis))
    parent = read_world_matrix(prop, get_depsgraph()) @ from_basis
    prop.matrix_parent_inverse = _to_matrix(np.linalg.pinv(parent) @ matrix @ from_basis)


def _to_numbers(matrix: Matrix) -> list[float]:
    return np.array(matrix).ravel().tolist()


def _to_matrix(numbers: Any) -> Matrix:
    return Matrix(np.reshape(numbers, (4, 4)).tolist())
