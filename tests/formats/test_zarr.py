"""OME-Zarr in its versions and dialects, and on servers that stumble."""

import functools
import http.server
import threading

import numpy as np
import pytest
import zarr

from napari_scfnet import Notice, Stack, read, write
from napari_scfnet.formats.zarr import remote

VALUES = np.random.default_rng(0).integers(1, 4096, (600, 520), np.uint16)
AXES = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
SCALE = {"type": "scale", "scale": [2, 3]}
SHIFT = {"type": "translation", "translation": [10, 20]}


def save(path, multiscale, version="0.5"):
    attributes = {"ome": {"version": version, "multiscales": [multiscale]}}
    zarr.open_group(path, mode="w", attributes=attributes).create_array("0", data=VALUES[:8, :8])
    return path


def in_systems(own, *shared):
    ends = {"input": {"path": "0"}, "output": {"name": "own"}}
    onward = {"input": {"name": "own"}, "output": {"name": "stage"}}
    return {
        "coordinateSystems": [{"name": name, "axes": AXES} for name in ("stage", "own")],
        "datasets": [{"path": "0", "coordinateTransformations": [own | ends]}],
        "coordinateTransformations": [transform | onward for transform in shared],
    }


@pytest.mark.parametrize(
    ("transforms", "place"),
    [
        ([SCALE], (2, 3)),
        ([{"type": "sequence", "transformations": [SCALE, SHIFT]}], (12, 23)),
        ([{"type": "identity"}, SHIFT, SCALE], (11, 21)),
        ([SCALE, {"type": "affine", "affine": [[0, -1, 10], [1, 0, 20]]}], (7, 22)),
        ([{"type": "scale", "scale": [-2, 3]}], (-2, 3)),
    ],
)
def test_version_0_6_places_its_pixels(tmp_path, transforms, place):
    position = read(save(tmp_path, in_systems(*transforms), "0.6")).position({"Y": 1, "X": 1})
    assert (position["Y"], position["X"]) == pytest.approx(place)


@pytest.mark.parametrize(
    ("multiscale", "version", "message"),
    [
        (in_systems(SCALE), "0.10", "OME-Zarr 0.10"),
        (in_systems(SCALE), "1.0", "OME-Zarr 1.0"),
        (in_systems(SCALE, {"type": "displacements"}), "0.6", "displacements"),
        (in_systems({"type": "scale", "path": "numbers"}), "0.6", "in the metadata"),
        (in_systems({"type": "scale", "scale": [1, 2, 3]}), "0.6", "does not fit"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, multiscale, version, message):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path, multiscale, version))


def test_paths_may_be_numbers(tmp_path):
    zarr.open_group(tmp_path, mode="w", attributes={"ome": {"well": {"images": [{"path": 0}]}}})
    save(tmp_path / "0", {"axes": AXES, "datasets": [{"path": 0}]})
    assert read(tmp_path).shape == (8, 8)


def test_a_collection_goes_by_its_list_and_names_what_it_leaves_out(tmp_path):
    root = zarr.open_group(tmp_path, mode="w", attributes={"ome": {"bioformats2raw.layout": 3}})
    root.create_group("OME", attributes={"ome": {"series": ["scan", "extra"]}})
    for path, name in (("scan", "20x"), ("extra", "label image")):
        save(tmp_path / path, {"name": name, "axes": AXES, "datasets": [{"path": "0"}]})
    root.create_group("scan/labels", attributes={"ome": {"labels": ["nuclei"]}})
    with pytest.warns(Notice):
        stack = read(tmp_path)
    assert stack.images == ("scan",)
    assert stack.notes == ("Left out: labels/nuclei.", "Left out: label image.")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It ignores byte ranges, and answers with what its `status` gives for a path, if anything."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            status = self.server.status(self.path)
            if status == "hang up":
                self.close_connection = True
            elif status:
                self.send_error(status)
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        running.status = lambda path: None
        running.url = f"http://127.0.0.1:{running.server_port}/a.zarr"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("failure", [503, 429, "hang up"])
def test_every_request_may_fail_once(tmp_path, server, failure):
    write(Stack(VALUES), tmp_path / "a.zarr")
    seen = set()
    server.status = lambda path: None if path in seen else seen.add(path) or failure
    np.testing.assert_array_equal(read(server.url).array[500:, 510:], VALUES[500:, 510:])


def test_403_means_absent_only_while_access_lasts(tmp_path, server):
    values = VALUES.copy()
    values[512:] = 0  # such chunks are not stored
    write(Stack(values), tmp_path / "a.zarr", format="ome-zarr-0.4")
    server.status = lambda path: None if (tmp_path / path[1:]).is_file() else 403
    stack = read(server.url)
    np.testing.assert_array_equal(stack.load(), values)
    server.status = lambda path: 403
    with pytest.raises(OSError, match="server denies"):
        stack.load()
    with pytest.raises(OSError, match="server denies"):
        read(server.url)


@pytest.mark.parametrize("status", [401, 403, 503, "hang up"])
def test_a_failing_server_is_named_and_the_file_is_not_blamed(tmp_path, server, status):
    write(Stack(VALUES), tmp_path / "a.zarr")
    stack = read(server.url)
    server.status = lambda path: status if "/c/" in path else None
    with pytest.raises(OSError, match="server") as caught:
        stack.load()
    assert "damaged" not in str(caught.value)


def test_an_address_without_a_store_is_said_to_have_none(server):
    with pytest.raises(OSError, match="no zarr store at this address"):
        read(server.url)
