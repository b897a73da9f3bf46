"""The error that a sample is said to add to a regression, against that of repeated samples."""

import numpy as np
import pandas as pd
import pytest

from omop_pu.incidence.regression_rows import Observed
from omop_pu.prevalence.counted_cells import CountedCells
from omop_pu.prevalence.robust_fit import Kinds

PERSONS, DRAWN_IN_A_CELL = 60_000, 200


def population(rng):
    """Give persons with a counted factor, `arm`, and an uncounted one, `drug`."""
    persons = pd.DataFrame({"arm": rng.integers(2, size=PERSONS), "weight": 1.0, "chance": 1.0})
    persons["drug"] = (rng.random(PERSONS) < 0.2 + 0.3 * persons.arm).astype(int)
    persons["years"] = rng.uniform(0.2, 1.8, PERSONS)
    persons["coded"] = rng.random(PERSONS) < 0.04 * (1 + persons.arm) * (1 + persons.drug / 2)
    persons["has_values"] = rng.random(PERSONS) < 0.7
    return persons


def drawn_from(persons, cells, rng):
    rows = np.concatenate([rng.choice(x, DRAWN_IN_A_CELL, replace=False) for x in cells])
    weights = np.repeat([len(x) / DRAWN_IN_A_CELL for x in cells], DRAWN_IN_A_CELL)
    return persons.iloc[rows].assign(weight=weights)


def fitted(persons, terms, measure, all_complete):
    complete = persons.has_values.to_numpy() | all_complete
    counted = CountedCells.of(persons, persons[["arm"]].astype("category"), complete)
    own = persons[complete]
    keys = own[terms].to_numpy() @ [1, 2][: len(terms)]
    distinct = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]], dtype=float)
    matrix = np.tile(distinct[:, : 1 + len(terms)], (2, 1))
    weights = own.weight.to_numpy() / persons.weight.mean()
    kinds = Kinds(np.repeat([0.0, 1.0], 4), matrix, keys, weights, counted)
    observed = Observed.of_statuses(own.coded.to_numpy())
    if measure == "rate":
        observed = observed._replace(person_years=own.years.to_numpy())
    return kinds.fit(observed, measure)


@pytest.mark.parametrize(
    "regression",
    [
        (["arm"], "ratio", True),
        (["arm"], "ratio", False),
        (["arm"], "rate", True),
        (["arm", "drug"], "odds", True),
    ],
    ids=["counted terms", "missing values", "person-time", "an uncounted term"],
)
def test_the_variance_is_everybodys_and_that_of_repeated_samples(regression):
    rng = np.random.default_rng(0)
    persons = population(rng)
    cells = list(persons.groupby(["arm", "coded"]).indices.values())
    fits = [fitted(drawn_from(persons, cells, rng), *regression) for _ in range(200)]
    added = np.var([fit.coefficients for fit in fits], axis=0)
    found = fitted(persons, *regression).variances + added
    assert np.mean([fit.variances for fit in fits], axis=0) == pytest.approx(found, rel=0.25)
