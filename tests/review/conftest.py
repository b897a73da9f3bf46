import shutil

import pytest

from omop_pu import sample_review
from tests.review.small_study import run


@pytest.fixture(scope="session")
def sampled_study(tmp_path_factory):
    folder = run(tmp_path_factory.mktemp("answers") / "out").folder
    sample_review(folder, redcap=True)
    return folder


@pytest.fixture
def folder(sampled_study, tmp_path):
    """A copy of the small study's folder, with 300 charts drawn."""
    return shutil.copytree(sampled_study, tmp_path / "out")
