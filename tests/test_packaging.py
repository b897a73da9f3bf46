"""An editable install finds every file, so only this notices what a wheel would lack."""

import tomllib

from tests.conftest import REPOSITORY


def test_every_package_is_listed():
    settings = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join(path.parent.relative_to(REPOSITORY).parts)
        for root in ("omop_pu", "synthetic_cdm")
        for path in (REPOSITORY / root).rglob("*.py")
    }
    assert found == set(settings["packages"]) - set(settings["package-dir"])
