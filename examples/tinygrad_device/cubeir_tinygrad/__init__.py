"""Importing this package gives tinygrad the device CUBE, which runs on any cubeir backend."""

import sys

from . import device

# tinygrad looks a device up as this module, and takes the class in it that has the device's name.
sys.modules["tinygrad.runtime.ops_cube"] = device
