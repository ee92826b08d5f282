"""Read all that a volley is generated from into the solver's `VolleySamples`.

Nothing is taken from the current frame, so the playhead makes no difference.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length
from ....solvers.volley.camera import Camera
from ....solvers.volley.points import build_ring_spots, find_middle_spots
from ....solvers.volley.samples import Barriers, VolleySamples, find_arm_directions
from ....solvers.volley.scenery import Scenery
from ...common.jobs import Job
from ...common.lookup import get_mesh, require_finite
from ...common.metadata import is_field, is_strapped
from ...common.values import Source
from ...common.visibility import gather_family_meshes, gather_scenery
from ...raycast.meshes import read_positions
from ...rigs.anatomy import find_anatomy
from ...rigs.skeleton import Build
from ...rigs.sources import RayReader
from ...shields.characters import gather_character_barriers
from ...shields.look.meshes import find_shield_shape
from ...shields.objects import measure_result_width
from ...shields.props import read_face_matrix, read_front_spots
from ..sampling.posing import Posers
from ..sampling.sampler import Sampler
from ..sampling.samples import Samples
from .camera import list_active_cameras, read_camera
from .settings import VolleySettings
from .turrets import gather_turrets
from .zones import track_zones

_MOST_SCENERY_POSES = 48
"""The most frames on which the scenery is read."""
_CHEST_RADIUS = 0.06
"""In statures: a gun this near the middle of the chest is inside it, whatever the mesh says."""


def gather_barrier_owners(characters: Sequence[Object]) -> dict[Object, int]:
    """Return the characters' shields and force fields, each with the index of its character."""
    owners = {}
    for index, character in enumerate(characters):
        for barrier in gather_character_barriers(character):
            owners[barrier] = index
    return owners


def measure_characters_job(
    settings: VolleySettings, frame: int, posers: Posers
) -> Job[list[Build]]:
    """Return each character's build on this frame. A gun that is inside one is refused."""
    for _ in posers.real.run_up_job(frame):
        yield 0.0
    depsgraph = posers.real.go_to(frame)
    builds = [Build(character) for character in settings.characters]
    for build in builds:
        _require_guns_outside(settings.guns, build, depsgraph)
    posers.restore_frame()
    return builds


def gather_volley_samples_job(
    settings: VolleySettings,
    builds: Sequence[Build],
    owners: Mapping[Object, int],
    samples: Samples,
    sampler: Sampler,
) -> Job[VolleySamples]:
    """Fill `samples`, which are of the characters, their barriers and the guns, and add the rest.

    `owners` are as `gather_barrier_owners` gives them.
    """
    count = len(samples.frames)
    cameras = list_active_cameras(samples.frames)
    camera = Camera(np.zeros((count, 4, 4)), np.zeros((count, 3)))
    chests = np.empty((count, len(builds), 2, 3))

    def read_row(row: int, depsgraph: Depsgraph) -> None:
        chests[row] = [build.find_chest(depsgraph) for build in builds]
        active = cameras[row]
        if active and active.type == "CAMERA":
            camera.projections[row], camera.locations[row] = read_camera(active, depsgraph)

    yield from samples.read_job(sampler.posers, filter(None, set(cameras)), read_row)
    for index, build in enumerate(builds):
        require_finite(build.character, chests[:, index])

    barriers = _gather_barriers(owners, samples)
    chest_axes = []
    zones = []
    for index, build in enumerate(builds):
        anatomy = find_anatomy(build.character)
        bones = samples.bones.get(build.character, np.empty(0))
        chest_axes.append(anatomy.compute_chest_axes(bones) if anatomy else None)
        zones.append(track_zones(anatomy, bones, chests[:, index], build.stature))
    return VolleySamples(
        frames=samples.frames,
        chests=chests,
        zones=np.stack(zones, axis=1),
        arm_directions=find_arm_directions(chest_axes, barriers),
        statures=np.array([build.stature for build in builds]),
        barriers=barriers,
        camera=camera,
        scenery=_gather_scenery(settings, chests, samples, sampler),
    )


def gather_muzzles(guns: Iterable[Source], samples: Samples) -> Array:
    """Return the (frames, guns, 3) locations of some guns."""
    return _stack_tracks([samples.get_muzzles(gun) for gun in guns], samples.frames, 3)


def _gather_barriers(owners: Mapping[Object, int], samples: Samples) -> Barriers:
    """Return the sampled shields and force fields, side by side."""
    frames = samples.frames
    are_fields = np.array([is_field(barrier) for barrier in owners], bool)
    solids = np.empty((len(frames), len(owners)), object)
    spots = []
    for index, barrier in enumerate(owners):
        if are_fields[index]:
            solids[:, index] = samples.solids[barrier]
            spots.append(np.empty((0, 3)))
        else:
            spots.append(_read_spots(barrier))
    faces = [samples.poses[barrier] @ read_face_matrix(barrier) for barrier in owners]
    poses = _stack_tracks(faces, frames, 4, 4)
    are_up = _stack_tracks([samples.are_up[barrier] for barrier in owners], frames).astype(bool)
    return Barriers(poses, are_up, solids, are_fields, np.array(list(owners.values()), int), spots)


def _read_spots(shield: Object) -> Array:
    """Return (N, 3) points about a shield's middle, in the space of its face."""
    if is_strapped(shield):
        return read_front_spots(shield)
    if find_shield_shape(shield):
        return find_middle_spots(read_positions(get_mesh(shield)).astype(float))
    return build_ring_spots(measure_result_width(shield) / (abs(shield.scale.x) or 1))


def _gather_scenery(
    settings: VolleySettings, chests: Array, samples: Samples, sampler: Sampler
) -> Scenery:
    """Return what may be in the way of a volley, which its characters and turrets are not."""
    left_out = set(gather_family_meshes(settings.characters))
    left_out.update(gather_turrets(settings.guns, settings.characters))
    targets = sampler.number_objects(obj for obj in gather_scenery() if obj not in left_out)
    muzzles = _stack_tracks(list(samples.muzzles.values()), samples.frames, 3)
    step = math.ceil(len(samples.frames) / _MOST_SCENERY_POSES)
    return Scenery(sampler, targets, samples.frames[::step], muzzles[::step], chests[::step])


def _stack_tracks(tracks: list[Array], frames: range, *shape: int) -> Array:
    """Return N arrays of (frames, *shape) as one of (frames, N, *shape). N may be 0."""
    return np.reshape(tracks, (len(tracks), len(frames), *shape)).swapaxes(0, 1)


def _require_guns_outside(guns: Sequence[Source], build: Build, depsgraph: Depsgraph) -> None:
    """Refuse a gun that is inside a character's body, or is one of its bones."""
    if not guns:
        return
    muzzles = RayReader(guns, depsgraph).read(depsgraph)[:, 0]
    chest = build.find_chest(depsgraph).mean(axis=0)
    are_inside = length((muzzles - chest).T) < _CHEST_RADIUS * build.stature
    body = Sampler.frozen(build.body)
    for target in range(len(body.objects)):
        parts = body.parts_at(target, 0)
        for index in range(parts.count):
            obstacle = parts.get(index)
            if obstacle:
                are_inside |= obstacle.holds(muzzles)
    for gun, is_inside in zip(guns, are_inside, strict=True):
        if is_inside or (gun.bone and gun.object == build.character):
            raise ShieldCastError(
                n_('The gun "{}" is inside "{}": move it out, or choose another gun'),
                gun.label,
                build.character.name,
            )
