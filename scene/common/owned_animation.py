"""Writes an object's keys and drivers again, around whatever the artist has done to them."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

import numpy as np
from bpy.types import ID, FCurve, Object

from .animation import DriverInput, drive, get_drivers, make_action_single_user, remove_keys
from .arrays import read_property
from .compat import ensure_curve, get_action_curves
from .formats import Entries
from .ownership import (
    find_changes,
    read_values,
    read_written,
    store_written,
    to_storable,
    write_values,
)

_KEY_SETTINGS = (
    *("co", "interpolation", "easing", "type", "back", "amplitude", "period"),
    *("handle_left_type", "handle_right_type", "handle_left", "handle_right"),
)
_TARGET_SETTINGS = ("data_path", "bone_target", "transform_type", "transform_space")


class _KeyEdits(NamedTuple):
    """Holds what the artist has done to the keys of one F-curve."""

    own_keys: list[Entries]
    """The settings of each key that they added or changed."""
    freed_frames: set[float]
    """The frames of our keys that they deleted, moved or changed."""
    is_all_theirs: bool
    """Whether no key of ours is left, so that the curve gets none."""


class Rewrite:
    """Takes the artist's edits off one of our objects, and puts them back once it is written.

    The F-curves are only emptied meanwhile, so their modifiers and their other settings stay.
    """

    def __init__(self, obj: Object, paths: Container[str], values: tuple[str, ...]) -> None:
        """Read what was written. `paths` may be keyed, and `values` may be set without keys."""
        self._obj = obj
        self._paths = paths
        self._value_paths = values
        self.written = read_written(obj)
        """What we wrote the last time. An output may keep entries of its own here."""
        self._edits: dict[str, _KeyEdits] = {}
        self._values: Entries = {}

    @property
    def has_edits(self) -> bool:
        """Whether any keys or values were found to be the artist's."""
        return bool(self._edits or self._values)

    def has_artists_value(self, path: str) -> bool:
        """Return whether the artist has taken a whole property over."""
        return path in self._values

    def find_edits(self) -> None:
        """Remember the artist's keys and values. This changes nothing."""
        curves = self._find_curves()
        # All that an earlier release left counts as ours.
        written_keys = self.written["keys"] if "keys" in self.written else _read_all_keys(curves)
        for channel in curves.keys() | written_keys.keys():
            edits = _find_key_edits(curves.get(channel), written_keys.get(channel, []))
            if edits:
                self._edits[channel] = edits

        current = self._read_values()
        keyed_paths = {_split_channel(channel)[0] for channel in written_keys}
        unkeyed = {path: value for path, value in current.items() if path not in keyed_paths}
        self._values = find_changes(self.written.get("values", {}), unkeyed)
        for channel, edits in self._edits.items():
            path, _ = _split_channel(channel)
            if edits.is_all_theirs and path in current:
                self._values[path] = current[path]

    def clear(self) -> None:
        """Remember the artist's edits, and empty the F-curves that are to be written."""
        self.find_edits()
        if get_action_curves(self._obj):
            make_action_single_user(self._obj)
        for curve in self._find_curves().values():
            curve.keyframe_points.clear()

    def drive(
        self, block: ID, path: str, index: int, expression: str, inputs: Mapping[str, DriverInput]
    ) -> None:
        """Replace our driver on the object or its data, unless the artist changed or removed it."""
        channel = _name_channel(path, max(index, 0))
        written = self.written.setdefault("drivers", {})
        if not find_changes(written, {channel: sign_driver(find_driver(block, path, index))}):
            block.driver_remove(path, index)
            drive(block, path, index, expression, inputs)
            written[channel] = sign_driver(find_driver(block, path, index))

    def forget_single_keys(self) -> None:
        """Drop the artist's edits to the curves that still had keys of ours."""
        self._edits = {name: edits for name, edits in self._edits.items() if edits.is_all_theirs}

    def forget_values(self, paths: Container[str]) -> None:
        """Drop the values that the artist has set on these paths."""
        self._values = {path: value for path, value in self._values.items() if path not in paths}

    def store(self) -> None:
        """Store what the object now has as written by us."""
        earlier = self.written.get("keys", {})
        # A curve that the artist has taken over stays theirs through a solve that leaves it out.
        keys = {
            channel: earlier[channel]
            for channel, edits in self._edits.items()
            if edits.is_all_theirs and channel in earlier
        }
        keys |= _read_all_keys(self._find_curves())
        self.written |= {"keys": keys, "values": self._read_values()}
        store_written(self._obj, self.written)

    def finish(self) -> None:
        """Store what was written, and lay the artist's edits over that."""
        self.store()
        obj = self._obj
        curves = self._find_curves()
        for channel, edits in self._edits.items():
            if channel not in curves and edits.own_keys:
                curves[channel] = ensure_curve(obj, *_split_channel(channel))
            if channel in curves:
                _apply_key_edits(curves[channel], edits)
        _remove_empty_curves(obj, list(curves.values()))
        for path, value in self._values.items():
            if path.startswith("["):
                obj[path[2:-2]] = value
            else:
                setattr(obj, path, value)

    def _find_curves(self) -> dict[str, FCurve]:
        return {
            _name_channel(curve.data_path, curve.array_index): curve
            for curve in get_action_curves(self._obj)[:]
            if curve.data_path in self._paths
        }

    def _read_values(self) -> Entries:
        obj = self._obj
        paths = [path for path in self._value_paths if path[0] != "[" or path[2:-2] in obj]
        return {path: to_storable(obj.path_resolve(path)) for path in paths}


# Keys.


def _name_channel(path: str, index: int) -> str:
    return f"{path} {index}"


def _split_channel(channel: str) -> tuple[str, int]:
    path, _, index = channel.rpartition(" ")
    return path, int(index)


def _read_keys(curve: FCurve) -> list[float]:
    """Return each key's frame and value, and after all those each key's interpolation."""
    points = curve.keyframe_points
    # For the few keys of a flare, lists are quicker than arrays.
    interpolations = [0] * len(points)
    places = [0.0, 0.0] * len(points)
    points.foreach_get("interpolation", interpolations)
    points.foreach_get("co", places)
    return places + list(map(float, interpolations))


def _split_keys(keys: list[float]) -> list[tuple[float, ...]]:
    """Return the frame, the value and the interpolation of each key that `_read_keys` read."""
    end = len(keys) // 3 * 2
    return list(zip(keys[0:end:2], keys[1:end:2], keys[end:], strict=True))


def _read_all_keys(curves: Mapping[str, FCurve]) -> dict[str, list[float]]:
    return {name: _read_keys(curve) for name, curve in curves.items() if curve.keyframe_points}


def _find_key_edits(curve: FCurve | None, written: list[float]) -> _KeyEdits | None:
    """Compare a curve, or one that was deleted, with the keys that we wrote on it."""
    current = _read_keys(curve) if curve else []
    if current == written:
        return None
    rows = _split_keys(current)
    written_rows = set(_split_keys(written))
    own_keys = [
        read_values(point, _KEY_SETTINGS)
        for point, row in zip(curve.keyframe_points if curve else (), rows, strict=True)
        if row not in written_rows
    ]
    freed_frames = {row[0] for row in written_rows.difference(rows)}
    return _KeyEdits(own_keys, freed_frames, written_rows.isdisjoint(rows))


def _apply_key_edits(curve: FCurve, edits: _KeyEdits) -> None:
    points = curve.keyframe_points
    taken_frames = [*edits.freed_frames, *(key["co"][0] for key in edits.own_keys)]
    frames = read_property(points, "co", 2)[:, 0]
    # Blender takes keys that are this near for one.
    is_taken = (np.abs(frames[:, None] - taken_frames) < 0.01).any(axis=1)
    for index in np.flatnonzero(is_taken | edits.is_all_theirs)[::-1].tolist():
        points.remove(points[index], fast=True)
    for key in edits.own_keys:
        points.add(1)
        write_values(points[-1], key)
    curve.update()


def _remove_empty_curves(obj: Object, curves: list[FCurve]) -> None:
    """Remove those of the curves that have nothing to play, and an action that is left empty."""
    empty = [curve for curve in curves if not curve.keyframe_points and not curve.modifiers]
    if empty and len(empty) == len(get_action_curves(obj)):
        remove_keys(obj, {curve.data_path for curve in empty})
        return
    for curve in empty:
        get_action_curves(obj).remove(curve)


# Drivers.


def find_driver(block: ID, path: str, index: int = -1) -> FCurve | None:
    """Return the F-curve of the driver on a property, or on one component of it."""
    animation = getattr(block, "animation_data", None)
    return animation.drivers.find(path, index=max(index, 0)) if animation else None


def sign_driver(curve: FCurve | None) -> str:
    """Return a text that changes with any edit of a driver, and is empty if there is none.

    It leaves out the objects that the driver reads, as those may be deleted or renamed.
    """
    if not curve:
        return ""
    driver = curve.driver
    shape = len(driver.variables), len(curve.modifiers), len(curve.keyframe_points)
    return f"{driver.type} {curve.mute} {shape} {driver.expression}"


def sign_drivers(block: ID) -> dict[str, str]:
    """Return the signs of all the data-block's drivers, as `Rewrite` stores them."""
    return {
        _name_channel(curve.data_path, curve.array_index): sign_driver(curve)
        for curve in get_drivers(block)
    }


def describe_driver(curve: FCurve) -> Entries:
    """Return a driver's formula and its variables, in a form that metadata can hold."""
    variables = {}
    for variable in curve.driver.variables:
        targets = {}
        for number, target in enumerate(variable.targets):
            targets[str(number)] = {"id": target.id, **read_values(target, _TARGET_SETTINGS)}
        variables[variable.name] = {"type": variable.type, "targets": targets}
    formula = read_values(curve.driver, ("type", "expression", "use_self"))
    return {"mute": curve.mute, "formula": formula, "variables": variables}


def restore_driver(curve: FCurve, described: Entries) -> None:
    """Give a driver the formula that `describe_driver` read, and the variables that it lacks."""
    variables = curve.driver.variables
    for name, entries in described["variables"].items():
        if name in variables:
            continue
        variable: Any = variables.new()
        variable.name = name
        variable.type = entries["type"]
        for target, settings in zip(variable.targets, entries["targets"].values(), strict=True):
            if settings["id"] and variable.type == "SINGLE_PROP":
                target.id_type = settings["id"].id_type
            write_values(target, settings)
    write_values(curve.driver, described["formula"])
    curve.mute = described["mute"]
