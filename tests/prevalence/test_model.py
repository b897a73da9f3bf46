"""The case model against its own equations."""

import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from scipy.special import expit, logit

from benchmarks.priors import priors_table
from omop_pu.prevalence import model
from omop_pu.prevalence.answers import ValidationSample
from omop_pu.prevalence.design_matrix import design_of
from omop_pu.prevalence.model import PRIORS, Answers, LevelPrior, Normal, fit_model, sampler
from omop_pu.prevalence.model.posterior import MOST_LEVEL_CELLS, Density, Posterior
from omop_pu.prevalence.terms import Covariates
from tests.prevalence.plain_sampler import plain_draws

LEVELS = LevelPrior(0.035, 0.2, PRIORS.ppv, 0.09, 0.92)
READERS = (PRIORS.reader_sensitivity, PRIORS.reader_specificity)
MANUAL = Path(__file__).parents[2] / "docs" / "methods.md"


def cells_of(charts, yes_share, readings=0, scores=3, groups=2, persons=20_000):
    """A twentieth are coded. With `readings`, each chart has so many, all alike."""
    rng = np.random.default_rng(1)
    coded = np.arange(persons) % 20 == 0
    score = expit(rng.integers(scores, size=persons) * 3 / scores - 4 + 2 * coded + 0.01)
    frame = pd.DataFrame({"coded": coded, "score": score})
    group = pd.DataFrame({"sex": pd.Categorical(rng.integers(groups, size=persons))})
    rows = np.r_[np.flatnonzero(coded)[: charts // 5], np.flatnonzero(~coded)[: charts * 4 // 5]]
    chances = yes_share if yes_share in (0, 1) else np.where(coded[rows], 0.8, yes_share)
    yes = (rng.random(len(rows)) < chances) * 1.0
    strata = np.zeros(persons, dtype=int)
    sample = ValidationSample.of_results(rows, yes, strata, at_random=True)
    if readings:
        ones = np.ones(len(rows))
        sample = replace(sample, answers=Answers(readings * yes, readings * (1 - yes), ones, ones))
    return design_of(Covariates(frame, group), [sample] if charts else []).cells


def levels_of(cells, coefficients):
    risks = expit(cells.design @ coefficients)
    sides = (~cells.coded, cells.coded)
    return np.array([np.average(risks[x], axis=0, weights=cells.shares[x]) for x in sides])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("charts", "yes_share", "readings"),
    [
        (0, 0.1, 0),
        (10, 0.1, 0),
        (150, 0.1, 0),
        (150, 0.1, 2),
        (150, 0, 0),
        (150, 0, 2),
        (150, 1, 0),
        (150, 1, 2),
    ],
)
def test_the_draws_are_those_of_a_plain_sampler(charts, yes_share, readings):
    cells = cells_of(charts, yes_share, readings)
    draws = fit_model(cells, LEVELS, READERS, 8000, np.random.default_rng(0))
    plain = plain_draws(cells, LEVELS, READERS, np.clip(yes_share, 0.02, 0.98))
    own = np.vstack([logit(levels_of(cells, draws.coefficients)), draws.coefficients[2:]])
    if charts:
        own = np.vstack([own, draws.accuracy])
    assert draws.converged
    for ours, theirs in zip(own[:, 1:], plain, strict=False):
        limits = np.quantile(ours, [0.025, 0.5, 0.975])
        below = (theirs[:, None] < limits).mean(axis=0)
        assert below[[0, 2]] == pytest.approx([0.025, 0.975], abs=0.012)
        assert below[1] == pytest.approx(0.5, abs=0.04)


@given(st.integers(0, 2), st.integers(0, 1000))
@settings(max_examples=6)
def test_the_gradient_is_that_of_the_density(readings, seed):
    posterior = Posterior(cells_of(50, 0.2, readings, persons=2000), LEVELS, READERS)
    point = posterior.starting_points()[:, :1]
    point = point + np.random.default_rng(seed).normal(0, 0.5, point.shape)
    steps = 1e-5 * np.eye(len(point))
    rises = posterior.density(point + steps)[0] - posterior.density(point - steps)[0]
    assert posterior.density(point).gradient[:, 0] == pytest.approx(rises / 2e-5, abs=1e-4)


def test_a_sample_of_many_cells_gives_the_prior_nearly_the_levels_of_all():
    cells = cells_of(100, 0.1, scores=6, groups=80)
    assert (~cells.coded).sum() > 2 * MOST_LEVEL_CELLS
    posterior = Posterior(cells, LEVELS, READERS)
    coefficients = fit_model(cells, LEVELS, READERS, 200, np.random.default_rng(0)).coefficients
    seen = posterior.uncoded.level(coefficients).mean
    assert seen == pytest.approx(levels_of(cells, coefficients)[0], rel=0.06)


@pytest.mark.parametrize("coded", [0.01, 0.15, 0.2])
def test_the_draws_keep_the_records_limits_even_below_the_coded_share(coded):
    prior = LevelPrior(0.1, 0.4, PRIORS.ppv, 0.2, 0.9)
    alpha, ppv = prior.draw(coded, 1000, np.random.default_rng(0))
    prevalence = coded * ppv + (1 - coded) * alpha
    assert prevalence[0] == pytest.approx(0.2)
    # At half the coded share, the PPV is nearly absurd and the prevalence begins to give way.
    assert np.quantile(prevalence[1:], [0.025, 0.975]) == pytest.approx([0.1, 0.4], abs=0.01)


@pytest.mark.parametrize("charts", [400, 16_000])
def test_under_a_vague_prior_answers_give_the_binomial_interval(charts):
    cells = cells_of(charts, 0.2, scores=1, groups=1)
    vague = LevelPrior(0.001, 0.9, Normal(2, 2), 0.1, 0.9)
    draws = fit_model(cells, vague, READERS, 4000, np.random.default_rng(0))
    read = cells.answers.given & ~cells.coded
    cases = cells.persons[read] @ cells.answers.if_case[read]
    exact = stats.beta(cases, cells.persons[read].sum() - cases)
    limits = np.quantile(levels_of(cells, draws.coefficients)[0], [0.025, 0.975])
    assert limits == pytest.approx(exact.ppf([0.025, 0.975]), abs=0.25 * exact.std())


def test_chains_that_never_meet_are_not_called_converged():
    def two_peaks(points):
        # Both peaks lie within the first spread of the chains, with a wall between them.
        wall = 400 * np.exp(-(((points - 0.6) / 0.1) ** 2))
        log_density = -(points[0] ** 2) / 2 - np.where(np.abs(points[0]) > 0.2, wall[0], 0)
        return Density(log_density, -points + wall * 2 * (points - 0.6) / 0.01)

    def one_peak(points):
        return Density(-(points[0] ** 2) / 2, -points)

    start = np.zeros((1, 1))
    assert sampler.sample(one_peak, start, 1000, np.random.default_rng(0)).converged
    assert not sampler.sample(two_peaks, start, 1000, np.random.default_rng(0)).converged


def test_the_manual_has_the_equations_and_every_prior_with_its_source():
    manual = MANUAL.read_text(encoding="utf-8")
    equations = re.findall(r"^    \(\d\)  .*$", model.__doc__, re.MULTILINE)
    assert len(equations) == 6
    assert [each for each in equations if each not in manual] == []
    assert priors_table() in manual
    assert all(getattr(PRIORS, each.name).source for each in fields(PRIORS))
