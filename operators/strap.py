"""The operator that makes a prop of the artist's a shield: Strap Shield."""

from bpy.types import Object

from ..errors import ShieldCastError, n_
from ..scene.common.lookup import deduplicate, format_names
from ..scene.common.metadata import find_whole
from ..scene.common.options import Arguments, object_name_option, with_options
from ..scene.common.values import Outcome
from ..scene.common.visibility import find_character, list_parents
from ..scene.rigs.carriers import find_carrier
from ..scene.shields.characters import find_owning_character
from ..scene.shields.strap import strap_shield
from .base import CommandOperator
from .options import call_with_options, gather_options
from .selection import CHARACTER_OPTION, find_selected_artist_objects


@with_options
def _find_prop_and_character(
    character: Object | None = CHARACTER_OPTION,
    prop: Object | None = object_name_option("Prop", "The shield, in place of the selected one"),
) -> tuple[Object, Object]:
    """Return the named or selected prop and character. Either may be the active object."""
    selected = deduplicate(map(find_whole, find_selected_artist_objects()))
    bodies = list(filter(_is_a_body, selected))
    if not prop:
        others = [obj for obj in selected if obj not in bodies and obj != character]
        props = [obj for obj in others if set(others).isdisjoint(list_parents(obj))]
        if len(props) > 1:
            raise ShieldCastError(
                n_("Select one prop, and a rigged character to carry it, not {}"),
                format_names([obj.name for obj in props]),
            )
        prop = props[0] if props else None
    if prop and not character:
        holders = deduplicate(map(find_owning_character, bodies or [prop]))
        character = holders[0] if len(holders) == 1 and holders[0].pose else None
    if not (prop and character):
        raise ShieldCastError(n_("Select a prop, and one rigged character to carry it"))
    return prop, character


def _is_a_body(obj: Object) -> bool:
    """Return whether the object is a rig, its skin or its parent, and no rigid thing on a bone."""
    rig = find_owning_character(obj)
    return bool(rig.pose) and not (find_character(obj) == rig and find_carrier(obj, rig))


class SHIELD_CAST_OT_strap_shield(CommandOperator):
    bl_idname = "shield_cast.strap_shield"
    bl_label = "Strap Shield"
    bl_description = "Make the selected prop a shield on the selected character's arm"

    declared_options = gather_options(_find_prop_and_character, strap_shield)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Strap the selected prop to the selected character."""
        prop, character = _find_prop_and_character(values["character"], values["prop"])
        return call_with_options(strap_shield, values, prop=prop, character=character)
