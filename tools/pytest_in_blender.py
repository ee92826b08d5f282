"""Runs the test suite inside `blender -b`. Arguments after `--` go to pytest."""

import importlib
import sys
from pathlib import Path

# Blender's own Python has no pytest; `make test-in-blender` puts one here.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / ".venvs" / "pytest"))
arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
sys.exit(int(importlib.import_module("pytest").main(arguments)))
