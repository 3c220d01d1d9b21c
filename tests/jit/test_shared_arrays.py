"""Memory-mapped arrays in the cache."""

import os

import numpy as np
import pytest

from plumeswarm.jit import shared_arrays
from plumeswarm.jit.shared_arrays import load_shared_array

EXPECTED = np.arange(6000, dtype=np.float32).reshape(3, 2000)


@pytest.fixture
def array_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PLUMESWARM_CACHE", str(tmp_path))
    return tmp_path / "arrays"


def test_an_array_is_built_once_and_writes_stay_private(array_directory):
    first = load_shared_array("key", EXPECTED.copy)
    first[0, 0] = -1
    second = load_shared_array("key", lambda: pytest.fail("built twice"))
    assert isinstance(second.base, np.memmap) and np.array_equal(second, EXPECTED)


@pytest.mark.parametrize("offset", [0, 20, 5000])
def test_a_damaged_array_is_rebuilt(array_directory, offset):
    load_shared_array("key", EXPECTED.copy)
    (path,) = array_directory.iterdir()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"damaged")
    assert np.array_equal(load_shared_array("key", EXPECTED.copy), EXPECTED)
    assert np.array_equal(np.load(path), EXPECTED)


def test_the_least_recently_used_array_is_evicted(array_directory, monkeypatch):
    monkeypatch.setattr(shared_arrays, "MAX_CACHE_BYTES", int(2.5 * EXPECTED.nbytes))
    load_shared_array("oldest", lambda: EXPECTED + 1)
    os.utime(next(array_directory.iterdir()), (0, 0))
    load_shared_array("second", lambda: EXPECTED + 2)
    load_shared_array("third", lambda: EXPECTED + 3)
    assert sorted(np.load(path)[0, 0] for path in array_directory.iterdir()) == [2, 3]


def test_an_unusable_cache_directory_gives_a_private_array(array_directory):
    array_directory.write_text("not a directory")
    assert np.array_equal(load_shared_array("key", EXPECTED.copy), EXPECTED)
