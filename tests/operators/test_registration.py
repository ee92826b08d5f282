"""Disabling and reloading, in a process of their own: the other tests hold the loaded modules."""

from checkout import ROOT
from scenes import run_apart

SCRIPT = f"""
import importlib, sys
sys.path.append({str(ROOT / "tools")!r})
import bpy, checkout

def traces():
    types = [name for name in dir(bpy.types) if name.startswith("SHIELD_CAST")]
    owners = bpy.types.Scene, bpy.types.WindowManager
    return types + [p for o in owners for p in o.bl_rna.properties.keys() if "shield" in p]

with checkout.enabled():
    extension, registered = sys.modules[checkout.EXTENSION], traces()
    old_bake = extension.api.bake
    extension.unregister()
    assert registered and not traces()
    importlib.reload(extension).register()
    assert traces() == registered and extension.api.bake is not old_bake
    assert bpy.ops.shield_cast.place_shield() == {{"FINISHED"}}
assert not traces()
"""


def test_it_unregisters_and_reloads_cleanly():
    run_apart(SCRIPT)
