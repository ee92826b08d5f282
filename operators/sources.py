"""Finds where Place Shield and Raycast cast from: bones, objects, vertices or the 3D cursor."""

import math
from dataclasses import dataclass

import bpy
from bpy.types import Object

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Aim, SourceType, Targets
from ..scene.common.options import Rules, object_name_option, option
from ..scene.common.values import Source
from ..scene.common.visibility import find_character, has_surface, is_a_body
from ..scene.rigs.sources import (
    build_fan,
    cursor_source,
    gather_selected_bones,
    gather_vertex_sources,
)
from .selection import find_only_rig, find_selected_artist_objects

_FROM_SELECTION = ("source_type", SourceType.SELECTION)
_FROM_GROUP = ("source_type", SourceType.VERTEX_GROUP)


@dataclass(frozen=True)
class SourceOptions:
    """Holds the options that say where rays start and which way they point."""

    source: Object | None = object_name_option(
        "Source", "The object or armature to cast from", _FROM_SELECTION
    )
    bone: str = option(
        "", "Bone", "The bone to cast from", Rules(implies=_FROM_SELECTION, in_panel=False)
    )
    source_type: SourceType = option(SourceType.SELECTION, "From", "Where the rays start")
    vertex_group: str = option(
        "",
        "Group",
        "The vertex group to cast from; if empty, the active one",
        Rules(
            implies=_FROM_GROUP, shown=lambda source_type: source_type == SourceType.VERTEX_GROUP
        ),
    )
    aim: Aim = option(Aim.AUTO, "Aim", "Which way the ray points")
    count: int = option(1, "Count", "Rays from each source", min=1, soft_max=64)
    spread: float = option(
        math.tau,
        "Spread",
        "The angle that the rays fan out over. A full turn makes a ring",
        Rules(shown=lambda count: count > 1),
        min=0,
        max=math.tau,
        step=100,
        subtype="ANGLE",
    )
    max_rays: int | None = None
    """The overlay's preview needs only the first few."""


def find_shield_sources(options: SourceOptions) -> list[Source]:
    """Return a source for each ray of Place Shield."""
    sources = _find_explicit_sources(options)
    if sources is None:
        sources = []
        for obj in find_selected_artist_objects(options.max_rays):
            if is_a_body(obj):
                raise ShieldCastError(
                    n_(
                        '"{}" is a character, and no bone is selected: '
                        "press Add Shields, or select a hand in Pose Mode"
                    ),
                    obj.name,
                )
            sources.append(Source(obj, aim=options.aim))
    return build_fan(sources, options.count, options.spread, options.max_rays)


def find_raycast_sources(
    options: SourceOptions, targets: Targets, target: Object | None
) -> list[Source]:
    """Return a source for each ray of Raycast.

    Objects that are selected as targets do not cast. If no others are selected, the cursor does.
    """
    sources = _find_explicit_sources(options)
    if sources is None:
        objects = find_selected_artist_objects(options.max_rays)
        if targets == Targets.SELECTED:
            objects = [obj for obj in objects if not has_surface(obj) and not obj.pose]
        elif targets == Targets.ACTIVE and not target:
            objects = [obj for obj in objects if obj != bpy.context.active_object]
        sources = [Source(obj, aim=options.aim) for obj in objects]
        if not sources:
            sources = [cursor_source(options.aim)]
    return build_fan(sources, options.count, options.spread, options.max_rays)


def _find_explicit_sources(options: SourceOptions) -> list[Source] | None:
    """Return the cursor, vertices, bones or the named object. None means the selected objects."""
    aim = options.aim
    if options.source_type == SourceType.CURSOR:
        return [cursor_source(aim)]

    if options.source_type == SourceType.VERTEX_GROUP:
        obj = options.source or bpy.context.active_object
        if not obj or not obj.vertex_groups:
            raise ShieldCastError(n_("There is no vertex group: make a mesh that has one active"))
        group = options.vertex_group or obj.vertex_groups.active.name
        return gather_vertex_sources(obj, group, aim, options.max_rays)

    if options.bone:
        return [Source(_find_rig_for_named_bone(options.source), options.bone, aim)]

    rigs = _find_rigs_being_posed(options.source)
    bone_sources = []
    for rig in rigs:
        bone_sources += [Source(rig, bone, aim) for bone in gather_selected_bones(rig)]
    if bone_sources:
        return bone_sources
    if options.source:
        return [Source(options.source, aim=aim)]
    if rigs:
        raise ShieldCastError(n_("No bone is selected: select the hand"))
    return None


def _find_rig_for_named_bone(named_source: Object | None) -> Object | None:
    """Return the named object's rig, or else the active object's, or else the scene's only one."""
    if named_source:
        return find_character(named_source)
    active = bpy.context.active_object
    if active and find_character(active).pose:
        return find_character(active)
    return find_only_rig()


def _find_rigs_being_posed(named_source: Object | None) -> list[Object]:
    """Return the armatures that are in a mode in which bones can be selected."""
    context = bpy.context
    rig = named_source or context.active_object
    if not named_source and context.mode == "PAINT_WEIGHT":
        rig = context.pose_object or rig
    if not rig or rig.type != "ARMATURE" or rig.mode == "OBJECT":
        return []
    if named_source:
        return [named_source]
    rigs = [obj for obj in context.objects_in_mode or () if obj.pose]
    return rigs or [rig]
