"""From a guard's recipe to the moves of its shields and arms. Nothing here changes the scene."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object, PoseBone

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import UP, facing, quaternions, rolled
from ...solvers.planning.arms import Arm, reaching
from ...solvers.planning.guards import Chance, Mover, Stop, assigned
from ...solvers.planning.slides import Course, Slide, at_times, slide
from ...solvers.quaternions import of_matrices, turned
from ...solvers.vectors import length, unit
from ...solvers.wear import Blow, Charge
from ..blender.arrays import triple
from ..blender.lookup import armature_of, frames_per_second, is_linked, lost, require_local
from ..core.choices import Aim
from ..core.stamps import is_volume
from ..core.timeline import Job, spanning
from ..core.values import Source
from ..impacts.found import Found
from ..impacts.groups import Group
from ..rigs.skeleton import Skeleton, lowest_point
from ..rigs.sources import sighting_of
from ..shields.motion import Recipe
from ..shields.objects import width_of
from ..shields.recipes import barriers_of, read_recipe
from ..shots.base import Shot, Shots
from ..shots.take import Take
from ..volumes.kinds import solid_of
from ..wear.state import cue_of
from .layers import add_slide_layer, add_turn_layer
from .recipe import GuardRecipe, MetBy
from .threats import Meeting, Threat, body_of, finding_threats, probe_for


class ArmBones(NamedTuple):
    rig: Object
    names: list[str]
    """The upper arm, the forearm and the hand."""
    trunk: str

    @property
    def bones(self) -> list[PoseBone]:
        return [self.rig.pose.bones[name] for name in self.names]

    def over_time(self, every_bone: Array) -> Arm:
        """From the take's matrices."""
        matrices = every_bone[:, [*map(self.rig.pose.bones.find, [*self.names, self.trunk])]]
        turns = np.stack([of_matrices(matrices[:, bone, :3, :3]) for bone in range(3)], axis=1)
        bones = armature_of(self.rig).bones
        shoulder = bones[self.names[0]].head_local
        trunk = bones[self.trunk]
        # Out to the side is away from the line of the spine.
        spine = trunk.head_local - trunk.parent.head_local if trunk.parent else trunk.vector
        side = shoulder - trunk.head_local
        side = trunk.matrix_local.to_3x3().inverted_safe() @ (side - side.project(spine))
        outward = matrices[:, 3, :3, :3] @ np.array(side, float)
        return Arm(matrices[:, :3, :3, 3], turns, outward)


def arm_behind(source: Source) -> ArmBones | None:
    """None unless the source is a hand, with a forearm and an upper arm that can be turned."""
    rig = source.object
    if not rig or not source.bone:
        return None
    skeleton = Skeleton(rig)
    names = [sighting_of(rig, source.bone, Aim.RADIAL).bone]
    for _ in range(2):
        names.insert(0, names[0] and sighting_of(rig, names[0], Aim.AUTO).elbow)
    trunk = skeleton.chest()
    if not names[0] or not trunk or names[0] in [trunk, *skeleton.ancestors(trunk)]:
        return None
    # Rigify's deforming bones follow these, in IK and in FK.
    leaders = [name.replace("DEF-", "ORG-", 1) for name in names]
    arm = ArmBones(rig, leaders if all(n in rig.pose.bones for n in leaders) else names, trunk)
    # Blender solves IK after all other constraints.
    is_solved = any(
        c.type == "IK" and c.enabled and c.influence for bone in arm.bones for c in bone.constraints
    )
    return None if is_solved else arm


_LEAD = 0.5
"""A shield may set off this many seconds before the first frame."""
_CUE_SLACK = 0.5
"""In frames. A hit comes a little off the time at which it was planned."""
_HAND = 0.42
"""From a wrist to its shield, in widths."""


@dataclass(frozen=True)
class Unblocked(Shot):
    """A shot that a guard could not meet."""

    frame: float
    """When it reaches the body."""
    reason: str


class ShieldMoves(NamedTuple):
    """What one shield does, with a row for each of the plan's frames."""

    shield: Object
    course: Course
    slid: Slide
    arm: ArmBones | None
    arm_turns: Array


class GuardPlan(NamedTuple):
    frames: Array
    all_moves: list[ShieldMoves]
    threats: int
    unblocked: tuple[Unblocked, ...]
    warnings: list[str]
    blind_spots: tuple[str, ...]
    met: MetBy


class _Watched:
    """A shield, as the take has it."""

    def __init__(self, shield: Object, recipe: Recipe, with_arm: bool, take: Take) -> None:
        assert recipe.volume
        self.shield = shield
        self.volume = recipe.volume
        self.width = max(width_of(shield), 1e-6)
        self.arm = arm_behind(recipe.source) if with_arm else None
        self.is_up = take.are_up[shield]
        self.bones = take.bones[self.arm.rig] if self.arm else np.empty(0)
        self._poses = take.poses[shield]
        self._volumes = take.poses[self.volume]
        self._lowest = take.lowest[self.volume]

    def course(self, top_speed: float, floor: float) -> Course:
        """`floor` is for a volume that has none."""
        return Course(
            self._volumes,
            solid_of(self.volume).reach,
            self._poses[:, :3, 3],
            of_matrices(self._poses[:, :3, :3]),
            np.where(np.isfinite(self._lowest), self._lowest, floor + self.width / 2),
            self.width,
            top_speed,
            frames_per_second(),
        )


def movable_shields(character: Object) -> dict[Object, Recipe]:
    shields = [obj for obj in barriers_of(character) if not is_volume(obj)]
    if not shields:
        raise ShieldCastError(n_('"{}" has no shields: press Add Shields first'), character.name)
    recipes = {shield: read_recipe(shield) for shield in shields}
    movable = {shield: own for shield, own in recipes.items() if own.volume}
    if not movable:
        raise ShieldCastError(
            n_('"{}" is on a mesh, and Guard slides shields over a volume: press Add Shields'),
            shields[0].name,
        )
    for shield in movable:
        require_local(shield)
    return movable


def needs_of(recipe: GuardRecipe) -> list[Object]:
    """What the take must hold for it. A guard that cannot be planned is refused."""
    shields = movable_shields(recipe.character)
    body_of(recipe.character)
    arms = [arm_behind(own.source) for own in shields.values() if recipe.arms]
    rigs = [arm.rig for arm in arms if arm]
    for rig in rigs:
        _require_room_for_arms(rig)
    return [*shields, *filter(None, (own.volume for own in shields.values())), *rigs]


def frames_around(recipe: GuardRecipe, shots: range) -> range:
    """With time to get to the first shot, and back from the last."""
    second = frames_per_second()
    volumes = filter(is_volume, needs_of(recipe))
    farthest = max(max(triple(volume.dimensions)) for volume in volumes) * math.pi
    back = second + min(farthest / _top_speed(recipe), len(shots) + second)
    first = min(shots[0], bpy.context.scene.frame_start) - _LEAD * second
    return spanning([first, shots[-1] + back])


def _top_speed(recipe: GuardRecipe) -> float:
    """In units a frame."""
    return recipe.top_speed / bpy.context.scene.unit_settings.scale_length / frames_per_second()


def planning_guard(
    recipe: GuardRecipe, met: MetBy, take: Take, groups: Sequence[Group], flights: Iterable[Shots]
) -> Job[GuardPlan]:
    probe = probe_for(recipe, groups)
    frames = take.frames
    watched = [
        _Watched(shield, own, recipe.arms, take)
        for shield, own in movable_shields(recipe.character).items()
    ]
    volumes = {each.shield: each.volume for each in watched}
    threats, found = yield from finding_threats(probe, groups, flights, volumes)
    threats = [threat for threat in threats if threat.impact.frame < frames[-1]]
    warnings = _remarks(recipe, watched)
    if not threats:
        return GuardPlan(np.empty(0), [], 0, (), warnings, found.blind_spots(probe.frames), {})
    top_speed = _top_speed(recipe)
    floor = lowest_point(body_of(recipe.character))
    courses = [each.course(top_speed, floor) for each in watched]
    meetings = [
        [
            _since(frames[0], threat.meeting(each.shield, each.volume, each.width))
            for threat in threats
        ]
        for each in watched
    ]
    kept = [met.get(threat.key) for threat in threats]
    chances = _chances(watched, courses, meetings, threats, kept)
    charges = [_charge(each.shield, found, threats, frames[0]) for each in watched]
    movers = [
        Mover(c.width, c.places(np.zeros(1), c.locations[:1])[0], c.speeds.tolist(), charge)
        for c, charge in zip(courses, charges, strict=True)
    ]
    stops = assigned(chances, movers, frames_per_second())
    all_moves = [_moves_of(*parts) for parts in zip(watched, courses, stops, meetings, strict=True)]
    chosen = {
        threats[shot].key: each.shield
        for each, own in zip(watched, stops, strict=True)
        for stop in own
        for shot in stop.shots
    }
    unblocked = []
    for number, (threat, own) in enumerate(zip(threats, chances, strict=True)):
        whole = [c for c in own if not charges[c.shield].until(c.time).is_broken(c.time)]
        if blocking := [
            c for c in whole if _blocks(all_moves[c.shield], meetings[c.shield][number])
        ]:
            first = min(blocking, key=lambda chance: chance.time)
            charges[first.shield] = charges[first.shield].struck(first.blow)
        else:
            impact = threat.impact
            reason = _reason([(courses[c.shield], meetings[c.shield][number]) for c in whole])
            unblocked.append(
                Unblocked(impact.projectile, impact.index, impact.name, impact.frame, reason)
            )
    return GuardPlan(
        np.array(frames),
        all_moves,
        len(threats),
        tuple(unblocked),
        warnings,
        found.blind_spots(probe.frames),
        chosen,
    )


def _require_room_for_arms(rig: Object) -> None:
    if is_linked(rig):
        raise ShieldCastError(
            n_(
                '"{}" is linked from another file, so its arms cannot be given a layer: turn '
                "Arms off, or make the armature object local"
            ),
            rig.name,
        )


def _remarks(recipe: GuardRecipe, watched: list[_Watched]) -> list[str]:
    moved = {each.shield for each in watched}
    on_meshes = [s for s in barriers_of(recipe.character) if s not in moved and not is_volume(s)]
    armless = [each.shield for each in watched if recipe.arms and not each.arm]
    return [
        *lost(rpt_("On a mesh, and so not moved: {}"), on_meshes),
        *lost(
            rpt_(
                "No arm reaches for {}: it needs an upper arm and a forearm that no IK "
                "constraint holds"
            ),
            armless,
        ),
    ]


def _charge(shield: Object, found: Found, threats: list[Threat], first: int) -> Charge:
    """With the blows that it takes whatever the plan, and with frames counted from `first`."""
    planned = {threat.impact.name for threat in threats}
    coming = [
        Blow(hit.frame - first, *found.blows[shot, 1:])
        for hit, shot in zip(found.impacts, found.rows["shot"], strict=True)
        if hit.target == shield and hit.name not in planned
    ]
    return Charge(cue=cue_of(shield) - first + _CUE_SLACK, coming=tuple(coming))


def _since(first: int, meeting: Meeting) -> Meeting:
    return meeting._replace(frame=max(meeting.frame - first, 0))


def _chances(
    watched: list[_Watched],
    courses: list[Course],
    meetings: list[list[Meeting]],
    threats: list[Threat],
    kept: list[Object | None],
) -> list[list[Chance]]:
    """For each shot, those of the shields that are up."""
    chances: list[list[Chance]] = [[] for _ in meetings[0]]
    for shield, (each, course, own) in enumerate(zip(watched, courses, meetings, strict=True)):
        times, points, _, stays = map(np.array, zip(*own, strict=True))
        places = course.places(times, points)
        rests = course.places(times, at_times(course.locations, times))
        is_inside = course.lifts(course.seen(times, points)) < 0.9
        for shot, time in enumerate(times.tolist()):
            if stays[shot] or (each.is_up[math.ceil(time)] and not is_inside[shot]):
                blow = threats[shot].blow._replace(frame=time)
                chances[shot].append(
                    Chance(
                        shield,
                        time,
                        places[shot],
                        rests[shot],
                        stays[shot],
                        blow,
                        kept[shot] == each.shield,
                    )
                )
    return chances


def _moves_of(
    each: _Watched, course: Course, stops: list[Stop], meetings: list[Meeting]
) -> ShieldMoves:
    ways = [
        -np.sum([unit(meetings[shot].velocity) for shot in stop.shots], axis=0) for stop in stops
    ]
    face_on = rolled(facing(np.reshape(ways, (-1, 3))), each.shield.get("roll", 0.0))
    slid = slide(course, stops, quaternions(face_on))
    turns = np.empty(0)
    if each.arm:
        arm = each.arm.over_time(each.bones)
        wrists = slid.locations - turned(slid.turns, UP[None]) * _HAND * each.width
        turns = reaching(arm, wrists, slid.engaged)
    return ShieldMoves(each.shield, course, slid, each.arm, turns)


def _blocks(moves: ShieldMoves, meeting: Meeting) -> bool:
    """Whether the shot's line crosses the shield as it is then."""
    time = np.array([meeting.frame])
    slid = moves.slid
    if not at_times(slid.away * 1.0, time)[0]:
        return meeting.stays
    normal = turned(slid.turns[round(meeting.frame)][None], UP[None])[0]
    way = unit(meeting.velocity)
    offset = meeting.point - at_times(slid.locations, time)[0]
    if abs(way @ normal) < 0.3:
        return False
    ahead = -(offset @ normal) / (way @ normal)
    width = moves.course.width
    # The line also crosses a shield on the far side of the body.
    return bool(length(offset + way * ahead) < 0.48 * width and ahead < 0.5 * width)


def _reason(meetings: list[tuple[Course, Meeting]]) -> str:
    if not meetings:
        return rpt_("no shield is up and whole, or it starts inside the volume")
    if all(m.point[2] < c.lowest[int(m.frame)] - 0.45 * c.width for c, m in meetings):
        return rpt_("it comes in under the shields, along the floor")
    return rpt_("no shield can get there in time: raise Top Speed")


def lay_guard(guard: Object, plan: GuardPlan) -> list[Object]:
    """Returns the helpers."""
    helpers = []
    for moves in (moves for moves in plan.all_moves if moves.slid.away.any()):
        helpers.append(add_slide_layer(guard, moves.shield, plan.frames, moves.course, moves.slid))
        for place, bone in enumerate(moves.arm.bones if moves.arm else ()):
            turns = moves.arm_turns[:, place]
            helpers.append(add_turn_layer(guard, bone, plan.frames, turns, moves.slid.engaged > 0))
    return helpers
