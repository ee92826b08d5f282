"""Find what a character's hands hold on to: a handrail, or a weapon that the other hand wields.

A hand holds on to whatever places it, by constraints and parents, and does not place the chest too.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.guard.balance import Grips, fade_around
from ...common.metadata import is_artists
from ...common.visibility import has_surface, list_parents
from ...rigs.anatomy import Anatomy
from ...rigs.carriers import find_carrier

_PLACING = {"IK", "COPY_LOCATION", "COPY_TRANSFORMS", "CHILD_OF", "ARMATURE"}
_THE_SET = ""
"""This stands for all that is not the character's own, in place of a bone's name."""

Route = tuple[tuple[str, str], ...]
"""The constraints by which one thing places another, each as its bone's name and its own."""


class _Hold(NamedTuple):
    """One way in which a hand holds on. It does so while all constraints of its route act."""

    arm: int
    is_on_other_hand: bool
    route: Route


class Holds:
    """Finds the holds of a character's hands, and reads on which frames they have them."""

    def __init__(self, anatomy: Anatomy | None) -> None:
        self._anatomy = anatomy
        self._holds = _find_holds(anatomy) if anatomy else []
        self._influences: list[list[float]] = []

    def read_frame(self, depsgraph: Depsgraph) -> None:
        """Note how firm each hold is on the next of the sampled frames."""
        if not (self._anatomy and self._holds):
            return
        bones = self._anatomy.rig.evaluated_get(depsgraph).pose.bones
        influences = []
        for hold in self._holds:
            constraints = [bones[bone].constraints[name] for bone, name in hold.route]
            influences.append(math.prod(each.influence * each.enabled for each in constraints))
        self._influences.append(influences)

    def build_grips(self, second: float) -> Grips | None:
        """Return the grips on the frames that were read, or None if no hand ever holds on."""
        are_firm = np.greater(self._influences, 0.5)
        if not (self._anatomy and are_firm.any()):
            return None
        grips = Grips(*np.zeros((2, len(are_firm), len(self._anatomy.limbs))))
        for hold, is_firm in zip(self._holds, are_firm.T, strict=True):
            factors = grips.on_the_other_hand if hold.is_on_other_hand else grips.on_the_set
            factors[:, hold.arm] = np.maximum(factors[:, hold.arm], fade_around(is_firm, second))
        return grips


def _find_holds(anatomy: Anatomy) -> list[_Hold]:
    rig = anatomy.rig
    trunk = set(_trace_placers(rig, anatomy.chest, set())) - {_THE_SET}
    by_arm = [_trace_placers(rig, limb.parts[3][0], trunk) for limb in anatomy.limbs]
    holds = []
    for arm, placers in enumerate(by_arm):
        holds += [_Hold(arm, False, route) for route in placers.get(_THE_SET, ())]
        of_the_other = by_arm[1 - arm] if len(by_arm) == 2 else {}
        for bone in placers.keys() & of_the_other.keys():
            if anatomy.find_arm_index(bone) == 1 - arm:
                holds += [_Hold(arm, True, route) for route in placers[bone]]
    return holds


def _trace_placers(rig: Object, bone: str, ignored: set[str]) -> dict[str, list[Route]]:
    """Return a bone and all that place it, but for the `ignored`, each with its routes."""
    placers: dict[str, list[Route]] = {}
    waiting: list[tuple[str, Route]] = [(bone, ())]
    for name, route in waiting:
        routes = placers.setdefault(name, [])
        # A route that has all the constraints of another tells nothing new, and may be a loop.
        if any(set(known) <= set(route) for known in routes):
            continue
        routes.append(route)
        if name != _THE_SET:
            for placer, step in _list_placers(rig, name):
                if placer not in ignored:
                    waiting.append((placer, route + step))
    return placers


def _list_placers(rig: Object, name: str) -> Iterator[tuple[str, Route]]:
    """Yield what places a bone directly: its parent, and the targets of its constraints."""
    bone: Any = rig.pose.bones[name]
    if bone.parent:
        yield bone.parent.name, ()
    for constraint in bone.constraints:
        if constraint.type not in _PLACING:
            continue
        is_blend = constraint.type == "ARMATURE"
        entries = [each for each in constraint.targets if each.weight] if is_blend else [constraint]
        for entry in entries:
            placer = _name_target(rig, entry.target, entry.subtarget)
            if placer is not None:
                yield placer, ((name, constraint.name),)


def _name_target(rig: Object, target: Object | None, subtarget: str) -> str | None:
    """Return the bone that a target is or is carried by, or `_THE_SET`, or None for neither."""
    if target == rig:
        return subtarget if subtarget in rig.pose.bones else None
    if not target or not is_artists(target):
        return None
    carrier = find_carrier(target, rig)
    if carrier:
        return carrier
    parents = list_parents(target)
    # An empty with keys of its own is a control, unless it marks a spot on something.
    is_keyed = target.type == "EMPTY" and target.animation_data and target.animation_data.action
    is_control = is_keyed and not any(map(has_surface, parents))
    return None if is_control or rig in parents else _THE_SET
