import os

import pytest


def missing(reason):
    """Skips the test for want of a driver. In CI, which has them all, it fails."""
    __tracebackhide__ = True
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(f"{reason} (scripts/with-drivers sets up the drivers)")
