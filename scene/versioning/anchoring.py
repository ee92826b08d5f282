"""The last step for a shot list of format 3, which had only a place in the world for each shot.

Today a spot is fixed to the chest and a shot names its gun. Finding those takes the animation.
"""

import math
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError
from ...solvers.volley.placing import to_stored_spot
from ..common.arrays import as_triple
from ..common.guard_constraints import suspend_guard_constraints
from ..common.jobs import run_job
from ..common.metadata import METADATA_KEY, Role, find_local_objects, update_metadata
from ..fight.freshness import are_settings_as_solved, store_settings_checksum
from ..fight.sampling.posing import Posers
from ..fight.sampling.samples import Samples
from ..fight.settings import read_fight, require_fireable
from ..fight.volley.shots import read_stored_shots, store_shots
from ..fight.volley.stored import read_volley

_DEPARTURES = "departures"
"""The entry of a converted volley's metadata with the frame, x, y and z at which each shot left."""


def anchor_shots() -> None:
    """Finish each converted list. That is no edit, so a fight that was up to date stays so."""
    volleys = [obj for obj in find_local_objects(Role.VOLLEY) if _DEPARTURES in obj[METADATA_KEY]]
    if not volleys:
        return
    was_as_solved = are_settings_as_solved(read_fight())
    for volley in volleys:
        # The command that follows names whatever is wrong with it.
        with suppress(ShieldCastError):
            _anchor_volley(volley)
    if was_as_solved:
        store_settings_checksum(find_local_objects(Role.FIGHT)[0], read_fight())


def _anchor_volley(volley: Object) -> None:
    """Give each shot the gun that it left from, and fix each spot in the world to the chest."""
    listed = read_volley(volley)
    require_fireable(listed.settings)
    character = listed.settings.characters[0]
    guns = listed.settings.guns
    samples = Samples(listed.span, [character], guns)
    with suspend_guard_constraints(), ExitStack() as undo:
        run_job(samples.read_job(Posers(undo)))

    departures = np.reshape(volley[METADATA_KEY][_DEPARTURES], (-1, 4))
    shots = []
    for shot in read_stored_shots(volley):
        if shot.number < len(departures) and guns:
            start, *muzzle = departures[shot.number]
            row = samples.row(start)
            distances = [math.dist(samples.get_muzzles(gun)[row], muzzle) for gun in guns]
            shot = replace(shot, gun=guns[np.argmin(distances)])
        # The conversion gave the volley itself as the target of a spot that is in the world.
        if shot.target == volley:
            chest = samples.get_anchor_matrices(character)[samples.row(shot.frame)]
            spot = to_stored_spot(chest, np.array(shot.spot))
            shot = replace(shot, target=character, spot=as_triple(spot))
        shots.append(shot)
    store_shots(volley, shots)
    update_metadata(volley, departures=None)
