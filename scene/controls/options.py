"""Every option, declared once. The panels, the operators and the flags are made from these.

Blender leaves defaults out of a .blend file, so a default cannot change without a new format.
"""

import math
from dataclasses import dataclass

from bpy.types import Collection, Object

from ...solvers.volumes.bisection import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from ..blender.arrays import Triple, triple
from ..core.choices import (
    DEFAULT_FADE,
    DEFAULT_MARGIN,
    DEFAULT_REACH,
    MOST_SMOOTHING,
    Aim,
    Caps,
    Clips,
    Fade,
    Hands,
    LandBy,
    OnMiss,
    Pattern,
    Preset,
    Previewed,
    Shape,
    SourceType,
    Spawn,
    Surface,
    Targets,
    Volume,
    VolumeToUse,
)
from ..core.options import FrameOptions, Rules, distance, option, reference
from ..core.stamps import Role, is_artists, is_volume, role_of
from ..core.values import COLOUR, Look
from ..guard.recipe import GuardOptions
from ..impacts.recipe import SearchOptions
from ..volley.recipe import VolleyOptions

_FROM_SELECTION = Rules(implies=("source_type", SourceType.SELECTION))
_NOT_THAT_OF_ADD_SHIELDS = Rules(in_panel_if=("volume", VolumeToUse.AUTO), off=VolumeToUse.AUTO)


def _is_usable_volume(obj: Object) -> bool:
    return is_volume(obj) and bool(obj.users_scene)


@dataclass(frozen=True)
class SourceNames:
    source: str = option("", "Source", "The object or armature to cast from", _FROM_SELECTION)
    bone: str = option("", "Bone", "The bone to cast from", _FROM_SELECTION)


@dataclass(frozen=True)
class SourceOptions:
    source_type: SourceType = option(SourceType.SELECTION, "From", "Where the rays start")
    vertex_group: str = option(
        "",
        "Group",
        "The vertex group to cast from; if empty, the active one",
        Rules(implies=("source_type", SourceType.VERTEX_GROUP)),
    )
    aim: Aim = option(Aim.AUTO, "Aim", "Which way the ray points")
    count: int = option(1, "Count", "Rays from each source", min=1, soft_max=64)
    spread: float = option(
        math.tau,
        "Spread",
        "The angle that the rays fan out over. A full turn makes a ring",
        min=0,
        max=math.tau,
        step=100,
        subtype="ANGLE",
    )


@dataclass(frozen=True)
class Sources(SourceOptions, SourceNames):
    pass


@dataclass(frozen=True)
class LookOptions:
    spawn: Spawn = option(Spawn.SHIELD, "Type", "What appears at each hit")
    shape: Shape = option(Shape.DISC, "Shape", "The outline of the shield")
    curved: bool = option(False, "Curved", "Bend the shield to the surface of the volume")
    size: float = distance(
        "Size", "The width of the result. Zero picks one to suit the character", min=0
    )
    offset: float = distance("Offset", "Lift the result off the surface")
    roll: float = option(0.0, "Roll", "Turn the result about the normal", step=100, subtype="ANGLE")
    template: Object | None = reference(
        Object,
        "Object",
        "The object to make linked copies of",
        is_artists,
        Rules(implies=("spawn", Spawn.OBJECT), needs=("spawn", Spawn.OBJECT)),
    )

    colour: Triple = option(
        COLOUR, "Colour", "The colour of the shield", subtype="COLOR", min=0, soft_max=1
    )
    pattern: Pattern = option(Pattern.HEXAGONS, "Pattern", "What is drawn on the shield")
    glow: float = option(1.0, "Glow", "How bright the shield is", min=0, soft_max=5)

    reach: float = distance("Reach", "How long a beam is when it misses", DEFAULT_REACH, min=1e-3)

    def look(self) -> Look:
        template = self.template if self.spawn == Spawn.OBJECT else None
        return Look(
            self.spawn,
            self.shape,
            self.curved,
            template,
            self.size,
            self.offset,
            self.roll,
            triple(self.colour),
            self.pattern,
            self.glow,
            self.reach,
        )


@dataclass(frozen=True)
class SolverOptions:
    tolerance: float = distance(
        "Tolerance",
        "How near to the true crossing the solver must come",
        DEFAULT_TOLERANCE,
        min=1e-12,
        soft_min=1e-6,
        soft_max=1,
        precision=5,
        step=0.01,
    )
    max_iterations: int = option(
        DEFAULT_MAX_ITERATIONS,
        "Iteration Cap",
        "Stop after this many halvings, even short of the tolerance",
        min=0,
        soft_max=64,
    )


@dataclass(frozen=True)
class LiveOptions:
    live: bool = option(False, "Live", "Follow the source as it is posed and animated")


@dataclass(frozen=True)
class MissOptions:
    on_miss: OnMiss = option(
        OnMiss.HIDE, "On a Miss", "What a live result does while its ray hits nothing"
    )


@dataclass(frozen=True)
class VolumeOptions(LiveOptions, SolverOptions):
    cylinder: Object | None = reference(
        Object, "Volume", "The volume to use; if empty, the nearest", _is_usable_volume
    )
    caps: Caps = option(
        Caps.FLAT, "Caps", "What a shield does when the ray leaves through the top or the bottom"
    )


@dataclass(frozen=True)
class HandOptions:
    hands: Hands = option(Hands.BOTH, "Hands", "Which hands get a shield")
    volume: Volume = option(Volume.CYLINDER, "Volume", "What the shields move on")


@dataclass(frozen=True)
class CharacterName:
    character: str = option("", "Character", "The character, in place of the active one")


@dataclass(frozen=True)
class CharacterNames(CharacterName):
    bone: str = option("", "Bone", "A bone to shield, in place of the hands")


@dataclass(frozen=True)
class VolumeKind:
    volume: VolumeToUse = option(
        VolumeToUse.AUTO,
        "Volume",
        "The kind of volume to use, if none is named",
        _NOT_THAT_OF_ADD_SHIELDS,
    )


@dataclass(frozen=True)
class EditOptions:
    """None for each that is left as it is."""

    size: float | None = distance("Size", "The width of the results", min=0)
    shape: Shape | None = option(Shape.DISC, "Shape", "The outline of the shields")
    curved: bool | None = option(False, "Curved", "Bend the shields to the surface of the volume")
    aim: Aim | None = option(Aim.AUTO, "Aim", "Which way the rays point")
    caps: Caps | None = option(Caps.FLAT, "Caps", "What the shields do at the top and the bottom")
    volume: Volume | None = option(Volume.CYLINDER, "Volume", "The character's volume to stand on")
    cylinder: Object | None = reference(Object, "Use", "A volume to stand on", _is_usable_volume)


@dataclass(frozen=True)
class FitOptions:
    margin: float = option(
        DEFAULT_MARGIN,
        "Margin",
        "Room around the character, as a share of its radius",
        min=0,
        soft_max=1,
        subtype="FACTOR",
    )
    follow: bool = option(True, "Follow", "Move with the hips, and stay upright")
    whole_clip: bool = option(False, "Whole Clip", "Fit every frame of the animation")


@dataclass(frozen=True)
class TargetName:
    target: str = option(
        "",
        "Target",
        "An object to hit, in place of the active one",
        Rules(implies=("targets", Targets.ACTIVE)),
    )


@dataclass(frozen=True)
class TargetOptions:
    targets: Targets = option(Targets.ACTIVE, "Targets", "What can be hit")
    collection: Collection | None = reference(
        Collection,
        "Collection",
        "The collection of targets",
        is_artists,
        Rules(implies=("targets", Targets.COLLECTION), needs=("targets", Targets.COLLECTION)),
    )


@dataclass(frozen=True)
class NamedTargets(TargetOptions, TargetName):
    pass


@dataclass(frozen=True)
class SurfaceOptions:
    smooth: bool = option(False, "Smooth Normal", "Face along the shading normal, not the face's")
    pin: bool = option(False, "Pin to Skin", "Stay on that spot as the surface deforms")


@dataclass(frozen=True)
class MeshOptions(MissOptions, LiveOptions, SurfaceOptions):
    shields: bool = option(
        True,
        "Shields Block",
        "Visible shields and force fields stop a beam",
        Rules(in_panel_if=("spawn", Spawn.BEAM), off=False),
    )
    backfaces: bool = option(False, "Back Faces", "Hit faces from behind as well")
    skip_limb: bool = option(True, "Skip Own Limb", "Pass through the skin of the bone's limb")


@dataclass(frozen=True)
class BakeOptions(FrameOptions):
    smoothing: int = option(
        0,
        "Smoothing",
        "Steady shields on a volume over this many frames to each side",
        min=0,
        max=MOST_SMOOTHING,
        soft_max=24,
    )
    on_miss: OnMiss = option(
        OnMiss.HOLD, "On a Miss", "What a result does on frames where its ray hits nothing"
    )


@dataclass(frozen=True)
class DropOptions:
    direction: Triple = option((0.0, 0.0, -1.0), "Direction", "The way to move", subtype="XYZ")
    by: LandBy = option(
        LandBy.LOWEST, "Land By", "The part of each object that touches the surface"
    )
    offset: float = distance("Offset", "Stop this far above the surface")
    align: bool = option(False, "Align to Normal", "Turn each object's Z to the normal")


@dataclass(frozen=True)
class ExportOptions(FrameOptions):
    clips: Clips = option(Clips.SCENE, "Clips", "Which animations to write")
    from_zero: bool = option(
        False, "Start at Zero", "Start the scene's clip at time 0, as actions always do"
    )
    deform_only: bool = option(
        False, "Deforming Bones Only", "Leave out control bones. The pose stays the same"
    )
    skinned: bool = option(
        False,
        "Skin to Bones",
        "Give each shield a bone in the skeleton, as Unreal's skeletal import needs",
    )


@dataclass(frozen=True)
class FieldOptions:
    visible: bool = option(True, "Visible", "Draw the volume as a force field, or as wire again")
    until_struck: bool = option(False, "Until Struck", "Show the field only around impacts")


@dataclass(frozen=True)
class PresetOptions:
    preset: Preset = option(Preset.ENERGY, "Preset", "The look of the whole effect")


@dataclass(frozen=True)
class FadeOptions:
    fade: Fade = option(Fade.AUTO, "Fade", "Which way the Strength goes")
    frames: int = option(DEFAULT_FADE, "Frames", "How long it takes", min=1, soft_max=48)


@dataclass(frozen=True)
class MouseRay:
    origin: Triple = option((0.0, 0.0, 0.0), "Origin", "Where the ray starts")
    direction: Triple = option((0.0, 0.0, -1.0), "Direction", "The way it points")
    target: str = option("", "Target", "The mesh or the volume to place on")


@dataclass(frozen=True)
class ViewOptions:
    surface: Surface = option(Surface.AUTO, "Surface", "What the Place tool puts results on")
    preview: Previewed = option(Previewed.SHIELD, "Preview", "Which outcome the overlay shows")
    show_steps: bool = option(False, "Show Steps", "Draw each halving of the solver in the overlay")


# A dataclass lists inherited fields from the last base to the first, and so does --help.


@dataclass(frozen=True)
class AddShieldsOptions(LookOptions, HandOptions, CharacterNames):
    pass


@dataclass(frozen=True)
class PlaceShieldOptions(LookOptions, VolumeOptions, VolumeKind, Sources):
    pass


@dataclass(frozen=True)
class RaycastOptions(LookOptions, MeshOptions, NamedTargets, Sources):
    pass


@dataclass(frozen=True)
class PlaceAtMouseOptions(LookOptions, SurfaceOptions, MouseRay):
    pass


def _can_fly(obj: Object) -> bool:
    return role_of(obj) in {None, Role.VOLLEY}


@dataclass(frozen=True)
class ImpactOptions(SearchOptions):
    projectiles: Collection | None = reference(
        Collection,
        "Shots",
        "A collection of moving objects, emitters and node objects",
        is_artists,
        Rules(implies=("projectile", ""), or_object=True),
    )
    projectile: Object | None = reference(
        Object,
        "Shot",
        "One moving object, emitter, node object or volley, in place of a collection",
        _can_fly,
        Rules(implies=("projectiles", "")),
    )


@dataclass(frozen=True)
class GunNames:
    guns: Collection | None = reference(
        Collection,
        "Guns",
        "A gun, or a collection of them, in place of the selection",
        is_artists,
        Rules(or_object=True),
    )
    bone: str = option("", "Bone", "The bone of that gun to fire from")


@dataclass(frozen=True)
class ShotNames:
    shots: Collection | None = reference(
        Collection,
        "Shots",
        "A shot, an emitter or a collection of them, in place of the selection and the volleys",
        is_artists,
        Rules(or_object=True),
    )


@dataclass(frozen=True)
class FindImpactsOptions(LookOptions, NamedTargets, ImpactOptions):
    pass


@dataclass(frozen=True)
class AddVolleyOptions(FrameOptions, VolleyOptions, GunNames, CharacterName):
    pass


@dataclass(frozen=True)
class GuardCommandOptions(FrameOptions, GuardOptions, ShotNames, CharacterName):
    pass


@dataclass(frozen=True)
class ShotPlace:
    volley: str = option("", "Volley", "The volley to add to, in place of the one in the panel")
    target: str = option("", "Target", "The shield or the mesh to land on")
    point: Triple = option((0.0, 0.0, 0.0), "Point", "Where to land, in the world", subtype="XYZ")
