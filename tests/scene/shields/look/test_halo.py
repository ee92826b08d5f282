"""On transparent film, a PNG over black shows the halo that opaque film has."""

import bpy
import numpy as np
import pytest
from oracles import close
from rendering import SIDE, render_apart_from_the_add_on
from scenes import cube
from shield_cast import api
from shield_cast.scene.common.nodes import ShaderTree


def render_png(folder, is_transparent):
    scene = bpy.context.scene
    scene.render.film_transparent = is_transparent
    scene.render.filepath = str(folder / f"{is_transparent}.png")
    bpy.ops.render.render(write_still=True)
    return np.reshape(bpy.data.images.load(scene.render.filepath).pixels[:], (SIDE, SIDE, 4))


@pytest.mark.slow
@pytest.mark.parametrize("view_transform", ["Standard", "AgX", "Filmic"])
def test_a_png_keeps_the_whole_halo(view_transform, tmp_path):
    material, tree = ShaderTree.new_material("Bright", (1, 1, 1, 1))
    tree.show(tree.node("ShaderNodeEmission", [(0.2, 0.5, 1, 1), 6]).first)
    cube(scale=[0.06] * 3).data.materials.append(material)
    render_apart_from_the_add_on(tmp_path, [])
    bpy.context.scene.view_settings.view_transform = view_transform
    api.add_bloom()
    bpy.context.scene.render.image_settings.color_mode = "RGBA"
    opaque, png = (render_png(tmp_path, each) for each in (False, True))
    around = np.ones((SIDE, SIDE), bool)
    around[42:54, 42:54] = False
    over_black = (png[..., :3] * png[..., 3:])[around]
    close(over_black.sum() / opaque[around, :3].sum(), 1, 0.1)
    close(over_black, opaque[around, :3], 0.07)
    assert png[0, 0, 3] < 0.15 and png[48, 48, 3] == 1
