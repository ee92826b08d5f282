"""What is stored on objects in a .blend file. docs/architecture.md describes the format.

All of it is plain custom properties: drivers can read those with no add-on, and they are kept
the same way in Blender 4 and 5.
"""

from dataclasses import fields, replace
from enum import StrEnum
from typing import Any

from bpy.types import ID, Object

from ..solvers.checks import ShieldCastError
from .recipes import CylinderTarget, MeshTarget, Pin, Recipe, Source

KEY = "shield_cast"
FORMAT = 1


class Role(StrEnum):
    CYLINDER = "CYLINDER"
    RESULT = "RESULT"
    IMPACT = "IMPACT"
    HELPER = "HELPER"
    COLLECTION = "COLLECTION"
    MATERIAL = "MATERIAL"


def mark(block: ID, role: Role, **entries: Any) -> None:
    block[KEY] = {"format": FORMAT, "role": role.value, **entries}


def role_of(block: ID | None) -> str | None:
    """None for everything that is the artist's own."""
    record = block.get(KEY) if block else None
    return record.get("role") if hasattr(record, "to_dict") else None


def record_of(block: ID) -> Any:
    record = block[KEY]
    require_known_format(block, record["format"])
    return record


def require_known_format(block: ID, version: int) -> None:
    if version > FORMAT:
        raise ShieldCastError(
            f'"{block.name}" was saved by a newer Shield Cast (format {version}): update the add-on'
        )


def add_field(obj: Object, name: str, value: float, description: str, **ui: Any) -> None:
    """A number that the artist can edit and key."""
    obj[name] = float(value)
    obj.id_properties_ui(name).update(description=description, precision=3, step=1, **ui)
    obj.property_overridable_library_set(f'["{name}"]', True)


def write_recipe(result: Object, recipe: Recipe) -> None:
    source, target = recipe.source, recipe.target
    entries = _entries(recipe) | {"source": _entries(source), "target": _entries(target)}
    if recipe.pin:
        entries["pin"] = _entries(recipe.pin)
    if source.object and source.bone:
        entries["bone_rest"] = _rest_of(source.object, source.bone)
    if isinstance(target, MeshTarget) and isinstance(target.objects, tuple):
        entries["target"]["objects"] = {str(i): obj for i, obj in enumerate(target.objects)}
    entries["kind"] = "CYLINDER" if isinstance(target, CylinderTarget) else "MESH"
    entries["had_object"] = source.object is not None
    record_of(result)["recipe"] = entries


def read_recipe(result: Object, *, partial: bool = False) -> Recipe:
    """With `partial`, an object that was deleted reads as None and is no cause to refuse."""
    if role_of(result) != Role.RESULT:
        raise ShieldCastError(f'"{result.name}" is not a Shield Cast result: select a shield')
    stored = record_of(result)["recipe"]
    entries = stored.to_dict()
    source, target = _load(Source, entries["source"]), entries["target"]
    needed = [source.object] if entries["had_object"] else []
    if entries["kind"] == "CYLINDER":
        needed.append(target.get("cylinder"))
    elif "objects" in target and not isinstance(target["objects"], ID):
        kept = tuple(obj for obj in (target["objects"] or {}).values() if obj)
        target["objects"] = kept
        needed.append(kept or None)
    if "pin" in entries:
        needed.append(entries["pin"].get("object"))
    if None in needed and not partial:
        raise ShieldCastError(
            f'The source or the target of "{result.name}" was deleted: remove it and place it again'
        )
    if source.object and source.bone:
        source = replace(source, bone=_bone_now(source.object, source.bone, entries["bone_rest"]))
    return Recipe(
        source,
        _load(CylinderTarget if entries["kind"] == "CYLINDER" else MeshTarget, target),
        live=bool(entries["live"]),
        pin=_load(Pin, entries["pin"]) if "pin" in entries else None,
        bend=entries["bend"],
    )


def _entries(value: Any) -> dict[str, Any]:
    return {name: entry for name, entry in vars(value).items() if entry is not None}


def _load(kind: Any, entries: dict[str, Any]) -> Any:
    known = {field.name: entries[field.name] for field in fields(kind) if field.name in entries}
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in known.items()})


def _rest_of(rig: Any, name: str) -> list[float]:
    bone = rig.data.bones.get(name)
    return [*bone.head_local, *bone.tail_local] if bone else []


def _bone_now(rig: Any, name: str, rest: list[float]) -> str:
    """Blender does not rename a bone inside a custom property; its rest position finds it."""
    if name in rig.data.bones:
        return name
    twins = [bone.name for bone in rig.data.bones if _rest_of(rig, bone.name) == rest]
    return twins[0] if len(twins) == 1 else name
