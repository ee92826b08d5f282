"""What a volley fires, and the settings that follow from that."""

import math
from typing import Any, NamedTuple

from bpy.types import Object

from ...common.choices import Choice, Response, Spawn
from ...common.metadata import read_metadata, update_metadata
from ...common.options import read_stored_value
from ...common.ownership import read_written, store_written, write_unless_changed
from ...common.values import Look


class Ammunition(Choice):
    """Says what a volley fires."""

    BOLT = "BOLT", 0, "Bolt", "A glowing bolt, which bursts in a flash and sparks"
    ARROW = "ARROW", 1, "Arrow", "An arrow, which sticks where it hits but glances off energy"


class Preset(NamedTuple):
    """Holds the settings that go with one kind of ammunition."""

    speed: float
    """The default speed of a shot at a person, in metres a second."""
    loft: float
    """How far the middle of each flight rises by itself, as a share of its length."""
    search: dict[str, Any]
    """The settings of the volley's search that hold whatever its options say."""


PRESETS: dict[str, Preset] = {
    Ammunition.BOLT: Preset(speed=20.0, loft=0.0, search={}),
    Ammunition.ARROW: Preset(
        speed=35.0,
        loft=0.03,
        search={
            "body_response": Response.STOP,
            "scenery_response": Response.STOP,
            "bounciness": 0.2,
            "fall": True,
            "lifetime": None,
            "scorch": False,
            "lights": False,
            "look": Look(Spawn.NONE),
        },
    ),
}


def has_arrows(volley: Object) -> bool:
    """Return whether a volley's object is set to fire arrows."""
    return _read_ammunition(volley) == Ammunition.ARROW


def store_usual_speed(volley: Object, ammunition: str, speed: float) -> None:
    """Store that a volley's speed was chosen to suit this ammunition, and not by the artist."""
    update_metadata(volley, usual_speed={"ammunition": str(ammunition), "speed": speed})


def read_speed(volley: Object) -> float | None:
    """Return a volley's speed. One that the artist has left alone follows its ammunition."""
    speed = volley.get("speed")
    usual = read_metadata(volley).get("usual_speed")
    if usual and isinstance(speed, float) and math.isclose(speed, usual["speed"], rel_tol=1e-5):
        return speed * _find_speed_factor(volley, usual["ammunition"])
    return speed


def follow_ammunition(volley: Object) -> None:
    """Bring a volley's object into line with its ammunition: only arrows cast shadows."""
    written = read_written(volley)
    if has_arrows(volley) or "visible_shadow" in written:
        write_unless_changed(volley, "visible_shadow", has_arrows(volley), written)
        store_written(volley, written)
    usual = read_metadata(volley).get("usual_speed")
    if usual:
        speed = usual["speed"] * _find_speed_factor(volley, usual["ammunition"])
        store_usual_speed(volley, _read_ammunition(volley), speed)


def _read_ammunition(volley: Object) -> str:
    return read_stored_value(volley, "ammunition", Ammunition.BOLT)


def _find_speed_factor(volley: Object, earlier: str) -> float:
    """Return how much faster the volley's ammunition flies than an `earlier` one."""
    # A value that is no ammunition is refused with the other settings.
    preset = PRESETS.get(_read_ammunition(volley), PRESETS[earlier])
    return preset.speed / PRESETS[earlier].speed
