import json
import pickle
from collections.abc import Mapping
from pathlib import Path

import pytest

from napari_scfnet import read
from napari_scfnet.core.record import Record

STORED = Path(__file__).parents[1] / "stored"


def test_a_record_reads_as_the_mapping_that_was_stored():
    stored = json.loads(json.dumps(dict(read(STORED / "result.ome.tif").record)))
    record = Record(**stored)
    assert isinstance(record, Mapping) and record == stored and stored == record
    assert list(record) == ["software", "version", "model", "sources", "settings"]
    assert record["sources"][1]["range"] == list(record.sources[1].range)
    assert "registration" not in record["sources"][0]
    assert record.get("batch") is None and "batch" not in record
    assert pickle.loads(pickle.dumps(record)) == record


def test_an_empty_record_is_false():
    assert not Record() and dict(Record()) == {}


def test_unknown_keys_are_kept():
    stored = {"sources": [{"name": "GFP", "later": [1]}], "later": {"key": None}}
    assert dict(Record(**stored).changed(version="9")) == stored | {"version": "9"}
    assert len(Record(**stored)) == 2


def test_a_record_is_never_changed():
    record = Record(settings={"method": "max"})
    record["settings"]["method"] = "add"
    with pytest.raises(TypeError):
        record["batch"] = {}
    assert record.with_settings(dtype="uint8")["settings"] == {"method": "max", "dtype": "uint8"}
    assert record == {"settings": {"method": "max"}}
