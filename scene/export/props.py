"""Making props: a few small meshes that play the fight's effects in a game engine.

This reads the effects' tables. solvers/export/props.py has the props' shapes and their motion.
"""

from collections.abc import Iterator
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.export.props import (
    CHIPS,
    EVENT,
    FLASH,
    RING,
    SCORCH,
    SHARD,
    SPARKS,
    PropKind,
    animate_props,
    attach_events,
    thin_shards,
)
from ...solvers.export.tracks import find_change
from ..common.arrays import Triple, read_rows
from ..common.helpers import find_input_table, get_purpose
from ..common.lookup import deduplicate, get_frame_rate, get_mesh
from ..common.metadata import METADATA_KEY, Role, find_objects
from ..common.rendered import go_by_render, is_rendered
from ..fight.outputs.flashes import read_carried_flashes
from ..fight.outputs.scorch_nodes import SCORCHES
from ..fight.outputs.scorches import read_scorch_discs
from ..fight.outputs.tables import read_palette
from ..shields.look.ripples import RIPPLES
from .looks import build_glowing_mesh

_RING_COLOUR = (1.0, 0.25, 0.02)
_SOOT_COLOUR = (0.02, 0.015, 0.01)
_KINDS_BY_PURPOSE = {
    "FLASHES": FLASH,
    "SPARKS": SPARKS,
    "CHIPS": CHIPS,
    "SHARDS": SHARD,
    SCORCHES: SCORCH,
    RIPPLES: RING,
}


class _Table(NamedTuple):
    """Holds the events of one effect that have one colour."""

    kind: PropKind
    events: Array
    """(N,) of EVENT."""
    colour: Triple
    to_world: Array
    """(4, 4) or (F, 4, 4), from the space that the events are in."""


@go_by_render()
def build_props(matrices: dict[Object, Array], frames: range) -> dict[Object, Array]:
    """Return new objects that play the effects in `frames`, each with its (F, 4, 4) world matrices.

    `matrices` has those of all that rings, flashes and scorch marks ride on. The new
    objects are in no collection, and the caller removes them.
    """
    props = {}
    meshes = {}
    times = np.array(frames, float)
    for kind, events, colour, to_world in _gather_tables(matrices, times):
        key = (kind.name, colour)
        for prop_matrices in animate_props(kind, events, times, get_frame_rate()):
            if key not in meshes:
                meshes[key] = build_glowing_mesh(
                    kind.name, kind.tubes, colour, kind.opacity, kind.glow
                )
            prop = bpy.data.objects.new(kind.name, meshes[key])
            props[prop] = to_world @ prop_matrices
    return props


def gather_scorched() -> list[Object]:
    """Return the objects that carry scorch marks."""
    effects = [effect for effect in find_objects(Role.EFFECT) if get_purpose(effect) == SCORCHES]
    return deduplicate(filter(None, (effect[METADATA_KEY].get("follows") for effect in effects)))


def _gather_tables(matrices: dict[Object, Array], times: Array) -> Iterator[_Table]:
    """Yield the ripples of each exported object, and then the scene's visible effects."""
    for obj, object_matrices in matrices.items():
        ripples = read_rows(find_input_table(obj, RIPPLES, "Impacts"), EVENT)
        yield _Table(RING, ripples, _RING_COLOUR, object_matrices)
    for effect in find_objects(Role.EFFECT):
        kind = _KINDS_BY_PURPOSE.get(str(get_purpose(effect)))
        if not kind or not is_rendered(effect):
            continue
        if kind is SCORCH:
            yield _read_scorches(effect, matrices)
            continue
        events = read_rows(get_mesh(effect), EVENT)
        is_loose = np.ones(len(events), bool)
        for shield, rows in read_carried_flashes(effect).items():
            if shield in matrices:
                is_loose[rows] = False
                attached, to_world = attach_events(events[rows], matrices[shield], times)
                yield from _split_by_colour(effect, kind, attached, to_world)
        yield from _split_by_colour(effect, kind, events[is_loose], np.array(effect.matrix_world))


def _read_scorches(effect: Object, matrices: dict[Object, Array]) -> _Table:
    """Return the scorch marks on one target. They move with it, and go when it is hidden."""
    target = effect[METADATA_KEY].get("follows")
    to_world = np.eye(4)
    if target in matrices:
        # The marks are read in world space, as they are on the current frame.
        to_world = find_change(target.matrix_world, matrices[target])
    return _Table(SCORCH, read_scorch_discs(effect, EVENT), _SOOT_COLOUR, to_world)


def _split_by_colour(
    effect: Object, kind: PropKind, events: Array, to_world: Array
) -> Iterator[_Table]:
    """Yield a table of the effect's `events` for each of its colours, as a prop has only one."""
    if kind is SHARD:
        events = thin_shards(events)
    palette = read_palette(effect)
    for colour in deduplicate(palette):
        is_tint_of_colour = np.array([entry == colour for entry in palette])
        has_colour = is_tint_of_colour[events["tint"]]
        yield _Table(kind, events[has_colour], colour, to_world)
