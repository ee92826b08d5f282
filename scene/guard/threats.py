"""The shots that would reach a character's body, and where each could be met on its way."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.lookup import as_objects, frames_per_second
from ..core.choices import Response
from ..core.options import FrameOptions, values_of
from ..core.stamps import whole_of
from ..core.timeline import Job
from ..core.visibility import is_barrier
from ..impacts.found import Found, Impact
from ..impacts.recipe import BODY, Search
from ..impacts.records import searches_of
from ..impacts.search import setting_of, sweeping
from ..rigs.skeleton import Build
from ..shots.gather import shot_objects
from ..wear.charges import Wearing
from .recipe import GuardRecipe

_STAND_OFF = 0.25
"""How far ahead of a limb that sticks out of the volume a shot is met, in widths."""


class Meeting(NamedTuple):
    frame: float
    point: Array
    velocity: Array
    """For each frame."""
    stays: bool


class Threat(NamedTuple):
    impact: Impact
    """On the body."""
    before: dict[Object, Impact]
    """What it passes on its way there."""

    def meeting(self, shield: Object, volume: Object, width: float) -> Meeting:
        """Where the shield is in its way already, or else where it enters the volume."""
        own = next((self.before[obj] for obj in self.before if whole_of(obj) == shield), None)
        impact = own or self.before.get(volume) or self.impact
        velocity = impact.velocity / frames_per_second()
        if impact is not self.impact:
            return Meeting(impact.frame, impact.location, velocity, own is not None)
        sooner = min(_STAND_OFF * width / max(float(length(velocity)), 1e-9), 2)
        return Meeting(impact.frame - sooner, impact.location - velocity * sooner, velocity, False)


def body_of(character: Object) -> list[Object]:
    if not (body := Build(character).body):
        raise ShieldCastError(
            n_('"{}" has no mesh for a shot to reach: give it a skin'), character.name
        )
    return body


def search_of(recipe: GuardRecipe) -> Search:
    """Shields and volumes only note a shot, and it flies on to the body or the scenery."""
    return Search(
        recipe.shots,
        body=body_of(recipe.character),
        radius=recipe.radius,
        body_response=Response.VANISH,
        scenery_response=Response.VANISH,
        ignore=_guns_of(shot_objects(recipe.shots)),
        **values_of(recipe, FrameOptions),
    )


def finding_threats(
    search: Search, shields: Mapping[Object, Object]
) -> Job[tuple[list[Threat], Found]]:
    """`shields` gives each one's volume. A shot that a field or another's shield stops is none."""
    setting = setting_of(search)
    # These shields' wear depends on where they will be, so the plan works that out.
    wearing = Wearing(searches_of(setting.shots), shields.keys())
    targets = dict.fromkeys([*setting.targets, *as_objects(search.body or ()), *shields.values()])
    found = yield from sweeping(search, setting._replace(targets=list(targets)), wearing=wearing)
    threats = []
    passed = defaultdict(dict)
    for impact, shot in zip(found.impacts, found.rows["shot"].tolist(), strict=True):
        if impact.kind != BODY:
            passed[shot][impact.target] = impact
        elif not any(is_barrier(obj) and whole_of(obj) not in shields for obj in passed[shot]):
            threats.append(Threat(impact, passed[shot]))
    return threats, found


def _guns_of(shots: list[Object]) -> list[Object]:
    """What the searches of these shots pass through."""
    return [obj for search in searches_of(shots) for obj in as_objects(search.ignore)]
