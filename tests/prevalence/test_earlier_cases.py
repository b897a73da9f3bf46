"""The chance of being an earlier case, against its posterior on a grid."""

import numpy as np
import pytest
from scipy.special import expit

from omop_pu.prevalence.earlier_cases import coefficient_draws


@pytest.mark.parametrize("earlier", [0, 3, 40])
def test_the_mean_chance_is_the_exact_one_even_where_no_chart_is_an_earlier_case(earlier):
    charts, mean, sd = 70, -2.0, 3.0
    grid = np.linspace(-25, 10, 5000)
    chances = expit(grid)
    posterior = chances**earlier * (1 - chances) ** (charts - earlier)
    posterior *= np.exp(-(((grid - mean) / sd) ** 2) / 2)

    draws = coefficient_draws(
        np.ones((charts, 1)),
        np.arange(charts) < earlier,
        np.ones(charts),
        (np.array([mean]), np.array([sd])),
        2000,
        np.random.default_rng(0),
    )
    assert expit(draws).mean() == pytest.approx(np.average(chances, weights=posterior), rel=0.1)
