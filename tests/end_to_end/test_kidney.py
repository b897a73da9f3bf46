"""A guideline's laboratory definition, from the simulator to the report."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import omop_pu
from omop_pu.report.share import rendered_files
from omop_pu.study.file import parse_study
from synthetic_cdm import kidney, questionnaire, simulate
from tests.conftest import REPOSITORY
from tests.end_to_end.test_reference import QUICK, study, words

EXAMPLE = REPOSITORY / "examples" / "kidney.toml"


def test_the_kidney_study_holds_the_truth(postgres):
    url = postgres.url(postgres.create_database())
    truth = omop_pu.write_synthetic_cdm(url, persons=6000, scenario="kidney").truth
    run = omop_pu.run_study(EXAMPLE, url, **QUICK)
    truth = truth.set_index("person_id").loc[run.persons["person_id"]]
    found = run.prevalence.corrected
    assert run.persons["coded"].tolist() == truth["kidney_coded"].tolist()
    assert found.basis == "reference"
    assert truth["kidney_coded"].mean() < found.lower < truth["kidney_case"].mean() < found.upper
    tests = {kidney.EGFR, kidney.ACR, kidney.CREATININE}
    assert tests.isdisjoint(run.inputs.features["concept_id"])
    page = words(rendered_files(omop_pu.suppress(run, 5)))
    repeats = "2 results at least 90 days apart, and a result on every day of testing between them"
    assert f"{repeats}, were below 60" in page
    assert "not repeated in time" in page and "Creatinine in serum" in page


def test_kidneys_change_no_other_record():
    plain, more = (simulate(300, name, concepts=200) for name in ("random", "kidney"))
    pd.testing.assert_frame_equal(plain.truth, more.truth[plain.truth.columns])
    for name in ("person", "measurement", "condition_occurrence", "note"):
        before = plain.tables[name].select_dtypes("number")
        after = more.tables[name][before.columns].head(len(before))
        pd.testing.assert_frame_equal(before, after, check_dtype=False)


@pytest.mark.slow
def test_single_items_do_not_stop_a_questionnaire_from_leading(tmp_path):
    omop_pu.write_synthetic_cdm(db := tmp_path / "c.sqlite", persons=4000, scenario="questionnaire")
    with closing(sqlite3.connect(db)) as connection, connection:
        for item in range(1, 6):
            connection.execute(
                "INSERT INTO measurement (measurement_id, person_id, measurement_concept_id, "
                "measurement_date, measurement_type_concept_id, value_as_number) "
                f"SELECT measurement_id + {item}0000000, person_id, "
                f"measurement_concept_id + {item}, measurement_date, 0, value_as_number / 20 "
                f"FROM measurement WHERE measurement_concept_id = {questionnaire.CONCEPT_ID}"
            )
    run = omop_pu.run_study(parse_study(study()), db, **QUICK)
    warnings = {each.code: each for each in run.warnings}
    assert "untested_group" not in warnings and run.prevalence.corrected.basis == "reference"
    assert len(warnings["reference_companions"].values["concepts"]) == 5
