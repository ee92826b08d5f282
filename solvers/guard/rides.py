"""Plan a character that rides a vehicle as if the vehicle stood still.

A ride is the (F, 3) path of the rig's own origin, from where it is on the first frame. With that
taken off everything, a shot comes from the direction in which the character sees it come.
"""

import numpy as np

from ..checks import Array
from .figures import Rigid
from .parries import Defender, Firing, Incoming, Meeting
from .timing import sample_at


def measure_ride(defender: Defender) -> Array:
    """Return the path of a character's rig, or of its volume if only shields move."""
    origins = defender.space[:, :3, 3] if defender.figure else defender.shields[0].volume.origin
    return origins - origins[0]


def shift_poses(poses: Rigid, offsets: Array) -> Rigid:
    """Return the poses moved by (F, 3) `offsets`."""
    return Rigid(poses.turn, poses.origin + offsets)


def stop_defender(defender: Defender, ride: Array) -> Defender:
    """Return the character as it would be without its `ride`."""
    space = defender.space.copy()
    space[:, :3, 3] -= ride
    shields = []
    for shield in defender.shields:
        pose = shift_poses(shield.pose, -ride)
        volume = shift_poses(shield.volume, -ride)
        shields.append(shield._replace(pose=pose, volume=volume, lowest=shield.lowest - ride[:, 2]))
    return defender._replace(shields=shields, space=space)


def view_shot_from_ride(shot: Incoming, ride: Array) -> Incoming:
    """Return a shot as it is seen from the `ride`."""

    def view(meeting: Meeting) -> Meeting:
        before, now, after = sample_at(ride, meeting.frame + np.array([-0.5, 0, 0.5]))
        velocity = meeting.velocity - (after - before)
        return meeting._replace(point=meeting.point - now, velocity=velocity)

    meetings = {shield: view(meeting) for shield, meeting in shot.meetings.items()}
    return shot._replace(meetings=meetings, end=shot.end and view(shot.end))


def view_firing_from_ride(firing: Firing, ride: Array) -> Firing:
    """Return a shot that the character fires, as it is seen from the `ride`."""
    (at_landing,) = sample_at(ride, np.array([firing.landing]))
    return firing._replace(point=firing.point - at_landing)
