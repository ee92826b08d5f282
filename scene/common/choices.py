"""Every choice, default and limit, written once. The API, the panels and the flags read these.

The numbers are stored in .blend files: add new ones, and never change one.
"""

from enum import StrEnum
from typing import Self

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_choice, require_number
from .lookup import rpt_


class Choice(StrEnum):
    """An enum whose members carry all that an EnumProperty needs.

    A member is its identifier, as a string, so it equals the string that a script passes.
    """

    number: int
    label: str
    description: str

    def __new__(cls, identifier: str, number: int, label: str, description: str) -> Self:
        member = str.__new__(cls, identifier)
        member._value_ = identifier
        member.number = number
        member.label = label
        member.description = description
        return member

    @classmethod
    def named(cls, value: str, argument: str) -> Self:
        """Return the member for a caller's string, or refuse it in the name of `argument`."""
        require_choice(argument, value, list(cls))
        return next(member for member in cls if member == value)

    @classmethod
    def items(cls) -> list[tuple[str, str, str, int]]:
        """Return the members as an EnumProperty takes them."""
        return [(item.value, item.label, item.description, item.number) for item in cls]


class SourceType(Choice):
    """Says where rays start."""

    SELECTION = "SELECTION", 0, "Selection", "Each selected bone, or each selected object"
    CURSOR = "CURSOR", 1, "3D Cursor", "The 3D cursor"
    VERTEX_GROUP = "VERTEX_GROUP", 2, "Vertex Group", "Each vertex of a group, along its normal"


class Aim(Choice):
    """Says in which direction a source casts its ray."""

    AUTO = "AUTO", 0, "Auto", "Along a limb, or as the source points. If that misses, as Target"
    LIMB = "LIMB", 1, "Limb", "From the head of the parent bone through the head of this one"
    RADIAL = "RADIAL", 2, "Radial", "Straight out from the middle of the volume"
    X = "X", 3, "X", "Along the X axis of the source"
    Y = "Y", 4, "Y", "Along the Y axis of the source"
    Z = "Z", 5, "Z", "Along the Z axis of the source"
    NEG_X = "NEG_X", 6, "-X", "Against the X axis of the source"
    NEG_Y = "NEG_Y", 7, "-Y", "Against the Y axis of the source"
    NEG_Z = "NEG_Z", 8, "-Z", "Against the Z axis of the source"
    TARGET = "TARGET", 9, "Target", "From the source toward the target"


AXES: dict[str, tuple[int, int]] = {
    Aim.X: (0, 1),
    Aim.Y: (1, 1),
    Aim.Z: (2, 1),
    Aim.NEG_X: (0, -1),
    Aim.NEG_Y: (1, -1),
    Aim.NEG_Z: (2, -1),
}
"""The matrix column and the sign of each aim along an axis."""


class Spawn(Choice):
    """Says what appears at a hit."""

    SHIELD = (
        "SHIELD",
        0,
        "Shield",
        "An energy shield; for an impact, a flash with an object of its own",
    )
    EMPTY = "EMPTY", 1, "Empty", "An empty, to attach other things to"
    OBJECT = "OBJECT", 2, "Object", "A linked copy of one of your objects"
    NONE = "NONE", 3, "None", "For impacts: no object for each, only the list and the ripples"
    BEAM = "BEAM", 4, "Beam", "A glowing beam from the source to the hit"
    FLASH = "FLASH", 5, "Flash", "For impacts: a flash, and no object for each"


NO_OBJECT = frozenset({Spawn.NONE, Spawn.FLASH})
"""The choices that give an impact no object of its own."""


class Shape(Choice):
    """Names the outline of a shield."""

    DISC = "DISC", 0, "Disc", "Round"
    HEXAGON = "HEXAGON", 1, "Hexagon", "Six sides"
    RECTANGLE = "RECTANGLE", 2, "Rectangle", "Four sides"


class Pattern(Choice):
    """Names what is drawn on a shield."""

    HEXAGONS = "HEXAGONS", 0, "Hexagons", "Hexagon cells"
    NOISE = "NOISE", 1, "Noise", "Flowing noise"
    PLAIN = "PLAIN", 2, "Plain", "Only the rim and the body"


class Preset(Choice):
    """Names a ready-made look for the shields and the bolts."""

    ENERGY = "ENERGY", 0, "Energy", "Blue cells, and orange bolts"
    MAGIC = "MAGIC", 1, "Magic", "Flowing violet, and green bolts"
    HARD_LIGHT = "HARD_LIGHT", 2, "Hard Light", "Amber glass, and ice-blue bolts"


class Fade(Choice):
    """Says whether Key Strength raises or lowers a shield."""

    AUTO = "AUTO", 0, "Auto", "Down if it is up now, else up"
    UP = "UP", 1, "Up", "To full Strength"
    DOWN = "DOWN", 2, "Down", "To nothing"


class Caps(Choice):
    """Says what a shield does where its ray meets the top or the bottom of a cylinder."""

    FLAT = "FLAT", 0, "Lie Flat", "Lie flat on the top or the bottom"
    WALL = "WALL", 1, "Stay on Wall", "Stay upright on the wall, at the rim"


class Targets(Choice):
    """Says which meshes a ray can hit."""

    ACTIVE = "ACTIVE", 0, "Active", "The active object; for an armature, all of its meshes"
    SELECTED = "SELECTED", 1, "Selected", "The selected objects"
    COLLECTION = "COLLECTION", 2, "Collection", "The objects in a collection"
    VISIBLE = "VISIBLE", 3, "Visible", "Every visible mesh"


class Volume(Choice):
    """Names the kind of solid around a character that shields stand on."""

    CYLINDER = (
        "CYLINDER",
        0,
        "Cylinder",
        "Upright shields around the hips, for a character on its feet",
    )
    SPHERE = (
        "SPHERE",
        1,
        "Sphere",
        "Shields all around the chest, for floor moves, flight and animals",
    )
    ELLIPSOID = "ELLIPSOID", 2, "Ellipsoid", "A sphere that is stretched to fit, for long creatures"
    HULL = "HULL", 3, "Hull", "A smooth skin that is as close as it can be"


class FieldShape(Choice):
    """Names the kind of solid that a force field has."""

    AUTO = "AUTO", 0, "Best Fit", "The shape that suits the object"
    SPHERE = "SPHERE", 1, "Sphere", "For a person, or for anything round"
    ELLIPSOID = "ELLIPSOID", 2, "Ellipsoid", "For a long creature"
    HULL = "HULL", 3, "Hull", "For a vehicle, a ship or a building"
    CYLINDER = "CYLINDER", 4, "Cylinder", "An upright column"


class VolumeToUse(Choice):
    """Says which of the scene's volumes a shield is placed on."""

    CYLINDER = "CYLINDER", 0, "Cylinder", "The nearest cylinder; with none, fit one"
    SPHERE = "SPHERE", 1, "Sphere", "The nearest sphere; with none, fit one"
    AUTO = "AUTO", 2, "Nearest", "The nearest volume of any kind; with none, fit a cylinder"
    ELLIPSOID = "ELLIPSOID", 3, "Ellipsoid", "The nearest ellipsoid; with none, fit one"
    HULL = "HULL", 4, "Hull", "The nearest hull; with none, fit one"


class Hands(Choice):
    """Says which hands get a shield."""

    BOTH = "BOTH", 0, "Both", "A shield for each hand"
    LEFT = "LEFT", 1, "Left", "A shield for the character's left hand"
    RIGHT = "RIGHT", 2, "Right", "A shield for the character's right hand"


class Dimension(Choice):
    """Names a measure of a volume. The identifier is that of its custom property."""

    RADIUS = "radius", 0, "Radius", "The radius"
    HEIGHT = "height", 1, "Height", "The height"
    RADIUS_Y = "radius_y", 2, "Radius Y", "The radius along its length"
    RADIUS_Z = "radius_z", 3, "Radius Z", "The radius from its middle to its top"


class OnMiss(Choice):
    """Says what a result does on the frames on which its ray misses."""

    HOLD = "HOLD", 0, "Hold", "Stay at the last hit"
    HIDE = "HIDE", 1, "Vanish", "Scale to nothing"


class Response(Choice):
    """Says what a shot does when it strikes a shield."""

    PASS = "PASS", 0, "Pass", "The shots fly on as they are animated"
    VANISH = "VANISH", 1, "Vanish", "A shot is gone once it strikes"
    STOP = "STOP", 2, "Stop", "A shot sticks where it struck, and rides on the target"
    BOUNCE = "BOUNCE", 3, "Bounce", "A shot bounces off, and can strike again"


class OtherResponse(Choice):
    """Says what a shot does when it strikes anything but a shield."""

    SAME = "SAME", 4, "Same", "As on a shield"
    PASS = "PASS", 0, "Pass", Response.PASS.description
    VANISH = "VANISH", 1, "Vanish", Response.VANISH.description
    STOP = "STOP", 2, "Stop", Response.STOP.description
    BOUNCE = "BOUNCE", 3, "Bounce", Response.BOUNCE.description


class Appear(Choice):
    """Says when a shield is seen."""

    ALWAYS = "ALWAYS", 0, "Always", "The shield is up all the time"
    WHEN_NEEDED = (
        "WHEN_NEEDED",
        1,
        "When Needed",
        "It opens from the hand for a hit, and folds away",
    )


class At(Choice):
    """Says what a volley is aimed at."""

    AUTO = "AUTO", 2, "Auto", "The body if a guard blocks these shots, and otherwise the shields"
    SHIELDS = "SHIELDS", 0, "Shields", "Shots land on the shields"
    BODY = "BODY", 1, "Body", "Every shot goes for the body"


class Rhythm(Choice):
    """Says how a volley's shots are spread in time."""

    EVEN = "EVEN", 0, "Even", "Spread over the clip"
    BURSTS = "BURSTS", 1, "Bursts", "Three or four in quick succession, and then a pause"
    MARKERS = "MARKERS", 2, "Markers", "One lands on each timeline marker"


class Surface(Choice):
    """Says what a click in the viewport can land on."""

    AUTO = "AUTO", 0, "Auto", "A mesh in front of or inside a volume, else the volume"
    MESH = "MESH", 1, "Meshes", "Meshes only"
    VOLUME = "CYLINDER", 2, "Volumes", "Volumes only"


class Previewed(Choice):
    """Says which command the viewport's overlay previews."""

    SHIELD = "CYLINDER", 0, "Shield", "What Place Shield would do"
    RAYCAST = "MESH", 1, "Raycast", "What Raycast would do"


class LandBy(Choice):
    """Says which part of a dropped object comes to rest on the surface."""

    LOWEST = "LOWEST", 0, "Shape", "Whichever part of the object and its children touches first"
    ORIGIN = "ORIGIN", 1, "Origin", "The origin of the object"


class Clips(Choice):
    """Says which animations an export holds."""

    SCENE = "SCENE", 0, "Scene", "One clip: what the scene plays now"
    ALL = "ALL", 1, "All Actions", "A clip for each of the character's actions"
    CHOSEN = "CHOSEN", 2, "Chosen Actions", "A clip for each of the actions that you choose"


class FileFormat(Choice):
    """Names the format of an export."""

    GLB = "GLB", 0, "glTF Binary", "One .glb file"
    FBX = "FBX", 1, "FBX", "One .fbx file"


DEFAULT_MARGIN = 0.1
DEFAULT_DURATION = 12.0
"""How long an impact shows, in frames."""
DEFAULT_FADE = 8
"""How long Key Strength takes, in frames."""
DEFAULT_REACH = 20.0
"""How long a beam is when it misses, in the scene's units."""

MOST_RESULTS = 10_000
MOST_FRAMES = 100_000
MOST_SAMPLES = 1_000_000
"""The limit on frames times substeps."""
MOST_SMOOTHING = 1000
MOST_BAKED_POSES = 5_000_000
"""The limit on results times frames."""
MOST_EXPORTED_POSES = 20_000_000
"""The limit on objects and bones, times frames."""
MOST_SHOTS = 500_000
MOST_IN_A_VOLLEY = 5000
MOST_SHOT_FRAMES = 50_000_000
"""The limit on shots times frames."""
MOST_SPARKS = 1000
MOST_BOUNCINESS = 10
LARGEST_NUMBER = 1e9
"""The limit on a length, an angle or a duration. Blender's 32-bit floats can still square it."""
LAST_FRAME = 1_048_574
"""Blender stays on this frame when asked for a later one."""


def require_within(count: float, limit: int, what: str, way_out: str) -> None:
    """Refuse a `count` above `limit`. `what` names the things, and `way_out` the remedy."""
    if count > limit:
        raise ShieldCastError(
            n_("That would take {:,} {} and the limit is {:,}: {}"),
            int(count),
            rpt_(what),
            limit,
            rpt_(way_out),
        )


def require_few_enough(results: int) -> None:
    """Refuse to make more results than `MOST_RESULTS`."""
    require_within(
        results, MOST_RESULTS, n_("objects"), n_("lower the count, or use fewer sources")
    )


def require_size(name: str, value: float, at_least: float = -LARGEST_NUMBER) -> None:
    """Refuse a length, an angle or a duration that is out of range, or no number."""
    require_number(name, value, at_least=at_least, at_most=LARGEST_NUMBER)


def require_frame(name: str, frame: float) -> None:
    """Refuse a frame that Blender cannot go to."""
    require_number(name, frame, at_least=-LAST_FRAME, at_most=LAST_FRAME)
