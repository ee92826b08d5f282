"""Make Live, Pin to Skin and Clear Bake."""

from collections import defaultdict
from collections.abc import Iterable

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import Objects, require_local
from ..blender.wording import counted, listed
from ..model.choices import OnMiss
from ..model.outcomes import Outcome
from ..motion.base import Motion, Recipe
from ..motion.live import Live
from ..motion.pinned import Pinned, pinned_to
from ..motion.pins import find_pins
from ..motion.recipes import editable_recipes
from ..motion.switching import require_free_to_move, switch_all
from ..targets.base import Target


def make_live(results: Objects, *, on_miss: str = OnMiss.HIDE) -> Outcome:
    """Make results follow their sources and their targets, with no Python running per frame.

    While its ray misses the meshes, a result vanishes (HIDE) or waits where it is now (HOLD).
    """
    recipes, live = editable_recipes(results), Live(OnMiss.named(on_miss, "on_miss"))
    for result, recipe in recipes.items():
        require_free_to_move(result, recipe)
    switch_all(recipes, dict.fromkeys(recipes, live))
    summary = rpt_("Made {} live").format(counted(len(recipes), "result"))
    return Outcome(tuple(recipes), summary, shortfalls(live, recipes.values()))


def shortfalls(motion: Motion, recipes: Iterable[Recipe]) -> tuple[str, ...]:
    alike = {(recipe.target, bool(recipe.reach)): recipe for recipe in recipes}.values()
    return tuple(dict.fromkeys(warning for recipe in alike for warning in motion.warnings(recipe)))


def pin(results: Objects) -> Outcome:
    """Keep results on the spot of the mesh where they stand. Those not live need a bake."""
    recipes = editable_recipes(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    by_target: dict[Target, list[Object]] = defaultdict(list)
    for result, recipe in recipes.items():
        require_local(result)
        if recipe.reach:
            raise ShieldCastError(
                n_('"{}" is a beam, which follows its ray: use Make Live'), result.name
            )
        require_free_to_move(result, recipe)
        by_target[recipe.target].append(result)
    motions: dict[Object, Pinned] = {}
    for target, group in by_target.items():
        spots = find_pins(group, target.skin(group[0].name), depsgraph)
        motions.update(zip(group, pinned_to(spots), strict=True))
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
