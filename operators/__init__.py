"""Operators. Each reads its properties, makes one call, and reports."""

import bpy

from . import (
    demo,
    drop,
    export,
    guards,
    impacts,
    looks,
    mouse,
    place,
    resize,
    results,
    stored,
    volleys,
    volumes,
)

_CLASSES = (
    place.SHIELD_CAST_OT_add_shields,
    volleys.SHIELD_CAST_OT_add_volley,
    volleys.SHIELD_CAST_OT_shoot_here,
    guards.SHIELD_CAST_OT_guard,
    guards.SHIELD_CAST_OT_clear_guard,
    volumes.SHIELD_CAST_OT_add_cylinder,
    volumes.SHIELD_CAST_OT_add_sphere,
    volumes.SHIELD_CAST_OT_fit_again,
    results.SHIELD_CAST_OT_edit,
    place.SHIELD_CAST_OT_place_shield,
    place.SHIELD_CAST_OT_raycast,
    results.SHIELD_CAST_OT_update,
    results.SHIELD_CAST_OT_make_live,
    results.SHIELD_CAST_OT_pin,
    results.SHIELD_CAST_OT_bake,
    results.SHIELD_CAST_OT_clear_bake,
    results.SHIELD_CAST_OT_remove,
    mouse.SHIELD_CAST_OT_place_at_mouse,
    mouse.SHIELD_CAST_OT_adjust_tool,
    resize.SHIELD_CAST_OT_resize_cylinder,
    drop.SHIELD_CAST_OT_drop_to_surface,
    impacts.SHIELD_CAST_OT_find_impacts,
    impacts.SHIELD_CAST_OT_clear_impacts,
    stored.SHIELD_CAST_OT_update_stored,
    stored.SHIELD_CAST_OT_remove_stored,
    looks.SHIELD_CAST_OT_show_field,
    looks.SHIELD_CAST_OT_key_strength,
    looks.SHIELD_CAST_OT_upgrade_look,
    looks.SHIELD_CAST_OT_apply_preset,
    looks.SHIELD_CAST_OT_add_bloom,
    looks.SHIELD_CAST_OT_remove_bloom,
    export.ShieldCastClipChoice,
    export.SHIELD_CAST_OT_export,
    demo.SHIELD_CAST_OT_demo,
)

register, unregister = bpy.utils.register_classes_factory(_CLASSES)
