"""A mesh whose material is only a volume stops nothing, unless it is named as a target."""

import bpy
import flying
import pytest
from oracles import close
from scenes import change, cube, guard, link, where
from shield_cast import api
from shield_cast.scene.common.compat import ensure_node_tree

ALONG_X = (-9, 0.1, 0.2), (1, 0, 0)


def fog_material(surface=None):
    material = bpy.data.materials.new("Fog")
    tree = ensure_node_tree(material)
    tree.nodes.clear()
    output = tree.nodes.new("ShaderNodeOutputMaterial")
    tree.links.new(tree.nodes.new("ShaderNodeVolumeScatter").outputs[0], output.inputs["Volume"])
    if surface:
        tree.links.new(tree.nodes.new(surface).outputs[0], output.inputs["Surface"])
    return material


def fog_box(surface=None, half=3):
    box = cube(name="Fog", scale=(half,) * 3)
    box.data.materials.append(fog_material(surface))
    return change(box)


def fog_in_an_instance():
    box = fog_box()
    collection = bpy.data.collections.new("Set")
    box.users_collection[0].objects.unlink(box)
    collection.objects.link(box)
    return link("Set", instance_type="COLLECTION", instance_collection=collection)


def fog_of_nodes():
    return flying.node_object(
        lambda tree, _: tree.set_material(tree.step("MeshCube", {"Size": 6}), fog_material())
    )


def fog_on_the_walls_own_mesh():
    box = link("Fog", bpy.data.objects["Wall"].data, scale=(3, 3, 3))
    box.data.materials.append(None)
    change(box.material_slots[0], link="OBJECT", material=fog_material())


@pytest.mark.slow
@pytest.mark.parametrize(
    "fog",
    [
        fog_box,
        lambda: fog_box("ShaderNodeBsdfTransparent"),
        fog_in_an_instance,
        fog_of_nodes,
        fog_on_the_walls_own_mesh,
    ],
)
def test_rays_shots_and_drops_pass(fog):
    wall = cube(name="Wall")
    fog()
    origin, direction = ALONG_X
    close(api.raycast(origin, direction).location[0, 0], -1)
    close(api.raycast(origin, direction, objects=bpy.context.scene.collection).location[0, 0], -1)
    assert not api.is_blocked(origin, (-2, 0, 0))[0]

    source = api.Source(origin=origin, direction=direction)
    for options in ({}, {"live": True}, {"objects": bpy.context.scene.collection}):
        results = api.place_on_meshes(source, **options).results
        close(where(results[0])[0], -1, 1e-3)
        api.remove(results)

    flying.shot((-1, 0.1, 0.2), 10, (1, 0, 0))
    found = flying.find(response="BOUNCE", frame_start=1, frame_end=20)
    assert [hit.target for hit in found.impacts] == [wall]

    (dropped,) = api.drop_to_surface(link("Dropped", location=(0.1, 0.2, 9))).results
    close(where(dropped)[2], 1)


def test_it_is_hit_when_named_or_when_it_has_a_surface():
    box = fog_box()
    close(api.raycast(*ALONG_X, objects=[box]).location[0, 0], -3)
    flying.shot((-3, 0.1, 0.2), 10, (1, 0, 0))
    close(flying.find([box], frame_start=1, frame_end=12).impacts[0].frame, 10)
    box.data.materials[0] = fog_material("ShaderNodeBsdfGlass")
    close(api.raycast(*ALONG_X).location[0, 0], -3)


def test_a_volley_from_outside_lands_as_it_would_in_clear_air():
    rig = guard()
    api.add_shields(rig)
    gun = link("Gun", location=(6, -6, 1.5))

    def landings():
        volley = api.add_volley(rig, guns=[gun], count=3, frame_start=20, frame_end=40)
        found = [(hit.frame, *hit.location) for hit in volley.impacts]
        api.remove(volley.shots)
        return found

    clear = landings()
    fog_box()
    assert len(clear) >= 3
    close(landings(), clear)
