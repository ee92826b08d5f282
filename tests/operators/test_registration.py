"""What is registered can be found in the source, and goes away again."""

import ast

import bpy
from checkout import ROOT
from scenes import run_apart

SCRIPT = f"""
import importlib, sys
sys.path.append({str(ROOT / "tools")!r})
import bpy, checkout

def list_registered():
    types = [name for name in dir(bpy.types) if name.startswith("SHIELD_CAST")]
    properties = bpy.types.Scene.bl_rna.properties.keys()
    properties += bpy.types.WindowManager.bl_rna.properties.keys()
    return types + [name for name in properties if "shield" in name]

with checkout.enabled():
    extension, registered = sys.modules[checkout.EXTENSION], list_registered()
    old_bake = extension.api.bake
    extension.unregister()
    assert registered and not list_registered()
    importlib.reload(extension).register()
    assert list_registered() == registered and extension.api.bake is not old_bake
    assert bpy.ops.shield_cast.place_shield() == {{"FINISHED"}}
assert not list_registered()
"""


def test_it_unregisters_and_reloads_cleanly():
    # This needs a process of its own, as the other tests hold on to the loaded modules.
    run_apart(SCRIPT)


def find_class_statements(folder):
    """Return the classes that are written out at the top level of the folder's modules, by name."""
    statements = {}
    for path in (ROOT / folder).glob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                assert node.name not in statements, node.name
                statements[node.name] = node
    return statements


def read_constants(statement):
    """Return the literal values that the body of a class statement assigns, by name."""
    constants = {}
    for node in statement.body:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            constants[node.targets[0].id] = node.value.value
    return constants


def test_each_registered_operator_has_a_class_statement_of_its_own():
    statements = find_class_statements("operators")
    registered = {f"SHIELD_CAST_OT_{name}": name for name in dir(bpy.ops.shield_cast)}
    assert len(registered) > 40
    assert registered.keys() == {name for name in statements if "_OT_" in name}
    for class_name, name in registered.items():
        constants = read_constants(statements[class_name])
        rna = getattr(bpy.ops.shield_cast, name).get_rna_type()
        assert constants["bl_idname"] == f"shield_cast.{name}"
        assert constants["bl_label"] == rna.name
        assert constants["bl_description"] == rna.description


def test_each_registered_panel_has_a_class_statement_of_its_own():
    registered = {name for name in dir(bpy.types) if name.startswith("SHIELD_CAST_PT_")}
    assert len(registered) > 15
    assert registered == {name for name in find_class_statements("ui") if "_PT_" in name}
