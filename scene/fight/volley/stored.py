"""A volley as it was decided, and the object that keeps it."""

from dataclasses import dataclass, replace

import bpy
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ...common.choices import Response, Rhythm, Spawn
from ...common.data import add_float_property, lock_in_place, set_colour
from ...common.lookup import deduplicate, get_frame_rate
from ...common.metadata import (
    METADATA_KEY,
    Role,
    get_role,
    pack,
    pack_list,
    read_metadata,
    update_metadata,
    write_metadata,
)
from ...common.options import FrameOptions, get_option_values, read_stored_options, store_options
from ...common.timeline import find_shared_range, frames_spanning
from ...common.values import Look, Source
from ...common.visibility import gather_family_meshes
from ...rigs.skeleton import Build
from ...shields.characters import gather_character_barriers, read_stored_character
from ...shields.look.commands import find_style
from ...shields.objects import put_in_scene
from ..guard.requests import GUARD_REQUEST
from ..impacts.groups import Group
from ..impacts.records import artists_markers
from ..impacts.settings import FilmOptions, Search, WearOptions
from ..impacts.targets import targets_of
from .guns import add_gun
from .keys import key_shots, keyed_shots
from .settings import VolleyOptions, VolleySettings, size_for
from .shots import StoredShot, restored_guns, shots_in, store_shots, stored_guns

_RETURN = 2
"""In seconds: for how long a deflected shot follows what it is sent at."""
_DURATION = 0.5
"""In seconds, of a hit's ring."""


@dataclass(frozen=True)
class ListedVolley:
    recipe: VolleySettings
    shots: tuple[StoredShot, ...] = ()
    dealt: str = ""
    """The `generation_key` that the list was dealt with."""
    new_guns: tuple[Source, ...] = ()
    """Fixed points among its guns, which become objects when it is stored."""

    @property
    def frames(self) -> range:
        """Those over which its shots are dealt."""
        recipe = self.recipe
        movers = [
            obj for own in recipe.characters for obj in [own, *gather_character_barriers(own)]
        ]
        return find_shared_range(movers, recipe.frame_start, recipe.frame_end)

    @property
    def span(self) -> range:
        """Those, and all on which its shots land or fly back."""
        frames = self.frames
        returns = [
            shot.frame + _RETURN * get_frame_rate() for shot in self.shots if shot.deflect_to
        ]
        return frames_spanning(
            [frames[0], frames[-1], *returns, *(shot.frame for shot in self.shots)]
        )

    @property
    def guns(self) -> list[Source]:
        return deduplicate([*self.recipe.guns, *filter(None, (s.gun for s in self.shots))])

    @property
    def targets(self) -> list[Object]:
        return deduplicate(
            filter(None, (obj for s in self.shots for obj in (s.target, s.deflect_to)))
        )

    def group(self, volley: Object, frames: range, turrets: list[Object]) -> Group:
        recipe = self.recipe
        search = Search(
            volley,
            name=volley.name,
            body=gather_family_meshes(recipe.characters),
            ignore=turrets,
            response=recipe.response,
            body_response=Response.VANISH,
            scenery_response=Response.VANISH,
            bounciness=0.55,
            max_bounces=recipe.max_bounces,
            lifetime=recipe.lifetime,
            duration=_DURATION * get_frame_rate(),
            markers=recipe.markers,
            scorch=recipe.scorch,
            look=Look(Spawn.FLASH),
            **get_option_values(recipe, FilmOptions),
            **get_option_values(recipe, WearOptions),
        )
        return Group(volley, search, [volley], [*targets_of(search, []), *turrets], frames, turrets)


def generation_key(recipe: VolleySettings) -> str:
    """It changes with the settings that deal the list, and with no others."""
    markers = artists_markers() if recipe.rhythm == Rhythm.MARKERS else []
    shares = [round(share, 5) for share in (recipe.miss_share, recipe.body_share)]
    return f"{recipe.count} {recipe.seed} {recipe.rhythm} {markers} {recipe.at} {shares}"


def add_volley_object(recipe: VolleySettings) -> Object:
    volley = bpy.data.objects.new("Volley", bpy.data.meshes.new("Volley"))
    write_metadata(volley, Role.VOLLEY)
    lock_in_place(volley)
    set_colour(volley, find_style(gather_character_barriers(recipe.side)).bolts)
    volley.visible_shadow = False
    size = size_for(Build(recipe.characters[0]))
    add_float_property(volley, "size", size, "The radius of each shot", "DISTANCE", least=0.0)
    add_float_property(volley, "glow", 1, "How bright the shots are", "NONE", least=0.0)
    put_in_scene(volley)
    return volley


def store_volley(volley: Object, own: ListedVolley) -> None:
    made = {gun: add_gun(volley, gun.origin, 4.5 * volley["size"]) for gun in own.new_guns}
    recipe = own.recipe
    store_options(volley, recipe, VolleyOptions)
    del volley[GUARD_REQUEST]
    store_shots(volley, [replace(s, gun=made[s.gun]) if s.gun in made else s for s in own.shots])
    key_shots(volley, own.shots)
    update_metadata(
        volley,
        character=recipe.characters[0],
        others=pack_list(recipe.characters[1:]),
        guns=stored_guns(made.get(gun, gun) for gun in recipe.guns),
        dealt=own.dealt,
        options=pack(FrameOptions(**get_option_values(recipe, FrameOptions))),
    )


def characters_of(holder: Object) -> list[Object]:
    """Those of a volley or a guard that were not deleted."""
    entries = holder[METADATA_KEY]
    stored = [entries.get("character"), *entries.get("others", {}).values()]
    return [obj for obj in stored if obj and obj.users_scene]


def read_volley_settings(volley: Object) -> VolleySettings:
    if get_role(volley) != Role.VOLLEY:
        raise ShieldCastError(n_('"{}" is not a volley: press Add Volley first'), volley.name)
    entries = read_metadata(volley)
    return VolleySettings(
        characters_of(volley) or read_stored_character(volley),
        guns=list(filter(None, restored_guns(entries["guns"]))),
        **read_stored_options(volley, VolleyOptions),
        **entries["options"],
    )


def read_volley(volley: Object) -> ListedVolley:
    return ListedVolley(
        read_volley_settings(volley),
        tuple(keyed_shots(volley, shots_in(volley))),
        read_metadata(volley).get("dealt", ""),
    )
