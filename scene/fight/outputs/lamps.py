"""Hands out the lamps that lights.py keys, each with what the artist has made of it."""

from typing import Any

import bpy
from bpy.types import Object

from ...common.animation import get_drivers, remove_keys, retarget
from ...common.formats import Entries
from ...common.helpers import get_purpose
from ...common.metadata import METADATA_KEY, get_if_in_scene, update_metadata
from ...common.owned_animation import sign_drivers
from ...common.ownership import (
    copy_as_ours,
    find_changes,
    read_values,
    read_written,
    store_written,
    write_unless_changed,
)
from .base import ObjectPool, build_rewrite

_PURPOSE = "LIGHT"
_NO_DRIVERS = dict.fromkeys(("energy 0", "color 0", "color 1", "color 2"), "")
"""The signs of a lamp's drivers once they are all removed."""


def take_lamp(
    pool: ObjectPool,
    name: str,
    radius: float,
    *,
    shadow: bool = False,
    follows: Object | None = None,
) -> Object:
    """Return a lamp with none of our keys: one that the last solve left, or a new one.

    A new one takes after those of its kind, if there are any.
    """

    def new_light() -> Any:
        light: Any = bpy.data.lights.new(name, "POINT")
        light.shadow_soft_size = radius
        light.use_shadow = shadow
        return light

    # A shield's lamp is known by its shield, whose name may change.
    purpose = f"{_PURPOSE} {'' if follows else name}"
    taken = [lamp for lamp in pool.rewrites if get_purpose(lamp) == purpose]
    unused = [lamp for lamp in _list_unused_lamps(pool) if get_purpose(lamp) == purpose]
    is_new = all(_get_followed(lamp) != follows for lamp in unused)
    if is_new and (taken or unused):
        model = max([*taken, *unused], key=lambda lamp: _count_changes(lamp, pool))
        lamp = _copy_lamp(pool, model, name, follows)
        write_unless_changed(
            lamp.data, "shadow_soft_size", radius, _get_written(lamp, pool)["light"]
        )
    else:
        lamp = pool.ensure_effect(name, purpose, new_light, follows)

    written = _get_written(lamp, pool)
    if "light" not in written:
        written["light"] = _read_light(lamp)
        # Earlier releases hid their lamps, and the first ones keyed them in place of drivers.
        lamp.hide_set(False)
        if "tint" not in lamp:
            remove_keys(lamp.data, {"energy", "color"})  # pyright: ignore[reportArgumentType]
    lamp[METADATA_KEY]["number"] = len(taken)
    lamp["lit"] = 1.0
    return lamp


def keep_changed_lamps(pool: ObjectPool) -> None:
    """Keep each lamp that the artist has changed, though it has nothing to light for now."""
    for lamp in _list_unused_lamps(pool):
        followed = _get_followed(lamp)
        has_lost_shield = get_purpose(lamp) == f"{_PURPOSE} " and not get_if_in_scene(followed)
        rewrite = build_rewrite(lamp)
        rewrite.find_edits()
        if not has_lost_shield and (rewrite.has_edits or _count_changes(lamp, pool)):
            pool.take_object(lamp)
            # Such a key was a part of a flash that is gone.
            pool.rewrites[lamp].forget_single_keys()
            lamp["lit"] = 0.0


def sign_older_drivers(lamp: Object) -> Entries:
    """Return the signs of the drivers that an earlier release gave a lamp, if it gave it any."""
    assert lamp.data
    if "tint" not in lamp:
        return {}
    return dict.fromkeys(_NO_DRIVERS, "unknown") | sign_drivers(lamp.data)


def _list_unused_lamps(pool: ObjectPool) -> list[Object]:
    return [obj for obj in pool.list_unused() if obj.type == "LIGHT"]


def _get_followed(lamp: Object) -> Object | None:
    return lamp[METADATA_KEY].get("follows")


def _get_written(lamp: Object, pool: ObjectPool) -> Entries:
    return pool.rewrites[lamp].written if lamp in pool.rewrites else read_written(lamp)


def _read_light(lamp: Object) -> Entries:
    """Return the settings of the lamp's light, but for those that we drive."""
    values = read_values(lamp.data)
    return {name: values[name] for name in values.keys() - {"name", "energy", "color"}}


def _count_changes(lamp: Object, pool: ObjectPool) -> int:
    """Return how many of the settings and the drivers of the lamp's light are the artist's."""
    assert lamp.data
    written = _get_written(lamp, pool)
    settings = find_changes(written.get("light", {}), _read_light(lamp))
    drivers = find_changes(written.get("drivers", {}), _NO_DRIVERS | sign_drivers(lamp.data))
    return len(settings) + len(drivers)


def _copy_lamp(pool: ObjectPool, model: Object, name: str, follows: Object | None) -> Object:
    """Add a lamp that is like `model` in all but its place and our keys."""
    assert model.data
    lamp = copy_as_ours(model)
    lamp.data = model.data.copy()
    lamp.data.name = name
    for collection in model.users_collection:
        collection.objects.link(lamp)
    written = _get_written(model, pool)
    if "light" in written and model.hide_get():
        lamp.hide_set(True)

    swaps: dict[Any, Object] = {model: lamp}
    followed = _get_followed(model)
    if followed and follows:
        swaps[followed] = follows
    retarget(lamp, swaps)
    for curve in get_drivers(lamp.data):
        for variable in curve.driver.variables:
            for target in variable.targets:
                if target.id in swaps:
                    target.id = swaps[target.id]
    update_metadata(lamp, follows=follows)
    kept = {name: entry for name, entry in written.items() if name not in {"keys", "values"}}
    store_written(lamp, {"light": _read_light(lamp)} | kept)
    pool.add_effect(lamp, name)
    pool.rewrites[lamp].clear()
    return lamp
