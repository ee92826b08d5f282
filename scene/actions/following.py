"""Make Live, Pin to Skin and Clear Bake."""

from collections import defaultdict

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ..blender.lookup import Objects, require_local
from ..blender.wording import counted, listed
from ..model.outcomes import Outcome
from ..motion.live import Live
from ..motion.pinned import Pinned, can_be_live
from ..motion.pins import find_pins
from ..motion.recipes import editable_recipes
from ..motion.switching import require_free_to_move, switch_all
from ..targets.base import Target


def make_live(results: Objects) -> Outcome:
    """Make results on a volume follow their sources, with no Python running per frame."""
    recipes = editable_recipes(results)
    for result, recipe in recipes.items():
        require_free_to_move(result, recipe)
    switch_all(recipes, dict.fromkeys(recipes, Live()))
    return Outcome(tuple(recipes), rpt_("Made {} live").format(counted(len(recipes), "result")))


def pin(results: Objects) -> Outcome:
    """Keep results on the spot of the mesh where they stand. Those not live need a bake."""
    recipes = editable_recipes(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    by_target: dict[Target, list[Object]] = defaultdict(list)
    for result, recipe in recipes.items():
        require_local(result)
        require_free_to_move(result, recipe)
        by_target[recipe.target].append(result)
    motions: dict[Object, Pinned] = {}
    for target, group in by_target.items():
        spots = find_pins(group, target.skin(group[0].name), depsgraph)
        for result, spot in zip(group, spots, strict=True):
            motions[result] = Pinned(spot, follows=can_be_live(spot, depsgraph))
    switch_all(recipes, motions)
    warnings = []
    if waiting := [result.name for result, motion in motions.items() if not motion.follows]:
        warnings.append(
            rpt_(
                "Blender cannot follow that mesh live, as modifiers or instances rebuild it: "
                "Bake {} to follow it"
            ).format(listed(waiting))
        )
    return Outcome(
        tuple(recipes), rpt_("Pinned {}").format(counted(len(recipes), "result")), tuple(warnings)
    )


def clear_bake(results: Objects) -> Outcome:
    """Remove baked keys. A result that was live is live again; others stay where they are."""
    recipes = {obj: recipe for obj, recipe in editable_recipes(results).items() if recipe.is_baked}
    switch_all(recipes, {result: recipe.motion.unbaked for result, recipe in recipes.items()})
    return Outcome(tuple(recipes), rpt_("Cleared {}").format(counted(len(recipes), "bake")))
