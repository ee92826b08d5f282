"""What a guard has to work with: its character's shields, their volumes, its body and its arms."""

import math
from contextlib import suppress

import bpy
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ...common.arrays import as_triple
from ...common.lookup import get_frame_rate, get_metres_per_unit, require_editable, require_local
from ...common.metadata import Role, get_role, is_artists
from ...common.timeline import find_spanning_frames
from ...common.visibility import gather_family_meshes
from ...rigs.anatomy import Anatomy, find_anatomy
from ...shields.characters import gather_character_barriers
from ...shields.motion import ResultSettings
from ...shields.settings import read_settings
from .bones import find_ik_handles
from .settings import GuardSettings

_LEAD = 0.85
"""A guard may begin this many seconds before the first frame."""


class GuardedCharacter:
    """A guard's character as the scene has it now. One that cannot guard is refused."""

    def __init__(self, settings: GuardSettings) -> None:
        self.settings = settings
        self.shields = find_movable_shields(settings.character)
        self.volumes = {
            shield: stored.volume for shield, stored in self.shields.items() if stored.volume
        }
        """The volume of each shield."""
        self.body = list(filter(is_artists, gather_family_meshes([settings.character])))
        if not self.body:
            raise ShieldCastError(
                n_('"{}" has no mesh for a shot to reach: give it a skin'), settings.character.name
            )
        self.anatomy = _find_anatomy(settings)
        self.moved_objects = list(self.volumes)
        """All that may get a guard constraint."""
        if self.anatomy:
            self.moved_objects.append(self.anatomy.rig)
            self.moved_objects += [handle.owner for handle in find_ik_handles(self.anatomy)]

    @property
    def top_speed(self) -> float:
        """Of its shields, in units a frame."""
        return self.settings.top_speed / get_metres_per_unit() / get_frame_rate()

    def widen_frames(self, shot_frames: range) -> range:
        """Return the frames with time to get to the first shot, and back from the last."""
        second = get_frame_rate()
        scales = [as_triple(volume.matrix_world.to_scale()) for volume in self.volumes.values()]
        way_around = max(map(max, scales)) * math.tau
        way_back = 2 * second + min(way_around / self.top_speed, len(shot_frames) + second)
        first = min(shot_frames[0], bpy.context.scene.frame_start) - _LEAD * second
        return find_spanning_frames([first, shot_frames[-1] + way_back])


def find_movable_shields(character: Object) -> dict[Object, ResultSettings]:
    """Return the character's shields that stand on a volume, with their settings."""
    shields = [obj for obj in gather_character_barriers(character) if get_role(obj) == Role.RESULT]
    if not shields:
        raise ShieldCastError(n_('"{}" has no shields: press Add Shields first'), character.name)
    settings_of = {shield: read_settings(shield) for shield in shields}
    movable = {shield: settings for shield, settings in settings_of.items() if settings.volume}
    if not movable:
        raise ShieldCastError(
            n_('"{}" is on a mesh, and Guard slides shields over a volume: press Add Shields'),
            shields[0].name,
        )
    for shield in movable:
        require_local(shield)
    return movable


def _find_anatomy(settings: GuardSettings) -> Anatomy | None:
    """Return None unless the arms take part, and the rig can keep a new constraint."""
    with suppress(ShieldCastError):
        require_editable(settings.character)
        return find_anatomy(settings.character) if settings.arms else None
