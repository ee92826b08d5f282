"""Notes what a fight of format 5 or older has written, which those formats did not store."""

from ..common.metadata import Role, find_local_objects
from ..common.ownership import has_list
from ..fight.outputs.base import build_rewrite
from ..fight.outputs.copies import list_made_objects
from ..fight.outputs.lamps import sign_older_drivers


def own_older_outputs() -> None:
    """Take the effects and flares as they are now for ours, so that later changes are known."""
    fights = find_local_objects(Role.FIGHT)
    # Beside a newer fight, there is no telling which of the two made what.
    if not fights or any(map(has_list, fights)):
        return
    for obj in find_local_objects(Role.EFFECT, Role.FLARE):
        rewrite = build_rewrite(obj)
        if obj.type == "LIGHT":
            rewrite.written["drivers"] = sign_older_drivers(obj)
        rewrite.store()
    list_made_objects(fights[0])
