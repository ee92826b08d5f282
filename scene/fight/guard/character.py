"""What a guard has to work with: its character's shields, their volumes, its body and its arms."""

import math
from contextlib import suppress
from functools import cached_property

import bpy
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ...common.arrays import as_triple
from ...common.lookup import get_frame_rate, get_metres_per_unit, require_editable, require_local
from ...common.metadata import is_artists, is_strapped, is_volume
from ...common.timeline import find_spanning_frames
from ...common.visibility import gather_family_meshes, is_barrier
from ...rigs.anatomy import Anatomy, find_anatomy
from ...rigs.loads import gather_held_items
from ...shields.characters import gather_character_barriers
from ...shields.props import Face, measure_carried_face
from ...shields.settings import read_settings
from .holding import find_holding_arm
from .holds import Holds
from .settings import GuardSettings

_LEAD = 0.85
"""A guard may begin this many seconds before the first frame."""


class GuardedCharacter:
    """A guard's character as the scene has it now. One that cannot guard is refused."""

    def __init__(self, settings: GuardSettings) -> None:
        self.settings = settings
        self.anatomy = _find_anatomy(settings)
        try:
            movable = find_movable_shields(settings.character)
        except ShieldCastError:
            # A character that only fires needs no shield.
            if settings.blocks:
                raise
            movable = {}
        self.prop_arms = _assign_props(list(filter(is_strapped, movable)), self.anatomy)
        """The index of the arm that carries each strapped prop."""
        self.volumes = {
            shield: volume
            for shield, volume in movable.items()
            if shield in self.prop_arms or not is_strapped(shield)
        }
        """The volume of each shield. A prop stands for its own."""
        if settings.blocks and not self.volumes:
            raise ShieldCastError(
                n_(
                    'Only an arm can move "{}": tick Arms, and strap it to a rig that can be edited'
                ),
                next(iter(movable)).name,
            )
        self.is_lively = settings.is_lively or bool(self.prop_arms)
        meshes = filter(is_artists, gather_family_meshes([settings.character]))
        self.body = [obj for obj in meshes if not is_barrier(obj)]
        if settings.blocks and not self.body:
            raise ShieldCastError(
                n_('"{}" has no mesh for a shot to reach: give it a skin'), settings.character.name
            )
        self.moved_objects = list(self.volumes)
        """All that may get a guard constraint."""
        if self.anatomy:
            self.moved_objects.append(self.anatomy.rig)

    @cached_property
    def faces(self) -> dict[Object, Face]:
        """The shape of each prop."""
        return {
            prop: measure_carried_face(prop, self.settings.character) for prop in self.prop_arms
        }

    @cached_property
    def held_items(self) -> dict[Object, int]:
        """What its hands hold, such as weapons, each with the index of the arm."""
        return gather_held_items(self.anatomy, self.body) if self.anatomy and self.is_lively else {}

    @cached_property
    def holds(self) -> Holds:
        """What its hands hold on to, such as a handrail."""
        return Holds(self.anatomy if self.is_lively else None)

    @property
    def top_speed(self) -> float:
        """Of its shields, in units a frame."""
        return self.settings.top_speed / get_metres_per_unit() / get_frame_rate()

    def widen_frames(self, shot_frames: range) -> range:
        """Return the frames with time to get to the first shot, and back from the last."""
        second = get_frame_rate()
        volumes = filter(is_volume, self.volumes.values())
        scales = [as_triple(volume.matrix_world.to_scale()) for volume in volumes]
        way_around = max(map(max, scales), default=0) * math.tau
        way_back = 2 * second + min(way_around / self.top_speed, len(shot_frames) + second)
        first = min(shot_frames[0], bpy.context.scene.frame_start) - _LEAD * second
        return find_spanning_frames([first, shot_frames[-1] + way_back])


def find_movable_shields(character: Object) -> dict[Object, Object]:
    """Return the character's strapped props, and then its shields that stand on a volume.

    Each comes with that volume, and a prop with itself.
    """
    shields = [obj for obj in gather_character_barriers(character) if not is_volume(obj)]
    if not shields:
        raise ShieldCastError(
            n_('"{}" has no shields: press Add Shields or Strap Shield first'), character.name
        )
    movable = {prop: prop for prop in filter(is_strapped, shields)}
    for shield in shields:
        volume = None if shield in movable else read_settings(shield).volume
        if volume:
            require_local(shield)
            movable[shield] = volume
    if not movable:
        raise ShieldCastError(
            n_('"{}" is on a mesh, and Guard slides shields over a volume: press Add Shields'),
            shields[0].name,
        )
    return movable


def _assign_props(props: list[Object], anatomy: Anatomy | None) -> dict[Object, int]:
    """Return the index of the arm that carries each prop. An arm blocks only with its first."""
    arms = {}
    for prop in props:
        arm = find_holding_arm(prop, anatomy) if anatomy else None
        if arm is not None and arm not in arms.values():
            arms[prop] = arm
    return arms


def _find_anatomy(settings: GuardSettings) -> Anatomy | None:
    """Return None unless the arms take part, and the rig can keep a new constraint."""
    with suppress(ShieldCastError):
        require_editable(settings.character)
        return find_anatomy(settings.character) if settings.arms else None
