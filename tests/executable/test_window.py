import ast
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("scenarios.py")
SCENARIOS = [
    node.name
    for node in ast.parse(SCRIPT.read_text()).body
    if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_in_a_window(blender, scenario):
    done = blender.play(SCRIPT, scenario)
    console = done.stdout + done.stderr
    assert done.returncode == 0 and "Scenario finished" in console, console
    console = console.replace("Error: Blender cannot undo this", "")
    for trouble in ("Traceback", "Error", "Dependency cycle", "not found", "unknown operator"):
        assert trouble not in console, console
