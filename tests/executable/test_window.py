"""Plays each scenario of the *_scenarios.py files in a real window, with simulated input."""

import ast
from pathlib import Path

import pytest


def find_scenarios():
    """Return the file of each scenario. They are parsed, as only Blender can import them."""
    scripts = {}
    for script in sorted(Path(__file__).parent.glob("*scenarios.py")):
        for node in ast.parse(script.read_text()).body:
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                scripts[node.name] = script
    assert scripts
    return scripts


SCRIPTS = find_scenarios()


@pytest.mark.parametrize("scenario", SCRIPTS)
def test_in_a_window(blender, scenario):
    process = blender.play(SCRIPTS[scenario], scenario)
    console = process.stdout + process.stderr
    assert process.returncode == 0 and "Scenario finished" in console, console
    # One scenario provokes this refusal.
    console = console.replace("Error: Blender cannot undo this", "")
    for trouble in ("Traceback", "Error", "Dependency cycle", "not found", "unknown operator"):
        assert trouble not in console, console
