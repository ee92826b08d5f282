"""Find the controls of a rig: the bones that an animator would move to pose its joints.

A guard moves those too, so that the animator finds them at the guarded pose and can key on top.
A joint deforms the skin. On a plain rig it is its own control. Only bones of the rig itself are
controls, and a limb that holds on to anything else lets go of it.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

from ...rigs.anatomy import Anatomy
from .wiring import IKChain, Wiring


class Handling(Enum):
    """Says how a guard has to move a control."""

    OFFSET = auto()
    """On top of its own pose."""
    TWIST = auto()
    """Only about its length: it swivels an elbow or a knee, and IK does the rest."""
    SETTLE = auto()
    """It is in an IK chain, so it is first put where IK has it. IK then starts from the answer."""
    LET_GO = auto()
    """It is put where its constraints have it, and those are muted meanwhile."""


class Control(NamedTuple):
    """A bone that a guard moves."""

    joint: str
    """The joint whose move it makes."""
    handling: Handling


class Controls:
    """Holds the controls of all the joints that a guard moves."""

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy
        self.wiring = Wiring(anatomy.rig)
        self.body: dict[str, Control] = {}
        """The controls of the anatomy's parts, by name."""
        self.fingers: dict[str, Control] = {}
        self.anchored: set[str] = set()
        """The joints that have to let go of an IK target."""
        self._bones: Any = anatomy.rig.pose.bones
        self._skeleton = anatomy.skeleton
        self._parts = {joint: part for part in anatomy.parts for joint in part}
        self._claims: dict[str, str] = {}
        """The highest joint that each bone was found to carry."""
        self._shared = self.wiring.find_shared_bones()
        self._in_chains = {bone for chain in self.wiring.chains for bone in chain.bones}

        self._find_body_controls()
        for chain in self.wiring.chains:
            self._handle_chain(chain)
        for limb in anatomy.limbs:
            for finger in limb.fingers:
                self._find_finger_control(finger)

    def find_leader(self, name: str) -> str | None:
        """Return the control that another's parent moves with, or "" if the parent stays put.

        None means that constraints or IK decide it, so that only Blender can tell.
        """
        is_before_ik = self.body[name].handling in {Handling.SETTLE, Handling.LET_GO}
        bone = self._bones[name].parent
        while bone:
            control = self.body.get(bone.name)
            is_let_go = control and control.handling == Handling.LET_GO
            is_same_chain = is_before_ik and control and name in self._in_chains
            if bone.name in self._in_chains and not is_let_go and not is_same_chain:
                return None
            if control:
                return bone.name
            if self.wiring.is_placed(bone.name) or not bone.bone.use_inherit_rotation:
                return None
            bone = bone.parent
        return ""

    def is_on_ik_chain(self, name: str) -> bool:
        """Return whether a control is a joint that hangs from the end of an IK chain."""
        parent = self._bones[name].parent
        return bool(parent) and parent.name in self._in_chains and name in self._parts

    def _find_body_controls(self) -> None:
        """Go down the joints, so that a control that carries several belongs to the highest."""
        joints = {}
        for joint in self._parts:
            joints |= dict.fromkeys(self._skeleton.list_path_to(joint))
        for joint in joints:
            part = self._parts.get(joint, [])
            is_segment = self._skeleton.parent[joint] in part
            names = self._claim_controls(joint)
            # The rig itself twists and bends the later segments of a limb.
            if not part or (is_segment and self.wiring.is_placed(joint)):
                continue
            self.body |= {name: self._describe(name, joint) for name in names}

    def _find_finger_control(self, finger: str) -> None:
        """Take the control that is nearest to a finger's joint, and not a master of several."""
        if not self._follows_controls(finger):
            self.fingers[finger] = self._describe(finger, finger)
            return
        carriers = list(self._claim(finger, finger))[1:]
        twins = [name for name in carriers if self._skeleton.twin(name) == finger]
        names = list(filter(self._has_shape, twins)) or list(filter(self._is_free, twins))
        if names:
            self.fingers[names[0]] = self._describe(names[0], finger)
        elif self.wiring.is_placed(finger):
            self.fingers[finger] = self._describe(finger, finger)

    def _describe(self, name: str, joint: str) -> Control:
        return Control(joint, Handling.LET_GO if self.wiring.is_placed(name) else Handling.OFFSET)

    def _follows_controls(self, joint: str) -> bool:
        """Return whether other bones may be there to pose a joint."""
        if self.wiring.is_placed(joint):
            copied, _ = self.wiring.list_copied(joint, with_rotation=True)
            return bool(copied) and joint not in self._in_chains
        bone = self._bones[joint]
        if not bone.parent or bone.parent.name in self._skeleton.parent or bone.custom_shape:
            return False
        return self._skeleton.twin(bone.parent.name) == joint

    def _claim_controls(self, joint: str) -> list[str]:
        """Return the controls of a joint, which is its own if it has no others."""
        if not self._follows_controls(joint):
            self._claims[joint] = joint
            return [joint]
        carriers = self._claim(joint, joint)
        del carriers[joint]
        return self._choose_highest(carriers) or [joint]

    def _claim(self, name: str, joint: str) -> dict[str, set[str]]:
        """Claim a bone for a joint, with all unclaimed bones that carry it, the nearest first.

        Each is returned with those of them that carry it.
        """
        is_trunk = joint in self._skeleton.list_path_to(self.anatomy.chest)
        is_taken = name in self._claims or (name in self._shared and not is_trunk)
        if name != joint and (is_taken or name in self._skeleton.parent):
            return {}
        self._claims[name] = joint
        above: dict[str, set[str]] = {}
        for carrier in self.wiring.list_carriers(name, with_rotation=name == joint):
            above |= self._claim(carrier, joint)
        return {name: set(above)} | above

    def _choose_highest(self, carriers: dict[str, set[str]]) -> list[str]:
        """Return those of the claimed bones that are controls, and that no other one carries."""
        names = [name for name in carriers if self._has_shape(name) or name in self._in_chains]
        names = names or list(filter(self._is_free, carriers))
        # The root is for placing the whole character.
        names = [name for name in names if self._bones[name].parent] or names
        highest = []
        for name in names:
            parent = self._bones[name].parent
            if carriers[name].isdisjoint(names) or self.wiring.is_blended(parent.name):
                highest.append(name)
        return highest

    def _has_shape(self, name: str) -> bool:
        bone = self._bones[name]
        return bool(bone.custom_shape) and not all((*bone.lock_location[:], *bone.lock_rotation[:]))

    def _is_free(self, name: str) -> bool:
        return not self.wiring.is_placed(name)

    def _handle_chain(self, chain: IKChain) -> None:
        """Have an IK chain's target and pole go along with its limb, or else have it let go."""
        links = [name for name in chain.bones if self._claims.get(name) in self._parts]
        if not links:
            return
        joints = [self._claims[name] for name in links]
        constraint = chain.constraint
        handles = [self._find_handle(constraint, "", self._find_end(joints[0]))]
        if constraint.pole_target:
            handles.append(self._find_handle(constraint, "pole_", joints[-1]))
        is_free = all(handle is not None for handle in handles)
        for handle in handles:
            self.body |= handle if handle and is_free else {}

        # A foot is to stay where it is, so a leg may hold on to anything.
        if not is_free and joints[0] in self._list_upper_body():
            self.anchored.update(joints)
            for name in {chain.owner, *links}.intersection(self._claims):
                self.body[name] = Control(self._claims[name], Handling.LET_GO)
            return
        swivels = [name for name in links if self._is_swivel(name)]
        is_solved = self.wiring.is_always_full(constraint) and (constraint.pole_target or swivels)
        for name, joint in zip(links, joints, strict=True):
            if not is_solved:
                is_placed = self.wiring.is_placed(name)
                self.body[name] = Control(joint, Handling.LET_GO if is_placed else Handling.SETTLE)
            elif name in swivels and not constraint.pole_target:
                self.body[name] = Control(joint, Handling.TWIST)
            else:
                self.body.pop(name, None)

    def _find_handle(
        self, constraint: object, prefix: str, joint: str
    ) -> dict[str, Control] | None:
        """Return the new controls that move an IK target or pole as `joint` moves.

        None means that it is not free to move.
        """
        if not self.wiring.is_own_bone(constraint, prefix):
            return None
        name = getattr(constraint, f"{prefix}subtarget")
        if name in self._skeleton.parent:
            return None
        if name in self._claims:
            return {} if self._claims[name] in self._parts[joint] else None
        names = self._choose_highest(self._claim(name, joint))
        return {each: self._describe(each, joint) for each in names} or None

    def _find_end(self, tip: str) -> str:
        """Return the hand or the foot that an IK chain's last joint carries, or else that joint."""
        part = self._parts[tip]
        children = self._skeleton.children[part[-1]]
        ends = [child for child in children if child in self._parts and child not in part]
        return ends[0] if ends else tip

    def _is_swivel(self, name: str) -> bool:
        return self._bones[name].lock_rotation[:] == (True, False, True)

    def _list_upper_body(self) -> list[str]:
        joints = [*self.anatomy.spine, *self.anatomy.neck]
        for limb in self.anatomy.limbs:
            joints += [joint for part in limb.parts for joint in part]
        return joints
