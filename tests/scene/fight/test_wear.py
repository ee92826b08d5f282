"""Shields that wear down, break and come back."""

import math

import bpy
import fights
import flying
import numpy as np
import pytest
from drawn import world_triangles
from farm import without_the_add_on
from fights import body_hits_listed, breaking, fighter
from oracles import close
from rendering import SIDE, render_apart_from_the_add_on
from scenes import animate, cube, fingerprint, go_to, link, node, refused, select, sphere
from shield_cast import api
from shield_cast.operators.watching import is_outdated
from shield_cast.solvers.wear import Charge, DamageEvent

RANGE = {"frame_start": 1, "frame_end": 130}


@pytest.fixture(params=["shield", "field"])
def barrier(request):
    """Return a shield or a force field at x = 1, before a body at the origin."""
    cube(name="Body", scale=(0.2,) * 3)
    ball = sphere(1)
    if request.param == "field":
        api.show_field(ball)
        return ball
    source = api.Source(origin=(0, 0, 0), direction=(1, 0, 0))
    return api.place_shield(source, cylinder=ball, look=api.Look(size=0.8)).results[0]


def fire(frames, y=0.02, z=0.01):
    """Add a shot along -X for each frame, which is at x = 1 on that frame."""
    paths = [{at - 9: (10, y, z), at + 9: (-8, y, z)} for at in frames]
    shots = [animate(link("Shot"), "location", path) for path in paths]
    for shot in shots:
        flying.into_shots(shot)
    return shots


def stopped(found):
    """Return for each impact whether a shield took it."""
    return [hit.kind != "BODY" for hit in found.impacts]


def is_drawn(obj, frame):
    go_to(frame)
    return bool(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.polygons)


def shards():
    return [obj for obj in bpy.data.objects if obj.name.startswith("Shards")]


@pytest.mark.slow
@pytest.mark.parametrize("response", ["PASS", "VANISH"])
def test_three_meet_the_shield_and_three_the_body(barrier, response):
    fire(range(10, 70, 10))
    body = bpy.data.objects["Body"]
    found = flying.find([body], damage=0.34, response=response)
    assert stopped(found) == [True] * 3 + [False] * 3
    assert [hit.broke for hit in found.impacts] == [False, False, True, False, False, False]
    assert breaking() == [2]
    assert [is_drawn(barrier, frame) for frame in (50, 29, 31, 5)] == [False, True, False, True]
    assert stopped(flying.find([body], damage=0.34, recharge=3)) == [True] * 6
    assert not shards()


@pytest.mark.slow
def test_it_comes_back_when_it_is_full(barrier):
    # It breaks on frame 10, waits 6 frames, and fills in 24.
    fire([10, 20, 39.5, 40.5])
    found = flying.find(damage=1, recharge=1, **RANGE)
    assert stopped(found) == [True, False, False, True]
    assert [is_drawn(barrier, frame) for frame in (30, 38, 41)] == [False, True, False]
    for frame, is_whole in ((5, True), (30, False), (40.2, True)):
        go_to(frame)
        assert api.is_blocked((2, 0, 0), (0.5, 0, 0))[0] == is_whole


def test_hits_within_one_substep_are_taken_in_order(barrier):
    fire([10.2, 10.05, 10.15, 10.1])
    found = flying.find(damage=0.5, **RANGE)
    close([hit.frame for hit in found.impacts if hit.target == barrier], [10.05, 10.1], 0.01)


def test_a_shots_own_damage(barrier):
    heavy, _ = fire([10, 20])
    heavy["damage"] = 1
    assert stopped(flying.find(**RANGE)) == [True, False]
    assert stopped(flying.find(damage=0.1, **RANGE)) == [True, False]
    heavy["damage"] = -1
    with refused('damage of "Shot'):
        flying.find(damage=0.1, **RANGE)


@pytest.mark.parametrize("name", ["damage", "recharge", "recharge_delay", "shard_speed"])
@pytest.mark.parametrize("value", [-0.1, math.nan, math.inf])
def test_bad_values(name, value):
    fire([10])
    flying.wall()
    with refused(name):
        flying.find(**{name: value})


@pytest.mark.slow
def test_wear_leaves_the_shields_own_keys_and_comes_off_with_no_trace(barrier):
    fire(range(10, 70, 10))
    animate(barrier, '["strength"]', {1: 1, 45: 1, 46: 0, 55: 0, 56: 1})
    go_to(35)
    bpy.data.collections["Shots"].use_fake_user = True
    bpy.data.orphans_purge(do_recursive=True)
    before = fingerprint()
    runs = [flying.find(damage=0.5, recharge=8, recharge_delay=0.5, **RANGE) for _ in range(2)]
    assert stopped(runs[0]) == stopped(runs[1]) == [True, True, False, True, False, True]
    assert not is_outdated()
    api.clear_impacts()
    bpy.data.orphans_purge(do_recursive=True)
    assert fingerprint() == before and is_drawn(barrier, 25)


@pytest.mark.slow
def test_two_searches_wear_one_shield(barrier):
    early, late = fire([10, 30, 50]), fire([20, 40])
    body = bpy.data.objects["Body"]
    assert stopped(api.find_impacts(early, body, damage=0.3, name="A", **RANGE)) == [True] * 3
    assert stopped(api.find_impacts(late, body, damage=0.4, name="B", **RANGE)) == [True, False]
    assert len(body_hits_listed()) == 2 and not is_drawn(barrier, 31)
    api.clear_impacts("B")
    assert not body_hits_listed() and is_drawn(barrier, 51)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [0, 0.6])
def test_break_here(barrier, damage):
    fire(range(10, 70, 10))
    flying.find(damage=damage, **RANGE)
    api.break_here(barrier, 45)
    assert stopped(api.update_impacts()) == [True] * 4 + [False] * 2
    assert [is_drawn(barrier, frame) for frame in (44, 45)] == [True, False]
    api.break_here(api.update_impacts().impacts[2])
    assert breaking() == [2]
    select()
    go_to(21)
    bpy.ops.shield_cast.break_here()
    assert breaking() == [1]
    bpy.ops.shield_cast.cancel_break(shield=barrier.name)
    assert sum(stopped(api.update_impacts())) == (2 if damage else 6)
    with refused("cannot break"):
        api.break_here(bpy.data.objects["Body"], 3)


def test_shards_start_as_the_shield_and_fly_without_the_add_on(barrier, tmp_path):
    fire([10])
    whole = world_triangles([barrier]).reshape(-1, 3)
    flying.find(damage=1, **RANGE)

    def points(frame):
        go_to(frame)
        return world_triangles(shards()).reshape(-1, 3)

    later, start = points(18), points(10.02)
    close([start.min(axis=0), start.max(axis=0)], [whole.min(axis=0), whole.max(axis=0)], 0.12)
    assert later[:, 0].mean() < start[:, 0].mean() - 0.05
    assert not len(points(9)) and not len(points(45))
    name = barrier.name
    with without_the_add_on(tmp_path):
        close(points(18), later)
        assert not is_drawn(bpy.data.objects[name], 18)


@pytest.mark.slow
def test_it_breaks_along_the_cracks_that_it_shows(barrier, tmp_path):
    barrier["pattern"], barrier["glow"] = 2, 0.2
    barrier.scale.y *= 1.2
    fire([5], 0.12, 0.1)
    fire([10], -0.12, -0.1)
    fire([30])
    flying.find([barrier], damage=0.34, response="VANISH", sparks=0, lights=False)
    go_to(api.impacts()[-1].frame + 0.01)
    (effect,) = shards()
    mesh = effect.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    points = np.array([vertex.co for vertex in mesh.vertices])
    uses = np.bincount([loop.edge_index for loop in mesh.loops])
    borders = points[np.array([edge.vertices for edge in mesh.edges])[uses == 1]].mean(axis=1)
    borders = borders[(borders[:, 0] > 0) & (np.hypot(*borders[:, 1:].T) < 0.3)]
    bpy.data.objects["Body"].hide_render = True
    (picture,) = render_apart_from_the_add_on(tmp_path, [29])
    columns, rows = ((borders[:, 1:] / 1.2 + 0.5) * SIDE).astype(int).T
    is_crack = picture[..., 1] > np.quantile(picture[28:68, 28:68, 1], 0.6)
    assert is_crack[rows, columns].mean() > 0.68 and is_crack[rows + 3, columns + 3].mean() < 0.55


@pytest.mark.slow
@pytest.mark.parametrize("hits", [1, 3])
def test_the_pieces_keep_the_colour_that_it_had(barrier, hits, tmp_path):
    barrier.color, barrier["glow"] = (0.05, 1, 0.05, 1), 0.15
    fire([30, 5, 10][:hits])
    flying.find([barrier], damage=1 / hits, look=api.Look("NONE"), sparks=0, lights=False)
    bpy.data.objects["Body"].hide_render = True
    pictures = render_apart_from_the_add_on(tmp_path, [29, 31, 35, 39])
    sums = np.array([(picture[..., :3] ** 2.2).sum(axis=(0, 1)) for picture in pictures])
    whole, *pieces = sums / sums.sum(axis=1, keepdims=True)
    close(pieces, [pieces[0]] * 3, 0.04)
    close(pieces[0], whole, 0.13)


def test_shard_speed_is_how_fast_they_fly_and_fade(barrier):
    fire([10])

    def pieces(speed, age):
        (hit,) = flying.find([barrier], damage=1, shard_speed=speed, response="VANISH").impacts
        go_to(hit.frame + age)
        return world_triangles(shards())

    usual = pieces(1, 12)
    assert len(usual) and not len(pieces(4, 12))
    close(pieces(0.25, 48), usual, 1e-3)
    with refused("shard_speed"):
        pieces(0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [0, 1])
def test_no_flash_hangs_where_it_was(barrier, damage):
    fire([10])
    flying.find([barrier], damage=damage, response="VANISH", duration=40)
    if not damage:
        api.break_here(barrier, 14)
    broke = 10 if damage else 14
    for frame, is_lit in ((broke + 0.5, True), (broke + 2, False)):
        go_to(frame)
        assert bool(len(world_triangles([bpy.data.objects["Flashes"]]))) == is_lit
        assert (bpy.data.objects["Flash Light"]["lit"] > 0) == is_lit


@pytest.mark.slow
def test_each_break_has_its_own_pieces_and_none_is_left_over(barrier):
    fire([10, 70])
    counts = []
    for _ in range(2):
        flying.find([barrier], damage=1, recharge=1, response="VANISH", **RANGE)
        counts.append([len(bpy.data.objects), len(bpy.data.meshes), len(bpy.data.node_groups)])
    assert counts[0] == counts[1]
    for frame, are_flying in ((75, True), (9, False), (60, False), (15, True)):
        go_to(frame)
        assert bool(len(world_triangles(shards()))) == are_flying


def test_shards_carry_the_shields_own_motion():
    ball = sphere(1)
    api.show_field(ball)
    animate(ball, "location", {1: (0, 0, 0), 11: (0, 5, 0), 12: (0, -9, 0)})
    api.break_here(ball, 10)
    go_to(13)
    close(world_triangles(shards())[..., 1].mean(), 4.5 + 12 * (1 - math.exp(-2.2 / 8)) / 2.2, 0.1)
    api.remove([ball])
    assert not bpy.data.objects[:]


def test_a_half_dissolved_field_blocks_only_where_it_is_seen():
    ball = sphere(1)
    api.show_field(ball)
    ball["strength"] = 0.45
    ball.update_tag()
    starts, ends = [(2, 0, 0.6), (2, 0, -0.5)], [(-2, 0, 0.6), (-2, 0, -0.5)]
    assert api.is_blocked(starts, ends).tolist() == [False, True]
    assert api.raycast(starts, (-1, 0, 0), objects=[ball]).hit.tolist() == [False, True]
    # From above, it comes in through the gap and meets the inside.
    flying.shot((0, 0, 0), 10, (0, 0, -1))
    (hit,) = flying.find([ball], **RANGE).impacts
    close(hit.location, (0, 0, -1), 1e-3)


@pytest.mark.slow
def test_a_volley_wears_and_guard_sends_only_what_is_whole():
    rig = fights.fighter()
    volley = api.add_volley(rig, count=8, at="BODY", damage=0.34)
    guarded = api.guard(rig, volley.shots)
    found = guarded.searches["Volley"]
    firsts = fights.firsts(found)
    assert sum(hit.broke for hit in found.impacts) == 2
    assert sum(hit.kind == "SHIELD" for hit in firsts) == 6
    assert {shot.name for shot in guarded.unblocked} == {h.name for h in firsts if h.kind == "BODY"}
    again = api.guard(rig, volley.shots).searches["Volley"]
    close([hit.frame for hit in again.impacts], [hit.frame for hit in found.impacts])


@pytest.mark.slow
def test_an_export_shows_it_gone(barrier, tmp_path):
    fire([10])
    flying.find(damage=1, recharge=1, **RANGE)
    name = barrier.name
    go_to(20)
    api.export(tmp_path / "clip.glb", frame_start=1, frame_end=50, from_zero=False)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "clip.glb"))
    back = node(name)
    widths = []
    for frame in (5, 20, 45):
        go_to(frame)
        widths.append(back.dimensions.length)
    assert widths[0] > 0.5 and widths[1] < 1e-3 and abs(widths[2] - widths[0]) < 1e-3


def test_charge_against_small_steps():
    random = np.random.default_rng(0)
    for _ in range(20):
        frames = np.sort(random.choice(np.arange(1, 200), 15, replace=False)) + 0.005
        damage, rate, delay = random.uniform(0.1, 0.7), random.uniform(0.01, 0.1), 5
        charge, level, waited, is_down = Charge(), 1.0, 0.0, False
        for tick in range(20_000):
            waited += 0.01
            level = min(level + rate * 0.01 * (waited > delay), 1)
            is_down &= level < 1
            frame = tick / 100 + 0.005
            if tick % 100 == 0 and frame in frames:
                assert charge.is_broken(frame) == is_down or level > 0.995
                if not charge.is_broken(frame):
                    level, waited = max(level - damage, 0), 0.0
                    is_down = not level
                charge = charge.struck(DamageEvent(frame, damage, rate, delay))
                close(charge.at(frame), level, 0.02)


@pytest.mark.slow
def test_a_break_stays_on_its_shot_as_a_guard_recoils_and_a_note_moves_it():
    rig = fighter()
    volley = api.add_volley(rig, count=4, at="BODY", guard=True, frame_end=50).shots
    hit = [hit for hit in api.impacts() if hit.kind == "SHIELD"][-1]
    api.break_here(hit)
    for note in ({"size": 0.05}, {"frame": api.shots_of(volley)[-1].frame + 3}):
        api.edit_shot(volley, hit.name, **note)
        assert [impact.name for impact in api.impacts() if impact.broke] == [hit.name]
        assert not body_hits_listed() and not api.is_out_of_date()
