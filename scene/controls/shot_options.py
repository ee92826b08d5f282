"""The options of Find Impacts, Add Volley and Guard that name things in the scene."""

from dataclasses import dataclass

from bpy.types import Collection, Object

from ..blender.arrays import Triple
from ..model.options import FrameOptions, Rules, option, reference
from ..model.stamps import Role, is_artists, role_of
from ..shots.guards.recipe import GuardOptions
from ..shots.recipe import SearchOptions
from ..shots.volleys.recipe import VolleyOptions
from .options import CharacterName, LookOptions, NamedTargets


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
