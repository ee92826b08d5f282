"""A blocked particle is shaded as Cycles shades the real one."""

import bpy
import numpy as np
import pytest
from farm import without_the_add_on
from flying import emitter, find, into_shots, wall
from oracles import close
from scenes import change, cube, go_to, link
from shield_cast import api
from shield_cast.scene.common.compat import ensure_node_tree

OUTPUTS = ("Index", "Random", "Age", "Lifetime", "Location", "Size", "Velocity")


def glow_by(tree, name):
    emission = tree.nodes.get("Emission") or tree.nodes.new("ShaderNodeEmission")
    absolute = tree.nodes.get("Vector Math") or tree.nodes.new("ShaderNodeVectorMath")
    absolute.operation = "ABSOLUTE"
    tree.links.new(tree.nodes["Particle Info"].outputs[name], absolute.inputs[0])
    tree.links.new(absolute.outputs[0], emission.inputs[0])
    tree.links.new(emission.outputs[0], tree.nodes["Material Output"].inputs[0])


def render(folder):
    for frame in range(1, 15):
        go_to(frame)
    bpy.context.scene.render.filepath = str(folder / "particles.exr")
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(bpy.context.scene.render.filepath)
    return np.reshape(image.pixels[:], (-1, 4))


@pytest.mark.slow
@pytest.mark.parametrize("name", OUTPUTS)
def test_particle_info_gives_the_same_for_blocked_particles(name, tmp_path):
    model = cube(location=(0, 50, 0))
    model.data.materials.append(bpy.data.materials.new("Tracer"))
    tree = ensure_node_tree(model.data.materials[0])
    tree.nodes.new("ShaderNodeParticleInfo")
    glow_by(tree, name)
    links = len(tree.nodes), len(tree.links)
    gun = into_shots(emitter(8, 6, model, lifetime=30, lifetime_random=0.3, size_random=0.5))
    change(gun.particle_systems[0].settings, particle_size=0.15)
    gun.show_instancer_for_render = False
    target = wall()
    target.visible_camera = False
    scene = bpy.context.scene
    lens = change(bpy.data.cameras.new("Camera"), type="ORTHO", ortho_scale=3)
    scene.camera = link("Camera", lens, location=(1.9, 0, 5))
    change(scene.render, engine="CYCLES", resolution_x=32, resolution_y=32, film_transparent=True)
    change(scene.render.image_settings, file_format="OPEN_EXR", color_mode="RGBA")
    change(scene.cycles, samples=1, use_denoising=False)
    real = render(tmp_path)
    assert (real[:, 0] > 0.01).sum() > 10

    quiet = {"look": api.Look("NONE"), "sparks": 0, "lights": False}
    assert find(target, response="VANISH", **quiet).impacts
    api.update_fight()
    assert not gun.modifiers[0].show_render and len(tree.nodes) == links[0] + 2
    with without_the_add_on(tmp_path):
        close(render(tmp_path), real, 0.01)
    api.clear_impacts()
    tree = bpy.data.materials["Tracer"].node_tree
    assert (len(tree.nodes), len(tree.links)) == links
    assert tree.nodes["Particle Info"].outputs[name].links[0].to_node.name == "Vector Math"
