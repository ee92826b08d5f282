"""Changes that last only for the length of a command."""

from contextlib import ExitStack, suppress


def set_until(undo: ExitStack, holder: object, name: str, value: object) -> None:
    """Set a property, and have `undo` put it back."""
    undo.callback(set_if_changed, holder, name, getattr(holder, name))
    set_if_changed(holder, name, value)


def set_if_changed(holder: object, name: str, value: object) -> None:
    # Setting a property can make Blender evaluate the whole scene again.
    with suppress(ReferenceError):
        if getattr(holder, name) != value:
            setattr(holder, name, value)
