"""The error that a stratified sample is said to add, against that of repeated samples."""

import numpy as np
import pytest

from omop_pu.incidence.measures import Grouping
from omop_pu.incidence.time_at_risk import Outcomes, TimeAtRisk

PERSONS, DRAWN_CODED, DRAWN_UNLABELLED = 100_000, 400, 3_000
NOBODY = np.empty(0, dtype=np.int64)


def grouping_of(days, onsets, weights, horizon):
    cases = np.flatnonzero(onsets <= days)
    coded = Outcomes(cases, onsets[cases], NOBODY)
    zeros = np.zeros_like(days)
    return Grouping(TimeAtRisk(zeros, days, zeros > 0, weights, coded, True), zeros, horizon)


def drawn_from(days, onsets, horizon, rng):
    rows, weights = [], []
    for members, size in ((onsets <= days, DRAWN_CODED), (onsets > days, DRAWN_UNLABELLED)):
        rows.append(rng.choice(np.flatnonzero(members), size, replace=False))
        weights.append(np.full(size, members.sum() / size))
    rows = np.concatenate(rows)
    return grouping_of(days[rows], onsets[rows], np.concatenate(weights), horizon)


def risk_and_rate(grouping):
    tally = grouping.tally(grouping.times.coded)
    return tally.risk[0], tally.cases[0] / tally.person_years[0]


@pytest.mark.parametrize(
    ("shortest", "horizon"),
    [(1, 90), (1, 30), (80, 90)],
    ids=["heavy censoring", "cases after the horizon", "little censoring"],
)
def test_the_design_effects_are_those_of_repeated_samples(shortest, horizon):
    rng = np.random.default_rng(0)
    days = rng.integers(shortest, 101, PERSONS)
    onsets = rng.geometric(0.001, PERSONS)
    everybody = grouping_of(days, onsets, np.ones(PERSONS), horizon)
    tally = everybody.tally(everybody.times.coded)
    risk, rate = risk_and_rate(everybody)
    variances = np.array([risk * (1 - risk) / tally.effective_persons[0], rate**2 / tally.cases[0]])

    samples = [drawn_from(days, onsets, horizon, rng) for _ in range(200)]
    found = 1 + np.var([risk_and_rate(x) for x in samples], axis=0) / variances
    stated = np.mean([[*x.risk_design_effects, *x.rate_design_effects] for x in samples], axis=0)
    assert stated == pytest.approx(found, rel=0.2)
    assert [*everybody.risk_design_effects, *everybody.rate_design_effects] == [1, 1]


def test_a_group_without_cases_has_the_limits_of_its_exact_count():
    days = np.arange(1, 51)
    grouping = grouping_of(days, days + 1, np.full(50, 40.0), 30)
    assert [*grouping.risk_design_effects, *grouping.rate_design_effects] == [1, 1]
