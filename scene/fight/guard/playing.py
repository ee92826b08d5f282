"""One guard's part in a solve, around its plan: what it holds, what it plays, and what it keeps."""

import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.polish.tracks import trace_tracks
from ....solvers.vectors import transform_points
from ...common.arrays import as_triple, read_world_matrix
from ...common.guard_constraints import let_go, remove_stray_drivers
from ...common.jobs import Job
from ...common.lookup import format_names, rpt_
from ...common.metadata import Role, get_if_in_scene, get_role, is_artists
from ...common.options import get_option_values
from ...common.timeline import find_spanning_frames
from ...common.visibility import is_barrier
from ..impacts.found import Impact
from ..impacts.groups import Group
from ..impacts.settings import BODY, SHIELD
from ..projectiles.base import Shots, format_shot_name
from ..record import Arrays
from ..sampling.posing import RIGS, Posers
from ..sampling.sampler import Sampler
from ..sampling.samples import Samples
from ..volley.aim import Aims
from ..volley.shots import StoredShot, read_stored_shots
from ..volley.stored import ListedVolley
from .baked_base import fit_base
from .body import BodyMotion, build_shield_motion
from .character import GuardedCharacter
from .constraints import add_bone_constraint, add_grip, add_shield_constraints
from .controls import Controls
from .held import BAKED, Holds
from .memory import HANDS, OPENED, KeptBlock, read_memory, store_memory
from .motion import Channel, Motion, Purpose, subtract_baked
from .plan import GuardPlan
from .settings import GuardOptions, MetBy
from .threats import ShotKey, build_probe, get_shot_key, sweep_unguarded_job
from .wiring import Wiring

_BINDING_FIELDS = ("target", "spot", "defence")
"""The fields of a shot that say how it is met, which a held block has settled."""


class HeldShotsReplacedError(Exception):
    """A new list has replaced `shots` whose blocks are held. Generate it again, and keep them."""

    def __init__(self, shots: set[ShotKey]) -> None:
        self.shots = shots


class PlayingGuard:
    """Takes a guard through a solve. Its methods are in the order in which they are called."""

    def __init__(self, guard: Object, guarded: GuardedCharacter) -> None:
        self.guard = guard
        self.guarded = guarded
        self._memory = read_memory(guard, guarded.anatomy.rig) if guarded.anatomy else None
        if guarded.anatomy:
            remove_stray_drivers(guarded.anatomy.rig)
            fit_base(guarded.anatomy.rig)
        self._holds: Holds | None = None
        self._body: BodyMotion | None = None
        self._shots: dict[ShotKey, StoredShot] = {}
        self._blocks: dict[ShotKey, KeptBlock] = {}
        self._motion: Motion = {}
        self._played: Motion = {}
        """The part of the motion that is not baked."""
        self._unsearched_hits: list[Impact] = []

    def widen_frames(self, frames: range) -> range:
        """Return some frames to sample, with those that are held."""
        memory = self._memory
        if not memory:
            return frames
        held = np.array(memory.frames)[memory.is_polished | (memory.baked > 0)]
        return find_spanning_frames([frames[0], frames[-1], *held.tolist()])

    def compare(
        self,
        samples: Samples,
        volleys: Mapping[Object, ListedVolley],
        replaced: Collection[ShotKey],
        handed_back: Collection[ShotKey],
    ) -> None:
        """Find what is held. The `replaced` shots are gone, though new ones may have their keys."""
        self._samples = samples
        for volley, listed in volleys.items():
            self._shots |= {(volley, shot.number): shot for shot in listed.shots}
        anatomy = self.guarded.anatomy
        if not anatomy:
            return
        blocks = {}
        for key, block in self._memory.blocks.items() if self._memory else ():
            shot = self._shots.get(key)
            if key in replaced:
                blocks[key] = block
            elif shot:
                blocks[key] = _move_block(block, shot.frame)
            elif key[0] not in volleys and get_if_in_scene(key[0]):
                blocks[key] = block
        self._holds = Holds(anatomy, samples, self._memory, blocks, handed_back)
        lost = self._holds.list_states().keys() & replaced
        if lost:
            raise HeldShotsReplacedError(lost)
        self._require_met_as_before()

    @property
    def held(self) -> Mapping[ShotKey, KeptBlock]:
        """Return the blocks that are played as before."""
        return self._holds.blocks if self._holds else {}

    def anchor_shots(self, samples: Samples) -> Samples:
        """Return samples to aim by, in which polish and baked keys have not moved the chest."""
        anatomy = self.guarded.anatomy
        if not (anatomy and self._holds and self._holds.is_held.any()):
            return samples
        bones = samples.bones[anatomy.rig].copy()
        bones[:, anatomy.rig.pose.bones.find(anatomy.chest)] = self._holds.get_chests()
        anchored = copy(samples)
        anchored.bones = samples.bones | {anatomy.rig: bones}
        return anchored

    def follow_plan_job(self, plan: GuardPlan, posers: Posers, earlier: Arrays) -> Job[Arrays]:
        """Work out the motion for a plan. Return arrays for the record, as were the `earlier`."""
        anatomy = self.guarded.anatomy
        measured = {}
        if anatomy and plan.acting:
            self._body = BodyMotion(Controls(anatomy), self._samples, plan.acting, plan.scale)
            measured = yield from self._body.measure_job(posers, earlier)
            self._motion = self._body.build_motion()
        self._motion |= build_shield_motion(plan, self._body)

        options = get_option_values(self.guarded.settings, GuardOptions)
        of_options = zlib.crc32(np.array(list(options.values()), np.float32).tobytes())
        for key, block in plan.blocks.items():
            listed_frame = self._shots[key].frame if key in self._shots else 0
            hand = HANDS.index(plan.hands.get(key))
            self._blocks[key] = KeptBlock(block.frame, block.cause + of_options, listed_frame, hand)
        self._played = self._motion
        if self._holds:
            # The recoil of a guard from before format 6 runs on into its next blocks.
            needs_steadying = not self.guarded.is_lively
            self._motion = self._holds.replay(self._motion, self._blocks, needs_steadying)
            self._played = subtract_baked(self._motion, self._holds.baked)
        return measured

    def keep_hands(self, plan: GuardPlan, met: MetBy) -> GuardPlan:
        """Return the plan, with each held shot `met` as it was."""
        if not self.held:
            return plan
        met = plan.met | {key: met[key]._replace(is_bound=False) for key in self.held if key in met}
        hands = {key: hand for key, hand in plan.hands.items() if key not in self.held}
        for key, block in self.held.items():
            hand = HANDS[block.hand]
            if hand and key in met:
                hands[key] = hand
        return plan._replace(met=met, hands=hands)

    def add_constraints(self) -> list[Object]:
        """Add the constraints that play the motion, and return the helpers that they follow."""
        frames = np.array(self._samples.frames)
        character = self.guarded.settings.character
        helpers: dict[Channel, Object] = {}
        for channel in sorted(self._played, key=lambda each: list(Purpose).index(each.purpose)):
            purpose, name, shield = channel
            track = self._played[channel]
            if not track.away.any() or (shield and shield not in self.guarded.volumes):
                continue
            if not shield:
                bone = character.pose.bones[name]
                is_faded = purpose == Purpose.OFFSET
                helpers[channel] = add_bone_constraint(self.guard, bone, frames, track, is_faded)
            elif purpose == Purpose.SLIDE:
                others = Purpose.UNGUARDED, Purpose.VOLUME
                paths = [
                    self._played[Channel(each, shield=shield)].matrices[:, :3, 3] for each in others
                ]
                helpers[channel] = add_shield_constraints(self.guard, shield, frames, track, *paths)
            elif purpose == Purpose.GRIP:
                helper = helpers[Channel(Purpose.SLIDE, shield=shield)]
                add_grip(self.guard, helper, character.pose.bones[name], frames, track)
        letting_go = [channel for channel in helpers if channel.purpose == Purpose.LET_GO]
        if letting_go:
            wiring = Wiring(character)
            for channel in letting_go:
                let_go(helpers[channel], wiring.choose_switches(channel.bone), character)
        return list(helpers.values())

    def trace(self) -> Array:
        """Return a number for each frame, which changes when the character's pose on it does."""
        trace = trace_tracks(len(self._samples.frames), self._played.values())
        return trace + self._holds.trace_held() if self._holds else trace

    def land_shots_job(self, all_aims: Iterable[Aims], posers: Posers) -> Job[None]:
        """Aim the held shots at the body through their spots on the shields, with the guard on."""
        character = self.guarded.settings.character
        for aims in all_aims:
            for row, shot in enumerate(aims.shots):
                block = self.held.get((aims.volley, shot.number))
                if not block or block.shield not in self._samples.poses or shot.target != character:
                    continue
                depsgraph = posers.choose(RIGS, []).go_to(block.hit_frame)
                pose = read_world_matrix(block.shield, depsgraph)
                aims.lead_through(
                    row, block.hit_frame, transform_points(pose, np.array(block.spot))
                )
                yield 0.0
        posers.restore_frame()

    def follow_unsearched_job(
        self, sampler: Sampler, groups: Sequence[Group], flights: Iterable[Shots]
    ) -> Job[None]:
        """Find what held shots strike with the guard on, if no volley or search will tell."""
        searched = {shot for group in groups for shot in group.shots}
        unsearched = {key for key in self.held if is_artists(key[0]) and key[0] not in searched}
        if not unsearched or not self.guarded.settings.blocks:
            return
        volumes = self.guarded.volumes
        probe = build_probe(self.guarded, groups)
        found = yield from sweep_unguarded_job(sampler, [probe], [], flights, volumes, None)
        self._unsearched_hits = [
            hit
            for hit in found.impacts
            if get_shot_key(hit) in unsearched and (is_barrier(hit.target) or hit.kind != SHIELD)
        ]

    def warn_about_hits(self, impacts: Sequence[Impact]) -> list[str]:
        """Return warnings about the blocks that the animator's own work is in the way of."""
        hits = _find_first_hits([*impacts, *self._unsearched_hits])
        names = []
        for key, hit in hits.items():
            is_held = self._holds and key in self._blocks and self._holds.covers(hit.frame)
            if is_held and hit.kind == BODY and key not in self.held:
                names.append(hit.name)
        for key, block in self.held.items():
            # A volley's shot that strikes nothing was not fired, and is reported as that.
            is_missed = hits[key].kind != SHIELD if key in hits else is_artists(key[0])
            if is_missed and (block.shield or block.hand):
                names.append(hits[key].name if key in hits else name_shot(key))
        text = rpt_(
            "Not blocked: {}, as the pose there is polished or baked: hand it back or clear it"
        )
        warnings = [text.format(format_names(names))] if names else []
        if self._holds and self._holds.is_bake_overridden:
            text = rpt_(
                'The action of "{}" hides its baked blocks: set its Blending to Combine in the NLA'
            )
            warnings.append(text.format(self.guarded.settings.character.name))
        return warnings + self._warn_about_holding_on()

    def store(self, impacts: Sequence[Impact]) -> dict[ShotKey, str]:
        """Have the guard remember this solve. Return POLISHED or BAKED for each such block."""
        self.guard.pop(OPENED, None)
        holds = self._holds
        if not holds:
            return {}
        hits = _find_first_hits(impacts)
        states = holds.list_states()
        blocks = {}
        for key, block in self._blocks.items():
            hit = hits.get(key)
            if hit and hit.kind == SHIELD:
                block = block._replace(
                    shield=hit.target, hit_frame=hit.frame, spot=as_triple(hit.local)
                )
            if not holds.covers(block.frame):
                blocks[key] = block
            elif block.shield:
                # The held pose stops it, as when a new guard finds an earlier one's baked keys.
                blocks[key] = block
                states.setdefault(key, holds.get_state(block.frame))
        moves = self._body.moves if self._body else {}
        memory = holds.build_memory(self._motion, blocks | holds.blocks, moves)
        store_memory(self.guard, self.guarded.settings.character, memory)
        return states

    def _warn_about_holding_on(self) -> list[str]:
        """Return a warning about the constraints that a blocking limb cannot let go of."""
        names = []
        for channel in self._played:
            if self._body and channel.purpose == Purpose.LET_GO:
                stuck = self._body.controls.wiring.list_unswitchable(channel.bone)
                names += [f"{channel.bone}: {constraint.name}" for constraint in stuck]
        text = rpt_(
            "A blocking limb cannot let go of {}, as both its mute and its influence are animated: "
            "animate only one of them"
        )
        return [text.format(format_names(names))] if names else []

    def _require_met_as_before(self) -> None:
        """Refuse a note that would have a held block made in another way."""
        for volley in {volley for volley, _ in self.held.keys() & self._shots.keys()}:
            for before in read_stored_shots(volley):
                key = volley, before.number
                if key not in self.held or not self._holds:
                    continue
                shot = self._shots[key]
                if all(vars(shot).get(name) == vars(before).get(name) for name in _BINDING_FIELDS):
                    continue
                name = format_shot_name(volley.name, shot.number)
                if self._holds.get_state(self.held[key].frame) == BAKED:
                    raise ShieldCastError(n_('"{}" is baked: clear its bake first'), name)
                raise ShieldCastError(n_('"{}" is polished: hand it back to the guard first'), name)


def name_shot(key: ShotKey) -> str:
    """Return the name of a shot that has no impact to take it from."""
    shot, index = key
    is_one_of_many = index or get_role(shot) == Role.VOLLEY
    return format_shot_name(shot.name, index) if is_one_of_many else shot.name


def _move_block(block: KeptBlock, listed_frame: int) -> KeptBlock:
    """Return a block as far on in time as a note has moved its shot."""
    shift = listed_frame - block.listed_frame
    return block._replace(
        frame=block.frame + shift, hit_frame=block.hit_frame + shift, listed_frame=listed_frame
    )


def _find_first_hits(impacts: Sequence[Impact]) -> dict[ShotKey, Impact]:
    return {get_shot_key(hit): hit for hit in reversed(impacts)}
