"""An export follows glTF's rules and Godot's, and leaves the artist's window and files alone."""

import json
import math
import sys
import types

import bpy
import numpy as np
import pytest
from fights import fighter
from flying import shot
from oracles import close
from scenes import animate, change, cube, go_to, guard, link, modify, scatter
from shield_cast import api

LIGHTS = "KHR_lights_punctual"


class Exported:
    """A short clip, exported as glTF and read back."""

    def __init__(self, folder, *objects, **options):
        path = folder / "clip.gltf"
        outcome = api.export(path, objects, **({"frame_start": 1, "frame_end": 5} | options))
        self.warnings = " ".join(outcome.warnings)
        self.document = json.loads(path.read_text())
        self.buffer = path.with_suffix(".bin").read_bytes()
        self.nodes = {node.get("name"): node for node in self.document["nodes"]}

    def read(self, index):
        accessor = self.document["accessors"][index]
        start = self.document["bufferViews"][accessor["bufferView"]]["byteOffset"]
        width = 1 if accessor["type"] == "SCALAR" else int(accessor["type"][-1])
        values = np.frombuffer(self.buffer, np.float32, accessor["count"] * width, start)
        return values.reshape(-1, width)

    def read_keys(self):
        """Return the values of each channel, by its pointer or by its node's name and its path."""
        (clip,) = self.document["animations"]
        keys = {}
        for channel in clip["channels"]:
            target = channel["target"]
            if "node" in target:
                name = self.document["nodes"][target["node"]]["name"], target["path"]
            else:
                name = target["extensions"]["KHR_animation_pointer"]["pointer"]
            keys[name] = self.read(clip["samplers"][channel["sampler"]]["output"])
        return keys

    def read_points(self, name):
        primitives = self.document["meshes"][self.nodes[name]["mesh"]]["primitives"]
        return np.concatenate([self.read(part["attributes"]["POSITION"]) for part in primitives])


def add_lamp(kind, **settings):
    return link(kind.title(), change(bpy.data.lights.new(kind.title(), kind), **settings))


def export_with_blender(folder, frame):
    """Return the document that Blender's own exporter writes for one frame."""
    go_to(frame)
    path = folder / "own.gltf"
    options = {"export_cameras": True, "export_lights": True, "export_current_frame": True}
    bpy.ops.export_scene.gltf(filepath=str(path), export_format="GLTF_SEPARATE", **options)
    return json.loads(path.read_text())


def test_only_an_import_hint_that_was_meant_stays_in_a_name(tmp_path):
    names = ["Armored Vehicle", "Front wheel.001", "Wall-col", "Door-col", "Wheel", "Big colt"]
    objects = [cube(name=name, location=(0, 3 * row, 0)) for row, name in enumerate(names)]
    api.find_impacts(shot((1, 9, 0), 3, (-1, 0, 0)), objects[3])
    exported = Exported(tmp_path, *objects)
    wanted = {"ArmoredVehicle", "Frontwheel_001", "Wall_col", "Doorcol", "Wheel", "Big_colt"}
    assert wanted <= exported.nodes.keys()
    assert 'the import hint of "Door-col"' in exported.warnings
    assert "Wall" not in exported.warnings


def test_what_another_add_on_puts_in_the_file_changes_nothing_and_stays(tmp_path, monkeypatch):
    api.add_shields(guard())
    plain = Exported(tmp_path).read_keys()

    class Extension:
        def gather_node_hook(self, node, obj, settings):
            node.extensions = {**(node.extensions or {}), "ACME_tag": {"layer": 1}}

        def gather_gltf_extensions_hook(self, document, settings):
            document.extras = {"acme": 1}

    module = types.ModuleType("acme")
    module.glTF2ExportUserExtension = Extension
    monkeypatch.setitem(sys.modules, "acme", module)
    addons = bpy.context.preferences.addons
    addons.new().module = "acme"
    try:
        exported = Exported(tmp_path)
    finally:
        addons.remove(addons["acme"])
    assert "ACME_tag" in exported.nodes["Shield_hand_L"]["extensions"]
    assert exported.document["extras"].keys() == {"acme", "shield_cast"}
    for name, values in exported.read_keys().items():
        close(values, plain[name], 1e-6)


@pytest.mark.parametrize("fit", ["AUTO", "VERTICAL"])
def test_a_zoom_and_a_fade_match_blenders_own_export_of_each_frame(fit, tmp_path):
    change(bpy.context.scene.render, resolution_x=600, resolution_y=800)
    camera = link("Camera", change(bpy.data.cameras.new("Camera"), sensor_fit=fit))
    lamp = add_lamp("SPOT", color=(1, 0.5, 0.2))
    animate(camera.data, "lens", {1: 20, 5: 80})
    animate(lamp.data, "energy", {1: 0, 5: 40})
    animate(lamp.data, "spot_size", {1: 0.5, 5: 2})
    go_to(3)
    exported = Exported(tmp_path, camera, lamp)
    keys = exported.read_keys()
    assert not exported.warnings
    assert "KHR_animation_pointer" in exported.document["extensionsUsed"]
    (light,) = exported.document["extensions"][LIGHTS]["lights"]
    assert light["intensity"] == 0
    close(light["color"], (1, 0.5, 0.2))
    close(exported.document["cameras"][0]["perspective"]["aspectRatio"], 0.75)
    for frame in (2, 5):
        own = export_with_blender(tmp_path, frame)
        (own_light,) = own["extensions"][LIGHTS]["lights"]
        wanted = {
            "/cameras/0/perspective/yfov": own["cameras"][0]["perspective"]["yfov"],
            f"/extensions/{LIGHTS}/lights/0/intensity": own_light["intensity"],
        }
        for name, angle in own_light["spot"].items():
            wanted[f"/extensions/{LIGHTS}/lights/0/spot/{name}"] = angle
        for pointer, value in wanted.items():
            close(keys[pointer][frame - 1] / value, 1, 1e-4)


def test_a_lamp_that_is_keyed_hidden_goes_dark(tmp_path):
    lamp = add_lamp("POINT")
    animate(lamp, "hide_render", {1: False, 4: True})
    keys = Exported(tmp_path, lamp).read_keys()[f"/extensions/{LIGHTS}/lights/0/intensity"]
    assert keys[0] > 0 == keys[-1]


def test_cones_and_colours_are_within_the_limits_of_gltf(tmp_path):
    wide = add_lamp("SPOT", spot_size=math.pi, spot_blend=0, color=(4, 2, 1))
    document = Exported(tmp_path, add_lamp("AREA"), wide).document
    lights = document["extensions"][LIGHTS]["lights"]
    assert len(lights) == 2 and "KHR_animation_pointer" not in document["extensionsUsed"]
    for light in lights:
        assert 0 <= light["spot"]["innerConeAngle"] < light["spot"]["outerConeAngle"] < math.pi / 2
        assert max(light["color"]) == 1
    # The area light's factor and the colour's peak are both four.
    close(lights[0]["intensity"], lights[1]["intensity"], 1e-2)


def test_keys_that_a_format_has_no_place_for_are_named(tmp_path):
    camera = link("Camera", bpy.data.cameras.new("Camera"))
    lamp = add_lamp("POINT")
    animate(camera.data, "shift_x", {1: 0, 5: 1})
    animate(lamp.data, "energy", {1: 0, 5: 40})
    warning = 'Left out: some keys on the settings of "{}"'
    assert Exported(tmp_path, camera, lamp).warnings == warning.format("Camera")
    camera.data.animation_data_clear()
    animate(camera.data, "lens", {1: 20, 5: 80})
    outcome = api.export(tmp_path / "clip.fbx", [camera, lamp], from_zero=False, frame_end=5)
    assert outcome.warnings == (warning.format("Point"),)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.fbx(filepath=str(tmp_path / "clip.fbx"), anim_offset=0)
    go_to(3)
    close(bpy.data.objects["Camera"].data.lens, 50, 0.01)


def test_a_keyed_colour_travels_for_that_shield_alone(tmp_path):
    keyed, plain = api.add_shields(guard()).results
    animate(keyed, "color", {1: (1, 0, 0, 1), 5: (0, 1, 0, 1)})
    exported = Exported(tmp_path)
    assert not exported.warnings
    meshes = exported.document["meshes"]
    index, plain_index = (
        meshes[exported.nodes[name]["mesh"]]["primitives"][0]["material"]
        for name in ("Shield_hand_L", "Shield_hand_R")
    )
    keys = exported.read_keys()[f"/materials/{index}/emissiveFactor"]
    close(keys[::2], [(1, 0, 0), (0.5, 0.5, 0), (0, 1, 0)], 1e-5)
    close(exported.document["materials"][plain_index]["emissiveFactor"], plain.color[:3], 1e-5)


def test_a_dome_ends_at_its_floor(tmp_path):
    (field,) = api.add_force_field(guard(), shape="ELLIPSOID", margin=0.7).results
    go_to(1)
    exported = Exported(tmp_path, frame_end=2)
    (node,) = exported.document["extras"]["shield_cast"]["clips"][0]["shields"]
    x, y, z = exported.read_points(node["node"]).T
    heights = np.array(field.matrix_world)[2] @ [x, -z, y, np.ones_like(x)]
    close(heights.min(), field["_ground"], 1e-4)
    assert not exported.warnings


def test_instances_and_what_only_renders_are_in_the_mesh(tmp_path):
    posts = cube(name="Posts")
    scatter(posts, 3, 4)
    fence = cube(name="Fence")
    modify(fence, "ARRAY", count=3, show_viewport=False)
    crates = change(bpy.data.collections.new("Crates"), instance_offset=(1, 0, 0))
    crate = cube(location=(5, 0, 0))
    crate.users_collection[0].objects.unlink(crate)
    crates.objects.link(crate)
    stack = link("Stack", instance_type="COLLECTION", instance_collection=crates)
    exported = Exported(tmp_path, posts, fence, stack)
    for name, ends in {"Posts": (-1, 9), "Fence": (-1, 5), "Stack": (3, 5)}.items():
        x = exported.read_points(name)[:, 0]
        close((x.min(), x.max()), ends, 1e-5)
    assert "Stack" not in exported.warnings


def test_each_format_has_its_own_data(tmp_path):
    body = cube()
    names = ["fight.glb", "fight.fbx", "fight.gltf"]
    for name in names:
        api.export(tmp_path / name, body, frame_end=2)
    for name in names:
        assert json.loads((tmp_path / f"{name}.hits.json").read_text())["file"] == name


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_the_window_stays_as_it_was(suffix, tmp_path):
    scene = bpy.context.scene
    window = bpy.context.window_manager.windows[0]
    scene.camera = link("Camera", bpy.data.cameras.new("Camera"))
    window.view_layer = scene.view_layers.new("Second")
    (space,) = (area.spaces.active for area in window.screen.areas if area.type == "VIEW_3D")
    space.use_local_camera = True
    space.camera = link("Witness", bpy.data.cameras.new("Witness"))
    space.region_3d.view_perspective = "CAMERA"
    api.export(tmp_path / f"clip.{suffix}", [cube(), scene.camera], frame_end=2)
    assert (window.scene, window.view_layer.name) == (scene, "Second")
    assert (scene.camera.name, space.camera.name) == ("Camera", "Witness")
    assert space.region_3d.view_perspective == "CAMERA"


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
@pytest.mark.parametrize("by_override", [False, True])
def test_a_view_layer_that_was_never_shown_exports_the_same(by_override, suffix, tmp_path):
    api.add_volley(fighter(), count=2, frame_end=20)
    api.export(tmp_path / f"first.{suffix}", frame_end=25)
    layer = bpy.context.scene.view_layers.new("Second")
    if not by_override:
        bpy.context.window_manager.windows[0].view_layer = layer
    with bpy.context.temp_override(**({"view_layer": layer} if by_override else {})):
        api.export(tmp_path / f"second.{suffix}", frame_end=25)
    first, second = (
        json.loads((tmp_path / f"{name}.{suffix}.hits.json").read_text())["clips"]
        for name in ("first", "second")
    )
    assert first == second and first[0]["impacts"]


def test_a_view_layer_that_was_never_shown_needs_no_solve_to_come_first(tmp_path):
    api.add_shields(guard())
    window = bpy.context.window_manager.windows[0]
    window.view_layer = bpy.context.scene.view_layers.new("Second")
    assert {"Guard_Body", "Shield_hand_L"} <= Exported(tmp_path).nodes.keys()


@pytest.mark.slow
def test_hiding_something_to_work_changes_no_export(tmp_path):
    rig = fighter()
    api.add_volley(rig, count=2, frame_end=20)
    shown = Exported(tmp_path, frame_end=25).read_keys()
    bpy.data.objects["Shield hand.R"].hide_viewport = True
    for name in ("Shield hand.L", "Guard Body", "Volley", "Sparks"):
        bpy.data.objects[name].hide_set(True)
    hidden = Exported(tmp_path, frame_end=25).read_keys()
    assert hidden.keys() == shown.keys()
    for name, values in hidden.items():
        close(values, shown[name], 1e-5)
    assert not bpy.data.objects["Shield hand.R"].visible_get()
