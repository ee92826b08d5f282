import pytest
from executable import Blender


@pytest.fixture(scope="session")
def blender(tmp_path_factory):
    return Blender(tmp_path_factory.mktemp("blender"))
