"""Bloom, in the artist's compositor and in the files that a render writes."""

import bpy
import numpy as np
import pytest
from oracles import close
from rendering import SIDE, render_apart_from_the_add_on
from scenes import cube, ops
from shield_cast import api
from shield_cast.scene.common.compat import COMPOSITOR_OUTPUT, get_compositors, start_compositor
from shield_cast.scene.common.nodes import ShaderTree, Tree
from shield_cast.scene.shields.look.bloom import has_bloom

HALO = np.s_[20:26, 45:51]


def lamp():
    """A small, bright ball in the middle of the picture."""
    ball = cube(scale=[0.12] * 3)
    material, tree = ShaderTree.new_material("Bright", (1, 1, 1, 1))
    tree.show(tree.node("ShaderNodeEmission", [(0.2, 0.5, 1, 1), 20]).first)
    ball.data.materials.append(material)


def pixels(path):
    return np.reshape(bpy.data.images.load(str(path)).pixels[:], (SIDE, SIDE, 4))


def file_output(tree, folder, source):
    node = tree.nodes.new("CompositorNodeOutputFile")
    if hasattr(node, "directory"):
        node.directory, node.file_name, node.format.media_type = str(folder), "", "IMAGE"
        node.file_output_items.new("RGBA", "Image")
    else:
        node.base_path = str(folder)
    node.format.file_format, node.format.color_mode = "PNG", "RGBA"
    tree.links.new(source, node.inputs[0])
    return node


def test_bloom_joins_the_artists_nodes_and_comes_out_again():
    scene = bpy.context.scene
    api.add_bloom()
    (tree,) = get_compositors(scene)
    blur = tree.nodes.new("CompositorNodeBlur")
    api.remove_bloom()
    (link_,) = (each for each in tree.links if each.to_node.bl_idname == COMPOSITOR_OUTPUT)
    source, end = link_.from_socket, link_.to_socket
    tree.links.new(source, blur.inputs[0]), tree.links.new(blur.outputs[0], end)

    def wiring():
        return {(each.from_node.name, each.to_node.name) for each in tree.links}

    before, count = wiring(), len(tree.nodes)
    assert not api.add_bloom().warnings and ops.add_bloom() == {"FINISHED"}
    assert wiring() - before == {
        (blur.name, "Shield Cast Bloom"),
        ("Shield Cast Bloom", end.node.name),
    }
    ops.remove_bloom()
    assert wiring() == before and len(tree.nodes) == count


def test_the_halo_is_in_a_transparent_png_and_an_exr_keeps_its_alpha(tmp_path):
    lamp(), api.add_bloom()
    (opaque,) = render_apart_from_the_add_on(tmp_path, [1])
    bpy.context.scene.render.film_transparent = True
    bpy.context.scene.render.image_settings.color_mode = "RGBA"
    (png,) = render_apart_from_the_add_on(tmp_path, [1])
    around = np.ones((SIDE, SIDE), bool)
    around[36:60, 36:60] = False
    over_black = png[..., :3] * png[..., 3:]
    assert over_black[around].sum() > 0.5 * opaque[around, :3].sum() > 100

    render = bpy.context.scene.render
    render.image_settings.color_mode = "RGB"
    close(render_apart_from_the_add_on(tmp_path, [1])[0][around], opaque[around], 0.01)
    render = bpy.context.scene.render
    render.image_settings.file_format, render.image_settings.color_mode = "OPEN_EXR", "RGBA"
    render.filepath = str(tmp_path / "film.exr")
    bpy.ops.render.render(write_still=True)
    exr = pixels(tmp_path / "film.exr")
    assert exr[around, 3].max() == 0 and exr[HALO][..., 2].min() > 0


def test_a_file_output_of_the_image_glows_and_a_pass_does_not(tmp_path):
    lamp()
    scene = bpy.context.scene
    scene.render.film_transparent = scene.view_layers[0].use_pass_emit = True
    start_compositor(scene)
    (tree,) = get_compositors(scene)
    tree.nodes.clear()
    layers = tree.nodes.new("CompositorNodeRLayers")
    emitted = next(socket for socket in layers.outputs if socket.name in {"Emit", "Emission"})
    file_output(tree, tmp_path / "image", layers.outputs[0])
    file_output(tree, tmp_path / "pass", emitted)
    api.add_bloom()
    render_apart_from_the_add_on(tmp_path, [1])
    image, emission = (pixels(*(tmp_path / name).glob("*.png"))[HALO] for name in ("image", "pass"))
    assert (image[..., 2] * image[..., 3]).min() > 0.03 and emission[..., :3].max() == 0
    api.remove_bloom()
    (tree,) = get_compositors(bpy.context.scene)
    assert {each.from_node.type for each in tree.links} == {"R_LAYERS"}
    assert not tree.animation_data.drivers


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="Scenes have one tree until Blender 5.3")
@pytest.mark.parametrize("is_rendered", [False, True])
@pytest.mark.parametrize("is_first", [False, True])
def test_beside_another_effect(is_first, is_rendered, tmp_path):
    lamp()
    if is_first:
        api.add_bloom()
    tree = Tree.group("Grade", "CompositorNodeTree")
    effects = bpy.context.scene.compositor_effects
    effect = effects.new("Grade")
    effect.node_group = tree.finish({"Image": ("Color", tree.input("Image", "Color"))})
    effect.enable_for_render, effect.is_active = is_rendered, True
    api.add_bloom()
    assert sum("Bloom" in node.name for each in effects for node in each.node_group.nodes) == 1
    assert render_apart_from_the_add_on(tmp_path, [1])[0][HALO][..., 2].min() > 0.03
    api.remove_bloom()
    assert not has_bloom(bpy.context.scene)
    assert [each.name for each in bpy.context.scene.compositor_effects] == ["Grade"]
