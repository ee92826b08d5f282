import pytest


@pytest.fixture(autouse=True)
def empty_scene():
    """The solvers have no scene."""


@pytest.fixture(scope="session", autouse=True)
def nodes_built_once():
    """Nor any nodes."""
