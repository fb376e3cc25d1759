from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from napari_scfnet.core import cache
from napari_scfnet.core.cache import ArrayCache


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(cache, "SPILL_BYTES", 1000)
    monkeypatch.setattr(cache, "MEMORY_BYTES", 2 * (cache.ENTRY_BYTES + 100))


def made_for(arrays, numbers, size):
    """The numbers of the arrays that had to be made, when these were asked for."""
    made = []

    def ask(number):
        def make():
            made.append(number)
            yield np.full(size, number)

        assert (np.asarray(arrays.get(("owner", number), (size,), "u1", make)) == number).all()

    for number in numbers:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(ask, [number] * 3))
    return made


@pytest.mark.parametrize(
    ("limits", "size"),
    [
        ({"most_files": 9}, 100),
        ({"most_files": 2}, 1000),
        ({"most_files": 8, "disk_bytes": 2000}, 1000),
    ],
    ids=["memory", "files", "disk"],
)
def test_the_array_unused_for_longest_makes_room(limits, size):
    assert made_for(ArrayCache(**limits), [0, 1, 0, 2, 0, 1], size) == [0, 1, 2, 1]


def test_an_array_past_the_limit_is_kept_alone():
    assert made_for(ArrayCache(most_files=8, disk_bytes=2000), [0, 0, 1, 0], 5000) == [0, 1, 0]


def test_a_failure_is_not_kept():
    arrays = ArrayCache(most_files=2)
    with pytest.raises(ZeroDivisionError):
        arrays.get(("owner", 0), (100,), "u1", lambda: [1 / 0])
    assert made_for(arrays, [0], 100) == [0]
