"""The one exception that Shield Cast raises for input that it cannot use."""


def n_(template: str) -> str:
    """Mark a message for Blender's translation tools, which look for this name."""
    return template


class ShieldCastError(ValueError):
    """Raised for input that cannot be used. The message names the cause and the way out.

    Scripts read it in English. An operator translates `template` before it fills in `values`.
    """

    def __init__(self, template: str, *values: object) -> None:
        super().__init__(template.format(*values) if values else template)
        self.template = template
        self.values = values
