"""`python -m cubeir` is the command line."""

import sys

from cubeir.cli import main

sys.exit(main())
