"""The current scene as the operators see it: its sidebar settings, and whether it can change."""

from typing import Any

import bpy

from ..errors import ShieldCastError, n_


def get_settings(group: str = "") -> Any:
    """Return `scene.shield_cast`, which the sidebar edits, or one of its groups, such as "bake"."""
    path = f"shield_cast.{group}" if group else "shield_cast"
    return bpy.context.scene.path_resolve(path)


def require_editable_scene() -> None:
    """Refuse a scene that is linked from another file."""
    if not bpy.context.scene.is_editable:
        raise ShieldCastError(n_("This scene is linked from another file"))
