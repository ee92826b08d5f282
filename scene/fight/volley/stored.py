"""A volley's settings together with its list of shots, and the object that keeps both."""

from collections.abc import Iterable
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
from ...common.timeline import find_shared_range, find_spanning_frames
from ...common.values import Look, Source
from ...common.visibility import gather_family_meshes
from ...rigs.skeleton import Build
from ...shields.characters import gather_character_barriers, read_stored_character
from ...shields.look.commands import find_style
from ...shields.objects import put_in_scene
from ..guard.requests import GUARD_REQUEST
from ..impacts.groups import Group
from ..impacts.records import read_marker_frames
from ..impacts.settings import FilmOptions, Search, WearOptions
from ..impacts.targets import gather_named_targets, gather_targets
from ..sampling.render_state import show_as_rendered
from .ammunition import read_speed, store_usual_speed
from .anchors import follow_anchors, store_anchors
from .guns import add_gun
from .keys import apply_key_edits, key_shots
from .settings import VolleyOptions, VolleySettings, choose_shot_size
from .shots import StoredShot, pack_guns, read_stored_shots, store_shots, unpack_guns

_RETURN_SECONDS = 2
"""How long a deflected shot follows what it is sent at."""
_RING_SECONDS = 0.5
"""How long the ring of a hit shows."""
_BOUNCINESS = 0.55
"""The share of its speed that a shot keeps in a bounce."""
_GUN_SIZE = 4.5
"""The size of a gun that the volley adds, in radii of a shot."""


@dataclass(frozen=True)
class ListedVolley:
    """Holds a volley's settings and its list of shots."""

    settings: VolleySettings
    shots: tuple[StoredShot, ...] = ()
    generated_with: str = ""
    """The generation key that the list was generated with. Any other key asks for a new list."""
    new_guns: tuple[Source, ...] = ()
    """The fixed points among its guns, which become objects when it is stored."""
    is_lively: bool = True
    """As for a `Search`. A list from before format 6 is not, until it is generated again."""

    @property
    def frames(self) -> range:
        """The frames over which its shots are generated."""
        settings = self.settings
        movers = []
        for character in settings.characters:
            movers += [character, *gather_character_barriers(character)]
        return find_shared_range(movers, settings.frame_start, settings.frame_end)

    @property
    def span(self) -> range:
        """Its `frames`, widened to all on which its shots land or fly back."""
        frames = self.frames
        times: list[float] = [frames[0], frames[-1]]
        for shot in self.shots:
            times.append(shot.frame)
            if shot.deflect_to:
                times.append(shot.frame + _RETURN_SECONDS * get_frame_rate())
        return find_spanning_frames(times)

    @property
    def guns(self) -> list[Source]:
        """The guns of its settings, and any others that a note gave to a shot."""
        of_shots = [shot.gun for shot in self.shots if shot.gun]
        return deduplicate([*self.settings.guns, *of_shots])

    @property
    def targets(self) -> list[Object]:
        """The objects that its shots land on or are deflected to."""
        objects = []
        for shot in self.shots:
            objects += [shot.target, shot.deflect_to]
        return deduplicate(obj for obj in objects if obj)

    def build_group(
        self, volley: Object, frames: range, turrets: list[Object], others: Iterable[Object]
    ) -> Group:
        """Return the group that sweeps the volley's shots against all in view over `frames`.

        `turrets` are the meshes of its guns, which only a shot that has bounced can strike.
        `others` are the characters in the scene, whose meshes are bodies as its targets' are.
        """
        settings = self.settings
        bodies = gather_named_targets(settings.characters, [])
        search = Search(
            volley,
            name=volley.name,
            body=[*bodies, *gather_family_meshes(list(others))],
            ignore=turrets,
            response=settings.response,
            body_response=Response.VANISH,
            scenery_response=Response.VANISH,
            bounciness=_BOUNCINESS,
            max_bounces=settings.max_bounces,
            lifetime=settings.lifetime,
            duration=_RING_SECONDS * get_frame_rate(),
            markers=settings.markers,
            scorch=settings.scorch,
            look=Look(Spawn.FLASH),
            is_lively=self.is_lively,
            **get_option_values(settings, FilmOptions),
            **get_option_values(settings, WearOptions),
        )
        search = replace(search, **settings.preset.search)
        aimed_at = gather_named_targets([], self.targets)
        targets = deduplicate([*gather_targets(search, []), *turrets, *bodies, *aimed_at])
        return Group(volley, search, [volley], targets, frames, turrets, settings.has_arrows)


def build_generation_key(settings: VolleySettings) -> str:
    """Return a text that changes with the settings that generate the list, and with no others."""
    markers = read_marker_frames() if settings.rhythm == Rhythm.MARKERS else []
    shares = [round(settings.miss_share, 5), round(settings.body_share, 5)]
    return f"{settings.count} {settings.seed} {settings.rhythm} {markers} {settings.at} {shares}"


def add_volley_object(settings: VolleySettings) -> Object:
    """Add the object that will keep a volley, with the colour, size and glow of its shots."""
    volley = bpy.data.objects.new("Volley", bpy.data.meshes.new("Volley"))
    write_metadata(volley, Role.VOLLEY)
    lock_in_place(volley)
    style = find_style(gather_character_barriers(settings.side))
    set_colour(volley, style.bolts)
    volley.visible_shadow = False
    character = settings.characters[0]
    with show_as_rendered(lambda: [character, *gather_family_meshes([character])]):
        build = Build(character)
    if settings.speed is None:
        store_usual_speed(volley, settings.ammunition, settings.choose_speed(build))
    size = choose_shot_size(build)
    add_float_property(volley, "size", size, n_("The radius of each shot"), "DISTANCE", least=0.0)
    add_float_property(volley, "glow", 1, n_("How bright the shots are"), "NONE", least=0.0)
    put_in_scene(volley)
    return volley


def store_volley(volley: Object, listed: ListedVolley) -> None:
    """Write the settings and the shots to the volley's object, and add its new guns' objects."""
    settings = listed.settings
    added = {
        gun: add_gun(volley, gun.origin, _GUN_SIZE * volley["size"]) for gun in listed.new_guns
    }
    guns = [added.get(gun, gun) for gun in settings.guns]
    shots = [
        replace(shot, gun=added[shot.gun]) if shot.gun in added else shot for shot in listed.shots
    ]
    store_options(volley, settings, VolleyOptions)
    # The solve has followed it, and from now on the guards' shots say whether it is guarded.
    del volley[GUARD_REQUEST]
    store_shots(volley, shots)
    store_anchors(volley, shots)
    key_shots(volley, shots)
    frames = FrameOptions(**get_option_values(settings, FrameOptions))
    update_metadata(
        volley,
        character=settings.characters[0],
        others=pack_list(settings.characters[1:]),
        guns=pack_guns(guns),
        dealt=listed.generated_with,
        is_lively=listed.is_lively,
        options=pack(frames),
    )


def read_characters(holder: Object) -> list[Object]:
    """Return the characters of a volley or a guard that were not deleted."""
    metadata = holder[METADATA_KEY]
    characters = [metadata.get("character"), *metadata.get("others", {}).values()]
    return [obj for obj in characters if obj and obj.users_scene]


def read_volley_settings(volley: Object) -> VolleySettings:
    """Return a volley's settings. It refuses any other object, and a volley with no character."""
    if get_role(volley) != Role.VOLLEY:
        raise ShieldCastError(n_('"{}" is not a volley: press Add Volley first'), volley.name)
    metadata = read_metadata(volley)
    # With none left, the second call refuses by name.
    characters = read_characters(volley) or read_stored_character(volley)
    guns = [gun for gun in unpack_guns(metadata["guns"]) if gun]
    options = read_stored_options(volley, VolleyOptions) | {"speed": read_speed(volley)}
    return VolleySettings(characters, guns=guns, **options, **metadata["options"])


def read_volley(volley: Object) -> ListedVolley:
    """Return a volley's settings and shots, with what the artist has done to their keys."""
    settings = read_volley_settings(volley)
    shots = apply_key_edits(volley, follow_anchors(volley, read_stored_shots(volley)))
    metadata = read_metadata(volley)
    is_lively = bool(metadata.get("is_lively"))
    return ListedVolley(settings, tuple(shots), metadata.get("dealt", ""), is_lively=is_lively)
