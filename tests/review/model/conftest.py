import shutil

import pytest

from omop_pu import estimate_table
from omop_pu.prevalence import alternatives
from omop_pu.review.model import server
from tests.review.model.noted_table import TABLE


@pytest.fixture(scope="session")
def noted_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noted") / "out"
    roles = {"id_column": "id", "ignore": ["note", "MRN"], "by": ["site"]}
    estimate_table(TABLE, "coded", folder, methods=["roc_mixture"], jobs=1, **roles)
    return folder


@pytest.fixture
def folder(noted_run, tmp_path, monkeypatch):
    """A copy of a table's run, in which nothing is drawn."""
    monkeypatch.setattr(server, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(alternatives, "SPREADS", {})
    return shutil.copytree(noted_run, tmp_path / "out")
