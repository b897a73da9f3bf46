from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP

from omop_pu import InputError, RepeatCodes, Scores
from omop_pu.estimation.repeat_codes import _TruncatedModel
from omop_pu.estimation.repeat_count import obstacle
from tests.support.mixtures import coded_population


def counted(persons, scores, least=1, **more):
    scores = replace(scores, code_days=persons.code_days.to_numpy(), **more)
    return RepeatCodes(min_code_days=least).fit_scores(scores)


@pytest.mark.parametrize("least", [1, 2])
def test_it_counts_the_uncoded(least):
    persons, scores = coded_population(300_000, min_days=least)
    fitted = counted(persons, scores, least)
    assert fitted.prevalence_ == pytest.approx(persons.case.mean(), rel=0.08)
    assert fitted.details_["limit"] == "none"


def test_covariates_allow_for_a_group_that_is_seldom_coded():
    random = np.random.default_rng(0)
    seldom, case = random.random(200_000) < 0.5, random.random(200_000) < 0.3
    days = case * (random.geometric(np.where(seldom, 0.85, 0.2)) - 1)
    scores = Scores(random.normal(3 * case), days > 0, code_days=days)
    plain = RepeatCodes().fit_scores(scores).prevalence_
    adjusted = RepeatCodes().fit_scores(replace(scores, covariates=seldom[:, None] * 1))
    assert adjusted.prevalence_ == pytest.approx(0.3, rel=0.06)
    assert abs(plain - 0.3) > abs(adjusted.prevalence_ - 0.3)


def test_the_scores_stop_it_where_every_case_is_coded():
    persons, scores = coded_population(40_000)
    kept = (persons.coded | ~persons.case).to_numpy()
    fitted = counted(persons[kept], scores.take(kept))
    assert fitted.prevalence_ == pytest.approx(persons.coded[kept].mean(), rel=0.1)
    assert fitted.details_["limit"] == "scores"


def test_obstacles_are_named():
    days = coded_population(20_000)[0].code_days.to_numpy()
    assert obstacle(days, 1) is None
    assert obstacle(3 * days, 1) == "copied"
    assert obstacle(days[:500], 1) == "too_few"
    with pytest.raises(InputError, match="Give code days"):
        RepeatCodes().fit_scores(Scores(days, days > 0))


@given(st.lists(st.integers(1, 9), min_size=2, max_size=40), st.integers(0, 99))
def test_any_counts_give_a_share(coded, seed):
    days = np.r_[coded, np.zeros(30, dtype=int)]
    scores = Scores(np.random.default_rng(seed).normal(size=len(days)), days > 0, code_days=days)
    assert 0 <= RepeatCodes().fit_scores(scores).alpha_ <= 1


@pytest.mark.parametrize("min_days", [1, 3])
def test_the_truncated_likelihood_is_that_of_statsmodels(min_days):
    rng = np.random.default_rng(0)
    days = min_days + rng.poisson(2, 50)
    design = np.c_[np.ones(50), rng.normal(size=50)]
    parameters = np.array([0.8, -0.3, 0.6])
    theirs = TruncatedLFNegativeBinomialP(days, design, truncation=min_days - 1)
    value, gradient = _TruncatedModel(days, design, min_days).log_likelihood(parameters)
    assert value == pytest.approx(theirs.loglike(parameters))
    assert gradient == pytest.approx(theirs.score(parameters))
