"""What may be left out or laid out differently, and that version 1 stays readable."""

import math

import numpy as np
import pytest

import cubeir as ci
from tests.text.samples import SAMPLES, saxpy, with_body

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "bytes with bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("  ", "\t").replace(" = ", "\t=\t"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n\t\n"),
    "no last newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no-break spaces": lambda text: text.replace(", ", ",\u00a0"),
    "comments": lambda text: text.replace("\n", ' # } "\n// {\n'),
    "tight": lambda text: text.replace(", ", ",").replace(" = ", "=").replace(": ", ":").replace(" {", "{"),
    "loose": lambda text: text.replace(",", " , ").replace(":", " : ").replace("(", " ( "),
    "broken after commas": lambda text: text.replace(", %", ",\n%"),
    "braces on their own lines": lambda text: text.replace(" {\n", "\n{\n").replace("} else", "}\nelse"),
}


def test_a_typed_sample_is_the_kernel_that_the_builder_gives():
    assert ci.parse(SAMPLES["saxpy"]) == saxpy()


def test_the_canonical_sample_prints_as_it_is_written():
    assert str(ci.parse(SAMPLES["canonical"])) == SAMPLES["canonical"]


def test_the_canonical_sample_means_what_it_says():
    kernel = ci.parse(SAMPLES["canonical"])
    header = kernel.name, kernel.cube_dim, kernel.index_type, kernel.fast_math
    assert header == ("every form", (4, 2, 1), ci.u64, True)
    assert [param.name for param in kernel.params] == ["bias", "x", "out", "größe"]
    assert [param.access is ci.ReadWrite for param in kernel.params] == [False, False, True, False]
    table = np.array([item.value for item in kernel.body[1].args], np.float32)
    assert table.tobytes() == np.array([0.1, -0.0, math.nan, -math.nan, -math.inf, 1e-40], np.float32).tobytes()


def test_a_sample_runs(device):
    total = np.array([5], np.int32)
    device.compile(ci.parse(SAMPLES["cube_sum"])).launch(3, np.arange(20, dtype=np.int32), total)
    assert total[0] == 5 + sum(range(20))


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_layout_changes_nothing(sample, saved):
    assert ci.parse(SAVED_AS[saved](SAMPLES[sample])) == ci.parse(SAMPLES[sample])


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("%a = add %n, 1", "%a: i32 = add %n, 1:i32"),
        ("%a = sub -0x10, %n", "%a: i32 = sub -16:i32, %n"),
        ("store %x, 3, 1", "store %x, 3:u32, 1.0:f32"),
        ("store %x, %n, -0", "store %x, %n, -0.0:f32"),
        ("store %x, 0, +.5E+1", "store %x, 0:u32, 5.0:f32"),
        ("%a: i8 = select %c, 1, -1", "%a: i8 = select %c, 1:i8, -1:i8"),
        ("%a: local<f16> = local 0", "%a: local<f16> = local 0.0:f16"),
        ("%a: constant<u8, 3> = table 1, 2, 3", "%a: constant<u8, 3> = table 1:u8, 2:u8, 3:u8"),
        ("%a: i32x2 = add [1, 2], 3", "%a: i32x2 = add [1, 2]:i32x2, 3:i32x2"),
        ("%a = neg [4, 4]:i32x2", "%a: i32x2 = neg 4:i32x2"),
        ("%a = with_lane[1] 0:f32x2, 2", "%a: f32x2 = with_lane[1] 0.0:f32x2, 2.0:f32"),
        ("atomic[compare_exchange] %x, 0, 1, 2", "%0: f32 = atomic[compare_exchange] %x, 0:u32, 1.0:f32, 2.0:f32"),
        ("%i = range 0, %n, 2 {}", "%i: i32 = range 0:i32, %n, 2:i32 {"),
        ("range 0, 4, 1 {}", "%0: u32 = range 0:u32, 4:u32, 1:u32 {"),
        ("%77 = neg %n", "%0: i32 = neg %n"),
        ('%"a" = neg %"n"', "%a: i32 = neg %n"),
        ("%a.5 = neg %n", "%a: i32 = neg %n"),
        ("%é.x = neg %n", '%"\\u00e9.x": i32 = neg %n'),
    ],
)
def test_short_forms_have_one_canonical_form(typed, canonical):
    assert f"\n  {canonical}\n" in str(ci.parse(with_body(typed)))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("if %c { return } else if %c { return }", "if %c {\nreturn\n} else {\nif %c {\nreturn\n}\n}"),
        ("if %c { return } else {}", "if %c {\nreturn\n}"),
        ("switch %n { case 1 { return } }", "switch %n {\ncase 1 {\nreturn\n}\ndefault {\n}\n}"),
        ("switch %n { default { return } case 1 {} }", "switch %n {\ncase 1 {\n}\ndefault {\nreturn\n}\n}"),
        ("if %c { %a = neg %n }\n%a = abs %n", "if %c {\n%a = neg %n\n}\n%a.1 = abs %n"),
    ],
)
def test_short_blocks_equal_long_ones(short, long):
    assert ci.parse(with_body(short)) == ci.parse(with_body(long))


def test_settings_have_defaults_and_any_order():
    assert ci.parse("cube 1 kernel k() {}") == ci.KernelBuilder("k").build()
    built = ci.KernelBuilder("k", (2, 3), ci.u64, fast_math=True).build()
    assert ci.parse("cube 1\nkernel k()\n  fast_math index(u64)\n  cube_dim(2, 3)\n{}") == built


def test_a_new_row_with_new_kinds_of_option_needs_no_parser_work(monkeypatch):
    row = ci.ir.Operation("tile_op", ("x",), lambda use: use.options[0], flags=None)
    monkeypatch.setitem(ci.ir.OPERATIONS, row.name, row)
    kernel = ci.parse(with_body('%t = tile_op[<f16x2>, f16, (16, (-8, "a b")), ()] %n'))
    assert kernel.body[0].options == (ci.vec(ci.f16, 2), "f16", (16, (-8, "a b")), ())
    assert ci.parse(str(kernel)).body[0].options == kernel.body[0].options
