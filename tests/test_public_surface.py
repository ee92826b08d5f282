"""What scripts and files of every release rely on is still there, with the same meaning.

Each surface-N.json is `describe_surface()` of the release with format N. None is made again: a
release that adds to the surface adds a file.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
from pathlib import Path

import bpy
import pytest
from checkout import ROOT
from shield_cast import api
from shield_cast.cli import run
from shield_cast.scene.common.formats import FORMAT

RELEASES = sorted(ROOT.glob("tests/data/surface-*.json"))
ANNOUNCED = {
    *(f"/api/export/{name}/default: False became True" for name in ("from_zero", "deform_only")),
    *(f"/operators/export/{n}/default: False became True" for n in ("from_zero", "deform_only")),
    "/api/find_impacts/sparks/default: 0 became 45",
    "/api/find_impacts/lights/default: False became True",
    "/operators/find_impacts/sparks/default: 0 became 45",
    "/operators/find_impacts/lights/default: False became True",
    "/api/guard/arms/default: False became True",
    "/api/add_volley/lifetime/default: '9' became None",
    "/operators/guard/arms/default: False became True",
    "/settings/guard/to/arms/default: False became True",
    "/api/place_on_meshes/shields/default: False became None",
    "/api/fit_again/margin/default: '0.1' became None",
    "/api/fit_again/follow/default: True became None",
    "/api/fit_again/whole_clip/default: False became None",
    "/api/show_field/look/default: {'colour': ['0.05', '0.42', '1'], 'curved': False, 'glow': '1', "
    "'offset': '0', 'pattern': 'HEXAGONS', 'reach': '20', 'roll': '0', 'shape': 'DISC', "
    "'size': '0', 'spawn': 'SHIELD', 'template': None} became None",
    "/api/show_field/until_struck/default: False became None",
    "/operators/update_stored: gone",
    "/operators/remove_stored: gone",
    "/flags/find-impacts: gone",
    "/api/add_shields/volume/default: 'CYLINDER' became <SlideOn.AUTO: 'AUTO'>",
    "/operators/add_shields/volume/default: 'CYLINDER' became 'AUTO'",
    "/settings/volume/default: 'CYLINDER' became 'AUTO'",
    "/api/add_volley/at/default: 'SHIELDS' became <At.AUTO: 'AUTO'>",
    "/operators/add_volley/at/default: 'SHIELDS' became 'AUTO'",
    "/settings/volley/to/at/default: 'SHIELDS' became 'AUTO'",
    "/api/add_volley/count/default: 20 became None",
    "/settings/volley/to/guard/default: False became True",
    "/settings/last_error: gone",
    "/settings/last_iterations: gone",
}
"""These changes were made on purpose. CHANGELOG.md has the step for a user to take."""
COMMANDS = {
    "add-shields": "--character Guard --hands RIGHT",
    "add-force-field": "--around Guard --shape SPHERE",
    "add-volley": "--character Guard --count 2 --frame-end 20",
    "guard": "--character Guard --frame-end 55 --top-speed 0.01",
    "clear-guard": "--character Guard",
    "place": "",
    "raycast": "--bone shin.L --aim Y --target Floor",
    "bake": "--frame-end 3",
    "impacts": "--frame-end 14",
    "export": "--frame-end 2 --output clip.glb",
}


def to_json_value(value):
    """Return a default as JSON can hold it."""
    if dataclasses.is_dataclass(value):
        return {name: to_json_value(entry) for name, entry in vars(value).items()}
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, tuple | list):
        return [to_json_value(entry) for entry in value]
    if repr(value) == "<factory>":
        return "made anew"
    return "required" if value is inspect.Parameter.empty else value


def describe_api_name(thing):
    """Return the arguments of a function or a class of the API, and a class's properties."""
    if thing is api.ShieldCastError:
        return {"is a ValueError": issubclass(thing, ValueError)}
    described = {}
    for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
        described[parameter.name] = {"default": to_json_value(parameter.default)}
        if parameter.kind != parameter.KEYWORD_ONLY:
            described[parameter.name]["place"] = position
    members = vars(thing) if inspect.isclass(thing) else {}
    return described | {name: {} for name in members if isinstance(members[name], property)}


def describe_properties(rna):
    """Return the type, the default and the enum numbers of each RNA property."""
    described = {}
    for prop in rna.properties:
        entry = {"type": prop.type}
        described[prop.identifier] = entry
        if prop.type == "ENUM":
            entry["numbers"] = {item.identifier: item.value for item in prop.enum_items}
        if prop.type == "POINTER":
            is_group = isinstance(prop.fixed_type, bpy.types.PropertyGroup)
            entry["to"] = (
                describe_properties(prop.fixed_type) if is_group else prop.fixed_type.identifier
            )
        elif getattr(prop, "is_array", False):
            entry["default"] = to_json_value(prop.default_array[:])
        elif prop.type != "COLLECTION":
            entry["default"] = to_json_value(prop.default)
    return described


def describe_flags(command):
    """Return the flags that a command's help lists."""
    with contextlib.redirect_stdout(io.StringIO()) as text:
        assert run("shield-cast", [command, "--help"]) == 0
    return {flag: {} for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", text.getvalue())}


def describe_keys(value):
    """Return the keys of a report, with those of a list's entries merged."""
    if isinstance(value, dict):
        return {key: describe_keys(entry) for key, entry in value.items()}
    merged = {}
    for entry in value if isinstance(value, list) else ():
        for key, inner in describe_keys(entry).items():
            merged[key] = merged.get(key) or inner
    return merged


def describe_report(command):
    """Run a command on the demo, and return the keys of its report."""
    arguments = f"shot.blend {command} {COMMANDS[command]} --report report.json".split()
    assert run("shield-cast", arguments) == 0
    return describe_keys(json.loads(Path("report.json").read_text()))


def describe_surface():
    """Return all that scripts and files can rely on, as nested dictionaries."""
    operators = bpy.ops.shield_cast
    return {
        "api": {name: describe_api_name(getattr(api, name)) for name in api.__all__},
        "operators": {
            name: describe_properties(getattr(operators, name).get_rna_type())
            for name in dir(operators)
        },
        "settings": describe_properties(bpy.context.scene.shield_cast.bl_rna),
        "flags": {command: describe_flags(command) for command in [*COMMANDS, "demo"]},
        "reports": {command: describe_report(command) for command in COMMANDS},
    }


def list_changes(promised, now, path=""):
    """Return a line for each thing that `now` lacks or changes. It may have more."""
    if not isinstance(promised, dict) or not isinstance(now, dict):
        return [] if promised == now else [f"{path}: {promised!r} became {now!r}"]
    changes = []
    for key, entry in promised.items():
        if key in now:
            changes += list_changes(entry, now[key], f"{path}/{key}")
        else:
            changes.append(f"{path}/{key}: gone")
    return changes


@pytest.mark.slow
def test_every_release_is_kept(demo_file):
    assert RELEASES[-1].name == f"surface-{FORMAT}.json"
    now = describe_surface()
    changes = set()
    for release in RELEASES:
        changes.update(list_changes(json.loads(release.read_text()), now))
    assert changes == ANNOUNCED


@pytest.mark.parametrize("now", [{"aim": {"X": 4, "Y": 3}}, {"aim": {"X": 3}}, {"aim": 3}, {}])
def test_a_swap_or_a_loss_would_be_seen(now):
    assert list_changes({"aim": {"X": 3, "Y": 4}}, now)
