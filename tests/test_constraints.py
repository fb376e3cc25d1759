"""constraints.txt must install on any machine, and keep up with pyproject.toml."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def pins():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def test_a_pin_is_a_name_and_a_public_version():
    assert [pin for pin in pins() if not re.fullmatch(r"[a-z0-9-]+==[0-9a-z.]+", pin)] == []


def test_every_requirement_has_a_pin_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    versions = dict(pin.split("==") for pin in pins())
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            name = canonicalize_name(requirement.name)
            if name != project["name"]:
                is_pinned = name in versions and versions[name] in requirement.specifier
                assert is_pinned, f"Run scripts/refresh-constraints for {requirement}."
