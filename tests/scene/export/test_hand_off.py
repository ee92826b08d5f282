"""The fight in an engine's file, in studio caches, in compositing and in the Sequencer."""

import csv
import json
import wave
from collections import defaultdict

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from fights import fighter, room
from flying import shot
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    fingerprint,
    go_to,
    guard,
    link,
    ops,
    plane,
    refused,
    where,
)
from shield_cast import api
from shield_cast.cli import run
from shield_cast.scene.common.compat import ensure_sequencer_strips


def add_volley(rig, **options):
    """Add a short volley with sparks and lights."""
    defaults = {"count": 3, "frame_end": 25, "sparks": 20, "lights": True}
    return api.add_volley(rig, **(defaults | options))


def read_points(objects):
    """Return the (N, 3) corners of all the objects' triangles, in world space."""
    return world_triangles(list(objects)).reshape(-1, 3)


def find_visible_props(kind):
    """Return the imported props of a kind that can be seen now."""
    props = [obj for obj in bpy.data.objects if obj.name.startswith(kind)]
    return [obj for obj in props if obj.dimensions.length > 0.01]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_an_export_shows_each_hit_and_break_with_plain_meshes(suffix, tmp_path):
    rig = guard()
    api.add_force_field(rig)
    outcome = add_volley(rig, damage=0.4, response="VANISH")
    hits = [(round(hit.frame), hit.location) for hit in outcome.impacts]
    assert [hit.broke for hit in outcome.impacts] == [False, False, True]
    go_to(hits[-1][0] + 8)
    shards = read_points(obj for obj in bpy.data.objects if obj.name.startswith("Shards"))
    before = fingerprint()
    sizes = {}
    for effects in (False, True):
        path = tmp_path / f"fight.{suffix}"
        api.export(path, effects=effects, from_zero=False, frame_start=1, frame_end=60)
        sizes[effects] = path.stat().st_size
        assert (b"Flash" in path.read_bytes()) == effects
    assert fingerprint() == before
    assert sizes[True] - sizes[False] < 1_000_000

    bpy.ops.wm.read_homefile(use_empty=True)
    if suffix == "fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
    for frame, location in hits:
        go_to(frame + 1)
        for kind in ("Flash", "Sparks", "Ring"):
            assert (
                min(np.linalg.norm(where(obj) - location) for obj in find_visible_props(kind))
                < 0.06
            ), kind
    go_to(hits[-1][0] + 8)
    pieces = find_visible_props("Shard")
    assert len(pieces) > 40 and len({(obj.data, obj.active_material) for obj in pieces}) == 1
    close(read_points(pieces).mean(axis=0), shards.mean(axis=0), 0.2)
    close(read_points(pieces).std(axis=0), shards.std(axis=0), 0.2)
    for frame in (1, 60):
        go_to(frame)
        assert not [
            obj for kind in ("Flash", "Sparks", "Ring", "Shard") for obj in find_visible_props(kind)
        ]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_a_hit_costs_at_most_25_kb_however_long_the_clip(suffix, tmp_path):
    hits = add_volley(fighter(), count=6).impacts
    sizes = []
    for effects in (False, True):
        api.export(tmp_path / f"fight.{suffix}", effects=effects, frame_start=1, frame_end=100)
        sizes.append((tmp_path / f"fight.{suffix}").stat().st_size)
    assert 0 < sizes[1] - sizes[0] < 25_000 * len(hits)


def test_each_firing_in_the_data_leads_to_its_hit(tmp_path):
    gun = link("Gun", location=(6, -3, 2))
    add_volley(fighter(), guns=gun, response="VANISH")
    hits = api.impacts()
    change(bpy.context.scene.render, frame_map_new=200)
    api.export(tmp_path / "fight.gltf", frame_start=1, frame_end=30)
    data = json.loads((tmp_path / "fight.gltf.hits.json").read_text())
    assert data == json.loads((tmp_path / "fight.gltf").read_text())["extras"]["shield_cast"]
    (clip,) = data["clips"]
    assert len(hits) == 3
    for hit, landed, fired in zip(hits, clip["impacts"], clip["firings"], strict=True):
        assert fired["shot"] == landed["shot"] == hit.name
        close(landed["time"], (hit.frame - 1) * 2 / 24, 1e-3)
        close(fired["place"], (6, 2, 3), 1e-3)
        x, y, z = fired["place"] + np.multiply(fired["velocity"], landed["time"] - fired["time"])
        close((x, -z, y), hit.location, 0.01)


def render_layer(folder, layer):
    """Render one view layer, and return its (48, 48, 4) pixels."""
    scene = bpy.context.scene
    for other in scene.view_layers:
        other.use = other == layer
    scene.render.filepath = str(folder / "layer.exr")
    bpy.ops.render.render(write_still=True)
    return np.reshape(bpy.data.images.load(scene.render.filepath).pixels[:], (48, 48, 4))


def test_the_layers_put_together_match_the_plain_render(tmp_path):
    scene = bpy.context.scene
    rig = fighter()
    plane(30)
    pillar = cube(name="Pillar", location=(2, -0.15, 1), scale=(0.03, 0.03, 1))
    props = bpy.data.collections.new("Props")
    scene.collection.children.link(props)
    scene.world = change(bpy.data.worlds.new("Sky"), color=(0.05, 0.05, 0.05))
    lens = change(bpy.data.cameras.new("Camera"), lens=80)
    scene.camera = link("Camera", lens, location=(5, 0, 1.3), rotation_euler=(1.57, 0, 1.57))
    change(scene.render, engine="CYCLES", resolution_x=48, resolution_y=48)
    change(scene.render.image_settings, file_format="OPEN_EXR", color_mode="RGBA")
    change(scene.cycles, samples=24, use_denoising=False)
    (main_layer,) = scene.view_layers
    ops.add_effect_layer(plate=True)
    # All of this comes later, and still finds its layer.
    props.objects.link(pillar)
    scene.collection.objects.unlink(pillar)
    go_to(round(add_volley(rig).impacts[1].frame) + 2)
    before = fingerprint()
    api.add_effect_layer()
    assert fingerprint() == before and len(scene.view_layers) == 3

    effect, plate = (render_layer(tmp_path, layer) for layer in scene.view_layers[1:])
    scene.render.film_transparent = False
    plain = render_layer(tmp_path, main_layer)
    cover = effect[..., 3:]
    assert 0.02 < (cover > 0.05).mean() < 0.5 and not cover[-1].any() and not cover[0, 0]
    behind = plate[..., :3] + (1 - plate[..., 3:]) * 0.05
    errors = np.abs((effect[..., :3] + (1 - cover) * behind).clip(0, 1) - plain[..., :3].clip(0, 1))
    assert errors[cover[..., 0] > 0.05].mean() < 0.03 and errors.mean() < 0.005
    assert np.abs(behind.clip(0, 1) - plain[..., :3].clip(0, 1))[cover[..., 0] > 0.05].mean() > 0.2
    lamps = [obj for obj in scene.objects if obj.type == "LIGHT"]
    assert (
        {lamp.lightgroup for lamp in lamps} == set(main_layer.lightgroups.keys()) == {"Shield_Cast"}
    )


def test_removing_the_layers_leaves_the_scene_as_it_was():
    scene = bpy.context.scene
    add_volley(fighter(), count=1)
    spare = bpy.data.collections.new("Spare")
    scene.collection.children.link(spare)
    spare.objects.link(bpy.data.objects.new("Stand-In", cube().data))
    scene.view_layers[0].layer_collection.children["Spare"].exclude = True
    before = fingerprint()
    api.add_effect_layer()
    api.add_effect_layer(plate=True)
    assert not any("Stand-In" in layer.objects for layer in scene.view_layers)
    with bpy.context.temp_override(view_layer=scene.view_layers[2]), refused("another view layer"):
        api.update_fight()
    scene.view_layers[1].name = "FX"
    ops.remove_effect_layer()
    assert fingerprint() == before and not scene.render.film_transparent
    assert len(scene.view_layers) == 1 and not scene.view_layers[0].lightgroups
    assert not any(obj.lightgroup for obj in scene.objects)


def test_cues_are_at_the_times_of_the_film(tmp_path):
    rig = guard()
    (field,) = api.add_force_field(rig).results
    field.name = '=1+1,"щит"'
    room(4)
    hits = add_volley(rig, guns=link("Gun", location=(1, -3.5, 2)), damage=0.4).impacts
    change(bpy.context.scene.render, frame_map_new=200)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert run("shield-cast", ["write-cues", "-o", str(tmp_path / "cues.csv")]) == 0
    with (tmp_path / "cues.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    by_event = defaultdict(list)
    for row in rows:
        by_event[row["event"]].append(row)
    assert [len(by_event[event]) for event in ("FIRE", "HIT", "BREAK")] == [3, 3, 1]
    assert by_event["RICOCHET"]
    landed = [row for row in rows if row["event"] in {"HIT", "RICOCHET"}]
    close([float(row["frame"]) for row in landed], [2 * hit.frame for hit in hits], 0.05)
    (breaking,) = by_event["BREAK"]
    frame = round(2 * next(hit.frame for hit in hits if hit.broke))
    assert breaking["timecode"] == f"00:00:{frame // 24:02}:{frame % 24:02}"
    close(float(breaking["seconds"]), (frame - 1) / 24, 1e-3)
    assert (breaking["shot"], breaking["target"]) == (by_event["HIT"][-1]["shot"], f"'{field.name}")


def test_bad_cue_sheets(tmp_path):
    with refused("no fight"):
        api.write_cues(tmp_path / "cues.csv")
    add_volley(fighter(), count=1)
    (tmp_path / "taken.csv").mkdir()
    for name, reason in {
        "cues.blend": "end it in .csv",
        "no/cues": "not exist",
        "taken": "Cannot write",
    }.items():
        with refused(reason):
            ops.write_cues(filepath=str(tmp_path / name))
    assert [file.name for file in tmp_path.iterdir()] == ["taken.csv"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:'SoundStrip.frame_final")
@pytest.mark.skipif(not bpy.app.build_options.audaspace, reason="This Blender has no audio")
def test_sound_strips_follow_the_fight(tmp_path):
    scene = bpy.context.scene
    beep = tmp_path / "beep.wav"
    with wave.open(str(beep), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000))
    (tmp_path / "bad.wav").write_text("no sound")
    strips = ensure_sequencer_strips(scene)
    strips.new_sound("Music", str(beep), 1, 1)
    rig = fighter()
    first = add_volley(rig, response="VANISH")

    def read_starts():
        ours = [strip for strip in strips if strip.name != "Music"]
        assert all(strip.frame_final_duration == 24 for strip in strips)
        return sorted(strip.frame_final_start for strip in ours)

    def read_landings():
        return sorted({round(hit.frame) for hit in api.impacts()})

    scene.shield_cast.sounds.hit = str(beep)
    ops.set_sounds()
    assert read_starts() == read_landings() and len(read_starts()) == 3
    assert len({strip.channel for strip in strips}) > 2
    quiet = change(strips[f"Hit {read_landings()[0]}"], volume=0.25).name
    add_volley(rig, frame_start=30, frame_end=50, response="VANISH")
    assert (
        read_starts() == read_landings()
        and len(read_starts()) == 6
        and strips[quiet].volume == 0.25
    )
    for name in ("bad.wav", "missing.wav"):
        with refused("Cannot read the sound"):
            api.set_sounds(hit=beep, fire=tmp_path / name)
    assert read_starts() == read_landings() and len(bpy.data.sounds) == 1
    api.remove(first.shots)
    kept = read_starts()
    assert kept == read_landings() and len(kept) == 3

    moved = beep.rename(tmp_path / "moved.wav")
    assert "Cannot read the sound" in add_volley(rig).warnings[-1] and read_starts() == kept
    moved.rename(beep)
    api.set_sounds()
    api.update_fight()
    assert strips.keys() == ["Music"]


def test_a_shot_keeps_its_own_colour_and_size_in_an_export(tmp_path):
    shots = add_volley(fighter(), count=2).shots
    api.edit_shot(shots, "Volley #1", colour=(0, 1, 0), size=0.05)
    api.export(tmp_path / "fight.gltf", frame_end=30)
    document = json.loads((tmp_path / "fight.gltf").read_text())
    (node,) = (node for node in document["nodes"] if node["name"] == "Volley_1")
    material = document["meshes"][node["mesh"]]["primitives"][0]["material"]
    close(document["materials"][material]["emissiveFactor"], (0, 1, 0))
    radii = [fired["radius"] for fired in document["extras"]["shield_cast"]["clips"][0]["firings"]]
    close(radii, [shots["size"], 0.05])


def read_points_by_kind():
    """Return the corners of all triangles that have a size, for each kind of our objects."""
    # Blender 5 names an object from USD after its mesh.
    names = {obj: obj.name for obj in bpy.data.objects}
    for obj in bpy.data.objects:
        for modifier in obj.modifiers:
            if modifier.type == "MESH_SEQUENCE_CACHE":
                names[obj] = modifier.object_path.split("/")[-2]
    points = {}
    for kind in ("Volley", "Flashes", "Sparks", "Shards", "Shield"):
        triangles = world_triangles([obj for obj in names if names[obj].startswith(kind)])
        points[kind] = triangles[np.ptp(triangles, axis=1).max(axis=1) > 1e-6].reshape(-1, 3)
    return points


def test_the_whole_effect_comes_back_from_alembic_and_usd(tmp_path):
    rig = fighter()
    animate(bpy.data.objects["Shield hand.L"], '["strength"]', {2: 0, 4: 1})
    hits = add_volley(rig, damage=0.6, lights=False).impacts
    bpy.context.scene.frame_end = 25
    frames = [round(hits[0].frame) - 1, round(hits[1].frame) + 1, round(hits[2].frame) + 2]
    played = []
    for frame in frames:
        go_to(frame)
        played.append(read_points_by_kind())
    assert all(any(len(kinds[kind]) for kinds in played) for kind in played[0])
    formats = {"alembic": "abc", "usd": "usdc"}
    paths = {
        name: str(tmp_path / f"fight.{suffix}")
        for name, suffix in formats.items()
        if getattr(bpy.app.build_options, name)
    }
    if not paths:
        pytest.skip("This Blender has neither Alembic nor USD")
    for name, path in paths.items():
        options = {"export_animation": True} if name == "usd" else {"as_background_job": False}
        getattr(bpy.ops.wm, f"{name}_export")(filepath=path, **options)
    for name, path in paths.items():
        bpy.ops.wm.read_homefile(use_empty=True)
        getattr(bpy.ops.wm, f"{name}_import")(filepath=path)
        for frame, kinds in zip(frames, played, strict=True):
            go_to(frame)
            for kind, points in read_points_by_kind().items():
                assert len(points) == len(kinds[kind]), (name, frame, kind)
                if len(points):
                    close(np.sort(points, axis=0), np.sort(kinds[kind], axis=0), 1e-3)


@pytest.mark.parametrize("stretch", [1, 2])
def test_a_bolt_is_blurred_along_its_flight_and_no_further(stretch, tmp_path):
    scene = bpy.context.scene
    rig = fighter()
    outcome = add_volley(rig, guns=link("Gun", location=(9, 0, 1.3)), count=1, lights=False)
    (hit,) = outcome.impacts
    frame = round(hit.frame) - 3
    go_to(frame)
    bolt = read_points([outcome.shots])
    lens = change(bpy.data.cameras.new("Camera"), type="ORTHO", ortho_scale=3)
    scene.camera = link("Camera", lens, location=np.add(bolt.mean(axis=0), (0, 0, 5)))
    change(scene.render, engine="CYCLES", resolution_x=48, resolution_y=48, film_transparent=True)
    change(scene.render, motion_blur_shutter=1, frame_map_new=100 * stretch)
    change(scene.render.image_settings, file_format="OPEN_EXR", color_mode="RGBA")
    change(scene.cycles, samples=64, use_denoising=False)
    go_to(frame * stretch)

    def measure_spread(is_blurred):
        """Return the mean and the variance of its light along X, in metres."""
        scene.render.use_motion_blur = is_blurred
        light = render_layer(tmp_path, scene.view_layers[0])[..., 0].sum(axis=0)
        xs = np.arange(48) * 3 / 48
        return np.average(xs, weights=light), np.cov(xs, aweights=light, ddof=0)

    sharp, blurred = measure_spread(False), measure_spread(True)
    close(blurred[0], sharp[0], 0.03)
    # An even smear of length L adds L² / 12 to the variance.
    close(np.sqrt(12 * (blurred[1] - sharp[1])), abs(hit.velocity[0]) / 24 / stretch, 0.06)


def test_a_scorch_mark_appears_at_its_hit_and_stays_on_what_it_struck(tmp_path):
    wall = cube(name="Wall", scale=(0.1, 2, 3))
    animate(wall, "location", {6: (0, 0, 0), 9: (0, 1, 0)})
    (hit,) = api.find_impacts(shot((0.1, 0.3, 0.2), 4, (-1, 0, 0)), wall, scorch=True).impacts
    api.export(tmp_path / "fight.glb", wall, from_zero=False, frame_start=1, frame_end=9)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "fight.glb"))
    go_to(3)
    assert not find_visible_props("Scorch")
    go_to(9)
    points = read_points(find_visible_props("Scorch"))
    close(points[:, 0], 0.1, 0.005)
    close((points.max(axis=0) + points.min(axis=0)) / 2, np.add(hit.location, (0, 1, 0)), 0.01)
