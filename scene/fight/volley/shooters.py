"""Find the characters that fire from a hand, and start their shots from that hand, raised.

A shooter's guard lifts its arm. The other guards are planned at the same time, and have to know
the line of each shot, so the raised muzzle is worked out first.
"""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object

from ....solvers.guard.firing import raise_muzzles
from ....solvers.guard.parries import Firing
from ....solvers.guard.timing import sample_at
from ...common.lookup import deduplicate
from ...common.values import Source
from ...rigs.anatomy import Anatomy, find_anatomy
from ...rigs.carriers import find_wielder
from ..guard.holding import find_source_arm
from ..guard.threats import ShotKey
from ..sampling.samples import Samples
from .aim import Aims


def find_shooters(guns: Iterable[Source]) -> list[Object]:
    """Return the rigs that have one of these guns in a hand, or fire from the hand itself."""
    shooters = []
    for gun in guns:
        rig = find_wielder(gun.object) if gun.object else None
        anatomy = find_anatomy(rig) if rig else None
        if anatomy and find_source_arm(gun, anatomy) is not None:
            shooters.append(anatomy.rig)
    return deduplicate(shooters)


def raise_arms(
    anatomy: Anatomy, all_aims: Iterable[Aims], samples: Samples
) -> dict[ShotKey, Firing]:
    """Move the muzzle of each shot that a character fires to where its raised arm will have it.

    Returns those shots. One that the artist has the arm point along already is left alone.
    """
    firings = {}
    first = samples.frames[0]
    for aims in all_aims:
        for gun in deduplicate(aims.guns):
            arm = find_source_arm(gun, anatomy)
            if arm is None:
                continue
            rows = [row for row in aims.find_fired_rows() if aims.guns[row] == gun]
            times = aims.starts[rows] - first
            bones = samples.bones[anatomy.rig]
            indices = [
                anatomy.rig.pose.bones.find(part[0]) for part in anatomy.limbs[arm].parts[1:]
            ]
            joints = sample_at(bones[..., :3, 3][:, indices], times)
            goals = aims.find_sighting_points()[rows]
            muzzles, is_raised = raise_muzzles(
                joints, sample_at(samples.muzzles[gun], times), goals
            )
            for index in np.flatnonzero(is_raised):
                row = rows[index]
                aims.move_launch(row, muzzles[index])
                shot = aims.shots[row]
                time = max(aims.starts[row] - first, 0)
                firings[aims.volley, shot.number] = Firing(
                    time, arm, goals[index], shot.frame - first
                )
    return firings
