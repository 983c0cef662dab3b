"""cubeir as users get it: installed in a fresh environment, away from the checkout. These tests use the network."""

import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.drivers.devices import open_test_device
from tests.processes import run_command
from tests.test_docs import PAGES, ROOT

PIP = [sys.executable, "-m", "pip"]
PACKAGES = {"cubeir": Path("cubeir"), "backends": Path("cubeir_backends"), "pytest_cubeir": Path("pytest_cubeir")}
KERNEL = """
import cubeir as ci
k = ci.KernelBuilder("answer")
k.buffer("out", ci.i32, ci.ReadWrite)[0] = 31337
kernel = k.build()
"""
LAUNCH = """
import sys
device = ci.open_device(sys.argv[1])
out = device.zeros(1, ci.i32)
device.compile(kernel).launch(1, out)
print(out.numpy()[0])
"""
REFUSAL = """
import sys, cubeir as ci
try:
    ci.open_device(sys.argv[1])
except ci.BackendError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the package's source, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("cubeir", "backends", "pytest_cubeir"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    run_command([*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir=dist", "."], source)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(params=["wheel", "git"])
def url(request, source):
    if request.param == "wheel":
        return request.getfixturevalue("wheel").as_uri()
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=Source"]):
        run_command([*git, *arguments], source)
    return source.as_uri().replace("file://", "git+file://localhost")  # Older pips insist on a host.


def test_the_wheel_holds_every_source_file_and_no_other(wheel, source):
    expected = {
        (package / path.relative_to(source / folder)).as_posix()
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    assert {"cubeir/py.typed", "cubeir_backends/py.typed"} <= expected
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_a_fresh_install_works_without_extras_and_with_them(url, tmp_path):
    venv, work = tmp_path / "venv", tmp_path / "work"
    work.mkdir()
    commands = Path(sysconfig.get_path("scripts", "venv", {"base": str(venv)}))

    def run(command, *arguments):
        return run_command([commands / command, *arguments], work, PYTHONPATH="").stdout

    def install(requirement):
        run_command([*PIP, "--python", venv, "install", "--no-compile", requirement], work)

    run_command([sys.executable, "-m", "venv", "--without-pip", venv], work)
    install(f"cubeir @ {url}")
    (work / "readme.py").write_text(PAGES["README.md"], encoding="utf-8")
    run("python", "readme.py")

    (work / "answer.cube").write_text(run("python", "-c", KERNEL + "print(kernel)"))
    for backend in ("cuda", "opencl", "wgsl"):
        assert "31337" in run("cubeir", "emit", "answer.cube", "--backend", backend)
        assert "install" in run("python", "-c", REFUSAL, backend).lower()

    (work / "test_answer.py").write_text(KERNEL + "def test_answer(kernel_snapshot):\n    kernel_snapshot(kernel)\n")
    run("pytest", "--snapshot-update")
    run("pytest")
    assert {".cu", ".cl", ".wgsl"} <= {path.suffix for path in work.rglob("*")}

    install(f"cubeir[opencl,wgsl] @ {url}")  # The extra `cuda` builds pycuda, which needs NVIDIA's toolkit.
    run("python", "readme.py")
    for backend in ("opencl", "wgsl"):
        open_test_device(backend)
        assert run("python", "-c", KERNEL + LAUNCH, backend).strip() == "31337"
