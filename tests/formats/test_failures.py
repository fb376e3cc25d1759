"""Only a file's own faults are laid at its door."""

import errno
import io
import pickle
import tempfile

import numpy as np
import pytest
from conftest import save_ome, specimen

from napari_scfnet import read
from napari_scfnet.core import cache
from napari_scfnet.core.cache import TemporaryFolderError
from napari_scfnet.core.errors import UnreadableError
from napari_scfnet.formats.failures import ReaderFaultError
from napari_scfnet.formats.tiff import ome_xml
from napari_scfnet.formats.tiff import pixels as tiff_pixels


@pytest.fixture
def compressed(tmp_path):
    return save_ome(tmp_path / "a.ome.tif", specimen(), compression="zlib")


def failing_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("place", [(ome_xml, "describe_images"), (tiff_pixels, "_segment")])
@pytest.mark.parametrize("kind", [TypeError, AttributeError, KeyError, AssertionError])
def test_a_bug_of_ours_is_called_one(compressed, monkeypatch, place, kind):
    monkeypatch.setattr(*place, failing_with(kind("oops")))
    with pytest.raises(ReaderFaultError, match=r"a\.ome\.tif.*oops.*bug") as caught:
        read(compressed).load()
    assert "damaged" not in str(caught.value)
    assert isinstance(caught.value.__cause__, kind)


@pytest.mark.parametrize("error", [NameError("x"), OSError(errno.EMFILE, "Too many open files")])
def test_what_no_file_can_cause_passes_unchanged(compressed, monkeypatch, error):
    monkeypatch.setattr(tiff_pixels, "_segment", failing_with(error))
    with pytest.raises(type(error)) as caught:
        read(compressed).load()
    assert caught.value is error


def test_a_full_temporary_folder_is_named(compressed, monkeypatch):
    class Full(io.BytesIO):
        write = failing_with(OSError(errno.ENOSPC, "No space left on device"))

    monkeypatch.setattr(cache, "SPILL_BYTES", 1000)
    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(TemporaryFolderError, match=r"No space left.*TMPDIR") as caught:
        read(compressed).load()
    assert compressed.name not in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_damaged_pixels_are_still_called_so(compressed):
    content = np.fromfile(compressed, np.uint8)
    content[5000:6000] = 255
    content.tofile(compressed)
    with pytest.raises(UnreadableError, match=r"a\.ome\.tif.*damaged"):
        read(compressed).load()
