import pytest

from tests.drivers import devices, judges


@pytest.fixture(scope="session", params=devices.NAMES)
def device(request):
    """Each device in turn."""
    return devices.open_test_device(request.param)


@pytest.fixture(scope="session")
def tint():
    return judges.tint


@pytest.fixture(scope="session")
def nvrtc():
    return judges.nvrtc
