"""The effect layer holds the effect alone, and keeps the ticks that the artist changes."""

import math

import bpy
import numpy as np
import pytest
from farm import without_the_add_on
from fights import post
from oracles import close
from scenes import change, cube, fingerprint, link, reopen
from shield_cast import api
from shield_cast.scene.common.animation import get_drivers
from shield_cast.scene.common.compat import ensure_node_tree


def fire():
    bpy.context.scene.frame_end = 30
    return api.add_volley(post(), count=1).shots


def collect(name, *objects, parent=None):
    collection = bpy.data.collections.new(name)
    (parent or bpy.context.scene.collection).children.link(collection)
    for obj in objects:
        move(obj, collection)
    return collection


def move(obj, collection):
    obj.users_collection[0].objects.unlink(obj)
    collection.objects.link(obj)


def ticks(layer, *path):
    found = bpy.context.scene.view_layers[layer].layer_collection
    for name in path:
        found = found.children[name]
    return found


def test_the_artists_ticks_are_kept(tmp_path):
    fire()
    far = cube(name="Far", location=(9, 9, 9))
    room = collect("Room", link("Lamp", bpy.data.lights.new("Lamp", "SUN")))
    collect("Props", far, parent=room)
    collect("Shown", cube(name="Shown", location=(9, 0, 9)))
    collect("Spare", cube(name="Spare", location=(0, 9, 9)))
    api.add_effect_layer(plate=True)
    ticks(1, "Room").exclude = True
    ticks(1, "Shown").holdout = False
    ticks(2, "Shown").holdout = True
    ticks(0, "Spare").exclude = True
    collect("Late", cube(name="Late", location=(9, 9, 0)))
    ticks(1, "Late").exclude = True
    bpy.data.objects["Sparks"].lightgroup = ""
    bpy.data.collections["Shown"].name = "Renamed"

    reopen(tmp_path / "ticks.blend")
    for _ in range(2):
        api.update_fight()
        effect = bpy.context.scene.view_layers[1]
        effect.update()
        assert {"Lamp", "Far", "Late", "Spare"} & set(effect.objects.keys()) == set()
        assert not ticks(1, "Renamed").holdout and ticks(2, "Renamed").holdout
        assert not bpy.data.objects["Sparks"].lightgroup
    ticks(1, "Room").exclude = ticks(0, "Spare").exclude = False
    api.update_fight()
    effect.update()
    assert {"Lamp", "Far", "Spare"} <= set(effect.objects.keys())
    assert ticks(1, "Room", "Props").holdout


@pytest.mark.slow
def test_a_copy_of_the_layer_is_the_artists():
    fire()
    scene = bpy.context.scene
    api.add_effect_layer()
    bpy.context.window.view_layer = scene.view_layers[1]
    bpy.ops.scene.view_layer_add(type="COPY")
    scene.view_layers[2].name = "Mine"
    bpy.context.window.view_layer = scene.view_layers[0]
    api.update_fight()
    assert bpy.data.objects["Chest"].holdout_get(view_layer=scene.view_layers[2])
    api.remove_effect_layer()
    assert scene.view_layers.keys() == ["ViewLayer", "Mine"]
    assert "no effect layer" in api.remove_effect_layer().summary


def fill_with_fog(tree):
    (output,) = (node for node in tree.nodes if node.type.startswith("OUTPUT"))
    if output.type == "OUTPUT_MATERIAL":
        tree.links.remove(output.inputs["Surface"].links[0])
    fog = tree.nodes.new("ShaderNodeVolumeScatter")
    fog.inputs["Density"].default_value = 0.3
    tree.links.new(fog.outputs[0], output.inputs["Volume"])


def fog_box():
    box = cube(name="Fog", location=(0, 0, 1), scale=(2, 2, 2))
    box.data.materials.append(bpy.data.materials.new("Fog"))
    fill_with_fog(ensure_node_tree(box.data.materials[0]))
    return box


def fog_beside_the_body():
    collect("Set", fog_box(), bpy.data.objects["Chest"])


def fog_beside_the_shields():
    move(fog_box(), bpy.data.collections["Shields"])


def instanced_fog():
    clouds = bpy.data.collections.new("Clouds")
    move(fog_box(), clouds)
    link("Cloud", instance_type="COLLECTION", instance_collection=clouds)


def fog_in_an_instanced_set():
    """The set has a wall behind the character, and is nested in another instance."""
    inner, outer = (bpy.data.collections.new(name) for name in ("Set", "Street"))
    move(fog_box(), inner)
    move(cube(name="Wall", location=(0, 3, 1), scale=(1, 0.1, 1)), inner)
    move(link("Set", instance_type="COLLECTION", instance_collection=inner), outer)
    return link("Street", instance_type="COLLECTION", instance_collection=outer)


def haze():
    world = bpy.context.scene.world = bpy.data.worlds.new("Haze")
    fill_with_fog(ensure_node_tree(world))


def hair():
    curves = bpy.data.hair_curves.new("Hair")
    curves.add_curves([2])
    curves.points.foreach_set("position", [-1, 2, 0.5, 1, 2, 0.5])
    curves.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [0.3, 0.3])
    link("Hair", curves)


def drawing():
    objects = bpy.ops.object
    add = objects.grease_pencil_add if bpy.app.version >= (4, 3) else objects.gpencil_add
    add(type="MONKEY", location=(0, 2, 1))


def render_cover(folder, index):
    """Return the alpha of one view layer."""
    scene = bpy.context.scene
    for layer in scene.view_layers:
        layer.use = layer == scene.view_layers[index]
    scene.render.filepath = str(folder / "layer.exr")
    bpy.ops.render.render(write_still=True)
    return np.array(bpy.data.images.load(scene.render.filepath).pixels[:])[3::4]


def assert_the_layer_is_clear_of(add, folder, engine):
    fire()
    scene = bpy.context.scene
    lens = bpy.data.cameras.new("Camera")
    scene.camera = link("Camera", lens, location=(0, -4, 1.2), rotation_euler=(math.pi / 2, 0, 0))
    change(scene.render, engine=engine, resolution_x=32, resolution_y=32)
    change(scene.render.image_settings, file_format="OPEN_EXR", color_mode="RGBA")
    change(scene.cycles, samples=4, use_denoising=False)
    scene.eevee.taa_render_samples = 2
    api.add_effect_layer()
    alone = render_cover(folder, 1)
    api.remove_effect_layer()

    add()
    before = fingerprint(), {obj: obj.users_collection for obj in scene.objects}
    scene.render.film_transparent = True
    plain = render_cover(folder, 0)
    assert (plain > alone + 0.1).mean() > 0.08
    api.add_effect_layer()
    api.remove_effect_layer()
    assert (fingerprint(), {obj: obj.users_collection for obj in scene.objects}) == before
    if scene.world:
        assert len(scene.world.node_tree.nodes) == 3 and not get_drivers(scene.world.node_tree)
    api.add_effect_layer(plate=True)
    api.update_fight()
    with without_the_add_on(folder):
        close(render_cover(folder, 0).mean(), plain.mean(), 0.03)
        cover = render_cover(folder, 1)
    assert alone.max() > 0.1 and not cover[alone == 0].max() > 0.1
    close(cover.mean(), alone.mean(), 0.002)


@pytest.mark.slow
@pytest.mark.parametrize(
    "add", [fog_box, fog_beside_the_body, fog_beside_the_shields, instanced_fog, haze, hair]
)
def test_the_layer_holds_the_effect_alone(add, tmp_path):
    assert_the_layer_is_clear_of(add, tmp_path, "CYCLES")


@pytest.mark.slow
def test_the_wall_of_a_foggy_instance_still_hides_the_effect(tmp_path):
    assert_the_layer_is_clear_of(fog_in_an_instanced_set, tmp_path, "CYCLES")
    street = change(bpy.data.objects["Street"], location=(0, -5, 0))
    assert not render_cover(tmp_path, 1).any()
    street.hide_render = True
    assert render_cover(tmp_path, 1).max() > 0.1


@pytest.mark.slow
def test_haze_that_eevee_cannot_switch_off_gets_a_warning(tmp_path):
    scene = bpy.context.scene
    haze()
    assert bool(api.add_effect_layer().warnings) == (bpy.app.version[:2] == (4, 3))
    api.remove_effect_layer()
    path = str(tmp_path / "sky.blend")
    bpy.data.libraries.write(path, {scene.world})
    with bpy.data.libraries.load(path, link=True) as (_, linked):
        linked.worlds = ["Haze"]
    scene.world = linked.worlds[0]
    assert "box of fog" in api.add_effect_layer().warnings[0]
    scene.render.engine = "CYCLES"
    assert not api.add_effect_layer().warnings


@pytest.mark.slow
def test_a_drawing_is_not_on_the_layer():
    """Rendering one needs a GPU."""
    fire()
    drawing()
    name = bpy.context.object.name
    api.add_effect_layer(plate=True)
    for layer in bpy.context.scene.view_layers:
        layer.update()
    assert [name in layer.objects for layer in bpy.context.scene.view_layers] == [True, False, True]
