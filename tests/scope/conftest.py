import pytest

import cubeir as ci
from tests.scope.helpers import Recorder


@pytest.fixture
def k():
    return ci.KernelBuilder("k", cube_dim=(4, 2))


@pytest.fixture
def r():
    return Recorder()
