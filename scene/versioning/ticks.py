"""The Block These Shots tick of a volley from before format 5.

Its custom property `guard` was always there, and asked for a change only where it differed from
`guarded` in the metadata. Today it is there only while it asks for one.
"""

from ..common.metadata import METADATA_KEY, Role, find_local_objects, read_metadata, update_metadata


def upgrade_ticks() -> None:
    """Remove each tick that was followed already, and leave one that was changed as a request."""
    for volley in find_local_objects(Role.VOLLEY):
        metadata = volley[METADATA_KEY]
        if metadata["format"] >= 5 and "guarded" not in metadata:
            continue
        was_guarded = bool(read_metadata(volley)["guarded"])
        if bool(volley.get("guard")) == was_guarded:
            volley.pop("guard", None)
        update_metadata(volley, guarded=None)
