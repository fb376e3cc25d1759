"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from conftest import save_ome, specimen

from napari_scfnet import Settings
from napari_scfnet.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = [
    pytest.param(lines, id=page.name)
    for page in PAGES
    if (
        lines := [
            c
            for c in re.findall("^scfnet (.*)", page.read_text("utf-8"), re.M)
            if "--scheduler" not in c
        ]
    )
]

pytestmark = pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture
def files(tmp_path, well, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plate").mkdir()
    save_ome("plate/A01.ome.tif", specimen())
    for name, volume in zip(("ct", "pet"), specimen((3, 40, 50)), strict=True):
        nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), f"{name}.nii.gz")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(files, page):
    exec("\n".join(blocks(page, "python")), {})
    assert Path("fused.ome.zarr").exists()


@pytest.mark.parametrize("lines", COMMANDS)
def test_commands(files, lines):
    for line in lines:
        result = CliRunner().invoke(main, shlex.split(line.replace("--minutes 2", "--steps 2")))
        assert result.exit_code == 0, result.output


def test_the_settings_example(tmp_path):
    (tmp_path / "s.json").write_text(blocks("docs/command-line.md", "json")[0])
    assert Settings.load(tmp_path / "s.json").ranges == [None, (100, 900)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
