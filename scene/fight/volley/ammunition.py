"""What a volley fires, and the settings that follow from that."""

from typing import Any, NamedTuple

from ...common.choices import Choice, Response, Spawn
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
            "bounciness": 0.15,
            "fall": True,
            "lifetime": None,
            "scorch": False,
            "lights": False,
            "look": Look(Spawn.NONE),
        },
    ),
}
