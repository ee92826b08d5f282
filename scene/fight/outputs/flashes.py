"""Draws a flash at each impact, and at a gun as it fires."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from bpy.types import HookModifier, NodeTree, Object
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.look.hits import (
    compute_crowding_shares,
    compute_flash_radii,
    measure_frames_to_break,
)
from ....solvers.pools import count_most_at_once
from ....solvers.vectors import mark_run_starts, unit
from ...common.arrays import build_table_mesh
from ...common.choices import Spawn
from ...common.helpers import ensure_node_group, get_helpers, new_helper
from ...common.metadata import Role, find_local_objects, get_role
from ...common.nodes import VECTOR
from ...common.values import DEFAULT_COLOUR, Look
from ...shields.look.bursts import HEAT, TINT, instance_bursts, realize_glints
from ...shields.look.node_savings import capture_fields, scale_vector
from ...shields.look.shaping import has_look
from ...shields.look.wear import SAME_MOMENT, Wear
from ..impacts.found import Found, Impact
from ..impacts.settings import SHIELD, Search
from ..volley.ammunition import has_arrows
from ..volley.bolts import find_arc_radii, find_arc_tints, read_shown_arcs
from .base import ObjectPool, Output
from .tables import (
    FLASH_SHARE,
    Tint,
    find_shot_tint,
    hash_labels,
    measure_effect_scales,
    remove_columns,
    show_table,
    start_table_group,
)

_FLASH = np.dtype(
    [
        ("point", float, 3),
        ("normal", float, 3),
        ("drift", float, 3),  # Its velocity, in units a frame.
        ("shield", int),  # The sweep's number for the shield that carries it instead, or -1.
        ("spot", float, 3),  # Where it is on that shield.
        ("frame", float),
        ("frames", float),  # How long it lasts.
        ("radius", float),
        ("glow", float),
        ("key", int),  # The random seed of its rays.
    ]
)
"""One flash, in the world's space."""
_FRAMES_AFTER_A_BREAK = 1.5
"""How long a flash outlasts its shield, so that the hit which breaks one is still seen."""
_MUZZLE_SHARE = 0.6
"""The size and the duration of a flash at a gun, as a share of those at an impact."""


class Flashes(Output):
    """One object that draws all flashes."""

    PURPOSE = "FLASHES"

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Write a row for each flash, if there are any."""
        flashes, tints = gather_flashes(found, _has_flashes)
        if len(flashes):
            group = ensure_node_group(self.PURPOSE, 6, _build_flashes_group)
            spots = _add_spots_helper(flashes, found.targets)
            show_table(pool, "Flashes", group, flashes, tints, Spots=spots)


def gather_flashes(found: Found, is_wanted: Callable[[Search], bool]) -> tuple[Array, list[Tint]]:
    """Return (N,) rows of flashes, and the tint of each.

    They are at the impacts of the wanted groups, and at the guns of the volleys that have Lights.
    """
    metres = measure_effect_scales(found)
    searches = [group.search for group in found.groups]
    group_numbers = found.rows["group"]
    is_group_wanted = np.array([is_wanted(search) for search in searches], bool)
    indices = np.flatnonzero(is_group_wanted[group_numbers])
    tables = [_build_impact_flashes(found, metres[group_numbers])[indices]]
    tints: list[Tint] = []
    for index in indices:
        look = searches[group_numbers[index]].look
        tints.append(found.colours[index] or _choose_tint(look, found.impacts[index]))

    for group, metre in zip(found.groups, metres, strict=True):
        volley = group.holder
        if volley and get_role(volley) == Role.VOLLEY and group.search.lights:
            arcs = read_first_arcs(volley)
            radii = compute_flash_radii(metre, find_arc_radii(volley, arcs))
            tables.append(_build_muzzle_flashes(arcs, radii, group.search.duration))
            tints += find_arc_tints(volley, arcs)
    return np.concatenate(tables), tints


def read_first_arcs(volley: Object) -> Array:
    """Return the (N,) ARC rows on which a volley's shots leave their guns."""
    arcs = read_shown_arcs(volley)
    return arcs[mark_run_starts(arcs["id"])]


def count_transparent_layers(found: Found) -> int:
    """Return the most see-through surfaces that flashes and bolts can put in a row."""
    flashes, _ = gather_flashes(found, _has_flashes)
    count = count_most_at_once(flashes["frame"], flashes["frame"] + flashes["frames"])
    for volley in find_local_objects(Role.VOLLEY):
        if not has_arrows(volley):
            arcs = read_shown_arcs(volley)
            count += count_most_at_once(arcs["start"], arcs["end"])
    # Each has a front and a back.
    return 2 * count


def read_carried_flashes(effect: Object) -> dict[Object, list[int]]:
    """Return the shields that carry flashes of the effect's table, each with the rows of those."""
    rows_by_shield = {}
    for helper in get_helpers(effect):
        for hook in helper.modifiers:
            if isinstance(hook, HookModifier) and hook.object:
                rows: Any = hook.vertex_indices
                rows_by_shield[hook.object] = list(rows)
    return rows_by_shield


def _add_spots_helper(flashes: Array, targets: Sequence[Object]) -> Object:
    """Return a helper with a vertex at each flash's spot, which is hooked to its shield."""
    helper = new_helper("Spots Flashes", build_table_mesh("Spots Flashes", flashes["spot"], {}))
    for number in sorted(set(flashes["shield"].tolist()) - {-1}):
        hook: Any = helper.modifiers.new("Hook", "HOOK")
        hook.object = targets[number]
        # The spots are in the shield's own space already.
        hook.matrix_inverse = Matrix()
        hook.vertex_indices_set(np.flatnonzero(flashes["shield"] == number).tolist())
    return helper


def _has_flashes(search: Search) -> bool:
    return search.look.spawn in {Spawn.SHIELD, Spawn.FLASH}


def _build_impact_flashes(found: Found, metres: Array) -> Array:
    """Return a flash for every impact. `metres` has the scale of each one's effects."""
    impacts = found.rows
    flashes = np.zeros(len(impacts), _FLASH)
    flashes["point"] = impacts["point"]
    flashes["normal"] = impacts["normal"]
    flashes["frame"] = impacts["time"]
    flashes["frames"] = found.read_setting("duration") * FLASH_SHARE
    flashes["drift"] = impacts["target_velocity"] * found.read_setting("ride")[:, None]
    is_carried = np.array([impact.kind == SHIELD for impact in found.impacts], bool)
    is_carried &= np.logical_and(found.read_setting("ride"), found.read_setting("is_lively"))
    flashes["shield"] = np.where(is_carried, impacts["target"], -1)
    flashes["spot"] = impacts["local"]
    flashes["key"] = hash_labels(found.labels)

    shares = compute_crowding_shares(impacts["target"], flashes["frame"], flashes["frames"])
    chosen_sizes = found.read_setting("look.size")
    usual_radii = compute_flash_radii(metres, impacts["size"]) * shares**0.5
    flashes["radius"] = np.where(chosen_sizes > 0, chosen_sizes / 2, usual_radii)
    flashes["glow"] = found.read_setting("look.glow") * shares

    # A flash ends with the shield that it lies on.
    for target, indices in found.group_by_target().items():
        break_frames = [frame for frame, _ in Wear.on(target).list_gaps()]
        to_break = measure_frames_to_break(flashes["frame"][indices], break_frames, SAME_MOMENT)
        longest = to_break + _FRAMES_AFTER_A_BREAK
        flashes["frames"][indices] = np.minimum(flashes["frames"][indices], longest)
    return flashes


def _build_muzzle_flashes(arcs: Array, impact_radii: Array, duration: float) -> Array:
    """Return a flash at the start of each of (N,) arcs, smaller and briefer than at its impact."""
    flashes = np.zeros(len(arcs), _FLASH)
    flashes["point"] = arcs["point"]
    flashes["normal"] = unit(arcs["velocity"].T).T
    flashes["frame"] = arcs["start"]
    flashes["frames"] = duration * FLASH_SHARE * _MUZZLE_SHARE
    flashes["radius"] = impact_radii * _MUZZLE_SHARE
    flashes["glow"] = 1
    flashes["shield"] = -1
    flashes["key"] = arcs["id"]
    return flashes


def _choose_tint(look: Look, impact: Impact) -> Tint:
    """Return the colour that the artist chose, or else that of the shield, or else the shot's."""
    if math.dist(look.colour, DEFAULT_COLOUR) > 1e-6:
        return look.colour
    return impact.target if has_look(impact.target) else find_shot_tint(impact)


def _build_flashes_group() -> NodeTree:
    tree, flashes, tint = start_table_group("Shield Cast Flashes")
    age = tree.frame - tree.attribute("frame")
    life = age / tree.attribute("frames")
    spots = tree.object_info(tree.input("Spots", "Object", "A vertex for each flash"))["Geometry"]
    flashes, (hooked,) = capture_fields(
        tree, flashes, [tree.sample(spots, tree.position, tree.index)]
    )
    flashes = tree.delete(flashes, (life < 0) + (life > 0.999))
    count = tree.count(flashes)
    heat = (1 - life**1.5) ** 2
    tint = scale_vector(tint, tree.attribute("glow"))
    drifted = tree.position + scale_vector(tree.attribute("drift", VECTOR), age)
    # A vertex that no hook has moved has no shield, or its shield was deleted.
    is_carried = (hooked - tree.attribute("spot", VECTOR)).length() > 1e-6
    position = tree.switch(is_carried, drifted, hooked)
    radius = tree.attribute("radius") * (1 + 0.3 * life)

    fields = [heat, tint, position, radius, tree.attribute("key"), tree.attribute("normal", VECTOR)]
    flashes, (heat, tint, position, radius, key, normal) = capture_fields(tree, flashes, fields)
    flashes = remove_columns(tree, flashes, _FLASH)
    flashes = tree.store(flashes, HEAT, heat)
    flashes = tree.store(flashes, TINT, tint, VECTOR)
    flashes = tree.place(flashes, position)
    bursts = tree.switch(count, None, instance_bursts(tree, flashes, radius, key, normal))
    return tree.finish_geometry(realize_glints(tree, bursts))
