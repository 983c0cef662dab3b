import pytest

import cubeir as ci
from cubeir import lookup
from cubeir.testing import conformance
from tests.cli.helpers import cubeir, mistake


class Broken:
    def emit(self, kernel, **options):
        return ""

    def open_device(self, index):
        raise RuntimeError("the cable is loose")


def test_devices_says_what_works_and_why_the_rest_does_not(monkeypatch):
    monkeypatch.setitem(lookup._backends, "broken", Broken())
    done = cubeir("devices")
    assert done.status == 0
    assert "broken: not available\n  RuntimeError: the cable is loose\n" in done.out
    assert cubeir("devices", "-b", "Interpreter").out in done.out


def test_a_device_is_shown_with_its_features_and_limits():
    device, words = ci.open_device("interpreter"), cubeir("devices", "-b", "interpreter").out.split()
    assert words[0] == "interpreter:0"
    assert {*device.features, f"max_shared_bytes={device.limits.max_shared_bytes}"} <= set(words)
    assert "interpreter:1" not in words


@pytest.mark.parametrize("command", ["devices", "conformance"])
def test_an_unknown_backend_is_a_mistake(command):
    assert "unknown backend 'metal'" in mistake(command, "-b", "metal")


def test_conformance_runs_the_cases_chosen():
    name = conformance.case_names()[0]
    done = cubeir("conformance", "-b", "interpreter", "--only", name, "--quick", "-v")
    assert done.status == 0
    assert f"passed  {name}\n" in done.out


@pytest.mark.parametrize(
    ("statuses", "status"), [(["passed", "failed"], 1), (["skipped"], 1), (["passed", "skipped"], 0)]
)
def test_conformance_succeeds_if_something_passed_and_nothing_failed(monkeypatch, statuses, status):
    results = [conformance.Result("case", each, f"why it {each}") for each in statuses]
    monkeypatch.setattr(conformance, "run", lambda device, **options: results)
    done = cubeir("conformance", "-b", "interpreter")
    assert done.status == status
    assert f"why it {statuses[-1]}" in done.out
