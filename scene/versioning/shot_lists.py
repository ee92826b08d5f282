"""Converting a volley of format 3, whose mesh held a straight flight for each shot, to a list.

anchoring.py finishes the list, once the scene may be posed.
"""

from contextlib import suppress

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError
from ...solvers.checks import Array
from ...solvers.sweep.flights import points_at
from ...solvers.volley.aiming import LEAD
from ...solvers.volley.goals import AT_A_SHIELD, AT_THE_BODY, BY_HAND
from ..common.arrays import Triple, as_triple, read_rows
from ..common.choices import At
from ..common.formats import Entries
from ..common.lookup import get_mesh
from ..common.metadata import read_metadata, update_metadata
from ..common.visibility import is_barrier
from ..fight.impacts.found import Impact
from ..fight.volley.bolts import ARC, read_shown_arcs, show_bolts
from ..fight.volley.keys import key_shots
from ..fight.volley.listing import store_fates
from ..fight.volley.shots import ADDED, GENERATED, StoredShot, store_shots, unpack_guns
from ..fight.volley.stored import build_generation_key, read_volley_settings


def convert_shot_list(volley: Object, hits: list[Impact]) -> list[Object]:
    """Give the volley a list of shots and today's nodes, and return the helpers of those.

    `hits` are all of the fight's, in order of time.
    """
    metadata = read_metadata(volley)
    # Format 3 left no scorch marks.
    volley["scorch"] = False
    flights = read_rows(get_mesh(volley), ARC)
    shown = read_shown_arcs(volley)
    first_hits = {hit.index: hit for hit in reversed(hits) if hit.projectile == volley}
    placed = {entry["frame"]: entry for entry in metadata["added"].values() if entry.get("target")}
    guns = [gun for gun in unpack_guns(metadata["guns"]) if gun]
    first_gun = guns[0] if guns else None

    shots = []
    for number, flight in enumerate(flights):
        hit = first_hits.get(number)
        frame = _find_landing_frame(volley, flight, hit)
        aim = _find_aim(volley, frame, hit, placed.get(frame)) if hit else None
        if not aim:
            # The volley stands at the origin, so as a target it marks a spot in the world.
            point = points_at(flights[number : number + 1], frame - LEAD)[0]
            aim = volley, as_triple(point), AT_THE_BODY
        target, spot, goal = aim
        origin = ADDED if goal == BY_HAND else GENERATED
        shots.append(StoredShot(number, frame, first_gun, target, spot, goal, origin))
    store_shots(volley, shots)
    key_shots(volley, shots)
    store_fates(volley, hits, {})

    # The next command names whatever is wrong with it.
    with suppress(ShieldCastError):
        update_metadata(volley, dealt=build_generation_key(read_volley_settings(volley)))
    departures = np.column_stack([flights["start"], flights["point"]]).ravel().tolist()
    update_metadata(volley, departures=departures, added=None)
    return show_bolts(volley, shown if len(shown) else flights, volley.get("model"))


def _find_landing_frame(volley: Object, flight: Array, hit: Impact | None) -> int:
    """Return the frame on which a shot was meant to land, from its first hit or from its flight."""
    if hit:
        is_on_a_whole_frame = abs(hit.frame - round(hit.frame)) < 2 * LEAD
        if volley["response"] == "STOP" or is_on_a_whole_frame:
            return round(hit.frame)
    # A flight went on past its landing for the volley's lifetime, and for at least 8 frames.
    return round(float(flight["end"]) - max(volley["lifetime"], 8))


def _find_aim(
    volley: Object, frame: int, hit: Impact, placed: Entries | None
) -> tuple[Object, Triple, int] | None:
    """Return a shot's target, spot and goal if its first hit shows them.

    `placed` is what Shoot Here stored for this frame.
    """
    if placed and placed["target"] == hit.target:
        return hit.target, tuple(placed["point"]), BY_HAND
    is_on_its_spot = abs(hit.frame - frame) < 0.05 and volley["at"] == At.SHIELDS.number
    if hit.target and is_barrier(hit.target) and is_on_its_spot:
        return hit.target, as_triple(hit.local), AT_A_SHIELD
    return None
