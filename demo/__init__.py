"""Builds two scenes through the API: the demo to practise on, and the showcase, a finished shot."""

from .practice import build_demo
from .showcase import build_showcase
from .stage import add_plain_material, render_picture

__all__ = ["add_plain_material", "build_demo", "build_showcase", "render_picture"]
