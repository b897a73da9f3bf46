"""Run folders and review sheets that release 15a5326 wrote, for simulated persons."""

import json
import tarfile
from pathlib import Path

import pytest
from omop_pu.pipeline.folder import read_persons, read_results

import omop_pu
from tests.release import studies
from tests.support.in_process import command

NAMES = ["cdm", "table"]


@pytest.fixture
def home(tmp_path):
    with tarfile.open(Path(__file__).parent / "15a5326.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, (*path, key)).items()}


def stored(folder, part):
    return json.loads((folder / part / "results.json").read_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_opens_whole(home, name):
    then, results = stored(home / name, "private"), read_results(home / name)
    assert leaves(then).items() <= leaves(results.model_dump(mode="json")).items()
    assert len(read_persons(home / name)) == results.population.persons
    assert results.warnings


@pytest.mark.parametrize("name", NAMES)
def test_its_report_is_rebuilt_with_the_same_numbers_and_warnings(home, name):
    then = stored(home / name, "share")
    files = {path.name for path in (home / name / "share").iterdir()}
    assert command("report", home / name).returncode == 0
    assert leaves(then).items() <= leaves(stored(home / name, "share")).items()
    assert files <= {path.name for path in (home / name / "share").iterdir()}


def test_its_sheets_are_still_read(home):
    then = stored(home / "table", "private")["review"]
    again = omop_pu.estimate_review(home / "table", home / "table_answers.csv").review
    assert again.prevalence.estimate == pytest.approx(then["prevalence"]["estimate"])
    assert [band.cases for band in again.bands] == [band["cases"] for band in then["bands"]]

    review = omop_pu.estimate_review(home / "cdm", home / "cdm_answers.csv").review
    assert review.prevalence.lower < studies.simulated().truth.case.mean() < review.prevalence.upper


def test_its_study_file_and_folder_take_a_rerun_with_the_same_raw_estimates(home):
    assert omop_pu.load_study(home / "study.toml") == read_results(home / "cdm").study
    then = stored(home / "table", "private")
    run = omop_pu.estimate_table(
        studies.leaky_table(), "coded", home / "table", **studies.TABLE_OPTIONS
    )
    for name, method in then["methods"].items():
        # Another build of xgboost may break a tie between two splits the other way.
        assert run.methods[name].alpha == pytest.approx(method["alpha"], abs=0.005)
    assert run.review.sampled == then["review"]["sampled"]
