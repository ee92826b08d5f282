"""Block These Shots: whether a volley is guarded, and requests to change that.

The one record is the `shots` of the guards. The panel and scripts may not solve, so they leave a
request on the volley. The next solve follows it and removes it.
"""

from bpy.types import Object

from ...common.lookup import as_objects
from ...common.metadata import METADATA_KEY, Role, find_objects, unpack_objects

GUARD_REQUEST = "guard"
"""The custom property that asks for a volley to be put on its guards, or taken off them."""


def is_guard_wanted(volley: Object) -> bool:
    """Return whether the volley is guarded, or will be once its request is followed."""
    if GUARD_REQUEST in volley:
        return bool(volley[GUARD_REQUEST])
    return is_on_a_guard(volley)


def request_guard(volley: Object, is_wanted: bool) -> None:
    """Ask the next solve to guard the volley, or to leave it out."""
    if is_wanted == is_on_a_guard(volley):
        # A tick that is changed back leaves the fight up to date.
        volley.pop(GUARD_REQUEST, None)
    else:
        volley[GUARD_REQUEST] = is_wanted
    # Blender does not notice that Python wrote a custom property.
    volley.update_tag()


def is_on_a_guard(volley: Object) -> bool:
    """Return whether any guard in the scene has the volley among its shots."""
    for guard in find_objects(Role.GUARD):
        # Not `read_metadata`, which copies all entries and may refuse: a panel asks on each redraw.
        shots = unpack_objects(guard[METADATA_KEY].get("shots"))
        if volley in as_objects(shots):
            return True
    return False
