import pytest


@pytest.fixture(autouse=True)
def empty_scene():
    """The solvers have no scene."""
