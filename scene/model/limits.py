"""Defaults that the API and the panel share, and the most work that one command takes on."""

from bpy.app.translations import pgettext_rpt as rpt_

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number

DEFAULT_MARGIN = 0.1
DEFAULT_SUBSTEPS = 4
DEFAULT_DURATION = 12.0
DEFAULT_FADE = 8
DEFAULT_REACH = 20.0

MOST_RESULTS = 10_000


MOST_FRAMES = 100_000
MOST_SAMPLES = 1_000_000
"""Frames times substeps."""
MOST_SMOOTHING = 1000
MOST_BAKED_POSES = 5_000_000
"""Results times frames."""
MOST_EXPORTED_POSES = 20_000_000
"""Objects and bones, times frames."""
MOST_SHOTS = 500_000
MOST_IN_A_VOLLEY = 5000
MOST_SHOT_FRAMES = 50_000_000
"""Shots times frames."""
MOST_SPARKS = 1000
MOST_BOUNCINESS = 10
MOST_BOUNCES = 1000
MOST_BOUNCES_IN_A_STEP = 32
"""After either many, a shot is wedged, and sticks."""
MOST_FLARES = 1000
"""With more impacts than this, none gets an object or a marker of its own."""
LARGEST_NUMBER = 1e9
"""For a length, an angle or a duration. Blender's 32-bit floats can still square it."""
LAST_FRAME = 1_048_574
"""Blender stays on this frame when asked for a later one."""


def require_within(count: float, limit: int, what: str, way_out: str) -> None:
    if count > limit:
        raise ShieldCastError(
            n_("That would take {:,} {} and the limit is {:,}: {}"),
            int(count),
            rpt_(what),
            limit,
            rpt_(way_out),
        )


def require_few_enough(results: int) -> None:
    require_within(
        results, MOST_RESULTS, n_("results"), n_("lower the count, or use fewer sources")
    )


def require_size(name: str, value: float, at_least: float = -LARGEST_NUMBER) -> None:
    require_number(name, value, at_least=at_least, at_most=LARGEST_NUMBER)


def require_frame(name: str, frame: float) -> None:
    require_number(name, frame, at_least=-LAST_FRAME, at_most=LAST_FRAME)
