"""The parser of `.cube` text. The printer, in `cubeir.ir`, gives its canonical form."""

from cubeir.text.parser import parse
from cubeir.text.source import MAX_TEXT_BYTES

__all__ = ["MAX_TEXT_BYTES", "parse"]
