"""Agreement and kappa, where every yes is read again and only a fifth of the noes."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from omop_pu.prevalence.charts import _agreement


def test_they_are_those_of_reading_every_chart_twice():
    random = np.random.default_rng(0)
    case = random.random(40_000) < 0.05
    first, second = random.random((2, len(case))) < np.where(case, 0.9, 0.05)
    again = first | (random.random(len(case)) < 0.2)
    votes = [[a, b] if twice else [a] for a, b, twice in zip(first, second, again, strict=True)]
    found = _agreement(votes)
    assert (first == second)[again].mean() < 0.8
    assert found["agreement"] == pytest.approx((first == second).mean(), abs=0.005)
    assert found["kappa"] == pytest.approx(cohen_kappa_score(first, second), abs=0.02)


def test_they_are_unknown_until_both_answers_have_been_read_again():
    assert _agreement([[True, True], [True, False], [False]]) == {"answer_pairs": [0, 0, 1, 1]}
    assert _agreement([[False, False], [False]])["kappa"] is None
