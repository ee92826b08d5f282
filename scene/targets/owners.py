"""Which character a volume belongs to."""

from bpy.types import Object

from ..model.stamps import stamp_of
from ..reading.characters import character_of


def leaders_of(volume: Object) -> list[Object]:
    """What the volume follows."""
    targets = [getattr(constraint, "target", None) for constraint in volume.constraints]
    return [target for target in targets if target]


def owner_of(volume: Object) -> Object | None:
    """What it follows, or was fitted to. None for one that stands free."""
    fitted_to = stamp_of(volume).get("owner")
    return next(iter(leaders_of(volume)), fitted_to)


def is_anothers(volume: Object, obj: Object | None) -> bool:
    """Whether `obj` is on one rigged character, and the volume belongs to something else."""
    character, owner = obj and character_of(obj), owner_of(volume)
    return bool(character and character.pose and owner and character_of(owner) != character)
