import errno

import numpy as np
import pytest

import cubeir as ci
from tests.cli.helpers import cubeir, mistake
from tests.text.samples import FOLDER, with_body

SAXPY = ["run", FOLDER / "saxpy.cube", "-b", "interpreter"]
X = np.arange(100, dtype=np.float32)
TWO_OUTPUTS = with_body("store %a, 0, 1\nstore %b, 5, 2", "%a: buffer<i32> read_write, %b: buffer<i32> read_write")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run(text, *arguments):
    return cubeir("run", "-", "-b", "interpreter", "--cubes", 1, *arguments, stdin=text)


def test_arrays_go_in_and_out_and_inputs_stay(tmp_path):
    np.save("y.npy", np.asfortranarray(X.reshape(4, 25).astype(">f4")))
    before = files(tmp_path)
    assert cubeir(*SAXPY, "a=-2.5", "--units", 100, "x=x.npy", "--out", "y=result", "y=y.npy") == (0, "", "")
    assert np.array_equal(np.load("result"), (-1.5 * X).reshape(4, 25))
    assert files(tmp_path).items() > before.items()


def test_cubes_are_counted_as_given():
    assert cubeir(*SAXPY, "--cubes", 1, "a=1", "x=x.npy", "y=zeros:100", "-o", "y=y.npy").status == 0
    assert np.array_equal(np.load("y.npy"), np.where(X < 64, X, 0))


def test_without_out_the_written_arrays_are_printed_whole():
    assert cubeir(*SAXPY, "--units", 3, "a=2", "x=1,2,3", "y=[1, 1, 1]").out == "y = [3., 5., 7.]\n"
    assert cubeir(*SAXPY, "--units", 1, "a=2", "x=", "y=zeros:2000").out.count("0.") == 2000


def test_vectors_tensors_bools_and_odd_names():
    params = '%"v=": u8x2, %v: bool, %t: tensor<u8, 2> read_write, %out: buffer<u8x2> read_write'
    text = with_body('store %out, 1, %"v="\nif %v { store %t, 1, 0, 9 }', params)
    printed = run(text, "v==0xff,7", "v=True", "t=zeros:2,1", "out=zeros:2").out
    assert printed.replace(" ", "").replace("\n", "") == "t=[[0],[9]]out=[[0,0],[255,7]]"


def test_bf16_survives_the_file_format():
    np.save("h.npy", np.array([1.5, 0], ci.bf16.dtype))
    text = with_body("%v = load %h, 0\nstore %h, 1, %v", "%h: buffer<bf16> read_write")
    assert run(text, "h=h.npy", "-o", "h=h.npy").status == 0
    assert np.load("h.npy").view(ci.bf16.dtype).tolist() == [1.5, 1.5]


def test_a_fault_leaves_the_files_as_they_were(tmp_path):
    before = files(tmp_path)
    done = run(TWO_OUTPUTS, "--mode", "validate", "a=0", "b=0", "-o", "a=x.npy", "-o", "b=new.npy")
    assert done.status == 1
    assert "<stdin>:4:1" in done.err
    assert files(tmp_path) == before


def test_a_full_disk_leaves_the_files_as_they_were(tmp_path, monkeypatch):
    def save(stream, array):
        stream.write(b"half")
        if len(array) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = files(tmp_path)
    monkeypatch.setattr(np, "save", save)
    assert "No space" in run(TWO_OUTPUTS, "a=0", "b=0,0", "-o", "a=x.npy", "-o", "b=new.npy").err
    assert files(tmp_path) == before


def test_saving_follows_a_link_and_keeps_permissions(tmp_path):
    (tmp_path / "link.npy").symlink_to("x.npy")
    (tmp_path / "x.npy").chmod(0o640)
    assert run(TWO_OUTPUTS, "a=0", "b=0", "-o", "a=link.npy").status == 0
    assert np.load("x.npy").tolist() == [1]
    assert (tmp_path / "x.npy").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a=1 x=x.npy", "no argument for 'y'"),
        ("a=1 x=1 y=1 z=1", "'a', 'x', 'y'"),
        ("a=1 a=2 x=1 y=1", "given twice"),
        ("a=one x=1 y=1", "'one' is not a number"),
        ("a=1,5 x=1 y=1", "parameter 'a'"),
        ("a=1e99 x=1 y=1", "does not fit f32"),
        ("a=1 x=gone.npy y=1", "No such file"),
        ("a=1 x=doubles.npy y=1", "float64"),
        ("a=1 x=objects.npy y=1", "objects.npy is not"),
        ("a=1 x=cut.npy y=1", "cut.npy is not"),
        ("a=1 x=many.npz y=1", "many.npz is not"),
        ("a=1 x=data.csv y=1", "An array is a .npy file"),
        ("a=1 x=1 y=zeros:-1", "not a shape"),
        ("a=1 x=1 y=zeros:999999999999999999999", "parameter 'y'"),
        ("a=1 x=1 y=zeros:999999999999999", "out of memory"),
        ("a=1 x=1 y=1 -o a=a.npy", "passed by value"),
        ("a=1 x=1 y=1 -o y.npy", "NAME=VALUE"),
        ("a=1 x=1 y=1 -o y=gone/y.npy", "folder does not exist"),
        ("a=1 x=1 y=1 -o y=.", "not a plain file"),
        ("a=1 x=1 y=1 -o y=o.npy -o x=./o.npy", "two arrays"),
        ("a=1 x=1 y=1 --units 1,000", "one to three counts"),
        ("a=1 x=1 y=1 --units 99999999999", "index type"),
    ],
)
def test_a_mistake_is_one_message(tmp_path, arguments, words):
    np.save("doubles.npy", np.zeros(1))
    np.save("objects.npy", np.array([None]))
    np.savez("many.npz", X)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    assert words in mistake(*SAXPY, "--units", 1, *arguments.split())
