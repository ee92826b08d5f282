import ast
from pathlib import Path

import pytest

SCRIPT_OF = {
    node.name: script
    for script in sorted(Path(__file__).parent.glob("*scenarios.py"))
    for node in ast.parse(script.read_text()).body
    if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
}


@pytest.mark.parametrize("scenario", SCRIPT_OF)
def test_in_a_window(blender, scenario):
    done = blender.play(SCRIPT_OF[scenario], scenario)
    console = done.stdout + done.stderr
    assert done.returncode == 0 and "Scenario finished" in console, console
    console = console.replace("Error: Blender cannot undo this", "")
    for trouble in ("Traceback", "Error", "Dependency cycle", "not found", "unknown operator"):
        assert trouble not in console, console
