"""The fixture, in a project of a user's own."""

import os
import subprocess
import sys
import textwrap

import pytest

import cubeir as ci

PRELUDE = """
import pytest
import cubeir as ci

def kernel(number=31337):
    k = ci.KernelBuilder("answer")
    k.buffer("out", ci.i32, ci.ReadWrite)[0] = number
    return k.build()
"""
TWO_TESTS = """
@pytest.mark.parametrize("n", [1, 2])
def test_many(kernel_snapshot, n):
    kernel_snapshot(kernel(n), "cube")

def test_one(kernel_snapshot):
    kernel_snapshot(kernel(), "cube")
"""
UPDATE = "--snapshot-update"


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.configure("")

    def configure(self, settings):
        (self.folder / "pytest.ini").write_text(f"[pytest]\nfilterwarnings = error\n{settings}\n")

    def write(self, tests, module="test_mine.py"):
        (self.folder / module).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / module).write_text(PRELUDE + textwrap.dedent(tests), encoding="utf-8")

    def pytest(self, *flags, passes=True):
        plugins = ["--disable-plugin-autoload", "-p", "syrupy", "-p", "pytest_cubeir"]
        plugins += ["-p", "xdist"] if "-n2" in flags else []
        command = [sys.executable, "-B", "-m", "pytest", *plugins, "--assert=plain", "--import-mode=importlib", *flags]
        # With the outer run's xdist variables, syrupy would take this run for a worker and report nothing.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, encoding="utf-8", timeout=300)
        assert (done.returncode == 0) == passes, done.stdout + done.stderr
        return done.stdout

    def snapshots(self):
        found = [path for path in self.folder.rglob("*") if path.suffix in (".cu", ".cl", ".wgsl", ".cube")]
        return {path.relative_to(self.folder).as_posix(): path for path in found}

    def names(self):
        return {path.name for path in self.snapshots().values()}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(params=["", "kernel_snapshot_dir = golden"], ids=["beside the tests", "in a chosen folder"])
def either_folder(project, request):
    project.configure(request.param)


def test_plain_files_are_written_compared_and_shown_as_a_diff(project):
    project.write("def test_one(kernel_snapshot): kernel_snapshot(kernel(), mode='validate')")
    assert "test_one.cu does not exist yet" in project.pytest(passes=False)
    project.pytest(UPDATE)
    k = ci.KernelBuilder("answer")
    k.buffer("out", ci.i32, ci.ReadWrite)[0] = 31337
    for backend, suffix in (("cuda", "cu"), ("opencl", "cl"), ("wgsl", "wgsl")):
        file = project.snapshots()[f"__snapshots__/test_mine/test_one.{suffix}"]
        assert file.read_bytes() == ci.emit(k.build(), backend, mode="validate").encode()
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert "3 snapshots passed" in project.pytest()

    project.write("def test_one(kernel_snapshot): kernel_snapshot(kernel(4242), mode='validate')")
    report = project.pytest("--tb=short", passes=False).partition("snapshot report summary")[0]
    lines = [line.removeprefix("E").lstrip() for line in report.splitlines()]
    assert [line[0] for line in lines if "31337" in line or ("4242" in line and ";" in line)] == [*"-+-+-+"]


def test_any_names_and_parameters_get_files_of_their_own(project):
    project.write("""
        ODD = ["a/b", "ab", "<", ">", "%3C", "../../up", "", "1", "a.b", "é\\n\\ud800", "x" * 400, "x" * 401]

        @pytest.mark.parametrize("text", ODD[:4] + ODD[-2:])
        def test_parameters(kernel_snapshot, text):
            kernel_snapshot(kernel(ODD.index(text)), ["cube"], name="é" * 300)

        class TestClass:
            def test_names(self, kernel_snapshot):
                kernel_snapshot(kernel(-1), "cube")
                kernel_snapshot(kernel(-2), "CUBE")
                for number, text in enumerate(ODD):
                    kernel_snapshot(kernel(number), "cube", text)

        def test_misuse(kernel_snapshot):
            kernel_snapshot(kernel(), "cube", "twice")
            for arguments in [(kernel(), "cube", "twice"), (kernel(), []), (kernel(), "metal"), ("text", "cube")]:
                with pytest.raises(ci.CubeError):
                    kernel_snapshot(*arguments)
    """)
    project.pytest(UPDATE)
    assert {path.parent for path in project.snapshots().values()} == {project.folder / "__snapshots__/test_mine"}
    assert {"TestClass.test_names.1.cube", "TestClass.test_names[a%2Fb].cube"} < project.names()
    assert "21 snapshots passed" in project.pytest()


@pytest.mark.usefixtures("either_folder")
def test_unused_files_are_reported_and_deleted_under_xdist(project):
    project.write(TWO_TESTS + "    kernel_snapshot(kernel(), 'wgsl')")
    project.write(TWO_TESTS, "test_gone.py")
    project.pytest(UPDATE, "-n2")
    (project.folder / "test_gone.py").unlink()
    project.write(TWO_TESTS.replace("[1, 2]", "[1]"))
    assert "5 snapshots unused" in project.pytest(passes=False)
    project.pytest(UPDATE, "-n2")
    assert sorted(path.name for path in project.snapshots().values()) == ["test_many[1].cube", "test_one.cube"]


@pytest.mark.usefixtures("either_folder")
def test_a_partial_run_deletes_nothing_that_it_did_not_run(project):
    project.write(TWO_TESTS)
    project.write(TWO_TESTS, "test_other.py")
    project.pytest(UPDATE)
    before = project.snapshots()
    for flags in ("test_mine.py::test_one", "--ignore=test_other.py", "--deselect=test_mine.py::test_many[2]"):
        project.pytest(UPDATE, flags)
        assert project.snapshots() == before
    project.write(TWO_TESTS.replace("def test_one", "@pytest.mark.skip\ndef test_one"))
    project.pytest(UPDATE)
    assert project.snapshots() == before


def test_a_chosen_folder_mirrors_the_tests_and_keeps_other_files(project):
    project.configure("testpaths = tests\nkernel_snapshot_dir = golden")
    for module in ("tests/test_mine.py", "tests/deep/test_mine.py"):
        project.write("def test_one(kernel_snapshot): kernel_snapshot(kernel(), 'cube')", module)
    (project.folder / "golden/by_hand").mkdir(parents=True)
    (project.folder / "golden/by_hand/gemm.cu").touch()
    project.pytest(UPDATE)
    expected = {"golden/test_mine/test_one.cube", "golden/deep/test_mine/test_one.cube", "golden/by_hand/gemm.cu"}
    assert set(project.snapshots()) == expected


def test_a_run_without_the_fixture_does_not_import_cubeir(project):
    test = "import sys\ndef test_it(): assert 'pytest_cubeir' in sys.modules and 'cubeir' not in sys.modules"
    (project.folder / "test_plain.py").write_text(test)
    project.pytest()
