"""Converted shot lists."""

import math
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...common.arrays import transform_points, triple
from ...common.metadata import METADATA_KEY
from ..sampling.take import Take
from .stored import ListedVolley


def anchored(volley: Object, own: ListedVolley, take: Take) -> ListedVolley:
    """A converted list needs the take to fix its spots to the chest, and to tell its guns apart."""
    if "departures" not in volley[METADATA_KEY]:
        return own
    departures = np.reshape(volley[METADATA_KEY]["departures"], (-1, 4))
    shots = []
    for shot in own.shots:
        if shot.number < len(departures) and own.recipe.guns:
            start, *muzzle = departures[shot.number]
            gaps = [
                math.dist(take.muzzles_of(gun)[take.row(start)], muzzle) for gun in own.recipe.guns
            ]
            shot = replace(shot, gun=own.recipe.guns[np.argmin(gaps)])
        if shot.target == volley:
            to_own = np.linalg.pinv(take.anchors(own.recipe.characters[0])[take.row(shot.frame)])
            spot = triple(transform_points(to_own, np.array(shot.spot)).astype(np.float32))
            shot = replace(shot, target=own.recipe.characters[0], spot=spot)
        shots.append(shot)
    return replace(own, shots=tuple(shots))
