"""Installs the built zip into a fresh profile of a real Blender, once for all these tests."""

import pytest
from executable import Blender


@pytest.fixture(scope="session")
def blender(tmp_path_factory):
    return Blender(tmp_path_factory.mktemp("blender"))
