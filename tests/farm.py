"""It needs only bpy, so that a Blender with no pytest can use it too."""

from contextlib import contextmanager

import bpy


@contextmanager
def without_the_add_on(folder):
    """The scene as a render farm opens it."""
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "farm.blend"))
    (extension,) = (
        name for name in dict(bpy.context.preferences.addons) if name.endswith("shield_cast")
    )
    bpy.ops.preferences.addon_disable(module=extension)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(folder / "farm.blend"), use_scripts=False)
        yield
    finally:
        bpy.ops.preferences.addon_enable(module=extension)
