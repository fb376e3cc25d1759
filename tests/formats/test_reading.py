"""Files of each kind, written by their own libraries."""

import functools
import gzip
import http.server
import struct
import sys
import threading
import warnings
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from conftest import save_ome, specimen
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_scfnet import Notice, fuse, read, write
from napari_scfnet.core import cache
from napari_scfnet.formats.discovery import naming
from napari_scfnet.formats.tiff import pixels as tiff_pixels

VALUES = np.random.default_rng(0).integers(0, 4096, (2, 70, 90), np.uint16)
LAYOUTS = {
    "contiguous": {},
    "big-endian": {"byteorder": ">"},
    "strips": {"compression": "lzw", "rowsperstrip": 16, "predictor": True},
    "one strip": {"compression": "zlib", "rowsperstrip": 10**6},
    "tiles": {"tile": (32, 48), "compression": "zstd"},
    "raw tiles": {"tile": (32, 48), "bigtiff": True},
}


@pytest.fixture(scope="module", params=LAYOUTS)
def layout(request, tmp_path_factory):
    return save_ome(tmp_path_factory.mktemp("tiff") / "a.tif", VALUES, **LAYOUTS[request.param])


@given(st.slices(2), st.slices(70), st.slices(90))
def test_any_part_of_any_tiff_layout(layout, channels, rows, columns):
    np.testing.assert_array_equal(
        read(layout).array[channels, rows, columns], VALUES[channels, rows, columns]
    )


@pytest.mark.parametrize("share", [0, 0.0002, 0.3, 0.6, 0.9, 0.999])
@pytest.mark.parametrize(
    "options",
    [
        {"ome": True},
        {"imagej": True},
        {},
        {"metadata": None},
        {"compression": "zlib", "metadata": None},
        {"tile": (32, 32)},
    ],
)
def test_a_truncated_tiff_is_an_error_or_whole(tmp_path, options, share, recwarn):
    path = tmp_path / "cut.tif"
    tifffile.imwrite(path, np.tile(VALUES, (3, 1, 1)), **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    try:
        values = read(path).load()
    except OSError as error:
        assert "cut.tif" in str(error)
    else:  # only tags that repeat what is known were lost
        np.testing.assert_array_equal(values, np.tile(VALUES, (3, 1, 1)))


@pytest.mark.parametrize("spill", [2**24, 2**10])
def test_a_plane_in_one_strip_is_decoded_once(tmp_path, monkeypatch, spill):
    path = save_ome(tmp_path / "a.tif", specimen((300, 300)), **LAYOUTS["one strip"])
    decoded, segment = [], tiff_pixels._segment
    monkeypatch.setattr(
        tiff_pixels, "_segment", lambda *place: decoded.append(1) or segment(*place)
    )
    monkeypatch.setattr(cache, "SPILL_BYTES", spill)
    np.testing.assert_array_equal(
        fuse(read(path), method="max", tile=64).data, fuse(specimen((300, 300)), method="max")
    )
    assert len(decoded) == 2


def test_a_missing_sibling_is_named(tmp_path):
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1">'
        f'<UUID FileName="z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(2)
    )
    for z in range(2):
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{z}">'
            '<Image ID="Image:0">'
            '<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="90" SizeY="70" '
            'SizeZ="2" SizeC="1" SizeT="1">'
            f"{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(
            tmp_path / f"z{z}.ome.tif",
            VALUES[z],
            description=xml,
            metadata=None,
            compression="zlib",
        )
    for path in (tmp_path, tmp_path / "z1.ome.tif"):
        np.testing.assert_array_equal(read(path).data, VALUES)
    with pytest.raises(ValueError, match="input"):
        write(read(tmp_path / "z0.ome.tif"), tmp_path / "z1.ome.tif", overwrite=True)
    (tmp_path / "z1.ome.tif").unlink()
    with pytest.raises(OSError, match=r"z1.ome.tif.*missing"):
        read(tmp_path / "z0.ome.tif")


def test_unknown_axes_are_said_and_can_be_given(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VALUES)
    with pytest.warns(Notice, match="assumed ZYX"):
        assert read(tmp_path / "a.tif").axes == "ZYX"
    np.testing.assert_array_equal(read(tmp_path / "a.tif", axes="CXY").data, VALUES.swapaxes(1, 2))
    with pytest.raises(ValueError, match="do not fit"):
        read(tmp_path / "a.tif", axes="YX")


def test_several_images_are_said_and_can_be_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for index, plane in enumerate(VALUES):
            tiff.write(plane, metadata={"PhysicalSizeX": index + 1})
    with pytest.warns(Notice, match="2 images"):
        read(tmp_path / "a.ome.tif")
    second = read(tmp_path / "a.ome.tif", image=1)
    np.testing.assert_array_equal(second.data, VALUES[1])
    assert second.scale["X"] == 2
    with pytest.raises(ValueError, match="no image 2"):
        read(tmp_path / "a.ome.tif", image=2)


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    zarr.create_array(tmp_path / "huge", shape=(2**40, 2**40), chunks=(64, 64), dtype="u1")
    png = bytearray(imagecodecs.png_encode(VALUES[0]))
    png[16:24] = struct.pack(">II", 2**20, 2**20)
    png[29:33] = struct.pack(">I", imagecodecs.zlib_crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    for name in ("huge", "huge.png"):
        with pytest.raises(ValueError, match="limit"):
            read(tmp_path / name)


def test_palettes_and_min_is_white_fuse_as_they_look(tmp_path):
    indices, table = (VALUES[0] % 4).astype(np.uint8), np.zeros((3, 256), np.uint16)
    table[:, :4] = np.array([200, 0, 255, 90]) * 257
    tifffile.imwrite(tmp_path / "palette.tif", indices, colormap=table)
    tifffile.imwrite(
        tmp_path / "white.tif",
        255 - (table[0] >> 8).astype(np.uint8)[indices],
        photometric="miniswhite",
    )
    for name in ("palette.tif", "white.tif"):
        fused = fuse([read(tmp_path / name), 0 * indices], method="max", ranges=(0, 255))
        np.testing.assert_array_equal(fused.data, table[0, indices] >> 8)


@pytest.mark.parametrize(
    ("names", "axes", "shape", "images"),
    [
        ("z1 z2 z10 z3 z4 z5 z6 z7 z8 z9", "ZYX", (10,), 1),
        ("a_t0_c1 a_t0_c2 a_t1_c1 a_t1_c2", "TCYX", (2, 2), 1),
        ("DAPI GFP Cy5", "CYX", (3,), 1),
        ("img_001 img_002", "ZYX", (2,), 1),
        ("C01_w1 C01_w2 C02_w1 C02_w2", "CYX", (2,), 2),
        ("A01_s1_DAPI A01_s1_GFP A01_s2_DAPI A01_s2_GFP B01_s1_DAPI B01_s1_GFP", "CYX", (2,), 3),
        (
            "r01c01f01p01-ch1sk1 r01c01f01p01-ch2sk1 r01c02f01p01-ch1sk1 r01c02f01p01-ch2sk1",
            "CYX",
            (2,),
            2,
        ),
        ("C1-cells C2-cells", "CYX", (2,), 1),
        ("z0 z1 z2 MAX", "ZYX", (3,), 2),
        ("img_000_DAPI_000 img_000_DAPI_001 img_001_DAPI_000 img_001_DAPI_001", "TZYX", (2, 2), 1),
    ],
)
def test_folders_of_planes(tmp_path, names, axes, shape, images, recwarn):
    for name in names.split():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.full((5, 6), len(name), np.uint8))
    for litter in ("._z1.tif", "Thumbs.db", "notes.txt"):
        (tmp_path / litter).write_text("not an image")
    stack = read(tmp_path)
    assert (stack.axes, stack.shape[:-2], len(stack.images)) == (axes, shape, images)
    if axes == "ZYX" and images == 1:
        assert stack.load()[:, 0, 0].tolist() == sorted(map(len, names.split()))


@pytest.mark.parametrize("names", ["z1 z2 z4", "z0 z2 z4 z8", "z1_c1 z1_c2 z2_c1"])
def test_a_plane_missing_from_a_folder_is_an_error(tmp_path, names):
    for name in names.split():
        tifffile.imwrite(tmp_path / f"{name}.tif", VALUES[0])
    with pytest.raises(OSError, match="missing"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("template", "images", "channels"),
    [
        ("{c}_{i}", "ctrl drug", "BF GFP"),
        ("mouse_{i}_{c}", "C1 C2", "DAPI GFP"),
        ("exp_{c}_{i}", "s1 s2", "w1DAPI w2GFP"),
        ("{i}_{c}", "A01 B01", "ch1_DAPI ch2_GFP"),
        ("P_{i}_T0001F001L01{c}", "A01 A02", "A01Z01C01 A02Z01C02"),
        ("{i}_{c}", "A01 A02", "Cy3 Cy5"),
        ("{i}_{c}", "001 002", "488 561"),
        ("{i}_{c}", "A01 A02", "DAPI Texas~Red"),
        ("scan_{i}f00{c}", "A01 A02", "d0 d1"),
        ("{i}_{c}", "p1 p2", "actin tubulin"),
    ],
)
def test_instruments_names_group_into_images(template, images, channels):
    expected = [
        [Path(template.format(i=i, c=c.replace("~", " ")) + ".tif") for c in channels.split()]
        for i in images.split()
    ]
    found = naming.group(
        [*expected[0], *expected[1], Path("plate overview of all the wells so far.tif")], apart=True
    )
    assert [list(group.files.values()) for _, group in found[:2]] == expected


@pytest.mark.parametrize(
    ("shape", "dtype", "axes"),
    [((3, 40, 48), "u2", "CYX"), ((4, 40, 48), "f4", "CYX"), ((40, 48, 2), "u2", "CYX")],
)
def test_tifffile_s_default_layouts_are_channels(tmp_path, shape, dtype, axes):
    with warnings.catch_warnings(action="ignore"):
        tifffile.imwrite(tmp_path / "a.tif", np.ones(shape, dtype))
    with pytest.warns(Notice, match="assumed"):
        assert read(tmp_path / "a.tif").sizes == dict(zip(axes, sorted(shape), strict=True))


def test_pictures(tmp_path):
    rgb = np.stack([*VALUES, VALUES[0]], -1) * 16
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(rgb))
    np.testing.assert_array_equal(read(tmp_path / "deep.png").data, rgb)
    picture = Image.fromarray((rgb >> 8).astype(np.uint8))
    for mode, shown in {"P": "RGB", "RGBA": "RGB", "LA": "L", "1": "L"}.items():
        picture.convert(mode).save(tmp_path / "a.png")
        np.testing.assert_array_equal(
            read(tmp_path / "a.png").data, picture.convert(mode).convert(shown)
        )
    exif = Image.Exif()
    exif[274] = 6
    picture.save(tmp_path / "turned.jpg", exif=exif)
    np.testing.assert_array_equal(
        read(tmp_path / "turned.jpg").data, np.rot90(Image.open(tmp_path / "turned.jpg"), -1)
    )
    for name in ("deep.png", "turned.jpg"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:2000])
        with pytest.raises(OSError, match=name):
            read(tmp_path / name).load()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_truncated_nifti(tmp_path, name):
    content = nibabel.Nifti1Image(VALUES, np.eye(4)).to_bytes()
    (tmp_path / name).write_bytes(
        (gzip.compress(content) if name.endswith("gz") else content)[:-500]
    )
    with pytest.raises(OSError, match=name):
        read(tmp_path / name).load()


@pytest.mark.parametrize("format", ["ome-zarr", "ome-zarr-0.4"])
def test_zarr_by_url(tmp_path, well, format):
    write(read(well), tmp_path / "a b.zarr", format=format)

    class Ranged(http.server.SimpleHTTPRequestHandler):
        """Shards are read by byte range, which the standard handler ignores."""

        def do_GET(self):
            path = tmp_path / self.translate_path(self.path)
            if not path.is_file():
                return self.send_error(404)
            content = path.read_bytes()
            first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
            content = (
                content[int(first) : int(last or len(content)) + 1]
                if first
                else content[-int(last) :]
            )
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return self.wfile.write(content)

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Ranged, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            remote = read(f"http://127.0.0.1:{server.server_port}/a b.zarr")
            assert remote.channels == ["Phase", "GFP"]
            np.testing.assert_array_equal(remote.data, specimen())
        finally:
            server.shutdown()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.nd2").write_bytes(b"x")
    monkeypatch.delitem(sys.modules, "napari_scfnet.formats.vendor.nd2", raising=False)
    monkeypatch.setitem(sys.modules, "nd2", None)
    with pytest.raises(ValueError, match=r"napari-scfnet\[nd2\]"):
        read(tmp_path / "a.nd2")


@pytest.mark.parametrize(
    "name", ["a.tif", "a.png", "a.jpg", "a.nii", "a.dcm", "a.nd2", "a.czi", "a.lif", "a.txt"]
)
def test_a_file_that_is_no_image_is_named(tmp_path, name):
    (tmp_path / name).write_text("no image " * 100)
    with pytest.raises(OSError, match=f"Cannot read .*{name}"):
        read(tmp_path / name)
