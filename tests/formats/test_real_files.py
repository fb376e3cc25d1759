"""Files as instruments write them, against the manifest of their true content."""

import json
import pickle

import numpy as np
import pytest
from conftest import SHARED

from napari_scfnet import read
from napari_scfnet.core import units

MANIFEST = SHARED / "files" / "MANIFEST.json"
DATASETS = json.loads(MANIFEST.read_text("utf-8")) if MANIFEST.exists() else []


@pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")
@pytest.mark.parametrize("truth", DATASETS, ids=lambda truth: truth["path"])
def test_matches_the_manifest(truth):
    stack = read(SHARED / "files" / truth["path"])
    assert stack.sizes == dict(zip(truth["axes"], truth["shape"], strict=True))
    assert stack.dtype == (np.float32 if truth.get("rescaled") else truth["dtype"])
    assert stack.channels == truth["channels"]
    assert len(stack.images) == truth["images"]
    assert 1 + len(stack.levels) == truth.get("levels", 1)
    assert any("assumed" in note for note in stack.notes) == truth["ambiguous"]
    assert any("images" in note for note in stack.notes) == (truth["images"] > 1)

    assert {axis for axis in stack.units if axis in stack.axes} == set(truth["units"])
    for axis, step in truth["scale"].items():
        ratio = units.ratio(stack.units.get(axis), units.symbol(truth["units"].get(axis)))
        assert stack.scale[axis] * ratio == pytest.approx(step, rel=1e-3)

    values, tolerance = stack.data.compute().astype(float), 1e-2 if truth.get("lossy") else 1e-6
    found = np.nanmin(values), np.nanmax(values), np.nansum(values)
    assert found == pytest.approx((truth["min"], truth["max"], truth["sum"]), rel=tolerance)
    assert np.isnan(values).sum() == truth.get("nans", 0)
    for axis, total in truth["first_sum"].items():
        assert np.nansum(values.take(0, stack.axes.index(axis))) == pytest.approx(
            total, rel=tolerance
        )

    part = tuple(slice(n // 3, None, 2) for n in stack.shape)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack.array))[part], values[part])
    for level in stack.levels:
        assert level.load().shape == level.shape
