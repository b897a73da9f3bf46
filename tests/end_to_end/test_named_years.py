"""Years under a method that the user names, and a year in which nobody is coded."""

import numpy as np
import pytest

from omop_pu import KM2, PULSCAR, run_study
from omop_pu.prevalence.records import scores_of
from omop_pu.runs.finished import read_store
from synthetic_cdm import simulate
from tests.support.interruptions import STUDY

pytestmark = pytest.mark.slow

BY_YEAR = STUDY.replace(strata={"by": [["year"]]})


def test_each_year_is_estimated_by_the_named_method(small_cdm, tmp_path):
    run = run_study(BY_YEAR, small_cdm, tmp_path, methods=["pulscar"], jobs=1)
    store = read_store(tmp_path)
    assert [x.prevalence.corrected.method for x in run.strata] == ["pulscar"] * 2
    for year in store.analysis.years:
        own = PULSCAR().fit_scores(scores_of(store.years[year.year]))
        assert year.alpha[0] == pytest.approx(own.alpha_, abs=1e-3)

    # A method on features, which the same folder must not serve with PULSCAR's years.
    other = run_study(BY_YEAR, small_cdm, tmp_path, methods=["km2"], jobs=1)
    alone = run_study(STUDY.replace(period={"start": "2019-01-01"}), small_cdm, methods=["bbe"])
    own = KM2().fit(alone.inputs.matrix, alone.persons["coded"])
    alpha, error = read_store(tmp_path).analysis.years[1].alpha
    assert alpha == own.alpha_ and error > 0
    assert other.strata[1].prevalence.corrected.method == "km2"


@pytest.mark.parametrize("methods", [["pulscar"], ["roc_mixture", "repeat_codes"]])
@pytest.mark.parametrize("persons", [8000, 400])
def test_a_year_with_codes_but_nobody_coded_has_no_estimate(methods, persons):
    tables = dict(simulate(persons, seed=1, concepts=200).tables)
    observations = tables["observation"]
    tables["observation"] = observations[observations.observation_date.dt.year != 2018]
    # Each person's conditions of 2018 fall on one day.
    records = tables["condition_occurrence"]
    years = records.condition_start_date.dt.year
    again = records.groupby([records.person_id, years]).condition_start_date.transform("first")
    tables["condition_occurrence"] = records.assign(
        condition_start_date=records.condition_start_date.mask(years == 2018, again)
    )
    study = BY_YEAR.replace(condition={"min_code_days": 2})
    run = run_study(study, tables, methods=methods, jobs=1)
    empty, full = run.strata
    assert 2018 in {row.year for row in run.codes_by_year}
    assert (empty.verdict, empty.prevalence.corrected, run.trends) == ("not_estimable", None, [])
    assert not empty.population.coded and full.population.coded
    assert (full.prevalence.corrected is None) == (run.prevalence.corrected is None)
    assert persons == 400 or np.isfinite(full.prevalence.corrected.ends).all()
    assert len(run.tables()["strata"]) == 2
