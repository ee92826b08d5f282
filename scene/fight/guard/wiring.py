"""Read what a rig's own constraints do: which of them count, and what carries each bone."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from bpy.types import FCurve, Object

from ...common.animation import find_animated_paths, get_drivers, get_playing_curves
from ...common.guard_constraints import Switches, find_switches
from ...common.metadata import Role, get_role, is_artists

_GLOBAL_SPACES = {"WORLD", "POSE"}


class IKChain(NamedTuple):
    """An IK constraint, with the names of the bones that it concerns."""

    constraint: Any
    owner: str
    bones: list[str]
    """Those that it turns, from the tip up."""


class Wiring:
    """Answers questions about the artist's constraints on a rig. Bones are given by name."""

    def __init__(self, rig: Object) -> None:
        self.rig = rig
        self._constraints: dict[str, list[Any]] = {}
        self.chains: list[IKChain] = []
        bones: list[Any] = rig.pose.bones[:]
        for bone in bones:
            for constraint in filter(self._counts, bone.constraints[:]):
                self._constraints.setdefault(bone.name, []).append(constraint)
                if constraint.type == "IK" and constraint.target:
                    links = [bone] if constraint.use_tail else []
                    # A count of 0 means all the way to the root.
                    links = [*links, *bone.parent_recursive][: constraint.chain_count or None]
                    self.chains.append(IKChain(constraint, bone.name, [b.name for b in links]))

    def list_constraints(self, bone: str) -> list[Any]:
        """Return the artist's constraints on a bone that act on some frame."""
        return self._constraints.get(bone, [])

    def is_placed(self, bone: str) -> bool:
        """Return whether a constraint other than IK has a say in the bone's pose."""
        return any(constraint.type != "IK" for constraint in self.list_constraints(bone))

    def is_always_full(self, constraint: Any) -> bool:
        """Return whether a constraint has its whole effect on every frame."""
        is_steady = not self._varies(constraint, "influence") and not self._is_switched(constraint)
        return is_steady and self._get_influence(constraint) == 1

    def is_blended(self, bone: str) -> bool:
        """Return whether a bone goes only a part of the way to another that it copies."""
        copies = filter(self._is_copy, self.list_constraints(bone))
        return any(0 < self._get_influence(constraint) < 1 for constraint in copies)

    def choose_switches(self, bone: str) -> Switches:
        """Return a switch for each of a bone's constraints that has one which is not animated."""
        switches = {}
        for constraint in self.list_constraints(bone):
            switches |= self._choose_switch(constraint)
        return switches

    def list_unswitchable(self, bone: str) -> list[Any]:
        """Return those of a bone's constraints that have no such switch."""
        return [each for each in self.list_constraints(bone) if not self._choose_switch(each)]

    def list_copied(self, bone: str, with_rotation: bool) -> tuple[list[str], bool]:
        """Return the bones of the rig that a bone copies, and whether they replace its parent."""
        kinds = {"COPY_TRANSFORMS", "COPY_LOCATION", *(["COPY_ROTATION"] * with_rotation)}
        copied = []
        for constraint in reversed(self.list_constraints(bone)):
            if constraint.type not in kinds or not self._is_copy(constraint):
                continue
            if self._get_influence(constraint) == 1 or self._varies(constraint, "influence"):
                copied.append(constraint.subtarget)
            if constraint.type == "COPY_TRANSFORMS" and self.is_always_full(constraint):
                return copied, True
        return copied, False

    def list_carriers(self, bone: str, with_rotation: bool = False) -> list[str]:
        """Return the bones that take a bone along when they move: by copying, or as its parent."""
        copied, is_replaced = self.list_copied(bone, with_rotation)
        parent = self.rig.pose.bones[bone].parent
        return [*copied, parent.name] if parent and not is_replaced else copied

    def find_shared_bones(self) -> set[str]:
        """Return the bones that carry the IK targets of more than one limb."""
        carriers_by_owner: dict[str, set[str]] = {}
        for constraint, owner, _ in self.chains:
            carriers = carriers_by_owner.setdefault(owner, set())
            waiting = [constraint.subtarget] if self.is_own_bone(constraint) else []
            while waiting:
                bone = waiting.pop()
                if bone not in carriers:
                    carriers.add(bone)
                    waiting += self.list_carriers(bone)
        counts = Counter(bone for carriers in carriers_by_owner.values() for bone in carriers)
        return {bone for bone, count in counts.items() if count > 1}

    def is_own_bone(self, constraint: Any, prefix: str = "") -> bool:
        """Return whether a constraint's target, or with "pole_" its pole, is a bone of the rig."""
        is_rig = getattr(constraint, f"{prefix}target", None) == self.rig
        return is_rig and getattr(constraint, f"{prefix}subtarget") in self.rig.pose.bones

    def _choose_switch(self, constraint: Any) -> Switches:
        animated = self._keyed_paths.union(self._drivers)
        mute, enabled, influence = map(constraint.path_from_id, ("mute", "enabled", "influence"))
        if animated.isdisjoint([mute, enabled]):
            return {mute: 0.0}
        return {} if influence in animated else {influence: self._get_influence(constraint)}

    def _get_influence(self, constraint: Any) -> float:
        """Return the artist's own influence, as a guard may have switched it off on this frame."""
        if constraint.influence or not self._switches:
            return constraint.influence
        return self._switches.get(constraint.path_from_id("influence"), 0)

    def _is_copy(self, constraint: Any) -> bool:
        is_global = constraint.owner_space in _GLOBAL_SPACES
        return constraint.type.startswith("COPY_") and is_global and self.is_own_bone(constraint)

    def _counts(self, constraint: Any) -> bool:
        if get_role(getattr(constraint, "target", None)) == Role.LAYER:
            return False
        if constraint.mute and not self._is_switched(constraint):
            is_let_go = constraint.path_from_id("mute") in self._switches
            if not is_let_go:
                return False
        return self._get_influence(constraint) > 0 or self._varies(constraint, "influence")

    def _is_switched(self, constraint: Any) -> bool:
        return self._varies(constraint, "mute") or self._varies(constraint, "enabled")

    def _varies(self, constraint: Any, name: str) -> bool:
        """Return whether a setting is keyed, or driven by anything but a still property."""
        path = constraint.path_from_id(name)
        if path not in self._drivers:
            return path in self._keyed_paths
        driver = self._drivers[path].driver
        for variable in driver.variables:
            target = variable.targets[0]
            if variable.type != "SINGLE_PROP" or not target.id:
                return True
            if target.id == self.rig:
                is_animated = (
                    target.data_path in self._keyed_paths or target.data_path in self._drivers
                )
            else:
                is_animated = target.data_path in find_animated_paths(target.id)
            if is_animated:
                return True
        return driver.type == "SCRIPTED" and "frame" in driver.expression

    @cached_property
    def _switches(self) -> Switches:
        return find_switches(self.rig)

    @cached_property
    def _keyed_paths(self) -> set[str]:
        curves: list[Any] = get_playing_curves(self.rig)
        return {curve.data_path for curve in curves if not curve.mute and is_artists(curve.id_data)}

    @cached_property
    def _drivers(self) -> dict[str, FCurve]:
        curves = [curve for curve in get_drivers(self.rig) if not curve.mute]
        return {c.data_path: c for c in curves if c.data_path not in self._switches}
