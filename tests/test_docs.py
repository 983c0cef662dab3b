"""Every Python block of the manual runs. The blocks of one page share a namespace and a temporary folder."""

import re
import sys
from pathlib import Path

import pytest

from tests.processes import run_command

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python *\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """Gives the page's code, each line at the number that it has on the page."""
    lines = []
    for block in BLOCK.finditer(page):
        lines += [""] * (page.count("\n", 0, block.start(2)) - len(lines))
        lines += [line.removeprefix(block[1]) for line in block[2].splitlines()]
    return "\n".join(lines)


PAGES = {
    page.relative_to(ROOT).as_posix(): script
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (script := script_of(page.read_text(encoding="utf-8")))
}


def test_only_python_blocks_are_taken():
    page = "Text\n```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = a\n  ```\n"
    assert script_of(page).splitlines() == ["", "", "a = 1", *[""] * 6, "b = a"]


@pytest.mark.parametrize("page", PAGES)
def test_the_page_runs(page, tmp_path):
    script = tmp_path / f"{Path(page).stem}_page.py"
    script.write_text(PAGES[page], encoding="utf-8")
    run_command([sys.executable, script], tmp_path)
